"""Follows a task until it asks something or ends."""

import asyncio
import time

from inspector.client.recording import Recording
from inspector.client.session import Session
from inspector.limits import ROUND_FRAMES, Limits
from inspector.protocol import tasks
from inspector.protocol.model import Frame, failure_frame
from inspector.protocol.reading import outcome

_FOR_CANCELLING = Limits(silence_seconds=5)


async def poll(session: Session, recording: Recording, known: tasks.Task | None) -> None:
    """`known` is the task as the round before left it."""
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
        await asyncio.sleep(pause)
        recording.exchange = await session.begin(task.call(tasks.GET), session.limits)
        await recording.follow()


async def cancel_task(session: Session, task: tasks.Task) -> list[Frame]:
    return await session.ask(task.call(tasks.CANCEL), _FOR_CANCELLING)


async def stop_polling(session: Session, recording: Recording, task: tasks.Task, why: Frame) -> None:
    """Only a person's cancel ends the task. When the inspector stops, the task goes on without it."""
    frames = recording.exchange.drain()
    session.finish(recording.exchange)
    # The server's answer, not the wish, says whether the task was cancelled.
    frames += await cancel_task(session, task) if why.failure == "cancelled" else [why]
    await recording.add(frames, last=True)
