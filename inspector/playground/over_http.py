"""The web app: Streamable HTTP at /mcp, and the older HTTP+SSE transport at /sse."""

import json
from typing import Any

import mcp_types as types
from mcp.server.lowlevel import Server
from mcp.server.runner import serve_loop
from mcp.server.sse import SseServerTransport
from mcp.server.transport_security import (
    DEFAULT_MAX_REQUEST_BODY_SIZE,
    RequestBodyLimitMiddleware,
    TransportSecurityMiddleware,
    TransportSecuritySettings,
)
from mcp_types.version import HANDSHAKE_PROTOCOL_VERSIONS
from starlette.applications import Starlette
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.routing import Route
from starlette.types import ASGIApp, Receive, Scope, Send

from inspector.playground.examples import account
from inspector.playground.options import Mode
from inspector.playground.revisions import only_legacy

_LOOPBACK = ["127.0.0.1:*", "localhost:*", "[::1]:*"]
_SECURITY = TransportSecuritySettings(
    allowed_hosts=_LOOPBACK, allowed_origins=[f"http://{host}" for host in _LOOPBACK]
)
_GUARD = TransportSecurityMiddleware(_SECURITY)


def build_app(server: Server[Any], mode: Mode) -> Starlette:
    routes = list(account.ROUTES)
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
    """Stands in front of the SDK, which would offer 2026-07-28 to a client that names an unknown revision."""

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
