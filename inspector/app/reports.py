"""Writes a check's report as lines and as files, with its secrets hidden."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import fields, is_dataclass, replace
from pathlib import PurePath
from typing import Any, TypeAlias, TypeVar

from inspector import __version__
from inspector.answers.source import AnswerSource
from inspector.app.replaying import ReplayReport
from inspector.app.sharing import FORMATS, replayable
from inspector.check.drawing import drawing, write_flowchart, write_svg
from inspector.check.report import Fault, Report, StoryLine, Summary, stored_report
from inspector.errors import InputError
from inspector.files.documents import Inset, export_template, labelled, prose, span, write_html
from inspector.lines import SEVERITY_TONES, Line, plain
from inspector.protocol.model import Conversation
from inspector.protocol.wire.jsontext import Json
from inspector.replay.lines import verdict_lines
from inspector.secrets.redaction import Redaction, hider
from inspector.store import Store

# Hiding the secrets that a report quotes

AnyReport = TypeVar("AnyReport")

_IDS = frozenset(
    {"id", "conversation_id", "round_id", "check_id", "server_id", "evidence", "source", "suite"}
)
# The members that hold ids, names and words from a fixed list. None may quote a server or a user.
NEVER_REDACTED = _IDS | {
    "name",
    "try_name",
    "also_in",
    "helpers",
    "leaves",
    "repeats",
    "seen_at",
    "command",
    "began",
    "rule",
    "rules",
    "clause",
    "severity",
    "status",
    "outcome",
    "action",
    "compatibility",
}


def redacted_report(report: AnyReport, hide: Callable[[Json], Json]) -> AnyReport:
    """Returns a copy of the report in which `hide` has been through every string but the `NEVER_REDACTED`.

    So a new member is safe without being listed anywhere. A report is made of dataclasses or of dicts, with
    lists and tuples. A dict inside a dataclass is data, such as arguments, so none of its members is spared.
    """
    ids = set(_ids_in(report))

    def redacted(value: Any, dicts_are_data: bool) -> Any:
        if isinstance(value, list | tuple):
            return type(value)(redacted(item, dicts_are_data) for item in value)
        if isinstance(value, str):
            return value if value in ids else hide(value)
        if isinstance(value, dict) and dicts_are_data:
            return hide({key: redacted(item, True) for key, item in value.items()})
        members = {
            name: item if name in NEVER_REDACTED else redacted(item, not isinstance(value, dict))
            for name, item in _members(value).items()
        }
        return members if isinstance(value, dict) else replace(value, **members) if members else value

    safe: AnyReport = redacted(report, False)
    return safe


def for_logs(
    store: Store, report: AnyReport, conversation_id: str, round_ids: Iterable[str], answers: AnswerSource
) -> AnyReport:
    """Returns a report without the secrets of the runs that lead to these rounds.

    Only those runs are read, as all of a check's together may be huge.
    """
    stored = store.conversations
    quoted = dict.fromkeys(filter(None, round_ids)) if stored.exists(conversation_id) else ()
    runs = (stored.branch(conversation_id, round_id).conversation for round_id in quoted)
    return redacted_report(report, hider(runs, (text for _, text in answers.secrets)))


def _members(value: Any) -> dict[str, Any]:
    if is_dataclass(value):
        return {member.name: getattr(value, member.name) for member in fields(value)}
    return value if isinstance(value, dict) else {}


def _ids_in(value: Any) -> Iterator[str]:
    """Yields the ids of the report's own parts, as other members may refer to them."""
    for item in value if isinstance(value, list | tuple) else ():
        yield from _ids_in(item)
    for name, item in _members(value).items():
        if name in _IDS and isinstance(item, str):
            yield item
        elif isinstance(value, dict) or not isinstance(item, dict):
            yield from _ids_in(item)


# Findings as lines, for the terminal, JUnit and the library

_ROUNDS_TOLD = 6


def round_number(report: Report, fault: Fault) -> int | None:
    """Gives the round that scripts see: for a try of a check, the round of the good run that it varies."""
    tries = report.results if report.command == "check" else ()
    varied = next((result.round for result in tries if fault.finding in result.findings), 0)
    return varied or fault.round or None


def fault_lines(report: Report, fault: Fault) -> Iterator[Line]:
    """Gives a heading, then what happened, what was sent, why it matters and how to fix it."""
    finding = fault.finding
    yield (
        ("accepted ", "ok") if fault.accepted else (f"{finding.severity} ", SEVERITY_TONES[finding.severity]),
        (f"{report.target}: {fault.title}" if finding.round_id else fault.title, "strong"),
        (f" ({finding.rule}) id {fault.id}", "faint"),
    )
    if fault.accepted:
        yield (f"  Reason: {fault.accepted}",)
        return
    yield (f"  {finding.message}",)
    yield from story_lines(fault.story)
    if fault.also_in:
        yield (f"  It also shows in {', '.join(fault.also_in)}.",)
    if fault.why:
        yield (f"  Why it matters: {fault.why}",)
    yield (f"  How to fix it: {finding.remedy}",)


def no_longer_found(summary: Summary) -> list[str]:
    """Gives a sentence for each accepted finding that did not occur."""
    return [
        f"The accepted finding {fault_id} (“{reason}”) no longer occurs. You can remove it from mrtr.toml."
        for fault_id, reason in summary.no_longer_found.items()
    ]


def story_lines(story: Sequence[StoryLine]) -> Iterator[Line]:
    """Yields the last rounds of a finding, and any earlier one that is at fault or changed data.

    An arrow marks the round at fault.
    """
    for number, line in enumerate(story):
        if line.guilty or line.changes or number >= len(story) - _ROUNDS_TOLD:
            yield (f"  {'>' if line.guilty else ' '} Round {line.label} sent: {line.sent}",)
            yield (f"      It got: {line.got}",)
            yield from ((f"      It changed: {change}",) for change in line.changes)


# Reports as files

# By the id of their conversation.
Reports: TypeAlias = Mapping[str, Report]


def reports_of(store: Store, conversations: Iterable[Conversation]) -> Reports:
    """Returns the stored reports of those conversations that are whole.

    A report quotes every branch, so it can be redacted only if redaction has seen them all.
    """
    return {
        conversation.id: report
        for conversation in conversations
        if (report := stored_report(store, conversation.id))
        and store.conversations.exists(conversation.id)
        and {round.id for round in conversation.rounds}
        == {round.id for round in store.conversations.get(conversation.id).rounds}
    }


def written(format: str, ready: Redaction, reports: Reports) -> bytes:
    """Returns an export in that format. HTML carries the reports, and a diagram of checks is their map."""
    shown = (
        {}
        if format in ("trace", "har", "markdown")
        else {key: redacted_report(report, ready.hide) for key, report in reports.items()}
    )
    maps = list(shown.values())
    only_maps = len(maps) == len(ready.conversations)
    if format == "svg":
        return write_svg(maps if only_maps else [])
    if format == "mermaid" and only_maps:
        return write_flowchart(maps)
    if format == "html":
        insets = {key: Inset("share/check.html", report, drawing(report)) for key, report in shown.items()}
        return write_html(ready.conversations, insets)
    if format == "trace":
        return FORMATS[format].write(
            [
                replayable(conversation) if conversation.id in reports else conversation
                for conversation in ready.conversations
            ]
        )
    return FORMATS[format].write(ready.conversations)


def report_format(file: str) -> str:
    """Gives the format that a file's suffix names. A CI job's summary has none, and is Markdown."""
    suffix = PurePath(file).suffix.lower()
    for format in ("markdown", "html"):
        if not suffix or suffix in FORMATS[format].suffixes:
            return format
    raise InputError(f"A report is Markdown or HTML, so its file ends in .md or .html, not “{suffix}”.")


def written_report(
    format: str, summary: Summary, replayed: ReplayReport | None = None, error: str = ""
) -> bytes:
    """Gives the whole report of a check. `summary` is redacted, and `error` says why it ended early."""
    headline = "The check did not finish" if error else summary.headline
    if replayed and replayed.outcome != "passed":
        headline = f"A trace did not pass. {headline}"
    # Each branch that has something to say: its status, its trace, its label and why.
    branches = [
        (branch.status, branch.source.name, branch.replayed.verdict.label, told)
        for branch in (replayed.branches if replayed else ())
        if (told := plain(verdict_lines(branch.replayed, lambda miss: f"No answer for “{miss.ask.key}”.")))
    ]
    totals, gone = replayed.totals if replayed else "", no_longer_found(summary)
    if format == "html":
        text = export_template("share/summary.html").render(
            summary=Summary([_unlinked(report) for report in summary.reports]),
            drawing=drawing,
            headline=headline,
            error=error,
            totals=totals,
            branches=branches,
            no_longer_found=gone,
            version=__version__,
        )
    else:
        blocks = [f"# {headline}", *([labelled("error", error)] if error else []), f"{summary.tested}."]
        blocks += (block for report, fault in summary.faults for block in _fault_blocks(report, fault))
        blocks += (labelled("no longer found", sentence) for sentence in gone)
        blocks += ["## Traces", totals] if totals else []
        for status, trace, label, told in branches:
            blocks += [f"### {span(trace)}: {span(label)}", labelled(status, told)]
        blocks += ["## Tools", "\n".join(map(_tool_item, summary.reports))] if summary.reports else []
        text = "\n\n".join(blocks) + "\n"
    return text.encode(errors="backslashreplace")


def _fault_blocks(report: Report, fault: Fault) -> Iterator[str]:
    finding, tools = fault.finding, ", ".join(map(span, (report.target, *fault.also_in)))
    place = f" in {tools}" if finding.round_id else ""
    yield f"## {'Accepted' if fault.accepted else finding.severity.capitalize()}{place}: {prose(fault.title)}"
    parts = {"reason": fault.accepted, "what happened": finding.message}
    if fault.fails(strict=True):
        parts["the rounds, in order"] = plain(story_lines(fault.story))
    yield from (labelled(label, text) for label, text in parts.items() if text)
    if fault.why and fault.fails(strict=True):
        yield f"**Why it matters:** {prose(fault.why)}"
    if finding.remedy and not fault.accepted:
        yield f"**How to fix it:** {prose(finding.remedy)}"
    yield f"**Rule:** {span(finding.rule)}, found by the try {span(fault.try_name)}. **Id:** {span(fault.id)}"


def _tool_item(report: Report) -> str:
    """Gives a tool as an item of a list. A table would break on a `|` in the server's text."""
    passed = sum(result.verdict == "passed" for result in report.results)
    tries = f"{passed} of {len(report.results)} tries passed"
    lines = [f"- {span(report.target)}: {report.coverage}; {report.size}; {tries}."]
    lines += (f"  - {prose(note)}" for note in report.notes)
    lines += (f"  - As {span(cell.label)}, {cell.status}: {span(cell.message)}" for cell in report.clients)
    return "\n".join(lines)


def _unlinked(report: Report) -> Report:
    """Takes the rounds' ids out of a report, as a file that holds no rounds has nothing to link to."""
    faults = [
        replace(fault, story=tuple(replace(line, round_id="") for line in fault.story))
        for fault in report.faults
    ]
    return replace(
        report,
        faults=faults,
        results=[replace(result, evidence="") for result in report.results],
        clients=[replace(cell, evidence="") for cell in report.clients],
    )
