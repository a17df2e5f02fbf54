"""Reads a recording of any kind into conversations. Its content says which kind it is, and not its name."""

from inspector.errors import InputError
from inspector.files.foreign.exchanges import (
    har_recordings,
    is_har,
    is_network_export,
    is_protocol_export,
    network_export,
    protocol_export,
)
from inspector.files.foreign.lines import line_recordings
from inspector.files.foreign.recordings import Capture, conversations_of
from inspector.files.traces.files import DEPTH, decode, trace_in
from inspector.files.traces.misfits import MisfitError
from inspector.protocol.model import TRACE_FORMAT, Conversation
from inspector.protocol.wire.jsontext import Invalid, Json, as_object, parse, text_of
from inspector.protocol.wire.pasted import odd_character

# How the exports begin that are made for people to read, and hold too little to be read back.
_FOR_READING = {
    "<!doctype html": "an HTML page",
    "<html": "an HTML page",
    "<!-- exported by mrtr inspector": "a Markdown export",
    "<svg": "an SVG picture",
    "sequencediagram": "a Mermaid diagram",
    "flowchart ": "a Mermaid diagram",
}


def refuse_what_is_for_reading(name: str, data: bytes) -> None:
    """Raises InputError for an export that cannot be imported, such as HTML or Markdown."""
    start = text_of(data[:400], "replace").lstrip().lower()
    for opening, kind in _FOR_READING.items():
        if start.startswith(opening):
            raise InputError(
                f"{name} is {kind}, which cannot be imported. Export the conversation as a trace "
                "(.mrtr.json). HAR files, exports of the MCP Inspector and JSON-RPC logs can be imported too."
            )


def read_recording(name: str, data: bytes) -> list[Conversation]:
    """Returns at least one conversation, or raises InputError. `name` is what errors call the file."""
    refuse_what_is_for_reading(name, data)
    text = decode(name, data)
    document = parse(text, DEPTH)
    try:
        if as_object(document).get("format") == TRACE_FORMAT:
            return trace_in(name, as_object(document))
        recordings = _recordings(name, text, document)
    except MisfitError as misfit:
        raise misfit.in_file(name) from None
    if conversations := conversations_of(recordings):
        return conversations
    raise InputError(f"{name} has no call in it: no tools/call, prompts/get or resources/read request.")


def _recordings(name: str, text: str, document: Json) -> list[Capture]:
    if is_har(document):
        return har_recordings(document)
    if is_network_export(document):
        return network_export(document)
    if is_protocol_export(document):
        return protocol_export(document)
    if document == []:
        return []
    if recordings := line_recordings(name, text):
        return recordings
    if isinstance(document, Invalid):
        raise InputError(f"{name} {odd_character(text) or f'is cut off or is not JSON: {document.problem}.'}")
    raise InputError(
        f'{name} is not a trace file: it lacks "format": "{TRACE_FORMAT}" at the top. '
        "Nor is it HAR, an export of the MCP Inspector, or JSON-RPC lines."
    )
