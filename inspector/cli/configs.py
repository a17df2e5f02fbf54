"""The part of `mrtr import` that is about server configs."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from inspector.cli.terminal import say
from inspector.client.configs.reading import Found
from inspector.client.configs.saving import Placed
from inspector.client.configs.variables import WORKSPACE, supplying, variables_of
from inspector.errors import InputError
from inspector.protocol.model import Server
from inspector.protocol.wire.jsontext import JsonObject
from inspector.secrets.credentials import address_of

_OUTCOMES = {
    "new": ("imported", "ok"),
    "renamed": ("imported; its own name was taken (see --replace)", "ask"),
    "replaced": ("replaced", "ok"),
    "known": ("already here", "faint"),
    "error": ("not imported", "bad"),
}


def with_values(found: Sequence[Found], values: Mapping[str, str], workspace: str | None) -> list[Server]:
    usable = [(each.file, each.server) for each in found if each.server]
    names = {each.name for _, server in usable for each in variables_of(server)}
    if unknown := values.keys() - names:
        raise InputError(
            f"--set names {', '.join(sorted(unknown))}, which no server here uses. "
            f"Their variables: {', '.join(sorted(names)) or 'none'}."
        )
    folders = ((workspace or _project_of(file), server) for file, server in usable)
    return [supplying(server, {WORKSPACE: at, **values} if at else values) for at, server in folders]


def _project_of(file: str) -> str:
    """Where a config lies tells which project it is for."""
    path = Path(file).absolute()
    if path.parent.name in (".vscode", ".cursor"):
        return str(path.parent.parent)
    return str(path.parent) if path.name == ".mcp.json" else ""


def describe(found: Sequence[Found], saved: Sequence[Placed]) -> list[JsonObject]:
    """`saved` has an entry for each of `found` that has a server."""
    described, remaining = [], iter(saved)
    for each in found:
        placed = next(remaining) if each.server else None
        server = placed.server if placed else Server(each.name)
        given = dict(server.supplied)
        described.append(
            {
                "id": server.id or None,
                "name": server.name,
                "file": each.file,
                "status": placed.outcome if placed else "error",
                "address": address_of(server),
                "variables": [
                    {
                        "name": one.name,
                        "source": "the value saved with the server" if one.name in given else one.source,
                    }
                    for one in variables_of(server)
                ],
                "envFile": server.env_file or None,
                "workspace": given.get(WORKSPACE),
                "notes": list(each.notes),
            }
            | ({"error": {"message": each.error}} if each.error else {})
        )
    return described


def say_servers(servers: Sequence[JsonObject]) -> None:
    for server in servers:
        say((server["name"], "strong"), "  ", _OUTCOMES[server["status"]])
        say(f"  {server['error']['message'] if 'error' in server else server['address']}")
        if server["workspace"]:
            say(f"  Workspace folder: {server['workspace']}")
        for variable in server["variables"]:
            say(f"  On connect, ${{{variable['name']}}} is read from {variable['source']}.")
        if server["envFile"]:
            say(f"  On connect, the file {server['envFile']} is read.")
        for text in server["notes"]:
            say((f"  {text}", "faint"))
