"""Writes a check's report for the terminal, as JSON and as JUnit cases. The JSON is public."""

import shutil
import sys
from collections import defaultdict
from collections.abc import Iterator, Sequence

import click

from inspector.app.events import CheckGrew, Event
from inspector.app.reports import fault_lines, no_longer_found, round_number
from inspector.check.report import (
    EVERY_PATH,
    GOOD_RUN,
    START,
    TONES,
    Cell,
    ClientStatus,
    Compatibility,
    Edge,
    Fault,
    Report,
    Summary,
    TryResult,
    TryStatus,
)
from inspector.cli.reports import Case, Outcome, finding_json
from inspector.cli.terminal import WIDTH, note, say, say_columns, say_wrapped, wrapped
from inspector.client.profiles.wording import CAVEAT
from inspector.lines import Part, counted, plain
from inspector.protocol.model import Finding
from inspector.protocol.summary import clip
from inspector.protocol.wire.jsontext import JsonObject

# JSON and JUnit cases.

_CLIENT_OUTCOMES: dict[ClientStatus, Outcome] = {"works": "passed", "degraded": "passed"}


def replay_command(report: Report, fault: Fault, server_flags: str) -> str | None:
    """Returns the command that sends the failing run again. `server_flags` names the server in it."""
    return (
        f"mrtr replay {report.evidence(fault.evidence)} {server_flags}".rstrip() if fault.evidence else None
    )


def summary_json(summary: Summary, server_flags: str) -> JsonObject:
    return {
        "findings": [_fault_json(report, fault, server_flags) for report, fault in summary.faults],
        "noLongerFound": [
            {"id": fault_id, "reason": reason} for fault_id, reason in summary.no_longer_found.items()
        ],
        "checks": list(map(_check_json, summary.reports)),
        "maps": list(map(_map_json, summary.reports)),
    }


def _fault_json(report: Report, fault: Fault, server_flags: str) -> JsonObject:
    try_name = EVERY_PATH if report.command == "explore" else fault.try_name
    return finding_json(fault.finding, round_number(report, fault)) | {
        "id": fault.id,
        "accepted": fault.accepted or None,
        "title": fault.title,
        "why": fault.why,
        "name": report.target,
        "alsoIn": fault.also_in,
        "try": try_name,
        "detail": fault.path if try_name == EVERY_PATH else fault.detail,
        "evidence": report.evidence(fault.evidence),
        "command": replay_command(report, fault, server_flags),
    }


def _tool_json(report: Report) -> JsonObject:
    """Returns the members that a tool has in both `checks` and `maps`."""
    return {
        "name": report.target,
        "id": report.conversation_id if any(report.shown_by) else None,
        "coverage": report.coverage,
        "shortfall": report.shortfall or None,
        "effectsWatched": bool(report.watched),
    }


def _check_json(report: Report) -> JsonObject:
    tries = [
        {"try": result.name, "detail": result.detail, "round": result.round or None}
        | {"verdict": result.verdict, "judged": result.judged, "message": result.sentence}
        | {
            "rules": [finding.rule for finding in result.findings],
            "evidence": report.evidence(result.evidence),
        }
        for result in report.results
    ]
    clients = {
        cell.name: {"status": cell.status, "model": cell.label, "named": cell.named}
        | {"message": cell.message, "remedy": cell.remedy, "evidence": report.evidence(cell.evidence)}
        | {"facts": list(cell.facts), "sources": list(cell.sources)}
        for cell in report.clients
    }
    members = _tool_json(report) | {
        "goodRun": report.had_good_run,
        "arguments": [
            {"name": origin.name, "value": origin.value, "origin": origin.found}
            for origin in report.arguments
        ],
        "tries": tries,
        "compatibility": dict(report.compatibility),
    }
    return members | ({"clients": clients} if clients else {})


def _map_json(report: Report) -> JsonObject:
    edges = [
        {"from": edge.source, "to": edge.target, "action": edge.action, "label": edge.label}
        | {"evidence": report.evidence(edge.evidence), "roundId": edge.round_id, "covered": edge.covered}
        | {"effect": edge.effect or None, "rules": edge.rules}
        for edge in report.edges
    ]
    return _tool_json(report) | {
        "runs": report.runs,
        "seed": report.seed,
        "complete": report.complete,
        "steps": [{"id": step.id, "name": step.name, "message": step.text} for step in report.steps],
        "endings": [{"id": end.id, "outcome": end.outcome, "message": end.text} for end in report.endings],
        "edges": edges,
        "notes": report.notes,
    }


def junit_cases(summary: Summary, strict: bool, server_flags: str, error: str) -> Iterator[Case]:
    """Yields each tool's JUnit cases: one for its search, one for each try, and one for each other fault.

    `error` says why the command ended early, if it did.
    """
    tested_any = summary.tested_anything
    for report in summary.reports:
        yield _search_case(report, tested_any, error)
        tries = [
            result for result in report.results if report.command == "check" and result.name != EVERY_PATH
        ]
        yield from (_try_case(report, result, strict) for result in tries)
        in_tries = [finding for result in tries for finding in result.findings]
        for fault in (fault for fault in report.faults if fault.accepted or fault.finding not in in_tries):
            yield _fault_case(report, fault, strict, server_flags)
        yield from _client_cases(report)
    for fault_id, sentence in zip(summary.no_longer_found, no_longer_found(summary), strict=True):
        yield Case("accepted findings", fault_id, "skipped", sentence)


def _search_case(report: Report, tested_any: bool, error: str) -> Case:
    """Returns the case that says whether the tool could be tested.

    An untested tool is an error wherever it makes the command fail, and is skipped otherwise.
    """
    details = "\n".join((f"{report.size}.", *report.notes))
    if report.unreachable or error:
        return Case(report.target, "search", "error", error or report.obstacle, details)
    if report.coverage == "tested":
        return Case(report.target, "search", "passed", details=details)
    outcome: Outcome = "skipped" if report.had_good_run and tested_any else "error"
    return Case(report.target, "search", outcome, report.shortfall, details)


def _try_case(report: Report, result: TryResult, strict: bool) -> Case:
    lines = [result.sentence, *map(_in_a_line, result.findings), _show_command(report, result.evidence)]
    outcome: Outcome = "passed" if result.judged else "skipped"
    message = result.sentence
    if result.fails(strict):
        worst = next(
            finding
            for finding in result.findings
            if finding.severity == result.verdict and finding not in result.accepted
        )
        outcome, message = "failure", _in_a_line(worst)
    elif result.unreachable or (result.name == GOOD_RUN and not result.judged):
        outcome = "error"
    return Case(report.target, result.place, outcome, message, "\n".join(filter(None, lines)))


def _fault_case(report: Report, fault: Fault, strict: bool, server_flags: str) -> Case:
    commands = _show_command(report, fault.evidence), replay_command(report, fault, server_flags)
    details = "\n".join(filter(None, (plain(fault_lines(report, fault)), *commands)))
    name = f"{fault.finding.rule}: {fault.path or fault.id}"
    if fault.accepted:
        return Case(report.target, name, "skipped", f"Accepted: {fault.accepted}", details)
    return Case(
        report.target,
        name,
        "failure" if fault.fails(strict) else "passed",
        _in_a_line(fault.finding),
        details,
    )


def _client_cases(report: Report) -> Iterator[Case]:
    """Yields a case for each client that the tool was run as.

    A failure in a client that the user did not name is skipped, as it does not change the exit code.
    """
    for cell in report.clients:
        message = f"{cell.status}: {cell.message}"
        lines = (message, cell.remedy, *cell.sources, _show_command(report, cell.evidence), CAVEAT)
        outcome = "failure" if cell.is_error else _CLIENT_OUTCOMES.get(cell.status, "skipped")
        yield Case(report.target, f"client {cell.name}", outcome, message, "\n".join(filter(None, lines)))


def _in_a_line(finding: Finding) -> str:
    return f"{finding.severity} {finding.rule}: {finding.message} {finding.remedy}"


def _show_command(report: Report, round_id: str) -> str:
    return f"mrtr show {report.evidence(round_id)}" if round_id else ""


# Text for the terminal, which fits 100 columns and needs no colour.

_TOOLS_PER_TABLE = 4
_SECONDS_PER_LOG_LINE = 5
_HELPING_FLAGS = "These flags can help: --args, --set, --from, --setup, --budget and --max-rounds."
_VERDICT_TONES: dict[TryStatus, str] = {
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
    """Shows what a check is doing, as one changing line on a terminal or an occasional line in a log."""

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
        """Erases the line of progress from the terminal."""
        if sys.stderr.isatty():
            click.echo("\r\x1b[K", nl=False, err=True)


def say_summary(summary: Summary, server_flags: str, verbose: bool, finished: bool) -> None:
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
            if report.command == "explore" and (command := replay_command(report, fault, server_flags)):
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
    """Prints the command that shows the round, if there is a round."""
    if round_id:
        say((f"{' ' * indent}mrtr show {report.evidence(round_id)}", "faint"))


def _say_coverage(summary: Summary) -> None:
    """Prints how many tools were tested, and why each of the others was not."""
    say((f"{summary.tested}.", "strong"))
    for report in summary.untested:
        say_wrapped(f"{clip(report.target, 80)} ({report.coverage}): {report.shortfall}", 2)
        if report.results and not report.had_good_run:
            _say_evidence(report, report.results[0].evidence, 4)
    if any(report.advice for report in summary.untested):
        say((f"  {_HELPING_FLAGS}", "faint"))


def _notes(reports: Sequence[Report]) -> Iterator[str]:
    """Yields each note once, preceded by the names of its tools unless it holds for all of them."""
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
    """Prints the tool's map as text: each step, and under it the arrows that leave it."""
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
    """Prints the table of how each tool fares in each client, and then the reasons."""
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
    """Prints why the tool does not fully work in some clients, grouping those with the same result."""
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
