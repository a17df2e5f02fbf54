"""The list of conversations: paging, search, renaming and deleting."""

import sqlite3
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from datetime import datetime
from itertools import islice

from inspector.errors import InputError
from inspector.protocol.model import Placeholder, RecordedFault
from inspector.protocol.summary import Badge
from inspector.protocol.wire.jsontext import dump
from inspector.store import search
from inspector.store.database import Database
from inspector.store.reports import delete_reports, of_the_same_check
from inspector.store.rows import faults_text, storable, varies_text

_NEWEST = 1 << 38
_GLIMPSED_ROUNDS = 20


@dataclass(frozen=True)
class Listed:
    """A conversation as a list shows it. Status and badge are those of its newest round."""

    id: str
    name: str
    notes: str
    server_name: str
    status: str
    badge: Badge
    rounds: int
    branches: int
    updated_at: datetime
    # Whether it holds a check's errors or warnings.
    has_findings: bool
    # For an entry that stands for a whole check: each tool's conversation id, the check's own id first.
    of_check: tuple[str, ...]


@dataclass(frozen=True)
class HistoryPage:
    """One page of the list of conversations."""

    conversations: list[Listed]
    # The `before` that gives the next page; None on the last.
    older: int | None


@dataclass(frozen=True)
class Glimpse:
    """The details that tell a conversation from others of the same name in a list."""

    rounds: list[search.Indexed]
    # For each searched word: the parts of the first row of the index that has it.
    found_in: dict[str, list[str]]


class History:
    """The stored conversations as a list. It reads no frames, so its cost does not grow with them."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def page(
        self, text: str = "", before: int | None = None, size: int = 50, whole_checks: bool = False
    ) -> HistoryPage:
        """Gives the newest first. With `whole_checks`, the conversations of a check are one entry."""
        start = _NEWEST if before is None else max(0, min(before, _NEWEST))
        with self._database.reading() as db:
            entries = (
                _one_for_each_check(db, text, start)
                if whole_checks
                else ((row["seq"], _listed(row)) for row in _newest_first(db, text, start))
            )
            with closing(entries):
                found = list(islice(entries, size + 1))
        return HistoryPage(
            [listed for _, listed in found[:size]], found[size - 1][0] if found[size:] else None
        )

    def glimpse(self, conversation_id: str, text: str = "") -> Glimpse:
        """Returns a conversation's first arguments and answers, and where it has the words of `text`."""
        with self._database.reading() as db:
            row = db.execute("SELECT seq FROM conversations WHERE id = ?", (conversation_id,)).fetchone()
            if not row:
                return Glimpse([], {})
            found_in = {word: search.parts_with(db, row["seq"], word) for word in search.words_of(text)}
            return Glimpse(search.first_rounds(db, row["seq"], _GLIMPSED_ROUNDS), found_in)

    def acted_as_client(self, conversation_id: str) -> bool:
        """Says whether a conversation's newest round was sent with a client's profile."""
        query = (
            "SELECT 1 FROM conversations JOIN rounds ON conversation = conversations.seq"
            " AND rounds.id = latest_round_id JOIN connections ON connections.id = connection_id"
            " WHERE conversations.id = ? AND json_type(facts, '$.profile') = 'object'"
        )
        with self._database.reading() as db:
            return bool(db.execute(query, (conversation_id,)).fetchone())

    def replays_of(self, conversation_id: str, size: int = 10) -> list[Listed]:
        """Returns the latest replays of a conversation, newest first."""
        query = (
            "SELECT * FROM conversations WHERE seq IN (SELECT conversation FROM rounds"
            " WHERE replays != '' AND replays > :id || '/' AND replays < :id || '0')"
            " ORDER BY seq DESC LIMIT :size"
        )
        with self._database.reading() as db:
            return [_listed(row) for row in db.execute(query, {"id": conversation_id, "size": size})]

    async def set_ignored(self, conversation_id: str, pointers: Sequence[str]) -> None:
        """Sets the JSON pointers that a replay of this conversation does not compare."""
        query = "UPDATE conversations SET ignored = ?, fingerprint = NULL WHERE id = ?"
        distinct = dump(list(dict.fromkeys(pointers)))
        await self._database.write(lambda db: db.execute(query, (distinct, conversation_id)))

    async def note_fresh_data(self, conversation_id: str) -> None:
        """Notes that the server's data was reset before each of a conversation's branches."""
        query = "UPDATE conversations SET fresh_data = 1 WHERE id = ?"
        await self._database.write(lambda db: db.execute(query, (conversation_id,)))

    async def set_faults(self, conversation_id: str, faults: Sequence[RecordedFault]) -> None:
        query = "UPDATE conversations SET faults = ? WHERE id = ?"
        await self._database.write(lambda db: db.execute(query, (faults_text(faults), conversation_id)))

    async def set_varies(self, conversation_id: str, varies: Sequence[Placeholder]) -> None:
        """Sets a conversation's placeholders, the words that differ in each run."""
        query = "UPDATE conversations SET varies = ?, fingerprint = NULL WHERE id = ?"
        await self._database.write(lambda db: db.execute(query, (varies_text(varies), conversation_id)))

    async def describe(self, conversation_id: str, name: str, notes: str) -> None:
        """Sets a conversation's name and notes."""
        if not name.strip():
            raise InputError("A conversation needs a name.")

        def change(db: sqlite3.Connection) -> None:
            query = (
                "UPDATE conversations SET name = ?, notes = ?, fingerprint = NULL WHERE id = ? RETURNING seq"
            )
            for row in db.execute(
                query, (storable(name.strip()), storable(notes), conversation_id)
            ).fetchall():
                search.index_title(db, row["seq"])

        await self._database.write(change)

    def with_whole_checks(self, conversation_ids: Sequence[str]) -> list[str]:
        """Gives these ids, and for each that is part of a check, those of the check's other tools."""
        with self._database.reading() as db:
            ids = (found for own in conversation_ids for found in (own, *of_the_same_check(db, own)))
            return list(dict.fromkeys(ids))

    async def delete(self, *conversation_ids: str) -> None:
        """Deletes conversations for the user, so that no byte of them stays in the data folder."""

        def change(db: sqlite3.Connection) -> None:
            for conversation_id in conversation_ids:
                _delete(db, conversation_id)

        await self._database.erase(change)

    async def discard(self, conversation_id: str) -> None:
        """Deletes a run that is about to be made again. Unlike `delete`, it does not scrub the folder."""
        await self._database.write(lambda db: _delete(db, conversation_id))


def _newest_first(db: sqlite3.Connection, text: str, before: int) -> Iterator[sqlite3.Row]:
    """Yields the rows of the conversations that match a search, starting below the row number `before`."""
    if storable(text).strip():
        for seq in search.matching(db, text, before):
            yield db.execute("SELECT * FROM conversations WHERE seq = ?", (seq,)).fetchone()
    else:
        yield from db.execute("SELECT * FROM conversations WHERE seq < ? ORDER BY seq DESC", (before,))


def _one_for_each_check(
    db: sqlite3.Connection, text: str, before: int
) -> Generator[tuple[int, Listed], None, None]:
    """Yields the matching conversations with their row numbers, with a whole check as one entry.

    A check takes the place of its newest conversation that matches, so that only one page lists it.
    """
    passed = set[str]()
    for row in _newest_first(db, text, before):
        if row["id"] in passed:
            continue
        ids = of_the_same_check(db, row["id"])
        passed.update(ids)
        query = "SELECT * FROM conversations WHERE id IN (SELECT value FROM json_each(?))"
        tools = db.execute(query, (dump(list(ids)),)).fetchall() if ids else [row]
        newer = (tool["seq"] for tool in tools if tool["seq"] >= before)
        if not any(next(_newest_first(db, text, seq + 1))["seq"] == seq for seq in newer):
            whole = replace(
                _listed(row),
                rounds=sum(tool["rounds"] for tool in tools),
                branches=sum(tool["branches"] for tool in tools),
                updated_at=max(datetime.fromisoformat(tool["updated_at"]) for tool in tools),
                of_check=tuple(ids),
            )
            yield row["seq"], whole


def _delete(db: sqlite3.Connection, conversation_id: str) -> None:
    used = db.execute(
        "SELECT DISTINCT conversation, connection_id FROM rounds"
        " WHERE conversation = (SELECT seq FROM conversations WHERE id = ?)",
        (conversation_id,),
    ).fetchall()
    db.execute("DELETE FROM conversations WHERE id = ?", (conversation_id,))
    delete_reports(db, conversation_id)
    for seq, connection_id in used:
        search.forget(db, seq)
        db.execute(
            "DELETE FROM connections WHERE id = :id"
            " AND NOT EXISTS (SELECT 1 FROM rounds WHERE connection_id = :id)",
            {"id": connection_id},
        )


def _listed(row: sqlite3.Row) -> Listed:
    return Listed(
        **{
            name: row[name] for name in ("id", "name", "notes", "server_name", "status", "rounds", "branches")
        },
        badge=Badge("waiting" if row["status"] == "input_required" else row["badge"], row["tone"]),
        updated_at=datetime.fromisoformat(row["updated_at"]),
        has_findings=row["faults"] != "[]",
        of_check=(),
    )
