"""A mock over HTTP and stdio."""

import asyncio
from collections.abc import AsyncIterator, Callable, Iterable
from contextlib import suppress
from typing import BinaryIO

from starlette.requests import ClientDisconnect, Request
from starlette.responses import PlainTextResponse, Response, StreamingResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from inspector.errors import InputError, InspectorError
from inspector.flags import with_flags
from inspector.limits import MESSAGE_BYTES
from inspector.protocol.model import Frame, Http
from inspector.protocol.wire.jsontext import as_object, same
from inspector.serve.listening import PATH, whole_body
from inspector.serve.mock_replies.mock import Mock
from inspector.serve.mock_replies.tasks import Listening


def mock_app(current: Callable[[], Mock]) -> ASGIApp:
    """`current` is asked for each request, so that an edit is served at once."""
    requested = asyncio.Condition()

    async def stream(acknowledgment: bytes, listening: Listening) -> AsyncIterator[bytes]:
        yield _events([acknowledgment])
        # The conversation may be deleted meanwhile.
        with suppress(InspectorError):
            yield _events(current().news(listening))
            while listening.tasks:
                async with requested:
                    news = await requested.wait_for(lambda: current().news(listening))
                yield _events(news)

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
        async with requested:
            requested.notify_all()
        if reply.listening:
            return StreamingResponse(stream(reply.body, reply.listening), media_type="text/event-stream")
        if reply.notifications and reply.status == 200:
            return Response(_events((*reply.notifications, reply.body)), media_type="text/event-stream")
        return Response(reply.body, reply.status, media_type="application/json" if reply.body else None)

    async def app(scope: Scope, receive: Receive, send: Send) -> None:
        await (await respond(Request(scope, receive)))(scope, receive, send)

    return app


def mock_on_stdio(mock: Mock, stdin: BinaryIO, stdout: BinaryIO) -> None:
    listenings: list[Listening] = []
    while line := stdin.readline(MESSAGE_BYTES):
        if line.strip() and (reply := mock.reply(line)).body:
            listenings += [reply.listening] if reply.listening else []
            news = (message for each in listenings for message in mock.news(each))
            stdout.writelines(
                _on_one_line(each) + b"\n" for each in (*reply.notifications, reply.body, *news)
            )
            stdout.flush()
            listenings = [each for each in listenings if each.tasks]
        elif (message := Frame("client", line).message).get("method") == "notifications/cancelled":
            cancelled = as_object(message.get("params")).get("requestId")
            listenings = [each for each in listenings if not same(each.id, cancelled)]


def _events(messages: Iterable[bytes]) -> bytes:
    return b"".join(b"data: %s\n\n" % _on_one_line(each) for each in messages)


def _on_one_line(message: bytes) -> bytes:
    return message.replace(b"\r", b"").replace(b"\n", b"")
