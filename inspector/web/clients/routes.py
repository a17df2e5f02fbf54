"""Pages for other clients: recording one through the proxy, and serving it a mock."""

import re
from typing import Annotated

from fastapi import APIRouter, Query, Request, Response

from inspector.errors import InputError
from inspector.serve.proxy_key import proxy_key
from inspector.store import data_folder
from inspector.web import urls
from inspector.web.clients import snippets
from inspector.web.clients.snippets import CLIENTS, Client
from inspector.web.posted import Posted
from inspector.web.rendering import page, see
from inspector.web.workbench import Bench, Workbench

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
        setup = snippets.proxy_on_stdio(client, server, folder)
    else:
        session = bench.sessions.latest(server)
        transport = "sse" if session and "sse" in session.connection.transport else "http"
        key = proxy_key(server, bench.sessions.sign_ins, folder)
        setup = snippets.proxy_on_port(client, server, folder, port, transport, key)
    return page(
        request,
        "clients/record.html",
        server=server,
        setup=setup,
        uses_oauth=server.oauth.client_credentials
        or (await bench.sessions.sign_ins.status(server)).state != "none",
        problem=snippets.name_problem(server),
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
        and snippets.mock_on_port(
            client, conversation.name, conversation.id, folder, running.url, running.port
        ),
        clients=CLIENTS,
        client=client,
        port=port,
        problem=problem,
    )
