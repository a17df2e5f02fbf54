"""Turns the model's types into database rows, and back."""

import hashlib
import json
import re
import sqlite3
from collections.abc import Iterator, Sequence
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
    """Replaces lone surrogates, which SQLite refuses, and NUL, which its search refuses."""
    return text.encode(errors="replace").decode().replace("\0", " ")


def load(text: str) -> Json:
    """Parses a column's JSON. It allows a few more levels than the wire, as rows wrap wire values."""
    if text == "[]":
        return []
    if isinstance(value := parse(text, JSON_DEPTH + 10), Invalid):
        raise ValueError(value.problem)
    return value


def to_text(record: Any, *leave_out: str) -> str:
    """Returns a dataclass as JSON text, without the top-level fields named in `leave_out`."""
    return dump({name: value for name, value in asdict(record).items() if name not in leave_out})


def from_text(kind: type[Stored], text: str, **columns: Any) -> Stored:
    """Reads what `to_text` wrote. It skips unknown members, as a later release may store more."""
    return msgspec.convert(load(text) | columns, kind)


def _frame_facts(frame: Frame) -> str:
    """Returns everything about a frame but its body, as JSON text."""
    # `vars` would not do: a record that was read back leaves its defaults to the class.
    facts = {name: getattr(frame, name) for name in _FRAME_FACTS}
    http = frame.http and {name: getattr(frame.http, name) for name in _HTTP_FACTS}
    facts |= {"at": frame.at.isoformat(), "http": http}
    # No wire JSON is among them, so the quicker writer loses nothing.
    return _compact({name: fact for name, fact in facts.items() if fact not in (None, False)})


def _frame_from(facts_text: str, body: bytes) -> Frame:
    return msgspec.convert(json.loads(facts_text) | {"body": body}, Frame)


def connection_facts(connection: Connection) -> str:
    """Returns everything about a connection but its id and frames, as JSON text."""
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


# The rows of frames. A large body is stored once, however many requests it answers.

# A smaller body is not worth sharing.
_SHARED_BYTES = 512
# Equal replies differ only in their id, which is this near one end. A wrong match only prevents sharing.
_END_BYTES = 100
_ID = re.compile(rb'"id": ?(\d+|"[^"]*")')


def add_frames(
    db: sqlite3.Connection,
    frames: Sequence[Frame],
    *,
    conversation: int | None = None,
    round_id: str | None = None,
    connection_id: str | None = None,
) -> None:
    db.executemany(
        "INSERT INTO frames (conversation, round_id, connection_id, facts, body, shared, gap)"
        " VALUES (?, ?, ?, ?, ?, ?, ?)",
        [
            (conversation, round_id, connection_id, _frame_facts(frame), *_split(db, frame.body))
            for frame in frames
        ],
    )


def read_frames(db: sqlite3.Connection, where: str, *values: object) -> Iterator[tuple[int, str, Frame]]:
    """Yields the frames that an SQL condition selects, in order, each with its row number and round id."""
    query = f"SELECT seq, round_id, facts, body, shared, gap FROM frames WHERE {where} ORDER BY seq"
    for seq, round_id, facts, own, shared, gap in db.execute(query, values):
        body = own
        if shared is not None:
            rest = memoryview(db.execute("SELECT body FROM bodies WHERE seq = ?", (shared,)).fetchone()[0])
            body = b"".join((rest[:gap], own, rest[gap:]))
        yield seq, round_id, _frame_from(facts, body)


def _split(db: sqlite3.Connection, body: bytes) -> tuple[bytes, int | None, int | None]:
    """Stores a large body once, without its JSON-RPC id, so that equal replies share a row.

    Returns the bytes that the frame keeps itself, the shared row, and the offset at which the bytes go in.
    """
    if len(body) < _SHARED_BYTES:
        return body, None, None
    last = [*_ID.finditer(body, len(body) - _END_BYTES)][-1:]
    # An id at the very end is the message's. One near the start may then be the result's.
    closing = next((match for match in last if body[match.end() :].strip() == b"}"), None)
    found = closing or _ID.search(body, 0, _END_BYTES) or next(iter(last), None)
    start, end = found.span(1) if found else (0, 0)
    before, after = memoryview(body)[:start], memoryview(body)[end:]
    digest = hashlib.sha256(before)
    digest.update(after)
    if known := db.execute("SELECT seq FROM bodies WHERE digest = ?", (digest.digest(),)).fetchone():
        return body[start:end], known[0], start
    query = "INSERT INTO bodies (digest, body) VALUES (?, ?)"
    return body[start:end], db.execute(query, (digest.digest(), b"".join((before, after)))).lastrowid, start
