"""Gathers what all watchers saw in each round."""

import asyncio
from collections import defaultdict
from collections.abc import Awaitable, Callable, Mapping, Sequence
from itertools import islice
from typing import Protocol

from inspector.client.changes.files import Files
from inspector.client.changes.probes import Probe, named_probe, plain_readers
from inspector.client.changes.readings import is_same_change
from inspector.client.session import Session
from inspector.protocol.catalog import catalog
from inspector.protocol.model import LESSON_PREFIX, Call, DataChange, Draft, Observation, Round, Server
from inspector.protocol.model.changes import WatcherKind
from inspector.protocol.reading import outcome

# Long enough for a clock that counts seconds to tick.
REST_SECONDS = 1.05
_MOST_READERS = 16
_NOTHING_TO_WATCH = (
    "Nothing can be watched: the server has no read-only tool or resource, and the inspector did not start "
    "it. Have the inspector start it, name a probe, or switch spans on."
)


class Watcher(Protocol):
    """One way to see a server's data change."""

    kind: WatcherKind
    name: str
    # Why it sees nothing, and what would help. It is empty while it works.
    note: str

    async def begin(self, session: Session) -> None:
        """Forgets all that has happened so far."""

    async def learn_noise(self, session: Session) -> None:
        """Takes what has changed since `begin` as noise, and leaves out changes to those
        places from now on.
        """

    async def changes(self, session: Session, round: Round) -> list[DataChange]:
        """Gives what has happened since `begin`, or since the round before."""


class Watch:
    """All the watchers of one server. Rounds must be sent one at a time, or their changes cannot be told
    apart.
    """

    def __init__(self, watchers: Sequence[Watcher] = ()) -> None:
        self.watchers = list(watchers)
        # Readers and probes send requests, which may leave marks of their own in the server's files. The
        # other watchers are passive.
        self._readers = [watcher for watcher in watchers if watcher.kind in ("reader", "lookup", "probe")]
        self._passive = [watcher for watcher in watchers if watcher not in self._readers]
        # The session on which the readers were last read, unless something may have happened since.
        self._current: Session | None = None
        # Nobody else uses the server, so its data stays as it is between two calls.
        self.is_alone = False
        # By the target of a change: the names of the readers that show it.
        self.shown_by = defaultdict[str, set[str]](set)
        # The readers that have shown a change which no other watcher did.
        self._needed = set[Watcher]()
        self._aimed: list[Probe] = []
        self._latest = ""
        self._knows_noise = False
        self._reading: asyncio.Task[None] | None = None

    @classmethod
    def of(
        cls,
        session: Session,
        probe: Probe | None = None,
        readers: Sequence[Call] | None = None,
        lookups: Mapping[str, Call] | None = None,
    ) -> "Watch":
        """Makes a watch with every watcher that this server allows.

        A probe takes the place of its readers.
        """
        server, offered = session.server, catalog(session.connection)
        probe = probe or named_probe(server.effects, server.effects_command, offered)
        plain = plain_readers(offered)
        calls = (plain if readers is None else readers)[:_MOST_READERS]
        own = [Probe(call, lookup="" if call in plain else call.target) for call in calls]
        aimed = [Probe(call, lookup=name) for name, call in islice((lookups or {}).items(), _MOST_READERS)]
        watchers: list[Watcher] = [probe] if probe else [*own, *aimed]
        if session.folder:
            watchers.append(Files())
        if server.spans:
            # Protobuf is slow to import.
            from inspector.client.changes.spans import Spans

            watchers.append(Spans(server))
        watch = cls(watchers)
        watch._aimed = [] if probe else aimed
        return watch

    def aim(self, calls: Mapping[str, Call]) -> None:
        """Points the lookups at the records that the next rounds are about. Those not in `calls` read
        nothing.
        """
        for lookup in self._aimed:
            lookup.aim(calls.get(lookup.name))

    @property
    def names(self) -> list[str]:
        """Names all that is being watched."""
        return list(dict.fromkeys(watcher.name for watcher in self.watchers if not watcher.note))

    @property
    def notes(self) -> tuple[str, ...]:
        """The reasons why watchers see nothing, each with what would help."""
        notes = dict.fromkeys(watcher.note for watcher in self.watchers if watcher.note)
        return tuple(notes) if self.watchers else (_NOTHING_TO_WATCH,)

    def prepare(self, session: Session) -> None:
        """Starts to learn what changes by itself. `begin` waits for that."""
        if not self._knows_noise:
            self._knows_noise, self._reading = True, asyncio.create_task(self._learn_noise(session))

    async def begin(self, session: Session, draft: Draft | None = None) -> None:
        """Gets ready for the next round. An answer to the round just watched does not read the data again."""
        self.prepare(session)
        await self.settled()
        follows = draft and draft.parent and draft.parent.id == self._latest
        is_current = self._current is session
        if not (is_current and (follows or self.is_alone)):
            await asyncio.gather(*(watcher.begin(session) for watcher in self._readers))
        elif stale := [lookup for lookup in self._aimed if lookup.is_stale and lookup in self._readers]:
            await asyncio.gather(*(lookup.begin(session) for lookup in stale))
        if not (is_current and self.is_alone):
            await asyncio.gather(*(watcher.begin(session) for watcher in self._passive))
        self._current = session

    def lose_track(self) -> None:
        """Notes that the data may have changed while nobody watched."""
        self._current = None

    def look(self, session: Session, round: Round, deliver: Callable[[Observation], Awaitable[None]]) -> None:
        """Starts to read what the round changed, so that nothing but the next round has to wait for that."""

        async def read() -> None:
            await deliver(await self.observe(session, round))

        self._latest, self._reading = round.id, asyncio.create_task(read())

    async def observe(self, session: Session, round: Round) -> Observation:
        """Gives what has changed since `begin`. A server that has hung or died is not asked."""
        is_lost = outcome(round).lost or session.failure
        if is_lost:
            self.lose_track()
        groups = [self._passive] if is_lost else [self._passive, self._readers]
        seen: list[DataChange] = []
        for group in groups:
            found = await asyncio.gather(*(watcher.changes(session, round) for watcher in group))
            for watcher, changes in zip(group, found, strict=True):
                seen += self._without_copies(watcher, changes, seen) if watcher in self._readers else changes
        kinds = dict.fromkeys(watcher.kind for group in groups for watcher in group if not watcher.note)
        # Ignored changes are dropped only now, so that a reader's copy of one is dropped with it.
        seen = [change for change in seen if not change.is_among(session.server.ignored_changes)]
        return Observation(tuple(kinds), tuple(seen), self.notes).hiding(session.masker.hide_text)

    def _without_copies(
        self, watcher: Watcher, changes: list[DataChange], seen: list[DataChange]
    ) -> list[DataChange]:
        """Leaves out what a reader shows of a change that another watcher has seen already."""
        own = []
        for change in changes:
            if original := next((other for other in seen if is_same_change(change, other)), None):
                self.shown_by[original.target].add(watcher.name)
            else:
                own.append(change)
                self.shown_by[change.target].add(watcher.name)
                self._needed.add(watcher)
        return own

    def drop_needless_readers(self) -> None:
        """Stops reading what has only shown the changes of other watchers, as each reading takes a request.

        Call it once every tool has done its work. A reader that has shown nothing may yet show a bug, so it
        stays, unless the files hold the data.
        """
        active = set[str]().union(*self.shown_by.values())
        is_all_in_files = bool(active) and not self._needed
        self._readers = [
            watcher
            for watcher in self._readers
            if watcher in self._needed
            or watcher.kind == "probe"
            or not (is_all_in_files or watcher.name in active or (active and watcher.kind == "lookup"))
        ]

    def is_reading(self, round: Round) -> bool:
        """Tells whether this round's changes are being read now."""
        return round.id == self._latest and bool(self._reading and not self._reading.done())

    async def settled(self) -> None:
        """Waits until no reading is under way."""
        if reading := self._reading:
            try:
                await asyncio.shield(reading)
            finally:
                self._reading = None if reading.done() and self._reading is reading else self._reading

    async def close(self) -> None:
        if self._reading:
            self._reading.cancel()
            await asyncio.gather(self._reading, return_exceptions=True)

    async def _learn_noise(self, session: Session) -> None:
        """Reads the data twice, a second apart, so that each watcher learns what changes by itself."""
        if not self.watchers:
            return
        await asyncio.gather(*(watcher.begin(session) for watcher in self.watchers))
        # If the server logs each request, this makes that log count as noise.
        await session.ask(Call("tools/list", {}))
        # A lesson's data never changes by itself, and its server starts anew on every save.
        if not session.server.id.startswith(LESSON_PREFIX):
            await asyncio.sleep(REST_SECONDS)
        for group in (self._readers, self._passive):
            await asyncio.gather(*(watcher.learn_noise(session) for watcher in group))
        self._current = session


def is_watched(server: Server) -> bool:
    """Tells whether the server's settings ask for each round's changes."""
    return bool(server.changes or server.spans or server.effects or server.effects_command)


def own_watch(session: Session, is_wanted: bool = False) -> Watch | None:
    """Gives the session's watch, if the caller or the server's settings want one."""
    if not (is_wanted or is_watched(session.server)):
        return None
    session.watch = session.watch or Watch.of(session)
    return session.watch
