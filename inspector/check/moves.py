"""What a run does at a step: the usual answers, but for a few picks."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain
from typing import TypeAlias

from inspector.answers.source import faults
from inspector.check.invalid import in_time
from inspector.check.report import Action
from inspector.check.values import Rank, Value, other_plain_values, texts_to_type, values_for
from inspector.protocol.model import Ask
from inspector.protocol.wire.jsontext import ABSENT, Json, JsonObject, as_object, dump, is_number, same
from inspector.schema.answers import example_answer, offered_tools, tool_use_id
from inspector.schema.examples import example
from inspector.schema.shapes import Node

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
        """Another value of the same kind."""
        return Pick.of(self.slot, replace(self.tried, value=value, name=_name_of(value)))

    @property
    def label(self) -> str:
        return f"{self.slot[1]} = {self.tried.label}" if self.slot[1] else self.tried.name


Move: TypeAlias = tuple[Pick, ...]
# Moves by step. Those of one step are used in turn, and after them a run finds its own way to an end.
Script: TypeAlias = tuple[tuple[str, Move], ...]


def fields_of(ask: Ask) -> dict[str, Node]:
    return Node.top(ask.schema).shapes[0].properties if ask.kind == "form" else {}


def usual_value(usual: Sequence[Json], slot: Slot) -> Json:
    return as_object(as_object(usual[slot[0]]).get("content")).get(slot[1], ABSENT)


def action_of(responses: Sequence[Json]) -> Action:
    actions = [as_object(each).get("action") for each in responses]
    return "decline" if "decline" in actions else "cancel" if "cancel" in actions else "accept"


def picks_for(
    asks: Sequence[Ask], usual: Sequence[Json], refusable: bool, known: Known | None = None
) -> list[Pick]:
    """Gives every valid pick that differs from the usual answer. With `known`, it includes texts to type."""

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
    """Gives an ordinary valid value for one field, other than the one in these answers."""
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
    """Gives the script with these picks at the first visit to a step, in place of others for their slots."""
    steps = [name for name, _ in script]
    position = steps.index(step) if step in steps else len(steps)
    kept = (pick for _, move in script[position : position + 1] for pick in move)
    move = tuple({pick.slot: pick for pick in (*kept, *picks)}.values())
    return (*script[:position], (step, move), *script[position + 1 :])


def responses_for(
    asks: Sequence[Ask], usual: Sequence[Json], move: Move, known: Known
) -> tuple[list[Json], Move]:
    """Gives the answers for a move, and the picks that were used. One that does not fit is left out."""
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
    form = Node.top(ask.schema).shapes[0]
    return values_for(form.properties[name], name in form.required)


def _typed(ask: Ask, name: str, known: Known) -> list[Value]:
    form = Node.top(ask.schema).shapes[0]
    is_needed = name in form.required or len(form.properties) == 1
    return texts_to_type(form.properties[name], ask.message, known(name)) if is_needed else []


def _with(ask: Ask, response: Json, name: str, value: Json) -> Json:
    if not name:
        return value
    accepted = response if as_object(response).get("action") == "accept" else example_answer(ask)
    content = as_object(accepted.get("content")) | {name: value}
    return accepted | {"content": {key: each for key, each in content.items() if each is not ABSENT}}


def _name_of(value: Json) -> str:
    return f"{len(value):,} characters" if isinstance(value, str) and len(value) > 30 else ""


def _whole_answers(ask: Ask, refusable: bool) -> Iterator[Value]:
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
