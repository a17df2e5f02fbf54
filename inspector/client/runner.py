"""The one loop that sends drafts and records what happens. Callers differ only in where answers come from."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import aclosing
from dataclasses import dataclass, replace
from typing import TypeAlias

from inspector.client.session import Session
from inspector.model import Draft, Frame, Round, failure_frame
from inspector.protocol.drafts import retry, with_departures_noted
from inspector.protocol.reading import is_reply, outcome, sent
from inspector.store import Store

# Gives the next draft for a round that needs input, or None to stop there.
Answers: TypeAlias = Callable[[Round], Awaitable[Draft | None]]
# Told of a round each time it has grown and been stored, with the frames that are new.
Watcher: TypeAlias = Callable[[Round, list[Frame]], None]

# Cancel a run with this message when it is the program that stops, not the user.
SHUTDOWN = "shutdown"

_FIRST_PAUSE_SECONDS = 0.05
_LONGEST_PAUSE_SECONDS = 2.0


@dataclass(frozen=True)
class Run:
    last: Round
    # It stopped at the limit on rounds, with an answer in hand.
    capped: bool = False


async def state_only_retries(round: Round) -> Draft | None:
    """Answers nothing, and retries the rounds that ask nothing."""
    return retry(round) if outcome(round).state_only else None


class Runner:
    def __init__(self, store: Store, session: Session, watcher: Watcher | None = None) -> None:
        self._recorder = store.recorder
        self._session = session
        self._watcher = watcher

    async def run(self, draft: Draft, answers: Answers = state_only_retries) -> Run:
        """Sends the draft, then each next one, until the call ends or `answers` has none."""
        rounds, pause = 0, 0.0
        while True:
            round = await self._send(draft)
            rounds += 1
            following = await answers(round) if outcome(round).waiting else None
            if following is None or rounds >= self._session.limits.unattended_rounds:
                return Run(round, capped=following is not None)
            if outcome(round).state_only:
                await asyncio.sleep(pause)
                pause = min(max(pause * 2, _FIRST_PAUSE_SECONDS), _LONGEST_PAUSE_SECONDS)
            else:
                pause = 0.0
            draft = following

    async def _send(self, draft: Draft) -> Round:
        session, draft = self._session, with_departures_noted(draft)
        async with aclosing(session.send(draft)) as frames:
            round = Round(
                draft.id,
                draft.conversation_id or draft.id,
                draft.parent.id if draft.parent else None,
                session.connection.id,
                (await anext(frames),),
                tuple(map(session.hide_edit, draft.edits)),
                live=True,
            )
            request_id = sent(round).id
            try:
                title = None if draft.conversation_id else sent(round).call.target
                await self._recorder.begin(round, session.connection, title)
                self._tell(round, list(round.frames))
                async for frame in frames:
                    ends = bool(frame.failure) or is_reply(frame, request_id)
                    round = replace(round, frames=(*round.frames, frame), live=not ends)
                    await self._store(round, [frame])
            except asyncio.CancelledError as cancel:
                if round.live:
                    frame = _cancel_frame(cancel)
                    await self._store(replace(round, frames=(*round.frames, frame), live=False), [frame])
                raise
        if round.live:
            round = replace(round, live=False)
            await self._store(round, [])
        return round

    async def _store(self, round: Round, frames: list[Frame]) -> None:
        await self._recorder.extend(round, frames)
        self._tell(round, frames)

    def _tell(self, round: Round, frames: list[Frame]) -> None:
        if self._watcher:
            self._watcher(round, frames)


def _cancel_frame(cancel: asyncio.CancelledError) -> Frame:
    if SHUTDOWN in cancel.args:
        return failure_frame("interrupted", "The inspector stopped before the server answered.")
    return failure_frame("cancelled", "You cancelled the request.")
