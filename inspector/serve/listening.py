"""Serves ASGI apps on loopback, for clients on this machine only."""

import asyncio
import os
import socket
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable
from contextlib import AbstractAsyncContextManager, asynccontextmanager, nullcontext, suppress
from typing import Any, NamedTuple
from urllib.parse import urlsplit

import uvicorn
from starlette.requests import Request
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from inspector.client.transports.addresses import is_loopback
from inspector.errors import InputError, UnreachableError
from inspector.limits import MESSAGE_BYTES, MIB

PATH = "/mcp"
# The header on a response that comes from the proxy itself, because the server gave none.
OWN_FAILURE = "mrtr-proxy-failure"
_START_POLL_SECONDS = 0.005


def listen(host: str, ports: Iterable[int]) -> socket.socket:
    """Returns a socket that listens on the first of the ports that is free."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    for port in ports:
        try:
            listener = socket.create_server((host, port), family=family)
        except OSError as error:
            reason = os.strerror(error.errno).lower() if error.errno and error.errno > 0 else "unknown host"
        else:
            # Accepted sockets inherit this; without it each response waits 40 ms for an acknowledgement.
            listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            return listener
    raise InputError(f"Cannot listen on {host}:{port}: {reason}. Choose another port.")


class Service(NamedTuple):
    """An app, and what it does before its open requests are cut off."""

    app: ASGIApp
    before_stop: Callable[[], Awaitable[None]] | None = None


@asynccontextmanager
async def serving(service: Service, port: int) -> AsyncIterator[str]:
    """Serves a mock or a proxy, and gives the endpoint's URL."""
    quiet = {"log_level": "critical", "lifespan": "off", "server_header": False, "date_header": False}
    async with _running(service.app, port, PATH, **quiet) as url:
        try:
            yield url
        finally:
            if service.before_stop:
                await service.before_stop()


def hosting(app: ASGIApp, path: str) -> AbstractAsyncContextManager[str]:
    """Serves a user's own app, with its lifespan, and leaves the logging of their process alone."""
    return _running(app, 0, path, log_config=None)


@asynccontextmanager
async def _running(app: ASGIApp, port: int, path: str, **settings: Any) -> AsyncIterator[str]:
    """Runs an app in uvicorn, and gives its URL. Signals stay with the caller, which may be the page."""
    guard = _Guard(app)
    config = uvicorn.Config(guard, ws="none", proxy_headers=False, timeout_graceful_shutdown=0, **settings)
    server = uvicorn.Server(config)
    server.capture_signals = nullcontext  # type: ignore[method-assign,assignment]

    async def serve(listener: socket.socket) -> None:
        # uvicorn exits when an app does not start.
        with suppress(SystemExit):
            await server.serve([listener])

    with listen("127.0.0.1", [port]) as listener:
        url = f"http://127.0.0.1:{listener.getsockname()[1]}/{path.lstrip('/')}"
        running = asyncio.create_task(serve(listener))
        try:
            while not (server.started or running.done()):
                await asyncio.wait([running], timeout=_START_POLL_SECONDS)
            if not server.started:
                raise UnreachableError(f"The app did not start: {guard.failure or running.exception()!r}")
            yield url
        finally:
            server.should_exit = True
            await asyncio.wait([running])


def bad_gateway(sentence: str) -> PlainTextResponse:
    """Returns the response by which the proxy says that the server gave none."""
    return PlainTextResponse(sentence, 502, {OWN_FAILURE: "1"})


async def whole_body(request: Request, called: str = "request") -> bytes:
    """Reads a request's body, up to the limit for one message. `called` names it in the error."""
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        if len(body) > MESSAGE_BYTES:
            raise InputError(
                f"The {called} holds more than the limit of {MESSAGE_BYTES // MIB} MiB for one message."
            )
    return bytes(body)


class _Guard:
    """Keeps web pages out, which could otherwise reach the port, directly or by DNS rebinding."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app
        # What the app's lifespan raised.
        self.failure: Exception | None = None

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            try:
                await self._app(scope, receive, send)
            except Exception as error:
                self.failure = error
                raise
            return
        headers = Request(scope).headers
        origins = headers.getlist("origin")
        # A page's image or link names no origin, and a proxy would add its credentials to that request too.
        from_here = all(map(_is_local, origins)) if origins else headers.get("sec-fetch-site") != "cross-site"
        allowed = _is_local(f"//{headers.get('host', '')}") and from_here
        refusal = PlainTextResponse(
            "Only clients on this machine are served: Host and Origin must be local.", 403
        )
        await (self._app if allowed else refusal)(scope, receive, send)


def _is_local(url: str) -> bool:
    try:
        return is_loopback(urlsplit(url).hostname or "")
    except ValueError:
        return False
