"""Gives a recording's placeholders their values in one run, and finds recorded choices in a live form."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from copy import copy
from dataclasses import replace
from typing import NamedTuple, Self

from inspector.answers.varying.alignment import AlignedWord, Words, aligned_words, outline, rewritten
from inspector.answers.varying.shapes import (
    CHOICES,
    fits,
    is_clock,
    is_numeric,
    may_vary,
    text_around_same,
)
from inspector.protocol.model import Ask, Placeholder
from inspector.protocol.wire.jsontext import (
    ABSENT,
    Json,
    JsonObject,
    as_list,
    as_object,
    as_text,
    dump,
    same,
    spelled,
)

# The lists that a form offers to pick from, which a server may make from its data.

_LISTS = ("enum", "enumNames", "oneOf", "anyOf")


class Choice(NamedTuple):
    """One entry of a list. Without a title, its value is its label."""

    value: Json
    label: str


def choices_in(params: JsonObject) -> dict[str, list[Choice]]:
    """Returns the choices that each field of a form offers, by the field's name."""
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
                (as_object(option).get("const"), as_text(as_object(option).get("title"))) for option in listed
            ]
            found[name] = [Choice(value, title or spelled(value)) for value, title in options]
    return found


def _counterparts(
    recorded: Sequence[Choice], live: Sequence[Choice], linked: Sequence[Json]
) -> dict[int, int]:
    """Returns the position in the live list of each recorded choice that can be found there.

    A choice is matched by its linked value, else by its label, else by its recorded value. `linked` has the
    recorded values with this run's filled in.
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
    """Returns a form's params with one field's choices moved to `places`. The others keep their order."""
    holder, count = _holder(_fields(params)[name]), len(choices_in(params)[name])
    spare = (at for at in range(count) if at not in places)
    held = {new: old for old, new in places.items()}
    order = [held[at] if at in held else next(spare) for at in range(count)]
    lists = {
        key: [holder[key][at] for at in order] for key in _LISTS if len(as_list(holder.get(key))) == count > 0
    }
    return _with_holder(params, name, holder | lists)


def _with_choices_of(params: JsonObject, name: str, live: JsonObject) -> JsonObject:
    """Returns a form's params with one field's choices taken from the live form."""
    ours, theirs = (_holder(_fields(form)[name]) for form in (params, live))
    kept = {key: value for key, value in ours.items() if key not in _LISTS}
    return _with_holder(params, name, kept | {key: theirs[key] for key in _LISTS if key in theirs})


def _fields(params: JsonObject) -> JsonObject:
    return as_object(as_object(params.get("requestedSchema")).get("properties"))


def _holder(field: Json) -> JsonObject:
    """Returns the schema that lists a field's choices. A multi-select has them in its `items`."""
    return as_object(as_object(field).get("items")) or as_object(field)


def _with_holder(params: JsonObject, name: str, holder: JsonObject) -> JsonObject:
    field = _fields(params)[name]
    fields = _fields(params) | {name: field | {"items": holder} if as_object(field.get("items")) else holder}
    return params | {"requestedSchema": params["requestedSchema"] | {"properties": fields}}


# What a recording's placeholders stand for in one run.

KEY: Words = ("key",)


class Values:
    """The values that a recording's placeholders have in one run.

    Each takes the first live word in its place that has its shape.
    """

    def __init__(
        self, placeholders: Sequence[Placeholder] = (), known: Mapping[str, str] | None = None
    ) -> None:
        self.placeholders = placeholders
        # By name.
        self.bound = dict(known or {})
        self._by_text: dict[str, list[Placeholder]] = {}
        for placeholder in (candidate for candidate in placeholders if candidate.shape != CHOICES):
            self._by_text.setdefault(placeholder.was, []).append(placeholder)

    def __bool__(self) -> bool:
        return bool(self.placeholders)

    def at(self, word: AlignedWord) -> Placeholder | None:
        """Returns the placeholder that covers a recorded word, if there is one."""
        candidates = self._by_text.get(word.was, ())
        return next(
            (
                placeholder
                for placeholder in candidates
                if not placeholder.after or any(map(word.follows, placeholder.after))
            ),
            None,
        )

    def expected(self, recorded: Json, live: Json = ABSENT, lead: Words = ()) -> Json:
        """Returns a recorded value with this run's values in it, and learns new ones from `live`.

        What still differs from `live` is a real difference. With no `live`, the result is what to send.
        """
        return rewritten(recorded, live, self._filled, lead) if self else recorded

    def asked(self, recorded: Ask, live: Ask) -> Ask:
        """Returns the recorded ask as it would be asked in this run."""
        if not self:
            return recorded
        params = self.expected(self.in_order_of(recorded.params, live.params), live.params)
        for name in choices_in(params).keys() & choices_in(live.params).keys():
            if self._lists_vary(name):
                params = _with_choices_of(params, name, live.params)
        return replace(recorded, key=self.expected(recorded.key, live.key, KEY), params=params)

    def in_order_of(self, recorded: JsonObject, live: JsonObject, always: bool = False) -> JsonObject:
        """Returns a recorded form with its varying choices in the live form's order.

        A varying list of another length is replaced by the live one. With `always`, every list counts as
        varying.
        """
        offered = choices_in(live)
        for name, choices in choices_in(recorded).items():
            if name not in offered:
                continue
            if len(choices) != len(offered[name]) and (always or self._lists_vary(name)):
                recorded = _with_choices_of(recorded, name, live)
            elif len(choices) == len(offered[name]) and (always or self._entries_vary(choices)):
                recorded = reordered(recorded, name, self._places(name, choices, offered[name]))
        return recorded

    def answer(self, response: Json, recorded: Ask, live: Ask) -> Json:
        """Returns the recorded response with this run's values. A picked choice is found in the live list."""
        fresh, offered = self.expected(response), choices_in(live.params)
        content = as_object(as_object(response).get("content"))
        picks = {}
        for name, choices in choices_in(recorded.params).items():
            if name in content and name in offered:
                places = self._places(name, choices, offered[name])
                moves = [(choices[old].value, offered[name][new].value) for old, new in places.items()]
                picks[name] = _moved(content[name], fresh["content"].get(name), moves)
        return fresh | {"content": fresh["content"] | picks} if picks else fresh

    def as_recorded(self, live: Json, recorded: Json = ABSENT) -> Json:
        """Undoes `expected`: returns a live value with each placeholder's recorded word put back."""
        everywhere = {
            self._value_of(placeholder): placeholder.was
            for placeholder in self.placeholders
            if not placeholder.after or (may_vary(placeholder.was) and not is_numeric(placeholder.was))
        }

        def back(word: AlignedWord) -> str:
            # The recording may have nothing in this place, as when a question before it was dropped.
            led = (
                placeholder for placeholder in self.placeholders if any(map(word.follows, placeholder.after))
            )
            beside = self._by_text.get(word.now or "", [])
            for placeholder in beside if may_vary(word.now or "") else [*beside, *led]:
                if self._value_of(placeholder) == word.was or (
                    is_clock(placeholder.shape) and fits(placeholder.shape, word.was)
                ):
                    return placeholder.was
            return everywhere.get(word.was, word.was)

        return rewritten(live, recorded, back) if self else live

    def misfits(self, recorded: Json, live: Json, lead: Words = ()) -> list[Placeholder]:
        """Returns the placeholders in whose place the live value has an id or number of another shape.

        A shape that was learned from three samples may be too narrow.
        """
        found = ((self.at(word), word.now or "") for word in aligned_words(recorded, live, lead))
        return [
            placeholder
            for placeholder, now in found
            if placeholder and may_vary(now) and not fits(placeholder.shape, now)
        ]

    def trial(self) -> Self:
        """Returns a copy, so that an ask can be tried without binding any placeholder here."""
        other = copy(self)
        other.bound = dict(self.bound)
        return other

    def _places(self, name: str, choices: list[Choice], offered: list[Choice]) -> dict[int, int]:
        linked = [self.expected(choice.value, lead=("content", name)) for choice in choices]
        return _counterparts(choices, offered, linked)

    def _lists_vary(self, name: str) -> bool:
        return any(
            placeholder.shape == CHOICES and placeholder.was == name for placeholder in self.placeholders
        )

    def _entries_vary(self, choices: list[Choice]) -> bool:
        return any(was in f"{choice.value} {choice.label}" for choice in choices for was in self._by_text)

    def _filled(self, word: AlignedWord) -> str:
        """Returns this run's word for a recorded one, and binds its placeholder if that is still free."""
        if (placeholder := self.at(word)) is None:
            return word.was
        is_free = placeholder.name not in self.bound or is_clock(placeholder.shape)
        if is_free and word.now is not None and fits(placeholder.shape, word.now):
            before, after = text_around_same(placeholder.shape)
            self.bound[placeholder.name] = word.now.removeprefix(before).removesuffix(after)
        return self._value_of(placeholder) or word.was

    def _value_of(self, placeholder: Placeholder) -> str | None:
        before, after = text_around_same(placeholder.shape)
        return before + self.bound[placeholder.name] + after if placeholder.name in self.bound else None


def _moved(recorded: Json, fresh: Json, moves: list[tuple[Json, Json]]) -> Json:
    """Returns the live value of each picked choice. `moves` pairs recorded choices with live ones."""
    if isinstance(recorded, list):
        return [_moved(old, new, moves) for old, new in zip(recorded, fresh, strict=True)]
    return next((new for old, new in moves if same(old, recorded)), fresh)
