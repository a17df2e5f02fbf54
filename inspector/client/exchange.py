"""One request and everything that belongs to it, within the limits of time and size."""

import asyncio
import time

from inspector.limits import MIB, ROUND_BYTES, ROUND_FRAMES, ROUND_STDERR_BYTES, Limits
from inspector.protocol.frames import cancels, is_reply, is_response, server_request, track_asks
from inspector.protocol.messages import Outgoing
from inspector.protocol.model import Ask, Failure, Frame, failure_frame
from inspector.protocol.revisions import LISTEN


class Exchange:
    """One request in flight: it gathers the frames that belong to it until a reply, a failure or a limit."""

    def __init__(self, request: Outgoing, limits: Limits | None, is_call: bool) -> None:
        """Without limits it may last for ever, as a listening stream does."""
        self.request = request
        self.is_call = is_call
        self.over = False
        self.replied = False
        self.cancelled = False
        # The server ended this subscription by cancelling it.
        self.withdrawn = False
        # The server's own requests that wait for an answer. The clock stands still meanwhile.
        self.asks: dict[str, Ask] = {}
        self.questions: dict[str, Frame] = {}
        self.tasks: list[asyncio.Task[None]] = []
        self._misaddressed = False
        self._limits = limits
        self._frames: list[Frame] = []
        self._arrived = asyncio.Event()
        self.begin_round()

    def begin_round(self) -> None:
        self._began = self._last_frame = time.monotonic()
        self._count = self._size = self._stderr_size = 0

    def put(self, frame: Frame) -> None:
        if self.over:
            return
        if frame.stderr:
            # A flood on stderr must neither fill the round nor pass for a sign of life.
            self._stderr_size += len(frame.body)
            if self._stderr_size - len(frame.body) > ROUND_STDERR_BYTES:
                return
        else:
            self._count += 1
            self._size += len(frame.body)
            self._last_frame = time.monotonic()
        self._frames.append(frame)
        self._arrived.set()
        was_waiting = bool(self.asks)
        track_asks(self.asks, frame)
        if ask := server_request(frame):
            self.questions[ask.key] = frame
        if was_waiting and not self.asks:
            self.begin_round()
        self.replied = is_reply(frame, self.request.id)
        self._misaddressed |= frame.sender == "server" and is_response(frame.message)
        if self.replied or frame.failure:
            self.cancelled = frame.failure == "cancelled"
            self.end()
        elif self.request.method == LISTEN and cancels(frame.message, self.request.id):
            self.withdrawn = True
            self.fail("closed", "The server ended the subscription.")
        elif self._limits and (self._count >= ROUND_FRAMES or self._size > ROUND_BYTES):
            most = f"{ROUND_FRAMES:,} messages or {ROUND_BYTES // MIB} MiB"
            self.fail("limit", f"The server sent more than the limit of {most} for one request.")

    def fail(self, failure: Failure, sentence: str) -> None:
        self.put(failure_frame(failure, sentence))

    def end(self) -> None:
        self.over = True
        self._arrived.set()

    def drain(self) -> list[Frame]:
        frames, self._frames = self._frames, []
        return frames

    async def take(self) -> list[Frame]:
        """Waits for frames, and gives all that have come. It gives none only once the exchange is over."""
        while True:
            seconds = self._enforce_time_limits()
            if self._frames or self.over:
                return self.drain()
            self._arrived.clear()
            timer = asyncio.get_running_loop().call_later(seconds, self._arrived.set) if seconds else None
            try:
                await self._arrived.wait()
            finally:
                if timer:
                    timer.cancel()

    def _enforce_time_limits(self) -> float | None:
        """Gives the seconds that are left."""
        if not self._limits or self.asks:
            return None
        limits, now = self._limits, time.monotonic()
        in_all, of_silence = (
            self._began + limits.request_seconds - now,
            self._last_frame + limits.silence_seconds - now,
        )
        if in_all <= 0:
            self.fail(
                "timeout", f"The request took more than the limit of {limits.request_seconds:g} s in all."
            )
        elif of_silence <= 0:
            what = "No response with the request's id came" if self._misaddressed else "The server was silent"
            self.fail("timeout", f"{what} for the limit of {limits.silence_seconds:g} s.")
        return min(in_all, of_silence)
