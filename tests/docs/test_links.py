import re
from collections import Counter
from urllib.parse import unquote

import pytest

from tests.support.processes import ROOT

README = ROOT / "README.md"
PAGES = sorted((ROOT / "docs").glob("*.md"))


def prose(page):
    return re.sub(r"^```.*?^```", "", page.read_text(encoding="utf-8"), flags=re.M | re.S)


def links(page):
    targets = re.findall(r"\]\(([^)\s]+)\)", re.sub(r"`[^`\n]*`", "", prose(page)))
    return [unquote(each) for each in targets if not re.match(r"\w+:", each)]


def anchors(page):
    """As GitHub makes them from headings."""
    headings = re.findall(r"^#+ (.*)", prose(page), re.M)
    slugs = Counter(re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings)
    return {f"{slug}-{number}" if number else slug for slug in slugs for number in range(slugs[slug])}


def is_broken(page, link):
    path, _, anchor = link.partition("#")
    target = page.parent / path if path else page
    return not target.exists() or bool(anchor and anchor not in anchors(target))


@pytest.mark.parametrize("page", [README, *PAGES], ids=lambda page: page.name)
def test_every_link_and_anchor_leads_somewhere(page):
    assert [link for link in links(page) if is_broken(page, link)] == []


def test_a_broken_link_is_noticed(tmp_path):
    page = tmp_path / "a.md"
    page.write_text("## `mrtr ui`\n[good](a.md#mrtr-ui), [`anchor`](#mrtr), [two\nlines](b.md)")
    assert [link for link in links(page) if is_broken(page, link)] == ["#mrtr", "b.md"]


def test_the_readme_lists_every_page():
    listed = re.findall(r"^\| \[.*?\]\(docs/(.*?)\)", prose(README), re.M)
    assert sorted(listed) == [page.name for page in PAGES]
