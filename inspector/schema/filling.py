"""Makes fields from a value, or from a schema's defaults."""

import re

from inspector.protocol.wire.jsontext import ABSENT, Json, RepeatedKeys, as_object, dump, is_number, same
from inspector.schema.fields import EMPTY, JSON, NULL, OMIT, Field, Slot

MOST_FIELDS = 300

# HTML cannot carry these through a text box unchanged.
_MANGLED = re.compile("[\0\r\ud800-\udfff]")


class Filler:
    """Makes the fields of one form. Past MOST_FIELDS, further objects and arrays are edited as JSON."""

    def __init__(self) -> None:
        self.left = MOST_FIELDS

    def fresh(self, slot: Slot) -> Field:
        """A field that nobody has typed in yet."""
        if slot.empty is not ABSENT and same(slot.default, slot.empty):
            # Left out, it means the same, and so there can be a box to type in.
            kind = "string" if slot.empty == "" else "array"
            return self.blank(slot, next(mode for mode, shape in slot.shapes.items() if shape.kind == kind))
        if slot.default is not ABSENT and (slot.default is not None or slot.required):
            return self.holding(slot, slot.default)
        if not slot.shapes:
            return Field(slot, NULL if slot.required and slot.node.shapes[0].kind == "null" else JSON)
        mode, shape = next(iter(slot.shapes.items()))
        recursive = id(slot.node.schema) in slot.trail and not slot.is_row
        if shape.kind == "object" and (recursive or not slot.required):
            return Field(slot, OMIT)
        return self.blank(slot, mode)

    def blank(self, slot: Slot, mode: str) -> Field:
        made = Field(slot, mode)
        if made.widget == "group":
            if not self._afford(len(made.shape.properties)):
                return Field(slot, JSON)
            made.children = [self.fresh(member) for member in slot.members(made.shape)]
        if made.widget == "select" and slot.required and len(made.choices) == 1:
            made.picked = [0]
        return made

    def holding(self, slot: Slot, value: Json) -> Field:
        """A field whose value is exactly this one, in a widget if any can hold it."""
        if value is ABSENT:
            made = Field(slot, next(iter(slot.shapes), JSON))
            return made if made.value is ABSENT else Field(slot, OMIT)
        if value is None:
            return Field(slot, NULL)
        if same(value, slot.empty):
            return Field(slot, EMPTY)
        fitting: list[Field] = []
        for made in filter(None, (self.in_mode(slot, mode, value) for mode in slot.shapes)):
            if len(slot.shapes) == 1 or not _misfits(made):
                return made
            fitting.append(made)
        return min(fitting, key=_misfits) if fitting else as_json(slot, value)

    def in_mode(self, slot: Slot, mode: str, value: Json) -> Field | None:
        """None when this mode's widget cannot hold the value."""
        if value is ABSENT:
            return None
        made = Field(slot, mode)
        match made.widget:
            case "text" if isinstance(value, str) and not _MANGLED.search(value):
                made.text = value
            case "number" if is_number(value):
                made.text = dump(value)
            case "checkbox" if isinstance(value, bool):
                made.picked = [0] if value else []
            case "select":
                return _pick(made, [value])
            case "multi" if isinstance(value, list):
                return _pick(made, value)
            case "rows" if isinstance(value, list) and self._afford(len(value)):
                made.children = [
                    self.holding(slot.row(made.shape, at, at), item) for at, item in enumerate(value)
                ]
            case "group" if _is_instance(made, value) and self._afford(len(made.shape.properties)):
                members = slot.members(made.shape)
                made.children = [self.holding(each, value.get(each.key, ABSENT)) for each in members]
                made.order = list(map(list(made.shape.properties).index, value))
            case _:
                return None
        return None if made.value is ABSENT else made

    def _afford(self, fields: int) -> bool:
        if fields > self.left:
            return False
        self.left -= fields
        return True


def as_json(slot: Slot, value: Json) -> Field:
    return Field(slot, JSON, "" if value is ABSENT else dump(value, indent=2))


def _misfits(made: Field) -> int:
    """In how many places the value is not what this alternative of a union asks for."""
    return sum(map(_is_misfit, made.walk()))


def _is_misfit(each: Field) -> bool:
    if each.widget == "number":
        return each.shape.keywords.get("type") == "integer" and not each.text.lstrip("-").isdecimal()
    if each.mode == NULL:
        return all(shape.kind not in ("null", "json") for shape in each.slot.node.shapes)
    if each.widget != "group" and each.value is ABSENT:
        return each.slot.required
    return each.mode == JSON and bool(each.slot.shapes)


def _pick(made: Field, values: list[Json]) -> Field | None:
    positions = {dump(choice.value): at for at, choice in enumerate(made.choices)}
    made.picked = [positions.get(dump(value), -1) for value in values]
    fits = -1 not in made.picked and len(set(made.picked)) == len(values)
    return made if fits and made.value is not ABSENT else None


def _is_instance(group: Field, value: Json) -> bool:
    """Whether the group has a field for every key and, in a union, carries the same tag."""
    properties = group.shape.properties
    if not isinstance(value, dict) or isinstance(value, RepeatedKeys) or value.keys() - properties.keys():
        return False
    tags = ((as_object(properties[key].schema).get("const", item), item) for key, item in value.items())
    return len(group.slot.shapes) == 1 or all(same(tag, item) for tag, item in tags)
