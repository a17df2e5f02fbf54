"""Descriptions of a server and of what it offers."""

from dataclasses import dataclass
from zlib import crc32

from inspector.model import Connection, Finding
from inspector.protocol.catalog import Entry, catalog
from inspector.protocol.summary import clip
from inspector.rules import connection_findings
from inspector.wire.jsontext import as_object, as_text, dump

_SHOWN_CHARACTERS = 50_000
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
