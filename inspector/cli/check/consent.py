"""Tells the person at the terminal what a check or an exploration will call, and asks them to agree."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Protocol

from inspector.check.plan import Harm, Plan, harm_of
from inspector.check.probe import Probe
from inspector.cli import prompts
from inspector.cli.terminal import note
from inspector.errors import InputError
from inspector.lines import Line, Part, counted
from inspector.protocol.catalog import Catalog
from inspector.protocol.model import Call
from inspector.protocol.summary import clip
from inspector.protocol.wire.jsontext import as_object

_HARMS: dict[Harm, Part] = {
    "read-only": "marked read-only",
    "additive": ("marked as changing things, but not destructive", "ask"),
    "destructive": ("marked DESTRUCTIVE", "bad"),
    "unknown": ("may be DESTRUCTIVE, as no hint says otherwise", "bad"),
}


class Planned(Protocol):
    """What the plans of a check and of an exploration have in common."""

    @property
    def call(self) -> Call: ...
    @property
    def budget(self) -> int: ...
    @property
    def probe(self) -> Probe | None: ...
    @property
    def setup(self) -> str: ...


def also_called(plans: Sequence[Plan], offered: Catalog) -> Iterator[Line]:
    """What a check calls besides its subjects."""
    for other in {plan.other_tool.name: plan.other_tool for plan in plans if plan.other_tool}.values():
        yield f"  State is also sent to the tool {clip(other.name, 80)}: ", _hint(other.call({}), offered)
    if plans[0].second:
        yield (f"  Retries also go to {plans[0].second.url}, with the same headers.",)
    if plans[0].identity:
        yield ("  Some of the runs are made as the second identity.",)


def ask_consent(
    noun: str, plans: Sequence[Planned], offered: Catalog, given: bool, more: Iterable[Line]
) -> None:
    total = sum(plan.budget for plan in plans)
    note((f"This {noun} makes real calls: at most {counted(total, 'run')}.", "strong"))
    for plan in plans:
        arguments = as_object(plan.call.arguments)
        shown = f" with {clip(', '.join(arguments), 60)}" if arguments else ""
        note(f"  {clip(plan.call.target, 80)}{shown}: at most {plan.budget}; ", _hint(plan.call, offered))
    for line in more:
        note(*line)
    if (probe := plans[0].probe) and isinstance(probe.source, Call):
        note(f"  Around each round, {clip(probe.name, 80)} is read: ", _hint(probe.source, offered))
    elif probe:
        note("  Your effects command runs around each round.")
    if plans[0].setup:
        note("  Your setup command runs before each run.")
    if given:
        return
    if not prompts.possible():
        raise InputError("Nothing was called. To agree to these calls, add --yes.")
    if not _agrees():
        raise InputError("Nothing was called, as you did not agree.")


def _agrees() -> bool:
    try:
        return prompts.read_line("Go ahead? [y/N] ").strip().lower() in ("y", "yes")
    except EOFError:
        return False


def _hint(call: Call, offered: Catalog) -> Part:
    if call.method != "tools/call":
        return "a prompt" if call.method == "prompts/get" else "a resource"
    return _HARMS[harm_of(offered.entry_for(call))]
