"""All that a lesson's page shows around its rounds."""

from dataclasses import dataclass
from difflib import unified_diff
from typing import NamedTuple

from inspector.check.report import Compatibility, stored_summary
from inspector.client.diagnosis import ConnectError
from inspector.flags import with_flags
from inspector.lessons.catalog import Lesson, lessons
from inspector.lessons.copies import Copy, Note
from inspector.protocol.catalog import catalog
from inspector.protocol.model import LESSON_PREFIX, Branch, Finding, Round
from inspector.protocol.reading import outcome
from inspector.protocol.summary import badge, clip, reply_text
from inspector.protocol.tracebacks import raised_in
from inspector.web import urls
from inspector.web.check.view import headline
from inspector.web.lessons.desk import Desk
from inspector.web.workbench import Workbench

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
    # By round id, and then those of no round.
    lines: dict[str, Mark]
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
        before, after = self.about.code.splitlines(), self.about.mended.splitlines()
        lines = list(unified_diff(before, after, n=1))[3:]  # Past the headings.
        return ["     …" if line.startswith("@@") else line for line in lines]


def desk_behind(bench: Workbench, server_id: str) -> Desk | None:
    """Only this store's own runs name a server, so a trace never leads to a lesson's code."""
    known = any(server_id == LESSON_PREFIX + each.name for each in lessons())
    return Desk.of(bench, server_id.removeprefix(LESSON_PREFIX)) if known else None


def lesson_view(
    bench: Workbench, desk: Desk, branch: Branch | None = None, selected: Round | None = None
) -> LessonView:
    copy, code = desk.copy, desk.copy.code
    server = bench.store.servers.find(copy.server.id)
    session = bench.sessions.current(server) if server else None
    notes = copy.notes_during(branch.rounds if branch else ())
    lines = _lines(copy, notes, branch, selected) if branch else {}
    slips = dict.fromkeys(note for noted in notes.values() for note in noted if note.is_slip)
    marks = [*lines.values(), *(Mark(slip.line, "bad", exception=slip.remark) for slip in slips)]
    problem = with_flags(desk.problem) if desk.problem else ""
    if isinstance(desk.problem, ConnectError):
        problem = f"It did not start. {desk.problem.received}"
        if found := copy.raised(desk.problem.frames):
            marks.append(Mark(found[0], "bad", exception=found[1].exception))
            problem = f"It did not start. Line {found[0]}: {found[1].exception}"
    report, evidence = _report(bench, desk.report_id)
    for round_id in evidence[:_TRACED_FINDINGS]:
        found = copy.raised(bench.store.conversations.branch(desk.report_id, round_id).leaf.frames)
        if found and not any(each.exception and each.line == found[0] for each in marks):
            marks.append(Mark(found[0], "bad", exception=found[1].exception))
    cells: dict[str, list[CellView]] = {}
    for cell in desk.cells:
        leaf = cell.branch.leaf
        shown = CellView(cell.result, clip(reply_text(leaf), 200), urls.round(leaf))
        cells.setdefault(cell.revision, []).append(shown)
    return LessonView(
        copy.lesson,
        code,
        code != copy.lesson.code,
        copy.before_reset not in (code, copy.lesson.code),
        [(each, bool(each.fault) and Desk.of(bench, each.name).mended) for each in lessons()],
        bench.runs_code,
        desk.busy,
        bool(session),
        problem,
        [entry.name for entry in catalog(session.connection).of_kind("tool")[:_TOOLS]] if session else [],
        lines,
        marks,
        report,
        cells,
    )


def _report(bench: Workbench, report_id: str) -> tuple[Brief | None, list[str]]:
    """With the rounds that show its faults."""
    if not (summary := stored_summary(bench.store, report_id)):
        return None, []
    running, explores = bench.jobs.runs_many(report_id), summary.reports[0].command == "explore"
    faults = [fault for _, fault in summary.faults if fault.fails(strict=True)]
    said = headline(summary, running)
    kind, url = ("Explore", urls.exploration(report_id)) if explores else ("Check", urls.check(report_id))
    brief = Brief(kind, said.text, said.tone, running, [fault.finding for fault in faults], url)
    return brief, [fault.evidence for fault in faults if fault.evidence]


def _lines(
    copy: Copy, notes: dict[str, list[Note]], branch: Branch, selected: Round | None
) -> dict[str, Mark]:
    marks = {}
    for number, round in enumerate(branch.rounds, 1):
        returns = [note for note in notes.get(round.id, ()) if not note.is_slip]
        line, exception = returns[-1].line if returns else 0, ""
        if outcome(round).tool_failed or outcome(round).status in ("error", "failed"):
            if found := copy.raised(round.frames):
                line, exception = found[0], found[1].exception
            elif returns and (refusal := raised_in(round.frames)):
                # The SDK raised, over what that line gave it.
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
