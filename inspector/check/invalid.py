"""Answers, arguments and state that differ from good ones in one way, which a server should not accept."""

import re
import time
from collections.abc import Callable, Iterable, Iterator
from decimal import Decimal
from itertools import chain, islice, takewhile
from typing import TypeVar

from inspector.protocol.diff import Change, Path, applied
from inspector.protocol.state import decode
from inspector.protocol.wire.jsontext import ABSENT, Json, JsonObject, as_object, is_number, same, spelled
from inspector.schema.examples import example_at
from inspector.schema.shapes import Node, Shape
from inspector.schema.validation import problems
from inspector.secrets.judging import NO_CHOICE, NO_NUMBER, WRONG_NUMBER, WRONG_TYPE

# It stands between the parts of a state such as `order=17&days=3`. An `=` at a part's end pads base64.
_SEPARATOR = re.compile(r"([&|:;, ]|=(?=\w)|(?<!\d)\.|\.(?!\d+\b))")
_NUMBER = re.compile(r"\d{1,12}(?:\.\d+)?", re.ASCII)
_LONGEST_STRING = 10_000
# The processor time for one search of values. Each candidate is validated, which a schema can make slow.
SEARCH_SECONDS = 2.0

T = TypeVar("T")


def wrong_types(schema: Json, content: JsonObject) -> Iterator[tuple[str, Json]]:
    """Yields each field's name with a value that the schema refuses for its type."""
    for name in in_time(_fields(schema)):
        candidates = [NO_NUMBER, WRONG_NUMBER] if is_number(content.get(name)) else [WRONG_NUMBER, WRONG_TYPE]
        yield from _first_refused(schema, content, name, candidates)


def out_of_range(schema: Json, content: JsonObject) -> Iterator[tuple[str, Json]]:
    """Yields each field's name with a value just outside its limits or choices."""
    for name, shape in in_time(_fields(schema).items()):
        yield from _first_refused(schema, content, name, list(_beyond(shape)))


def other_choices(schema: Json, content: JsonObject) -> Iterator[tuple[str, Json]]:
    """Yields each field's name with each valid choice other than the one in `content`."""
    choices = ((name, value) for name, shape in _fields(schema).items() for value in _choices(shape))
    for name, value in in_time(choices):
        if not same(value, content.get(name, ABSENT)) and not _refused(schema, content, name, value):
            yield name, value


def other_arguments(schema: Json, arguments: Json) -> JsonObject:
    """Returns another valid value for each argument. Texts come last, as one may name a real record."""
    fields = Node.top(schema).shapes[0].properties
    # Spelling out a default changes nothing, so a default counts as given.
    defaults = {name: node.keyword("default") for name, node in fields.items()}
    given = {
        name: default for name, default in defaults.items() if default not in (ABSENT, None)
    } | as_object(arguments)
    nudged = [
        (name, _nudged(value))
        for name, value in sorted(given.items(), key=lambda argument: isinstance(argument[1], str))
    ]
    added = ((name, example_at(node)) for name, node in fields.items() if name not in given)
    found: JsonObject = {}
    for name, value in in_time(chain(other_choices(schema, given), nudged, added)):
        if name not in found and value is not ABSENT and not _refused(schema, given, name, value):
            found[name] = value
    return found


def paths_in_state(state: Json, question: str) -> list[Path]:
    """Returns the place of each value that can be read in a state, first those that the question shows.

    A state that cannot be read as a whole also has the empty path, which stands for one of its characters.
    """
    leaves = list(islice(_leaves(_values_in(state), ()), 1000))
    leaves.sort(key=lambda leaf: (spelled(leaf[1]) not in question, not is_number(leaf[1])))
    paths = [path for path, _ in leaves]
    return paths if paths and decode(state).readable else [(), *paths]


def altered_state(state: Json, path: Path, another_like: Callable[[Json], Json]) -> tuple[Json, Json]:
    """Changes the value at that place, so that only a check of the state's integrity can notice.

    Gives the altered state, and the new value.
    """
    decoded, values = decode(state), _values_in(state)
    for place, value in _leaves(values, ()):
        if place == path:
            # A made-up id would be refused for its own sake.
            listed = another_like(value) if isinstance(value, str) else ABSENT
            other = _nudged(value) if listed is ABSENT else listed
            altered = applied(values, Change(path, value, other))
            return decoded.encode(altered) if decoded.readable else _with_parts(state, altered), other
    if isinstance(decoded.value, dict):
        return decoded.encode(decoded.value | {"altered": True}), None
    if not isinstance(state, str):
        return "altered", "altered"
    parts = _SEPARATOR.split(state)
    longest = max(range(len(parts)), key=lambda at: (_value_of(parts[at]) is None) * len(parts[at]))
    middle = len("".join(parts[:longest])) + len(parts[longest]) // 2
    flipped = state[:middle] + ("B" if state[middle : middle + 1] == "A" else "A") + state[middle + 1 :]
    return flipped, flipped


def _values_in(state: Json) -> Json:
    """Returns what can be read in a state: all of it, or else its readable parts by their positions."""
    if (decoded := decode(state)).readable:
        return decoded.value
    parts = _SEPARATOR.split(state) if isinstance(state, str) else []
    return {f"part {at // 2 + 1}": _value_of(part) for at, part in enumerate(parts) if not at % 2}


def _value_of(part: str) -> Json:
    """Reads a part of a state that is a number or encoded JSON. Gives None for any other part."""
    if _NUMBER.fullmatch(part):
        return part
    decoded = decode(part)
    return decoded.value if decoded.readable and isinstance(decoded.value, dict | list) else None


def _with_parts(state: str, values: JsonObject) -> str:
    """Writes the values that `_values_in` gave for the parts of a state back into that state."""
    parts = _SEPARATOR.split(state)
    for number, value in enumerate(values.values()):
        if value != _value_of(old := parts[2 * number]):
            parts[2 * number] = value if isinstance(value, str) else decode(old).encode(value)
    return "".join(parts)


def in_time(candidates: Iterable[T]) -> Iterator[T]:
    """Yields candidates until `SEARCH_SECONDS` of processor time have passed."""
    deadline = time.thread_time() + SEARCH_SECONDS
    return takewhile(lambda _: time.thread_time() < deadline, candidates)


def _choices(shape: Shape) -> list[Json]:
    """Returns the values that a field offers: true and false, its choices, or a list of each item alone."""
    values = [True, False] if shape.kind == "boolean" else [choice.value for choice in shape.choices]
    return values + [[choice.value] for choice in shape.item_choices]


def _fields(schema: Json) -> dict[str, Shape]:
    return {name: node.shapes[0] for name, node in Node.top(schema).shapes[0].properties.items()}


def _refused(schema: Json, content: JsonObject, name: str, value: Json) -> bool:
    """Says whether the schema refuses that value for that field."""
    return any(
        problem.path[:1] == (name,) and not problem.unchecked
        for problem in problems(schema, content | {name: value})
    )


def _first_refused(
    schema: Json, content: JsonObject, name: str, values: list[Json]
) -> Iterator[tuple[str, Json]]:
    """Yields the field's name with the first of these values that the schema refuses, if any."""
    if (
        value := next(
            (candidate for candidate in values if _refused(schema, content, name, candidate)), ABSENT
        )
    ) is not ABSENT:
        yield name, value


def _beyond(shape: Shape) -> Iterator[Json]:
    """Yields values just outside each of a field's limits."""
    bounds = {key: value for key, value in shape.keywords.items() if is_number(value)}
    for key, step in (("maximum", 1), ("minimum", -1), ("exclusiveMaximum", 0), ("exclusiveMinimum", 0)):
        if key in bounds and abs(bounds[key]) < 2**53:
            yield bounds[key] + step
    if 0 <= bounds.get("maxLength", -1) < _LONGEST_STRING:
        yield "x" * (int(bounds["maxLength"]) + 1)
    if bounds.get("minLength"):
        yield ""
    if shape.choices:
        yield NO_CHOICE
    if shape.item_choices:
        yield [NO_CHOICE]


def _nudged(value: Json) -> Json:
    """Returns a slightly different value of the same type, or ABSENT if there is none."""
    if isinstance(value, bool):
        return not value
    if isinstance(value, str):
        return str(Decimal(value) + 1) if _NUMBER.fullmatch(value) else f"{value}-altered"
    return value + 1 if is_number(value) and abs(value) < 2**53 else ABSENT


def _leaves(value: Json, path: Path) -> Iterator[tuple[Path, Json]]:
    """Yields the path and value of each text, number and boolean inside a JSON value."""
    if isinstance(value, dict | list):
        for step, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _leaves(item, (*path, step))
    elif _nudged(value) is not ABSENT:
        yield path, value
