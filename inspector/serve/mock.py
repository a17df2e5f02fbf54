"""Serves a mock over HTTP or stdio."""

import asyncio
from collections.abc import AsyncIterator, Callable, Iterable
from contextlib import suppress
from typing import BinaryIO

from starlette.requests import ClientDisconnect, Request
from starlette.responses import PlainTextResponse, Response, StreamingResponse
from starlette.types import Receive, Scope, Send

from inspector.errors import InputError, InspectorError
from inspector.flags import with_flags
from inspector.limits import MESSAGE_BYTES
from inspector.protocol.messages import subscription_end
from inspector.protocol.model import Frame, Http
from inspector.protocol.reading import cancels
from inspector.serve.listening import PATH, Service, whole_body
from inspector.serve.mock_replies.mock import Mock
from inspector.serve.mock_replies.tasks import TaskSubscription

# How long a stopping mock waits for a client that has stopped reading.
_STOP_SECONDS = 2


def mock_app(current: Callable[[], Mock]) -> Service:
    """Returns the mock's HTTP service. It calls `current` for each request, so edits are served at once."""
    changed, stopping = asyncio.Condition(), asyncio.Event()
    responding: set[asyncio.Task[None]] = set()

    async def announce() -> None:
        async with changed:
            changed.notify_all()

    async def stream(acknowledgment: bytes, subscription: TaskSubscription) -> AsyncIterator[bytes]:
        yield _events([acknowledgment])
        # The conversation may be deleted meanwhile.
        with suppress(InspectorError):
            yield _events(current().news(subscription))
            while subscription.tasks and not stopping.is_set():
                async with changed:
                    while not ((news := current().news(subscription)) or stopping.is_set()):
                        await changed.wait()
                yield _events(news)
        if subscription.tasks:
            yield _events([subscription_end(subscription.id)])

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
        await announce()
        if reply.subscription:
            return StreamingResponse(stream(reply.body, reply.subscription), media_type="text/event-stream")
        if reply.notifications and reply.status == 200:
            return Response(_events((*reply.notifications, reply.body)), media_type="text/event-stream")
        return Response(reply.body, reply.status, media_type="application/json" if reply.body else None)

    async def app(scope: Scope, receive: Receive, send: Send) -> None:
        response = await respond(Request(scope, receive))
        sending = asyncio.create_task(response(scope, receive, send))
        responding.add(sending)
        sending.add_done_callback(responding.discard)
        await sending

    async def end_subscriptions() -> None:
        stopping.set()
        await announce()
        if responding:
            await asyncio.wait(responding, timeout=_STOP_SECONDS)

    return Service(app, end_subscriptions)


def mock_on_stdio(mock: Mock, stdin: BinaryIO, stdout: BinaryIO) -> None:
    """Serves a mock on these streams, one message a line, until the input ends."""

    def write(messages: Iterable[bytes]) -> None:
        stdout.writelines(_on_one_line(message) + b"\n" for message in messages)
        stdout.flush()

    subscriptions: list[TaskSubscription] = []
    try:
        while line := stdin.readline(MESSAGE_BYTES):
            if line.strip() and (reply := mock.reply(line)).body:
                subscriptions += [reply.subscription] if reply.subscription else []
                news = (message for subscription in subscriptions for message in mock.news(subscription))
                write((*reply.notifications, reply.body, *news))
                subscriptions = [subscription for subscription in subscriptions if subscription.tasks]
            else:
                message = Frame("client", line).message
                subscriptions = [
                    subscription for subscription in subscriptions if not cancels(message, subscription.id)
                ]
    except KeyboardInterrupt:
        write(subscription_end(subscription.id) for subscription in subscriptions if subscription.tasks)
        raise


def _events(messages: Iterable[bytes]) -> bytes:
    return b"".join(b"data: %s\n\n" % _on_one_line(message) for message in messages)


def _on_one_line(message: bytes) -> bytes:
    return message.replace(b"\r", b"").replace(b"\n", b"")
