"""What the page does with one lesson: save, run, check, and stop whichever of them is under way."""

import asyncio
from collections.abc import Awaitable, Callable
from hashlib import sha256
from typing import TypeAlias

from inspector.answers.source import state_only_retries
from inspector.app.check_plans import CheckSettings, plan_for
from inspector.app.checking import Check
from inspector.app.lessons import Cell, first_call, run_cells, saved_server
from inspector.check.plan import Subject
from inspector.check.report import Command
from inspector.client.recording import Watcher
from inspector.client.session import Session
from inspector.errors import InspectorError
from inspector.lessons.catalog import lesson_named
from inspector.lessons.copies import Copy, copies_folder
from inspector.protocol.catalog import catalog
from inspector.protocol.model import Branch, Call, Conversation, Draft, Server, new_id
from inspector.protocol.reading import call_of
from inspector.web.jobs import Job, watching
from inspector.web.workbench import Workbench

# A run that ends this soon is answered with its rounds, with no page in between.
_PATIENCE_SECONDS = 0.7

_Work: TypeAlias = Callable[[Server, Session, Watcher], Awaitable[None]]


async def warm_up(bench: Workbench) -> None:
    bench.require_running_code()
    assert bench.store.folder
    await bench.warm.start(copies_folder(bench.store.folder))


def _digest(code: str) -> str:
    return sha256(code.encode()).hexdigest()


class Desk:
    """One lesson's copy, its running job, and what the last one left to show."""

    def __init__(self, bench: Workbench, name: str) -> None:
        assert bench.store.folder
        self.copy = Copy(bench.store.folder, lesson_named(name))
        # Why the latest job came to nothing.
        self.problem: InspectorError | None = None
        # The latest check of the code as it is now.
        self.report_id = ""
        self.cells: list[Cell] = []
        self._bench = bench
        self._job: Job | None = None
        self._job_id = self._run_id = ""
        self._turn = asyncio.Lock()

    @classmethod
    def of(cls, bench: Workbench, name: str) -> "Desk":
        if name not in bench.desks:
            bench.desks[name] = cls(bench, name)
        return bench.desks[name]

    @property
    def busy(self) -> bool:
        return bool(self._job and not self._job.task.done())

    @property
    def mended(self) -> bool:
        """Whether the code, as it is saved, came back clean from what finds the lesson's fault."""
        passed = self._bench.store.settings.get(self._setting("mended"))
        return bool(passed) and passed == _digest(self.copy.code)

    @property
    def conversation(self) -> Conversation | None:
        """The latest run, also from before a restart."""
        find = self._bench.store.conversations.find
        return find(self._run_id) or find(self._bench.store.settings.get(self._setting("run")))

    async def run(self, code: str, shown: Branch | None, tool: str = "") -> None:
        """Sends the answers of `shown` again. Without it, or once its tool is gone, it calls afresh."""

        async def work(server: Server, session: Session, watcher: Watcher) -> None:
            self._run_id = self._job_id
            try:
                if shown and self._call_again(session, shown):
                    await self._bench.reloads.run(server, shown, self._run_id, watcher)
                else:
                    first = Draft(first_call(session, self.copy.lesson, tool), id=self._run_id)
                    await self._bench.run(server, first, state_only_retries, watcher)
            finally:
                if self._bench.store.conversations.exists(self._run_id):
                    await self._bench.store.settings.set(self._setting("run"), self._run_id)

        await self._begin(code, work)

    async def replace_code(self, old: str, new: str, shown: Branch | None) -> None:
        """Runs other code, for Reset or its undo. What was on the screen is set aside."""
        self._bench.require_running_code()
        self.copy.set_aside(old)
        await self.run(new, shown)

    async def check(self, code: str, shown: Branch | None, command: Command) -> None:
        """Asks for no consent: the code that it runs is on the page."""

        async def work(server: Server, session: Session, watcher: Watcher) -> None:
            plan = plan_for(session, [Subject(self._call(session, shown))], CheckSettings(command))
            self.report_id = self._job_id
            check = Check(self._bench, server, plan, check_id=self.report_id)
            await check.run(watching(watcher))
            await self._judged(command, check.summary.outcome(strict=True))

        await self._begin(code, work)

    async def fill_table(self, code: str, shown: Branch | None) -> None:
        async def work(_server: Server, session: Session, _watcher: Watcher) -> None:
            self.cells = []
            self.cells = await run_cells(self._bench, self.copy, self._call(session, shown))

        await self._begin(code, work)

    async def stop(self) -> None:
        """Ends the process too, as a cancelled request does not end an endless loop."""
        await self._bench.jobs.stop(self._job_id)
        await self._bench.sessions.drop(self.copy.server)

    async def _begin(self, code: str, work: _Work) -> None:
        async def restart_and_work(watcher: Watcher) -> None:
            try:
                await work(server, await self._bench.connect(server), watcher)
            except InspectorError as error:
                self.problem = error

        await warm_up(self._bench)
        async with self._turn:
            if self.copy.save(code):
                self.report_id, self.cells = "", []
            await self.stop()
            await self._end_older_lessons()
            server = await saved_server(self._bench, self.copy)
            self.problem, self._job_id = None, new_id()
            job = self._job = self._bench.jobs.begin(self._job_id, restart_and_work)
        await asyncio.wait([job.task], timeout=_PATIENCE_SECONDS)

    async def _end_older_lessons(self) -> None:
        """The lesson that ran before this one keeps its process, as it may be open in another tab."""
        desks, name = self._bench.desks, self.copy.lesson.name
        desks[name] = desks.pop(name)
        running = [(desk, self._bench.sessions.current(desk.copy.server)) for desk in desks.values()]
        for desk, session in [(desk, session) for desk, session in running if session][:-1]:
            if not (desk.busy or session.busy):
                await self._bench.sessions.drop(desk.copy.server)

    async def _judged(self, by: str, outcome: str) -> None:
        if by == self.copy.lesson.found_by:
            await self._bench.store.settings.set(
                self._setting("mended"), _digest(self.copy.code) if outcome == "passed" else ""
            )

    def _call(self, session: Session, shown: Branch | None) -> Call:
        return (shown and self._call_again(session, shown)) or first_call(session, self.copy.lesson)

    def _call_again(self, session: Session, shown: Branch) -> Call | None:
        call = call_of(shown.conversation, shown.leaf)
        return call if catalog(session.connection).entry_for(call) else None

    def _setting(self, what: str) -> str:
        return f"lesson/{self.copy.lesson.name}/{what}"
