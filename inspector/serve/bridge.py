"""Streamable HTTP in front of a stdio server: one process for 2026-07-28, and one for each legacy session.

An id or a progress token is replaced only while another client uses the same one. Past 32 legacy sessions,
the one that was used longest ago ends. A log message that names no request is dropped while several calls
share the process, and so is a response whose id no open request has.
"""

import asyncio
import secrets
from collections.abc import AsyncIterator

from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response
from starlette.types import Send

from inspector.protocol.frames import is_response
from inspector.protocol.model import Frame, Server
from inspector.protocol.revisions import status_for
from inspector.protocol.wire.jsontext import as_object
from inspector.serve.listening import PATH, bad_gateway
from inspector.serve.shared_process import SharedProcess, Stream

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
