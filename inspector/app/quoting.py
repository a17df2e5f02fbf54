"""Hides the secrets that a report quotes."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import fields, is_dataclass, replace
from typing import Any, TypeVar

from inspector.answers.source import AnswerSource
from inspector.protocol.wire.jsontext import Json
from inspector.secrets.redaction import hider
from inspector.store import Store

Report = TypeVar("Report")

_IDS = frozenset(
    {"id", "conversation_id", "round_id", "check_id", "server_id", "evidence", "source", "suite"}
)
# The members that hold ids, names and words from a fixed list. None may quote a server or a user.
NEVER_REDACTED = _IDS | {
    "name",
    "try_name",
    "also_in",
    "helpers",
    "leaves",
    "repeats",
    "seen_at",
    "command",
    "began",
    "rule",
    "rules",
    "clause",
    "severity",
    "status",
    "outcome",
    "action",
    "compatibility",
}


def redacted_report(report: Report, hide: Callable[[Json], Json]) -> Report:
    """Returns a copy of the report in which `hide` has been through every string but the `NEVER_REDACTED`.

    So a new member is safe without being listed anywhere. A report is made of dataclasses or of dicts, with
    lists and tuples. A dict inside a dataclass is data, such as arguments, so none of its members is spared.
    """
    ids = set(_ids_in(report))

    def redacted(value: Any, dicts_are_data: bool) -> Any:
        if isinstance(value, list | tuple):
            return type(value)(redacted(item, dicts_are_data) for item in value)
        if isinstance(value, str):
            return value if value in ids else hide(value)
        if isinstance(value, dict) and dicts_are_data:
            return hide({key: redacted(item, True) for key, item in value.items()})
        members = {
            name: item if name in NEVER_REDACTED else redacted(item, not isinstance(value, dict))
            for name, item in _members(value).items()
        }
        return members if isinstance(value, dict) else replace(value, **members) if members else value

    safe: Report = redacted(report, False)
    return safe


def for_logs(
    store: Store, report: Report, conversation_id: str, round_ids: Iterable[str], answers: AnswerSource
) -> Report:
    """Hides the secrets of the runs that lead to these rounds. All the runs together may be huge."""
    stored = store.conversations
    quoted = dict.fromkeys(filter(None, round_ids)) if stored.exists(conversation_id) else ()
    runs = (stored.branch(conversation_id, round_id).conversation for round_id in quoted)
    return redacted_report(report, hider(runs, (text for _, text in answers.secrets)))


def _members(value: Any) -> dict[str, Any]:
    if is_dataclass(value):
        return {member.name: getattr(value, member.name) for member in fields(value)}
    return value if isinstance(value, dict) else {}


def _ids_in(value: Any) -> Iterator[str]:
    """Yields the ids of the report's own parts, as other members may refer to them."""
    for item in value if isinstance(value, list | tuple) else ():
        yield from _ids_in(item)
    for name, item in _members(value).items():
        if name in _IDS and isinstance(item, str):
            yield item
        elif isinstance(value, dict) or not isinstance(item, dict):
            yield from _ids_in(item)
