"""Follows a task until it asks something or ends.

It polls at the server's interval. From half a second on, it also listens for `notifications/tasks`, and a
notification counts as a poll. A question that is still listed five seconds and three polls after its answer
is shown again.
"""

import asyncio
import time
from contextlib import ExitStack, suppress
from dataclasses import replace

from inspector.client.exchange import Exchange
from inspector.client.profiles.conduct import cannot_follow
from inspector.client.recording import Recording
from inspector.client.session import Session
from inspector.limits import ROUND_FRAMES, Limits
from inspector.protocol import tasks
from inspector.protocol.frames import server_request
from inspector.protocol.model import Call, Frame, failure_frame
from inspector.protocol.reading import outcome, outcome_of
from inspector.protocol.revisions import LISTEN, MODERN

_FOR_CANCELLING = Limits(silence_seconds=5)
_PAUSES_AFTER_CANCEL = (0, 0.1, 0.4)
# A task that may be polled sooner than this is not worth a stream of its own.
_LISTEN_FROM_SECONDS = 0.5


async def poll(session: Session, recording: Recording, known: tasks.Task | None) -> None:
    """`known` is the task as the round before left it."""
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

    with session.hearing(hear), ExitStack() as streams:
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
    """For that long, or until a notification ends the round."""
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
    """`tasks/result` waits from the start, so that a question finds it on whichever stream it comes."""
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
    """These polls only show the status, so one that fails is left out of the round."""
    while task.status not in tasks.ENDED:
        await asyncio.sleep(task.pause)
        frames = await session.ask(task.call(tasks.GET))
        got = outcome_of(frames)
        if (
            got.task
            and got.task.seen
            and not (waiting.asks or any(each.failure or server_request(each) for each in frames))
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
    """Only a person's cancel ends the task. When the inspector stops, the task goes on without it."""
    frames = recording.exchange.drain()
    session.finish(recording.exchange)
    if why.failure == "cancelled":
        frames += (answer := await cancel_task(session, task))
        if not task.core and outcome_of(answer).failure == "cancelled":
            frames += await _status_after_cancel(session, task)
    else:
        frames.append(why)
    await recording.add(frames, last=True)
