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

# One stdio server process, and the HTTP requests that wait for its messages.

_REMEMBERED = 1000


@dataclass(eq=False)
class Stream:
    """The messages for one HTTP request. A GET has no id."""

    id: Json = ABSENT
    token: Json = ABSENT
    # What the server knows them as. They differ only while another client uses the same ones.
    own_id: Json = ABSENT
    own_token: Json = ABSENT
    listens: bool = True
    messages: asyncio.Queue[Frame] = field(default_factory=asyncio.Queue)


class SharedProcess:
    """Lets several HTTP requests use one stdio server, and gives each its own messages."""

    def __init__(self, server: Server, one_client: bool) -> None:
        self._one_client = one_client
        # Cancelled requests and ended subscriptions, for which a last message may still come.
        self._given_up: deque[Stream] = deque(maxlen=_REMEMBERED)
        self._backlog: deque[Frame] = deque(maxlen=_REMEMBERED)
        self.failure: Frame | None = None
        self._stdio = Stdio(server)
        self._streams: list[Stream] = []
        self._opening = asyncio.create_task(self._stdio.open(self._arrived))

    async def ready(self) -> bool:
        if frames := await asyncio.shield(self._opening):
            self.failure = frames[-1]
        return self.failure is None

    async def close(self) -> None:
        await self.ready()
        await self._stdio.close()

    def tell(self, body: bytes) -> None:
        self._stdio.write(body.replace(b"\r", b"").replace(b"\n", b"") + b"\n")

    def listen(self) -> Stream:
        self._open(stream := Stream())
        return stream

    def ask(self, request: Frame) -> Stream:
        message, taken = request.message, (*self._streams, *self._given_up)
        params = as_object(message.get("params"))
        token = as_object(params.get("_meta")).get("progressToken", ABSENT)
        stream = Stream(
            message["id"], token, message["id"], token, message["method"] == "subscriptions/listen"
        )
        if any(same(each.own_id, stream.id) for each in taken):
            stream.own_id = new_id()
            message = message | {"id": stream.own_id}
        if token is not ABSENT and any(same(each.own_token, token) for each in taken):
            stream.own_token = new_id()
            message = message | {
                "params": params | {"_meta": params["_meta"] | {"progressToken": stream.own_token}}
            }
        self._open(stream)
        self.tell(request.body if message is request.message else dump(message).encode())
        return stream

    def release(self, stream: Stream, cancel: bool) -> None:
        if stream in self._streams:
            self._streams.remove(stream)
            if cancel:
                self._given_up.append(stream)
                self.tell(notification("notifications/cancelled", {"requestId": stream.own_id}))

    def _open(self, stream: Stream) -> None:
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
        if ended := next(
            (each for each in self._streams if each.listens and cancels(frame.message, each.own_id)), None
        ):
            # Only stdio ends a subscription this way. Over HTTP it takes a response.
            frame = replace(frame, body=subscription_end(ended.own_id))
        if (stream := self._owner(frame.message)) is None:
            # A server may ask for roots before the client has opened its GET stream.
            if self._one_client and server_request(frame):
                self._backlog.append(frame)
            elif is_response(frame.message):
                self._tell_of_stray(frame.message.get("id"))
            return
        if not (same(stream.id, stream.own_id) and same(stream.token, stream.own_token)):
            frame = replace(frame, body=dump(_as_the_client_knows_it(frame.message, stream)).encode())
        if is_response(frame.message):
            self._streams.remove(stream)
            if stream.listens:
                self._given_up.append(stream)
        stream.messages.put_nowait(frame)

    def _tell_of_stray(self, named: Json) -> None:
        """Its client sees only silence. A late reply to a cancelled request is no fault."""
        if not any(same(each.own_id, named) for each in self._given_up):
            sentence = f"A response was dropped, as no open request has its id, {clip_json(named, 60)}."
            print(f"mrtr proxy: {sentence}", file=sys.stderr, flush=True)

    def _owner(self, message: JsonObject) -> Stream | None:
        params = as_object(message.get("params"))
        named = (
            message.get("id")
            if is_response(message)
            else as_object(params.get("_meta")).get(META_SUBSCRIPTION)
        )
        if named is not None:
            return next((each for each in self._streams if same(each.own_id, named)), None)
        if "progressToken" in params:
            return next(
                (each for each in self._streams if same(each.own_token, params["progressToken"])), None
            )
        if any(cancels(message, each.own_id) for each in self._given_up):
            return None
        # Nothing says whose it is: the newest call gets it, or else the session's GET stream.
        calls = [each for each in reversed(self._streams) if not each.listens]
        if len(calls) > 1 and not self._one_client:
            return None
        return next(iter(calls), None) or next((each for each in self._streams if each.id is ABSENT), None)


def _as_the_client_knows_it(message: JsonObject, stream: Stream) -> JsonObject:
    message, part = (message | {"id": stream.id}, "result") if is_response(message) else (message, "params")
    content = as_object(message.get(part))
    if part == "params" and "progressToken" in content:
        return message | {part: content | {"progressToken": stream.token}}
    if META_SUBSCRIPTION in as_object(content.get("_meta")):
        return message | {part: content | {"_meta": content["_meta"] | {META_SUBSCRIPTION: stream.id}}}
    return message


# Streamable HTTP in front of a stdio server: one process for 2026-07-28, and one for each legacy session.

SESSIONS = 32
_NO_SESSION = ""


class Bridge:
    """Passes a proxy's HTTP requests to a stdio server, whose processes it starts and ends."""

    def __init__(self, server: Server) -> None:
        self._server = server
        # By session id, the one that was used longest ago first.
        self._processes: dict[str, SharedProcess] = {}

    async def aclose(self) -> None:
        await asyncio.gather(*(each.close() for each in self._processes.values()))

    async def handle(self, request: Request, body: bytes, send: Send) -> None:
        if response := await self._respond(request, Frame("client", body), send):
            await response(request.scope, request.receive, send)

    async def _respond(self, request: Request, frame: Frame, send: Send) -> Response | None:
        """None when it has streamed the response itself."""
        session = request.headers.get("mcp-session-id", _NO_SESSION)
        begins = frame.message.get("method") == "initialize"
        if request.scope["path"].rstrip("/") != PATH:
            return PlainTextResponse(f"The server is at {PATH}.", 404)
        if request.method not in (("POST", "GET", "DELETE") if session else ("POST",)):
            return PlainTextResponse("Without a session there is only POST.", 405, {"Allow": "POST"})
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
            process.tell(frame.body)
            return Response(status_code=202)
        stream = process.ask(frame) if request.method == "POST" else process.listen()
        try:
            return await _relay(stream, {"mcp-session-id": session} if begins else {}, bool(session), send)
        finally:
            # Without a session, closing the request is how a client cancels.
            process.release(stream, cancel=not session)

    async def _process(self, session: str) -> SharedProcess:
        process = self._processes.pop(session, None)
        process = self._processes[session] = (
            process if process and not process.failure else SharedProcess(self._server, bool(session))
        )
        if len(self._processes) > SESSIONS:
            await self._processes.pop(next(filter(None, self._processes))).close()
        return process


async def _relay(stream: Stream, headers: dict[str, str], legacy: bool, send: Send) -> Response | None:
    first = None if stream.listens and legacy else await stream.messages.get()
    if first and first.failure:
        return bad_gateway(first.text)
    if first and is_response(first.message):
        status = 200 if legacy else status_for(as_object(first.message.get("error")).get("code"))
        return Response(first.body, status, headers, "application/json")
    head = Response(
        headers=headers | {"cache-control": "no-cache"}, media_type="text/event-stream"
    ).raw_headers
    await send(
        {
            "type": "http.response.start",
            "status": 200,
            "headers": [each for each in head if each[0] != b"content-length"],
        }
    )
    async for frame in _until_the_reply(first, stream):
        event = b"event: message\ndata: " + frame.body.replace(b"\r", b"") + b"\n\n"
        await send({"type": "http.response.body", "body": event, "more_body": True})
    await send({"type": "http.response.body"})
    return None


async def _until_the_reply(first: Frame | None, stream: Stream) -> AsyncIterator[Frame]:
    frame = first or await stream.messages.get()
    while not frame.failure:
        yield frame
        if is_response(frame.message):
            return
        frame = await stream.messages.get()
