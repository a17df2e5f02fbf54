"""Makes a small value that fits a schema."""

import math
import re
import string
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from fractions import Fraction
from itertools import islice

from inspector.protocol.wire.jsontext import (
    ABSENT,
    Json,
    JsonObject,
    as_list,
    as_object,
    as_text,
    dump,
    is_number,
)
from inspector.schema.shapes import Node, Shape
from inspector.schema.validation import FORMATS, Problem, problems

# Text that a regular expression is likely to match. The caller checks that it does.

_LONGEST_PATTERN = 1_000
_LONGEST_TEXT = 10_000
_PATTERN_DEPTH = 20
_TOKEN = re.compile(
    r"(\((?:\?(?:<?[=!]|:|P?<\w+>))?|\[(?:\\.|[^\]\\])+\]|\\[pP]\{[^}]*\}|\\u\w{4}|\\x\w\w|\\.|.)"
    r"(?:([*+?])|\{(\d{1,4})(,\d{0,4})?\})?\??",
    re.DOTALL,
)
_CHARACTERS = (string.ascii_lowercase, string.ascii_uppercase, "1234567890", string.punctuation + " ")
_ANCHORS = ("^", "$", r"\b", r"\B", r"\A", r"\Z", r"\z")


def text_for(pattern: str, least: int = 0, variant: int = 0) -> str:
    """Returns text that the pattern is likely to match, with at least `least` characters if it can.

    Each `variant` takes other alternatives and characters.
    """
    tokens = [token.groups("") for token in _TOKEN.finditer(pattern[:_LONGEST_PATTERN])][::-1]
    shortest = _Writer(tokens.copy(), variant).alternative(0)
    return (
        _Writer(tokens, variant, least - len(shortest)).alternative(0) if len(shortest) < least else shortest
    )


@dataclass
class _Writer:
    """Writes matching text while it consumes the tokens of a regular expression."""

    # Each is an atom and the three parts of its quantifier. They are in reverse order, to be popped.
    tokens: list[tuple[str, ...]]
    variant: int
    missing: int = 0
    written: int = 0

    def alternative(self, depth: int) -> str:
        """Returns text for one alternative of the current group, and consumes the group's tokens."""
        options = [""]
        while self.tokens and depth < _PATTERN_DEPTH and not (depth and self.tokens[-1][0] == ")"):
            atom, *repeat = self.tokens.pop()
            if atom == "|":
                options.append("")
            elif atom.startswith("("):
                inside = self.alternative(depth + 1)
                _, *repeat = self.tokens.pop() if self.tokens else ("", "", "", "")
                if not atom.endswith(("=", "!")):
                    options[-1] += inside * self._times(len(inside), *repeat)
            elif atom not in _ANCHORS:
                options[-1] += self._characters(atom, self._times(1, *repeat))
            options[-1] = options[-1][:_LONGEST_TEXT]
        return options[self.variant % len(options)]

    def _times(self, size: int, sign: str, count: str, upper: str) -> int:
        """Returns how often to repeat an atom: as its quantifier requires, and more while text is missing."""
        times = int(count) if count else int(sign != "?")
        most = (
            int(upper[1:]) if upper[1:] else _LONGEST_TEXT if upper or sign in ("*", "+") else max(times, 1)
        )
        more = max(min(-(-self.missing // size), most - times), 0) if size else 0
        self.missing -= more * size
        return min(times + more, _LONGEST_TEXT // max(size, 1))

    def _characters(self, atom: str, count: int) -> str:
        """Returns `count` characters that match an atom.

        Variants mix letters, digits and signs, as a password's lookaheads demand.
        """
        import regex

        try:
            wanted = regex.compile(atom)
        except regex.error:
            return atom[-1] * count
        own = re.sub(r"\\u([0-9a-fA-F]{4})", lambda code: chr(int(code[1], 16)), atom)
        kinds = [found[0] for alphabet in _CHARACTERS if (found := wanted.search(alphabet))]
        kinds = kinds or wanted.findall(own)[:1]
        if not (self.variant and kinds):
            return "".join(kinds[:1]) * count
        start, self.written = self.written + self.variant, self.written + count
        return "".join(kinds[(start + at) % len(kinds)] for at in range(count))


# A small value that fits a schema.

_VALUES = 500
_DEPTH = 12
_TEXTS = {name: text for name, (text, _) in FORMATS.items()} | {
    "time": "09:30:00Z",
    "uuid": "00000000-0000-4000-8000-000000000000",
    "duration": "PT1M",
    "hostname": "example.com",
    "ipv4": "192.0.2.1",
    "ipv6": "2001:db8::1",
}
_VARIANTS = 6
_CHECKS = 400
_SECONDS = 1.0


def example(schema: Json) -> Json:
    """Returns the best example that was found, for a person to look at. It may not fit the schema."""
    return _best(schema, only_required=False)[0]


def example_at(node: Node) -> Json:
    """Returns a first guess at a value for one part of a schema, without checking it."""
    return _Maker().value(node, ())


def valid_example(schema: Json, only_required: bool = False) -> Json:
    """Returns a value that fits the schema, or ABSENT if none is found.

    With `only_required`, an object has as few members as it may.
    """
    found, fits = _best(schema, only_required)
    return found if fits else ABSENT


def _best(schema: Json, only_required: bool) -> tuple[Json, bool]:
    """Returns an example and whether it fits. It searches only if the first guess does not."""
    top = Node.top(schema)
    guess = example_at(top)
    if only_required and isinstance(guess, dict):
        guess = {name: value for name, value in guess.items() if name in top.shapes[0].required}
    if _fits(problems(schema, guess)):
        return guess, True
    found = _Search(schema, only_required).value(Node.top(schema), ())
    return (found, True) if _fits(problems(schema, found)) else (guess, False)


def fitting_members(schema: Json) -> JsonObject:
    """Returns an example object, without the members for which nothing that fits was found."""
    made, fits = _best(schema, only_required=False)
    if fits:
        return as_object(made)
    faulty = {problem.path[0] for problem in problems(schema, made) if problem.path}
    return {name: value for name, value in as_object(made).items() if name not in faulty}


def _fits(found: list[Problem]) -> bool:
    return all(problem.unchecked for problem in found)


class _Maker:
    """Guesses a value from a schema's keywords, within a budget of values."""

    def __init__(self) -> None:
        self.left = _VALUES

    def value(self, node: Node, trail: tuple[int, ...], nth: int = 0) -> Json:
        """Returns a value for a schema.

        `trail` holds the ids of the schemas above it, and `nth` makes the items of an array differ.
        """
        self.left -= 1
        given = _suggested(node)
        if nth < len(given):
            return given[nth]
        if self.left < 0 or len(trail) > _DEPTH:
            return None
        # Inside a recursive schema, take the shortest way out.
        again = id(node.schema) in trail
        shape = min(
            node.shapes, key=lambda option: option.kind in (("object", "array") if again else ("null",))
        )
        return self._of(shape, (*trail, id(node.schema)), again, nth)

    def _of(self, shape: Shape, trail: tuple[int, ...], again: bool, nth: int) -> Json:
        """Returns a value of one shape.

        `again` means that the schema has recurred, so the value stays small.
        """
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
                return [self.value(shape.below(item), trail) for item in places[: max(self.left, 0)]]
            case _:
                return _text(shape, nth)

    def _object(self, shape: Shape, trail: tuple[int, ...], again: bool, nth: int) -> JsonObject:
        return {
            name: self.value(node, trail, nth)
            for name, node in shape.properties.items()
            if name in shape.required
            or not (again or node.schema is False or id(node.schema) in trail or self.left < _VALUES // 2)
        }


class _Search(_Maker):
    """Checks each value as it makes it, and tries others until one fits or its budget is spent."""

    def __init__(self, root: Json, only_required: bool) -> None:
        super().__init__()
        self._root, self._only_required = root, only_required
        self._checks, self._deadline = _CHECKS, time.monotonic() + _SECONDS

    def value(self, node: Node, trail: tuple[int, ...], nth: int = 0) -> Json:
        first: Json = ABSENT
        for candidate in (
            self._candidates(node, trail, nth) if len(trail) <= _DEPTH and self._checks > 0 else ()
        ):
            if not self._problems(node, candidate):
                return candidate
            first = candidate if first is ABSENT else first
        return None if first is ABSENT else first

    def _problems(self, node: Node, value: Json) -> list[Problem]:
        self._checks = self._checks - 1 if time.monotonic() < self._deadline else 0
        found = problems(node.schema, value, root=self._root) if self._checks > 0 else []
        return [problem for problem in found if not problem.unchecked]

    def _candidates(self, node: Node, trail: tuple[int, ...], nth: int) -> Iterator[Json]:
        """Yields the values to try for a schema, the likeliest first."""
        yield from _suggested(node)[nth:]
        again, inner = id(node.schema) in trail, (*trail, id(node.schema))
        last = ("object", "array") if again else ("null",)
        for shape in sorted(node.shapes, key=lambda option: option.kind in last):
            if shape.kind == "object" or (shape.kind == "json" and shape.required):
                few = again or (self._only_required and not trail)
                for variant in range(_VARIANTS):
                    # With and without the optional members, and then with other values.
                    yield self._mended(node, shape, inner, few != bool(variant % 2), nth + variant // 2)
                continue
            if shape.kind == "array" and "contains" in shape.keywords:
                both = {"allOf": [shape.keywords.get("items", {}), shape.keywords["contains"]]}
                shape = replace(shape, keywords=shape.keywords | {"items": both})
            variants = 1 if shape.kind in ("array", "null") else max(len(shape.choices), _VARIANTS)
            yield from (self._of(shape, inner, again, nth + variant) for variant in range(variants))
            if "type" not in shape.keywords:
                yield from (_number(shape.keywords, nth), True, {}, [], None)

    def _mended(self, node: Node, shape: Shape, trail: tuple[int, ...], few: bool, nth: int) -> JsonObject:
        """Makes an object, then replaces each member that breaks one of the schema's conditions."""
        made = {
            name: self.value(member, trail, nth) for name, member in self._members(shape, few, trail).items()
        }
        parts = [shape.keywords, *map(as_object, as_list(as_object(node.schema).get("allOf")))]
        branches = [as_object(part.get(name)) for part in parts for name in ("then", "else")]
        branches += map(as_object, as_object(shape.keywords.get("dependentSchemas")).values())
        tried: set[str] = set()
        while name := next((faulty for faulty in self._faulty(node, made) if faulty not in tried), ""):
            tried.add(name)
            own = as_object(shape.keywords.get("properties")).get(name, {})
            more = (as_object(branch.get("properties")).get(name) for branch in branches)
            for schema in (*({"allOf": [own, condition]} for condition in more if condition), own):
                made[name] = self.value(shape.below(schema), trail, nth)
                if name not in self._faulty(node, made):
                    break
            else:
                if name not in shape.required:
                    del made[name]
        return made

    def _faulty(self, node: Node, made: JsonObject) -> list[str]:
        return [str(problem.path[0]) for problem in self._problems(node, made) if problem.path]

    def _members(self, shape: Shape, few: bool, trail: tuple[int, ...]) -> dict[str, Node]:
        """Chooses the members that an example object gets. With `few`, it leaves out the optional ones."""
        keywords, declared = shape.keywords, shape.properties
        optional = [
            name
            for name, node in declared.items()
            if node.schema is not False and id(node.schema) not in trail
        ]
        spare = {name: declared[name] for name in optional} | self._invented(shape, trail)
        wanted = _count(shape, "minProperties", "maxProperties", 0 if few else len(optional), _VALUES)
        names = [*dict.fromkeys([*shape.required, *spare])][: max(wanted, len(shape.required))]
        needs = as_object(keywords.get("dependentRequired", keywords.get("dependencies")))
        for name in names:
            names += [
                needed
                for needed in as_list(needs.get(name))
                if isinstance(needed, str) and needed not in names
            ]
        return {name: declared.get(name) or spare.get(name) or shape.below({}) for name in names}

    def _invented(self, shape: Shape, trail: tuple[int, ...]) -> dict[str, Node]:
        """Makes up members that the schema does not name, to reach its `minProperties`."""
        keywords, found = shape.keywords, dict[str, Node]()
        for nth in range(_count(shape, "minProperties", "maxProperties", 0, _VARIANTS)):
            for pattern, schema in islice(as_object(keywords.get("patternProperties")).items(), _VARIANTS):
                found[text_for(pattern, nth + 1) + ("" if pattern.endswith("$") else "x" * (nth + 1))] = (
                    shape.below(schema)
                )
            if (other := keywords.get("additionalProperties", {})) is not False:
                names = {"allOf": [{"type": "string"}, keywords.get("propertyNames", {})]}
                found[as_text(self.value(shape.below(names), trail, nth))] = shape.below(other)
        return found


def _suggested(node: Node) -> list[Json]:
    """Returns the values that a schema itself suggests: its default and its examples."""
    given = [node.keyword("default"), *as_list(node.keyword("examples"))]
    return [value for value in given if value is not ABSENT and value is not None]


def _count(shape: Shape, least: str, most: str, wanted: int, limit: int) -> int:
    """Returns the size nearest to `wanted` that the keywords named `least` and `most` allow."""
    low, high = shape.keywords.get(least, ABSENT), shape.keywords.get(most, ABSENT)
    count = min(max(wanted, low if is_number(low) else 0), high if is_number(high) else limit, limit)
    return int(max(count, 0))


def _text(shape: Shape, nth: int) -> str:
    known, pattern = _TEXTS.get(as_text(shape.keywords.get("format"))), as_text(shape.keywords.get("pattern"))
    if known and not (nth and pattern):
        return known
    text = f"{nth + 1} example" if nth else "example"
    length = _count(shape, "minLength", "maxLength", len(text), _LONGEST_TEXT)
    if pattern:
        least = _count(shape, "minLength", "maxLength", 1, length)
        matching = text_for(pattern, least, nth)
        return (matching if pattern.endswith("$") else matching.ljust(least, "x")) or text
    return text.ljust(length, "x")[:length]


def _number(keywords: JsonObject, nth: int) -> Json:
    """Returns a number within the schema's bounds that is a multiple of its step."""

    def exact(name: str) -> Fraction | None:
        number: Json = keywords.get(name)
        usable = is_number(number) and (isinstance(number, int) or 1e-300 < abs(number) < 1e300)
        # Python refuses to convert thousands of digits.
        return Fraction(dump(number)) if usable and len(dump(number)) < 1000 else None

    low, above, high, below = map(exact, ("minimum", "exclusiveMinimum", "maximum", "exclusiveMaximum"))
    step = abs(exact("multipleOf") or Fraction(1))
    bounds = [bound for bound in (low, above, high, below) if bound is not None]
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
