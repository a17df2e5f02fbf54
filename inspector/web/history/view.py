"""The rows of History and Recent. The badge of a replay or a check shows what it found."""

from dataclasses import dataclass, replace

from inspector.app.history import call_badge, replay_badge, shown_name, verdict_badge
from inspector.protocol.summary import Badge
from inspector.store.history import Listed
from inspector.web import urls
from inspector.web.workbench import Workbench


@dataclass(frozen=True)
class Row(Listed):
    """A conversation or a whole check in a list, with the address of its page."""

    url: str
    # The id of the conversation or the check. It stays the same while a check adds conversations.
    key: str


def rows(bench: Workbench, listed: list[Listed]) -> list[Row]:
    return [_row(bench, entry) for entry in listed]


def _row(bench: Workbench, listed: Listed) -> Row:
    store, running = bench.store, bench.jobs.is_replaying_or_checking(listed.id)
    badge = verdict_badge(store, listed, running)
    badge = badge or (Badge("running", "") if running else call_badge(store, listed))
    name, key = shown_name(store, listed), listed.of_check[0] if listed.of_check else listed.id
    if listed.of_check and replay_badge(store, key):
        name = (
            "Replay of a finding"
            if listed.of_check[1:]
            else name.replace("Check of", "Replay of a finding in")
        )
    elif listed.of_check[1:]:
        noun = "Exploration" if name.startswith("Exploration") else "Check"
        name = f"{noun} of {listed.server_name}"
    url = urls.check(key) if listed.of_check else urls.conversation(key)
    return Row(**vars(replace(listed, name=name, badge=badge)), url=url, key=key)
