"""The HTTP+SSE transport of revision 2024-11-05: one stream down, and a POST for each message up."""

import asyncio
from collections.abc import AsyncGenerator
from contextlib import aclosing

import httpx

from inspector.client.transports import Listener
from inspector.client.transports.http_client import HttpClient, same_origin
from inspector.protocol.messages import Outgoing
from inspector.protocol.model import Frame, Server, failure_frame


class HttpSse:
    """The transport for a server that takes no POST at its URL. All replies come down one stream."""

    name = "sse"
    shared = True
    takes_responses = True

    def __init__(self, server: Server, patience: float) -> None:
        self._http = HttpClient(server)
        self._patience = patience
        self._endpoint = self._http.url
        self._stream = self._http.request(
            "GET", self._http.url, self._http.headers((("Accept", "text/event-stream"),))
        )
        self._listening: asyncio.Task[None] | None = None

    async def open(self, listener: Listener) -> list[Frame]:
        frames: list[Frame] = []
        try:
            async with asyncio.timeout(self._patience):
                async for frame in self._stream:
                    frames.append(frame)
                    if dict(frame.event or ()).get("event") == "endpoint":
                        return [*frames, *self._use_endpoint(frame, listener)]
                    if frame.failure:
                        return frames
                    if frame.body and not frame.challenge:
                        break
        except TimeoutError:
            return [*frames, failure_frame("timeout", f"No endpoint event came in {self._patience:g} s.")]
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
