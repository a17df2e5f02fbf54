"""The HTTP transports: Streamable HTTP with and without sessions, and the older HTTP+SSE."""

import asyncio
from collections.abc import AsyncGenerator, Awaitable, Callable
from contextlib import aclosing, suppress
from contextvars import ContextVar
from dataclasses import dataclass, replace

import httpx

from inspector.client.transports import Listener
from inspector.client.transports.http_client import HttpClient, same_origin
from inspector.protocol.messages import Outgoing
from inspector.protocol.model import Frame, Headers, Server, failure_frame
from inspector.protocol.reading import holds_reply, server_request
from inspector.protocol.revisions import METHOD_NOT_FOUND
from inspector.protocol.wire.jsontext import as_object

# Streamable HTTP of 2026-07-28: one POST for each message

_CONTENT_HEADERS = (("Content-Type", "application/json"), ("Accept", "application/json, text/event-stream"))
_DRAIN_SECONDS = 0.05


class StreamableHttp:
    """The transport for a server with no sessions. Each reply comes on the request that it answers."""

    name = "http"
    shared = False
    takes_responses = False

    def __init__(self, server: Server) -> None:
        self._http = HttpClient(server)

    async def open(self, listener: Listener) -> list[Frame]:
        return []

    async def close(self) -> None:
        await self._http.close()

    async def exchange(self, outgoing: Outgoing) -> AsyncGenerator[Frame, None]:
        """Posts a message and yields its frames. Closing it early closes the response, which is a cancel."""
        status, streaming = 0, False
        async with aclosing(self._post(outgoing)) as frames:
            async for frame in frames:
                yield frame
                if frame.failure:
                    return
                if holds_reply(frame, outgoing.id):
                    await _drain(frames)
                    return
                if frame.http:
                    status, streaming = frame.http.status, frame.http.is_event_stream
        if streaming and outgoing.awaits_reply:
            yield failure_frame("closed", "The stream ended with no response.")
        elif status >= 300 and not outgoing.awaits_reply:
            yield failure_frame("closed", "The server did not accept the message.")

    def _post(self, outgoing: Outgoing) -> AsyncGenerator[Frame, None]:
        return self._post_with(outgoing, ())

    def _post_with(self, outgoing: Outgoing, more: Headers) -> AsyncGenerator[Frame, None]:
        headers = self._http.headers((*_CONTENT_HEADERS, *outgoing.headers, *more), outgoing.header_edits)
        return self._http.request("POST", self._http.url, headers, outgoing.body, outgoing.header_edits)


async def _drain(frames: AsyncGenerator[Frame, None]) -> None:
    """Lets the response end by itself, which keeps the connection and is not mistaken for a cancel."""
    with suppress(TimeoutError):
        async with asyncio.timeout(_DRAIN_SECONDS):
            async for _ in frames:
                pass


# Streamable HTTP of the 2025 revisions: sessions, a GET stream, and streams that resume

_SESSION_HEADER = "Mcp-Session-Id"
_USUAL_RETRY_SECONDS = 1.0
_SHORTEST_RETRY_SECONDS = 0.05
_MOST_FAILED_RESUMES = 3
_LISTEN_WAIT_SECONDS = 0.5
_DELETE_SECONDS = 2
_DOWN_SECONDS = 5

_part_of_renewal = ContextVar("part_of_renewal", default=False)


@dataclass
class _Position:
    """How far a stream has got, and how long the server wants a client to wait before resuming it."""

    event_id: str = ""
    pause: float = _USUAL_RETRY_SECONDS

    def note(self, frame: Frame) -> None:
        fields = dict(frame.event or ())
        self.event_id = fields.get("id", self.event_id)
        if (retry := fields.get("retry", "")).isascii() and retry.isdigit():
            self.pause = max(int(retry[:9]) / 1000, _SHORTEST_RETRY_SECONDS)


class SessionHttp(StreamableHttp):
    """The transport for a server of the 2025 revisions. It renews a session that has expired."""

    takes_responses = True

    def __init__(self, server: Server, renew: Callable[[], Awaitable[str]]) -> None:
        """`renew` repeats the handshake, for when the session has expired. It gives a problem, or nothing."""
        super().__init__(server)
        self._renew = renew
        self._renewal: asyncio.Task[None] | None = None
        self._session_id = ""
        self._revision: Headers = ()
        self._listening: asyncio.Task[None] | None = None

    async def open(self, listener: Listener) -> list[Frame]:
        self._listener = listener
        return []

    async def close(self) -> None:
        await _stop(self._renewal)
        await _stop(self._listening)
        if self._session_id:
            with suppress(TimeoutError):
                async with asyncio.timeout(_DELETE_SECONDS):
                    async for frame in self._http.request("DELETE", self._http.url, self._headers()):
                        self._tell(frame)
        await super().close()

    async def _post(self, outgoing: Outgoing) -> AsyncGenerator[Frame, None]:
        """Posts a message and yields its frames. A stream that breaks before the reply is resumed by GET."""
        if outgoing.method == "initialize":
            self._session_id = ""
        self._revision = tuple(pair for pair in outgoing.headers if pair[0] == "MCP-Protocol-Version")
        position = _Position()
        async with aclosing(self._post_in_session(outgoing)) as frames:
            async for frame in frames:
                position.note(frame)
                if frame.failure == "closed" and position.event_id:
                    break
                if outgoing.method == "initialize" and frame.http and frame.http.status:
                    self._session_id = frame.http.header(_SESSION_HEADER)
                yield frame
                if frame.failure or holds_reply(frame, outgoing.id):
                    position.event_id = ""
        if outgoing.method == "notifications/initialized":
            await self._start_listening()
        if outgoing.awaits_reply and position.event_id:
            async with aclosing(self._get(position)) as frames:
                async for frame in frames:
                    yield frame

    async def _post_in_session(self, outgoing: Outgoing) -> AsyncGenerator[Frame, None]:
        """Posts a message with the session's id. If the session has expired, it posts again in a new one."""
        if self._renewal and not _part_of_renewal.get():
            await asyncio.wait([self._renewal])
        used, refusal = self._session_id, None
        edited = any(name.lower() == _SESSION_HEADER.lower() for name, _ in outgoing.header_edits)
        renewable = used and outgoing.awaits_reply and not (edited or _part_of_renewal.get())
        async with aclosing(self._post_with(outgoing, self._session())) as frames:
            async for frame in frames:
                if renewable and _says_expired(frame):
                    refusal = frame
                    break
                yield frame
        if refusal is None:
            return
        self._listener(refusal)
        await asyncio.wait([self._renewed(used)])
        async with aclosing(self._post_with(outgoing, self._session())) as frames:
            async for frame in frames:
                yield frame

    def _renewed(self, expired: str) -> asyncio.Task[None]:
        """Returns the task that renews an expired session. All requests that found it expired share one."""

        async def renew() -> None:
            _part_of_renewal.set(True)
            if problem := await self._renew():
                self._listener(failure_frame("closed", f"The session expired, and {problem}"))

        if self._renewal is None or (self._renewal.done() and self._session_id == expired):
            self._renewal = asyncio.create_task(renew())
        return self._renewal

    async def _get(self, position: _Position, at_once: bool = False) -> AsyncGenerator[Frame, None]:
        """Yields the frames of a GET stream, and resumes it each time it ends, until that keeps failing."""
        failures = 0
        while failures < _MOST_FAILED_RESUMES:
            await asyncio.sleep(0 if at_once else position.pause)
            at_once, failures = False, failures + 1
            resume = (("Last-Event-ID", position.event_id),) if position.event_id else ()
            headers = self._headers((("Accept", "text/event-stream"), *resume))
            async with aclosing(self._http.request("GET", self._http.url, headers)) as frames:
                async for frame in frames:
                    position.note(frame)
                    if frame.failure in ("closed", "unreachable"):
                        break
                    yield frame
                    if frame.challenge:
                        continue
                    status = frame.http.status if frame.http else 0
                    if frame.failure or (
                        frame.http and status not in (0, 307, 308) and not frame.http.is_event_stream
                    ):
                        return
                    if status == 200:
                        failures = 0

    async def _start_listening(self) -> None:
        """Opens the GET stream for the server's own messages.

        It waits until the stream is open, as some servers drop a request that they cannot send on it.
        """
        await _stop(self._listening)
        answered = asyncio.Event()

        async def listen() -> None:
            position, session_id, opened, status = _Position(), self._session_id, False, 0
            while True:
                async with aclosing(self._get(position, at_once=not opened)) as frames:
                    async for frame in frames:
                        self._tell(frame)
                        status = frame.http.status if frame.http else status
                        opened = opened or status == 200
                        if frame.sender != "client" and not frame.challenge:
                            answered.set()
                if opened and status == 404 and session_id:
                    self._renewed(session_id)
                # After a refused token, the stream comes back once someone has signed in again.
                if not opened or (400 <= status < 500 and frame.failure != "sign_in"):
                    return
                # The server is down, perhaps for a restart.
                await asyncio.sleep(_DOWN_SECONDS)

        self._listening = asyncio.create_task(listen())
        with suppress(TimeoutError):
            await asyncio.wait_for(answered.wait(), _LISTEN_WAIT_SECONDS)

    def _tell(self, frame: Frame) -> None:
        # These streams are optional, so their failure does not end the connection.
        if not frame.failure:
            self._listener(replace(frame, standalone=True) if server_request(frame) else frame)

    def _session(self) -> Headers:
        return ((_SESSION_HEADER, self._session_id),) if self._session_id else ()

    def _headers(self, more: Headers = ()) -> Headers:
        return self._http.headers((*self._revision, *self._session(), *more))


async def _stop(task: asyncio.Task[None] | None) -> None:
    if task:
        task.cancel()
        await asyncio.wait([task])


def _says_expired(frame: Frame) -> bool:
    about_method = as_object(frame.message.get("error")).get("code") == METHOD_NOT_FOUND
    return frame.http is not None and frame.http.status == 404 and not about_method


# HTTP+SSE of 2024-11-05: one stream down, and a POST for each message up


class HttpSse:
    """The transport for a server that takes no POST at its URL. All replies come down one stream."""

    name = "sse"
    shared = True
    takes_responses = True

    def __init__(self, server: Server, probe_seconds: float) -> None:
        self._http = HttpClient(server)
        self._probe_seconds = probe_seconds
        self._endpoint = self._http.url
        self._stream = self._http.request(
            "GET", self._http.url, self._http.headers((("Accept", "text/event-stream"),))
        )
        self._listening: asyncio.Task[None] | None = None

    async def open(self, listener: Listener) -> list[Frame]:
        frames: list[Frame] = []
        try:
            async with asyncio.timeout(self._probe_seconds):
                async for frame in self._stream:
                    frames.append(frame)
                    if dict(frame.event or ()).get("event") == "endpoint":
                        return [*frames, *self._use_endpoint(frame, listener)]
                    if frame.failure:
                        return frames
                    if frame.body and not frame.challenge:
                        break
        except TimeoutError:
            return [
                *frames,
                failure_frame("timeout", f"No endpoint event came in {self._probe_seconds:g} s."),
            ]
        return [*frames, failure_frame("closed", "No endpoint event came.")]

    async def close(self) -> None:
        if self._listening:
            self._listening.cancel()
            await asyncio.wait([self._listening])
        await self._stream.aclose()
        await self._http.close()

    async def exchange(self, outgoing: Outgoing) -> AsyncGenerator[Frame, None]:
        headers = self._http.headers(
            (("Content-Type", "application/json"), *outgoing.headers), outgoing.header_edits
        )
        posting = self._http.request("POST", self._endpoint, headers, outgoing.body, outgoing.header_edits)
        async with aclosing(posting) as frames:
            async for frame in frames:
                yield frame
        if frame.http and frame.http.status >= 300:
            yield failure_frame("closed", "The server did not accept the message.")

    def _use_endpoint(self, frame: Frame, listener: Listener) -> list[Frame]:
        """Takes the URL to post to from the `endpoint` event. Returns a failure frame if it is unusable."""
        try:
            endpoint = self._http.url.join(frame.text.strip())
        except (httpx.InvalidURL, ValueError):
            return [failure_frame("closed", "The endpoint event holds no URL.")]
        if not same_origin(endpoint, self._http.url):
            return [
                failure_frame("closed", "The endpoint is on another origin, where credentials must not go.")
            ]
        self._endpoint = endpoint
        self._listening = asyncio.create_task(self._listen(listener))
        return []

    async def _listen(self, listener: Listener) -> None:
        async for frame in self._stream:
            listener(frame)
            if frame.failure:
                return
        listener(failure_frame("closed", "The server closed the event stream."))
