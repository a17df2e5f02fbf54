"""Reads conversations. Rounds only ever grow, so a second read fetches just what is new."""

import sqlite3
from dataclasses import dataclass, field, replace

from inspector.errors import NotFoundError
from inspector.protocol.model import BranchId, Connection, Conversation, Frame, Round
from inspector.store.database import Database
from inspector.store.rows import connection_from, edits_from, frame_from, load, storable

_REMEMBERED = 8


@dataclass
class _Loaded:
    rounds: dict[str, Round] = field(default_factory=dict)
    connections: dict[str, Connection] = field(default_factory=dict)
    live: set[str] = field(default_factory=set)
    last_frame: int = 0
    conversation: Conversation | None = None


class Conversations:
    """Gives stored conversations by id. One that has not changed is the same object as before."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._loaded: dict[int, _Loaded] = {}

    def get(self, conversation_id: str) -> Conversation:
        if conversation := self.find(conversation_id):
            return conversation
        raise NotFoundError(
            f"No stored conversation has the id “{conversation_id}”. It may have been deleted."
        )

    def find(self, conversation_id: str) -> Conversation | None:
        with self._database.reading() as db:
            query = "SELECT seq, name, notes, ignored FROM conversations WHERE id = ?"
            if not (row := db.execute(query, (storable(conversation_id),)).fetchone()):
                return None
            loaded = self._loaded.pop(row["seq"], _Loaded())
            grew = self._catch_up(db, row["seq"], conversation_id, loaded)
            known, ignored = loaded.conversation, tuple(load(row["ignored"]))
        if (
            grew
            or not known
            or (known.name, known.notes, known.ignored) != (row["name"], row["notes"], ignored)
        ):
            rounds, connections = tuple(loaded.rounds.values()), tuple(loaded.connections.values())
            loaded.conversation = Conversation(
                conversation_id, row["name"], rounds, connections, row["notes"], ignored
            )
        self._loaded[row["seq"]] = loaded
        if len(self._loaded) > _REMEMBERED:
            del self._loaded[next(iter(self._loaded))]
        return loaded.conversation

    def _catch_up(self, db: sqlite3.Connection, seq: int, conversation_id: str, loaded: _Loaded) -> bool:
        query = "SELECT * FROM rounds WHERE conversation = ? AND number > ? ORDER BY number"
        for row in db.execute(query, (seq, len(loaded.rounds))).fetchall():
            edits, connection_id = edits_from(row["edits"]), row["connection_id"]
            loaded.rounds[row["id"]] = Round(
                row["id"],
                conversation_id,
                row["parent_id"],
                connection_id,
                (),
                edits,
                False,
                BranchId.parse(row["replays"]),
                bool(row["guessed"]),
            )
            if connection_id not in loaded.connections:
                loaded.connections[connection_id] = self._connection(db, connection_id)
        added: dict[str, list[Frame]] = {}
        query = "SELECT * FROM frames WHERE conversation = ? AND seq > ? ORDER BY seq"
        for row in db.execute(query, (seq, loaded.last_frame)):
            added.setdefault(row["round_id"], []).append(frame_from(row["facts"], row["body"]))
            loaded.last_frame = row["seq"]
        query = "SELECT id FROM rounds INDEXED BY live_rounds WHERE conversation = ? AND owner IS NOT NULL"
        live = {row["id"] for row in db.execute(query, (seq,))}
        changed = added.keys() | (live ^ loaded.live)
        for round_id in changed:
            round = loaded.rounds[round_id]
            frames = (*round.frames, *added.get(round_id, ()))
            loaded.rounds[round_id] = replace(round, frames=frames, live=round_id in live)
        loaded.live = live
        return bool(changed)

    def _connection(self, db: sqlite3.Connection, connection_id: str) -> Connection:
        for other in self._loaded.values():
            if connection_id in other.connections:
                return other.connections[connection_id]
        facts = db.execute("SELECT facts FROM connections WHERE id = ?", (connection_id,)).fetchone()["facts"]
        rows = db.execute(
            "SELECT facts, body FROM frames WHERE connection_id = ? ORDER BY seq", (connection_id,)
        )
        return connection_from(connection_id, facts, tuple(frame_from(*row) for row in rows))
