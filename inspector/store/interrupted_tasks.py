"""Remembers the tasks that an inspector was polling when it stopped, so that one inspector resumes each."""

import sqlite3

from inspector.protocol.model import Round
from inspector.protocol.reading import task_goes_on
from inspector.store.database import Database

_NOTES = "settings WHERE name GLOB 'resume/*'"


def note_if_interrupted(db: sqlite3.Connection, round: Round) -> None:
    if round.frames[-1].failure == "interrupted" and task_goes_on(round):
        db.execute("REPLACE INTO settings VALUES (?, ?)", (f"resume/{round.id}", round.conversation_id))


async def claim(database: Database) -> list[tuple[str, str]]:
    """Removes the notes of interrupted tasks, and returns each one's conversation id and round id."""
    with database.reading() as db:
        if not db.execute(f"SELECT 1 FROM {_NOTES}").fetchone():
            return []
    rows = await database.write(lambda db: db.execute(f"DELETE FROM {_NOTES} RETURNING *").fetchall())
    return [(row["value"], row["name"].removeprefix("resume/")) for row in rows]
