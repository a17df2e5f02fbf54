"""The fields of a form: made from a schema, filled from a value, and read back from a post."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Final, Literal, TypeAlias

from inspector.protocol.wire.jsontext import (
    ABSENT,
    Invalid,
    Json,
    RepeatedKeys,
    as_object,
    as_text,
    dump,
    is_number,
    parse,
    same,
)
from inspector.schema.examples import example_at
from inspector.schema.shapes import Choice, Node, Shape
from inspector.schema.validation import FORMATS, Problem, limits

# The field tree of a form: what each field shows and the value that it stands for.

Widget: TypeAlias = Literal["text", "number", "checkbox", "select", "multi", "rows", "group", "json", "none"]

# A field's mode is one of these, or the index of the shape whose widget it shows.
OMIT: Final = "omit"
NULL: Final = "null"
EMPTY: Final = "empty"
JSON: Final = "json"

_MOST_LEVELS = 16
_MOST_CHOICES = 1000
# Each choice of a multi-select repeats its field's label.
_LONGEST_LABEL = 500
_BOOLEANS = [Choice(True, "true"), Choice(False, "false")]
_DECIMAL = re.compile(r"(?:\+|(-))?(?=\.?[0-9])([0-9]*)(?:\.([0-9]*))?([eE][-+]?[0-9]+)?")


@dataclass(frozen=True, eq=False)
class Slot:
    """A place for a value in a form. Its HTML name is made of positions, as a property's may be anything."""

    node: Node
    name: str
    label: str
    required: bool = True
    key: str = ""
    is_row: bool = False
    # The identities of the schemas above this one.
    trail: tuple[int, ...] = ()

    def members(self, shape: Shape) -> list["Slot"]:
        """Returns a slot for each property of an object."""
        return [
            Slot(
                node,
                f"{self.name}-{at}",
                (_own_title(node) or key or '""')[:_LONGEST_LABEL],
                key in shape.required,
                key,
                trail=self._below,
            )
            for at, (key, node) in enumerate(shape.properties.items())
        ]

    def row(self, shape: Shape, number: int, position: int) -> "Slot":
        """Returns the slot for one item of an array. A row keeps its number when others are removed."""
        label = f"{self.label} {position + 1}"
        return Slot(shape.item, f"{self.name}-{number}", label, is_row=True, trail=self._below)

    @property
    def _below(self) -> tuple[int, ...]:
        return (*self.trail, id(self.node.schema))

    @cached_property
    def shapes(self) -> dict[str, Shape]:
        """The alternatives that have a widget, by mode."""
        return {str(at): shape for at, shape in enumerate(self.node.shapes) if self.widget(shape) != "json"}

    def widget(self, shape: Shape) -> Widget:
        if len(self.trail) > _MOST_LEVELS or len(shape.choices or shape.item_choices) > _MOST_CHOICES:
            return "json"
        match shape.kind:
            case "boolean":
                # A checkbox cannot start as "left out".
                return "checkbox" if self.required or isinstance(self.default, bool) else "select"
            case "array":
                return "multi" if shape.item_choices else "rows"
            case "object" if shape.properties or not self.trail:
                return "group"
        widgets: dict[str, Widget] = {"string": "text", "number": "number", "choice": "select"}
        return widgets.get(shape.kind, "json")

    @property
    def default(self) -> Json:
        return self.node.keyword("default")

    @cached_property
    def empty(self) -> Json:
        """The value that the mode EMPTY sends. A required field has none, as blank means empty there."""
        kinds = [] if self.required else [shape.kind for shape in self.shapes.values()]
        return "" if "string" in kinds else [] if "array" in kinds else ABSENT

    @cached_property
    def modes(self) -> dict[str, str]:
        """The modes that the user can switch this field to, each with its label."""
        modes = {mode: _shape_name(shape, len(self.shapes) > 1) for mode, shape in self.shapes.items()}
        if self.empty is not ABSENT:
            modes[EMPTY] = f"empty {dump(self.empty)}"
        return modes | {NULL: "null"} | ({} if self.is_row else {OMIT: "left out"}) | {JSON: "JSON"}

    @property
    def hint(self) -> str:
        """The line of help for the field: its key, whether it is required, its limits and description."""
        key = self.key if self.key.replace("_", " ").lower() != self.label.lower() else ""
        rules = limits(self.node.shapes[0].keywords) if len(self.shapes) == 1 else []
        needed = "required" if self.required and self.key else ""
        return " · ".join(filter(None, (key, needed, *rules, as_text(self.node.keyword("description")))))


@dataclass(eq=False)
class Field:
    """One control of a form, with what it holds and the fields inside it."""

    slot: Slot
    mode: str
    text: str = ""
    # Positions in `choices`. A ticked checkbox picks position 0.
    picked: list[int] = field(default_factory=list)
    children: list["Field"] = field(default_factory=list)
    # The order of a prefilled object's keys, as positions in `children`.
    order: list[int] = field(default_factory=list)
    # Whether the user has just changed the mode.
    switched: bool = False
    # What was posted for the union's other alternatives: by mode, then by the end of the control's name.
    kept: dict[str, dict[str, str]] = field(default_factory=dict)
    problems: list[str] = field(default_factory=list)

    @property
    def shape(self) -> Shape:
        return self.slot.shapes.get(self.mode) or Shape({}, {})

    @property
    def widget(self) -> Widget:
        return "none" if self.mode in (OMIT, NULL, EMPTY) else self.slot.widget(self.shape)

    @property
    def choices(self) -> list[Choice]:
        return _BOOLEANS if self.shape.kind == "boolean" else self.shape.choices or self.shape.item_choices

    @property
    def placeholder(self) -> str:
        if not self.slot.required:
            return "left out"
        known = FORMATS.get(as_text(self.shape.keywords.get("format")))
        if self.widget == "text":
            return f'sends "" · like {known[0]}' if known else 'sends empty text ""'
        return known[0] if known else ""

    @property
    def kept_text(self) -> str:
        return dump(self.kept)

    @property
    def row_numbers(self) -> list[str]:
        return [row.slot.name.rpartition("-")[2] for row in self.children]

    @property
    def is_fixed(self) -> bool:
        """Whether it holds the only value that it may have."""
        single = len(self.slot.shapes) == len(self.choices) == len(self.picked) == 1
        return single and self.slot.required and self.widget == "select"

    @property
    def value(self) -> Json:
        """The JSON value that the field holds. It is ABSENT when the field is left out."""
        match self.widget:
            case "none":
                return {NULL: None, EMPTY: self.slot.empty}.get(self.mode, ABSENT)
            case "json":
                value = parse(self.text)
                return ABSENT if isinstance(value, Invalid) else value
            case "number":
                number = parse(_as_json_number(self.text))
                return number if is_number(number) else self.text.strip() or ABSENT
            case "checkbox":
                return bool(self.picked)
            case "select":
                return self.choices[self.picked[0]].value if self.picked else ABSENT
            case "group":
                ordered = (self.children[at] for at in in_order(range(len(self.children)), self.order))
                pairs = ((child.slot.key, child.value) for child in ordered)
                return {key: value for key, value in pairs if value is not ABSENT}
            case "rows":
                return self._unless_blank(
                    [item for row in self.children if (item := row.value) is not ABSENT]
                )
            case "multi":
                return self._unless_blank([self.choices[at].value for at in self.picked])
            case "text":
                return self._unless_blank(self.text)

    def _unless_blank(self, value: Json) -> Json:
        return value if value or self.slot.required else ABSENT

    @property
    def syntax_error(self) -> str:
        value = parse(self.text) if self.widget == "json" and self.text.strip() else None
        return f"This is not JSON: {value.problem}." if isinstance(value, Invalid) else ""

    @property
    def errors(self) -> list[str]:
        return [self.syntax_error] if self.syntax_error else list(dict.fromkeys(self.problems))

    @property
    def parses(self) -> bool:
        return not any(inner.syntax_error for inner in self.walk())

    def walk(self) -> Iterator["Field"]:
        yield self
        for child in self.children:
            yield from child.walk()

    def member(self, key: str) -> "Field | None":
        return next((child for child in self.children if child.slot.key == key), None)

    def show(self, problem: Problem) -> None:
        """Attaches a problem to the innermost field on its path."""
        by_key: dict[str | int, Field] = {child.slot.key: child for child in self.children}
        if self.widget == "rows":
            by_key = dict(enumerate(row for row in self.children if row.value is not ABSENT))
        if problem.path and problem.path[0] in by_key:
            by_key[problem.path[0]].show(Problem(problem.path[1:], problem.message))
        else:
            self.problems.append(str(problem))

    def show_entry_mistakes(self) -> None:
        """Marks what the user cannot have meant: text in a number's box, and a blank row."""
        for inner in self.walk():
            if inner.widget == "number" and isinstance(inner.value, str) and not inner.problems:
                inner.problems.append("Must be a number.")
            if inner.slot.is_row and inner.value is ABSENT:
                inner.problems.append("Fill in this row or remove it.")


def in_order(positions: range | list[int], order: list[int]) -> list[int]:
    """Returns the positions, with those named in `order` first."""
    present = set(positions)
    return list(dict.fromkeys([*(at for at in order if at in present), *positions]))


def _own_title(node: Node) -> str:
    """Returns a field's own title. That of a schema it refers to names a type, and is not used."""
    return as_text(node.keyword("title")) if "title" in as_object(node.schema) else ""


def _as_json_number(text: str) -> str:
    """Rewrites a number that was typed as .5, 5., +5 or 05 in JSON's syntax."""
    if not (typed := _DECIMAL.fullmatch(text.strip())):
        return text
    sign, whole, fraction, exponent = typed.groups("")
    return f"{sign}{whole.lstrip('0') or 0}{fraction and '.'}{fraction}{exponent}"


def _shape_name(shape: Shape, in_union: bool) -> str:
    """Returns the label for one alternative in a field's list of modes."""
    if shape.kind == "choice":
        return "choice"
    tags = (node.keyword("const") for node in shape.properties.values()) if in_union else ()
    plain = as_text(shape.keywords.get("type")) or shape.kind
    return (shape.title if in_union else "") or next(filter(None, map(as_text, tags)), plain)


# Making fields from a value, or from a schema's defaults.

_MOST_FIELDS = 300

# HTML cannot carry these through a text box unchanged.
_MANGLED = re.compile("[\0\r\ud800-\udfff]")


class Filler:
    """Makes the fields of one form. Past _MOST_FIELDS, further objects and arrays are edited as JSON."""

    def __init__(self) -> None:
        self.left = _MOST_FIELDS

    def fresh(self, slot: Slot) -> Field:
        """Returns a field as it is before anyone types in it: with its default, blank or left out."""
        if slot.empty is not ABSENT and same(slot.default, slot.empty):
            # The default is the empty value, so a blank box means the same and can be typed in.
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
        """Returns a field that holds exactly this value: in a widget if one can, and else as JSON."""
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
        """Returns a field that holds the value in this mode, or None if the mode's widget cannot hold it."""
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
                made.children = [self.holding(member, value.get(member.key, ABSENT)) for member in members]
                made.order = list(map(list(made.shape.properties).index, value))
            case _:
                return None
        return None if made.value is ABSENT else made

    def _afford(self, fields: int) -> bool:
        """Takes this many fields from the form's budget, and says whether there were enough."""
        if fields > self.left:
            return False
        self.left -= fields
        return True


def as_json(slot: Slot, value: Json) -> Field:
    return Field(slot, JSON, "" if value is ABSENT else dump(value, indent=2))


def _misfits(made: Field) -> int:
    """Counts the places where a value is not what this alternative of a union asks for."""
    return sum(map(_is_misfit, made.walk()))


def _is_misfit(shown: Field) -> bool:
    if shown.widget == "number":
        return shown.shape.keywords.get("type") == "integer" and not shown.text.lstrip("-").isdecimal()
    if shown.mode == NULL:
        return all(shape.kind not in ("null", "json") for shape in shown.slot.node.shapes)
    if shown.widget != "group" and shown.value is ABSENT:
        return shown.slot.required
    return shown.mode == JSON and bool(shown.slot.shapes)


def _pick(made: Field, values: list[Json]) -> Field | None:
    """Selects these values among a field's choices. None if one is not offered, or is repeated."""
    positions = {dump(choice.value): at for at, choice in enumerate(made.choices)}
    made.picked = [positions.get(dump(value), -1) for value in values]
    fits = -1 not in made.picked and len(set(made.picked)) == len(values)
    return made if fits and made.value is not ABSENT else None


def _is_instance(group: Field, value: Json) -> bool:
    """Says whether the group has a field for every key and, in a union, carries the same tag."""
    properties = group.shape.properties
    if not isinstance(value, dict) or isinstance(value, RepeatedKeys) or value.keys() - properties.keys():
        return False
    tags = ((as_object(properties[key].schema).get("const", item), item) for key, item in value.items())
    return len(group.slot.shapes) == 1 or all(same(tag, item) for tag, item in tags)


# Reading fields back from a posted form, and carrying out the button that was pressed.
#
# The controls of the field NAME, as templates/forms/field.html writes them:
#   NAME        its text, or the position of its choice
#   NAME-as     "WANTED/DRAWN": the mode that is selected, and the one that the other controls belong to
#   NAME-c3     present when choice 3 of a multi-select is ticked
#   NAME-order  the numbers of its rows, or the order of its keys or ticks
#   NAME-kept   JSON: the controls of the alternatives that it was switched from

Posted: TypeAlias = Mapping[str, str]

DOES_NOT_FIT = "The fields cannot hold this value, so it stays as JSON. Clear it to start again."


def typed_text(posted: Posted, name: str) -> str:
    """Returns a control's posted text with plain line breaks. Browsers post each as CRLF."""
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
        """Switches a union's field to another alternative, with what was typed there before.

        What was typed for the alternative that it leaves is added to `kept`.
        """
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
        """Reads a field from the controls of the mode in which the page showed it."""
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
    """Says whether a value may be dropped when its field switches mode.

    Below the top of a form, null and empty may be, as they have modes of their own.
    """
    return value is ABSENT or (bool(slot.trail) and value in (None, "", []))


def _is_blank(found: Field) -> bool:
    return not (found.text or found.picked or found.children)


def _is_untouched(found: Field) -> bool:
    """Says whether a field began blank or left out, and still is. A cleared default does not count."""
    if found.widget in ("checkbox", "group") or not _is_blank(found):
        return False
    fresh = Filler().fresh(found.slot)
    if found.widget == "none":
        return found.mode == fresh.mode == OMIT
    return found.slot.required or _is_blank(fresh)
