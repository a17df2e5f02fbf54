"""Reads the recordings that a user names: files, folders and the ids of stored conversations."""

import re
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeAlias
from weakref import WeakKeyDictionary

from inspector.app.sharing import branches_through, stored_for_export
from inspector.errors import InputError, NotFoundError
from inspector.files.disk import read_file
from inspector.files.foreign.reading import read_recording
from inspector.files.traces.files import SUFFIX, write_trace
from inspector.protocol.model import Conversation
from inspector.store import Store

_ID = re.compile(r"[\w-]{1,64}")

# Opens the store. It is called only for an id, so that files are read without one.
OpenStore: TypeAlias = Callable[[], AbstractContextManager[Store]]


@dataclass(frozen=True, eq=False)
class Source:
    """The conversations of one file or stored id that the user named."""

    name: str
    conversations: list[Conversation]
    # The name is a file's, which can be read again and rewritten.
    is_file: bool = False
    # The conversations are in the store, under their own ids.
    stored: bool = False
    # For each store that they were replayed in: the ids of their copies there.
    copies: WeakKeyDictionary[Store, dict[Conversation, str]] = field(default_factory=WeakKeyDictionary)


def load_sources(traces: Sequence[str], open_store: OpenStore | None = None) -> list[Source]:
    """Reads each named file, folder or id. A folder gives each trace in and below it, and no file comes
    twice.
    """
    names: dict[Path, str] = {}
    for trace in traces:
        for name in _in_folder(trace) if trace and Path(trace).is_dir() else [trace]:
            names.setdefault(Path(name).absolute(), name)
    return [
        Source(
            name,
            load_trace(name, open_store),
            _is_file(name),
            bool(open_store) and _is_stored(_split(name)[0]),
        )
        for name in names.values()
    ]


def load_trace(trace: str, open_store: OpenStore | None = None) -> list[Conversation]:
    """Reads a file or a stored conversation. With `:ROUND`, it gives only the branch through that round."""
    whole, round_id = _split(trace)
    if open_store is None or not _is_stored(whole):
        return _only_through(read_recording(whole, read_file(whole)), whole, [round_id])
    with open_store() as store:
        try:
            stored = store.conversations.get(whole)
        except NotFoundError as error:
            # A folder's name, such as `traces`, looks like an id.
            raise NotFoundError(f"There is no file or folder “{whole}”. {error}") from None
    return _only_through([stored], whole, [round_id])


def load_for_export(store: Store, traces: Sequence[str]) -> list[Conversation]:
    """Returns each named conversation once, with all of its branches that were named."""
    rounds: dict[str, list[str]] = {}
    for whole, round_id in map(_split, traces):
        if whole.endswith(":") and _is_stored(whole[:-1]):
            raise InputError(f"A round's id is missing after “{whole}”. `mrtr show` prints them.")
        rounds.setdefault(whole, []).append(round_id)
    chosen: dict[str, tuple[str, Conversation]] = {}
    for whole, through in rounds.items():
        loaded = [stored_for_export(store, whole)] if _is_stored(whole) else load_trace(whole)
        for conversation in _only_through(loaded, whole, through):
            source, kept = chosen.setdefault(conversation.id, (whole, conversation))
            if kept is not conversation and write_trace([kept]) != write_trace([conversation]):
                raise InputError(
                    f"{source} and {whole} hold different versions of conversation {kept.id}. "
                    "Export them one at a time, or import both, which gives each its own id."
                )
    return [conversation for _, conversation in chosen.values()]


def _split(trace: str) -> tuple[str, str]:
    """Splits `NAME:ROUND` into the file or id, and the round's id, which may be empty."""
    whole, _, round_id = trace.rpartition(":")
    return (whole, round_id) if whole and _ID.fullmatch(round_id) and not _is_file(trace) else (trace, "")


def _is_stored(whole: str) -> bool:
    """Says whether a name is to be taken as the id of a stored conversation."""
    return whole != "-" and bool(_ID.fullmatch(whole)) and not _is_file(whole)


def _only_through(
    conversations: list[Conversation], name: str, round_ids: Sequence[str]
) -> list[Conversation]:
    """Returns the conversations cut down to the branches through these rounds.

    An empty id keeps everything.
    """
    through: dict[int, list[str]] = {}
    for round_id in filter(None, round_ids):
        holders = (
            at
            for at, conversation in enumerate(conversations)
            if any(r.id == round_id for r in conversation.rounds)
        )
        if (at := next(holders, None)) is None:
            raise NotFoundError(f"{name} has no round {round_id}. “mrtr show” prints the id of each round.")
        through.setdefault(at, []).append(round_id)
    if not all(round_ids):
        return conversations
    return [branches_through(conversations[at], ids) for at, ids in through.items()]


def _is_file(name: str) -> bool:
    try:
        return name != "-" and Path(name).is_file()
    except OSError:
        return False


def _in_folder(folder: str) -> list[str]:
    if found := sorted(str(path) for path in Path(folder).rglob(f"*{SUFFIX}") if not path.is_dir()):
        return found
    raise InputError(f"The folder {folder} holds no *{SUFFIX} file.")
