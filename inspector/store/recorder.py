"""Writes rounds as they happen, and whole conversations that come from files."""

import os
import sqlite3
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from inspector.errors import NotFoundError, StoreError
from inspector.protocol.model import (
    Connection,
    Conversation,
    Frame,
    Round,
    failure_frame,
    new_id,
    observation_json,
)
from inspector.protocol.reading import outcome, sent
from inspector.protocol.summary import badge
from inspector.protocol.wire.jsontext import dump
from inspector.store import search
from inspector.store.conversations import Conversations
from inspector.store.database import Database
from inspector.store.interrupted_tasks import note_if_interrupted
from inspector.store.rows import (
    add_frames,
    connection_facts,
    edits_text,
    faults_text,
    read_frames,
    storable,
    varies_text,
)

_FEW_FRAMES, _FEW_BYTES = 10, 20_000
_STOPPED = "The inspector stopped before the server answered."
_CUT_SHORT = "The rest of this round is missing, because the database could not be written."


class Recorder:
    """The only writer of rounds and frames."""

    def __init__(self, database: Database, conversations: Conversations) -> None:
        self._database = database
        self._conversations = conversations
        # The rounds that lost frames and are not yet marked as interrupted, as conversation id and round id.
        self._cut_short: set[tuple[str, str]] = set()

    async def begin(self, round: Round, connection: Connection, title: str | None = None) -> None:
        """Records a round with its first frames. A title starts a new conversation."""

        def change(db: sqlite3.Connection) -> None:
            _add_connection(db, connection)
            if title is not None:
                _add_conversation(db, Conversation(round.conversation_id, title, (round,), (connection,)))
            seq = _seq(db, round.conversation_id)
            query = "SELECT 1 FROM rounds WHERE conversation = ? AND id = ?"
            if round.parent_id and not db.execute(query, (seq, round.parent_id)).fetchone():
                raise NotFoundError("The round before this one is not stored.")
            _add_round(db, seq, round)

        await self._database.write(change, _is_small(round.frames))

    async def extend(self, round: Round, frames: Sequence[Frame]) -> None:
        """Stores the new `frames` of a round that has begun. `round` already includes them.

        After a failed write the round ends with a note, so that it neither runs for ever nor has a hidden
        gap.
        """
        ids = round.conversation_id, round.id
        if ids in self._cut_short:
            await self._interrupt(*ids)
            return
        # While more may come, frames gather during a write in the thread, and are stored together.
        small = not round.live and _is_small(round.frames)
        try:
            seq = await self._database.write(lambda db: _extend(db, round, frames), small)
        except StoreError:
            self._cut_short.add(ids)
            await self._interrupt(*ids)
            raise
        if seq is not None and not round.live:
            self._conversations.written[seq, round.id] = round

    async def observe(self, round: Round) -> None:
        """Adds what the watchers saw to a round that is stored."""
        await self._database.write(
            lambda db: _add_observation(db, _seq(db, round.conversation_id), round), True
        )

    async def add(self, conversations: Sequence[tuple[Conversation, str]]) -> list[tuple[str, bool]]:
        """Stores whole conversations, all or none. Each comes with a fingerprint of its content.

        Returns each one's id, and whether it is new. One whose id is taken by other content gets a new id, so
        nothing stored is overwritten.
        """
        return await self._database.write(lambda db: [_add_whole(db, *pair) for pair in conversations])

    async def close_abandoned(self) -> None:
        """Marks as interrupted the live rounds whose process is gone, or could not write them."""
        with self._database.reading() as db:
            rows = db.execute(
                "SELECT conversations.id, rounds.id, owner FROM rounds INDEXED BY live_rounds"
                " JOIN conversations ON conversations.seq = conversation WHERE owner IS NOT NULL"
            ).fetchall()
        for conversation_id, round_id, owner in rows:
            await self._interrupt(conversation_id, round_id, owner)

    async def _interrupt(self, conversation_id: str, round_id: str, owner: int = 0) -> None:
        """Ends a live round that lost frames or whose process is gone.

        If the database cannot be written, that is left for next time, as a full disk must not stop reading.
        """
        cut_short = (conversation_id, round_id) in self._cut_short
        with suppress(StoreError, NotFoundError):
            round = self._conversations.get(conversation_id).round(round_id)
            if round.live and (cut_short or not _was_running_since(owner, round)):
                frame = failure_frame("interrupted", _CUT_SHORT if cut_short else _STOPPED)
                ended = replace(round, frames=(*round.frames, frame), live=False)
                await self._database.write(lambda db: _extend(db, ended, [frame]))
            if cut_short:
                self._cut_short.discard((conversation_id, round_id))


def _is_small(frames: Sequence[Frame]) -> bool:
    return len(frames) <= _FEW_FRAMES and sum(len(frame.body) for frame in frames) <= _FEW_BYTES


def _was_running_since(pid: int, round: Round) -> bool:
    """Says whether the process with this id is alive, and is old enough to have begun the round."""
    import psutil  # Only needed after a crash, so it stays off the way to the first page.

    try:
        process = psutil.Process(pid)
        # A process that started after the round merely has the same number. Start times are coarse.
        older = process.create_time() <= round.frames[0].at.timestamp() + 2
        return older and process.status() != psutil.STATUS_ZOMBIE
    except psutil.AccessDenied:
        return True
    except psutil.Error:
        return False


def _seq(db: sqlite3.Connection, conversation_id: str) -> int:
    """Returns a conversation's row number."""
    if row := db.execute("SELECT seq FROM conversations WHERE id = ?", (conversation_id,)).fetchone():
        return int(row["seq"])
    raise NotFoundError("The conversation was deleted.")


def _add_whole(db: sqlite3.Connection, conversation: Conversation, fingerprint: str) -> tuple[str, bool]:
    """Stores a conversation unless its fingerprint is known. Returns its id and whether it is new."""
    if known := db.execute("SELECT id FROM conversations WHERE fingerprint = ?", (fingerprint,)).fetchone():
        return known["id"], False
    if db.execute("SELECT 1 FROM conversations WHERE id = ?", (conversation.id,)).fetchone():
        conversation = replace(conversation, id=new_id())
    ids = {
        connection.id: new_id() if _clashes(db, connection) else connection.id
        for connection in conversation.connections
    }
    conversation = replace(
        conversation,
        connections=tuple(
            replace(connection, id=ids[connection.id]) for connection in conversation.connections
        ),
        rounds=tuple(replace(round, connection_id=ids[round.connection_id]) for round in conversation.rounds),
    )
    for connection in conversation.connections:
        _add_connection(db, connection)
    seq = _add_conversation(db, conversation, fingerprint)
    for round in conversation.rounds:
        _add_round(db, seq, round)
    return conversation.id, True


def _clashes(db: sqlite3.Connection, connection: Connection) -> bool:
    """Says whether a connection's id is taken by other content.

    Sharing that row would let an imported file choose a saved server.
    """
    if not (row := db.execute("SELECT facts FROM connections WHERE id = ?", (connection.id,)).fetchone()):
        return False
    stored = read_frames(db, "connection_id = ?", connection.id)
    same_frames = [frame.body for *_, frame in stored] == [frame.body for frame in connection.frames]
    return not same_frames or row["facts"] != connection_facts(connection)


def _add_connection(db: sqlite3.Connection, connection: Connection) -> None:
    if not db.execute("SELECT 1 FROM connections WHERE id = ?", (connection.id,)).fetchone():
        db.execute("INSERT INTO connections VALUES (?, ?)", (connection.id, connection_facts(connection)))
        add_frames(db, connection.frames, connection_id=connection.id)


def _add_conversation(
    db: sqlite3.Connection, conversation: Conversation, fingerprint: str | None = None
) -> int:
    first = conversation.rounds[0]
    name = conversation.name or sent(first).call.method or "raw message"
    texts = (name, conversation.notes, conversation.connection(first).server_name)
    db.execute(
        "INSERT INTO conversations"
        " (id, name, notes, server_name, ignored, varies, fresh_data, faults, fingerprint, updated_at)"
        " VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
        (
            conversation.id,
            *map(storable, texts),
            dump(conversation.ignored),
            varies_text(conversation.varies),
            conversation.fresh_data,
            faults_text(conversation.faults),
            fingerprint,
            first.frames[0].at.isoformat(),
        ),
    )
    seq = _seq(db, conversation.id)
    search.index_title(db, seq)
    return seq


def _add_round(db: sqlite3.Connection, seq: int, round: Round) -> None:
    query = "SELECT 1 FROM rounds WHERE conversation = ? AND parent_id = ?"
    new_branch = round.parent_id is None or bool(db.execute(query, (seq, round.parent_id)).fetchone())
    (number,) = db.execute(
        "UPDATE conversations SET rounds = rounds + 1, branches = branches + ?, latest_round_id = ?"
        " WHERE seq = ? RETURNING rounds",
        (new_branch, round.id, seq),
    ).fetchall()[0]
    facts = (edits_text(round.edits), str(round.replays or ""), round.guessed)
    db.execute(
        "INSERT INTO rounds"
        " (conversation, id, number, parent_id, connection_id, edits, replays, guessed, owner)"
        " VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)",
        (seq, round.id, number, round.parent_id, round.connection_id, *facts, _owner(round)),
    )
    _add_frames(db, seq, number, round, round.frames)
    _add_observation(db, seq, round)


def _add_observation(db: sqlite3.Connection, seq: int, round: Round) -> None:
    if round.observed:
        query = "INSERT INTO observations (conversation, round_id, observed) VALUES (?, ?, ?)"
        db.execute(query, (seq, round.id, dump(observation_json(round.observed))))


def _extend(db: sqlite3.Connection, round: Round, frames: Sequence[Frame]) -> int | None:
    """Adds frames to a live round. Returns the conversation's row number, or None if it had ended."""
    seq = _seq(db, round.conversation_id)
    query = (
        "UPDATE rounds SET owner = ? WHERE conversation = ? AND id = ? AND owner IS NOT NULL RETURNING number"
    )
    for (number,) in db.execute(query, (_owner(round), seq, round.id)).fetchall():
        _add_frames(db, seq, number, round, frames)
        note_if_interrupted(db, round)
        return seq
    return None


def _owner(round: Round) -> int | None:
    """Returns the id of the process that is recording a live round, or None for a finished one."""
    return os.getpid() if round.live else None


def _add_frames(db: sqlite3.Connection, seq: int, number: int, round: Round, frames: Sequence[Frame]) -> None:
    """Stores frames of a round, and updates the conversation's status and the search index."""
    add_frames(db, frames, conversation=seq, round_id=round.id)
    status, shown = outcome(round).status, badge(round)
    db.execute(
        "UPDATE conversations SET status = ?, badge = ?, tone = ?, updated_at = ?"
        " WHERE seq = ? AND latest_round_id = ?",
        (status, shown.text, shown.tone, round.frames[-1].at.isoformat(), seq, round.id),
    )
    if status != "running":
        search.index_round(db, seq, number, round)
