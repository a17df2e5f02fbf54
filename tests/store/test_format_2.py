"""What the release of format 2 stored opens whole."""

import json
import shutil

import pytest

import inspector
from inspector.files.traces.reading import conversations_in
from inspector.protocol.wire.jsontext import parse
from tests.support.pages import words
from tests.support.processes import ROOT

RELEASE = ROOT / "tests/fixtures/format-2"


@pytest.fixture
def released(tmp_path):
    shutil.copy(RELEASE / "inspector.db", tmp_path)


def printed(name):
    return json.loads((RELEASE / name).read_text(encoding="utf-8"))


def test_history_lists_what_the_release_listed(released, mrtr, tmp_path):
    assert json.loads(mrtr("history", "--json", "--data-dir", tmp_path).stdout) == printed("history.json")


def test_the_traces_open_with_their_placeholders(mrtr, playground_url):
    assert len(inspector.load(RELEASE)) == 4
    (learned,) = conversations_in(parse((RELEASE / "learned.mrtr.json").read_bytes()))
    assert len(learned.varies) == 2
    assert "1 passed" in mrtr("replay", RELEASE / "wizard.mrtr.json", "-t", playground_url).stdout


@pytest.mark.anyio
@pytest.mark.parametrize(
    ("name", "page", "member"), [("check", "checks", "checks"), ("explore", "explorations", "maps")]
)
async def test_reports_show_on_the_page(released, user, name, page, member):
    report = printed(f"{name}.json")
    shown = words(await user.get(f"/{page}/{report[member][0]['id']}"))
    assert report["findings"]
    assert [finding["message"] for finding in report["findings"] if finding["message"] not in shown] == []


@pytest.mark.anyio
async def test_the_scenario_and_the_server_are_kept(released, bench):
    assert [scenario.name for scenario in bench.store.scenarios.all()] == ["One call"]
    assert dict(bench.store.servers.named("mine").headers) == {"Authorization": "Bearer made-up-token-1234"}
