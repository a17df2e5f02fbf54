"""Runs the playground over HTTP on loopback, or over stdio."""

import asyncio
import contextlib
import json
import logging
import os
import signal
import socket
import threading
import warnings
from collections.abc import Mapping
from types import FrameType
from typing import Any

import mcp_types as types
import uvicorn
from mcp.server.connection import Connection, NotifyOnlyOutbound
from mcp.server.lowlevel import Server
from mcp.server.runner import ServerRunner, serve_loop, serve_one
from mcp.server.sse import SseServerTransport
from mcp.server.stdio import stdio_server
from mcp.server.transport_security import (
    DEFAULT_MAX_REQUEST_BODY_SIZE,
    RequestBodyLimitMiddleware,
    TransportSecurityMiddleware,
    TransportSecuritySettings,
)
from mcp.shared.dispatcher import DispatchContext
from mcp.shared.exceptions import MCPDeprecationWarning, MCPError
from mcp.shared.inbound import InboundLadderRejection, classify_inbound_request
from mcp.shared.jsonrpc_dispatcher import JSONRPCDispatcher
from mcp.shared.transport_context import TransportContext
from mcp_types.version import HANDSHAKE_PROTOCOL_VERSIONS
from starlette.applications import Starlette
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.routing import Route
from starlette.types import ASGIApp, Receive, Scope, Send

from inspector.playground.examples import kinds
from inspector.playground.options import Mode
from inspector.playground.rounds import only_legacy
from inspector.playground.server import build_server

# Over HTTP.

_LOOPBACK = ["127.0.0.1:*", "localhost:*", "[::1]:*"]
_SECURITY = TransportSecuritySettings(
    allowed_hosts=_LOOPBACK, allowed_origins=[f"http://{host}" for host in _LOOPBACK]
)
_GUARD = TransportSecurityMiddleware(_SECURITY)


def build_app(server: Server[Any], mode: Mode) -> Starlette:
    """Returns the web app: Streamable HTTP at /mcp, and the older HTTP+SSE transport at /sse."""
    routes = list(kinds.ROUTES)
    # HTTP+SSE is a session by nature.
    if mode != "stateless":
        routes.append(Route("/sse", sse := _Sse(server), methods=["GET"]))
        routes.append(Route("/messages", sse, methods=["POST"]))
    app = server.streamable_http_app(
        stateless_http=mode == "stateless", transport_security=_SECURITY, custom_starlette_routes=routes
    )
    if mode == "stateful":
        app.add_middleware(_OnlyLegacy)
        app.add_middleware(RequestBodyLimitMiddleware, DEFAULT_MAX_REQUEST_BODY_SIZE)
    return app


class _Sse:
    def __init__(self, server: Server[Any]) -> None:
        self._server = server
        self._transport = SseServerTransport("/messages", _SECURITY)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["method"] == "POST":
            await self._transport.handle_post_message(scope, receive, send)
        # The transport checks this too, but raises after its reply.
        elif refusal := await _GUARD.validate_request(Request(scope)):
            await refusal(scope, receive, send)
        else:
            async with self._transport.connect_sse(scope, receive, send) as (reader, writer):
                await serve_loop(self._server, reader, writer, lifespan_state={})


class _OnlyLegacy:
    """Middleware that refuses every revision without a handshake, for the stateful mode.

    The SDK would offer 2026-07-28 to a client that names an unknown revision.
    """

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        app = self._app
        if scope["type"] == "http" and (scope["method"], scope["path"]) == ("POST", "/mcp"):
            request = Request(scope, receive)
            revision = request.headers.get("mcp-protocol-version")
            if revision is not None and revision not in HANDSHAKE_PROTOCOL_VERSIONS:
                app = await _GUARD.validate_request(request) or await _refusal(request, revision)
        await app(scope, receive, send)


async def _refusal(request: Request, revision: str) -> Response:
    try:
        request_id = types.JSONRPCRequest.model_validate_json(await request.body()).id
    except (ValueError, ClientDisconnect):
        request_id = None
    body = {"jsonrpc": "2.0", "id": request_id, "error": only_legacy(revision).model_dump()}
    return Response(json.dumps(body), 400, media_type="application/json")


# Over stdio.


async def run_stdio(server: Server[Any], mode: Mode) -> None:
    """Serves both protocol eras over stdio, until standard input closes.

    The SDK's own loop has no modes, and no stateful 2026-07-28.
    """
    transport = TransportContext(kind="stdio", can_send_request=mode != "stateless")
    async with stdio_server() as (reader, writer):
        dispatcher: JSONRPCDispatcher[TransportContext] = JSONRPCDispatcher(
            reader, writer, inline_methods=frozenset({"initialize"}), transport_builder=lambda _: transport
        )
        legacy: ServerRunner[Any] = ServerRunner(server, Connection.for_loop(dispatcher), {})

        async def on_request(
            context: DispatchContext[TransportContext], method: str, params: Mapping[str, Any] | None
        ) -> dict[str, Any]:
            meta = (params or {}).get("_meta")
            revision = meta.get(types.PROTOCOL_VERSION_META_KEY) if isinstance(meta, dict) else None
            if method == "initialize" or revision is None:
                return await legacy.on_request(context, method, params)
            if mode == "stateful":
                raise MCPError.from_error_data(only_legacy(str(revision)))
            route = classify_inbound_request({"method": method, "params": params})
            if isinstance(route, InboundLadderRejection):
                raise MCPError(route.code, route.message, route.data)
            connection = Connection.from_envelope(
                route.protocol_version,
                route.client_info,
                route.client_capabilities,
                outbound=NotifyOnlyOutbound(dispatcher),
            )
            return await serve_one(server, context, method, params, connection=connection, lifespan_state={})

        await dispatcher.run(on_request, legacy.on_notify)


# Starting and stopping.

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
    pages = uvicorn.Server(_config(Starlette(routes=kinds.ROUTES)))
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
