"""Exports a check's findings, marks them as accepted, and compares them with those of earlier checks."""

import re
from copy import deepcopy
from dataclasses import dataclass, replace
from pathlib import Path

from inspector.app.project import Project
from inspector.app.sharing import branches_through, export_trace, prepared, stored_for_export
from inspector.check.report import Fault, Report, Summary, save_reports, stored_summary
from inspector.errors import InputError
from inspector.files.disk import create_file
from inspector.files.documents import write_markdown
from inspector.files.traces.files import SUFFIX
from inspector.protocol.model import Conversation
from inspector.store import Store


@dataclass(frozen=True)
class Difference:
    """How a check's errors and warnings differ from those of each tool's last check."""

    # The ids of those that the last check did not have.
    new: frozenset[str]
    # Those that only the last check had, each with its report from then.
    gone: list[tuple[Report, Fault]]


def can_travel(fault: Fault) -> bool:
    """Says whether a fault can be exported, which takes an error or a warning with runs that show it."""
    return bool(fault.leaves) and fault.finding.severity != "info"


def finding_markdown(store: Store, report: Report, fault: Fault) -> bytes:
    return write_markdown(prepared([_runs_of(store, report, fault)]).conversations)


def trace_path(project: Project, report: Report, fault: Fault) -> Path:
    """Gives the file in which that finding is saved as a test."""
    tool = "-".join(re.findall(r"\w+", report.target, re.ASCII))[:60] or "call"
    return project.traces_folder / f"{tool}-{fault.id}{SUFFIX}"


def save_as_test(store: Store, project: Project, report: Report, fault: Fault) -> Path:
    """Writes the finding into the project's folder of traces. It never replaces a file."""
    path = trace_path(project, report, fault)
    create_file(str(path), export_trace([_runs_of(store, report, fault)]))
    return path


async def mark_accepted(store: Store, summary: Summary, project: Project) -> None:
    """Stores a finished check again, with the findings that the project accepts now."""
    changed = deepcopy(summary)
    changed.accept(project.accepted)
    for withdrawn in changed.no_longer_found.keys() - project.accepted.keys():
        del changed.no_longer_found[withdrawn]
    await save_reports(store, changed.reports)


def since_last_check(store: Store, summary: Summary) -> Difference | None:
    """Compares each tool with its last finished check on that server. It is None if no tool has had one.

    A finding counts as gone only if its tool was now tested as thoroughly as then.
    """
    first = summary.reports[0]
    waiting, compared = {report.target: report for report in summary.reports}, set[str]()
    earlier_ids, gone = set[str](), dict[str, tuple[Report, Fault]]()
    for check_id in store.reports.checks_of(first.server_id, first.check_id) if first.server_id else ():
        earlier = stored_summary(store, check_id) or Summary([])
        for was in earlier.reports:
            if not (was.finished and was.command == first.command and (now := waiting.pop(was.target, None))):
                continue
            compared.add(was.target)
            for report, fault in _errors_and_warnings(earlier):
                if was.target in (report.target, *fault.also_in):
                    earlier_ids.add(fault.id)
                    gone |= {fault.id: (report, fault)} if _is_as_thorough(now, was) else {}
        if not waiting:
            break
    present = {fault.id for _, fault in summary.faults}
    new = {fault.id for report, fault in _errors_and_warnings(summary) if report.target in compared}
    return (
        Difference(frozenset(new - earlier_ids), [pair for key, pair in gone.items() if key not in present])
        if compared
        else None
    )


def _errors_and_warnings(summary: Summary) -> list[tuple[Report, Fault]]:
    return [(report, fault) for report, fault in summary.faults if fault.finding.severity != "info"]


def _is_as_thorough(now: Report, was: Report) -> bool:
    is_covered = now.coverage in ("tested", was.coverage) and (now.complete or now.budget >= was.budget)
    return now.finished and not now.obstacle and is_covered and (bool(now.watched) or not was.watched)


def _runs_of(store: Store, report: Report, fault: Fault) -> Conversation:
    """Gives the runs that show this finding, and no other finding that shares them."""
    runs = stored_for_export(store, report.conversation_id)
    if not (own := tuple(recorded for recorded in runs.faults if recorded.id == fault.id)):
        raise InputError("No stored run shows this finding. Wait for the check to end, or check again.")
    name = f"{report.target}: {fault.title}"
    return branches_through(replace(runs, name=name, faults=own), own[0].leaves[:1])
