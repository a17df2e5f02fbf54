"""How a server's tools differ from the list that it gave before."""

from datetime import datetime
from typing import NamedTuple

from inspector.protocol.catalog import catalog
from inspector.protocol.diff import Change, changes
from inspector.protocol.model import Connection, now
from inspector.protocol.wire.jsontext import JsonObject, as_object, dump, parse, same
from inspector.store.settings import Settings


class ToolChanges(NamedTuple):
    """The tools that were added, removed and changed when the list last differed."""

    at: datetime
    # False once a later connection has found the tools as they were.
    recent: bool
    added: list[str]
    removed: list[str]
    changed: dict[str, list[Change]]


async def note_tools(settings: Settings, server_id: str, connection: Connection, reconnected: bool) -> None:
    """Stores the server's list of tools, and keeps the previous list if the two differ."""
    listed, kept = catalog(connection), _kept(settings, server_id)
    if any(problem.kind == "failed" and problem.method == "tools/list" for problem in listed.problems):
        return
    tools = {entry.name: entry.definition for entry in listed.of_kind("tool")}
    if not kept:
        kept = {"tools": tools}
    elif not same(kept["tools"], tools):
        kept = {"tools": tools, "before": kept["tools"], "at": now().isoformat(), "recent": True}
    elif reconnected:
        kept["recent"] = False
    await settings.set(f"server/{server_id}", dump(kept))


def tool_changes(settings: Settings, server_id: str) -> ToolChanges | None:
    """Returns the latest change to the server's tools, or None if they have never changed."""
    kept = _kept(settings, server_id)
    if "before" not in kept:
        return None
    old, new = kept["before"], kept["tools"]
    return ToolChanges(
        datetime.fromisoformat(kept["at"]),
        kept["recent"],
        [name for name in new if name not in old],
        [name for name in old if name not in new],
        {name: found for name in new if name in old and (found := changes(old[name], new[name]))},
    )


def _kept(settings: Settings, server_id: str) -> JsonObject:
    return as_object(parse(settings.get(f"server/{server_id}")))
