"""The report of a check, as its page and the conversations of its runs show it."""

from collections import defaultdict
from dataclasses import dataclass, replace
from datetime import datetime
from typing import NamedTuple

from inspector.app.findings import Difference, can_travel, since_last_check, trace_path
from inspector.app.history import replay_badge
from inspector.app.project import Project
from inspector.check.drawing import Drawing, drawing
from inspector.check.report import EVERY_PATH, Fault, Report, Summary, TryResult
from inspector.client.profiles.files import Profiles
from inspector.errors import InspectorError
from inspector.protocol.catalog import catalog
from inspector.protocol.model import Conversation, Finding
from inspector.protocol.summary import Badge, clip
from inspector.web import urls
from inspector.web.project.servers import ProjectView, checks_in_copy, project_view
from inspector.web.workbench import Workbench

_SIGNS = {"error": "✕", "warning": "!", "not judged": "?", "info": "i", "passed": "✓"}


@dataclass
class Progress:
    """What the page knows of a check that it has started, beyond what is stored."""

    summary: Summary
    doing: str
    # Why it broke off.
    problem: InspectorError | None = None

    @property
    def has_runs(self) -> bool:
        return any(any(report.shown_by) for report in self.summary.reports)


class ToolRow(NamedTuple):
    """One tool of a report."""

    report: Report
    badge: Badge
    drawn: Drawing | None
    # Whether any of its runs is stored.
    has_runs: bool
    # The address of the form for its arguments, if there is one.
    form_url: str


class FindingRow(NamedTuple):
    """One finding of a report."""

    report: Report
    fault: Fault
    is_new: bool
    # Whether it can be copied, and saved as a test.
    can_travel: bool
    # The name of its file among the project's traces, once it is saved there.
    saved_as: str


@dataclass(frozen=True)
class ReportView:
    """All that the report's page shows."""

    summary: Summary
    running: bool
    headline: Badge
    began: datetime | None
    doing: str
    problem: InspectorError | None
    # The id of the element that is open at first.
    opened: str
    findings: list[FindingRow]
    # None while the check runs, and for the first check of these tools.
    difference: Difference | None
    # None if the server is not saved here, or can have no project.
    project: ProjectView | None
    # If the replay of a finding made this check: how that came out, and why.
    verdict: tuple[Badge, str] | None
    untested: list[ToolRow]
    tools: list[ToolRow]
    # The tools in which nothing was found. They are folded away.
    passed: list[ToolRow]
    # The most calls that the table of clients takes.
    client_runs: int
    # Further runs from this page are made in a scratch copy.
    in_copy: bool
    # The address of the consent step, if the data ran out and a scratch copy would help.
    copy_url: str

    @property
    def conversation_ids(self) -> list[str]:
        rows = (*self.tools, *self.untested, *self.passed)
        return [row.report.conversation_id for row in rows if row.has_runs]


class Found(NamedTuple):
    """A finding on a round of a check's conversation."""

    finding: Finding
    # The address of its fault in the report.
    url: str


class CheckNotes(NamedTuple):
    """What a check's report adds to the conversation that holds its runs."""

    headline: str
    # These two are by the id of a round.
    tries: dict[str, list[TryResult]]
    found: dict[str, list[Found]]
    # By the id of the leaf that a try's evidence leads to.
    leaf_labels: dict[str, str]


def headline(summary: Summary, running: bool) -> Badge:
    """Returns the check's result in a few words, as a badge."""
    if running:
        return Badge(f"Checking: {summary.found} so far" if summary.found else "Checking…", "")
    is_clean = summary.outcome(strict=True) == "passed" and all(report.finished for report in summary.reports)
    return Badge(summary.headline, summary.badge.tone if summary.found or is_clean else "ask")


def report_view(bench: Workbench, summary: Summary, conversation_id: str, opened: str) -> ReportView:
    """Builds the view of a report. `opened` is the id of the element to unfold, if the address names one."""
    first = summary.reports[0]
    running, progress = bench.jobs.is_replaying_or_checking(first.check_id), bench.checks.get(first.check_id)
    server = bench.store.servers.find(first.server_id)
    session = bench.sessions.latest(server) if server else None
    kinds = {entry.name: entry.kind for entry in catalog(session.connection).entries} if session else {}
    shared_faults = [fault for _, fault in summary.faults if fault.also_in]
    untested, tools, passed = list[ToolRow](), list[ToolRow](), list[ToolRow]()
    project = project_view(bench.store, server)
    for report in summary.reports:
        kind = kinds.get(report.target)
        form_url = urls.entry(first.server_id, kind, report.target) if kind else ""
        if project and (kind == "tool" or not session):
            form_url = f"{urls.check(report.conversation_id)}/arguments"
        row = ToolRow(
            report,
            _badge_of(report, running, [fault for fault in shared_faults if report.target in fault.also_in]),
            drawing(report),
            bench.store.conversations.exists(report.conversation_id),
            form_url,
        )
        if running:
            tools.append(row)
        elif report.shortfall:
            untested.append(row)
        else:
            has_passed = row.badge.tone in ("ok", "") and len(summary.reports) > 1
            (passed if has_passed else tools).append(row)
    if not running:
        tools.sort(key=lambda row: row.badge.tone != "bad")
    in_copy = bool(server and checks_in_copy(bench.store, server, project.project if project else Project()))
    can_copy = bool(server and server.program) and not (in_copy or running)
    needs_copy = can_copy and any(report.lacked_data for report in summary.reports)
    origin, verdict = bench.store.reports.origin(first.check_id), replay_badge(bench.store, first.check_id)
    difference = None if running or verdict else since_last_check(bench.store, summary)
    return ReportView(
        summary,
        running,
        headline(summary, running),
        datetime.fromisoformat(first.began) if first.began else None,
        progress.doing if progress else "",
        progress.problem if progress else None,
        opened or _first_to_read(summary, conversation_id, running),
        [_finding_row(report, fault, difference, project) for report, fault in summary.faults],
        difference,
        project,
        (verdict, origin.sentence.partition("\n")[0]) if origin and verdict else None,
        untested,
        tools,
        passed,
        len(Profiles(bench.store.folder).names) + 1,
        in_copy,
        urls.with_query("/checks/new", server=first.server_id, copy=1) if needs_copy else "",
    )


def check_notes(conversation: Conversation, summary: Summary, running: bool) -> CheckNotes | None:
    """Returns the tries and findings to show on a conversation's rounds, or None if it has no report."""
    if not (report := next((r for r in summary.reports if r.conversation_id == conversation.id), None)):
        return None
    # A fault of the whole server may be in another tool's report.
    faults = [*report.faults, *(fault for _, fault in summary.faults if report.target in fault.also_in)]
    found = defaultdict[str, dict[str, Found]](dict)

    def note(round_id: str, finding: Finding) -> None:
        alike = [fault for fault in faults if fault.finding.rule == finding.rule]
        fault = next((fault for fault in alike if fault.finding == finding), alike[0] if alike else None)
        url = urls.with_query(urls.check(conversation.id), finding=fault.id if fault else None)
        found[round_id].setdefault(finding.message, Found(finding, url))

    of_tries = [finding for result in report.results for finding in result.findings]
    findings = [*(fault.finding for fault in faults), *of_tries]
    for finding in findings:
        note(finding.round_id, finding)
    # An arrow links to the round that sent its answer. That round must show the arrow's fault, even if the
    # finding came from another run.
    for edge in report.edges:
        for rule in set(edge.rules) - {shown.finding.rule for shown in found[edge.round_id].values()}:
            if same_rule := [finding for finding in findings if finding.rule == rule]:
                note(edge.round_id, same_rule[0])
    tries = defaultdict[str, list[TryResult]](list)
    for result in report.results:
        tries[result.evidence] += [result] if result.name != EVERY_PATH else []
    labels = {
        conversation.newest_leaf(round).id: f"{_SIGNS[result.verdict]} {clip(result.place, 80)}"
        for round in conversation.rounds
        for result in tries.get(round.id, [])[:1]
    }
    by_round = {round_id: list(shown.values()) for round_id, shown in found.items()}
    return CheckNotes(headline(summary, running).text, dict(tries), by_round, labels)


def _finding_row(
    report: Report, fault: Fault, difference: Difference | None, project: ProjectView | None
) -> FindingRow:
    path = trace_path(project.project, report, fault) if project and project.project.file else None
    is_new = bool(difference and fault.id in difference.new)
    return FindingRow(report, fault, is_new, can_travel(fault), path.name if path and path.exists() else "")


def _badge_of(report: Report, running: bool, shared_faults: list[Fault]) -> Badge:
    """Returns a tool's badge. `shared_faults` are its faults that another tool's report holds."""
    faults = [*report.faults, *shared_faults]
    badge = replace(report, faults=faults).badge
    if any(fault.fails(strict=True) for fault in faults):
        return badge
    if running:
        return Badge("checking", "")
    return Badge("unfinished", "ask") if badge.tone == "ok" and not report.complete else badge


def _first_to_read(summary: Summary, conversation_id: str, running: bool) -> str:
    """Returns the id of the element to unfold first: the worst finding, or else a tool.

    An address that names one tool's conversation leads to that tool's finding, or to the tool.
    """
    is_of_one_tool = conversation_id != summary.reports[0].check_id or len(summary.reports) == 1
    for report, fault in summary.faults:
        if fault.fails(strict=True) and (report.conversation_id == conversation_id or not is_of_one_tool):
            return f"finding-{fault.id}"
    if is_of_one_tool:
        return f"tool-{conversation_id}"
    return "" if running or not summary.untested else f"tool-{summary.untested[0].conversation_id}"
