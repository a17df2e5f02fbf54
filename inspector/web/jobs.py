"""Calls that run in the background, so that they outlive the browser request that began them."""

import asyncio
import logging
from collections.abc import Callable, Coroutine
from contextlib import suppress
from typing import TypeAlias

from inspector.answers.source import Answers
from inspector.app.events import Listener, RoundGrew
from inspector.app.workspace import Workspace
from inspector.client.recording import RoundListener
from inspector.client.runner import Run, interrupt
from inspector.client.user_commands import on_long_wait
from inspector.errors import InputError, InspectorError, NotFoundError
from inspector.flags import with_flags
from inspector.protocol.model import Draft, Frame, Round, Server

# A call that ends this soon is answered with its outcome, with no "running" card in between.
_WAIT_SECONDS = 0.25

Work: TypeAlias = Callable[[RoundListener], Coroutine[None, None, Run | None]]


def watching(on_round: RoundListener) -> Listener:
    """Returns a listener that passes the rounds in a use case's events on to `on_round`."""
    return lambda event: on_round(event.round, event.frames) if isinstance(event, RoundGrew) else None


class Job:
    """One call, replay or check that runs in the background."""

    def __init__(self, work: Work, draft: Draft | None, on_change: Callable[[], None]) -> None:
        # None for a replay or a check, which makes a call for each branch.
        self.draft = draft
        self.latest: Round | None = None
        # A check makes a conversation for each tool.
        self.conversation_ids: set[str] = set()
        # The server whose sign-in it waits for.
        self.waits_for: Server | None = None
        # Names the setup command or the probe that it has been waiting for; else empty.
        self.long_wait = ""
        self._signed_in = asyncio.Event()
        self._recorded = asyncio.Event()
        self.task: asyncio.Task[Run | None] = asyncio.create_task(self._run(work, on_change))
        self.task.add_done_callback(lambda _: self._recorded.set())

    async def settle(self) -> Round:
        """Waits briefly for the job to end, and returns its newest round."""
        await asyncio.wait([self.task], timeout=_WAIT_SECONDS)
        return await self.first_recorded()

    async def first_recorded(self) -> Round:
        """Returns the newest round as soon as there is one. If none comes, it raises the reason."""
        await self._recorded.wait()
        if self.latest is None and not self.task.done():
            raise InputError("Nothing has been sent yet. It starts once you have signed in.")
        if self.latest is None:
            raise (not self.task.cancelled() and self.task.exception()) or InputError("Nothing was sent.")
        return self.latest

    async def pause_for_sign_in(self, server: Server) -> None:
        """Waits until `carry_on` is called, once a person has signed in to the server."""
        self.waits_for, self._signed_in = server, asyncio.Event()
        self._recorded.set()
        await self._signed_in.wait()

    async def carry_on(self) -> None:
        """Resumes the job after a sign-in, and waits until there is a new round to show."""
        self.waits_for = None
        self._recorded.clear()
        self._signed_in.set()
        await self._recorded.wait()

    async def _run(self, work: Work, on_change: Callable[[], None]) -> Run | None:
        def note_wait(sentence: str) -> None:
            self.long_wait = sentence
            on_change()

        on_long_wait.set(note_wait)
        return await work(self._watch)

    def _watch(self, round: Round, _: list[Frame]) -> None:
        self.latest = round
        self._recorded.set()


class Jobs:
    """The running jobs, by the id of their first round."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._running: dict[str, Job] = {}
        # By round id: why a call stopped there, when the recording cannot say.
        self.remarks: dict[str, str] = {}
        # Counts the changes that the database does not see.
        self.version = 0

    def start(self, server: Server, draft: Draft, answers: Answers) -> Job:
        """Starts a job that sends the draft. A draft that is running, or is already stored, is not sent
        again.
        """

        async def work(watch: RoundListener) -> Run | None:
            with suppress(NotFoundError):
                conversation = self._workspace.store.conversations.get(draft.conversation_id or draft.id)
                watch(conversation.round(draft.id), [])
                return None
            return await self._workspace.run(server, draft, answers, watch)

        return self.begin(draft.id, work, draft)

    def begin(self, first_round_id: str, work: Work, draft: Draft | None = None) -> Job:
        """Starts any work as a job. If one with this id is running, it returns that instead."""
        if first_round_id not in self._running:
            job = self._running[first_round_id] = Job(work, draft, self._changed)
            job.task.add_done_callback(lambda _: self._ended(first_round_id))
        return self._running[first_round_id]

    def is_replaying_or_checking(self, conversation_id: str) -> bool:
        """Returns whether a replay or a check is still adding to this conversation."""
        return any(job.draft is None for job in self._making(conversation_id))

    @property
    def paused(self) -> list[Job]:
        return [job for job in self._running.values() if job.waits_for]

    @property
    def long_waits(self) -> dict[str, str]:
        """Returns what each job that is held up is waiting for, by the job's id."""
        return {job_id: job.long_wait for job_id, job in self._running.items() if job.long_wait}

    async def pause_for_sign_in(self, server: Server) -> bool:
        """Pauses the calling replay or check until a person signs in, and returns True.

        For a single call it returns False at once, as that call's round offers the sign-in.
        """
        running = (job for job in self._running.values() if job.draft is None)
        job = next((job for job in running if job.task is asyncio.current_task()), None)
        if job:
            self.version += 1
            await job.pause_for_sign_in(server)
            self.version += 1
        return job is not None

    async def stop_paused(self) -> None:
        await _stop(self.paused)

    async def stop(self, first_round_id: str) -> None:
        await _stop(self._making(first_round_id))

    def at(self, round_id: str) -> Job | None:
        """Returns the running job whose newest round this is."""
        return next((job for job in self._running.values() if job.latest and job.latest.id == round_id), None)

    @property
    def drafts(self) -> list[Draft]:
        """Returns the drafts that the running calls began with, whether or not they are stored yet."""
        return [job.draft for job in self._running.values() if job.draft]

    async def cancel(self, conversation_id: str, round_ids: set[str]) -> None:
        """Stops the jobs whose newest round is one of these."""
        await _stop(
            [
                job
                for job in self._running.values()
                if job.latest and job.latest.conversation_id == conversation_id and job.latest.id in round_ids
            ]
        )

    async def close(self) -> None:
        await _stop(list(self._running.values()), interrupt)

    def _making(self, first_round_id: str) -> list[Job]:
        """Returns the jobs that have this id, or that are adding to the conversation with this id."""
        running = self._running.items()
        return [
            job for key, job in running if key == first_round_id or first_round_id in job.conversation_ids
        ]

    def _changed(self) -> None:
        self.version += 1

    def _ended(self, draft_id: str) -> None:
        """Forgets a job that has ended, and leaves a remark on its last round if it stopped early."""
        job = self._running.pop(draft_id)
        self.version += 1
        if job.task.cancelled():
            return
        error = job.task.exception()
        if error and not isinstance(error, InspectorError):
            logging.getLogger(__name__).error("A call failed", exc_info=error)
        if job.latest and error:
            self.remarks[job.latest.id] = f"The call stopped here: {with_flags(error)}"
        elif job.latest and (run := job.task.result()) and run.capped:
            self.remarks[job.latest.id] = (
                "Paused at the limit on rounds in a row that are sent without asking you."
            )


async def _stop(
    jobs: list[Job], how: Callable[[asyncio.Task[Run | None]], object] = asyncio.Task.cancel
) -> None:
    for job in jobs:
        how(job.task)
    await asyncio.gather(*(job.task for job in jobs), return_exceptions=True)
