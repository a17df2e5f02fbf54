"""Runs the playground over HTTP on loopback, or over stdio."""

import asyncio
import contextlib
import logging
import os
import signal
import socket
import threading
import warnings
from types import FrameType

import uvicorn
from mcp.shared.exceptions import MCPDeprecationWarning
from starlette.applications import Starlette

from inspector.playground.examples import account
from inspector.playground.options import Mode
from inspector.playground.over_http import build_app
from inspector.playground.over_stdio import run_stdio
from inspector.playground.server import build_server

HOST = "127.0.0.1"


def serve(port: int, mode: Mode = "dual", exit_with_parent: bool = False) -> None:
    """Print the URL once it accepts connections, and serve until interrupted. A busy port raises OSError."""
    _quiet_the_sdk()
    with socket.create_server((HOST, port)) as listener:
        # Accepted connections inherit this; without it each reply waits for a delayed ACK.
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        origin = _origin(listener)
        server = _HttpServer(_config(build_app(build_server(origin, mode), mode)), f"{origin}/mcp")
        if exit_with_parent:
            threading.Thread(target=_stop_when_stdin_closes, args=(server,), daemon=True).start()
        server.run([listener])


def serve_stdio(mode: Mode = "dual") -> None:
    """Serve until standard input closes."""
    _quiet_the_sdk()
    # KeyboardInterrupt would wait for the thread that reads standard input.
    signal.signal(signal.SIGINT, lambda *_: os._exit(0))
    # URL elicitation still needs a page to send the user to.
    listener = socket.create_server((HOST, 0))
    pages = uvicorn.Server(_config(Starlette(routes=account.ROUTES)))
    threading.Thread(target=pages.run, args=([listener],), daemon=True).start()
    asyncio.run(run_stdio(build_server(_origin(listener), mode), mode))


def _quiet_the_sdk() -> None:
    # Logging is deprecated in 2026-07-28 but still legal, and the playground shows it on purpose.
    warnings.simplefilter("ignore", MCPDeprecationWarning)
    # The SDK warns about each bad request, and here people send them on purpose.
    logging.getLogger("mcp").setLevel(logging.ERROR)


def _origin(listener: socket.socket) -> str:
    return f"http://{HOST}:{listener.getsockname()[1]}"


def _config(app: Starlette) -> uvicorn.Config:
    return uvicorn.Config(app, log_level="error", access_log=False, timeout_graceful_shutdown=2)


class _HttpServer(uvicorn.Server):
    def __init__(self, config: uvicorn.Config, url: str) -> None:
        super().__init__(config)
        self._url = url

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        await super().startup(sockets)
        print(self._url, flush=True)

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        # Hanging up cancels the calls in flight, so a slow one does not hold up the exit.
        for connection in list(self.server_state.connections):
            connection.transport.close()
        await super().shutdown(sockets)

    def handle_exit(self, sig: int, frame: FrameType | None) -> None:
        # Uvicorn would raise the signal again afterwards; here it is the normal way to stop.
        self.should_exit = True


def _stop_when_stdin_closes(server: uvicorn.Server) -> None:
    # Not sys.stdin: a daemon thread that holds its lock aborts the interpreter at exit.
    with contextlib.suppress(OSError):
        while os.read(0, 4096):
            pass
    server.should_exit = True
