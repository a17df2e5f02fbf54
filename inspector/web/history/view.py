"""Conversations in History and Recent. A replay or a check is known by what it found."""

from dataclasses import dataclass, replace

from inspector.check.stored import stored_report
from inspector.protocol.summary import Badge
from inspector.store.history import Listed
from inspector.store.origins import ignored_by_original
from inspector.web import urls
from inspector.web.workbench import Workbench

_WORST_FIRST = ("broken", "differs", "waiting", "skipped", "passed")


@dataclass(frozen=True)
class Row(Listed):
    url: str


def rows(bench: Workbench, listed: list[Listed]) -> list[Row]:
    return [_row(bench, each) for each in listed]


def _row(bench: Workbench, listed: Listed) -> Row:
    running, url = bench.jobs.runs_many(listed.id), urls.conversation(listed.id)
    if report := stored_report(bench.store, listed.id):
        from inspector.web.check.view import report_badge  # Seldom needed for the first page.

        badge, url = report_badge(report, running), urls.check(listed.id)
    else:
        badge = Badge("running", "") if running else _replay_badge(bench, listed)
    return Row(**vars(replace(listed, badge=badge)), url=url)


def _replay_badge(bench: Workbench, listed: Listed) -> Badge:
    ignored = ignored_by_original(bench.store.database, listed.id)
    if ignored is None or listed.status == "running":
        return listed.badge
    depends_on = (listed, ignored)
    known = bench.replay_badges.get(listed.id)
    if known and known[0] == depends_on:
        return known[1]
    from inspector.web.replay.view import replay_view  # Seldom needed for the first page.

    replay = bench.store.conversations.get(listed.id)
    badges = {each.badge.text: each.badge for each in replay_view(bench, replay, replay.rounds[-1]).verdicts}
    if "running" in badges:
        return badges["running"]
    badge = next((badges[text] for text in _WORST_FIRST if text in badges), listed.badge)
    bench.replay_badges[listed.id] = depends_on, badge
    return badge
