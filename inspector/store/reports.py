"""Stores the reports of checks and replays as JSON text, which `check/` and `replay/` interpret."""

import sqlite3
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TypeAlias

from inspector.store.database import Database
from inspector.store.rows import from_text, storable, to_text

# The leaf of a recorded branch, and that of its replay, which is empty when nothing was sent.
Leaves: TypeAlias = tuple[str, str]

# Selects a replay's basis: a summary of all that its verdicts depend on, found without reading a frame. It
# gives no row for a conversation that is not a replay.
_BASIS = """
    SELECT printf('%d %s %s %s %s', replay.rounds, replay.updated_at, replay.status, replay.ignored,
        (SELECT ignored || varies FROM conversations WHERE id = substr(replays, 1, instr(replays, '/') - 1)))
    FROM conversations AS replay JOIN rounds ON rounds.conversation = replay.seq AND number = 1
    WHERE replay.id = ? AND replays != ''
"""
_OF_THE_SAME_CHECK = (
    "check_reports WHERE check_id IN (:id, (SELECT check_id FROM check_reports WHERE id = :id))"
    " ORDER BY rowid"
)


@dataclass(frozen=True)
class StoredVerdicts:
    """A replay's verdicts as the database has them."""

    verdicts: Mapping[Leaves, str]
    basis: str
    # False when rounds or ignored paths have changed since the verdicts were decided.
    current: bool


@dataclass(frozen=True)
class CheckOrigin:
    """Says why a check was made: a user agreed to it in the page, or a replay looked for a bug again."""

    # What Check was pressed on, and what the consent form posted. They let the check be made again.
    of: str = ""
    fields: dict[str, str] = field(default_factory=dict)
    # The tools that the user left unticked.
    left_out: list[str] = field(default_factory=list)
    # For a replay: its status, and the reason.
    status: str = ""
    sentence: str = ""


class Reports:
    """Reports by the id of their conversation, with which they are deleted."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def check(self, conversation_id: str) -> str | None:
        """Gives the report of the tool whose runs are that conversation."""
        return self._text("SELECT report FROM check_reports WHERE id = ?", conversation_id)

    def whole_check(self, conversation_id: str) -> list[str]:
        """Gives the report of each tool in the check to which that conversation belongs."""
        query = f"SELECT report FROM {_OF_THE_SAME_CHECK}"
        with self._database.reading() as db:
            return [text for (text,) in db.execute(query, {"id": storable(conversation_id)})]

    async def save_checks(self, reports: Sequence[tuple[str, str, str]]) -> None:
        """Stores reports, each given as its conversation's id, its check's id and its text."""
        query = (
            "INSERT INTO check_reports (id, check_id, report) VALUES (?, ?, ?)"
            " ON CONFLICT (id) DO UPDATE SET report = excluded.report"
        )
        await self._database.write(lambda db: db.executemany(query, reports))

    def origin(self, check_id: str) -> CheckOrigin | None:
        text = self._text("SELECT origin FROM check_origins WHERE id = ?", check_id)
        return from_text(CheckOrigin, text) if text else None

    async def save_origin(self, check_id: str, origin: CheckOrigin) -> None:
        query = "REPLACE INTO check_origins VALUES (?, ?)"
        await self._database.write(lambda db: db.execute(query, (check_id, to_text(origin))))

    def checks_of(self, server_id: str, before: str = "", most: int = 20) -> list[str]:
        """Gives the ids of a server's checks, newest first, without those that a replay made."""
        query = (
            "SELECT id FROM check_reports WHERE id = check_id"
            " AND rowid < coalesce((SELECT rowid FROM check_reports WHERE id = :before), 1 << 62)"
            " AND id NOT IN (SELECT id FROM check_origins WHERE json_extract(origin, '$.status') != '')"
            " AND json_extract(report, '$.server_id') = :server ORDER BY rowid DESC LIMIT :most"
        )
        with self._database.reading() as db:
            rows = db.execute(query, {"server": server_id, "before": before, "most": most})
            return [check_id for (check_id,) in rows]

    def plan(self, replay_id: str) -> str | None:
        return self._text("SELECT plan FROM replay_reports WHERE id = ?", replay_id)

    async def save_plan(self, replay_id: str, plan: str) -> None:
        query = "REPLACE INTO replay_reports (id, plan) VALUES (?, ?)"
        await self._database.write(lambda db: db.execute(query, (replay_id, plan)))

    def verdicts(self, replay_id: str) -> StoredVerdicts | None:
        """Returns a replay's stored verdicts, or None if the conversation is not a replay."""
        with self._database.reading() as db:
            if not (now := db.execute(_BASIS, (replay_id,)).fetchone()):
                return None
            then = db.execute("SELECT basis FROM replay_reports WHERE id = ?", (replay_id,)).fetchone()
            return StoredVerdicts(_verdicts(db, replay_id), now[0], bool(then) and then[0] == now[0])

    async def save_verdict(self, replay_id: str, leaves: Leaves, verdict: str) -> None:
        def change(db: sqlite3.Connection) -> None:
            _set_basis(db, replay_id, "")
            db.execute("REPLACE INTO replay_verdicts VALUES (?, ?, ?, ?)", (replay_id, *leaves, verdict))

        await self._database.write(change)

    def renew_verdicts(self, replay_id: str, was: StoredVerdicts, verdicts: Mapping[Leaves, str]) -> None:
        """Replaces a replay's verdicts, unless it was deleted or got another verdict since `was` was read."""

        def change(db: sqlite3.Connection) -> None:
            if db.execute(_BASIS, (replay_id,)).fetchone() and _verdicts(db, replay_id) == was.verdicts:
                _set_basis(db, replay_id, was.basis)
                db.execute("DELETE FROM replay_verdicts WHERE replay = ?", (replay_id,))
                rows = ((replay_id, *leaves, verdict) for leaves, verdict in verdicts.items())
                db.executemany("INSERT INTO replay_verdicts VALUES (?, ?, ?, ?)", rows)

        self._database.write_soon(change)

    async def drop_unused(self, conversation_id: str) -> None:
        """Deletes the reports of a check or a replay that has no conversation.

        That happens when it ends before its first round, or is deleted while it runs.
        """

        def change(db: sqlite3.Connection) -> None:
            if not db.execute("SELECT 1 FROM conversations WHERE id = ?", (conversation_id,)).fetchone():
                delete_reports(db, conversation_id)

        await self._database.write(change)

    def _text(self, query: str, conversation_id: str) -> str | None:
        with self._database.reading() as db:
            row = db.execute(query, (conversation_id,)).fetchone()
        return str(row[0]) if row else None


def of_the_same_check(db: sqlite3.Connection, conversation_id: str) -> list[str]:
    """Returns the conversation ids of all the tools in a conversation's check, the check's own id first.

    The list is empty if the conversation is not part of a check.
    """
    query = f"SELECT id FROM {_OF_THE_SAME_CHECK}"
    return [found for (found,) in db.execute(query, {"id": storable(conversation_id)})]


def delete_reports(db: sqlite3.Connection, conversation_id: str) -> None:
    db.execute("DELETE FROM check_reports WHERE id = ?", (conversation_id,))
    db.execute("DELETE FROM check_origins WHERE id = ?", (conversation_id,))
    db.execute("DELETE FROM replay_reports WHERE id = ?", (conversation_id,))


def _verdicts(db: sqlite3.Connection, replay_id: str) -> dict[Leaves, str]:
    query = "SELECT recorded_leaf, live_leaf, verdict FROM replay_verdicts WHERE replay = ?"
    return {(recorded, live): verdict for recorded, live, verdict in db.execute(query, (replay_id,))}


def _set_basis(db: sqlite3.Connection, replay_id: str, basis: str) -> None:
    db.execute(
        "INSERT INTO replay_reports (id, basis) VALUES (?, ?)"
        " ON CONFLICT (id) DO UPDATE SET basis = excluded.basis",
        (replay_id, basis),
    )
