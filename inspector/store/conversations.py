"""Reads conversations. Rounds only ever grow, so a second read fetches just what is new."""

import sqlite3
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any
from weakref import WeakValueDictionary

from inspector.errors import NotFoundError
from inspector.protocol.model import Branch, BranchId, Connection, Conversation, Frame, Observation, Round
from inspector.protocol.wire.jsontext import dump
from inspector.store.database import Database
from inspector.store.rows import (
    connection_from,
    edits_from,
    faults_from,
    from_text,
    load,
    read_frames,
    storable,
    varies_from,
)

_REMEMBERED = 8
# A round and its ancestors.
_PATH = """
    WITH RECURSIVE path(id, parent_id) AS (
        SELECT id, parent_id FROM rounds WHERE conversation = :seq AND id = :round
        UNION SELECT rounds.id, rounds.parent_id FROM path
        JOIN rounds ON rounds.conversation = :seq AND rounds.id = path.parent_id
    ) SELECT * FROM rounds WHERE conversation = :seq AND id IN (SELECT id FROM path) ORDER BY number
"""


@dataclass
class _Loaded:
    """What has been read of one conversation so far."""

    rounds: dict[str, Round] = field(default_factory=dict)
    connections: dict[str, Connection] = field(default_factory=dict)
    live: set[str] = field(default_factory=set)
    last_frame: int = 0
    last_observation: int = 0
    conversation: Conversation | None = None


class Conversations:
    """Gives stored conversations by id. One that has not changed is the same object as before."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._loaded: dict[int, _Loaded] = {}
        self._connections = WeakValueDictionary[str, Connection]()
        # The finished rounds that this process wrote and still holds, by the conversation's row number and
        # the round's id. Their frames are parsed already, so they are not read back.
        self.written = WeakValueDictionary[tuple[int, str], Round]()

    def get(self, conversation_id: str) -> Conversation:
        if conversation := self.find(conversation_id):
            return conversation
        raise _not_stored(conversation_id)

    def branch(self, conversation_id: str, round_id: str) -> Branch:
        """Returns the path to one round, without reading or caching the rest of its conversation."""
        with self._database.reading() as db:
            name, seq, rows = self._path(db, conversation_id, round_id)
            frames: dict[str, list[Frame]] = {row["id"]: [] for row in rows}
            where = "conversation = ? AND round_id IN (SELECT value FROM json_each(?))"
            for _, owner, frame in read_frames(db, where, seq, dump(list(frames))):
                frames[owner].append(frame)
            query = f"SELECT round_id, observed FROM observations WHERE {where}"
            observed = {
                key: from_text(Observation, text)
                for key, text in db.execute(query, (seq, dump(list(frames))))
            }
            rounds = tuple(
                replace(
                    _round(conversation_id, row),
                    frames=tuple(frames[row["id"]]),
                    live=row["owner"] is not None,
                    observed=observed.get(row["id"]),
                )
                for row in rows
            )
            used = dict.fromkeys(round.connection_id for round in rounds)
            connections = tuple(self._connection(db, connection_id) for connection_id in used)
        return Branch(Conversation(conversation_id, name, rounds, connections), rounds)

    def latest_branch(self, conversation_id: str) -> Branch:
        """Returns the path to a conversation's newest round."""
        with self._database.reading() as db:
            query = "SELECT latest_round_id FROM conversations WHERE id = ?"
            if not (row := db.execute(query, (storable(conversation_id),)).fetchone()):
                raise _not_stored(conversation_id)
        return self.branch(conversation_id, row[0])

    def depth(self, conversation_id: str, round_id: str) -> int:
        """Returns the number of a round in its branch, counting from 1."""
        with self._database.reading() as db:
            return len(self._path(db, conversation_id, round_id)[2])

    def exists(self, conversation_id: str) -> bool:
        with self._database.reading() as db:
            return bool(db.execute("SELECT 1 FROM conversations WHERE id = ?", (conversation_id,)).fetchone())

    def size(self, conversation_id: str) -> int:
        """Returns how many bytes a conversation's frames take once they are read."""
        query = (
            "SELECT total(length(frames.body)) + total(length(bodies.body))"
            " FROM frames LEFT JOIN bodies ON bodies.seq = shared"
            " WHERE conversation = (SELECT seq FROM conversations WHERE id = ?)"
        )
        with self._database.reading() as db:
            return int(db.execute(query, (conversation_id,)).fetchone()[0])

    def _path(
        self, db: sqlite3.Connection, conversation_id: str, round_id: str
    ) -> tuple[str, int, list[sqlite3.Row]]:
        """Returns the conversation's name and row number, and the rows of a round and its ancestors."""
        row = db.execute("SELECT seq, name FROM conversations WHERE id = ?", (conversation_id,)).fetchone()
        if not (rows := row and db.execute(_PATH, {"seq": row["seq"], "round": round_id}).fetchall()):
            raise _not_stored(conversation_id)
        return row["name"], row["seq"], rows

    def find(self, conversation_id: str) -> Conversation | None:
        with self._database.reading() as db:
            query = (
                "SELECT seq, name, notes, ignored, varies, fresh_data, faults FROM conversations WHERE id = ?"
            )
            if not (row := db.execute(query, (storable(conversation_id),)).fetchone()):
                return None
            loaded = self._loaded.pop(row["seq"], _Loaded())
            grew = self._catch_up(db, row["seq"], conversation_id, loaded)
            facts: dict[str, Any] = {
                "name": row["name"],
                "notes": row["notes"],
                "ignored": tuple(load(row["ignored"])),
                "varies": varies_from(row["varies"]),
                "fresh_data": bool(row["fresh_data"]),
                "faults": faults_from(row["faults"]),
            }
        known = loaded.conversation
        if grew or not known or any(getattr(known, name) != fact for name, fact in facts.items()):
            rounds, connections = tuple(loaded.rounds.values()), tuple(loaded.connections.values())
            loaded.conversation = Conversation(
                conversation_id, rounds=rounds, connections=connections, **facts
            )
        self._loaded[row["seq"]] = loaded
        if len(self._loaded) > _REMEMBERED:
            del self._loaded[next(iter(self._loaded))]
        return loaded.conversation

    def _catch_up(self, db: sqlite3.Connection, seq: int, conversation_id: str, loaded: _Loaded) -> bool:
        """Adds to `loaded` what was stored since the last read, and says whether there was anything."""
        query = "SELECT * FROM rounds WHERE conversation = ? AND number > ? ORDER BY number"
        for row in db.execute(query, (seq, len(loaded.rounds))).fetchall():
            loaded.rounds[row["id"]] = _round(conversation_id, row)
            if (connection_id := row["connection_id"]) not in loaded.connections:
                loaded.connections[connection_id] = self._connection(db, connection_id)
        grown = self._grown_frames(db, seq, loaded)
        query = "SELECT id FROM rounds INDEXED BY live_rounds WHERE conversation = ? AND owner IS NOT NULL"
        live = {row["id"] for row in db.execute(query, (seq,))}
        changed = grown.keys() | (live ^ loaded.live)
        for round_id in changed:
            round = loaded.rounds[round_id]
            frames = tuple(grown.get(round_id, round.frames))
            loaded.rounds[round_id] = replace(round, frames=frames, live=round_id in live)
        loaded.live = live
        query = (
            "SELECT seq, round_id, observed FROM observations WHERE conversation = ? AND seq > ? ORDER BY seq"
        )
        for number, round_id, text in db.execute(query, (seq, loaded.last_observation)):
            loaded.last_observation = number
            loaded.rounds[round_id] = replace(loaded.rounds[round_id], observed=from_text(Observation, text))
            changed.add(round_id)
        return bool(changed)

    def _grown_frames(self, db: sqlite3.Connection, seq: int, loaded: _Loaded) -> dict[str, Sequence[Frame]]:
        """Gives all frames of each round that has new ones, by the round's id."""
        where, since = "conversation = ? AND seq > ?", loaded.last_frame
        owners = dict(db.execute(f"SELECT seq, round_id FROM frames WHERE {where}", (seq, since)).fetchall())
        loaded.last_frame = max(owners, default=since)
        held = {owner: round.frames for owner in owners.values() if (round := self.written.get((seq, owner)))}
        read = {owner: list(loaded.rounds[owner].frames) for owner in set(owners.values()) - held.keys()}
        if read:
            where += " AND round_id NOT IN (SELECT value FROM json_each(?))"
            for _, owner, frame in read_frames(db, where, seq, since, dump(list(held))):
                read[owner].append(frame)
        return {**held, **read}

    def _connection(self, db: sqlite3.Connection, connection_id: str) -> Connection:
        if known := self._connections.get(connection_id):
            return known
        facts = db.execute("SELECT facts FROM connections WHERE id = ?", (connection_id,)).fetchone()["facts"]
        frames = tuple(frame for *_, frame in read_frames(db, "connection_id = ?", connection_id))
        return self._connections.setdefault(connection_id, connection_from(connection_id, facts, frames))


def _round(conversation_id: str, row: sqlite3.Row) -> Round:
    """Returns the round that a row describes, without its frames."""
    return Round(
        row["id"],
        conversation_id,
        row["parent_id"],
        row["connection_id"],
        (),
        edits_from(row["edits"]),
        False,
        BranchId.parse(row["replays"]),
        bool(row["guessed"]),
    )


def _not_stored(conversation_id: str) -> NotFoundError:
    return NotFoundError(f"No stored conversation has the id “{conversation_id}”. It may have been deleted.")
