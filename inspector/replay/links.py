"""Carries values from one call of a scenario to the later ones."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self, TypeAlias

from inspector.answers.varying.shapes import CHOICES, is_distinctive, is_numeric, is_time, may_vary, tokens
from inspector.answers.varying.spots import Spot, Words
from inspector.answers.varying.values import Values, choices_in
from inspector.protocol.model import Conversation, Placeholder
from inspector.protocol.reading import outcome
from inspector.protocol.summary import clip, reply_text
from inspector.protocol.wire.jsontext import ABSENT, Json
from inspector.replay.verdicts import Replayed

# Guesses what to send in the runs that learn, when no link is known yet.
# A sent value that an earlier reply held is sent on in its new form. For a bare number, such as 1, that may
# be chance, and only the names around it can help. What the runs then show decides what is linked.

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


# Carries values from one call of a scenario to the later ones.

# A placeholder's name and recorded value. Two conversations that both have them are linked.
Link: TypeAlias = tuple[str, str]


def in_order_made(conversations: Sequence[Conversation]) -> list[Conversation]:
    return sorted(conversations, key=lambda conversation: conversation.rounds[0].frames[0].at)


def links_of(conversation: Conversation) -> dict[Link, Placeholder]:
    return {(each.name, each.was): each for each in conversation.varies if each.shape != CHOICES}


def sources_of(conversations: Sequence[Conversation]) -> dict[Link, Conversation]:
    """For each value that more than one of them has, the one that gives it."""
    holders: dict[Link, list[Conversation]] = {}
    for conversation in in_order_made(conversations):
        for link in links_of(conversation):
            holders.setdefault(link, []).append(conversation)
    return {link: found[0] for link, found in holders.items() if found[1:]}


def linked_values(original: Conversation, replay: Conversation) -> Values:
    """As they were when that replay began."""
    return Values(original.varies, {each.name: each.was for each in replay.varies})


@dataclass(frozen=True)
class _Given:
    by: str
    value: str
    # A value in a result wins over one that another branch only asked about.
    in_result: bool


class Links:
    """What the calls of one file have given so far, in one replay of it."""

    def __init__(self, *, guessing: bool = False, accepting: bool = False) -> None:
        """When `guessing` or `accepting` what differs, a branch that differs still hands its values on."""
        self._guessing, self._lenient = guessing, guessing or accepting
        self._given: dict[Link, _Given] = {}
        self._failed: dict[Link, Conversation] = {}
        self._seen: dict[str, list[Spot]] = {}
        self._told: dict[str, list[str]] = {}

    def inherited(self, conversation: Conversation) -> tuple[Placeholder, ...]:
        """Its placeholders that earlier calls have filled, each with the fresh value."""
        return tuple(
            replace(placeholder, was=given.value)
            for link, placeholder in links_of(conversation).items()
            if (given := self._given.get(link)) and given.by != conversation.id
        )

    def values(self, conversation: Conversation) -> Values:
        """New for each branch, as each runs the tool anew."""
        known = {each.name: each.was for each in self.inherited(conversation)}
        if not self._guessing:
            return Values(conversation.varies, known)
        seen = [spot for by, spots in self._seen.items() if by != conversation.id for spot in spots]
        told = [text for by, texts in self._told.items() if by != conversation.id for text in texts]
        return Guesses(conversation.varies, known, seen, told)

    def obstacle(self, conversation: Conversation) -> str:
        """Why it cannot run; empty when it can."""
        for link, placeholder in links_of(conversation).items():
            source = self._failed.get(link)
            if not source or source.id == conversation.id or link in self._given:
                continue
            # A short value may be in a list by chance.
            if placeholder.after or not _is_only_offered(link[1], source, conversation):
                return f"blocked by “{clip(source.name, 60)}”, which gives {link[0]} and did not pass"
        return ""

    def take(self, result: Replayed) -> None:
        conversation, comparison = result.original.conversation, result.comparison
        counts = result.status == "passed" or (self._lenient and result.status == "differs")
        bound = comparison.values.bound if comparison and counts else {}
        for link in links_of(conversation):
            given, in_result = self._given.get(link), link[1] in reply_text(result.original.leaf)
            if link[0] in bound and (
                not given or (given.by == conversation.id and in_result > given.in_result)
            ):
                self._given[link] = _Given(conversation.id, bound[link[0]], in_result)
            elif result.status != "passed" and not self._guessing and _holds(result, link[1]):
                self._failed.setdefault(link, conversation)
        if comparison and self._guessing:
            # Results first, for the same reason.
            parts = [part for row in reversed(comparison.rows) if not row.is_sent for part in row.parts]
            self._told.setdefault(conversation.id, []).extend(texts_in([part.recorded for part in parts]))
            changed = (
                spot for part in parts for spot in comparison.spots(part) if spot.now not in (None, spot.was)
            )
            self._seen.setdefault(conversation.id, []).extend(changed)


def _holds(result: Replayed, text: str) -> bool:
    return any(text in frame.text for round in result.original.rounds for frame in round.frames)


def _is_only_offered(text: str, *conversations: Conversation) -> bool:
    """Each has it in a list to pick from, as with a catalogue. So none of them makes it."""
    return all(
        any(
            choice.value == text
            for round in conversation.rounds
            for ask in outcome(round).asks
            for choices in choices_in(ask.params).values()
            for choice in choices
        )
        for conversation in conversations
    )
