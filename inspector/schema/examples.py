"""A small value that fits a schema."""

import math
import re
import string
from contextlib import suppress
from fractions import Fraction

from inspector.protocol.wire.jsontext import ABSENT, Json, JsonObject, as_list, as_text, dump, is_number
from inspector.schema.shapes import Node, Shape
from inspector.schema.wording import FORMATS

_VALUES = 500
_DEPTH = 12
_LONGEST_TEXT = 10_000
_TEXTS = {name: text for name, (text, _) in FORMATS.items()} | {
    "time": "09:30:00Z",
    "uuid": "00000000-0000-4000-8000-000000000000",
    "hostname": "example.com",
    "ipv4": "192.0.2.1",
    "ipv6": "2001:db8::1",
}
_PIECE = re.compile(r"(\[(?:\\.|[^\]\\])+\]|\\.|[^\\\[(){}|*+?])(?:([*+?])|\{(\d{1,3})(,\d*)?\})?")
_CANDIDATES = string.ascii_letters + "1234567890" + string.punctuation + " "


def example(schema: Json) -> Json:
    return example_at(Node.top(schema))


def example_at(node: Node) -> Json:
    return _Maker().value(node, ())


class _Maker:
    def __init__(self) -> None:
        self.left = _VALUES

    def value(self, node: Node, trail: tuple[int, ...], nth: int = 0) -> Json:
        """`trail` holds the schemas above this one; `nth` makes the items of an array differ."""
        self.left -= 1
        given = [node.keyword("default"), *as_list(node.keyword("examples"))]
        given = [each for each in given if each is not ABSENT and each is not None]
        if nth < len(given):
            return given[nth]
        if self.left < 0 or len(trail) > _DEPTH:
            return None
        # Inside a recursive schema, take the shortest way out.
        again = id(node.schema) in trail
        shape = min(
            node.shapes, key=lambda option: option.kind in (("object", "array") if again else ("null",))
        )
        trail = (*trail, id(node.schema))
        match shape.kind:
            case "choice":
                return shape.choices[nth % len(shape.choices)].value
            case "object":
                return self._object(shape, trail, again, nth)
            case "array":
                wanted = _count(shape, "minItems", "maxItems", 0 if again else 1, max(self.left, 0))
                return [self.value(shape.item, trail, at) for at in range(wanted)]
            case "number":
                return _number(shape.keywords, nth)
            case "boolean":
                return nth == 0
            case "null":
                return None
            case "json" if shape.keywords.get("type") == "array":
                places = as_list(shape.keywords.get("prefixItems", shape.keywords.get("items")))
                return [self.value(shape.below(each), trail) for each in places[: max(self.left, 0)]]
            case _:
                return _text(shape, nth)

    def _object(self, shape: Shape, trail: tuple[int, ...], again: bool, nth: int) -> JsonObject:
        return {
            name: self.value(node, trail, nth)
            for name, node in shape.properties.items()
            if name in shape.required
            or not (again or node.schema is False or id(node.schema) in trail or self.left < _VALUES // 2)
        }


def _count(shape: Shape, least: str, most: str, wanted: int, limit: int) -> int:
    low, high = shape.keywords.get(least, ABSENT), shape.keywords.get(most, ABSENT)
    count = min(max(wanted, low if is_number(low) else 0), high if is_number(high) else limit, limit)
    return int(max(count, 0))


def _text(shape: Shape, nth: int) -> str:
    if known := _TEXTS.get(as_text(shape.keywords.get("format"))):
        return known
    text = f"{nth + 1} example" if nth else "example"
    length = _count(shape, "minLength", "maxLength", len(text), _LONGEST_TEXT)
    if pattern := as_text(shape.keywords.get("pattern")):
        return _matching_text(pattern, _count(shape, "minLength", "maxLength", 1, length)) or text
    return text.ljust(length, "x")[:length]


def _number(keywords: JsonObject, nth: int) -> Json:
    def exact(name: str) -> Fraction | None:
        number: Json = keywords.get(name)
        usable = is_number(number) and (isinstance(number, int) or 1e-300 < abs(number) < 1e300)
        # Python refuses to convert thousands of digits.
        return Fraction(dump(number)) if usable and len(dump(number)) < 1000 else None

    low, above, high, below = map(exact, ("minimum", "exclusiveMinimum", "maximum", "exclusiveMaximum"))
    step = abs(exact("multipleOf") or Fraction(1))
    bounds = [each for each in (low, above, high, below) if each is not None]
    near = [
        (math.floor(bound / step) + offset) * step for bound in bounds for offset in (nth, nth + 1, -1 - nth)
    ]
    middle = sum(bounds, Fraction()) / max(len(bounds), 1)
    for number in (step * (nth + 1), *near, middle):
        too_low = (low is not None and number < low) or (above is not None and number <= above)
        too_high = (high is not None and number > high) or (below is not None and number >= below)
        if not too_low and not too_high:
            with suppress(OverflowError):
                return int(number) if number.denominator == 1 else float(number)
    return 1


def _matching_text(pattern: str, least: int) -> str:
    """Text for a pattern of literals, classes and repeats; empty for any other.

    Open-ended repeats stretch it to `least` characters.
    """
    import regex

    body = pattern.removeprefix("^").removesuffix("$")
    pieces = list(_PIECE.finditer(body[:200]))
    if "".join(piece[0] for piece in pieces) != body:
        return ""
    missing = least - sum(int(piece[3] or 1) for piece in pieces)
    text = ""
    for atom, sign, count, upper in (piece.groups("") for piece in pieces):
        try:
            found = regex.search(atom, _CANDIDATES + atom)
        except regex.error:
            return ""
        repeats = int(count or 1)
        if missing > 0 and (sign in ("*", "+") or upper):
            repeats, missing = repeats + missing, 0
        text += found[0] * repeats if found else ""
    return text
