"""What a list of conversations says of each: for a check, an exploration or a replay, what it found."""

from typing import get_args

from inspector.check.stored import stored_report
from inspector.explore.stored import stored_map
from inspector.protocol.summary import Badge
from inspector.replay.stored import verdicts_of
from inspector.replay.verdicts import BADGES, Status
from inspector.store import Store
from inspector.store.history import Listed


def verdict_badge(store: Store, listed: Listed, running: bool = False) -> Badge | None:
    """None for a plain call, and for a replay that has no verdict yet."""
    if report := stored_report(store, listed.id):
        return Badge("checking", "") if running else report.badge
    if found := stored_map(store, listed.id):
        return Badge("exploring", "") if running else found.badge
    if running or listed.status == "running":
        return None
    statuses = {verdict.status for verdict in verdicts_of(store, listed.id) or ()}
    return next((BADGES[status] for status in get_args(Status) if status in statuses), None)
