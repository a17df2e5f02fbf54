"""Edits: deliberate departures from the correct retry, kept with the round that they were made to."""

from dataclasses import dataclass
from typing import Literal, TypeAlias, TypeVar

from inspector.protocol.wire.jsontext import ABSENT, Json, JsonObject

Precondition: TypeAlias = Literal[
    "second use", "new connection", "restart", "second instance", "second identity", "expiry"
]


@dataclass(frozen=True)
class StateEdit:
    """Sends this in place of the state that was issued. ABSENT drops it."""

    state: Json = ABSENT


@dataclass(frozen=True)
class ArgumentsEdit:
    """Notes the params that differ from the parent's: `arguments`, `name` or `uri`."""

    params: JsonObject


@dataclass(frozen=True)
class AnswersEdit:
    """Notes the answers that were left out, added, or sent although they break their schema."""

    keys: tuple[str, ...]


@dataclass(frozen=True)
class HeadersEdit:
    """Changes the finished HTTP headers. None removes one."""

    changes: dict[str, str | None]


@dataclass(frozen=True)
class ServerEdit:
    """Notes that the round went to another server than its parent did."""

    name: str


@dataclass(frozen=True)
class RawEdit:
    """Sends this text in place of the whole message."""

    text: str


@dataclass(frozen=True)
class CapabilitiesEdit:
    """On a first round: what the branch's connection declares."""

    declared: JsonObject


@dataclass(frozen=True)
class RevisionEdit:
    """On a first round: the revision that the branch's connection is pinned to."""

    revision: str


@dataclass(frozen=True)
class PreconditionEdit:
    """What is made to happen before the round is sent."""

    precondition: Precondition


@dataclass(frozen=True)
class ReplyEdit:
    """Marks a copy of another round whose reply the user rewrote. It never went over a wire."""

    round_id: str


Edit: TypeAlias = (
    StateEdit
    | ArgumentsEdit
    | AnswersEdit
    | HeadersEdit
    | ServerEdit
    | RawEdit
    | CapabilitiesEdit
    | RevisionEdit
    | PreconditionEdit
    | ReplyEdit
)
SomeEdit = TypeVar("SomeEdit", bound=Edit)

# By the `kind` that the database and trace files give them.
EDIT_KINDS: dict[str, type[Edit]] = {
    "state": StateEdit,
    "arguments": ArgumentsEdit,
    "answers": AnswersEdit,
    "headers": HeadersEdit,
    "server": ServerEdit,
    "raw": RawEdit,
    "capabilities": CapabilitiesEdit,
    "revision": RevisionEdit,
    "precondition": PreconditionEdit,
    "reply": ReplyEdit,
}


class Edited:
    """What rounds and drafts share: their edits can be looked up by class."""

    edits: tuple[Edit, ...]

    def edit(self, kind: type[SomeEdit]) -> SomeEdit | None:
        return next((edit for edit in self.edits if isinstance(edit, kind)), None)

    def edits_except(self, kind: type[Edit]) -> tuple[Edit, ...]:
        return tuple(edit for edit in self.edits if not isinstance(edit, kind))


def edit_to_json(edit: Edit) -> JsonObject:
    """The stored form: `{"kind", "value"}`, with the edit's one field as the value."""
    kind = next(kind for kind, of_kind in EDIT_KINDS.items() if isinstance(edit, of_kind))
    (value,) = [list(edit.keys)] if isinstance(edit, AnswersEdit) else vars(edit).values()
    return {"kind": kind} if value is ABSENT else {"kind": kind, "value": value}


def edit_from_json(stored: JsonObject) -> Edit:
    kind, value = EDIT_KINDS[stored["kind"]], stored.get("value", ABSENT)
    return AnswersEdit(tuple(value)) if kind is AnswersEdit else kind(value)
