"""The full-text index: a row for each round, and row 0 for the conversation's name and notes.

A row's id starts with its conversation's number. So matches arrive newest first with no sorting, and
a search stops after one page however much is stored.
"""

import sqlite3
from collections.abc import Iterator

from inspector.protocol.model import Round
from inspector.protocol.reading import sent
from inspector.protocol.summary import reply_text
from inspector.protocol.wire.jsontext import ABSENT, dump
from inspector.store.rows import storable

_ROUND_BITS = 24
_INDEXED_CHARACTERS = 1000


def index_round(db: sqlite3.Connection, seq: int, number: int, round: Round) -> None:
    request = sent(round)
    values = [dump(value) for value in (request.call.arguments, request.responses) if value is not ABSENT]
    parts = (request.call.target, *values, reply_text(round))
    _put(db, seq, number, " ".join(part[:_INDEXED_CHARACTERS] for part in parts))


def index_title(db: sqlite3.Connection, seq: int) -> None:
    row = db.execute(
        "SELECT id, name, server_name, notes FROM conversations WHERE seq = ?", (seq,)
    ).fetchone()
    _put(db, seq, 0, " ".join(row))


def forget(db: sqlite3.Connection, seq: int) -> None:
    db.execute(
        "DELETE FROM search WHERE rowid >= ? AND rowid < ?", (seq << _ROUND_BITS, (seq + 1) << _ROUND_BITS)
    )


def matching(db: sqlite3.Connection, text: str, before: int) -> Iterator[int]:
    """The conversations that have a row with every word, newest first."""
    words = storable(text).split()
    # The index holds three letters at a time; shorter words are looked for in the text itself.
    indexed = " ".join('"{}"'.format(word.replace('"', '""')) for word in words if len(word) >= 3)
    short = [word for word in words if len(word) < 3]
    conditions = [
        *(["search MATCH ?"] if indexed else []),
        *(["instr(lower(text), lower(?))"] * len(short)),
        "rowid < ?",
    ]
    query = f"SELECT rowid FROM search WHERE {' AND '.join(conditions)} ORDER BY rowid DESC"
    previous = None
    for (rowid,) in db.execute(query, (*filter(None, [indexed]), *short, before << _ROUND_BITS)):
        if (seq := rowid >> _ROUND_BITS) != previous:
            previous = seq
            yield seq


def _put(db: sqlite3.Connection, seq: int, number: int, text: str) -> None:
    db.execute(
        "REPLACE INTO search (rowid, text) VALUES (?, ?)", (seq << _ROUND_BITS | number, storable(text))
    )
