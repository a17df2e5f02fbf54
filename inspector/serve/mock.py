"""A mock over HTTP and stdio."""

from collections.abc import Callable
from typing import BinaryIO

from starlette.requests import ClientDisconnect, Request
from starlette.responses import PlainTextResponse, Response
from starlette.types import ASGIApp, Receive, Scope, Send

from inspector.errors import InputError, InspectorError
from inspector.flags import with_flags
from inspector.limits import MESSAGE_BYTES
from inspector.protocol.model import Http
from inspector.serve.listening import PATH, whole_body
from inspector.serve.mock_replies.mock import Mock


def mock_app(current: Callable[[], Mock]) -> ASGIApp:
    """`current` is asked for each request, so that an edit is served at once."""

    async def respond(request: Request) -> Response:
        if request.url.path.rstrip("/") != PATH:
            return PlainTextResponse(f"The mock is at {PATH}.", 404)
        if request.method != "POST":
            return PlainTextResponse("Revision 2026-07-28 has only POST.", 405, {"Allow": "POST"})
        try:
            body = await whole_body(request)
        except (InputError, ClientDisconnect) as error:
            return PlainTextResponse(with_flags(error), 413)
        try:
            reply = current().reply(body, Http(headers=tuple(request.headers.items())))
        except InspectorError as error:
            return PlainTextResponse(with_flags(error), 503)
        if reply.notifications and reply.status == 200:
            events = (b"data: %s\n\n" % _on_one_line(each) for each in (*reply.notifications, reply.body))
            return Response(b"".join(events), media_type="text/event-stream")
        return Response(reply.body, reply.status, media_type="application/json" if reply.body else None)

    async def app(scope: Scope, receive: Receive, send: Send) -> None:
        await (await respond(Request(scope, receive)))(scope, receive, send)

    return app


def mock_on_stdio(mock: Mock, stdin: BinaryIO, stdout: BinaryIO) -> None:
    while line := stdin.readline(MESSAGE_BYTES):
        if line.strip() and (reply := mock.reply(line)).body:
            stdout.writelines(_on_one_line(each) + b"\n" for each in (*reply.notifications, reply.body))
            stdout.flush()


def _on_one_line(message: bytes) -> bytes:
    return message.replace(b"\r", b"").replace(b"\n", b"")
