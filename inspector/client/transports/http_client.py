"""One HTTP request and its response, as frames."""

import asyncio
import os
import re
import socket
import ssl
import zlib
from collections.abc import AsyncGenerator
from contextlib import aclosing
from dataclasses import replace
from http.cookiejar import CookieJar

import httpx

from inspector import __version__
from inspector.client.transports.addresses import checked_url, client_for
from inspector.errors import TlsProblem
from inspector.limits import MESSAGE_BYTES, MIB, REDIRECTS
from inspector.protocol.model import Failure, Frame, Headers, Http, Server, failure_frame
from inspector.protocol.wire.headers import from_bytes, overlay
from inspector.protocol.wire.streams import EventReader, Inflater

_TOO_LARGE = f"The server sent a message of more than the limit of {MESSAGE_BYTES // MIB} MiB."


def same_origin(left: httpx.URL, right: httpx.URL) -> bool:
    return (left.scheme, left.host, left.port) == (right.scheme, right.host, right.port)


class _NoCookies(CookieJar):
    """A jar that keeps nothing. A request has only the headers that it is given, so cookies are of no use."""

    def extract_cookies(self, response: object, request: object) -> None:
        pass


class HttpClient:
    """Makes HTTP requests to one server with its headers and token, and gives each as frames."""

    def __init__(self, server: Server) -> None:
        url = checked_url(server.url)
        self.url = url.copy_with(userinfo=b"")
        # Done here and not by httpx, so that the recording shows every header that is sent.
        login = next(httpx.BasicAuth(url.username, url.password).auth_flow(httpx.Request("GET", self.url)))
        self._configured = {"Authorization": login.headers["Authorization"]} if url.userinfo else {}
        self._configured |= dict(server.headers)
        self._bearer = server.bearer
        self._client = client_for(url, server.ca_file, _NoCookies())

    async def close(self) -> None:
        await self._client.aclose()

    def headers(self, protocol: Headers, edits: tuple[tuple[str, str | None], ...] = ()) -> Headers:
        """Returns a request's headers. The configured ones hold over the protocol's, and edits over both."""
        usual = (("User-Agent", f"mrtr-inspector/{__version__}"), *protocol)
        return overlay(overlay(usual, self._configured), dict(edits))

    async def passed_on(
        self, method: str, url: httpx.URL, headers: list[tuple[bytes, bytes]], body: bytes
    ) -> httpx.Response:
        """Sends another client's request with the configured headers added. The caller closes it.

        One that has no credential of its own gets the token of the saved sign-in, renewed if it is refused.
        """
        given = httpx.Headers(headers, "utf-8")
        given.update(self._configured)

        async def sent_with(token: str | Frame) -> httpx.Response:
            if isinstance(token, Frame):
                raise httpx.RequestError(token.text)
            given.update({"Authorization": f"Bearer {token}"} if token else {})
            return await self._client.send(
                httpx.Request(method, url, headers=given, content=body), stream=True
            )

        bearer = None if "authorization" in given else self._bearer
        response = await sent_with(token := await bearer.token() if bearer else "")
        head = Http(status=response.status_code, headers=from_bytes(response.headers.raw))
        if bearer and token and _is_challenge(head):
            renewed = await bearer.renew(str(token), head, again=True)
            if isinstance(renewed, str):
                await response.aclose()
                return await sent_with(renewed)
        return response

    async def request(
        self,
        method: str,
        url: httpx.URL,
        headers: Headers,
        body: bytes = b"",
        edits: tuple[tuple[str, str | None], ...] = (),
    ) -> AsyncGenerator[Frame, None]:
        """Makes a request and yields its frames.

        It has the sign-in's token, unless `edits` set that header. If the token is refused and can be
        renewed, the request is sent again.
        """
        bearer = None if any(name.lower() == "authorization" for name, _ in edits) else self._bearer
        token = await bearer.token() if bearer else ""
        if isinstance(token, Frame):
            yield token
            return
        refused_with: set[int] = set()
        while True:
            refusal = None
            signed = overlay(headers, {"Authorization": f"Bearer {token}"}) if token else headers
            async with aclosing(self._attempt(method, url, signed, body)) as frames:
                async for frame in frames:
                    if bearer and frame.http and _is_challenge(frame.http):
                        refusal = frame.http
                        yield replace(frame, challenge=True)
                        break
                    yield frame
            if not (bearer and refusal):
                return
            renewed = await bearer.renew(token, refusal, again=refusal.status not in refused_with)
            if isinstance(renewed, Frame):
                yield renewed
                return
            token = renewed
            refused_with.add(refusal.status)

    async def _attempt(
        self, method: str, url: httpx.URL, headers: Headers, body: bytes
    ) -> AsyncGenerator[Frame, None]:
        """Sends a request once. It follows only 307 and 308 within the origin, so credentials stay there."""
        answered = False
        try:
            for _ in range(REDIRECTS + 1):
                request = httpx.Request(
                    method, url, headers=httpx.Headers(list(headers), "utf-8"), content=body
                )
                yield Frame(
                    "client", body, http=Http(method, str(url), headers=from_bytes(request.headers.raw))
                )
                if request.headers.get("content-length", str(len(body))) != str(len(body)):
                    raise httpx.LocalProtocolError(f"Content-Length is not the body's {len(body)} bytes")
                async with aclosing(await self._client.send(request, stream=True)) as response:
                    answered = True
                    async with aclosing(_response_frames(response)) as frames:
                        async for frame in frames:
                            yield frame
                moved = response.next_request.url if response.next_request else None
                if not (moved and response.status_code in (307, 308) and same_origin(url, moved)):
                    return
                url = moved
            yield failure_frame("limit", f"The server redirected more than the limit of {REDIRECTS} times.")
        except (httpx.ConnectError, httpx.ProxyError) as error:
            yield _caused_by(error, "unreachable", f"Could not connect to {url.netloc.decode()}")
        except (httpx.InvalidURL, UnicodeError) as error:
            yield _caused_by(error, "closed", "The server redirected to an invalid address")
        except httpx.LocalProtocolError as error:
            yield _caused_by(error, "closed", "This cannot be sent as HTTP")
        except (httpx.HTTPError, OSError) as error:
            when = "in the middle of the response" if answered else "before a response came"
            yield _caused_by(error, "closed", f"The connection broke {when}")


async def _response_frames(response: httpx.Response) -> AsyncGenerator[Frame, None]:
    head = Http(status=response.status_code, headers=from_bytes(response.headers.raw))
    if head.is_event_stream:
        yield Frame("server", http=head)
        reader = EventReader()
        async for chunk in _pieces(response):
            events = reader.feed(chunk)
            if any(size > MESSAGE_BYTES for size in (reader.held, *(len(event.data) for event in events))):
                yield failure_frame("limit", _TOO_LARGE)
                return
            for event in events:
                yield Frame("server", event.data, event=event.fields)
        if reader.unfinished:
            excerpt = _start_of(reader.unfinished)
            yield failure_frame(
                "closed", f"The stream ended before the blank line that ends this event: {excerpt}"
            )
        return
    body = bytearray()
    try:
        async for chunk in _pieces(response):
            body += chunk
            if len(body) > MESSAGE_BYTES:
                yield Frame("server", http=head)
                yield failure_frame("limit", _TOO_LARGE)
                return
    except httpx.HTTPError:
        yield Frame("server", bytes(body), http=head)
        raise
    yield Frame("server", bytes(body), http=head)


async def _pieces(response: httpx.Response) -> AsyncGenerator[bytes, None]:
    """Yields a body decompressed in small pieces.

    httpx would expand each chunk whole, however large it gets.
    """
    inflater = Inflater(response.headers.get("content-encoding", ""))
    async for chunk in response.aiter_raw():
        try:
            for piece in inflater.feed(chunk):
                yield piece
                await asyncio.sleep(0)  # Lets the time limits act.
        except zlib.error as error:
            raise httpx.DecodingError(str(error)) from error


def _start_of(data: bytes, length: int = 300) -> str:
    """Returns the start of some data as text.

    It never cuts a word, as masking would miss half a credential.
    """
    start = data if len(data) <= length else re.sub(rb'[^\s"]+\Z', b"", data[:length]) + "…".encode()
    return start.decode(errors="replace")


def _is_challenge(head: Http) -> bool:
    """Says whether a response asks for a token, or for one with more scopes."""
    lacks_scope = head.status == 403 and "insufficient_scope" in head.challenges
    return head.status == 401 or lacks_scope


def _caused_by(error: Exception, failure: Failure, what: str) -> Frame:
    return failure_frame(failure, f"{what}: {innermost_reason(error)}.", tls_problem(error))


def _innermost(error: BaseException) -> BaseException:
    """Returns the innermost cause of an error, which is the one that names the problem."""
    while inner := (
        error.exceptions[0] if isinstance(error, BaseExceptionGroup) else error.__cause__ or error.__context__
    ):
        if isinstance(error, ssl.SSLError | socket.gaierror) or not isinstance(inner, Exception):
            break
        if str(error) and not str(inner):
            break
        error = inner
    return error


def tls_problem(error: BaseException) -> TlsProblem | None:
    if not isinstance(cause := _innermost(error), ssl.SSLError):
        return None
    return "untrusted" if isinstance(cause, ssl.SSLCertVerificationError) else "failed"


def innermost_reason(error: BaseException) -> str:
    """Puts the cause of a network error into a few words."""
    error = _innermost(error)
    if isinstance(error, ssl.SSLCertVerificationError):
        return f"its TLS certificate is not trusted ({getattr(error, 'verify_message', error)})".replace(
            ".)", ")"
        )
    if isinstance(error, ssl.SSLError):
        return f"TLS failed ({error.reason or error})"
    if isinstance(error, socket.gaierror):
        return "the host name is not known"
    if isinstance(error, OSError) and error.errno:
        return os.strerror(error.errno).lower()
    return str(error).rstrip(".") or type(error).__name__
