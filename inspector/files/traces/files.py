"""Whole trace files: bytes to conversations and back."""

import json
from collections.abc import Sequence
from typing import Any

from inspector.errors import InputError
from inspector.files.traces.codecs import TEXT, Member, MisfitError, checked, list_of, one_of, record
from inspector.files.traces.conversations import CONVERSATION, refuse_repeats
from inspector.files.traces.frames import FRAME
from inspector.limits import IMPORT_BYTES, JSON_DEPTH, MIB
from inspector.protocol.model import TRACE_FORMAT, Conversation
from inspector.protocol.wire.jsontext import Invalid, JsonObject, dump

VERSION = 1
SUFFIX = ".mrtr.json"

# The file wraps outside values in a few levels of its own.
DEPTH = JSON_DEPTH + 10


def _conversations(conversations: Sequence[Conversation], **_heading: Any) -> list[Conversation]:
    refuse_repeats((conversation.id for conversation in conversations), "conversations", "id")
    return list(conversations)


_VERSION = checked({"const": VERSION}, str(VERSION), lambda value: type(value) is int and value == VERSION)
_FILE = record(
    _conversations,
    Member("$schema", TEXT, ""),
    Member("format", one_of([TRACE_FORMAT])),
    Member("version", _VERSION),
    Member("conversations", list_of(CONVERSATION, may_be_empty=False)),
    take_apart=lambda conversations: {
        "format": TRACE_FORMAT,
        "version": VERSION,
        "conversations": conversations,
    },
)


def json_schema() -> JsonObject:
    heading = {"$schema": "https://json-schema.org/draft/2020-12/schema", "title": "MRTR Inspector trace"}
    return heading | _FILE.schema | {"$defs": {"frame": FRAME.schema}}


def write_trace(conversations: Sequence[Conversation]) -> bytes:
    return (dump(_FILE.write(conversations), indent=2) + "\n").encode()


def trace_in(name: str, document: JsonObject) -> list[Conversation]:
    version = document.get("version")
    if type(version) is int and version > VERSION:
        raise InputError(
            f"{name} has format version {version}, and this inspector reads version {VERSION}. "
            "Update mrtr-inspector to open it."
        )
    try:
        conversations: list[Conversation] = _FILE.read(document)
    except MisfitError as misfit:
        raise misfit_error(name, misfit) from None
    return conversations


def not_json_error(name: str, invalid: Invalid) -> InputError:
    return InputError(f"{name} is cut off or is not JSON: {invalid.problem}.")


def misfit_error(name: str, misfit: MisfitError) -> InputError:
    return InputError(f"{name}, at {misfit.pointer or 'the top'}: {misfit.problem}.")


def decode(name: str, data: bytes) -> str:
    if len(data) > IMPORT_BYTES:
        raise InputError(f"{name} is larger than the limit of {IMPORT_BYTES // MIB} MiB for one file.")
    encoding = json.detect_encoding(data)
    try:
        text = data.decode(encoding)
    except UnicodeDecodeError as error:
        raise InputError(
            f"{name} is not {error.encoding.upper()} text at byte {error.start}. "
            "If it is a trace file, it is cut off or was not saved as UTF-8."
        ) from None
    if not text.strip():
        raise InputError(f"{name} is empty.")
    return text
