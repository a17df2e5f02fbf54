"""Whole trace files: bytes to conversations and back."""

from collections.abc import Sequence

from inspector.errors import InputError
from inspector.files.traces import VERSION
from inspector.files.traces.writing import conversation_json
from inspector.limits import IMPORT_BYTES, JSON_DEPTH, MIB
from inspector.protocol.model import TRACE_FORMAT, Conversation
from inspector.protocol.wire.jsontext import JsonObject, as_object, dump, parse, text_of
from inspector.protocol.wire.pasted import unfenced

SUFFIX = ".mrtr.json"

# The file wraps outside values in a few levels of its own.
DEPTH = JSON_DEPTH + 10


def write_trace(conversations: Sequence[Conversation]) -> bytes:
    heading = {"format": TRACE_FORMAT, "version": VERSION}
    return (
        dump(heading | {"conversations": list(map(conversation_json, conversations))}, indent=2) + "\n"
    ).encode()


def trace_in(name: str, document: JsonObject) -> list[Conversation]:
    """Raises MisfitError where the document departs from the format."""
    # Only here, as a command that reads no trace should not wait for the validator to load.
    from inspector.files.traces.reading import conversations_in

    version = document.get("version")
    if type(version) is int and version > VERSION:
        raise InputError(
            f"{name} has format version {version}, and this inspector reads version {VERSION}. "
            "Update mrtr-inspector to open it."
        )
    return conversations_in(document)


def decode(name: str, data: bytes) -> str:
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
    """False for another tool's recording."""
    return bool(as_object(parse(decode(name, data), DEPTH)).get("format") == TRACE_FORMAT)
