"""Listens, prints the sign-in URL and serves the page until it is told to stop."""

import asyncio
import socket
import sys
import threading
import webbrowser
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import uvicorn

from inspector.client.transports.addresses import is_loopback
from inspector.errors import InspectorError
from inspector.limits import Limits
from inspector.protocol.model import BUILT_IN_MODES, Server
from inspector.serve.listening import listen
from inspector.store import Store
from inspector.web.app import access_token, create_app
from inspector.web.workbench import Workbench

DEFAULT_PORT = 6280
_PORTS_TO_TRY = 20


def serve(
    store_folder: Path | None,
    host: str,
    port: int | None,
    open_browser: bool,
    server: Server | None,
    limits: Limits,
) -> None:
    ports = range(DEFAULT_PORT, DEFAULT_PORT + _PORTS_TO_TRY) if port is None else [port]
    with Store(store_folder) as store, listen(host, ports) as listener, suppress(KeyboardInterrupt):
        asyncio.run(_serve(Workbench(store, limits), listener, host, open_browser, server))


async def _serve(
    bench: Workbench, listener: socket.socket, host: str, open_browser: bool, server: Server | None
) -> None:
    token = await access_token(bench.store)
    if server:
        server = await _saved(bench.store, server)
        await bench.store.settings.set("server", server.id)
    shown = {"0.0.0.0": "127.0.0.1", "::": "[::1]"}.get(host, f"[{host}]" if ":" in host else host)
    url = f"http://{shown}:{listener.getsockname()[1]}/?token={token}"
    app = create_app(bench, token, host)
    print(url, flush=True)
    if not is_loopback(host):
        print("Warning: other machines can reach this address, and it is not encrypted.", file=sys.stderr)
    if open_browser:
        threading.Thread(target=webbrowser.open, args=(url,), daemon=True).start()
    config = uvicorn.Config(
        app, log_level="warning", ws="none", proxy_headers=False, timeout_graceful_shutdown=2
    )
    connecting = asyncio.create_task(_connect(bench, server))
    await uvicorn.Server(config).serve([listener])
    connecting.cancel()


async def _connect(bench: Workbench, server: Server | None) -> None:
    # The server's page explains a failure.
    with suppress(InspectorError):
        if server:
            await bench.connect(server)


async def _saved(store: Store, server: Server) -> Server:
    """Naming the same server on the command line again does not save it again, nor change a saved one."""
    saved = store.servers.all()
    if server.id in BUILT_IN_MODES:
        return await store.servers.save(server)
    if same := next((each for each in saved if replace(server, id=each.id, name=each.name) == each), None):
        return same
    return await store.servers.save(replace(server, id="", name=store.servers.free_name(server.name)))
