"""The valid values that a run can send in place of the usual answers.

A `Pick` is one such value for one field. A `Move` is the picks for one step, and a `Script` is the moves of a
whole run.
"""

import math
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from enum import IntEnum
from itertools import chain, islice
from typing import Literal, TypeAlias

from inspector.answers.source import faults
from inspector.answers.varying.shapes import may_vary
from inspector.check.invalid import in_time
from inspector.check.report import Action
from inspector.protocol.model import Ask
from inspector.protocol.summary import clip_json
from inspector.protocol.wire.jsontext import (
    ABSENT,
    Json,
    JsonObject,
    as_list,
    as_object,
    as_text,
    dump,
    is_number,
    same,
)
from inspector.schema.answers import example_answer, offered_tools, tool_use_id
from inspector.schema.examples import example, example_at, text_for
from inspector.schema.shapes import Node, Shape

# The values to try for one field.

Kind: TypeAlias = Literal["choice", "number", "text", "other", "refusal", "typed"]

_EARLY_CHOICES = 8
_MOST_VALUES = 300
_MOST_TYPED = 16
_DEPTH = 2
_QUOTED = re.compile(r"""(?<!\w)["'`“„‘‚«»「]\s?([\w@./: -]{1,80}?)\s?["'`”“’‘»«」](?!\w)""")
_WORD = re.compile(r"\w(?:[\w@./-]*\w)?")
_LONG, _LONGEST = 1000, 10_000
_MAGNITUDES = (2, 10, 100, 1000, 10_000, 1_000_000, -1000)
# What people type. None of it names a path, a pattern or a command, as the calls are real.
_TEXTS = {
    "blank": " ",
    "non-ASCII": "Zoë 東京 🙂",
    "awkward": 'O\'Neil "Jr" <b> & 5% {0} \\',
    "two lines": "line 1\n2 lines",
    "digits": "007",
}
_FORMATTED = {
    "email": ("first.o'neil+tag@mail.example.com",),
    "uri": ("https://example.com/a%20b?c=1&d=%C3%AB#e",),
    "date": ("2024-02-29", "1969-12-31", "2099-12-31"),
    "date-time": ("2024-02-29T23:59:59.999+05:30", "1969-12-31T00:00:00Z"),
}


class Rank(IntEnum):
    """How early the search tries a value. What is likeliest to lead to a new step comes first."""

    CHOICE = 0
    LIMIT = 1
    EDGE = 2
    MAGNITUDE = 3
    DETAIL = 4
    PAIR = 5


@dataclass(frozen=True)
class Value:
    """A value to try. ABSENT leaves the field out."""

    value: Json
    kind: Kind
    rank: Rank
    # Stands for a value that is too long or too odd to show.
    name: str = ""

    @property
    def label(self) -> str:
        return f"({self.name})" if self.name else clip_json(self.value, 40)


def values_for(node: Node, required: bool, depth: int = 0) -> list[Value]:
    """Returns the values that are worth trying for a field. The caller validates them."""
    found = [] if required else [Value(ABSENT, "other", Rank.EDGE, "left out")]
    # An author's own examples often name the one value that opens a path.
    named = [
        *as_list(node.keyword("examples")),
        *_QUOTED.findall(as_text(node.keyword("description"))[:2000]),
    ]
    found += (Value(value, "other", Rank.LIMIT) for value in named[:_EARLY_CHOICES])
    for shape in node.shapes:
        found += islice(_of(shape, node, depth), _MOST_VALUES)
    return found


def texts_to_type(node: Node, message: str, known: list[str]) -> list[Value]:
    """Returns the texts that a field may want typed as a confirmation, such as “DELETE” or a name.

    The likeliest have the rank CHOICE.
    """
    shape = node.shapes[0]
    if shape.kind != "string" or "format" in shape.keywords:
        return []
    told = " ".join(
        (message[:2000], as_text(node.keyword("title")), as_text(node.keyword("description"))[:2000])
    )
    words = _WORD.findall(told)
    capitals = [word for word in words if word.isupper() and len(word) > 1]
    phrases = [f"{word} {text}" for word in capitals for text in known if f"{word} {text}" in told]
    likely = [*_QUOTED.findall(told), *phrases, *known, *capitals, *filter(may_vary, words)]
    texts = list(dict.fromkeys((*likely, *words)))[:_MOST_TYPED]
    return [Value(text, "typed", Rank.CHOICE if text in likely else Rank.PAIR) for text in texts]


def other_plain_values(value: Json) -> list[Json]:
    """Returns ordinary values of the same kind as this one, which a reader could not mistake for it."""
    if is_number(value):
        return [tidy_number(value + step) for step in (6, 2, 1, -1)]
    if not isinstance(value, str):
        return []
    if re.match(r"\d{4}-\d\d-\d\d", value):
        return [f"{value[:8]}{'17' if value[8:10] != '17' else '18'}{value[10:]}"]
    return (
        ["zed@example.org"] if "@" in value else ["Borealis", f"{value}2", f"{value[:-1]}z", f"{value[:-1]}7"]
    )


def step_size(node: Node) -> float:
    """Returns the least difference between two of a field's numbers that is worth telling apart."""
    keywords = next((shape.keywords for shape in node.shapes if shape.kind == "number"), {})
    return abs(_bound(keywords, "multipleOf") or (1 if keywords.get("type") == "integer" else 0.01))


def tidy_number(number: float) -> float:
    """Returns a number without the noise of binary fractions, and as an int if it is whole."""
    return int(number) if number == int(number) else round(number, 10)


def _of(shape: Shape, node: Node, depth: int) -> Iterator[Value]:
    """Yields the values to try for one of the types that a field allows."""
    match shape.kind:
        case "choice":
            for at, choice in enumerate(shape.choices):
                yield Value(choice.value, "choice", Rank.CHOICE if at < _EARLY_CHOICES else Rank.PAIR)
        case "boolean":
            yield from (Value(ticked, "choice", Rank.CHOICE) for ticked in (True, False))
        case "null":
            yield Value(None, "other", Rank.EDGE)
        case "number":
            yield from _numbers(shape.keywords, step_size(node))
        case "string":
            yield from _texts(shape.keywords, example_at(node))
        case "array":
            yield from _lists(shape, depth)
        case "object":
            yield from _objects(shape, as_object(example_at(node)), depth)
        case _:
            yield Value(example_at(node), "other", Rank.EDGE)


def _bound(keywords: JsonObject, name: str) -> float | None:
    """Returns a numeric keyword of a schema, such as `maximum`, or None if it is missing or huge."""
    number: Json = keywords.get(name)
    return tidy_number(number) if is_number(number) and abs(number) < 1e300 else None


def _numbers(keywords: JsonObject, step: float) -> Iterator[Value]:
    for name, inward in (("maximum", -step), ("minimum", step)):
        if (limit := _bound(keywords, name)) is not None:
            if "multipleOf" in keywords or keywords.get("type") == "integer":
                limit += limit % inward and inward - limit % inward
            yield Value(tidy_number(limit), "number", Rank.LIMIT)
        if (limit := _bound(keywords, f"exclusive{name.title()}")) is not None:
            yield Value(tidy_number(limit + inward), "number", Rank.LIMIT)
    yield from (Value(number, "number", Rank.EDGE) for number in (0, 1, -1))
    for magnitude in _MAGNITUDES:
        yield Value(
            tidy_number(math.ceil(magnitude / step) * step) if step > 1 else magnitude,
            "number",
            Rank.MAGNITUDE,
        )
    if step < 1:
        yield Value(tidy_number((_bound(keywords, "minimum") or 0) + 0.5), "number", Rank.MAGNITUDE)


def _texts(keywords: JsonObject, example: Json) -> Iterator[Value]:
    if isinstance(example, str):
        yield Value(example, "text", Rank.EDGE)
    if form := as_text(keywords.get("format")):
        yield from (Value(sample, "text", Rank.DETAIL) for sample in _FORMATTED.get(form, ()))
        return
    least, most = int(_bound(keywords, "minLength") or 0), _bound(keywords, "maxLength")
    least, long = min(least, _LONGEST), int(min(_LONG if most is None else most, _LONGEST))
    yield Value("x" * least, "text", Rank.EDGE, "shortest" if least else "empty")
    yield Value(("long1" * long)[:long], "text", Rank.DETAIL, f"{long:,} characters")
    for name, text in _TEXTS.items():
        yield Value(text.ljust(least, text[-1])[:long], "text", Rank.DETAIL, name)
    if pattern := as_text(keywords.get("pattern")):
        for length, nth in ((least, 1), (least, 2), (min(long, 100), 0)):
            yield Value(text_for(pattern, max(length, 1), nth), "text", Rank.DETAIL)


def _lists(shape: Shape, depth: int) -> Iterator[Value]:
    least = int(min(_bound(shape.keywords, "minItems") or 0, _MOST_VALUES))
    most = int(min(_bound(shape.keywords, "maxItems") or _MOST_VALUES, _MOST_VALUES))
    yield Value([], "other", Rank.LIMIT)
    if offered := [choice.value for choice in shape.item_choices]:
        yield Value(offered[:most], "other", Rank.LIMIT)
        for at in range(len(offered)):
            some = (offered[at:] + offered[:at])[: max(least, 1)]
            yield Value(some, "choice", Rank.CHOICE if at < _EARLY_CHOICES else Rank.PAIR)
    elif depth < _DEPTH:
        items, usual = values_for(shape.item, True, depth + 1), example_at(shape.item)
        several = [usual, *(item.value for item in items)][: min(max(least, 3), most)]
        yield Value(several, "other", Rank.EDGE, f"{len(several)} items")
        for item in items:
            rank = max(item.rank, Rank.EDGE)
            yield Value([item.value, *[usual] * (least - 1)], "other", rank, f"an item {item.label}")


def _objects(shape: Shape, usual: JsonObject, depth: int) -> Iterator[Value]:
    yield Value(usual, "other", Rank.EDGE)
    for name, node in shape.properties.items() if depth < _DEPTH else ():
        for value in values_for(node, name in shape.required, depth + 1):
            members = {key: item for key, item in (usual | {name: value.value}).items() if item is not ABSENT}
            yield Value(members, "other", max(value.rank, Rank.LIMIT), f"{name} {value.label}")


# Picks, moves and scripts.

_MOST_FIELDS = 100
_PIXEL = "R0lGODlhAQABAAAAACwAAAAAAQABAAACAkQBADs="
_SILENCE = "UklGRiQAAABXQVZFZm10IBAAAAABAAEAQB8AAEAfAAABAAgAZGF0YQAAAAA="

# The position of an ask in its round, and one of its fields. No name stands for the whole answer.
Slot: TypeAlias = tuple[int, str]
# Gives the texts that a field of that name may want typed, besides the words of its question.
Known: TypeAlias = Callable[[str], list[str]]


@dataclass(frozen=True)
class Pick:
    """A value for one slot, in place of the usual one."""

    slot: Slot
    # Tells picks apart.
    text: str
    tried: Value = field(compare=False)
    # Its position among the field's values, for a form whose choices or limits differ from run to run.
    place: int = field(default=-1, compare=False)

    @classmethod
    def of(cls, slot: Slot, tried: Value, place: int = -1) -> "Pick":
        if tried.kind == "typed":
            # The text is another for other arguments, so only its place tells it from the others.
            return cls(slot, f"typed {place}", tried, place)
        return cls(slot, "" if tried.value is ABSENT else dump(tried.value), tried, place)

    def at(self, value: Json) -> "Pick":
        """Returns a pick for the same slot with another value."""
        return Pick.of(self.slot, replace(self.tried, value=value, name=_name_of(value)))

    @property
    def label(self) -> str:
        return f"{self.slot[1]} = {self.tried.label}" if self.slot[1] else self.tried.name


Move: TypeAlias = tuple[Pick, ...]
# Moves by step. Those of one step are used in turn, and after them a run finds its own way to an end.
Script: TypeAlias = tuple[tuple[str, Move], ...]


def fields_of(ask: Ask) -> dict[str, Node]:
    """Returns the fields of a form by name. Any other kind of ask has none."""
    return Node.top(ask.schema).shapes[0].properties if ask.kind == "form" else {}


def usual_value(usual: Sequence[Json], slot: Slot) -> Json:
    """Returns the value that these answers have in a slot, or ABSENT."""
    return as_object(as_object(usual[slot[0]]).get("content")).get(slot[1], ABSENT)


def action_of(responses: Sequence[Json]) -> Action:
    """Returns what a round's answers come to: a decline or a cancel if one of them is, or else an accept."""
    actions = [as_object(response).get("action") for response in responses]
    return "decline" if "decline" in actions else "cancel" if "cancel" in actions else "accept"


def picks_for(
    asks: Sequence[Ask], usual: Sequence[Json], refusable: bool, known: Known | None = None
) -> list[Pick]:
    """Returns every valid pick that differs from the usual answer. `known` adds texts to type."""

    def is_valid(pick: Pick) -> bool:
        position, name = pick.slot
        response = _with(asks[position], usual[position], name, pick.tried.value)
        return not same(response, usual[position]) and not faults(asks[position], response)

    def field_picks(position: int, ask: Ask) -> Iterator[Pick]:
        for name in list(fields_of(ask))[:_MOST_FIELDS]:
            for values in (_values(ask, name), _typed(ask, name, known) if known else []):
                yield from (Pick.of((position, name), value, place) for place, value in enumerate(values))

    found: list[Pick] = []
    for position, ask in enumerate(asks):
        whole = (
            Pick.of((position, ""), value, at) for at, value in enumerate(_whole_answers(ask, refusable))
        )
        # A schema can be written so that checking each value against it takes very long.
        found += filter(is_valid, chain(whole, in_time(field_picks(position, ask))))
    return list(dict.fromkeys(found))


def another_pick(asks: Sequence[Ask], responses: Sequence[Json], slot: Slot) -> Pick | None:
    """Returns an ordinary valid value for one field, other than the one in these answers."""
    ask, usual = asks[slot[0]], usual_value(responses, slot)
    choices = [value for value in _values(ask, slot[1]) if value.kind == "choice"]
    plain = [
        Value(value, "number" if is_number(value) else "text", Rank.DETAIL)
        for value in other_plain_values(usual)
    ]
    for value in choices or plain:
        if not same(value.value, usual) and not faults(
            ask, _with(ask, responses[slot[0]], slot[1], value.value)
        ):
            return Pick.of(slot, value)
    return None


def with_picks(script: Script, step: str, *picks: Pick) -> Script:
    """Returns the script with these picks at its first visit to a step, replacing any for their slots."""
    steps = [name for name, _ in script]
    position = steps.index(step) if step in steps else len(steps)
    kept = (pick for _, move in script[position : position + 1] for pick in move)
    move = tuple({pick.slot: pick for pick in (*kept, *picks)}.values())
    return (*script[:position], (step, move), *script[position + 1 :])


def responses_for(
    asks: Sequence[Ask], usual: Sequence[Json], move: Move, known: Known
) -> tuple[list[Json], Move]:
    """Returns the answers for a move, and the picks that were used. One that does not fit is left out."""
    responses, used = list(usual), []
    for pick in move:
        at, name = pick.slot
        for value in _alternatives(asks[at], pick, known) if at < len(asks) else ():
            if not faults(asks[at], response := _with(asks[at], responses[at], name, value)):
                responses[at] = response
                used.append(pick)
                break
    return responses, tuple(used)


def _alternatives(ask: Ask, pick: Pick, known: Known) -> Iterator[Json]:
    """Yields the values that a pick may stand for in this run's form, the best first.

    If its own value is not offered, the value at the same position in the form takes its place.
    """
    name = pick.slot[1]
    if name and name not in fields_of(ask):
        return
    if pick.tried.kind == "typed":
        yield from (value.value for value in _typed(ask, name, known)[pick.place : pick.place + 1])
        return
    # A reply that uses a tool has an id of its own in each turn.
    if name or ask.kind != "sampling":
        yield pick.tried.value
    live = _values(ask, name) if name else list(_whole_answers(ask, True))
    if 0 <= pick.place < len(live):
        yield live[pick.place].value


def _values(ask: Ask, name: str) -> list[Value]:
    """Returns the values to try for one field of a form."""
    form = Node.top(ask.schema).shapes[0]
    return values_for(form.properties[name], name in form.required)


def _typed(ask: Ask, name: str, known: Known) -> list[Value]:
    """Returns the texts to type into a form's field, if the form needs that field."""
    form = Node.top(ask.schema).shapes[0]
    is_needed = name in form.required or len(form.properties) == 1
    return texts_to_type(form.properties[name], ask.message, known(name)) if is_needed else []


def _with(ask: Ask, response: Json, name: str, value: Json) -> Json:
    """Returns the answer with one field set to a value. Without a name, the value is the whole answer."""
    if not name:
        return value
    accepted = response if as_object(response).get("action") == "accept" else example_answer(ask)
    content = as_object(accepted.get("content")) | {name: value}
    return accepted | {"content": {key: member for key, member in content.items() if member is not ABSENT}}


def _name_of(value: Json) -> str:
    """Returns what a label shows in place of a long text, or "" for any other value."""
    return f"{len(value):,} characters" if isinstance(value, str) and len(value) > 30 else ""


def _whole_answers(ask: Ask, refusable: bool) -> Iterator[Value]:
    """Yields the answers that replace the usual one entirely: refusals, roots and a model's replies."""
    if ask.kind in ("form", "url") and refusable:
        yield Value({"action": "decline"}, "refusal", Rank.CHOICE, "decline")
        yield Value({"action": "cancel"}, "refusal", Rank.EDGE, "cancel")
    elif ask.kind == "roots":
        several = [{"uri": "file:///example/a%20b"}, {"uri": "file:///example/zo%C3%AB", "name": "Zoë"}]
        yield Value({"roots": []}, "other", Rank.LIMIT, "no roots")
        yield Value({"roots": several}, "other", Rank.EDGE, "two roots")
    elif ask.kind == "sampling":
        for name, reply in _replies(ask).items():
            yield Value(example_answer(ask) | reply, "other", Rank.LIMIT, name)


def _replies(ask: Ask) -> dict[str, JsonObject]:
    """Returns unusual but valid replies of a model, by their labels."""

    def ending(reason: str, **content: Json) -> JsonObject:
        return {"content": content, "stopReason": reason}

    return {
        "an empty reply": ending("endTurn", type="text", text=""),
        "a reply cut short": ending("maxTokens", type="text", text="Zoë 東京 🙂"),
        "an image": ending("endTurn", type="image", data=_PIXEL, mimeType="image/gif"),
        "audio": ending("endTurn", type="audio", data=_SILENCE, mimeType="audio/wav"),
    } | {
        f"a use of {name}": ending(
            "toolUse", type="tool_use", id=tool_use_id(ask), name=name, input=as_object(example(schema))
        )
        for name, schema in offered_tools(ask).items()
    }
