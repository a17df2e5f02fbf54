"""What `mrtr explore` found, for a person. It fits 100 columns and needs no colour."""

import sys
from collections import Counter
from collections.abc import Sequence

from inspector.app.events import Event, RunMade
from inspector.cli.check.text import end_progress, say_wrapped
from inspector.cli.explore.results import repeating
from inspector.cli.reports import SEVERITY_TONES
from inspector.cli.terminal import note, say
from inspector.explore.report import START, TONES, Edge, Map
from inspector.lines import Part, counted
from inspector.protocol.model import Severity
from inspector.protocol.summary import clip

_RUNS_PER_LOG_LINE = 50


def note_progress(event: Event) -> None:
    """A terminal gets one line that changes, and a log a line now and then."""
    if not isinstance(event, RunMade):
        return
    found = event.found
    line = (
        f"[{found.runs}/{found.budget}] {clip(found.target, 40)}: {counted(len(found.steps), 'step')} so far"
    )
    if sys.stderr.isatty():
        end_progress()
        note((line, "faint"), end="")
    elif found.runs % _RUNS_PER_LOG_LINE == 0:
        note(line)


def say_maps(maps: Sequence[Map], naming: str) -> None:
    for found in maps:
        say()
        say((clip(found.target, 100), "strong"))
        if not found.runs:
            say_wrapped(f"Not explored. {found.obstacle}", 2)
            continue
        covered = f" Your traces cover {sum(edge.covered for edge in found.edges)} of the arrows."
        say_wrapped(f"{found.size}.{covered * found.compared} Its id is {found.conversation_id}.", 2)
        _say_flow(found)
        _say_faults(found, naming)
        if caveats := found.caveats():
            say()
            say_wrapped(" ".join(caveats), 2)
    tally = sum((found.tally for found in maps), Counter[Severity]())
    runs = counted(sum(found.runs for found in maps), "run")
    say()
    say(
        (
            f"{counted(tally['error'], 'error')} and {counted(tally['warning'], 'warning')} in {runs}.",
            "strong",
        )
    )


def _say_flow(found: Map) -> None:
    targets: dict[str, Part] = {
        step.id: f"[{at}] {clip(step.name, 40)}" for at, step in enumerate(found.steps, 1)
    }
    targets |= {
        each.id: (f"{each.outcome}: {clip(each.text, 44)}", TONES[each.outcome]) for each in found.endings
    }
    headings = {START: "call"} | {
        step.id: clip(f"{targets[step.id]}: {step.text}", 96) for step in found.steps
    }
    say()
    for source, heading in headings.items():
        say(f"  {heading}")
        for edge in (each for each in found.edges if each.source == source):
            say(f"      {clip(edge.label, 40)} → ", targets[edge.target], *_marks(edge, found.compared))


def _marks(edge: Edge, compared: bool) -> list[Part]:
    words = ["changes data"] * bool(edge.effect) + ["not covered"] * (compared and not edge.covered)
    return [(f" ({', '.join(words)})", "faint")] if words else []


def _say_faults(found: Map, naming: str) -> None:
    for fault in sorted(found.faults, key=lambda each: each.finding.severity):
        finding = fault.finding
        say()
        say((f"  {finding.severity} ", SEVERITY_TONES[finding.severity]), (finding.rule, "strong"))
        for text in (fault.path, finding.message, f"Remedy: {finding.remedy}"):
            say_wrapped(text, 4, 2)
        say((f"      mrtr show {found.evidence(fault.evidence)}", "faint"))
        say((f"      {repeating(found, fault, naming)}", "faint"))
