"""The lists that a form offers to pick from, which a server may make from its data."""

from collections.abc import Callable, Hashable, Sequence
from typing import NamedTuple

from inspector.answers.varying.spots import outline
from inspector.protocol.wire.jsontext import Json, JsonObject, as_list, as_object, as_text, dump, spelled

_LISTS = ("enum", "enumNames", "oneOf", "anyOf")


class Choice(NamedTuple):
    """One entry of a list. Without a title, its value is its label."""

    value: Json
    label: str


def choices_in(params: JsonObject) -> dict[str, list[Choice]]:
    """By field, for an ask's params."""
    found = {}
    for name, field in _fields(params).items():
        holder = _holder(field)
        if isinstance(values := holder.get("enum"), list):
            names = dict(enumerate(as_list(holder.get("enumNames"))))
            found[name] = [
                Choice(value, as_text(names.get(at)) or spelled(value)) for at, value in enumerate(values)
            ]
        elif isinstance(listed := holder.get("oneOf", holder.get("anyOf")), list):
            options = [
                (as_object(each).get("const"), as_text(as_object(each).get("title"))) for each in listed
            ]
            found[name] = [Choice(value, title or spelled(value)) for value, title in options]
    return found


def counterparts(
    recorded: Sequence[Choice], live: Sequence[Choice], linked: Sequence[Json]
) -> dict[int, int]:
    """The live place of each recorded choice: by its link, else its label, else its value.

    `linked` has the recorded values with fresh ones filled in.
    """
    places: dict[int, int] = {}
    fresh = [Choice(value, choice.label) for value, choice in zip(linked, recorded, strict=True)]
    moved = {at for at, choice in enumerate(recorded) if choice.value != linked[at]}
    ways: list[tuple[Callable[[Choice], Hashable], set[int] | range]] = [
        (lambda choice: dump(choice.value), moved),
        (lambda choice: choice.label, range(len(recorded))),
        (lambda choice: dump(choice.value), range(len(recorded))),
        (lambda choice: outline(choice.label), set(range(len(recorded))) - moved),
    ]
    for view, among in ways:
        taken, free = set(places.values()), dict[Hashable, list[int]]()
        for at, choice in enumerate(live):
            free.setdefault(view(choice), []).extend([] if at in taken else [at])
        for at in sorted(set(among) - places.keys()):
            if len(found := free.get(view(fresh[at]), [])) == 1:
                places[at] = found.pop()
    return places


def reordered(params: JsonObject, name: str, places: dict[int, int]) -> JsonObject:
    """With that field's choices at these places. The others keep their order."""
    holder, count = _holder(_fields(params)[name]), len(choices_in(params)[name])
    spare, held = (
        iter(at for at in range(count) if at not in places),
        {new: old for old, new in places.items()},
    )
    order = [held[at] if at in held else next(spare) for at in range(count)]
    lists = {
        key: [holder[key][at] for at in order] for key in _LISTS if len(as_list(holder.get(key))) == count > 0
    }
    return _with_holder(params, name, holder | lists)


def with_choices_of(params: JsonObject, name: str, live: JsonObject) -> JsonObject:
    ours, theirs = (_holder(_fields(each)[name]) for each in (params, live))
    kept = {key: value for key, value in ours.items() if key not in _LISTS}
    return _with_holder(params, name, kept | {key: theirs[key] for key in _LISTS if key in theirs})


def _fields(params: JsonObject) -> JsonObject:
    return as_object(as_object(params.get("requestedSchema")).get("properties"))


def _holder(field: Json) -> JsonObject:
    """A multi-select has its list one level down."""
    return as_object(as_object(field).get("items")) or as_object(field)


def _with_holder(params: JsonObject, name: str, holder: JsonObject) -> JsonObject:
    field = _fields(params)[name]
    fields = _fields(params) | {name: field | {"items": holder} if as_object(field.get("items")) else holder}
    return params | {"requestedSchema": params["requestedSchema"] | {"properties": fields}}
