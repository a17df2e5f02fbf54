"""Tells replays from other conversations without reading their frames."""

from inspector.store.database import Database


def ignored_by_original(database: Database, conversation_id: str) -> str | None:
    """The original's ignored paths, as stored. None unless this is a replay of a stored conversation."""
    query = (
        "SELECT original.ignored FROM conversations AS replay"
        " JOIN rounds ON rounds.conversation = replay.seq AND number = 1"
        " JOIN conversations AS original ON original.id = substr(replays, 1, instr(replays, '/') - 1)"
        " WHERE replay.id = ?"
    )
    with database.reading() as db:
        row = db.execute(query, (conversation_id,)).fetchone()
    return str(row["ignored"]) if row else None
