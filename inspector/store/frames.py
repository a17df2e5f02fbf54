"""The rows of frames. A large body is stored once, however many requests it answers."""

import hashlib
import re
import sqlite3
from collections.abc import Iterator, Sequence

from inspector.protocol.model import Frame
from inspector.store.rows import frame_facts, frame_from

# Below this, a reference saves too little.
_SHARED_BYTES = 512
# Equal replies differ in their id, which is near one end. Any other cut only makes sharing less likely.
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
            (conversation, round_id, connection_id, frame_facts(each), *_split(db, each.body))
            for each in frames
        ],
    )


def read_frames(db: sqlite3.Connection, where: str, *values: object) -> Iterator[tuple[int, str, Frame]]:
    """In order, each with its row's number and its round's id."""
    query = f"SELECT seq, round_id, facts, body, shared, gap FROM frames WHERE {where} ORDER BY seq"
    for seq, round_id, facts, own, shared, gap in db.execute(query, values):
        body = own
        if shared is not None:
            rest = memoryview(db.execute("SELECT body FROM bodies WHERE seq = ?", (shared,)).fetchone()[0])
            body = b"".join((rest[:gap], own, rest[gap:]))
        yield seq, round_id, frame_from(facts, body)


def _split(db: sqlite3.Connection, body: bytes) -> tuple[bytes, int | None, int | None]:
    """What is the frame's own, the row of the rest, and where the first goes in the second."""
    if len(body) < _SHARED_BYTES:
        return body, None, None
    last = [*_ID.finditer(body, len(body) - _END_BYTES)][-1:]
    # An id at the very end is the message's. One near the start may then be the result's.
    closing = next((each for each in last if body[each.end() :].strip() == b"}"), None)
    found = closing or _ID.search(body, 0, _END_BYTES) or next(iter(last), None)
    start, end = found.span(1) if found else (0, 0)
    before, after = memoryview(body)[:start], memoryview(body)[end:]
    digest = hashlib.sha256(before)
    digest.update(after)
    if known := db.execute("SELECT seq FROM bodies WHERE digest = ?", (digest.digest(),)).fetchone():
        return body[start:end], known[0], start
    query = "INSERT INTO bodies (digest, body) VALUES (?, ?)"
    return body[start:end], db.execute(query, (digest.digest(), b"".join((before, after)))).lastrowid, start
