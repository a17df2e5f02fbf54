"""Streamable HTTP as revision 2026-07-28 has it: one POST for each message, and nothing in between."""

import asyncio
from collections.abc import AsyncGenerator
from contextlib import aclosing, suppress

from inspector.client.transports import Listener
from inspector.client.transports.http_client import HttpClient
from inspector.protocol.frames import holds_reply
from inspector.protocol.messages import Outgoing
from inspector.protocol.model import Frame, Headers, Server, failure_frame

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
        """Closing the generator early closes the response, which cancels the request."""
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
