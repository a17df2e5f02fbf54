"""Prints a check's progress and its report for a person. It fits 100 columns and needs no colour."""

import shutil
import sys
from collections import defaultdict
from collections.abc import Iterator, Sequence

import click

from inspector.app.check_lines import fault_lines, no_longer_found
from inspector.app.events import CheckGrew, Event
from inspector.check.clients.cells import Cell
from inspector.check.report import START, TONES, Compatibility, Edge, Report, Summary, Verdict
from inspector.cli.check.results import replay_command
from inspector.cli.terminal import WIDTH, note, say, say_columns, say_wrapped, wrapped
from inspector.client.profiles.wording import CAVEAT
from inspector.lines import Part, counted
from inspector.protocol.summary import clip

_TOOLS_PER_TABLE = 4
_SECONDS_PER_LOG_LINE = 5
_HELPING_FLAGS = "These flags can help: --args, --set, --from, --setup, --budget and --max-rounds."
_VERDICT_TONES: dict[Verdict, str] = {
    "error": "bad",
    "warning": "ask",
    "not judged": "ask",
    "info": "",
    "passed": "ok",
}
_COMPATIBILITY: dict[Compatibility, str] = {
    "native": "it asks with rounds",
    "bridged": "it asks with requests of the server's own",
    "guidance": "it asks nothing, and tells the client what to do",
    "fails": "the call does not work",
    "no questions": "it ends without asking",
}


class Progress:
    """Shows what a check is doing. A terminal gets one line that changes, and a log a line now and then."""

    def __init__(self) -> None:
        self._logged_at = 0.0

    def show(self, event: Event) -> None:
        if not isinstance(event, CheckGrew):
            return
        reports, found = event.summary.reports, event.summary.found
        runs = counted(sum(report.runs for report in reports), "run")
        line = f"[{', '.join(filter(None, (runs, found)))}] {event.doing}"
        if sys.stderr.isatty():
            self.end()
            note((clip(line, max(shutil.get_terminal_size().columns - 2, 20)), "faint"), end="")
        elif reports[0].seconds - self._logged_at >= _SECONDS_PER_LOG_LINE:
            self._logged_at = reports[0].seconds
            note(clip(line, WIDTH))

    def end(self) -> None:
        if sys.stderr.isatty():
            click.echo("\r\x1b[K", nl=False, err=True)


def say_summary(summary: Summary, naming: str, verbose: bool, finished: bool) -> None:
    """Prints what was tested, the findings with the worst first, and the headline."""
    say()
    _say_coverage(summary)
    for report in (report for report in summary.reports if report.runs):
        if verbose or report.command == "explore":
            _say_tool(report, verbose)
    for report, fault in summary.faults:
        if verbose or fault.accepted or fault.fails(strict=True):
            say()
            for line in fault_lines(report, fault):
                say(*wrapped(line))
            _say_evidence(report, fault.evidence, 2)
            if report.command == "explore" and (command := replay_command(report, fault, naming)):
                say((f"  {command}", "faint"))
    _say_clients([report for report in summary.reports if report.clients])
    say()
    for sentence in _notes(summary.reports):
        say(*wrapped(((sentence, "faint"),)))
    for sentence in no_longer_found(summary):
        say(*wrapped(((sentence, "ask"),)))
    is_cut_short = not (finished or summary.found)
    say(("Nothing was found before it stopped." if is_cut_short else f"{summary.headline}.", "strong"))


def _say_evidence(report: Report, round_id: str, indent: int) -> None:
    if round_id:
        say((f"{' ' * indent}mrtr show {report.evidence(round_id)}", "faint"))


def _say_coverage(summary: Summary) -> None:
    say((f"{summary.tested}.", "strong"))
    for report in summary.untested:
        say_wrapped(f"{clip(report.target, 80)} ({report.coverage}): {report.shortfall}", 2)
        if report.results and not report.had_good_run:
            _say_evidence(report, report.results[0].evidence, 4)
    if any(report.advice for report in summary.untested):
        say((f"  {_HELPING_FLAGS}", "faint"))


def _notes(reports: Sequence[Report]) -> Iterator[str]:
    """Gives each note once, with the names of its tools unless it holds for all."""
    tools_by_note = defaultdict[str, list[str]](list)
    for report in reports:
        for sentence in report.notes if report.runs else ():
            if sentence != report.shortfall:
                tools_by_note[sentence].append(clip(report.target, 80))
    for sentence, tools in tools_by_note.items():
        yield sentence if len(tools) == len(reports) else f"{', '.join(tools)}: {sentence}"


def _say_tool(report: Report, verbose: bool) -> None:
    """Prints a tool's arguments and its map and, when `verbose`, its tries."""
    say()
    say((clip(report.target, WIDTH), "strong"))
    covered = f" Your traces cover {sum(edge.covered for edge in report.edges)} of the arrows."
    say_wrapped(f"{report.size}.{covered * report.compared} Its id is {report.conversation_id}.", 2)
    for origin in report.arguments:
        say_wrapped(f"Argument {origin}", 2)
    _say_map(report)
    if not verbose:
        return
    say()
    for result in report.results:
        say((f"  {result.verdict:12}", _VERDICT_TONES[result.verdict]), clip(result.place, WIDTH - 14))
        say_wrapped(result.sentence, 14)
        _say_evidence(report, "" if result.verdict == "passed" else result.evidence, 14)
    if table := sorted(report.compatibility.items(), reverse=True):
        say()
        say(("  Compatibility", "strong"))
        say_columns([[f"    {revision}", kind, (_COMPATIBILITY[kind], "faint")] for revision, kind in table])


def _say_map(report: Report) -> None:
    targets: dict[str, Part] = {
        step.id: f"[{number}] {clip(step.name, 40)}" for number, step in enumerate(report.steps, 1)
    }
    targets |= {
        end.id: (f"{end.outcome}: {clip(end.text, 44)}", TONES[end.outcome]) for end in report.endings
    }
    headings = {step.id: clip(f"{targets[step.id]}: {step.text}", 96) for step in report.steps}
    say()
    for source, heading in ({START: "call"} | headings).items():
        say(f"  {heading}")
        for edge in (edge for edge in report.edges if edge.source == source):
            say(f"      {clip(edge.label, 40)} → ", targets[edge.target], *_marks(edge, report.compared))


def _marks(edge: Edge, compared: bool) -> list[Part]:
    words = ["changes data"] * bool(edge.effect) + ["not covered"] * (compared and not edge.covered)
    return [(f" ({', '.join(words)})", "faint")] if words else []


def _say_clients(reports: Sequence[Report]) -> None:
    if not reports:
        return
    for start in range(0, len(reports), _TOOLS_PER_TABLE):
        some = reports[start : start + _TOOLS_PER_TABLE]
        headings = ("Client", *(report.target for report in some))
        rows: list[list[Part]] = [[(clip(heading, 30), "strong") for heading in headings]]
        for cells in zip(*(report.clients for report in some), strict=True):
            rows.append([clip(cells[0].label, 40), *((cell.status, cell.badge.tone) for cell in cells)])
        say()
        say_columns(rows)
    say((f"{CAVEAT} See: mrtr clients NAME", "faint"))
    for report in reports:
        _say_client_reasons(report)
    if failed := dict.fromkeys(cell.name for report in reports for cell in report.clients if cell.is_error):
        say()
        say((f"Error: it fails in a client that you named: {', '.join(failed)}.", "bad"))


def _say_client_reasons(report: Report) -> None:
    """Clients that shared a run, and came out alike, are told together."""
    alike: dict[tuple[str, ...], list[Cell]] = {}
    for cell in (cell for cell in report.clients if cell.status != "works"):
        alike.setdefault((cell.status, cell.evidence, cell.remedy, cell.ending), []).append(cell)
    for cells in alike.values():
        first, names = cells[0], ", ".join(cell.name for cell in cells)
        say()
        say((first.status, first.badge.tone), "  ", (f"{clip(report.target, 60)} as {names}", "strong"))
        reasons = (*(cell.reason for cell in cells), first.ending, first.remedy)
        for text in dict.fromkeys(filter(None, reasons)):
            say_wrapped(text, 2)
        _say_evidence(report, first.evidence, 2)
