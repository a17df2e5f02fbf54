"""Listens, prints the sign-in URL and serves the page until it is told to stop."""

import asyncio
import socket
import sys
import threading
import webbrowser
from contextlib import suppress
from pathlib import Path

import uvicorn
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from inspector.app.project import find_project
from inspector.app.servers import save_once
from inspector.client.transports.addresses import is_loopback
from inspector.errors import InspectorError
from inspector.limits import Limits
from inspector.protocol.model import Server
from inspector.serve.listening import listen
from inspector.store import Store
from inspector.web import urls
from inspector.web.app import access_token, create_app
from inspector.web.project.servers import server_of
from inspector.web.rendering import toast
from inspector.web.workbench import Workbench

DEFAULT_PORT = 6280
_PORTS_TO_TRY = 20


def serve(
    store_folder: Path,
    host: str,
    port: int | None,
    open_browser: bool,
    server: Server | None,
    limits: Limits,
    conversation_id: str = "",
    allow_code: bool = False,
    model_url: str = "",
) -> None:
    """With a conversation's id, the URL leads to its page."""
    path = urls.conversation(conversation_id) if conversation_id else "/"
    ports = range(DEFAULT_PORT, DEFAULT_PORT + _PORTS_TO_TRY) if port is None else [port]
    with Store(store_folder) as store, listen(host, ports) as listener, suppress(KeyboardInterrupt):
        bench = Workbench(store, limits)
        bench.model_url = model_url
        asyncio.run(_serve(bench, listener, host, open_browser, server, path, allow_code))


async def _serve(
    bench: Workbench,
    listener: socket.socket,
    host: str,
    open_browser: bool,
    server: Server | None,
    path: str,
    allow_code: bool,
) -> None:
    token = await access_token(bench.store)
    if server:
        server = await save_once(bench.store, server)
        await bench.store.settings.set("server", server.id)
    elif (project := find_project()).file:
        # It is only shown. Nothing from the file runs until the user asks.
        await bench.store.settings.set("server", (await server_of(bench.store, project)).id)
    shown = {"0.0.0.0": "127.0.0.1", "::": "[::1]"}.get(host, f"[{host}]" if ":" in host else host)
    url = f"http://{shown}:{listener.getsockname()[1]}{path}?token={token}"
    app = create_app(bench, token, host, allow_code)
    print(url, flush=True)
    if not is_loopback(host):
        print("Warning: other machines can reach this address, and it is not encrypted.", file=sys.stderr)
    if open_browser:
        threading.Thread(target=webbrowser.open, args=(url,), daemon=True).start()
    config = uvicorn.Config(
        _ending_quietly(app), log_level="warning", ws="none", proxy_headers=False, timeout_graceful_shutdown=2
    )
    connecting = asyncio.create_task(_connect(bench, server))
    await uvicorn.Server(config).serve([listener])
    connecting.cancel()


def _ending_quietly(app: ASGIApp) -> ASGIApp:
    """On its way out, uvicorn cancels the requests that still wait, and would print a traceback for each."""

    async def quiet(scope: Scope, receive: Receive, send: Send) -> None:
        answering = False

        async def watched(message: Message) -> None:
            nonlocal answering
            answering = True
            await send(message)

        try:
            await app(scope, receive, watched)
        except asyncio.CancelledError:
            if scope["type"] != "http":
                raise
            if not answering:
                await toast("The inspector was stopped before it had done that.", 503)(scope, receive, send)

    return quiet


async def _connect(bench: Workbench, server: Server | None) -> None:
    # The server's page explains a failure.
    with suppress(InspectorError):
        if server:
            await bench.connect(server)
