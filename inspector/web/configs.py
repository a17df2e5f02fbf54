"""Imports servers from other clients' configs, and takes values for the variables in them."""

import asyncio
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from fastapi import APIRouter, Request, Response

from inspector.client.configs.reading import Found, read_config
from inspector.client.configs.saving import Placed, place, save
from inspector.client.configs.variables import WORKSPACE, Variable, supplying, variables_of
from inspector.errors import InputError
from inspector.protocol.model import Server, new_id
from inspector.secrets.credentials import address_of
from inspector.web import urls
from inspector.web.posted import Posted
from inspector.web.rendering import page, see
from inspector.web.workbench import Bench

# Views.


class VariableRow(NamedTuple):
    """A variable that a server's config names, and whether it has a value."""

    name: str
    source: str
    description: str
    editable: bool
    supplied: bool
    # Only a folder is shown again. Any other value may be a credential.
    shown: str | None


class VariablesView(NamedTuple):
    """A server's variables, and the file that may supply them."""

    rows: list[VariableRow]
    env_file: str


class PreviewRow(NamedTuple):
    """A server that was found in a config, and what saving it would do."""

    name: str
    file: str
    error: str
    notes: tuple[str, ...]
    transport: str
    # Labels and text.
    facts: list[tuple[str, str]]
    variables: VariablesView | None
    outcome: str
    saved_as: str
    can_replace: bool
    ticked: bool


def variables_view(server: Server) -> VariablesView | None:
    """Returns the server's variables for configs/variables.html, or None if there is nothing to show.

    It does not look up their values.
    """
    variables, given = variables_of(server), dict(server.supplied)
    if WORKSPACE in given and all(variable.name != WORKSPACE for variable in variables):
        variables.append(Variable(WORKSPACE))
    descriptions = {name: description for name, description, *_ in server.inputs}
    rows = [
        VariableRow(
            variable.name,
            variable.source,
            descriptions.get(variable.name, ""),
            variable.kind != "machine",
            variable.name in given,
            given.get(WORKSPACE, "") if variable.kind == "workspace" else None,
        )
        for variable in variables
    ]
    return VariablesView(rows, server.env_file) if rows or server.env_file else None


def preview_rows(found: Sequence[Found], saved: Sequence[Server]) -> list[PreviewRow]:
    placed = iter(place(saved, [(entry.server, False) for entry in found if entry.server]))
    return [_row(entry, next(placed) if entry.server else None) for entry in found]


def _row(found: Found, placed: Placed | None) -> PreviewRow:
    server = placed.server if placed else Server(found.name)
    facts = {
        "command" if server.command else "URL": address_of(server),
        "headers": ", ".join(name for name, _ in server.headers),
        "environment": ", ".join(name for name, _ in server.env),
        "folder": server.cwd,
        "revision": "" if server.protocol == "auto" else server.protocol,
    }
    outcome = placed.outcome if placed else "error"
    return PreviewRow(
        found.name,
        found.file,
        found.error,
        found.notes,
        "stdio" if server.command else "HTTP",
        [(label, text) for label, text in facts.items() if text],
        variables_view(server),
        outcome,
        server.name,
        bool(placed and placed.can_replace),
        placed is not None and not found.switched_off,
    )


# Routes.

router = APIRouter()
_KEPT_PREVIEWS = 20
_GONE = "That preview is no longer held. Choose or paste the config again."


@dataclass
class _Preview:
    found: list[Found]
    # How many conversations were imported along with the config.
    traces: int
    saved_ids: list[str] = field(default_factory=list)


def _previews(request: Request) -> dict[str, _Preview]:
    """Returns the configs that have been read but not saved, by key.

    They are kept in memory, so that their credentials are in no page, and not on disk until they are saved.
    """
    if not hasattr(request.app.state, "config_previews"):
        request.app.state.config_previews = {}
    previews: dict[str, _Preview] = request.app.state.config_previews
    return previews


def to_preview(request: Request, found: list[Found], traces: int = 0) -> Response:
    """Keeps the servers that were found in a config, and redirects to their preview."""
    previews, key = _previews(request), new_id()
    previews[key] = _Preview(found, traces)
    for old in list(previews)[:-_KEPT_PREVIEWS]:
        del previews[old]
    return see(urls.with_query("/configs", preview=key))


@router.get("/configs")
async def show(request: Request, bench: Bench, preview: str = "", saved: str = "") -> Response:
    held, servers = _previews(request).get(preview or saved), bench.store.servers.all()
    if not held:
        return page(request, "configs/paste.html", gone=_GONE if preview else "")
    if saved:
        listed = [(server, variables_view(server)) for server in servers if server.id in held.saved_ids]
        return page(request, "configs/saved.html", listed=listed)
    rows = preview_rows(held.found, servers)
    return page(request, "configs/preview.html", key=preview, rows=rows, traces=held.traces)


@router.post("/configs")
async def paste(request: Request, posted: Posted) -> Response:
    data = posted.get("text", "").encode()
    return to_preview(request, await asyncio.to_thread(read_config, "The pasted text", data))


@router.post("/configs/save")
async def save_ticked(request: Request, bench: Bench, posted: Posted) -> Response:
    if not (held := _previews(request).get(key := posted.get("preview", ""))):
        raise InputError(_GONE)
    wanted = [
        (supplying(found.server, _typed(posted, f"{at}.")), posted.get(f"{at}.clash") == "replace")
        for at, found in enumerate(held.found)
        if found.server and f"{at}.ticked" in posted
    ]
    if not wanted:
        raise InputError("Tick at least one server.")
    done = await save(bench.store, wanted)
    held.saved_ids = [placed.server.id for placed in done]
    for server_id in held.saved_ids:
        bench.failures.pop(server_id, None)
    return see(urls.with_query("/configs", saved=key))


@router.post("/servers/{server_id}/variables")
async def supply(bench: Bench, posted: Posted, server_id: str) -> Response:
    """Saves or forgets the values of a server's variables."""
    values = _typed(posted, "")
    if posted.get(f"value.{WORKSPACE}") == "":
        values[WORKSPACE] = ""
    if "forget" in posted:
        values[posted["forget"]] = ""
    await bench.store.servers.save(supplying(bench.store.servers.get(server_id), values))
    bench.failures.pop(server_id, None)
    return see(urls.server(server_id))


def _typed(posted: Mapping[str, str], prefix: str) -> dict[str, str]:
    """Returns the posted values by variable. Blank fields are left out, so that they keep the saved value."""
    start = f"{prefix}value."
    return {key.removeprefix(start): text for key, text in posted.items() if key.startswith(start) and text}
