"""Model types as database rows, and back."""

import json
from collections.abc import Sequence
from dataclasses import asdict, fields, replace
from functools import lru_cache
from typing import Any, TypeVar

import msgspec

from inspector.limits import JSON_DEPTH
from inspector.protocol.model import (
    Connection,
    Edit,
    Frame,
    Http,
    Placeholder,
    RecordedFault,
    edit_from_json,
    edit_to_json,
)
from inspector.protocol.wire.jsontext import Invalid, Json, dump, parse

Stored = TypeVar("Stored")

_FRAME_FACTS = ("sender", "at", "http", "event", "failure", "stderr", "challenge", "standalone")
_HTTP_FACTS = tuple(field.name for field in fields(Http))

_compact = json.JSONEncoder(separators=(",", ":")).encode


def storable(text: str) -> str:
    """SQLite takes neither lone surrogates nor, in searches, NUL."""
    return text.encode(errors="replace").decode().replace("\0", " ")


def load(text: str) -> Json:
    """Rows wrap outside values in a few levels of their own."""
    if text == "[]":
        return []
    if isinstance(value := parse(text, JSON_DEPTH + 10), Invalid):
        raise ValueError(value.problem)
    return value


def to_text(record: Any, *leave_out: str) -> str:
    """A dataclass as a JSON object of its fields, at any depth. `leave_out` names only its own."""
    return dump({name: value for name, value in asdict(record).items() if name not in leave_out})


def from_text(kind: type[Stored], text: str, **columns: Any) -> Stored:
    """The reverse of `to_text`. It skips members that it does not know, as a later release may store more."""
    return msgspec.convert(load(text) | columns, kind)


def frame_facts(frame: Frame) -> str:
    # `vars` would not do: a record that was read back leaves its defaults to the class.
    facts = {name: getattr(frame, name) for name in _FRAME_FACTS}
    http = frame.http and {name: getattr(frame.http, name) for name in _HTTP_FACTS}
    facts |= {"at": frame.at.isoformat(), "http": http}
    # No wire JSON is among them, so the quicker writer loses nothing.
    return _compact({name: fact for name, fact in facts.items() if fact not in (None, False)})


def frame_from(facts_text: str, body: bytes) -> Frame:
    return msgspec.convert(json.loads(facts_text) | {"body": body}, Frame)


def connection_facts(connection: Connection) -> str:
    return to_text(replace(connection, frames=()), "id", "frames")


def connection_from(connection_id: str, facts_text: str, frames: tuple[Frame, ...]) -> Connection:
    return replace(from_text(Connection, facts_text, id=connection_id), frames=frames)


def edits_text(edits: tuple[Edit, ...]) -> str:
    return dump([edit_to_json(edit) for edit in edits])


def edits_from(text: str) -> tuple[Edit, ...]:
    return tuple(map(edit_from_json, load(text)))


def varies_text(varies: Sequence[Placeholder]) -> str:
    return dump(list(map(asdict, varies)))


def varies_from(text: str) -> tuple[Placeholder, ...]:
    return msgspec.convert(load(text), tuple[Placeholder, ...])


def faults_text(faults: Sequence[RecordedFault]) -> str:
    return dump(list(map(asdict, faults)))


@lru_cache(32)
def faults_from(text: str) -> tuple[RecordedFault, ...]:
    return msgspec.convert(load(text), tuple[RecordedFault, ...])
