"""Words a check's findings for the terminal, for JUnit and for the library alike."""

from collections.abc import Iterator, Sequence

from inspector.check.report import Fault, Report, StoryLine, Summary
from inspector.lines import SEVERITY_TONES, Line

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
    """Tells the last rounds, and any other that is guilty or changed data. An arrow marks the guilty one."""
    for number, line in enumerate(story):
        if line.guilty or line.changes or number >= len(story) - _ROUNDS_TOLD:
            yield (f"  {'>' if line.guilty else ' '} Round {line.label} sent: {line.sent}",)
            yield (f"      It got: {line.got}",)
            yield from ((f"      It changed: {change}",) for change in line.changes)
