"""Reads what a TRACE argument names."""

import asyncio
import re
from collections.abc import Sequence
from pathlib import Path

from inspector.cli.files import read_file
from inspector.cli.options import data_dir
from inspector.errors import NotFoundError
from inspector.files.exporting import branches_through
from inspector.files.foreign.reading import read_recording
from inspector.protocol.model import Conversation
from inspector.store import Store

_ID = re.compile(r"[\w-]{1,64}")


def load_trace(trace: str) -> list[Conversation]:
    """A file or a stored id. With `:ROUND`, only the branch through that round."""
    whole, round_id = split_trace(trace)
    return only_through(_load_whole(whole), whole, [round_id])


def split_trace(trace: str) -> tuple[str, str]:
    """The file or id, and the round's id or nothing."""
    whole, _, round_id = trace.rpartition(":")
    return (whole, round_id) if whole and _ID.fullmatch(round_id) and not _is_file(trace) else (trace, "")


def is_stored(whole: str) -> bool:
    return whole != "-" and bool(_ID.fullmatch(whole)) and not _is_file(whole)


def only_through(
    conversations: list[Conversation], name: str, round_ids: Sequence[str]
) -> list[Conversation]:
    """The branches through these rounds. An empty id stands for everything."""
    through: dict[int, list[str]] = {}
    for round_id in filter(None, round_ids):
        holders = (at for at, each in enumerate(conversations) if any(r.id == round_id for r in each.rounds))
        if (at := next(holders, None)) is None:
            raise NotFoundError(f"{name} has no round {round_id}. “mrtr show” prints the id of each round.")
        through.setdefault(at, []).append(round_id)
    if not all(round_ids):
        return conversations
    return [branches_through(conversations[at], ids) for at, ids in through.items()]


def _is_file(name: str) -> bool:
    try:
        return Path(name).is_file()
    except OSError:
        return False


def _load_whole(whole: str) -> list[Conversation]:
    if not is_stored(whole):
        return read_recording(whole, read_file(whole))
    with Store(data_dir()) as store:
        asyncio.run(store.recorder.close_abandoned())
        return [store.conversations.get(whole)]
