"""Listening on loopback, for clients on this machine only."""

import asyncio
import os
import socket
from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager, nullcontext
from urllib.parse import urlsplit

import uvicorn
from starlette.requests import Request
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from inspector.client.transports.addresses import is_loopback
from inspector.errors import InputError
from inspector.limits import MESSAGE_BYTES, MIB

PATH = "/mcp"
# The header on a response that comes from the proxy itself, because the server gave none.
OWN_FAILURE = "mrtr-proxy-failure"


def listen(host: str, ports: Iterable[int]) -> socket.socket:
    """On the first port that is free."""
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


@asynccontextmanager
async def serving(app: ASGIApp, port: int) -> AsyncIterator[str]:
    """Gives the endpoint's URL. Signals stay with the caller, which may be the page's own server."""
    config = uvicorn.Config(
        _for_this_machine(app),
        log_level="critical",
        lifespan="off",
        ws="none",
        proxy_headers=False,
        server_header=False,
        date_header=False,
        timeout_graceful_shutdown=0,
    )
    server = uvicorn.Server(config)
    server.capture_signals = nullcontext  # type: ignore[method-assign,assignment]
    with listen("127.0.0.1", [port]) as listener:
        url, running = (
            f"http://127.0.0.1:{listener.getsockname()[1]}{PATH}",
            asyncio.create_task(server.serve([listener])),
        )
        try:
            yield url
        finally:
            server.should_exit = True
            await asyncio.wait([running])


def bad_gateway(sentence: str) -> PlainTextResponse:
    return PlainTextResponse(sentence, 502, {OWN_FAILURE: "1"})


async def whole_body(request: Request, called: str = "request") -> bytes:
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        if len(body) > MESSAGE_BYTES:
            raise InputError(
                f"The {called} holds more than the limit of {MESSAGE_BYTES // MIB} MiB for one message."
            )
    return bytes(body)


def _for_this_machine(app: ASGIApp) -> ASGIApp:
    """A web page could otherwise reach the port, directly or by DNS rebinding."""

    async def guarded(scope: Scope, receive: Receive, send: Send) -> None:
        headers = Request(scope).headers
        allowed = _is_local(f"//{headers.get('host', '')}") and all(map(_is_local, headers.getlist("origin")))
        refusal = PlainTextResponse(
            "Only clients on this machine are served: Host and Origin must be local.", 403
        )
        await (app if allowed else refusal)(scope, receive, send)

    return guarded


def _is_local(url: str) -> bool:
    try:
        return is_loopback(urlsplit(url).hostname or "")
    except ValueError:
        return False
