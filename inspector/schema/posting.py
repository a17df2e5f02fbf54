"""Reads fields back from a posted form, and carries out the button that was pressed.

The controls of the field NAME, as templates/forms/field.html writes them:

NAME        its text, or the position of its choice
NAME-as     "WANTED/DRAWN": the mode that is selected, and the one that the other controls belong to
NAME-c3     present when choice 3 of a multi-select is ticked
NAME-order  the numbers of its rows, or the order of its keys or ticks
NAME-kept   JSON: the controls of the alternatives that it was switched from
"""

from collections.abc import Mapping
from typing import TypeAlias

from inspector.protocol.wire.jsontext import ABSENT, Invalid, Json, as_object, as_text, dump, parse
from inspector.schema.examples import example_at
from inspector.schema.fields import JSON, OMIT, Field, Slot, in_order
from inspector.schema.filling import Filler, as_json

Posted: TypeAlias = Mapping[str, str]

DOES_NOT_FIT = "The fields cannot hold this value, so it stays as JSON. Clear it to start again."


def typed_text(posted: Posted, name: str) -> str:
    """Browsers post every line break as CRLF."""
    return posted.get(name, "").replace("\r\n", "\n")


class Reader:
    """Reads the fields of one posted form. With `examples`, it fills in those that are untouched."""

    def __init__(self, posted: Posted, examples: bool = False) -> None:
        self.posted = posted
        self.examples = examples
        self.filler = Filler()

    def read(self, slot: Slot) -> Field:
        wanted, _, drawn = self.posted.get(f"{slot.name}-as", "").partition("/")
        if drawn not in slot.modes:
            return self.filler.fresh(slot)
        found = self._as_drawn(slot, drawn)
        if self._pressed(slot, "open") and slot.shapes:
            wanted = next(iter(slot.shapes))
        kept = self._kept(slot)
        if wanted in slot.modes and wanted != drawn:
            found = self._switch_keeping(found, wanted, kept)
        if self.examples and self.filler.left > 0 and _is_untouched(found):
            self.filler.left -= 1
            found = self._with_example(found)
        found.kept = {mode: controls for mode, controls in kept.items() if mode != found.mode}
        return found

    def _kept(self, slot: Slot) -> dict[str, dict[str, str]]:
        by_mode = as_object(parse(self.posted.get(f"{slot.name}-kept", "{}")))
        return {
            mode: {end: as_text(text) for end, text in as_object(controls).items()}
            for mode, controls in by_mode.items()
            if mode in slot.shapes
        }

    def _switch_keeping(self, old: Field, mode: str, kept: dict[str, dict[str, str]]) -> Field:
        """Adds to `kept` what was typed for the alternative that is left, and brings back the other's."""
        name = old.slot.name
        if old.mode in old.slot.shapes and len(old.slot.shapes) > 1 and not _is_blank(old):
            kept[old.mode] = {
                control.removeprefix(name): text
                for control, text in self.posted.items()
                if f"{control}-".startswith(f"{name}-") and control != f"{name}-kept"
            }
        if mode not in kept or old.mode == JSON:
            return self.switch(old, mode)
        earlier = Reader({name + end: text for end, text in kept[mode].items()})._as_drawn(old.slot, mode)
        earlier.switched = True
        return earlier

    def _with_example(self, blank: Field) -> Field:
        slot, shape = blank.slot, blank.shape
        if blank.mode not in list(slot.shapes)[1:]:
            return self.filler.holding(slot, example_at(slot.node))
        return self.filler.in_mode(slot, blank.mode, example_at(shape.below(shape.keywords))) or blank

    def switch(self, old: Field, mode: str) -> Field:
        """Changes the mode, and carries over as much as the new one can hold."""
        if mode == old.mode:
            return old
        new = Field(old.slot, mode)
        # A field with no widget remembers in its text what it held before.
        kept = parse(old.text) if old.widget == "none" else old.value
        value = ABSENT if isinstance(kept, Invalid) else kept
        if new.widget == "none":
            new.text = "" if value is ABSENT else dump(value)
        elif not old.parses:
            return old
        elif mode == JSON:
            new = as_json(old.slot, old.value if value is ABSENT else value)
        elif {old.widget, new.widget} <= {"text", "number"} and "\n" not in old.text:
            new.text = old.text
        elif fitting := self.filler.in_mode(old.slot, mode, value):
            new = fitting
        elif old.mode == JSON and not _is_nothing(value, old.slot):
            old.problems.append(DOES_NOT_FIT)
            return old
        else:
            new = self.filler.blank(old.slot, mode)
        new.switched = True
        return new

    def _as_drawn(self, slot: Slot, mode: str) -> Field:
        found = Field(slot, mode)
        order = _numbers(self.posted.get(f"{slot.name}-order", ""))
        match found.widget:
            case "checkbox":
                found.picked = [0] if slot.name in self.posted else []
            case "select":
                chosen = _numbers(self.posted.get(slot.name, ""))[:1]
                found.picked = [at for at in chosen if at < len(found.choices)]
            case "multi":
                ticked = [at for at in range(len(found.choices)) if f"{slot.name}-c{at}" in self.posted]
                found.picked = in_order(ticked, order)
            case "group":
                found.children = [self.read(member) for member in slot.members(found.shape)]
                found.order = order
            case "rows":
                found.children = self._rows(found, order)
            case _:
                found.text = typed_text(self.posted, slot.name)
        return found

    def _rows(self, array: Field, numbers: list[int]) -> list[Field]:
        slot, shape = array.slot, array.shape
        kept = [number for number in numbers if not self._pressed(slot.row(shape, number, 0), "remove")]
        rows = [self.read(slot.row(shape, number, at)) for at, number in enumerate(kept)]
        if self._pressed(slot, "add"):
            rows.append(self.filler.fresh(slot.row(shape, max(numbers, default=-1) + 1, len(rows))))
        return rows

    def _pressed(self, slot: Slot, button: str) -> bool:
        return self.posted.get("do") == f"{slot.name}-{button}"


def _numbers(text: str) -> list[int]:
    return list(dict.fromkeys(int(word) for word in text.split() if word.isdecimal() and len(word) < 10))


def _is_nothing(value: Json, slot: Slot) -> bool:
    """Below the top of a form, null and empty have modes of their own to go back to."""
    return value is ABSENT or (bool(slot.trail) and value in (None, "", []))


def _is_blank(found: Field) -> bool:
    return not (found.text or found.picked or found.children)


def _is_untouched(found: Field) -> bool:
    """A field that starts left out, or blank, and still is. One that was cleared of its default is not."""
    if found.widget in ("checkbox", "group") or not _is_blank(found):
        return False
    fresh = Filler().fresh(found.slot)
    if found.widget == "none":
        return found.mode == fresh.mode == OMIT
    return found.slot.required or _is_blank(fresh)
