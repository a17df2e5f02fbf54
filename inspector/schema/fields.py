"""The field tree of a form: what each field shows and the value that it stands for."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Final, Literal, TypeAlias

from inspector.protocol.wire.jsontext import ABSENT, Invalid, Json, as_object, as_text, dump, is_number, parse
from inspector.schema.shapes import Choice, Node, Shape
from inspector.schema.validation import Problem
from inspector.schema.wording import FORMATS, limits

Widget: TypeAlias = Literal["text", "number", "checkbox", "select", "multi", "rows", "group", "json", "none"]

# A field's mode is one of these, or the index of the shape whose widget it shows.
OMIT: Final = "omit"
NULL: Final = "null"
EMPTY: Final = "empty"
JSON: Final = "json"

MOST_LEVELS = 16
MOST_CHOICES = 1000
# Each choice of a multi-select repeats its field's label.
_LONGEST_LABEL = 500
_BOOLEANS = [Choice(True, "true"), Choice(False, "false")]
_DECIMAL = re.compile(r"(?:\+|(-))?(?=\.?[0-9])([0-9]*)(?:\.([0-9]*))?([eE][-+]?[0-9]+)?")


@dataclass(frozen=True, eq=False)
class Slot:
    """A place for a value. Its name is made of positions, as property names may be anything."""

    node: Node
    name: str
    label: str
    required: bool = True
    key: str = ""
    is_row: bool = False
    # The identities of the schemas above this one.
    trail: tuple[int, ...] = ()

    def members(self, shape: Shape) -> list["Slot"]:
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
        """A row keeps its number when others are removed."""
        label = f"{self.label} {position + 1}"
        return Slot(shape.item, f"{self.name}-{number}", label, is_row=True, trail=self._below)

    @property
    def _below(self) -> tuple[int, ...]:
        return (*self.trail, id(self.node.schema))

    @cached_property
    def shapes(self) -> dict[str, Shape]:
        """The alternatives that have a widget, by mode."""
        return {str(at): each for at, each in enumerate(self.node.shapes) if self.widget(each) != "json"}

    def widget(self, shape: Shape) -> Widget:
        if len(self.trail) > MOST_LEVELS or len(shape.choices or shape.item_choices) > MOST_CHOICES:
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
        """What EMPTY sends. A required field has no need of it, as blank means empty there."""
        kinds = [] if self.required else [shape.kind for shape in self.shapes.values()]
        return "" if "string" in kinds else [] if "array" in kinds else ABSENT

    @cached_property
    def modes(self) -> dict[str, str]:
        modes = {mode: _shape_name(shape, len(self.shapes) > 1) for mode, shape in self.shapes.items()}
        if self.empty is not ABSENT:
            modes[EMPTY] = f"empty {dump(self.empty)}"
        return modes | {NULL: "null"} | ({} if self.is_row else {OMIT: "left out"}) | {JSON: "JSON"}

    @property
    def hint(self) -> str:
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
        return not any(each.syntax_error for each in self.walk())

    def walk(self) -> Iterator["Field"]:
        yield self
        for child in self.children:
            yield from child.walk()

    def member(self, key: str) -> "Field | None":
        return next((child for child in self.children if child.slot.key == key), None)

    def show(self, problem: Problem) -> None:
        """Puts it beside the innermost field on its path."""
        by_key: dict[str | int, Field] = {child.slot.key: child for child in self.children}
        if self.widget == "rows":
            by_key = dict(enumerate(row for row in self.children if row.value is not ABSENT))
        if problem.path and problem.path[0] in by_key:
            by_key[problem.path[0]].show(Problem(problem.path[1:], problem.message))
        else:
            self.problems.append(str(problem))

    def show_slips(self) -> None:
        """Marks what a schema would let through although the user cannot have meant it."""
        for inner in self.walk():
            if inner.widget == "number" and isinstance(inner.value, str) and not inner.problems:
                inner.problems.append("Must be a number.")
            if inner.slot.is_row and inner.value is ABSENT:
                inner.problems.append("Fill in this row or remove it.")


def in_order(positions: range | list[int], order: list[int]) -> list[int]:
    """Those named in `order` come first."""
    present = set(positions)
    return list(dict.fromkeys([*(at for at in order if at in present), *positions]))


def _own_title(node: Node) -> str:
    """The title of what a field refers to names a type, which several fields may share."""
    return as_text(node.keyword("title")) if "title" in as_object(node.schema) else ""


def _as_json_number(text: str) -> str:
    """People also write .5, 5., +5 and 05."""
    if not (typed := _DECIMAL.fullmatch(text.strip())):
        return text
    sign, whole, fraction, exponent = typed.groups("")
    return f"{sign}{whole.lstrip('0') or 0}{fraction and '.'}{fraction}{exponent}"


def _shape_name(shape: Shape, in_union: bool) -> str:
    if shape.kind == "choice":
        return "choice"
    tags = (node.keyword("const") for node in shape.properties.values()) if in_union else ()
    plain = as_text(shape.keywords.get("type")) or shape.kind
    return (shape.title if in_union else "") or next(filter(None, map(as_text, tags)), plain)
