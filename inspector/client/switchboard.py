"""Masks and logs every frame of a connection, and hands it to the request that it belongs to."""

import asyncio
import time
from collections import deque
from collections.abc import AsyncGenerator, Callable, Coroutine, Iterable
from contextlib import aclosing
from dataclasses import dataclass

from inspector.client.transports import Listener, Transport
from inspector.limits import (
    MIB,
    ROUND_BYTES,
    ROUND_FRAMES,
    ROUND_STDERR_BYTES,
    TRAFFIC_BYTES,
    TRAFFIC_FRAMES,
    Limits,
)
from inspector.protocol.messages import Outgoing
from inspector.protocol.model import Ask, Bearer, Failure, Frame, failure_frame
from inspector.protocol.reading import (
    cancels,
    is_reply,
    is_response,
    request_key,
    server_request,
    track_asks,
    unbatched,
)
from inspector.protocol.revisions import LISTEN, META_SUBSCRIPTION
from inspector.protocol.tasks import named_by
from inspector.protocol.wire.jsontext import ABSENT, Json, as_object, as_text, same
from inspector.secrets.masking import Masker
from inspector.secrets.search import labels_within


class Traffic:
    """The latest frames to and from one server, across its connections, for the Traffic page.

    They are kept in memory only. Past the limits, the oldest frames go.
    """

    def __init__(self, keeps: bool = True) -> None:
        self._keeps = keeps
        # Oldest first, each with its number.
        self.frames: deque[tuple[int, Frame]] = deque()
        self.count = 0
        self._size = 0

    def add(self, frame: Frame) -> None:
        if not self._keeps:
            return
        self.count += 1
        self.frames.append((self.count, frame))
        self._size += len(frame.body)
        while len(self.frames) > TRAFFIC_FRAMES or (self._size > TRAFFIC_BYTES and len(self.frames) > 1):
            self._size -= len(self.frames.popleft()[1].body)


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
        """Starts the limits on time and size afresh."""
        self._began = self._last_frame = time.monotonic()
        self._count = self._size = self._stderr_size = 0

    def put(self, frame: Frame) -> None:
        """Adds a frame, and ends the exchange if that is the reply or a failure, or passes a limit."""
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
        """Takes the frames that have come, without waiting."""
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
        """Fails the exchange if its time is up. Returns the seconds left, or None while no limit applies."""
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


_CLOSING_SECONDS = 1.0
_REMEMBERED = 200
_UNANSWERABLE = (
    "The server sent a request of its own, which this revision forbids a client to answer over HTTP. "
    "It has to ask through inputRequests."
)


@dataclass(frozen=True)
class Unsent:
    """A message whose frame can be recorded before it goes."""

    frame: Frame
    outgoing: Outgoing
    rest: AsyncGenerator[Frame, None]


class Switchboard:
    """Stands between a session and its transport: masks and logs each frame, and finds its exchange."""

    def __init__(
        self,
        transport: Transport,
        masker: Masker,
        traffic: Traffic,
        on_stray_ask: Callable[[Ask], None],
        bearer: Bearer | None = None,
    ) -> None:
        self.transport = transport
        self._masker = masker
        self._bearer = bearer
        self._masked: object = ((), ())
        # Why the connection is over, once it is.
        self.failure: Frame | None = None
        self.lists_changed = asyncio.Event()
        # Each gets every notification, and the failure that ends the connection.
        self.listeners: list[Listener] = []
        # The labels of marks that the server itself wrote, as a mock of a redacted trace does.
        self.marks_of_server: set[str] = set()
        self._traffic = traffic
        self._on_stray_ask = on_stray_ask
        self._open: list[Exchange] = []
        # The ids of past requests, without and with a reply. What comes late for them is no call's fault.
        self._given_up: deque[Json] = deque(maxlen=_REMEMBERED)
        self._ended: deque[Json] = deque(maxlen=_REMEMBERED)
        # Questions of core tasks that came while no request waited for their task.
        self._early: deque[Frame] = deque(maxlen=_REMEMBERED)
        self._tasks: set[asyncio.Task[None]] = set()
        self._closed = False

    @property
    def masker(self) -> Masker:
        """The masker, brought up to date with every token that the sign-in has had so far."""
        if self._bearer and (secrets := self._bearer.secrets()) != self._masked:
            self._masker, self._masked = self._masker.plus(*secrets), secrets
        return self._masker

    def also_hide(self, secrets: Iterable[tuple[str, str]]) -> None:
        self._masker = self._masker.plus(secrets)

    async def open(self) -> list[Frame]:
        return [self._logged(frame) for frame in await self.transport.open(self._arrived)]

    async def close(self) -> None:
        self._closed = True
        self.announce(failure_frame("closed", "The connection was closed."))
        if self._tasks:
            # Cancellations and last replies are still on their way.
            await asyncio.wait(self._tasks, timeout=_CLOSING_SECONDS)
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)
        await self.transport.close()

    @property
    def exchanges(self) -> list[Exchange]:
        return list(self._open)

    async def prepare(self, outgoing: Outgoing) -> Unsent:
        """Has the transport make a message's frame, without sending it yet."""
        frames = self.transport.exchange(outgoing)
        # First, as it may bring a token that the masker has yet to learn.
        frame = await anext(frames)
        return Unsent(self.masker.hide_frame(frame), outgoing, frames)

    def send(self, unsent: Unsent, exchange: Exchange) -> None:
        if self.failure or self._closed:
            exchange.put(self.failure or failure_frame("closed", "The connection was closed."))
            return
        if exchange not in self._open:
            self._open.append(exchange)
        self._traffic.add(unsent.frame)
        exchange.tasks.append(self._spawn(self._pump(unsent, exchange)))
        if task_id := unsent.outgoing.task_id:
            for question in [early for early in self._early if named_by(early.message) == task_id]:
                self._early.remove(question)
                exchange.put(question)

    def announce(self, frame: Frame) -> None:
        for listener in list(self.listeners):
            listener(frame)

    def tell(self, outgoing: Outgoing) -> None:
        """Sends a message that nobody waits for."""

        async def deliver() -> None:
            async with aclosing(self.transport.exchange(outgoing)) as frames:
                async for frame in frames:
                    self._logged(frame)

        if not (self.failure or self._closed):
            self._spawn(deliver())

    def release(self, exchange: Exchange) -> bool:
        """Ends an exchange and stops routing frames to it. Says whether it was still open."""
        exchange.end()
        if not exchange.replied:
            for task in exchange.tasks:
                task.cancel()
        if was_open := exchange in self._open:
            (self._ended if exchange.replied else self._given_up).append(exchange.request.id)
        self._open = [other for other in self._open if other is not exchange]
        return was_open

    def pass_on(self, question: Frame) -> None:
        """Finds another call for a question that was guessed to be for a call which has ended without it."""
        self._hand_over(question, self._owner(question))

    def _spawn(self, work: Coroutine[None, None, None]) -> asyncio.Task[None]:
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        return task

    async def _pump(self, unsent: Unsent, exchange: Exchange) -> None:
        """Sends a message, and routes the frames that come back on the same request."""
        try:
            async with aclosing(unsent.rest) as frames:
                async for frame in frames:
                    self._arrived(frame, exchange)
                    if exchange.over and not exchange.replied:
                        return
        except Exception as error:
            # Otherwise the round would wait out its time limit, and blame the server's silence.
            exchange.fail("closed", f"The inspector could not read the response: {type(error).__name__}.")
            raise
        comes_elsewhere = self.transport.shared and unsent.outgoing.awaits_reply
        if unsent.outgoing is exchange.request and not comes_elsewhere:
            exchange.end()

    def _logged(self, frame: Frame) -> Frame:
        if frame.sender == "server":
            self.marks_of_server |= labels_within(frame.body.decode("latin-1"))
        self._traffic.add(hidden := self.masker.hide_frame(frame))
        return hidden

    def _arrived(self, frame: Frame, exchange: Exchange | None = None) -> None:
        """Masks, logs and routes a frame. `exchange` is the request that it came on, if there is one."""
        frame = self._logged(frame)
        if frame.failure and exchange is None:
            self.failure = frame
            self.announce(frame)
            for waiting in self._open:
                waiting.put(frame)
            return
        # Where each reply must be one object, an array is kept whole, so that it shows as no response.
        may_be_batch = frame.sender == "server" and self.transport.takes_responses
        for single in unbatched(frame) if may_be_batch else [frame]:
            self._hand_over(single, exchange or self._owner(single))

    def _hand_over(self, frame: Frame, exchange: Exchange | None) -> None:
        """Gives a frame to its exchange and the listeners. A question for no call is answered at once."""
        ask = server_request(frame)
        if frame.sender == "server" and "method" in frame.message and not ask:
            self.announce(frame)
        if (
            frame.sender == "server"
            and self.transport.takes_responses
            and (task_id := named_by(frame.message))
        ):
            awaiting = next(
                (
                    exchange
                    for exchange in self._open
                    if exchange.request.task_id == task_id and not exchange.over
                ),
                None,
            )
            if ask and not awaiting:
                self._early.append(frame)
                return
            exchange = awaiting or exchange
        if ask and exchange and not self.transport.takes_responses:
            exchange.put(frame)
            exchange.asks.clear()
            if ask.method != "ping":
                exchange.fail("closed", _UNANSWERABLE)
            return
        if ask and (ask.method == "ping" or not (exchange and exchange.is_call and not exchange.over)):
            self._on_stray_ask(ask)
            return
        if as_text(frame.message.get("method")).endswith("/list_changed"):
            self.lists_changed.set()
        if exchange:
            exchange.put(frame)

    def _owner(self, frame: Frame) -> Exchange | None:
        """Returns the exchange that a frame from a shared channel belongs to.

        Such a channel does not say which request a question or a log line is for, so for those it guesses.
        """
        if frame.http or not frame.body:
            return None
        live = [exchange for exchange in reversed(self._open) if not exchange.over]
        asking = [exchange for exchange in live if exchange.request.method != "subscriptions/listen"]
        # Calls come before other requests, and running calls before those that wait for a person.
        likeliest = min(
            asking, key=lambda exchange: (not exchange.is_call, bool(exchange.asks)), default=None
        )
        if is_response(frame.message):
            named = frame.message.get("id", ABSENT)
            # One that names no request of ours is for a message that was broken on purpose, if there is one.
            exact = (exchange for exchange in live if same(exchange.request.id, named))
            others = (exchange for exchange in asking if is_reply(frame, exchange.request.id))
            owner = next(exact, None) or min(
                others, key=lambda exchange: exchange.request.id is not ABSENT, default=None
            )
            return owner or (None if self._is_late(named) else likeliest)
        params = as_object(frame.message.get("params"))
        named = params.get("progressToken", as_object(params.get("_meta")).get(META_SUBSCRIPTION, ABSENT))
        if named is not ABSENT:
            owner = next((exchange for exchange in live if same(exchange.request.id, named)), None)
            return owner or (None if self._is_late(named, *self._ended) else likeliest)
        if frame.message.get("method") == "notifications/cancelled":
            cancelled = params.get("requestId")
            asker = (exchange for exchange in live if request_key(cancelled) in exchange.asks)
            owner = next(asker, None) or next(
                (exchange for exchange in live if same(exchange.request.id, cancelled)), None
            )
            return owner or (None if self._is_late(cancelled, *self._ended) else likeliest)
        return likeliest

    def _is_late(self, named: Json, *answered: Json) -> bool:
        """Says whether an id is that of a request which is over or was given up, or is among `answered`."""
        over = (exchange.request.id for exchange in self._open if exchange.over)
        return any(same(named, request_id) for request_id in (*over, *self._given_up, *answered))
