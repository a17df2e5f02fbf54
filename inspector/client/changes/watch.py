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


class Source(Protocol):
    """One way to see a server's data change."""

    kind: WatcherKind
    name: str
    # Why it sees nothing, and what would help. It is empty while it works.
    note: str

    async def begin(self, session: Session) -> None:
        """Forgets all that has happened so far."""

    async def rest(self, session: Session) -> None:
        """Takes what has changed since `begin` as changing by itself, and leaves its like out from now on."""

    async def changes(self, session: Session, round: Round) -> list[DataChange]:
        """Gives what has happened since `begin`, or since the round before."""


class Watch:
    """Watches one server. Rounds must be sent one at a time, or their changes cannot be told apart."""

    def __init__(self, sources: Sequence[Source] = ()) -> None:
        self.sources = list(sources)
        # Readers and probes take requests, which may leave traces of their own in the files.
        self._readers = [source for source in sources if source.kind in ("reader", "lookup", "probe")]
        self._silent = [source for source in sources if source not in self._readers]
        # The session on which the readers were last read, unless something may have happened since.
        self._current: Session | None = None
        # Nobody else uses the server, so its data stays as it is between two calls.
        self.is_alone = False
        # By the target of a change: the names of the readers that show it.
        self.shown_by = defaultdict[str, set[str]](set)
        # The readers that have shown a change which no other source did.
        self._needed = set[Source]()
        self._aimed: list[Probe] = []
        self._latest = ""
        self._has_rested = False
        self._reading: asyncio.Task[None] | None = None

    @classmethod
    def of(
        cls,
        session: Session,
        probe: Probe | None = None,
        readers: Sequence[Call] | None = None,
        lookups: Mapping[str, Call] | None = None,
    ) -> "Watch":
        """Watches all that this server allows. A probe takes the place of its own readers."""
        server, offered = session.server, catalog(session.connection)
        probe = probe or named_probe(server.effects, server.effects_command, offered)
        plain = plain_readers(offered)
        calls = (plain if readers is None else readers)[:_MOST_READERS]
        own = [Probe(call, lookup="" if call in plain else call.target) for call in calls]
        aimed = [Probe(call, lookup=name) for name, call in islice((lookups or {}).items(), _MOST_READERS)]
        sources: list[Source] = [probe] if probe else [*own, *aimed]
        if session.folder:
            sources.append(Files())
        if server.spans:
            # Protobuf is slow to import.
            from inspector.client.changes.spans import Spans

            sources.append(Spans(server))
        watch = cls(sources)
        watch._aimed = [] if probe else aimed
        return watch

    def aim(self, calls: Mapping[str, Call]) -> None:
        """Turns the lookups to the records that the next rounds are about. The others rest."""
        for lookup in self._aimed:
            lookup.aim(calls.get(lookup.name))

    @property
    def names(self) -> list[str]:
        """Names all that is being watched."""
        return list(dict.fromkeys(source.name for source in self.sources if not source.note))

    @property
    def notes(self) -> tuple[str, ...]:
        notes = dict.fromkeys(source.note for source in self.sources if source.note)
        return tuple(notes) if self.sources else (_NOTHING_TO_WATCH,)

    def prepare(self, session: Session) -> None:
        """Starts to learn what changes by itself. `begin` waits for that."""
        if not self._has_rested:
            self._has_rested, self._reading = True, asyncio.create_task(self._rest(session))

    async def begin(self, session: Session, draft: Draft | None = None) -> None:
        """Gets ready for the next round. An answer to the round just watched does not read the data again."""
        self.prepare(session)
        await self.settled()
        follows = draft and draft.parent and draft.parent.id == self._latest
        is_current = self._current is session
        if not (is_current and (follows or self.is_alone)):
            await asyncio.gather(*(source.begin(session) for source in self._readers))
        elif stale := [lookup for lookup in self._aimed if lookup.is_stale and lookup in self._readers]:
            await asyncio.gather(*(lookup.begin(session) for lookup in stale))
        if not (is_current and self.is_alone):
            await asyncio.gather(*(source.begin(session) for source in self._silent))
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
        groups = [self._silent] if is_lost else [self._silent, self._readers]
        seen: list[DataChange] = []
        for group in groups:
            found = await asyncio.gather(*(source.changes(session, round) for source in group))
            for source, changes in zip(group, found, strict=True):
                seen += self._without_copies(source, changes, seen) if source in self._readers else changes
        watchers = dict.fromkeys(source.kind for group in groups for source in group if not source.note)
        # They go only now, so that a reader's copy of an ignored change goes with it.
        seen = [change for change in seen if not change.is_among(session.server.ignored_changes)]
        return Observation(tuple(watchers), tuple(seen), self.notes).hiding(session.masker.hide_text)

    def _without_copies(
        self, source: Source, changes: list[DataChange], seen: list[DataChange]
    ) -> list[DataChange]:
        """Leaves out what a reader shows of a change that another source has seen already."""
        own = []
        for change in changes:
            if original := next((other for other in seen if is_same_change(change, other)), None):
                self.shown_by[original.target].add(source.name)
            else:
                own.append(change)
                self.shown_by[change.target].add(source.name)
                self._needed.add(source)
        return own

    def drop_needless_readers(self) -> None:
        """Stops reading what has only shown the changes of other sources, as each reading takes a request.

        Call it once every tool has done its work. A reader that has shown nothing may yet show a bug, so it
        stays, unless the files hold the data.
        """
        active = set[str]().union(*self.shown_by.values())
        is_all_in_files = bool(active) and not self._needed
        self._readers = [
            source
            for source in self._readers
            if source in self._needed
            or source.kind == "probe"
            or not (is_all_in_files or source.name in active or (active and source.kind == "lookup"))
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

    async def _rest(self, session: Session) -> None:
        if not self.sources:
            return
        await asyncio.gather(*(source.begin(session) for source in self.sources))
        # A log of requests is no change that a tool makes.
        await session.ask(Call("tools/list", {}))
        # A lesson's data never changes by itself, and its server starts anew on every save.
        if not session.server.id.startswith(LESSON_PREFIX):
            await asyncio.sleep(REST_SECONDS)
        for group in (self._readers, self._silent):
            await asyncio.gather(*(source.rest(session) for source in group))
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
