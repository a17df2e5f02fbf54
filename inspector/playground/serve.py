"""Runs the playground over Streamable HTTP on loopback."""

import contextlib
import logging
import os
import socket
import threading
import warnings
from types import FrameType

import uvicorn
from mcp.shared.exceptions import MCPDeprecationWarning

from inspector.playground.examples import account
from inspector.playground.server import build_server

HOST = "127.0.0.1"


def serve(port: int, exit_with_parent: bool = False) -> None:
    """Print the URL once it accepts connections, and serve until interrupted. A busy port raises OSError."""
    # Logging is deprecated in 2026-07-28 but still legal, and the playground shows it on purpose.
    warnings.simplefilter("ignore", MCPDeprecationWarning)
    # The SDK warns about each bad request, and here people send them on purpose.
    logging.getLogger("mcp").setLevel(logging.ERROR)
    with socket.create_server((HOST, port)) as listener:
        # Accepted connections inherit this; without it each reply waits for a delayed ACK.
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        origin = f"http://{HOST}:{listener.getsockname()[1]}"
        app = build_server(origin).streamable_http_app(host=HOST, custom_starlette_routes=account.ROUTES)
        config = uvicorn.Config(app, log_level="error", access_log=False, timeout_graceful_shutdown=2)
        server = _HttpServer(config, f"{origin}/mcp")
        if exit_with_parent:
            threading.Thread(target=_stop_when_stdin_closes, args=(server,), daemon=True).start()
        server.run([listener])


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
