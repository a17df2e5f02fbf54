"""Puts Streamable HTTP in front of a stdio server.

An id or a progress token is replaced only while another client uses the same one. Past 32 legacy sessions,
the one that was used longest ago ends. A log message that names no request is dropped while several calls
share the process, and so is a response whose id no open request has.
"""

import asyncio
import secrets
import sys
from collections import deque
from collections.abc import AsyncIterator
from dataclasses import dataclass, field, replace

from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response
from starlette.types import Send

from inspector.client.transports.stdio import Stdio
from inspector.protocol.messages import notification, subscription_end
from inspector.protocol.model import Frame, Server, new_id
from inspector.protocol.reading import cancels, is_noise, is_response, server_request, unbatched
from inspector.protocol.revisions import META_SUBSCRIPTION, status_for
from inspector.protocol.summary import clip_json
from inspector.protocol.wire.jsontext import ABSENT, Json, JsonObject, as_object, dump, same
from inspector.serve.listening import PATH, bad_gateway

_REMEMBERED = 1000


@dataclass(eq=False)
class _Stream:
    """The queue of the server's messages for one HTTP request. That of a GET has no id."""

    id: Json = ABSENT
    token: Json = ABSENT
    # The id and progress token that the server sees. They differ only while another client uses the same.
    server_id: Json = ABSENT
    server_token: Json = ABSENT
    listens: bool = True
    messages: asyncio.Queue[Frame] = field(default_factory=asyncio.Queue)


class _SharedProcess:
    """Lets several HTTP requests use one stdio server, and gives each its own messages."""

    def __init__(self, server: Server, one_client: bool) -> None:
        self._one_client = one_client
        # Cancelled requests and ended subscriptions, for which a last message may still come.
        self._given_up: deque[_Stream] = deque(maxlen=_REMEMBERED)
        self._backlog: deque[Frame] = deque(maxlen=_REMEMBERED)
        self.failure: Frame | None = None
        self._stdio = Stdio(server)
        self._streams: list[_Stream] = []
        self._opening = asyncio.create_task(self._stdio.open(self._arrived))

    async def ready(self) -> bool:
        """Waits for the process to start, and says whether it is running."""
        if frames := await asyncio.shield(self._opening):
            self.failure = frames[-1]
        return self.failure is None

    async def close(self) -> None:
        await self.ready()
        await self._stdio.close()

    def write(self, body: bytes) -> None:
        self._stdio.write(body.replace(b"\r", b"").replace(b"\n", b"") + b"\n")

    def listen(self) -> _Stream:
        """Opens the stream of a GET request, for messages that belong to no call."""
        self._open(stream := _Stream())
        return stream

    def ask(self, request: Frame) -> _Stream:
        """Sends a request to the server, and returns the stream on which its messages arrive."""
        message, taken = request.message, (*self._streams, *self._given_up)
        params = as_object(message.get("params"))
        token = as_object(params.get("_meta")).get("progressToken", ABSENT)
        stream = _Stream(
            message["id"], token, message["id"], token, message["method"] == "subscriptions/listen"
        )
        if any(same(other.server_id, stream.id) for other in taken):
            stream.server_id = new_id()
            message = message | {"id": stream.server_id}
        if token is not ABSENT and any(same(other.server_token, token) for other in taken):
            stream.server_token = new_id()
            message = message | {
                "params": params | {"_meta": params["_meta"] | {"progressToken": stream.server_token}}
            }
        self._open(stream)
        self.write(request.body if message is request.message else dump(message).encode())
        return stream

    def release(self, stream: _Stream, cancel: bool) -> None:
        """Closes a stream that is still open. With `cancel`, it tells the server to stop that request."""
        if stream in self._streams:
            self._streams.remove(stream)
            if cancel:
                self._given_up.append(stream)
                self.write(notification("notifications/cancelled", {"requestId": stream.server_id}))

    def _open(self, stream: _Stream) -> None:
        self._streams.append(stream)
        while self._backlog:
            stream.messages.put_nowait(self._backlog.popleft())

    def _arrived(self, frame: Frame) -> None:
        if frame.failure:
            self.failure = frame
            for stream in self._streams:
                stream.messages.put_nowait(frame)
        elif frame.stderr or is_noise(frame):
            sys.stderr.buffer.write(frame.body + b"\n")
            sys.stderr.flush()
        else:
            for single in unbatched(frame):
                self._route(single)

    def _route(self, frame: Frame) -> None:
        """Puts one message of the server on the stream that it belongs to."""
        if ended := next(
            (
                stream
                for stream in self._streams
                if stream.listens and cancels(frame.message, stream.server_id)
            ),
            None,
        ):
            # Only stdio ends a subscription this way. Over HTTP it takes a response.
            frame = replace(frame, body=subscription_end(ended.server_id))
        if (stream := self._owner(frame.message)) is None:
            # A server may ask for roots before the client has opened its GET stream.
            if self._one_client and server_request(frame):
                self._backlog.append(frame)
            elif is_response(frame.message):
                self._report_stray(frame.message.get("id"))
            return
        if not (same(stream.id, stream.server_id) and same(stream.token, stream.server_token)):
            frame = replace(frame, body=dump(_as_the_client_knows_it(frame.message, stream)).encode())
        if is_response(frame.message):
            self._streams.remove(stream)
            if stream.listens:
                self._given_up.append(stream)
        stream.messages.put_nowait(frame)

    def _report_stray(self, named: Json) -> None:
        """Prints that a response was dropped, unless it is a late reply to a cancelled request."""
        if not any(same(stream.server_id, named) for stream in self._given_up):
            sentence = f"A response was dropped, as no open request has its id, {clip_json(named, 60)}."
            print(f"mrtr proxy: {sentence}", file=sys.stderr, flush=True)

    def _owner(self, message: JsonObject) -> _Stream | None:
        """Returns the open stream that a message of the server belongs to, if any."""
        params = as_object(message.get("params"))
        named = (
            message.get("id")
            if is_response(message)
            else as_object(params.get("_meta")).get(META_SUBSCRIPTION)
        )
        if named is not None:
            return next((stream for stream in self._streams if same(stream.server_id, named)), None)
        if "progressToken" in params:
            return next(
                (stream for stream in self._streams if same(stream.server_token, params["progressToken"])),
                None,
            )
        if any(cancels(message, stream.server_id) for stream in self._given_up):
            return None
        # Nothing says whose it is: the newest call gets it, or else the session's GET stream.
        calls = [stream for stream in reversed(self._streams) if not stream.listens]
        if len(calls) > 1 and not self._one_client:
            return None
        return next(iter(calls), None) or next(
            (stream for stream in self._streams if stream.id is ABSENT), None
        )


def _as_the_client_knows_it(message: JsonObject, stream: _Stream) -> JsonObject:
    """Puts the client's own id and progress token back into a message of the server."""
    message, part = (message | {"id": stream.id}, "result") if is_response(message) else (message, "params")
    content = as_object(message.get(part))
    if part == "params" and "progressToken" in content:
        return message | {part: content | {"progressToken": stream.token}}
    if META_SUBSCRIPTION in as_object(content.get("_meta")):
        return message | {part: content | {"_meta": content["_meta"] | {META_SUBSCRIPTION: stream.id}}}
    return message


# The HTTP side. It starts one process for 2026-07-28, and one for each legacy session.

_MOST_SESSIONS = 32
_NO_SESSION = ""


class Bridge:
    """Passes a proxy's HTTP requests to a stdio server, whose processes it starts and ends."""

    def __init__(self, server: Server) -> None:
        self._server = server
        # By session id, the one that was used longest ago first.
        self._processes: dict[str, _SharedProcess] = {}

    async def aclose(self) -> None:
        await asyncio.gather(*(process.close() for process in self._processes.values()))

    async def handle(self, request: Request, body: bytes, send: Send) -> None:
        if response := await self._respond(request, Frame("client", body), send):
            await response(request.scope, request.receive, send)

    async def _respond(self, request: Request, frame: Frame, send: Send) -> Response | None:
        """Passes one HTTP request on. Returns its response, or None if that has been streamed already."""
        session = request.headers.get("mcp-session-id", _NO_SESSION)
        begins = frame.message.get("method") == "initialize"
        if request.scope["path"].rstrip("/") != PATH:
            return PlainTextResponse(f"The server is at {PATH}.", 404)
        if request.method not in (("POST", "GET", "DELETE") if session else ("POST",)):
            return PlainTextResponse("A request without a session must be a POST.", 405, {"Allow": "POST"})
        if request.method == "POST" and not frame.message:
            return PlainTextResponse("The body must be one JSON-RPC message.", 400)
        if begins:
            session = secrets.token_urlsafe(16)
        elif session and (session not in self._processes or self._processes[session].failure):
            return PlainTextResponse("The session has ended.", 404)
        if request.method == "DELETE":
            await self._processes.pop(session).close()
            return Response()
        process = await self._process(session)
        if not await process.ready() and process.failure:
            return bad_gateway(process.failure.text)
        if request.method == "POST" and not ("id" in frame.message and "method" in frame.message):
            process.write(frame.body)
            return Response(status_code=202)
        stream = process.ask(frame) if request.method == "POST" else process.listen()
        try:
            return await _relay(stream, {"mcp-session-id": session} if begins else {}, bool(session), send)
        finally:
            # Without a session, closing the request is how a client cancels.
            process.release(stream, cancel=not session)

    async def _process(self, session: str) -> _SharedProcess:
        """Returns a session's process, which is started if need be, and ends the oldest surplus one."""
        process = self._processes.pop(session, None)
        if not process or process.failure:
            process = _SharedProcess(self._server, bool(session))
        self._processes[session] = process
        if len(self._processes) > _MOST_SESSIONS:
            await self._processes.pop(next(filter(None, self._processes))).close()
        return process


async def _relay(stream: _Stream, headers: dict[str, str], legacy: bool, send: Send) -> Response | None:
    """Returns a plain response if the reply comes first. Otherwise it streams the messages as events."""
    first = None if stream.listens and legacy else await stream.messages.get()
    if first and first.failure:
        return bad_gateway(first.text)
    if first and is_response(first.message):
        status = 200 if legacy else status_for(as_object(first.message.get("error")).get("code"))
        return Response(first.body, status, headers, "application/json")
    head = Response(
        headers=headers | {"cache-control": "no-cache"}, media_type="text/event-stream"
    ).raw_headers
    head = [(name, value) for name, value in head if name != b"content-length"]
    await send({"type": "http.response.start", "status": 200, "headers": head})
    async for frame in _until_the_reply(first, stream):
        event = b"event: message\ndata: " + frame.body.replace(b"\r", b"") + b"\n\n"
        await send({"type": "http.response.body", "body": event, "more_body": True})
    await send({"type": "http.response.body"})
    return None


async def _until_the_reply(first: Frame | None, stream: _Stream) -> AsyncIterator[Frame]:
    frame = first or await stream.messages.get()
    while not frame.failure:
        yield frame
        if is_response(frame.message):
            return
        frame = await stream.messages.get()
