"""Conversations in History and Recent. A replay or a check is known by what it found."""

from dataclasses import dataclass, replace

from inspector.app.history import call_badge, shown_name, verdict_badge
from inspector.protocol.summary import Badge
from inspector.store.history import Listed
from inspector.web import urls
from inspector.web.workbench import Workbench


@dataclass(frozen=True)
class Row(Listed):
    """A conversation in a list, with the address of its page."""

    url: str


def rows(bench: Workbench, listed: list[Listed]) -> list[Row]:
    return [_row(bench, each) for each in listed]


def _row(bench: Workbench, listed: Listed) -> Row:
    running = bench.jobs.runs_many(listed.id)
    badge = verdict_badge(bench.store, listed, running)
    badge = badge or (Badge("running", "") if running else call_badge(bench.store, listed))
    url = urls.check(listed.id) if bench.store.reports.check(listed.id) else urls.conversation(listed.id)
    return Row(**vars(replace(listed, name=shown_name(bench.store, listed), badge=badge)), url=url)
