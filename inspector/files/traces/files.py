"""Whole trace files: bytes to conversations and back."""

import re
from collections.abc import Sequence

from inspector.errors import InputError
from inspector.files.traces import VERSION
from inspector.files.traces.writing import (
    conversation_json,
    laid_out,
    with_short_lists,
    without_repeated_lists,
)
from inspector.limits import IMPORT_BYTES, JSON_DEPTH, MIB
from inspector.protocol.model import TRACE_FORMAT, Conversation, PreconditionEdit, Round
from inspector.protocol.reading import outcome
from inspector.protocol.wire.jsontext import JsonObject, as_object, dump, parse, text_of
from inspector.protocol.wire.pasted import unfenced

SUFFIX = ".mrtr.json"

# The file wraps outside values in a few levels of its own.
DEPTH = JSON_DEPTH + 10


def write_trace(conversations: Sequence[Conversation]) -> bytes:
    once = without_repeated_lists(conversations)
    shares_lists = any(
        whole.connection(round).frames and not short.connection(round).frames
        for whole, short in zip(conversations, once, strict=True)
        for round in whole.rounds
    )
    return f"{laid_out(_document(once, shares_lists))}\n".encode()


def rewrite_trace(old: bytes, conversations: Sequence[Conversation]) -> bytes:
    """Returns a trace with the layout and line ends of the file that it replaces.

    A review then shows only what has changed.
    """
    # The first release indented everything, as formatters do, and kept whole lists.
    text = text_of(old)
    if indented := re.match(r'\{\r?\n( {2,8})"', text):
        new = f"{dump(_document(conversations), indent=len(indented[1]))}\n".encode()
    else:
        new = write_trace(with_short_lists(conversations))
    return new.replace(b"\n", b"\r\n") if "\r\n" in text else new


def _document(conversations: Sequence[Conversation], shares_lists: bool = False) -> JsonObject:
    """Returns the JSON of a trace file, with the lowest version whose readers understand all of it.

    `shares_lists` needs version 2, as a reader of version 1 would take such a connection for one that has no
    lists.
    """
    acted = any(used.profile for conversation in conversations for used in conversation.connections)
    waited = any(PreconditionEdit("expiry") in round.edits for call in conversations for round in call.rounds)
    varied = any(call.varies or call.fresh_data for call in conversations)
    flows = any(_has_later_flow(call, round) for call in conversations for round in call.rounds)
    version = 2 if acted or waited or varied or flows or shares_lists else 1
    rounds = (round for conversation in conversations for round in conversation.rounds)
    if any(round.observed or any(frame.standalone for frame in round.frames) for round in rounds):
        version = 3
    if any(conversation.faults for conversation in conversations):
        version = 3
    return {
        "format": TRACE_FORMAT,
        "version": version,
        "conversations": list(map(conversation_json, conversations)),
    }


def _has_later_flow(conversation: Conversation, round: Round) -> bool:
    """Says whether a round uses a flow that version 1 lacks, such as a task of 2025-11-25.

    A reader of version 1 would find another outcome in its frames, or a retry of a call that had ended.
    """
    task, parent = outcome(round).task, conversation.parent(round)
    return bool((task and (task.core or task.notified)) or (parent and outcome(parent).by_error))


def trace_in(name: str, document: JsonObject) -> list[Conversation]:
    """Returns the conversations in a trace file's JSON. Raises MisfitError where it breaks the format."""
    # Only here, as a command that reads no trace should not wait for the validator to load.
    from inspector.files.traces.reading import conversations_in

    version = document.get("version")
    if type(version) is int and version > VERSION:
        raise InputError(
            f"{name} has format version {version}, and this inspector reads up to version {VERSION}. "
            "Update mrtr-inspector to open it."
        )
    return conversations_in(document)


def decode(name: str, data: bytes) -> str:
    """Returns a file's text. Raises InputError if it is too large, empty, or no text."""
    if len(data) > IMPORT_BYTES:
        raise InputError(f"{name} is larger than the limit of {IMPORT_BYTES // MIB} MiB for one file.")
    try:
        text = unfenced(text_of(data))
    except UnicodeDecodeError as error:
        raise InputError(
            f"{name} is not {error.encoding.upper()} text at byte {error.start}. "
            "If it is a trace file, it is cut off or was not saved as UTF-8."
        ) from None
    if not text.strip():
        raise InputError(f"{name} is empty.")
    return text


def is_trace(name: str, data: bytes) -> bool:
    """Says whether a file is a trace, and not another tool's recording."""
    return bool(as_object(parse(decode(name, data), DEPTH)).get("format") == TRACE_FORMAT)
