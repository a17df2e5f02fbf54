"""Gathers what all watchers saw in each round."""

import asyncio
from collections.abc import Sequence
from typing import Protocol

from inspector.client.session import Session
from inspector.protocol.model import DataChange, Round
from inspector.protocol.reading import outcome

# Long enough for a clock that counts seconds to tick.
REST_SECONDS = 1.05


class Source(Protocol):
    """One way to see a server's data change."""

    name: str

    async def begin(self, session: Session) -> None:
        """Forgets all that has happened so far."""

    async def rest(self, session: Session) -> None:
        """Takes what has changed since `begin` as changing by itself, and leaves its like out from now on."""

    async def changes(self, session: Session, round: Round) -> list[DataChange]:
        """Gives what has changed since `begin`, or since the round before."""


class Watch:
    """Watches one server. Rounds must be sent one at a time, or their changes cannot be told apart."""

    def __init__(self, sources: Sequence[Source] = ()) -> None:
        self.sources = list(sources)
        # The session on which the sources were last read, unless something may have happened since.
        self._current: Session | None = None

    async def rest(self, session: Session) -> None:
        """Learns what changes by itself. Call it once, before the first round."""
        if self.sources:
            await self.begin(session)
            await asyncio.sleep(REST_SECONDS)
            await asyncio.gather(*(source.rest(session) for source in self.sources))

    async def begin(self, session: Session) -> None:
        """Gets ready for the next round."""
        if self._current is not session:
            await asyncio.gather(*(source.begin(session) for source in self.sources))
            self._current = session

    def lose_track(self) -> None:
        """Notes that the data may have changed while nobody watched."""
        self._current = None

    async def changes(self, session: Session, round: Round) -> tuple[DataChange, ...]:
        """Gives what the round changed. A server that has hung or died is not asked."""
        if outcome(round).lost or session.failure:
            self.lose_track()
            return ()
        found = await asyncio.gather(*(source.changes(session, round) for source in self.sources))
        return tuple(change for changes in found for change in changes)
