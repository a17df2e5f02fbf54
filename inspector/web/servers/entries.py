"""What a server's pages show of it: who it is, what it offers, and what its process wrote."""

from datetime import datetime
from typing import NamedTuple
from zlib import crc32

from inspector.client.connecting import ConnectError
from inspector.client.switchboard import Traffic
from inspector.protocol.catalog import Entry, catalog
from inspector.protocol.model import Connection, Finding, Frame
from inspector.protocol.summary import clip
from inspector.protocol.wire.jsontext import as_object, as_text, dump
from inspector.web.servers.tool_changes import ToolChanges
from inspector.web.servers.traffic_view import is_stray_output
from inspector.web.stderr import last_error, last_lines
from inspector.web.wording import ChangeView, change_view

_SHOWN_CHARACTERS = 50_000
_SHOWN_TOOLS, _SHOWN_CHANGES = 50, 20
_HINTS = {
    "readOnlyHint": "read-only",
    "destructiveHint": "destructive",
    "idempotentHint": "idempotent",
    "openWorldHint": "open world",
}
_STDERR_LINES = 200


class EntryDetails(NamedTuple):
    """What the call form shows of a tool, prompt or resource."""

    hints: list[str]
    definition: str
    # Differs when the form's fields would.
    schema_key: str


class ServerDetails(NamedTuple):
    """What a connected server says about itself, and what lint finds in that."""

    identity: str
    instructions: str
    capabilities: str
    findings: list[Finding]


class ToolChangesView(NamedTuple):
    """The changes to a server's tools, cut to fit the page."""

    at: datetime
    recent: bool
    added: str
    removed: str
    # Names, each with its first changes and the number of further ones.
    changed: list[tuple[str, list[ChangeView], int]]
    more: int


def tool_changes_view(found: ToolChanges | None) -> ToolChangesView | None:
    if found is None:
        return None
    changed = [
        (
            name,
            [change_view(change.pointer, change.before, change.after) for change in changes[:_SHOWN_CHANGES]],
            len(changes[_SHOWN_CHANGES:]),
        )
        for name, changes in list(found.changed.items())[:_SHOWN_TOOLS]
    ]
    added, removed = (clip(", ".join(names), 2000) for names in (found.added, found.removed))
    return ToolChangesView(found.at, found.recent, added, removed, changed, len(found.changed) - len(changed))


def entry_details(entry: Entry) -> EntryDetails:
    annotations = as_object(entry.definition.get("annotations"))
    definition = dump(entry.definition, 2)
    cut = "…" if len(definition) > _SHOWN_CHARACTERS else ""
    hints = [label for name, label in _HINTS.items() if annotations.get(name) is True]
    schema_key = crc32(dump(entry.schema).encode(errors="replace"))
    return EntryDetails(hints, definition[:_SHOWN_CHARACTERS] + cut, f"{schema_key:x}")


def completes(connection: Connection, entry: Entry) -> bool:
    """Returns whether the server offers completions for this entry's arguments."""
    offered = "completions" in catalog(connection).capabilities
    return offered and entry.kind in ("prompt", "template")


def server_details(connection: Connection) -> ServerDetails:
    from inspector.lint import connection_findings  # The first page comes before any connection.

    found = catalog(connection)
    return ServerDetails(
        clip(" ".join(as_text(found.server_info.get(key)) for key in ("name", "version")), 200),
        found.instructions[:_SHOWN_CHARACTERS],
        clip(", ".join(found.capabilities), 300),
        connection_findings(connection),
    )


class ProcessOutput(NamedTuple):
    """What a stdio server's latest process wrote besides its messages."""

    stderr: str
    noise: str
    noise_lines: int


def process_output(traffic: Traffic) -> ProcessOutput:
    frames = _latest_process(traffic)
    noise = list(filter(is_stray_output, frames))
    stderr = [frame for frame in frames if frame.stderr]
    return ProcessOutput(last_lines(stderr, _STDERR_LINES), last_lines(noise), len(noise))


def _latest_process(traffic: Traffic) -> list[Frame]:
    """Returns the frames of the server's latest process, so that old faults are not shown.

    Each process ends with a failure frame, which is how they are told apart.
    """
    frames = [frame for _, frame in traffic.frames]
    ends = (at for at in reversed(range(len(frames) - 1)) if frames[at].failure)
    return frames[next(ends, -1) + 1 :]


def why_not_started(error: ConnectError, traffic: Traffic) -> str:
    """Returns a short explanation of why a server's process failed to start, with its last error."""
    first, *quoted = error.received.splitlines()
    # The error quotes too few lines for a whole traceback.
    stderr = process_output(traffic).stderr.rstrip() if quoted else ""
    telling = (f"It did not start. {first}", *last_error(stderr.splitlines() or quoted))
    return "\n".join(dict.fromkeys(filter(None, map(str.strip, telling))))
