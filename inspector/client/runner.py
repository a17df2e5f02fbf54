"""The one loop that sends drafts, follows tasks, and records what happens."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, TypeAlias
from weakref import WeakSet

from inspector.answers.source import Answers, state_only_retries
from inspector.client.changes.watch import Watch, own_watch
from inspector.client.lists import read_lists
from inspector.client.profiles.conduct import Acting, cannot_follow
from inspector.client.recording import Recording, RoundListener
from inspector.client.session import Session
from inspector.client.switchboard import Exchange, Unsent
from inspector.errors import InputError
from inspector.limits import ROUND_FRAMES, Limits
from inspector.protocol import tasks
from inspector.protocol.catalog import catalog
from inspector.protocol.drafts import with_departures_noted, withholds_consent
from inspector.protocol.model import (
    Call,
    Draft,
    Frame,
    Observation,
    Precondition,
    PreconditionEdit,
    Round,
    failure_frame,
    new_id,
)
from inspector.protocol.reading import outcome, outcome_of, sent, server_request, task_goes_on
from inspector.protocol.revisions import HEADER_MISMATCH, LISTEN, MODERN
from inspector.protocol.tasks import CANCEL
from inspector.store import Store

# Following tasks

_FOR_CANCELLING = Limits(silence_seconds=5)
_PAUSES_AFTER_CANCEL = (0, 0.1, 0.4)
# A task that may be polled sooner than this is not worth a stream of its own.
_LISTEN_FROM_SECONDS = 0.5


async def poll(session: Session, recording: Recording, known: tasks.Task | None) -> None:
    """Follows a round's task until it asks something or ends. `known` is the task as the round before left
    it.

    It polls at the server's interval. If that is half a second or more, it also listens for
    `notifications/tasks`, and a notification counts as a poll. A question that is still listed five seconds
    and three polls after its answer is shown again.
    """
    task = outcome(recording.round).task
    if not (task and recording.round.live and recording.exchange.over):
        return
    if cannot_follow(session.connection, task):
        await recording.add([], last=True)
        return
    if task.core:
        await _await_result(session, recording, task)
        return
    if task.cancel_sent:
        await recording.add(await _status_after_cancel(session, task), last=True)
        return
    news: asyncio.Queue[Frame] = asyncio.Queue()

    def hear(frame: Frame) -> None:
        if tasks.notified_status(frame, task.id):
            news.put_nowait(frame)

    with session.listening(hear), ExitStack() as streams:
        pause = (task if task.seen or known is None else known).pause
        if session.connection.revision == MODERN and pause >= _LISTEN_FROM_SECONDS:
            listen = Call(LISTEN, {"notifications": {"taskIds": [task.id]}})
            streams.callback(session.finish, await session.begin(listen, session.limits))
        await _poll(session, recording, known, news)


async def _poll(
    session: Session, recording: Recording, known: tasks.Task | None, news: asyncio.Queue[Frame]
) -> None:
    limit = session.limits.request_seconds
    deadline = time.monotonic() + limit
    while recording.round.live and (task := outcome(recording.round).task):
        session.finish(recording.exchange)
        pause = (task if task.seen or known is None else known).pause
        if time.monotonic() + pause > deadline or len(recording.round.frames) >= ROUND_FRAMES:
            sentence = (
                f"The task would take more than the limit of {limit:g} s. It goes on, and can be resumed."
            )
            await recording.add([failure_frame("timeout", sentence)], last=True)
            return
        await _record_news(recording, news, pause)
        if recording.round.live:
            recording.exchange = await session.begin(task.call(tasks.GET), session.limits)
            await recording.follow()


async def _record_news(recording: Recording, news: asyncio.Queue[Frame], seconds: float) -> None:
    """Records the task's notifications for that many seconds, or until one of them ends the round."""
    until = asyncio.get_running_loop().time() + seconds
    with suppress(TimeoutError):
        while recording.round.live:
            async with asyncio.timeout_at(until):
                frame = await news.get()
            # One that a poll has overtaken may be out of date, unless it tells of the end.
            is_final = frame.message["params"]["status"] in tasks.ENDED
            if (is_final or frame.at > recording.round.frames[-1].at) and len(
                recording.round.frames
            ) < ROUND_FRAMES:
                await recording.add([frame])


async def _await_result(session: Session, recording: Recording, task: tasks.Task) -> None:
    """Follows a task of 2025-11-25 by calling `tasks/result`, and polls its status meanwhile.

    That call is open from the start, so that a question finds it on whichever stream it comes.
    """
    session.finish(recording.exchange)
    patient = replace(session.limits, silence_seconds=session.limits.request_seconds)
    recording.exchange = await session.begin(task.call(tasks.RESULT), patient)
    polling = asyncio.create_task(_poll_beside(session, recording.exchange, task))
    try:
        await recording.follow()
    finally:
        polling.cancel()
    if recording.exchange.over and recording.round.live:
        await recording.add([], last=True)


async def _poll_beside(session: Session, waiting: Exchange, task: tasks.Task) -> None:
    """Polls a task while `tasks/result` waits.

    The polls only show the status, so a failed one is left out.
    """
    while task.status not in tasks.ENDED:
        await asyncio.sleep(task.pause)
        frames = await session.ask(task.call(tasks.GET))
        got = outcome_of(frames)
        if (
            got.task
            and got.task.seen
            and not (waiting.asks or any(frame.failure or server_request(frame) for frame in frames))
        ):
            task = got.task
            for frame in frames:
                waiting.put(frame)


async def cancel_task(session: Session, task: tasks.Task) -> list[Frame]:
    return await session.ask(task.call(tasks.CANCEL), _FOR_CANCELLING)


async def _status_after_cancel(session: Session, task: tasks.Task) -> list[Frame]:
    """Polls briefly and gives the last poll's frames. A server may acknowledge a cancel and carry on."""
    for pause in _PAUSES_AFTER_CANCEL:
        await asyncio.sleep(pause)
        frames = await session.ask(task.call(tasks.GET), _FOR_CANCELLING)
        polled = outcome_of(frames).task
        if not (polled and polled.seen):
            return []
        if polled.status in tasks.ENDED:
            break
    return frames


async def stop_polling(session: Session, recording: Recording, task: tasks.Task, why: Frame) -> None:
    """Ends a round that follows a task, for the reason in `why`.

    Only a person's cancel ends the task too. When the inspector stops, the task goes on without it.
    """
    frames = recording.exchange.drain()
    session.finish(recording.exchange)
    if why.failure == "cancelled":
        frames += (answer := await cancel_task(session, task))
        if not task.core and outcome_of(answer).failure == "cancelled":
            frames += await _status_after_cancel(session, task)
    else:
        frames.append(why)
    await recording.add(frames, last=True)


# Sending drafts

# Gives the session on which a precondition holds.
Move: TypeAlias = Callable[[Session, Precondition], Awaitable[Session]]

# The asyncio tasks that were cancelled because the program stops. A message in the cancellation would not do,
# as it is lost when a timeout ends at the same moment.
_INTERRUPTED = WeakSet[asyncio.Task[Any]]()


def interrupt(running: asyncio.Task[Any]) -> None:
    """Cancels a run because the program stops. Unlike a user's cancel, it lets a server's task go on."""
    _INTERRUPTED.add(running)
    running.cancel()


_NOT_OPEN = "The server no longer waits for this answer. Re-run the call from round 1."
_NOTHING_TO_REFUSE = "The call has ended already, so a no is not sent. Accept each URL to call again."
_FIRST_PAUSE_SECONDS = 0.05
_LONGEST_PAUSE_SECONDS = 2.0


@dataclass(frozen=True)
class Run:
    """Where a run of rounds ended."""

    last: Round
    # It stopped at the limit on rounds, with an answer in hand.
    capped: bool = False


class Runner:
    """Sends rounds on a session, and stores each one before it goes and as its frames come."""

    def __init__(
        self,
        store: Store | None,
        session: Session,
        on_round: RoundListener | None = None,
        move: Move | None = None,
        watch_for: Callable[[Session], Watch | None] = own_watch,
    ) -> None:
        """Without a store, only `on_round` gets the rounds. It gets each again when its changes are known."""
        self._move = move
        self._watch_for = watch_for
        # The session on which the server's data is read.
        self._reading = session
        self._observed: dict[str, Round] = {}
        self._recorder = store.recorder if store else None
        self._conversations = store.conversations if store else None
        self._session = session
        self._on_round = on_round

    async def run(
        self, draft: Draft, answers: Answers = state_only_retries, max_rounds: int | None = None
    ) -> Run:
        """Sends the draft, then each next one, until the call ends or `answers` has none."""
        run = await self.run_without_waiting(draft, answers, max_rounds)
        if watch := self._watch_for(self._reading):
            await watch.settled()
        return replace(run, last=self._observed.get(run.last.id, run.last))

    async def run_without_waiting(
        self, draft: Draft, answers: Answers = state_only_retries, max_rounds: int | None = None
    ) -> Run:
        """Runs as `run` does, but returns before the last round's changes have been read."""
        rounds, pause = 0, 0.0
        acting = Acting(self._session.connection, self._conversations, draft)
        while True:
            draft = await self._meet_precondition(acting.drafted(draft))
            round = await self._send(draft)
            if await self._headers_were_outdated(round):
                round = await self._send(replace(draft, conversation_id=round.conversation_id, id=new_id()))
            rounds += 1
            goes_on = outcome(round).waiting and draft.call.method != CANCEL
            following = await acting.following(round, answers) if goes_on else None
            following = None if following and withholds_consent(following) else following
            if following is None or rounds >= (max_rounds or self._session.limits.unattended_rounds):
                return Run(round, capped=following is not None)
            if outcome(round).state_only:
                await asyncio.sleep(pause)
                pause = min(
                    max(pause * 2, _FIRST_PAUSE_SECONDS), _LONGEST_PAUSE_SECONDS, acting.longest_pause
                )
            else:
                pause = 0.0
            draft = replace(following, call=draft.call) if sent(round).replies else following

    @property
    def session(self) -> Session:
        """The session that the next round goes to. A precondition may have moved the run to another."""
        return self._session

    async def abandon(self, last: Round) -> None:
        """Leaves the server with no call and no task that waits after this round."""
        await cancel_held(self._session, last.id)
        if (task := outcome(last).task) and task_goes_on(last):
            await cancel_task(self._session, task)

    async def _meet_precondition(self, draft: Draft) -> Draft:
        """Brings about what the draft's precondition asks for, and returns the draft to send then."""
        edit = draft.edit(PreconditionEdit)
        if edit and edit.precondition == "second use":
            first_use = replace(draft, edits=draft.edits_except(PreconditionEdit))
            if not draft.conversation_id:
                # The first use begins the conversation, and so takes the id that it was promised.
                await self._send(first_use)
                return replace(draft, conversation_id=draft.id, id=new_id())
            await self._send(replace(first_use, id=new_id()))
        elif edit:
            assert self._move
            if watch := self._watch_for(self._reading):
                await watch.settled()
            self._session = await self._move(self._session, edit.precondition)
            # Another process may have other data. So may another user, but the first one's is what matters.
            self._reading = self._reading if edit.precondition == "second identity" else self._session
        return draft

    async def _headers_were_outdated(self, round: Round) -> bool:
        """Says whether a round was refused because its tool gained an `x-mcp-header` since it was listed.

        It reads the lists again to find out.
        """
        if round.edits or outcome(round).error.get("code") != HEADER_MISMATCH:
            return False
        before = catalog(self._session.connection).entry_for(sent(round).call)
        await read_lists(self._session)
        return catalog(self._session.connection).entry_for(sent(round).call) != before

    async def _send(self, draft: Draft) -> Round:
        """Stores and sends one draft, and returns its round once the server has finished or needs input."""
        session, draft = self._session, with_departures_noted(draft)
        session.refuse_marks(draft)
        if withholds_consent(draft):
            raise InputError(_NOTHING_TO_REFUSE)
        if watch := self._watch_for(self._reading):
            await watch.begin(self._reading, draft)
        if draft.parent and outcome(draft.parent).by_reply:
            exchange, unsent, unseen = await self._take_over(draft.parent, draft)
        else:
            exchange, request = await session.prepare(draft, is_watched=watch is not None)
            unsent, unseen = [request], []
        round = Round(
            draft.id,
            draft.conversation_id or draft.id,
            draft.parent.id if draft.parent else None,
            session.connection.id,
            (*(question.frame for question in unsent), *unseen),
            tuple(map(session.hide_edit, draft.edits)),
            live=True,
            replays=draft.replays,
        )
        recording = Recording(self._recorder, round, exchange, self._on_round)
        try:
            title = (
                None if draft.conversation_id else draft.name or sent(round).call.target or draft.call.method
            )
            await recording.begin(session.connection, title)
            for question in unsent:
                session.send(question, exchange)
            if not unseen:
                await recording.follow()
                await poll(session, recording, outcome(draft.parent).task if draft.parent else None)
        except asyncio.CancelledError:
            await self._give_up(recording, _cancel_frame())
            raise
        except BaseException:
            recording.exchange.end()
            raise
        finally:
            if recording.exchange.over:
                session.finish(recording.exchange)
        if recording.round.live:
            self._hold(recording)
        if watch:
            watch.look(self._reading, recording.round, partial(self._note_changes, recording))
        return recording.round

    async def _note_changes(self, recording: Recording, observed: Observation) -> None:
        await recording.observe(observed)
        self._observed[recording.round.id] = recording.round

    async def _give_up(self, recording: Recording, why: Frame) -> None:
        """Ends a round whose run was cancelled, for the reason in `why`."""
        if recording.round.live and (task := outcome(recording.round).task):
            await stop_polling(self._session, recording, task, why)
            return
        recording.exchange.put(why)
        if recording.round.live:
            await recording.add(recording.exchange.drain(), last=True)

    def _hold(self, recording: Recording) -> None:
        """Keeps a call open on the session while a person answers the server's own requests."""

        def over() -> None:
            self._session.held.pop(recording.round.id, None)
            self._session.finish(recording.exchange)

        self._session.held[recording.round.id] = recording
        recording.hold(over)

    async def _take_over(self, parent: Round, draft: Draft) -> tuple[Exchange, list[Unsent], list[Frame]]:
        """Continues a held call. Returns its exchange, the replies to send, and the server's newer requests.

        Those came after the draft was made, and stay open in the next round.
        """
        held = self._session.held.get(parent.id)
        if (
            held is None
            or held.exchange.over
            or not any(ask.key in held.exchange.asks for ask in outcome(parent).asks)
        ):
            raise InputError(_NOT_OPEN)
        del self._session.held[parent.id]
        await held.stop_holding()
        exchange = held.exchange
        if held.round.live:
            await held.add(exchange.drain(), last=True)
        answered = [exchange.asks.pop(ask.key) for ask in outcome(parent).asks if ask.key in exchange.asks]
        if exchange.over:
            self._session.finish(exchange)
            raise InputError(_NOT_OPEN)
        exchange.begin_round()
        unseen = [
            frame
            for frame in held.round.frames
            if (ask := server_request(frame)) and ask.key in exchange.asks
        ]
        return exchange, await self._session.prepare_replies(answered, draft.responses), unseen


async def cancel_held(session: Session, round_id: str) -> None:
    """Gives up a call that waits for answers to the server's own requests."""
    if held := session.held.get(round_id):
        held.exchange.put(_cancel_frame())
        await held.settled()


def _cancel_frame() -> Frame:
    if asyncio.current_task() in _INTERRUPTED:
        return failure_frame("interrupted", "The inspector stopped before the server answered.")
    return failure_frame("cancelled", "You cancelled the request.")
