"""Words an arrow by the answers that tell it from the other arrows of its step."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from inspector.answers.varying.shapes import may_vary
from inspector.explore.moves import Slot, fields_of, usual_value
from inspector.explore.report import Action
from inspector.explore.walking import Hop
from inspector.protocol.summary import clip, clip_json
from inspector.protocol.wire.jsontext import ABSENT, Json, is_number
from inspector.schema.shapes import Node
from inspector.secrets.judging import looks_secret

_USUAL = "(usual)"
_SHOWN = 3


@dataclass
class _Answers:
    """What one slot held in the runs that took an arrow."""

    numbers: set[float] = field(default_factory=set)
    others: dict[str, None] = field(default_factory=dict)

    def apart_from(self, other: "_Answers") -> bool:
        return not (self.numbers & other.numbers or self.others.keys() & other.others.keys())


class Seen:
    """The answers with which runs have taken one arrow: those of its own step first, then earlier ones."""

    def __init__(self) -> None:
        self.slots: dict[tuple[str, Slot], _Answers] = {}
        self.step = ""
        # The steps that every one of those runs came by.
        self.always: set[str] | None = None

    def note(self, hops: Sequence[Hop]) -> None:
        latest = {hop.step: hop for hop in hops}
        self.step, self.always = hops[-1].step, set(latest) & (self.always or set(latest))
        for step in dict.fromkeys(hop.step for hop in reversed(hops)):
            hop = latest[step]
            picked = {pick.slot: pick for pick in hop.move}
            for at, ask in enumerate(hop.asks):
                fields = fields_of(ask)
                for name in fields if ask.kind == "form" else [""]:
                    answers, pick = (
                        self.slots.setdefault((step, (at, name)), _Answers()),
                        picked.get((at, name)),
                    )
                    value = usual_value(hop.responses, (at, name))
                    listed = bool(name) and fields[name].shapes[0].kind in ("choice", "boolean")
                    if is_number(value) and not (listed or looks_secret(name)):
                        answers.numbers.add(value)
                    elif listed and value is not ABSENT:
                        answers.others[_shown(value, fields[name])] = None
                    else:
                        # The usual text may be the user's own.
                        answers.others[pick.tried.label if pick else _USUAL] = None


def label_for(own: Seen, rivals: Sequence[Seen], action: Action) -> str:
    """Empty when the step has no other arrow with this action, or when no single answer decides."""
    telling: dict[tuple[str, Slot], list[_Answers]] = {}
    for rival in (each for each in rivals if each is not own):
        shared = (key for key in own.slots if key in rival.slots and key[0] in (own.always or ()))
        # A no has no values of its own.
        given = (key for key in shared if action == "accept" or key[0] != own.step)
        if key := next((key for key in given if own.slots[key].apart_from(rival.slots[key])), None):
            telling.setdefault(key, []).append(rival.slots[key])
    said = (_said(key[1][1], own.slots[key], others) for key, others in telling.items())
    label = ", ".join(filter(None, said))
    earlier = label and all(step != own.step for step, _ in telling)
    return clip(f"{action}, after {label}" if earlier else label, 70)


def _shown(value: Json, field: Node) -> str:
    """A choice whose value is an id goes by its title, unless another has that title too."""
    if not isinstance(value, str):
        return clip_json(value, 30)
    choices = [choice for shape in field.shapes for choice in shape.choices]
    title = next((choice.label for choice in choices if choice.value == value), "")
    return title if may_vary(value) and sum(choice.label == title for choice in choices) == 1 else value


def _said(name: str, own: _Answers, rivals: list[_Answers]) -> str:
    if len(own.numbers) > 1:
        low, high = min(own.numbers), max(own.numbers)
        theirs = sorted(number for each in rivals for number in each.numbers)
        if within := [str(number) for number in theirs if low < number < high]:
            return f"{name} ≠ {_some(within)}"
        below, above = bool(theirs) and theirs[0] < low, bool(theirs) and theirs[-1] > high
        if below == above:
            return f"{low} ≤ {name} ≤ {high}"
        return f"{name} ≥ {low}" if below else f"{name} ≤ {high}"
    if _USUAL in own.others:
        return ""
    values = _some([*map(str, own.numbers), *own.others])
    return f"{name} = {values}" if name else values


def _some(values: list[str]) -> str:
    return " | ".join(clip(each, 24) for each in values[:_SHOWN]) + (" | …" if values[_SHOWN:] else "")
