"""What one level of a schema allows, with references followed and unions spread out."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal, TypeAlias
from urllib.parse import unquote

from inspector.protocol.wire.jsontext import ABSENT, Json, JsonObject, as_list, as_object, as_text, dump

# How much of a schema one form or example may spell out. References and unions multiply its size.

# In characters of text. Every value and every schema also counts for the work of handling it.
CHARACTERS = 4_000_000
_PER_VALUE = 30
_PER_SCHEMA = 100
_PER_COPY = 10

# What these hold is paid for when it is read.
_SUBSCHEMAS = ("properties", "items", "prefixItems", "allOf", "anyOf", "oneOf")
_NEVER_SHOWN = ("$defs", "definitions")


class _Allowance:
    """Counts the size of what one form or example spells out, and says when to stop."""

    def __init__(self) -> None:
        self._left = CHARACTERS
        # By id. Holding what was weighed keeps its id from being used again.
        self._weights: dict[int, tuple[JsonObject, int]] = {}
        self._value_weights: dict[int, tuple[Json, int]] = {}

    def spend(self, weight: int) -> bool:
        if weight > self._left:
            return False
        self._left -= weight
        return True

    def spend_on(self, value: Json) -> bool:
        if id(value) not in self._value_weights:
            self._value_weights[id(value)] = value, _weight(value)
        return self.spend(self._value_weights[id(value)][1])

    def weight(self, schema: JsonObject) -> int:
        """Returns the size of one level of a schema, without its subschemas."""
        if id(schema) not in self._weights:
            members = (len(key) + _member_weight(key, item) for key, item in schema.items())
            self._weights[id(schema)] = schema, _PER_COPY + sum(members)
        return self._weights[id(schema)][1]


def _member_weight(keyword: str, setting: Json) -> int:
    if keyword in _NEVER_SHOWN:
        return 0
    if keyword in _SUBSCHEMAS:
        return sum(map(_weight, as_object(setting)))
    return _weight(setting)


def _weight(value: Json) -> int:
    if isinstance(value, dict):
        return _PER_VALUE + sum(len(key) + _weight(item) for key, item in value.items())
    if isinstance(value, list):
        return _PER_VALUE + sum(map(_weight, value))
    return _PER_VALUE + len(str(value))


# Nodes, and the shapes that they allow.

Kind: TypeAlias = Literal["string", "number", "boolean", "null", "choice", "array", "object", "json"]

# Past these, an alternative counts as "any value".
_STEPS = 1000
_LINKS = 30
_KINDS: dict[str, Kind] = {
    "string": "string",
    "number": "number",
    "integer": "number",
    "boolean": "boolean",
    "null": "null",
    "array": "array",
    "object": "object",
}


@dataclass(frozen=True)
class Choice:
    """One of the values that a schema lists, with the text to show for it."""

    value: Json
    label: str


@dataclass(frozen=True, eq=False)
class Node:
    """A schema, and the document in which its references resolve."""

    schema: Json
    root: Json
    # Shared with all that is below it. Once it is spent, a schema counts as "any value".
    allowance: _Allowance = field(default_factory=_Allowance)
    _paid: set[str] = field(default_factory=set, init=False)

    @classmethod
    def top(cls, schema: Json) -> "Node":
        return cls(schema, schema)

    @cached_property
    def shapes(self) -> list["Shape"]:
        """The schema's alternatives; there is at least one. Those that list constants become one choice."""
        shapes = _Expansion(self.allowance).of(self.schema, self.root)
        listed = [shape for shape in shapes if shape.kind == "choice"]
        if len(listed) < 2:
            return shapes
        choices = [choice for shape in listed for choice in shape.choices]
        merged = {
            "enum": [choice.value for choice in choices],
            "enumNames": [choice.label for choice in choices],
        }
        notes = {key: self.keyword(key, inherit=False) for key in ("title", "description", "default")}
        merged |= {key: note for key, note in notes.items() if note is not ABSENT}
        others = (shape for shape in shapes if shape.kind != "choice")
        return [Shape(merged, self.root, self.allowance), *others]

    def keyword(self, name: str, inherit: bool = True) -> Json:
        """Returns a keyword of this schema, or of the one that it refers to."""
        own = as_object(self.schema)
        if name in own:
            return self._paid_for(name, own)
        if inherit and len(self.shapes) == 1:
            return self.shapes[0].keywords.get(name, ABSENT)
        return self._paid_for(name, as_object(referred_to(self._paid_for("$ref", own), self.root)))

    def _paid_for(self, name: str, holder: JsonObject) -> Json:
        """Returns a keyword's value, or ABSENT if the allowance cannot pay for its size."""
        if name in holder and name not in self._paid and self.allowance.spend_on(holder[name]):
            self._paid.add(name)
        return holder.get(name, ABSENT) if name in self._paid else ABSENT


@dataclass(frozen=True, eq=False)
class Shape:
    """One alternative of a schema, with the keywords of the references and unions that led to it."""

    keywords: JsonObject
    root: Json
    allowance: _Allowance = field(default_factory=_Allowance)
    weight: int = _PER_COPY
    # The title of the alternative itself, not of the field.
    title: str = ""

    @cached_property
    def kind(self) -> Kind:
        if self.choices:
            return "null" if [choice.value for choice in self.choices] == [None] else "choice"
        implied = "object" if "properties" in self.keywords else "array" if "items" in self.keywords else ""
        kind = _KINDS.get(as_text(self.keywords.get("type", implied)), "json")
        if kind == "array" and ("prefixItems" in self.keywords or as_list(self.keywords.get("items"))):
            return "json"
        return kind

    @cached_property
    def choices(self) -> list[Choice]:
        if "const" in self.keywords:
            return [Choice(self.keywords["const"], self.title or _label(self.keywords["const"]))]
        names = dict(enumerate(as_list(self.keywords.get("enumNames"))))
        values = as_list(self.keywords.get("enum"))
        # Quotes tell "7" from 7.
        label = _label if all(isinstance(value, str | None) for value in values) else dump
        return [Choice(value, as_text(names.get(at)) or label(value)) for at, value in enumerate(values)]

    @cached_property
    def properties(self) -> dict[str, Node]:
        declared = as_object(self.keywords.get("properties"))
        return {name: self.below(declared.get(name, {})) for name in [*declared, *self.required]}

    @cached_property
    def required(self) -> dict[str, None]:
        return dict.fromkeys(name for name in as_list(self.keywords.get("required")) if isinstance(name, str))

    @property
    def item(self) -> Node:
        """The schema of an array's items. It is a new node each time, so that every row is paid for."""
        return self.below(self.keywords.get("items", {}))

    @cached_property
    def item_choices(self) -> list[Choice]:
        """What a multi-select offers. Empty for any other shape."""
        items = self.item.shapes if self.kind == "array" else []
        return items[0].choices if len(items) == 1 else []

    def below(self, schema: Json) -> Node:
        return Node(schema, self.root, self.allowance)


@dataclass
class _Expansion:
    """Expands a schema's references and unions into shapes, within a limit of steps."""

    allowance: _Allowance
    steps: int = _STEPS
    following: set[int] = field(default_factory=set)

    def of(self, schema: Json, root: Json) -> list[Shape]:
        own = as_object(schema)
        self.steps -= 1
        anything, weight = [Shape({}, root, self.allowance)], self.allowance.weight(own)
        too_far = self.steps < 0 or id(own) in self.following or len(self.following) > _LINKS
        if not self.allowance.spend(_PER_SCHEMA) or too_far or not self.allowance.spend(weight):
            return anything
        if not own.keys() & {"$ref", "allOf", "anyOf", "oneOf", "$id"} and not as_list(own.get("type")):
            return [Shape(own, root, self.allowance, weight)]
        self.following.add(id(own))
        root = own if as_text(own.get("$id"))[:1] not in ("", "#") else root
        shapes = [Shape({}, root, self.allowance, 0)]
        for options in self._parts(own, root):
            shapes = shapes[: _STEPS // len(options) + 1]
            if not self.allowance.spend(_copies(shapes, len(options)) + _copies(options, len(shapes))):
                shapes = anything
                break
            shapes = [_merge(left, right) for left in shapes for right in options]
        self.following.remove(id(own))
        return shapes

    def _parts(self, own: JsonObject, root: Json) -> list[list[Shape]]:
        """Returns the shapes of each part of a schema, such as an `allOf` entry, its `$ref` or a union.

        A value must match one shape of every part. Later parts win where keywords clash.
        """
        parts = [self.of(part, root) for part in as_list(own.get("allOf"))[:_LINKS]]
        if "$ref" in own:
            parts.append(self.of(referred_to(own["$ref"], root), root))
        for union in ("anyOf", "oneOf"):
            listed = as_list(own.get(union))[: max(self.steps, 0) + 1]
            options = [shape for option in listed for shape in self.of(option, root)]
            parts.append([replace(option, title=_title(option)) for option in options])
        rest = {key: item for key, item in own.items() if key not in ("$ref", "allOf", "anyOf", "oneOf")}
        types = [] if "enum" in own else as_list(own.get("type"))[: len(_KINDS)]
        typed = [rest | {"type": name} for name in types] or [rest]
        parts.append(
            [Shape(keywords, root, self.allowance, self.allowance.weight(own)) for keywords in typed]
        )
        return [part for part in parts if part]


def _copies(shapes: list[Shape], times: int) -> int:
    """Returns the weight that is added by using each shape this many times, and not once."""
    return sum(shape.weight for shape in shapes) * (times - 1)


def _merge(left: Shape, right: Shape) -> Shape:
    """Returns the shape of the values that match both of two shapes."""
    keywords = left.keywords | right.keywords
    if "properties" in left.keywords and "properties" in right.keywords:
        first, second = as_object(left.keywords["properties"]), as_object(right.keywords["properties"])
        both = {name: {"allOf": [first[name], second[name]]} for name in first if name in second}
        keywords["properties"] = first | second | both
    if left.required and right.required:
        keywords["required"] = [*(left.required | right.required)]
    has_children = left.keywords.keys() & {"properties", "items"}
    root = left.root if has_children else right.root
    return Shape(keywords, root, left.allowance, left.weight + right.weight, left.title or right.title)


def referred_to(reference: Json, root: Json) -> Json:
    """Returns the schema that a local `$ref` names, or ABSENT."""
    pointer = unquote(as_text(reference))
    if pointer != "#" and not pointer.startswith("#/"):
        return ABSENT
    for token in pointer.split("/")[1:]:
        if token.isdecimal() and len(token) < 10 and int(token) < len(as_list(root)):
            root = root[int(token)]
        else:
            root = as_object(root).get(token.replace("~1", "/").replace("~0", "~"), ABSENT)
    return root


def _title(shape: Shape) -> str:
    return shape.title or as_text(shape.keywords.get("title"))


def _label(value: Json) -> str:
    return as_text(value) or dump(value)
