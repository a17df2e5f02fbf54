"""The list of conversations: paging, search, renaming and deleting."""

import sqlite3
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from itertools import islice

from inspector.errors import InputError
from inspector.protocol.model import Placeholder, RecordedFault
from inspector.protocol.summary import Badge
from inspector.protocol.wire.jsontext import dump
from inspector.store import search
from inspector.store.database import Database
from inspector.store.reports import delete_reports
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


@dataclass(frozen=True)
class HistoryPage:
    """One page of the list of conversations."""

    conversations: list[Listed]
    # The `before` that gives the next page; None on the last.
    older: int | None


@dataclass(frozen=True)
class Glimpse:
    """What tells a conversation from others of its name."""

    rounds: list[search.Indexed]
    # By searched word: the parts of a row that has it.
    found_in: dict[str, list[str]]


class History:
    """The stored conversations as a list. It reads no frames, so its cost does not grow with them."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def page(self, text: str = "", before: int | None = None, size: int = 50) -> HistoryPage:
        """Newest first."""
        start = _NEWEST if before is None else max(0, min(before, _NEWEST))
        with self._database.reading() as db:
            if storable(text).strip():
                found = list(islice(search.matching(db, text, start), size + 1))
                rows = [
                    db.execute("SELECT * FROM conversations WHERE seq = ?", (seq,)).fetchone()
                    for seq in found
                ]
            else:
                query = "SELECT * FROM conversations WHERE seq < ? ORDER BY seq DESC LIMIT ?"
                rows = db.execute(query, (start, size + 1)).fetchall()
            return HistoryPage(
                [_listed(row) for row in rows[:size]], rows[size - 1]["seq"] if rows[size:] else None
            )

    def glimpse(self, conversation_id: str, text: str = "") -> Glimpse:
        with self._database.reading() as db:
            row = db.execute("SELECT seq FROM conversations WHERE id = ?", (conversation_id,)).fetchone()
            if not row:
                return Glimpse([], {})
            found_in = {word: search.parts_with(db, row["seq"], word) for word in search.words_of(text)}
            return Glimpse(search.first_rounds(db, row["seq"], _GLIMPSED_ROUNDS), found_in)

    def acted_as_client(self, conversation_id: str) -> bool:
        """Whether its newest round was sent with a profile."""
        query = (
            "SELECT 1 FROM conversations JOIN rounds ON conversation = conversations.seq"
            " AND rounds.id = latest_round_id JOIN connections ON connections.id = connection_id"
            " WHERE conversations.id = ? AND json_type(facts, '$.profile') = 'object'"
        )
        with self._database.reading() as db:
            return bool(db.execute(query, (conversation_id,)).fetchone())

    def replays_of(self, conversation_id: str, size: int = 10) -> list[Listed]:
        """Newest first."""
        query = (
            "SELECT * FROM conversations WHERE seq IN (SELECT conversation FROM rounds"
            " WHERE replays != '' AND replays > :id || '/' AND replays < :id || '0')"
            " ORDER BY seq DESC LIMIT :size"
        )
        with self._database.reading() as db:
            return [_listed(row) for row in db.execute(query, {"id": conversation_id, "size": size})]

    async def set_ignored(self, conversation_id: str, pointers: Sequence[str]) -> None:
        query = "UPDATE conversations SET ignored = ?, fingerprint = NULL WHERE id = ?"
        distinct = dump(list(dict.fromkeys(pointers)))
        await self._database.write(lambda db: db.execute(query, (distinct, conversation_id)))

    async def note_fresh_data(self, conversation_id: str) -> None:
        query = "UPDATE conversations SET fresh_data = 1 WHERE id = ?"
        await self._database.write(lambda db: db.execute(query, (conversation_id,)))

    async def set_faults(self, conversation_id: str, faults: Sequence[RecordedFault]) -> None:
        query = "UPDATE conversations SET faults = ? WHERE id = ?"
        await self._database.write(lambda db: db.execute(query, (faults_text(faults), conversation_id)))

    async def set_varies(self, conversation_id: str, varies: Sequence[Placeholder]) -> None:
        query = "UPDATE conversations SET varies = ?, fingerprint = NULL WHERE id = ?"
        await self._database.write(lambda db: db.execute(query, (varies_text(varies), conversation_id)))

    async def describe(self, conversation_id: str, name: str, notes: str) -> None:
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

    async def delete(self, conversation_id: str) -> None:
        """Deletes a conversation for the user, so that no byte of it stays in the data folder."""
        await self._database.erase(lambda db: _delete(db, conversation_id))

    async def discard(self, conversation_id: str) -> None:
        """Drops an attempt that is about to be made again. It is quick, and spares the upgrade's backup."""
        await self._database.write(lambda db: _delete(db, conversation_id))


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
    )
