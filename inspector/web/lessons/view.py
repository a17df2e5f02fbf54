"""Runs a lesson's code for the page, and builds the view of its page."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from difflib import unified_diff
from hashlib import sha256
from typing import NamedTuple, TypeAlias

from inspector.answers.source import state_only_retries
from inspector.app.checking import Check, CheckSettings, plan_for
from inspector.app.lessons import Cell, first_call, run_cells, saved_server
from inspector.check.plan import Subject
from inspector.check.report import Command, Compatibility, stored_summary
from inspector.client.connecting import ConnectError
from inspector.client.recording import RoundListener
from inspector.client.session import Session
from inspector.errors import InspectorError
from inspector.flags import with_flags
from inspector.lessons.copies import Copy, Lesson, Note, copies_folder, lesson_named, lessons
from inspector.protocol.catalog import catalog
from inspector.protocol.model import (
    LESSON_PREFIX,
    Branch,
    Call,
    Conversation,
    Draft,
    Finding,
    Round,
    Server,
    new_id,
)
from inspector.protocol.reading import call_of, outcome
from inspector.protocol.summary import badge, clip, reply_text
from inspector.protocol.tracebacks import raised_in
from inspector.web import urls
from inspector.web.check.view import headline
from inspector.web.jobs import Job, watching
from inspector.web.workbench import Workbench

# Running a lesson.

# A run that ends this soon is answered with its rounds, with no page in between.
_WAIT_SECONDS = 0.7

_Work: TypeAlias = Callable[[Server, Session, RoundListener], Awaitable[None]]


async def warm_up(bench: Workbench) -> None:
    """Starts the process that lessons are forked from, if the page may run code."""
    bench.require_running_code()
    assert bench.store.folder
    await bench.warm.start(copies_folder(bench.store.folder))


def _digest(code: str) -> str:
    return sha256(code.encode()).hexdigest()


class LessonRunner:
    """Runs the user's copy of one lesson, one job at a time, and keeps the latest job's results."""

    def __init__(self, bench: Workbench, name: str) -> None:
        assert bench.store.folder
        self.copy = Copy(bench.store.folder, lesson_named(name))
        # Why the latest job failed.
        self.problem: InspectorError | None = None
        # The latest check of the code as it is now.
        self.report_id = ""
        self.cells: list[Cell] = []
        self._bench = bench
        self._job: Job | None = None
        self._job_id = self._run_id = ""
        self._turn = asyncio.Lock()

    @classmethod
    def of(cls, bench: Workbench, name: str) -> "LessonRunner":
        """Returns the workbench's runner for the named lesson, which is made at its first use."""
        if name not in bench.lesson_runners:
            bench.lesson_runners[name] = cls(bench, name)
        return bench.lesson_runners[name]

    @property
    def busy(self) -> bool:
        return bool(self._job and not self._job.task.done())

    @property
    def mended(self) -> bool:
        """Returns whether the saved code has passed the check or exploration that finds the fault."""
        passed = self._bench.store.settings.get(self._setting("mended"))
        return bool(passed) and passed == _digest(self.copy.code)

    @property
    def conversation(self) -> Conversation | None:
        """Returns the lesson's latest run, even one from before the inspector was restarted."""
        find = self._bench.store.conversations.find
        return find(self._run_id) or find(self._bench.store.settings.get(self._setting("run")))

    async def run(self, code: str, shown: Branch | None, tool: str = "") -> None:
        """Saves the code, and sends the answers of the `shown` branch to it again.

        Without a branch, or if its tool is gone, it makes a new call: of `tool`, if that is given.
        """

        async def work(server: Server, session: Session, on_round: RoundListener) -> None:
            self._run_id = self._job_id
            try:
                if shown and self._call_again(session, shown):
                    await self._bench.reloads.run(server, shown, self._run_id, on_round)
                else:
                    first = Draft(first_call(session, self.copy.lesson, tool), id=self._run_id)
                    await self._bench.run(server, first, state_only_retries, on_round)
            finally:
                if self._bench.store.conversations.exists(self._run_id):
                    await self._bench.store.settings.set(self._setting("run"), self._run_id)

        await self._begin(code, work)

    async def replace_code(self, old: str, new: str, shown: Branch | None) -> None:
        """Runs the `new` code, for Reset or its undo. The `old` code is kept, so that it can be restored."""
        self._bench.require_running_code()
        self.copy.set_aside(old)
        await self.run(new, shown)

    async def check(self, code: str, shown: Branch | None, command: Command) -> None:
        """Checks or explores the code. It asks for no consent, as the code that it runs is on the page."""

        async def work(server: Server, session: Session, on_round: RoundListener) -> None:
            plan = plan_for(session, [Subject(self._call(session, shown))], CheckSettings(command))
            self.report_id = self._job_id
            check = Check(self._bench, server, plan, check_id=self.report_id)
            await check.run(watching(on_round))
            await self._judged(command, check.summary.outcome(strict=True))

        await self._begin(code, work)

    async def fill_table(self, code: str, shown: Branch | None) -> None:
        """Runs the code for each cell of the compatibility table."""

        async def work(_server: Server, session: Session, _on_round: RoundListener) -> None:
            self.cells = []
            self.cells = await run_cells(self._bench, self.copy, self._call(session, shown))

        await self._begin(code, work)

    async def stop(self) -> None:
        """Stops the job and ends the server's process, as cancelling would not end an endless loop."""
        await self._bench.jobs.stop(self._job_id)
        await self._bench.sessions.drop(self.copy.server)

    async def _begin(self, code: str, work: _Work) -> None:
        """Saves the code, restarts the server, and starts the work as a job. It waits briefly for the end."""

        async def restart_and_work(on_round: RoundListener) -> None:
            try:
                await work(server, await self._bench.connect(server), on_round)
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
        await asyncio.wait([job.task], timeout=_WAIT_SECONDS)

    async def _end_older_lessons(self) -> None:
        """Ends the processes of other idle lessons.

        The lesson that ran just before this one keeps its process, as it may be open in another tab.
        """
        runners, name = self._bench.lesson_runners, self.copy.lesson.name
        runners[name] = runners.pop(name)
        running = [(runner, self._bench.sessions.current(runner.copy.server)) for runner in runners.values()]
        for runner, session in [(runner, session) for runner, session in running if session][:-1]:
            if not (runner.busy or session.busy):
                await self._bench.sessions.drop(runner.copy.server)

    async def _judged(self, by: str, outcome: str) -> None:
        """Records whether the code is mended, if `by` is the command that finds the lesson's fault."""
        if by == self.copy.lesson.found_by:
            await self._bench.store.settings.set(
                self._setting("mended"), _digest(self.copy.code) if outcome == "passed" else ""
            )

    def _call(self, session: Session, shown: Branch | None) -> Call:
        return (shown and self._call_again(session, shown)) or first_call(session, self.copy.lesson)

    def _call_again(self, session: Session, shown: Branch) -> Call | None:
        """Returns the shown branch's call, or None if the server no longer lists what it called."""
        call = call_of(shown.conversation, shown.leaf)
        return call if catalog(session.connection).entry_for(call) else None

    def _setting(self, what: str) -> str:
        return f"lesson/{self.copy.lesson.name}/{what}"


# Views.

_TOOLS = 6
_TRACED_FINDINGS = 5


class Mark(NamedTuple):
    """A line of the code that returned a round, or that raised."""

    line: int
    tone: str
    # The round's number and address; empty for an exception outside the rounds that are shown.
    label: str = ""
    url: str = ""
    selected: bool = False
    exception: str = ""


class Brief(NamedTuple):
    """A check or an exploration, in short."""

    kind: str
    headline: str
    tone: str
    running: bool
    findings: list[Finding]
    url: str


class CellView(NamedTuple):
    """One cell of the compatibility table."""

    result: Compatibility
    text: str
    url: str


@dataclass(frozen=True)
class LessonView:
    """A lesson, with the user's code and what came of it."""

    about: Lesson
    code: str
    edited: bool
    can_undo_reset: bool
    # Every lesson, with whether it has been mended.
    listed: list[tuple[Lesson, bool]]
    runs_code: bool
    busy: bool
    started: bool
    problem: str
    tools: list[str]
    # The line of code that ended each round, by the round's id.
    lines: dict[str, Mark]
    # Those lines, and the lines with exceptions that belong to no shown round.
    marks: list[Mark]
    report: Brief | None
    cells: dict[str, list[CellView]]

    @property
    def number(self) -> int:
        return lessons().index(self.about) + 1

    @property
    def mended(self) -> bool:
        return self.listed[self.number - 1][1]

    @property
    def fix(self) -> list[str]:
        """Returns the diff from the lesson's broken code to its mended code."""
        before, after = self.about.code.splitlines(), self.about.mended.splitlines()
        lines = list(unified_diff(before, after, n=1))[3:]  # Past the headings.
        return ["     …" if line.startswith("@@") else line for line in lines]


def lesson_runner_for(bench: Workbench, server_id: str) -> LessonRunner | None:
    """Returns the runner of the lesson that this server is, or None for any other server.

    An imported conversation has no server id, so a trace never leads to a lesson's code.
    """
    known = any(server_id == LESSON_PREFIX + lesson.name for lesson in lessons())
    return LessonRunner.of(bench, server_id.removeprefix(LESSON_PREFIX)) if known else None


def lesson_view(
    bench: Workbench, runner: LessonRunner, branch: Branch | None = None, selected: Round | None = None
) -> LessonView:
    copy, code = runner.copy, runner.copy.code
    server = bench.store.servers.find(copy.server.id)
    session = bench.sessions.current(server) if server else None
    notes = copy.notes_during(branch.rounds if branch else ())
    lines = _lines(copy, notes, branch, selected) if branch else {}
    mistakes = dict.fromkeys(note for noted in notes.values() for note in noted if note.is_mistake)
    marks = [*lines.values(), *(Mark(note.line, "bad", exception=note.remark) for note in mistakes)]
    problem = with_flags(runner.problem) if runner.problem else ""
    if isinstance(runner.problem, ConnectError):
        problem = f"It did not start. {runner.problem.received}"
        if found := copy.raised(runner.problem.frames):
            marks.append(Mark(found[0], "bad", exception=found[1].exception))
            problem = f"It did not start. Line {found[0]}: {found[1].exception}"
    report, evidence = _report(bench, runner.report_id)
    for round_id in evidence[:_TRACED_FINDINGS]:
        found = copy.raised(bench.store.conversations.branch(runner.report_id, round_id).leaf.frames)
        if found and not any(mark.exception and mark.line == found[0] for mark in marks):
            marks.append(Mark(found[0], "bad", exception=found[1].exception))
    cells: dict[str, list[CellView]] = {}
    for cell in runner.cells:
        leaf = cell.branch.leaf
        shown = CellView(cell.result, clip(reply_text(leaf), 200), urls.round(leaf))
        cells.setdefault(cell.revision, []).append(shown)
    return LessonView(
        copy.lesson,
        code,
        code != copy.lesson.code,
        copy.before_reset not in (code, copy.lesson.code),
        [(lesson, bool(lesson.fault) and LessonRunner.of(bench, lesson.name).mended) for lesson in lessons()],
        bench.runs_code,
        runner.busy,
        bool(session),
        problem,
        [entry.name for entry in catalog(session.connection).of_kind("tool")[:_TOOLS]] if session else [],
        lines,
        marks,
        report,
        cells,
    )


def _report(bench: Workbench, report_id: str) -> tuple[Brief | None, list[str]]:
    """Returns a check in brief, and the ids of the rounds that show its faults."""
    if not (summary := stored_summary(bench.store, report_id)):
        return None, []
    running, explores = (
        bench.jobs.is_replaying_or_checking(report_id),
        summary.reports[0].command == "explore",
    )
    faults = [fault for _, fault in summary.faults if fault.fails(strict=True)]
    said = headline(summary, running)
    kind, url = ("Explore", urls.exploration(report_id)) if explores else ("Check", urls.check(report_id))
    brief = Brief(kind, said.text, said.tone, running, [fault.finding for fault in faults], url)
    return brief, [fault.evidence for fault in faults if fault.evidence]


def _lines(
    copy: Copy, notes: dict[str, list[Note]], branch: Branch, selected: Round | None
) -> dict[str, Mark]:
    """Returns the line of code that ended each round, by the round's id."""
    marks = {}
    for number, round in enumerate(branch.rounds, 1):
        returns = [note for note in notes.get(round.id, ()) if not note.is_mistake]
        line, exception = returns[-1].line if returns else 0, ""
        if outcome(round).tool_failed or outcome(round).status in ("error", "failed"):
            if found := copy.raised(round.frames):
                line, exception = found[0], found[1].exception
            elif returns and (refusal := raised_in(round.frames)):
                # The exception came from the SDK, which refused the value that this line returned.
                exception = f"{returns[-1].remark} {refusal.exception}".strip()
        if line:
            marks[round.id] = Mark(
                line,
                badge(round).tone,
                str(number),
                urls.staying_on(branch, round),
                round is selected,
                exception,
            )
    return marks
