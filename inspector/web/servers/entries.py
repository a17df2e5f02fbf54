"""Descriptions of a server and of what it offers."""

from dataclasses import dataclass
from datetime import datetime
from zlib import crc32

from inspector.lint import connection_findings
from inspector.protocol.catalog import Entry, catalog
from inspector.protocol.model import Connection, Finding
from inspector.protocol.summary import clip
from inspector.protocol.wire.jsontext import as_object, as_text, dump
from inspector.web.changed_words import ChangeView, change_view
from inspector.web.servers.tool_changes import ToolChanges

_SHOWN_CHARACTERS = 50_000
_SHOWN_TOOLS, _SHOWN_CHANGES = 50, 20
_HINTS = {
    "readOnlyHint": "read-only",
    "destructiveHint": "destructive",
    "idempotentHint": "idempotent",
    "openWorldHint": "open world",
}


@dataclass(frozen=True)
class EntryDetails:
    hints: list[str]
    definition: str
    # Differs when the form's fields would.
    schema_key: str


@dataclass(frozen=True)
class ServerDetails:
    identity: str
    instructions: str
    capabilities: str
    findings: list[Finding]


@dataclass(frozen=True)
class ToolChangesView:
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
            [change_view(each.pointer, each.before, each.after) for each in changes[:_SHOWN_CHANGES]],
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
    offered = "completions" in catalog(connection).capabilities
    return offered and entry.kind in ("prompt", "template")


def server_details(connection: Connection) -> ServerDetails:
    found = catalog(connection)
    return ServerDetails(
        clip(" ".join(as_text(found.server_info.get(key)) for key in ("name", "version")), 200),
        found.instructions[:_SHOWN_CHARACTERS],
        clip(", ".join(found.capabilities), 300),
        connection_findings(connection),
    )
