"""The full-text index: a row for each round, and row 0 for the conversation's name and notes.

A row's id starts with its conversation's number. So matches arrive newest first with no sorting, and
a search stops after one page however much is stored.
"""

import sqlite3
from collections.abc import Iterator
from itertools import islice, product
from typing import NamedTuple

from inspector.protocol.model import Round
from inspector.protocol.reading import sent
from inspector.protocol.summary import reply_text
from inspector.protocol.wire.jsontext import ABSENT, dump
from inspector.store.rows import storable

_ROUND_BITS = 24
_INDEXED_CHARACTERS = 1000
# A new query costs about as much as reading this many matches.
_ROWS_PER_QUERY = 500
# Separates a round's target, arguments, answers and reply. Rows of earlier releases have a space there.
_BETWEEN = "\x1f"


class Indexed(NamedTuple):
    """The start of a round's arguments and answers, as JSON text."""

    arguments: str
    answers: str


def index_round(db: sqlite3.Connection, seq: int, number: int, round: Round) -> None:
    request = sent(round)
    values = ["" if value is ABSENT else dump(value) for value in (request.call.arguments, request.responses)]
    parts = (request.call.target.replace(_BETWEEN, " "), *values, reply_text(round))
    _put(db, seq, number, _BETWEEN.join(part[:_INDEXED_CHARACTERS] for part in parts))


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
    """Yields the row numbers of the conversations that have every word of `text`, newest first."""
    seq = before - 1
    walks = [_Walk(db, word) for word in words_of(text)]
    while walks:
        # Each word skips to the next conversation that has it, until all stay on one.
        start = seq
        for walk in walks:
            if (seq := walk.down_to(seq)) < 0:
                return
        if seq == start:
            yield seq
            seq -= 1


class _Walk:
    """Goes through the conversations that have one word, from the newest."""

    def __init__(self, db: sqlite3.Connection, word: str) -> None:
        self._db, self._word = db, word
        self._rows: Iterator[tuple[int]] | None = None
        self._at = -1

    def down_to(self, seq: int) -> int:
        """Returns the highest row number up to `seq` of a conversation that has the word, or -1."""
        if self._rows is not None:
            if self._at <= seq:
                return self._at
            for (rowid,) in islice(self._rows, _ROWS_PER_QUERY):
                self._at = rowid >> _ROUND_BITS
                if self._at <= seq:
                    return self._at
        self._rows = _rows_with(self._db, self._word, seq)
        self._at = next(self._rows, (-1,))[0] >> _ROUND_BITS
        return self._at


def words_of(text: str) -> list[str]:
    """Returns the distinct words of a search, the longest first, as it rules out the most."""
    return sorted(dict.fromkeys(storable(text).split()), key=len, reverse=True)


def parts_with(db: sqlite3.Connection, seq: int, word: str) -> list[str]:
    """Returns the parts of a conversation's first indexed row that has this word."""
    query = "SELECT text FROM search WHERE rowid >= ? AND rowid <= ? ORDER BY rowid"
    rows = db.execute(query, (seq << _ROUND_BITS, seq << _ROUND_BITS | _ROWS_PER_QUERY))
    return next((text.split(_BETWEEN) for (text,) in rows if word.lower() in text.lower()), [])


def first_rounds(db: sqlite3.Connection, seq: int, count: int) -> list[Indexed]:
    """Returns the arguments and answers of a conversation's first rounds, as the index has them."""
    query = "SELECT text FROM search WHERE rowid > ? AND rowid <= ? ORDER BY rowid"
    rows = db.execute(query, (seq << _ROUND_BITS, seq << _ROUND_BITS | count))
    return [Indexed(*parts[1:3]) for (text,) in rows if len(parts := text.split(_BETWEEN)) >= 4]


def _rows_with(db: sqlite3.Connection, word: str, newest: int) -> Iterator[tuple[int]]:
    """Selects the index's rows that have a word, from the conversation `newest` downwards."""
    if len(word) >= 3:
        condition, values = "search MATCH ?", ['"{}"'.format(word.replace('"', '""'))]
    else:
        # The index holds three letters at a time, so the text is searched. SQLite lowers only ASCII.
        cases = ({char.lower()} if char.isascii() else {char, char.lower(), char.upper()} for char in word)
        values = ["".join(letters) for letters in product(*cases)]
        condition = " OR ".join(["instr(lower(text), ?)"] * len(values))
    query = f"SELECT rowid FROM search WHERE ({condition}) AND rowid < ? ORDER BY rowid DESC"
    return db.execute(query, (*values, (newest + 1) << _ROUND_BITS))


def _put(db: sqlite3.Connection, seq: int, number: int, text: str) -> None:
    db.execute(
        "REPLACE INTO search (rowid, text) VALUES (?, ?)", (seq << _ROUND_BITS | number, storable(text))
    )
