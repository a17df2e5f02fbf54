"""Watches resources and lists: by `subscriptions/listen`, or by the methods of the legacy revisions."""

import asyncio
from collections import deque
from collections.abc import Sequence
from contextlib import ExitStack
from datetime import datetime

from inspector.client.lists import read_lists
from inspector.client.session import Session
from inspector.client.switchboard import Exchange
from inspector.errors import InputError, InspectorError
from inspector.limits import TRAFFIC_BYTES, Limits
from inspector.protocol.catalog import catalog
from inspector.protocol.model import Call, Frame, failure_frame, now
from inspector.protocol.reading import Outcome, outcome_of
from inspector.protocol.revisions import ACKNOWLEDGED, LEGACY, LISTEN
from inspector.protocol.updates import LISTS, RESOURCE, Update, definitions, list_update, resource_update
from inspector.protocol.wire.jsontext import JsonObject, as_list, as_object, as_text, dump

_KEPT = 200
# A server that announces a change at each read must not keep the inspector spinning.
_DEBOUNCE_SECONDS = 0.05
_FOR_LEAVING = Limits(silence_seconds=2)
_LIST_OF = {f"notifications/{name}/list_changed": name for name in LISTS}


class Subscription:
    """One watch on a session. It reads again whatever the server says has changed. `subscribe` makes one."""

    def __init__(self, session: Session, resources: Sequence[str], lists: Sequence[str]) -> None:
        # What the server agreed to, and a sentence on each thing that it did not.
        self.resources: list[str] = []
        self.lists: list[str] = []
        self.refusals: list[str] = []
        # The latest updates that nobody has taken, oldest first, each with its number and size.
        self.kept: deque[tuple[int, Update, int]] = deque()
        self.count = 0
        # Why the watch is over, once it is, and whether it broke without either side ending it.
        self.ending = ""
        self.broke = False
        self._stopped = False
        self._wanted = list(dict.fromkeys(resources)), list(dict.fromkeys(lists))
        self._session = session
        self._subscribed = session.subscribed
        self._listed = {name: definitions(catalog(session.connection), name) for name in LISTS}
        # Announcements that come before the last one is read count as one.
        self._unread: dict[tuple[str, str], datetime] = {}
        self._heard, self._told = asyncio.Event(), asyncio.Event()
        self._open = ExitStack()
        self._reading: asyncio.Task[None] | None = None

    async def next(self) -> Update | None:
        """Waits for an update. None means that the watch is over."""
        while not self.kept and self._reading and not self._reading.done():
            self._told.clear()
            await self._told.wait()
        return self.kept.popleft()[1] if self.kept else None

    async def close(self) -> None:
        self._stopped = True
        self._end("You stopped watching.")
        if self._reading:
            self._reading.cancel()
            await asyncio.wait([self._reading])
        if self._session.connection.revision in LEGACY and self._subscribed is self._session.subscribed:
            mine, self._subscribed = self._subscribed, self._subscribed.copy()
            mine.subtract(self.resources)
            for uri in (uri for uri in self.resources if not mine[uri]):
                await self._session.ask(Call("resources/unsubscribe", {"uri": uri}), _FOR_LEAVING)

    async def resume(self, session: Session) -> None:
        """Subscribes to the same things on a new session, unless the user has stopped the watch.

        `ending` says why, if that fails.
        """
        # A legacy session that was renewed has forgotten its subscriptions, as a new one has.
        if self._stopped or session.subscribed is self._subscribed:
            return
        self._end("The server was connected again.", broke=True)
        self._session, self._subscribed = session, session.subscribed
        if self._reading:
            self._reading.cancel()
            await asyncio.wait([self._reading])
        self.ending, self.broke, self.refusals = "", False, []
        try:
            await self.open()
        except InspectorError as error:
            self._end(str(error), broke=True)
        if self._stopped or self.ending:
            self._end("You stopped watching.")
            return
        # Nobody announces what changed meanwhile, but the new session has read the lists.
        for name in self.lists:
            if definitions(catalog(session.connection), name) != self._listed[name]:
                self._unread.setdefault((name, ""), now())
                self._heard.set()

    async def open(self) -> None:
        (resources, named), is_legacy = self._wanted, self._session.connection.revision in LEGACY
        await (self._subscribe if is_legacy else self._listen)(
            resources, named if resources or named else LISTS
        )
        self.refusals += (
            f"The server does not announce changes to its {name}." for name in named if name not in self.lists
        )
        if not (self.resources or self.lists):
            raise InputError(" ".join(self.refusals) or "The server announces no changes to its lists.")
        self._reading = asyncio.create_task(self._read())
        self._reading.add_done_callback(lambda _: self._told.set())

    async def _subscribe(self, resources: Sequence[str], lists: Sequence[str]) -> None:
        """Subscribes as the legacy revisions do, with `resources/subscribe`.

        Many servers announce changes to a list without declaring that they do, so having the list is enough.
        """
        self.lists = [name for name in lists if name in catalog(self._session.connection).capabilities]
        self.resources = list(resources)
        self._subscribed.update(resources)
        self._open.enter_context(self._session.listening(self._hear))
        for uri in resources:
            got = outcome_of(await self._session.ask(Call("resources/subscribe", {"uri": uri})))
            if got.status != "complete":
                self.resources.remove(uri)
                self._subscribed[uri] -= 1
                self.refusals.append(f"The server refused resources/subscribe for {uri}: {_reason(got)}")
            if self._subscribed is not self._session.subscribed:
                raise InputError("The session had expired, and a new one has begun. Watch again.")

    async def _listen(self, resources: Sequence[str], lists: Sequence[str]) -> None:
        """Subscribes with `subscriptions/listen`, and notes what the server agreed to."""
        wanted: JsonObject = {f"{name}ListChanged": True for name in lists}
        wanted |= {"resourceSubscriptions": list(resources)} if resources else {}
        exchange = await self._session.begin(Call(LISTEN, {"notifications": wanted}), None)
        self._open.callback(self._session.finish, exchange)
        frames = await _until_acknowledged(exchange, self._session.limits.silence_seconds)
        agreed = as_object(as_object(frames[0].message.get("params")).get("notifications"))
        self.lists = [name for name in lists if agreed.get(f"{name}ListChanged") is True]
        given = {self._session.restore(as_text(uri)) for uri in as_list(agreed.get("resourceSubscriptions"))}
        self.resources = [uri for uri in resources if self._session.restore(uri) in given]
        self.refusals += (
            f"The server did not agree to watch {uri}." for uri in resources if uri not in self.resources
        )
        self._open.callback(asyncio.create_task(self._follow(exchange, frames)).cancel)

    async def _follow(self, exchange: Exchange, frames: list[Frame]) -> None:
        while frames:
            for frame in (frame for frame in frames if not frame.failure):
                self._hear(frame)
            last, frames = frames[-1], await exchange.take()
        error = as_object(last.message.get("error"))
        sentence = f"The server ended the subscription. {as_text(error.get('message'))}"
        in_order = exchange.withdrawn or (exchange.replied and not error)
        self._end(last.text if last.failure else sentence.strip(), broke=not in_order)

    def _hear(self, frame: Frame) -> None:
        """Notes what a notification says has changed, for `_read` to fetch."""
        method, uri = (
            as_text(frame.message.get("method")),
            as_text(as_object(frame.message.get("params")).get("uri")),
        )
        if frame.failure:
            self._end(frame.text, broke=True)
        elif len(self._unread) >= _KEPT:
            return
        elif _LIST_OF.get(method) in self.lists:
            self._unread.setdefault((_LIST_OF[method], ""), frame.at)
        elif method == "notifications/resources/updated" and uri and self._covers(uri):
            self._unread.setdefault((RESOURCE, uri), frame.at)
        self._heard.set()

    def _covers(self, uri: str) -> bool:
        """Says whether a URI is watched, or is part of what is, such as a file in a watched folder."""
        changed = self._session.restore(uri)
        return any(
            changed.startswith(watched)
            and (not watched[-1].isalnum() or not changed[len(watched) :][:1].isalnum())
            for watched in map(self._session.restore, self.resources)
        )

    def _end(self, sentence: str, broke: bool = False) -> None:
        if not self.ending:
            self.ending, self.broke = sentence, broke
        self._open.close()
        self._heard.set()

    async def _read(self) -> None:
        """Reads each resource or list that has changed, until the watch ends."""
        while self._unread or not self.ending:
            await self._heard.wait()
            self._heard.clear()
            for kind, uri in list(self._unread):
                self._keep(await self._update(kind, uri, self._unread.pop((kind, uri))))
            await asyncio.sleep(_DEBOUNCE_SECONDS)

    async def _update(self, kind: str, uri: str, at: datetime) -> Update:
        if kind == RESOURCE:
            return resource_update(
                uri, at, outcome_of(await self._session.ask(Call("resources/read", {"uri": uri})))
            )
        offered = catalog(await read_lists(self._session))
        update = list_update(kind, at, self._listed[kind], offered)
        if not update.problem:
            self._listed[kind] = definitions(offered, kind)
        return update

    def _keep(self, update: Update) -> None:
        """Queues an update for `next`. Past the limits, the oldest updates go."""
        self.count += 1
        self.kept.append((self.count, update, len(dump(list(update.contents)))))
        while len(self.kept) > _KEPT or (
            len(self.kept) > 1 and sum(size for *_, size in self.kept) > TRAFFIC_BYTES
        ):
            self.kept.popleft()
        self._told.set()


async def subscribe(session: Session, resources: Sequence[str], lists: Sequence[str]) -> Subscription:
    """Starts a watch, which the caller must close.

    Given nothing to watch, it watches every list that it can.
    """
    if unknown := [name for name in lists if name not in LISTS]:
        raise InputError(f"There is no list “{unknown[0]}”. The lists are {', '.join(LISTS)}.")
    if not all(resources):
        raise InputError("A resource's URI cannot be empty.")
    subscription = Subscription(session, resources, lists)
    try:
        await subscription.open()
    except BaseException:
        await subscription.close()
        raise
    return subscription


async def _until_acknowledged(exchange: Exchange, seconds: float) -> list[Frame]:
    """Gives the frames from the acknowledgment on."""
    frames: list[Frame] = []
    try:
        async with asyncio.timeout(seconds):
            while taken := await exchange.take():
                for at, frame in enumerate(taken):
                    if frame.message.get("method") == ACKNOWLEDGED:
                        return taken[at:]
                frames = (frames + taken)[:_KEPT]
    except TimeoutError:
        frames.append(failure_frame("timeout", f"No acknowledgment came within {seconds:g} s."))
    raise InputError(f"{LISTEN} failed: {_reason(outcome_of(frames))}")


def _reason(got: Outcome) -> str:
    return as_text(got.error.get("message")) or got.problem or "It was not acknowledged."
