"""Reports as files: those that travel with their conversations in an export, and that of a whole check."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from pathlib import PurePath
from typing import TypeAlias

from inspector import __version__
from inspector.app.check_lines import no_longer_found, story_lines
from inspector.app.exporting import FORMATS, replayable
from inspector.app.quoting import redacted_report
from inspector.app.replaying import ReplayReport
from inspector.check.drawing import drawing
from inspector.check.report import Fault, Report, Summary, stored_report
from inspector.check.writing import write_flowchart, write_svg
from inspector.errors import InputError
from inspector.files.html_writer import Inset, export_template, write_html
from inspector.files.markdown_writer import labelled, span
from inspector.lines import plain
from inspector.protocol.model import Conversation
from inspector.replay.lines import verdict_lines
from inspector.secrets.redaction import Redaction
from inspector.store import Store

# By the id of their conversation.
Reports: TypeAlias = Mapping[str, Report]


def reports_of(store: Store, conversations: Iterable[Conversation]) -> Reports:
    """Only for whole conversations: a report quotes every branch, and redaction has to have seen them."""
    return {
        each.id: report
        for each in conversations
        if (report := stored_report(store, each.id))
        and store.conversations.exists(each.id)
        and {round.id for round in each.rounds}
        == {round.id for round in store.conversations.get(each.id).rounds}
    }


def written(format: str, ready: Redaction, reports: Reports) -> bytes:
    """The file in that format. HTML carries the reports, and a diagram of checks is their map."""
    shown = (
        {}
        if format in ("trace", "har", "markdown")
        else {key: redacted_report(each, ready.hide) for key, each in reports.items()}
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
            [replayable(each) if each.id in reports else each for each in ready.conversations]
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
    yield f"## {'Accepted' if fault.accepted else finding.severity.capitalize()}{place}: {span(fault.title)}"
    parts = {"reason": fault.accepted, "what happened": finding.message}
    if fault.fails(strict=True):
        parts |= {"the rounds, in order": plain(story_lines(fault.story)), "why it matters": fault.why}
    parts["how to fix it"] = "" if fault.accepted else finding.remedy
    yield from (labelled(label, text) for label, text in parts.items() if text)
    yield f"**Rule:** {span(finding.rule)}, found by the try {span(fault.try_name)}. **Id:** {span(fault.id)}"


def _tool_item(report: Report) -> str:
    """Gives a tool as an item of a list. A table would break on a `|` in the server's text."""
    passed = sum(result.verdict == "passed" for result in report.results)
    tries = f"{passed} of {len(report.results)} tries passed"
    lines = [f"- {span(report.target)}: {report.coverage}; {report.size}; {tries}."]
    lines += (f"  - {span(note)}" for note in report.notes)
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
