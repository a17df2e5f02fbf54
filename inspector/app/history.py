"""Works out the name and the badge with which a list shows each conversation."""

import re
from collections.abc import Callable
from functools import lru_cache

from inspector.files.traces.writing import with_short_lists
from inspector.limits import MIB
from inspector.protocol.summary import Badge
from inspector.protocol.wire.jsontext import Json
from inspector.secrets.names import without_named
from inspector.secrets.redaction import hider
from inspector.store import Store
from inspector.store.history import Listed

# Searching a larger conversation for its secrets would make a list slow.
_LARGEST_SEARCHED = MIB
# The name of a tool, alone or as in “Check of wizard”.
_PLAIN_NAME = re.compile(r"(\w+ of )*[\w.-]+")


def row_hider(store: Store, listed: Listed) -> Callable[[Json], Json] | None:
    """Returns the function that hides what an export of this conversation would hide.

    It is None for a conversation that is too large to search, and a list must then quote none of its values.
    """
    is_small = store.conversations.size(listed.id) <= _LARGEST_SEARCHED
    conversation = store.conversations.find(listed.id) if is_small else None
    return hider(with_short_lists([conversation])) if conversation else None


@lru_cache(200)
def shown_name(store: Store, listed: Listed) -> str:
    """Returns the conversation's name without its secrets. It may be a URI, or words of the user's."""
    if _PLAIN_NAME.fullmatch(listed.name):
        return listed.name
    return str((row_hider(store, listed) or without_named)(listed.name))


def verdict_badge(store: Store, listed: Listed, running: bool = False) -> Badge | None:
    """Returns the badge for what a check or a replay found. It is None for a call, or before a verdict.

    Every page has such a list, so Check and Replay are imported only once they have a row in it.
    """
    if listed.of_check or store.reports.check(listed.id):
        return Badge("checking", "") if running else _check_badge(store, listed)
    if listed.has_findings:
        return Badge("finding", "bad")
    if running or listed.status == "running" or store.reports.verdicts(listed.id) is None:
        return None
    from inspector.replay.stored import verdicts_of
    from inspector.replay.verdicts import BADGES

    statuses = {verdict.status for verdict in verdicts_of(store, listed.id) or ()}
    return next((badge for status, badge in BADGES.items() if status in statuses), None)


def _check_badge(store: Store, listed: Listed) -> Badge | None:
    from inspector.check.report import stored_report, stored_summary

    if verdict := replay_badge(store, listed.of_check[0] if listed.of_check else listed.id):
        return verdict
    found = stored_summary(store, listed.id) if listed.of_check else stored_report(store, listed.id)
    return found.badge if found else None


def replay_badge(store: Store, check_id: str) -> Badge | None:
    """Gives the verdict, if that check was made by the replay of a finding."""
    if not ((origin := store.reports.origin(check_id)) and origin.status):
        return None
    from inspector.replay.verdicts import BADGES

    return next(badge for status, badge in BADGES.items() if status == origin.status)


def call_badge(store: Store, listed: Listed) -> Badge:
    """Returns a call's badge. It says "given up" if the client that was acted would never answer."""
    if listed.status != "input_required" or not store.history.acted_as_client(listed.id):
        return listed.badge
    from inspector.client.profiles.wording import why_given_up

    branch = store.conversations.latest_branch(listed.id)
    return Badge("given up", "bad") if why_given_up(branch.conversation, branch.leaf) else listed.badge
