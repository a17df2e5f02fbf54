"""Hides the secrets that the report of a check or an exploration quotes."""

from collections.abc import Callable, Iterable
from typing import TypeVar

from inspector.answers.source import AnswerSource
from inspector.check.report import Report
from inspector.explore.report import Map
from inspector.protocol.wire.jsontext import Json, dump
from inspector.secrets.redaction import hider
from inspector.store import Store
from inspector.store.rows import from_text, load, to_text

Kind = TypeVar("Kind", bound=Report | Map)

# The members that may quote a server or a user.
_QUOTING = {"text", "label", "effect", "path", "message", "sentence", "detail", "subject"}
_QUOTING |= {"target", "probe", "obstacle", "left_out", "reason", "ending", "steps", "slips"}


def for_logs(store: Store, report: Kind, round_ids: Iterable[str], answers: AnswerSource) -> Kind:
    """Without the secrets of the runs that lead to these rounds. All the runs together may be huge."""
    stored = store.conversations
    quoted = dict.fromkeys(filter(None, round_ids)) if stored.exists(report.conversation_id) else ()
    runs = (stored.branch(report.conversation_id, each).conversation for each in quoted)
    return reworded(report, hider(runs, (text for _, text in answers.secrets)))


def reworded(report: Kind, hide: Callable[[str], str]) -> Kind:
    return from_text(type(report), dump(_reworded(load(to_text(report)), hide, False)))


def _reworded(value: Json, hide: Callable[[str], str], quoting: bool) -> Json:
    if isinstance(value, dict):
        return {
            name: _reworded(item, hide, name != "id" and (quoting or name in _QUOTING))
            for name, item in value.items()
        }
    if isinstance(value, list):
        return [_reworded(item, hide, quoting) for item in value]
    return hide(value) if quoting and isinstance(value, str) else value
