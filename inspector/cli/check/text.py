"""What `mrtr check` found, for a person. It fits 100 columns and needs no colour."""

import sys
import textwrap
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import get_args

import click

from inspector.app.checking import Checked
from inspector.app.events import Event, TryJudged
from inspector.check.report import GOOD_RUN, UNWATCHED, Report, Result, Verdict
from inspector.check.tries import TryName
from inspector.cli.terminal import note, say, say_columns
from inspector.lines import Part, counted, inert
from inspector.protocol.model import Finding, Severity
from inspector.protocol.summary import clip

STRICT_HINT = ("Warnings do not change the exit code. To fail on them, add --strict.", "faint")

_WIDTH = 100
# The widest cell is "not judged 10/12".
_COLUMNS_PER_GRID = 4
# Worst first: a cell never says "passed" for a try that was not judged.
_TONES: dict[Verdict, str] = {
    "error": "bad",
    "warning": "ask",
    "not judged": "ask",
    "info": "",
    "passed": "ok",
}
_COMPATIBILITY = {
    "native": "it asks with rounds",
    "bridged": "it asks with requests of the server's own",
    "guidance": "it asks nothing, and tells the client what to do",
    "fails": "the call does not work",
    "no questions": "it ends without asking",
}


def note_progress(event: Event) -> None:
    """A terminal gets one line that changes, and a log a line for each try."""
    if not isinstance(event, TryJudged):
        return
    report, result = event.report, event.result
    if result.name == "other-arguments":
        # They may hold a secret, and which are secret is judged only at the end.
        result = replace(result, detail="")
    line = f"[{len(report.results)}/{report.planned}] {report.target}: {result.place()}"
    end_progress()
    if sys.stderr.isatty():
        note((clip(line, 78), "faint"), end="")
    else:
        note(f"{clip(line, 88)}: {result.verdict}")


def end_progress() -> None:
    if sys.stderr.isatty():
        click.echo("\r\x1b[K", nl=False, err=True)


def say_checks(checks: Sequence[Checked], obstacle: str) -> None:
    """`obstacle` says why a report has no results."""
    for checked in checks:
        say()
        say((clip(checked.report.target, _WIDTH), "strong"))
        if not checked.report.results:
            say_wrapped(f"Not checked. {obstacle}", 2)
            continue
        say_wrapped(checked.report.results[0].sentence, 2)
        if checked.report.had_good_run:
            _say_grid(checked.report.results)
        elif evidence := checked.report.evidence(checked.report.results[0].evidence):
            say((f"  mrtr show {evidence}", "faint"))
        _say_findings(checked)
        _say_not_judged(checked)
        _say_compatibility(checked.report)
    say()
    if any(each.report.had_good_run and not each.report.probe for each in checks):
        say((UNWATCHED, "faint"))
    _say_totals(checks)


def _say_grid(results: Sequence[Result]) -> None:
    cells: defaultdict[tuple[str, int], list[Verdict]] = defaultdict(list)
    for result in results:
        cells[result.name, result.round].append(result.verdict)
    rounds = sorted({number for _, number in cells}, key=lambda number: (not number, number))
    for start in range(0, len(rounds), _COLUMNS_PER_GRID):
        shown = rounds[start : start + _COLUMNS_PER_GRID]
        headings = ["  Try", *(f"Round {number}" if number else "Whole call" for number in shown)]
        rows: list[list[Part]] = [[(heading, "strong") for heading in headings]]
        for name in (GOOD_RUN, *get_args(TryName)):
            if any((name, number) in cells for number in shown):
                rows.append([f"  {name}", *(_cell(cells.get((name, number), [])) for number in shown)])
        say()
        say_columns(rows)


def _cell(verdicts: Sequence[Verdict]) -> Part:
    if not verdicts:
        return "-", "faint"
    worst = next(verdict for verdict in _TONES if verdict in verdicts)
    share = f" {verdicts.count(worst)}/{len(verdicts)}" if len(verdicts) > 1 else ""
    return worst + share, _TONES[worst]


def _say_findings(checked: Checked) -> None:
    by_rule: defaultdict[tuple[Verdict, str], list[tuple[Result, Finding]]] = defaultdict(list)
    for result, finding in checked.report.findings:
        by_rule[finding.severity, finding.rule].append((result, finding))
    for severity, rule in sorted(by_rule, key=lambda key: list(_TONES).index(key[0])):
        say()
        say((f"  {severity} ", _TONES[severity]), (rule, "strong"))
        for result, finding in by_rule[severity, rule]:
            where = result.place(checked.round_of(result, finding))
            about_lists = result.name == GOOD_RUN and not finding.round_id
            say_wrapped(finding.message if about_lists else f"{where}: {finding.message}", 4, 2)
            if evidence := checked.report.evidence(finding.round_id):
                say((f"      mrtr show {evidence}", "faint"))
        for remedy in dict.fromkeys(finding.remedy for _, finding in by_rule[severity, rule]):
            say_wrapped(f"Remedy: {remedy}", 4, 2)


def _say_not_judged(checked: Checked) -> None:
    by_reason: defaultdict[str, list[Result]] = defaultdict(list)
    for result in checked.report.results[1:]:
        if not result.judged:
            by_reason[result.sentence].append(result)
    if by_reason:
        say()
        say(("  Not judged", "strong"))
    for reason, results in by_reason.items():
        say_wrapped("; ".join(result.place() for result in results), 4)
        say_wrapped(f"That settles nothing. {reason}" if results[0].evidence else reason, 6)
        for evidence in filter(None, (checked.report.evidence(result.evidence) for result in results)):
            say((f"      mrtr show {evidence}", "faint"))


def _say_compatibility(report: Report) -> None:
    if report.had_good_run:
        say()
        say(("  Compatibility", "strong"))
        table = sorted(report.compatibility.items(), reverse=True)
        say_columns([[f"    {each}", kind, (_COMPATIBILITY[kind], "faint")] for each, kind in table])


def _say_totals(checks: Sequence[Checked]) -> None:
    found = sum((checked.report.tally for checked in checks), Counter[Severity]())
    results = [result for each in checks for result in each.report.results]
    unjudged = sum(not result.judged for result in results)
    findings = f"{counted(found['error'], 'error')}, {counted(found['warning'], 'warning')}"
    tries = f"Tries: {len(results) - unjudged} judged, {unjudged} not judged."
    say((f"{findings}, {found['info']} info. {tries}", "strong"))
    if lacking := [each.report.target for each in checks if not each.report.had_good_run]:
        say_wrapped(f"Not checked: {', '.join(lacking)}", 0, 2)


def say_wrapped(text: str, indent: int, hanging: int = 0) -> None:
    margins = " " * indent, " " * (indent + hanging)
    say(textwrap.TextWrapper(_WIDTH, *margins, break_on_hyphens=False).fill(inert(text)))
