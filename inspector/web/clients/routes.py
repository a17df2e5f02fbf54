"""Pages for other clients: recording one through the proxy, and serving it a mock."""

import os
import re
import sys
from pathlib import Path
from typing import Annotated, Literal, NamedTuple, TypeAlias

from fastapi import APIRouter, Query, Request, Response

from inspector.client import command_line
from inspector.client.configs.variables import WORKSPACE, variables_of
from inspector.errors import InputError
from inspector.protocol.model import Server
from inspector.protocol.wire.jsontext import Json, JsonObject, as_object, dump
from inspector.serve.proxy_key import proxy_key, with_key
from inspector.store import data_folder
from inspector.web import urls
from inspector.web.posted import Posted
from inspector.web.rendering import page, see
from inspector.web.workbench import Bench, Workbench

# Configs and commands to paste into a client, which has its own PATH and working folder.

Client: TypeAlias = Literal["json", "vscode", "codex"]

CLIENTS: dict[Client, str] = {"json": "mcpServers JSON", "vscode": "VS Code", "codex": "Codex"}
_PLACES: dict[Client, str] = {
    "json": "For Claude Code's .mcp.json, Cursor's mcp.json and the like.",
    "vscode": "For .vscode/mcp.json.",
    "codex": "For ~/.codex/config.toml.",
}


class Setup(NamedTuple):
    """What to paste into a client so that it uses a proxy or a mock, and where."""

    config: str
    place: str
    # What to run in a terminal; empty when the client starts it.
    command: str


def proxy_on_stdio(client: Client, server: Server, folder: Path) -> Setup:
    """Returns the setup with which the client starts the proxy itself, as a stdio server."""
    program, *arguments = _proxy(server, folder)
    # The server's own command is looked up on PATH, and an editor's PATH often lacks folders that ours has.
    entry: JsonObject = {"command": program, "args": arguments, "env": {"PATH": os.environ.get("PATH", "")}}
    return _setup(client, f"{server.name}-recorded", "stdio", entry, [])


def proxy_on_port(client: Client, server: Server, folder: Path, port: int, transport: str, key: str) -> Setup:
    """Returns the setup for a proxy that the user starts on a port."""
    entry = {"url": with_key(f"http://127.0.0.1:{port}/mcp", key)}
    command = [*_proxy(server, folder), "--port", str(port)]
    return _setup(client, f"{server.name}-recorded", transport, entry, command)


def mock_on_port(client: Client, name: str, conversation_id: str, folder: Path, url: str, port: int) -> Setup:
    command = [*_mrtr("mock", folder), "--port", str(port), "--", conversation_id]
    return _setup(client, f"{name}-mock", "http", {"url": url}, command)


def name_problem(server: Server) -> str:
    """Returns why a client's config cannot hold this server's name, or an empty string if it can.

    Clients expand `${…}` in their configs, with no way to escape it, and `-t` reads `://` as a URL.
    """
    odd = re.search(r"\$\{|://|\0|^--$", server.name)
    return f"A config cannot name this server, because its name holds “{odd[0]}”." if odd else ""


def _mrtr(command: str, folder: Path) -> list[str]:
    # -P: a folder named `inspector` in the client's project must not be taken for this package.
    return [sys.executable, "-P", "-m", "inspector", command, "--data-dir", str(folder.absolute())]


def _proxy(server: Server, folder: Path) -> list[str]:
    """Returns the `mrtr proxy` command for a saved server, made to work from any folder."""
    words = [*_mrtr("proxy", folder), "-t", server.name]
    cwd = Path(os.path.expanduser(server.cwd))  # noqa: PTH111 - pathlib's raises for an unknown user
    placed_by_config = server.from_config and (
        "${" in server.cwd or WORKSPACE in {*dict(server.supplied), *(v.name for v in variables_of(server))}
    )
    if server.command and not (cwd.is_absolute() or placed_by_config):
        words += ["--cwd", str(cwd.absolute())]
    return words


def _setup(client: Client, name: str, transport: str, entry: JsonObject, command: list[str]) -> Setup:
    """Writes a server's entry in the format of that client's config."""
    # Clients put this name into their tools' names, which must be short and plain.
    key = re.sub(r"[^A-Za-z0-9_]+", "-", name).strip("-")[-48:]
    if client == "codex":
        config = "\n".join((f"[mcp_servers.{key}]", *(f"{k} = {_toml(v)}" for k, v in entry.items())))
    else:
        top = "servers" if client == "vscode" else "mcpServers"
        config = dump({top: {key: {"type": transport} | entry}}, 2)
    return Setup(config, _PLACES[client], command_line.join(command))


def _toml(value: Json) -> str:
    if isinstance(value, list):
        return f"[{', '.join(map(_toml, value))}]"
    if isinstance(value, str):
        escaped = re.sub(
            r"[\x00-\x1f\x7f]", lambda c: f"\\u{ord(c[0]):04x}", re.sub(r'["\\]', r"\\\g<0>", value)
        )
        return f'"{escaped}"'
    return "{ " + ", ".join(f"{name} = {_toml(member)}" for name, member in as_object(value).items()) + " }"


# Routes.

router = APIRouter()
_MOCK = "/conversations/{conversation_id}/mock"


@router.get("/record")
async def choose_server(request: Request) -> Response:
    return page(request, "clients/choose.html")


@router.get("/servers/{server_id}/record")
async def record(
    request: Request,
    bench: Bench,
    server_id: str,
    client: Client = "json",
    over: str = "stdio",
    port: Annotated[int, Query(ge=1, le=65535)] = 8001,
) -> Response:
    server, folder = bench.store.servers.get(server_id), data_folder(bench.store.folder)
    over = "stdio" if server.command and over == "stdio" else "http"
    if over == "stdio":
        setup = proxy_on_stdio(client, server, folder)
    else:
        session = bench.sessions.latest(server)
        transport = "sse" if session and "sse" in session.connection.transport else "http"
        key = proxy_key(server, bench.sessions.sign_ins, folder)
        setup = proxy_on_port(client, server, folder, port, transport, key)
    return page(
        request,
        "clients/record.html",
        server=server,
        setup=setup,
        uses_oauth=server.oauth.client_credentials
        or (await bench.sessions.sign_ins.status(server)).state != "none",
        problem=name_problem(server),
        clients=CLIENTS,
        client=client,
        over=over,
        port=port,
    )


@router.get(_MOCK)
async def mock(request: Request, bench: Bench, conversation_id: str, client: Client = "json") -> Response:
    return _mock_page(request, bench, conversation_id, client)


@router.post(_MOCK)
async def start_mock(request: Request, bench: Bench, posted: Posted, conversation_id: str) -> Response:
    port = posted.get("port", "").strip()
    try:
        if not re.fullmatch(r"[0-9]{0,5}", port) or int(port or 0) > 65535:
            raise InputError("A port is a number up to 65535. Leave it empty for a free one.")
        await bench.mocks.start(conversation_id, int(port or 0))
    except InputError as error:
        return _mock_page(request, bench, conversation_id, "json", port, str(error))
    return see(urls.mock(conversation_id))


@router.post(_MOCK + "/stop")
async def stop_mock(bench: Bench, conversation_id: str) -> Response:
    await bench.mocks.stop(conversation_id)
    return see(urls.mock(conversation_id))


def _mock_page(
    request: Request,
    bench: Workbench,
    conversation_id: str,
    client: Client,
    port: str = "",
    problem: str = "",
) -> Response:
    conversation = bench.store.conversations.get(conversation_id)
    running = bench.mocks.running.get(conversation_id)
    folder = data_folder(bench.store.folder)
    return page(
        request,
        "clients/mock.html",
        conversation_id=conversation.id,
        conversation=conversation,
        running=running,
        setup=running
        and mock_on_port(client, conversation.name, conversation.id, folder, running.url, running.port),
        clients=CLIENTS,
        client=client,
        port=port,
        problem=problem,
    )
