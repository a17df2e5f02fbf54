"""The Streamable HTTP transport."""

import asyncio
from collections.abc import AsyncGenerator
from contextlib import aclosing, suppress

from inspector.model import Frame, Server, failure_frame
from inspector.protocol.messages import Outgoing
from inspector.protocol.reading import is_reply
from inspector.transports.http_client import HttpClient, is_event_stream

_CONTENT_HEADERS = (("Content-Type", "application/json"), ("Accept", "application/json, text/event-stream"))
_DRAIN_SECONDS = 0.05


class StreamableHttp:
    name = "http"

    def __init__(self, server: Server) -> None:
        self._http = HttpClient(server)

    async def close(self) -> None:
        await self._http.close()

    async def exchange(self, outgoing: Outgoing) -> AsyncGenerator[Frame, None]:
        headers = self._http.headers((*_CONTENT_HEADERS, *outgoing.headers), outgoing.header_edits)
        streaming = False
        async with aclosing(self._http.request("POST", self._http.url, headers, outgoing.body)) as frames:
            async for frame in frames:
                yield frame
                if frame.failure:
                    return
                if is_reply(frame, outgoing.id):
                    await _drain(frames)
                    return
                streaming = is_event_stream(frame.http) if frame.http else streaming
        if streaming:
            yield failure_frame("closed", "The stream ended with no response.")


async def _drain(frames: AsyncGenerator[Frame, None]) -> None:
    """Lets the response end by itself, which keeps the connection and is not mistaken for a cancel."""
    with suppress(TimeoutError):
        async with asyncio.timeout(_DRAIN_SECONDS):
            async for _ in frames:
                pass
