"""An HTTP server that the inspector starts: its process, and its output among a session's frames."""

import asyncio
from collections.abc import AsyncGenerator
from contextlib import aclosing, suppress

from inspector.client.transports import Listener, Transport
from inspector.client.transports.addresses import checked_url
from inspector.client.transports.stdio import Stdio, wait_for_log_of
from inspector.errors import Setting, Words
from inspector.protocol.messages import Outgoing
from inspector.protocol.model import Frame, Server, failure_frame
from inspector.protocol.stderr import Crash

_POLL_SECONDS = 0.02
_CONNECT_SECONDS = 1.0
_RELEASE_SECONDS = 2.0
# A connection breaks a moment before the process is seen to have ended.
_EXIT_SECONDS = 0.5


class _LogOnlyProcess(Stdio):
    """A process whose pipes carry no messages, so that all its output is its log."""

    speaks_on_pipes = False


class HttpProcess:
    """The process behind a URL, which several sessions share. It begins to start at once."""

    def __init__(self, server: Server, seconds: float, after: "HttpProcess | None" = None) -> None:
        """Starts the process once the one that it comes `after` has gone. It then has `seconds` to listen."""
        url = checked_url(server.url)
        self._host, self._port = url.host, url.port or (443 if url.scheme == "https" else 80)
        # Each gets the output, and the failure that says how the process ended.
        self.listeners: list[Listener] = []
        # What to do about a start that failed.
        self.advice: Words = ()
        self.ended = asyncio.Event()
        self._pipes = _LogOnlyProcess(server)
        self._failure: Frame | None = None
        self._has_listened = False
        self._starting = asyncio.create_task(self._start(seconds, after))
        self._closing: asyncio.Task[None] | None = None

    @property
    def is_over(self) -> bool:
        return bool(self._failure or self._closing)

    async def started(self) -> Frame | None:
        """Waits until it accepts connections. Gives the failure if it does not."""
        await asyncio.wait([self._starting])
        if self.is_over:
            return self._failure or failure_frame("interrupted", "The inspector stopped the server.")
        return self._starting.result()

    async def close(self) -> None:
        self._closing = self._closing or asyncio.create_task(self._close())
        await asyncio.shield(self._closing)

    async def _start(self, seconds: float, after: "HttpProcess | None") -> None:
        if after:
            await after.close()
        place = f"port {self._port} of {self._host}"
        if await self._accepts():
            self._failure = failure_frame("unreachable", f"Something else already listens on {place}.")
            self.advice = (
                "Stop it, or use another port. To test what runs there, leave out ",
                Setting.START,
                ".",
            )
            return
        if failed := await self._pipes.open(self._arrived):
            self._failure = failed[-1]
            self.advice = ("Check the command and its folder. No shell runs it.",)
            return
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                while not (self._failure or await self._accepts()):
                    await asyncio.sleep(_POLL_SECONDS)
                self._has_listened = not self._failure
        if self._failure:
            self.advice = (
                "Fix the error that its output shows. The command must keep running, in the foreground.",
            )
        elif not self._has_listened:
            sentence, output = (
                f"The server did not listen on {place} within {seconds:g} s.",
                self._pipes.log_tail,
            )
            self._failure = Crash(sentence, output).frame if output else failure_frame("timeout", sentence)
            self.advice = ("Check that it serves HTTP on the URL's port. Or raise ", Setting.TIMEOUT, ".")
            await self._pipes.close()

    async def _close(self) -> None:
        self._starting.cancel()
        await asyncio.wait([self._starting])
        await self._pipes.close()
        # A child that was killed may hold the port a moment longer, and would pass for a stranger.
        with suppress(TimeoutError):
            async with asyncio.timeout(_RELEASE_SECONDS):
                while self._has_listened and await self._accepts():
                    await asyncio.sleep(_POLL_SECONDS)

    async def _accepts(self) -> bool:
        try:
            async with asyncio.timeout(_CONNECT_SECONDS):
                _, writer = await asyncio.open_connection(self._host, self._port)
        except OSError:
            return False
        writer.close()
        return True

    def _arrived(self, frame: Frame) -> None:
        if frame.failure:
            self._failure = self._failure or frame
            self.ended.set()
        # `started` reports a failure that comes before it listens.
        if self._has_listened or not frame.failure:
            for listener in list(self.listeners):
                listener(frame)


class WithProcess:
    """An HTTP transport to a started server. It adds the process's output and its end, as stdio has them."""

    def __init__(self, transport: Transport, process: HttpProcess) -> None:
        self.name, self.shared = transport.name, transport.shared
        self.takes_responses = transport.takes_responses
        self._transport, self._process = transport, process
        self._listener: Listener | None = None

    async def open(self, listener: Listener) -> list[Frame]:
        self._listener = listener
        self._process.listeners.append(listener)
        failure = await self._process.started()
        return [failure] if failure else await self._transport.open(listener)

    async def exchange(self, outgoing: Outgoing) -> AsyncGenerator[Frame, None]:
        async with aclosing(self._transport.exchange(outgoing)) as frames:
            async for frame in frames:
                if frame.failure in ("closed", "unreachable"):
                    with suppress(TimeoutError):
                        await asyncio.wait_for(self._process.ended.wait(), _EXIT_SECONDS)
                elif frame.sender == "server":
                    await wait_for_log_of(frame)
                yield frame

    async def close(self) -> None:
        if self._listener in self._process.listeners:
            self._process.listeners.remove(self._listener)
        await self._transport.close()
