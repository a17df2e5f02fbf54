"""Stores one round's frames as they arrive."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import TypeAlias

from inspector.client.switchboard import Exchange
from inspector.errors import InspectorError, NotFoundError, StoreError
from inspector.protocol.model import Connection, Frame, Observation, Round
from inspector.protocol.reading import outcome
from inspector.store.recorder import Recorder

# Told of a round each time it has grown and been stored, with the frames that are new.
RoundListener: TypeAlias = Callable[[Round, list[Frame]], None]

# A server that asks several things at once sends them one by one.
_MORE_ASKS_SECONDS = 0.03


def _awaits_a_poll(round: Round) -> bool:
    """Says whether the round goes on after its reply, because its task has to be polled."""
    got = outcome(round)
    if not (got.task and got.reply):
        return False
    # An acknowledged cancel is followed by a poll too, which tells whether the task has really ended.
    return got.status == "running" or (got.task.cancel_sent and got.failure == "cancelled")


class Recording:
    """One round while it is being recorded."""

    def __init__(
        self, recorder: Recorder | None, round: Round, exchange: Exchange, on_round: RoundListener | None
    ) -> None:
        self.round = round
        self.exchange = exchange
        self._recorder = recorder
        self._on_round = on_round
        self._holding: asyncio.Task[None] | None = None

    async def begin(self, connection: Connection, title: str | None) -> None:
        """Stores the round, before its request is sent."""
        try:
            if self._recorder:
                await self._recorder.begin(self.round, connection, title)
        except StoreError as error:
            raise StoreError(
                "The request was not sent, as it could not be recorded. ", *error.words
            ) from error
        self._tell(list(self.round.frames))

    def _tell(self, frames: list[Frame]) -> None:
        if self._on_round:
            self._on_round(self.round, frames)

    async def add(self, frames: list[Frame], last: bool = False) -> None:
        """Adds frames to the round and stores them.

        The round ends if `last` is set or nothing more can come.
        """
        grown = replace(self.round, frames=(*self.round.frames, *frames), live=True)
        over = last or (self.exchange.over and not _awaits_a_poll(grown))
        self.round = replace(grown, live=False) if over else grown
        try:
            if self._recorder:
                await self._recorder.extend(self.round, frames)
        except StoreError as error:
            raise StoreError(
                "The request was sent, but what came back was not recorded. ", *error.words
            ) from error
        self._tell(frames)

    async def observe(self, observed: Observation) -> None:
        """Adds what the round did inside the server. The conversation may have been deleted meanwhile."""
        self.round = replace(self.round, observed=observed)
        if self._recorder:
            with suppress(NotFoundError):
                await self._recorder.observe(self.round)
        self._tell([])

    async def follow(self) -> None:
        """Records frames until the request is over, or the server waits for answers to its own requests."""
        while self.round.live:
            frames = await self.exchange.take()
            try:
                if self.exchange.asks and not self.exchange.over:
                    await asyncio.sleep(_MORE_ASKS_SECONDS)
            finally:
                paused = bool(self.exchange.asks) or self.exchange.over
                await self.add([*frames, *self.exchange.drain()])
            if paused:
                return

    def hold(self, when_over: Callable[[], None]) -> None:
        """Goes on recording while a person answers: the server may ask more, give up or die."""

        async def keep() -> None:
            # If the conversation is deleted meanwhile, there is nothing to do but end the call.
            with suppress(InspectorError):
                while self.round.live:
                    await self.add(await self.exchange.take(), last=self.exchange.over)
            when_over()

        self._holding = asyncio.create_task(keep())

    async def stop_holding(self) -> None:
        if self._holding:
            self._holding.cancel()
        await self.settled()

    async def settled(self) -> None:
        """Waits until the recording that `hold` started has ended."""
        if self._holding:
            await asyncio.wait([self._holding])
