"""Passes HTTP requests to one fixed server, and its responses back, byte for byte."""

from contextlib import aclosing

import httpx
from starlette.requests import Request
from starlette.types import Send

from inspector.client.transports.http_client import HttpClient, innermost_reason
from inspector.protocol.model import Server
from inspector.serve.listening import PATH, bad_gateway

_READABLE = (b"gzip", b"deflate", b"identity")
_HOP_BY_HOP = {
    *(b"connection", b"keep-alive", b"proxy-connection", b"proxy-authenticate", b"proxy-authorization"),
    *(b"te", b"trailer", b"transfer-encoding", b"upgrade"),
}


class Reverse:
    """Passes a proxy's requests to an HTTP server."""

    def __init__(self, server: Server) -> None:
        self._http = HttpClient(server)

    async def aclose(self) -> None:
        await self._http.close()

    async def handle(self, request: Request, body: bytes, send: Send) -> None:
        # The body has been read, so its length and any wait for permission to send it are ours to settle.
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
        """Other paths, such as those of HTTP+SSE, stay on the same origin."""
        target, path, query = self._http.url, request.scope["raw_path"], request.scope["query_string"]
        if path == PATH.encode():
            path, query = target.raw_path.partition(b"?")[0], b"&".join(filter(None, (target.query, query)))
        return target.copy_with(raw_path=path + (b"?" + query if query else b""))


def _recordable(accepted: bytes) -> bytes:
    """Keeps the encodings that can be read. A reply in another could be neither recorded nor masked."""
    kept = (offer for offer in accepted.split(b",") if offer.partition(b";")[0].strip().lower() in _READABLE)
    return b",".join(kept).strip() or b"identity"


def _end_to_end(headers: list[tuple[bytes, bytes]], *also_dropped: bytes) -> list[tuple[bytes, bytes]]:
    named = (
        token.strip()
        for name, value in headers
        if name.lower() == b"connection"
        for token in value.lower().split(b",")
    )
    dropped = {*_HOP_BY_HOP, *named, *also_dropped}
    return [(name, value) for name, value in headers if name.lower() not in dropped]
