"""The recording proxy: HTTP to an HTTP server, HTTP to a stdio server, or stdio to a stdio server."""

import asyncio
import hmac
import os
import select
import threading
from collections.abc import AsyncIterator, Callable
from contextlib import aclosing, asynccontextmanager, suppress
from pathlib import Path

import httpx
from starlette.requests import ClientDisconnect, Request
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from inspector.client.transports.http_client import HttpClient, innermost_reason
from inspector.client.transports.stdio import Stdio
from inspector.errors import InputError, UnreachableError
from inspector.limits import MESSAGE_BYTES
from inspector.protocol.model import Frame, Server
from inspector.protocol.observing import Sighting
from inspector.protocol.wire.streams import LineReader
from inspector.secrets.credentials import masker_for
from inspector.secrets.judging import looks_secret
from inspector.secrets.masking import Masker
from inspector.secrets.names import secrets_in_url
from inspector.serve.bridge import Bridge
from inspector.serve.listening import PATH, Service, bad_gateway, serving, whole_body
from inspector.serve.proxy_key import KEY_PARAMETER, with_key
from inspector.serve.tap import Tap, tapped, tapping, target_of

# HTTP to HTTP: requests go to one fixed server, and its responses come back, byte for byte.

_READABLE = (b"gzip", b"deflate", b"identity")
_HOP_BY_HOP = {
    *(b"connection", b"keep-alive", b"proxy-connection", b"proxy-authenticate", b"proxy-authorization"),
    *(b"te", b"trailer", b"transfer-encoding", b"upgrade"),
}


class _ReverseProxy:
    """Passes a proxy's requests to an HTTP server."""

    def __init__(self, server: Server) -> None:
        self._http = HttpClient(server)

    async def aclose(self) -> None:
        await self._http.close()

    async def handle(self, request: Request, body: bytes, send: Send) -> None:
        # The body has been read, so httpx sets its length again, and `Expect` no longer applies.
        headers = _end_to_end(request.scope["headers"], b"host", b"content-length", b"expect")
        headers = [
            (name, _recordable(value) if name == b"accept-encoding" else value) for name, value in headers
        ]
        try:
            response = await self._http.passed_on(request.method, self._url(request), headers, body)
        except (httpx.HTTPError, httpx.InvalidURL, OSError) as error:
            refusal = bad_gateway(f"The proxy could not reach the server: {innermost_reason(error)}.")
            await refusal(request.scope, request.receive, send)
            return
        async with aclosing(response):
            head = {"status": response.status_code, "headers": _end_to_end(response.headers.raw)}
            await send({"type": "http.response.start", **head})
            # If the server breaks off, so does this, and the client sees just that.
            async for chunk in response.aiter_raw():
                await send({"type": "http.response.body", "body": chunk, "more_body": True})
            await send({"type": "http.response.body"})

    def _url(self, request: Request) -> httpx.URL:
        """Returns the server's URL for a request.

        Other paths, such as HTTP+SSE's, stay on the same origin.
        """
        target, path, query = self._http.url, request.scope["raw_path"], request.scope["query_string"]
        if path == PATH.encode():
            path, query = target.raw_path.partition(b"?")[0], b"&".join(filter(None, (target.query, query)))
        return target.copy_with(raw_path=path + (b"?" + query if query else b""))


def _recordable(accepted: bytes) -> bytes:
    """Keeps the encodings that can be read. A reply in another could be neither recorded nor masked."""
    kept = (offer for offer in accepted.split(b",") if offer.partition(b";")[0].strip().lower() in _READABLE)
    return b",".join(kept).strip() or b"identity"


def _end_to_end(headers: list[tuple[bytes, bytes]], *also_dropped: bytes) -> list[tuple[bytes, bytes]]:
    """Returns the headers that a proxy passes on: all but the hop-by-hop ones and `also_dropped`."""
    named = (
        token.strip()
        for name, value in headers
        if name.lower() == b"connection"
        for token in value.lower().split(b",")
    )
    dropped = {*_HOP_BY_HOP, *named, *also_dropped}
    return [(name, value) for name, value in headers if name.lower() not in dropped]


# Stdio to stdio: every byte is passed on as it comes.

_CHUNK_BYTES = 1 << 16


class _PassingOn(Stdio):
    """A stdio transport that also copies the server's output to the proxy's own."""

    # The client has the reply at once, and its next request must not be seen first.
    waits_for_logs = False

    def pipe_data_received(self, fd: int, data: bytes) -> None:
        unwritten = memoryview(data)
        # A client that has gone closes our input too, and that ends the server.
        with suppress(OSError):
            while unwritten:
                try:
                    unwritten = unwritten[os.write(fd, unwritten) :]
                except BlockingIOError:
                    select.select([], [fd], [])
        super().pipe_data_received(fd, data)

    def line_too_long(self) -> None:
        """Does nothing, as the line has been passed on and only goes unrecorded."""


def _read_input() -> bytes:
    while True:
        try:
            return os.read(0, _CHUNK_BYTES)
        except BlockingIOError:
            select.select([0], [], [])


async def _wrap(server: Server, tap: Tap, masker: Masker) -> int:
    """Passes stdin and stdout through to a stdio server until it ends, and returns its exit code."""
    stdio, lines, ended = _PassingOn(server), LineReader(), asyncio.Event()

    def see(frame: Frame) -> None:
        tap.guarded(lambda: tap.see(Sighting(masker.hide_frame(frame))))

    def from_server(frame: Frame) -> None:
        if frame.failure:
            ended.set()
            tap.guarded(lambda: tap.end(masker.hide_frame(frame)))
        else:
            see(frame)

    def from_client(data: bytes) -> None:
        if not data:
            stdio.end_input()
            return
        stdio.write(data)
        for line in filter(bytes.strip, lines.feed(data)):
            see(Frame("client", line))
        if lines.held > MESSAGE_BYTES:
            lines.flush()

    if failed := await stdio.open(from_server):
        raise UnreachableError(failed[-1].text)
    loop = asyncio.get_running_loop()

    def read() -> None:
        # A thread, because an event loop cannot wait on every kind of input, nor at all on Windows.
        with suppress(OSError, RuntimeError):
            while data := _read_input():
                loop.call_soon_threadsafe(from_client, data)
        with suppress(RuntimeError):
            loop.call_soon_threadsafe(from_client, b"")

    threading.Thread(target=read, daemon=True).start()
    try:
        await ended.wait()
    finally:
        await stdio.close()
    return stdio.exit_code if stdio.exit_code >= 0 else 128 - stdio.exit_code


# Starting a proxy, with its recording.

_NO_KEY = (
    "This proxy adds credentials, so it serves only the whole URL that `mrtr proxy` printed, with its key."
)


@asynccontextmanager
async def on_port(
    server: Server, port: int, folder: Path | None, complain: Callable[[str], None], key: str = ""
) -> AsyncIterator[str]:
    """Serves the proxy, and gives the URL for the client. The server's variables must have been filled in.

    With a `key`, only requests that carry it are served. Without one, the saved sign-in is not used.
    """
    server = server if key else server.signed_in_by(None)
    # The addresses that HTTP+SSE streams have given their clients for posting.
    endpoints: set[str] = set()
    async with (
        tapping(folder, server, "http", _masker(server), complain) as tap,
        aclosing(Bridge(server) if server.command else _ReverseProxy(server)) as behind,
    ):
        app = tapped(_until_the_client_leaves(behind), tap, _masker(server), endpoints, server.bearer)
        async with serving(Service(_needing_key(app, key, endpoints)), port) as url:
            yield with_key(url, key)


async def on_stdio(server: Server, folder: Path | None, complain: Callable[[str], None]) -> int:
    """Runs the proxy on this process's stdin and stdout, and returns the server's exit code."""
    async with tapping(folder, server, "stdio", _masker(server), complain) as tap:
        return await _wrap(server, tap, _masker(server))


def _masker(server: Server) -> Masker:
    """Returns a masker for the server's credentials and for the secrets that its process inherits."""
    # A client's config puts the server's credentials into the proxy's own environment.
    inherited = os.environ.items() if server.command else ()
    named = (
        (name, value) for name, value in inherited if looks_secret(name) and name not in ("PWD", "OLDPWD")
    )
    in_urls = (secret for _, value in inherited for secret in secrets_in_url(value))
    return Masker((*masker_for(server).secrets, *named, *in_urls))


def _needing_key(app: ASGIApp, key: str, endpoints: set[str]) -> ASGIApp:
    """Refuses a request that lacks the key, and takes the key out of one that has it."""

    async def guarded(scope: Scope, receive: Receive, send: Send) -> None:
        pairs = scope["query_string"].split(b"&")
        ours = [pair for pair in pairs if pair.startswith(f"{KEY_PARAMETER}=".encode())]
        scope["query_string"] = b"&".join(pair for pair in pairs if pair not in ours)
        has_key = any(hmac.compare_digest(pair.partition(b"=")[2], key.encode()) for pair in ours)
        if not key or has_key or target_of(scope) in endpoints:
            await app(scope, receive, send)
        else:
            await PlainTextResponse(_NO_KEY, 403)(scope, receive, send)

    return guarded


def _until_the_client_leaves(behind: Bridge | _ReverseProxy) -> ASGIApp:
    """Returns an app that passes each request on, and cancels it when the client disconnects."""

    async def app(scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope, receive)
        try:
            body = await whole_body(request)
        except (InputError, ClientDisconnect) as error:
            await PlainTextResponse(str(error), 413)(scope, receive, send)
            return
        handling = asyncio.create_task(behind.handle(request, body, send))
        leaving = asyncio.ensure_future(receive())
        try:
            await asyncio.wait([handling, leaving], return_when=asyncio.FIRST_COMPLETED)
        finally:
            handling.cancel()
            leaving.cancel()
            await asyncio.gather(handling, leaving, return_exceptions=True)

    return app
