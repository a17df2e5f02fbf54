"""Model types as database rows, and back."""

from collections.abc import Callable
from dataclasses import fields, is_dataclass
from datetime import datetime
from functools import cache, partial
from types import NoneType, UnionType
from typing import Any, TypeVar, Union, cast, get_args, get_origin

from inspector.limits import JSON_DEPTH
from inspector.protocol.model import Connection, Edit, Frame, edit_from_json, edit_to_json
from inspector.protocol.wire.jsontext import Invalid, Json, JsonObject, dump, parse

Stored = TypeVar("Stored")


def storable(text: str) -> str:
    """SQLite takes neither lone surrogates nor, in searches, NUL."""
    return text.encode(errors="replace").decode().replace("\0", " ")


def load(text: str) -> Json:
    """Rows wrap outside values in a few levels of their own."""
    if isinstance(value := parse(text, JSON_DEPTH + 10), Invalid):
        raise ValueError(value.problem)
    return value


def to_json(value: Any, *leave_out: str) -> Json:
    """A dataclass as an object of its fields, at any depth."""
    if is_dataclass(value):
        names = (each.name for each in fields(value) if each.name not in leave_out)
        return {name: to_json(getattr(value, name)) for name in names}
    if isinstance(value, list | tuple):
        return [to_json(each) for each in value]
    return value.isoformat() if isinstance(value, datetime) else value


def from_json(kind: type[Stored], stored: JsonObject, **given: Any) -> Stored:
    """The reverse of `to_json`. It skips members that it does not know, as a later release may store more.

    pydantic could do this, but every command reads the store, and would take a quarter longer to start.
    """
    readers = _field_readers(cast(type, kind))
    return kind(**{name: readers[name](value) for name, value in stored.items() if name in readers}, **given)


def to_text(value: Any) -> str:
    return dump(to_json(value))


def from_text(kind: type[Stored], text: str) -> Stored:
    return from_json(kind, load(text))


@cache
def _field_readers(kind: type) -> dict[str, Callable[[Json], Any]]:
    return {each.name: _reader(each.type) for each in fields(kind)}


def _reader(hint: Any) -> Callable[[Json], Any]:
    origin, inner = get_origin(hint), get_args(hint)
    if NoneType in inner and origin in (Union, UnionType):
        present = _reader(inner[0])
        return lambda value: None if value is None else present(value)
    if origin is list or (origin is tuple and ... in inner):
        item = _reader(inner[0])
        return lambda values: origin(map(item, values))
    if isinstance(hint, type) and is_dataclass(hint):
        return partial(from_json, hint)
    return tuple if origin is tuple else datetime.fromisoformat if hint is datetime else lambda value: value


def frame_facts(frame: Frame) -> str:
    # The cause of a `TlsFailure` is not kept.
    facts = to_json(frame, "body", "cause")
    return dump({name: value for name, value in facts.items() if value not in (None, False)})


def frame_from(facts_text: str, body: bytes) -> Frame:
    return from_json(Frame, load(facts_text), body=body)


def connection_facts(connection: Connection) -> str:
    return dump(to_json(connection, "id", "frames"))


def connection_from(connection_id: str, facts_text: str, frames: tuple[Frame, ...]) -> Connection:
    return from_json(Connection, load(facts_text), id=connection_id, frames=frames)


def edits_text(edits: tuple[Edit, ...]) -> str:
    return dump([edit_to_json(edit) for edit in edits])


def edits_from(text: str) -> tuple[Edit, ...]:
    return tuple(map(edit_from_json, load(text)))
