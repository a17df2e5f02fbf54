"""Guesses what to send in the runs that learn, when no link is known yet.

A sent value that an earlier reply held is sent on in its new form. For a bare number, such as 1, that may be
chance, and only the names around it can help. What the runs then show decides what is linked.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Self

from inspector.answers.varying.shapes import is_distinctive, is_numeric, is_time, may_vary, tokens
from inspector.answers.varying.spots import Spot, Words
from inspector.answers.varying.values import Values
from inspector.protocol.model import Placeholder
from inspector.protocol.wire.jsontext import ABSENT, Json

# They say where a value stands, and nothing of what it is.
_GENERIC = {
    *("id", "ids", "no", "number", "ref", "value", "text", "message", "result", "content", "structured"),
    *("const", "enum", "one", "any", "of", "title", "items", "arguments", "params", "properties", "key"),
    *("requested", "schema", "default", "the", "is", "your", "uri"),
    *("a", "an", "as", "with", "has", "was", "been", "now", "new", "ok", "ready", "done", "successfully"),
    *("made", "paid", "sent", "sold", "bought", "found", "got", "kept", "held"),
}
_PARTICIPLE = re.compile(r"[a-z]{2,}[^e]ed")
# What comes before one of these is another thing: the 7 of `Payment for 7` is no payment.
_PREPOSITIONS = {"for", "to", "on", "from", "about", "against"}
# A number under such a name is the user's own, though a reply may hold the same.
_QUANTITIES = {
    "amount",
    "price",
    "total",
    "quantity",
    "qty",
    "count",
    "sum",
    "balance",
    "age",
    "size",
    "limit",
}
_NAMES_AN_ID = ("id", "ids", "number", "ref")
# These members are the protocol's, so no reply gave them.
_NEVER_GIVEN = (("action",), ("params", "name"))


class Guesses(Values):
    """The values of a run that learns: whatever a reply has changed is sent on in its new form."""

    def __init__(
        self,
        placeholders: Sequence[Placeholder],
        known: Mapping[str, str],
        changed: Sequence[Spot],
        told: Sequence[str],
    ) -> None:
        """`changed` are the words of earlier replies that differ in this run, and `told` their texts."""
        super().__init__(placeholders, known)
        self._changed, self._told = list(changed), list(told)
        # The words of what is being sent that were copied from a reply.
        self._copied = set[str]()

    def __bool__(self) -> bool:
        return True

    def expected(self, recorded: Json, live: Json = ABSENT, lead: Words = ()) -> Json:
        if live is ABSENT:
            self._copied = {
                word for text in texts_in(recorded) if self._was_told(text) for word in tokens(text)
            }
        else:
            self._told += texts_in(recorded)
        return super().expected(recorded, live, lead)

    def trial(self) -> Self:
        other = super().trial()
        other._changed, other._told = list(self._changed), list(self._told)
        return other

    def _was_told(self, text: str) -> bool:
        """Whether a reply held this whole id, such as `INV/2027/0128`. A bare number is not counted."""
        return len(text.split()) == 1 and not is_numeric(text) and any(text in told for told in self._told)

    def _lists_vary(self, name: str) -> bool:
        return True

    def _entries_vary(self, choices: Sequence[object]) -> bool:
        return True

    def _filled(self, spot: Spot) -> str:
        if self.at(spot) or spot.lead in _NEVER_GIVEN:
            return super()._filled(spot)
        if spot.now is None:
            earlier = (given for given in self._changed if given.was == spot.was)
            return next(
                (given.now for given in earlier if given.now and self._goes_to(given, spot)), spot.was
            )
        if spot.now != spot.was:
            self._changed.append(spot)
        return spot.now if may_vary(spot.was) and may_vary(spot.now) else spot.was

    def _goes_to(self, given: Spot, sent: Spot) -> bool:
        if is_distinctive(sent.was) or sent.was in self._copied:
            return True
        ours, theirs = set(topic(sent)), set(topic(given))
        if not may_vary(sent.was) or is_time(sent.was) or ours & _QUANTITIES:
            return False
        is_an_id = bool(sent.lead) and sent.lead[-1].lower().endswith(_NAMES_AN_ID)
        return bool(ours & theirs) or (is_an_id and not (ours and theirs))


def topic(spot: Spot) -> list[str]:
    """Says what a word is about: `order` for `orderId: 7` and `Order #7`, and nothing for `Paid 7`."""
    for word in spot.lead[::-1][: spot.reach]:
        if word.lower() in _PREPOSITIONS or re.search(r"\d", word):
            break
        parts = map(str.lower, re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", word))
        if nouns := [part for part in parts if part not in _GENERIC and not _PARTICIPLE.fullmatch(part)]:
            return [re.sub(r"(?<!s)s$", "", noun) for noun in nouns]
    return []


def texts_in(value: Json) -> Iterator[str]:
    """Gives each string of a JSON value."""
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from texts_in(item)
    elif isinstance(value, str):
        yield value
