"""Carries values from one call of a scenario to the later ones."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self, TypeAlias

from inspector.answers.varying.alignment import AlignedWord, Words
from inspector.answers.varying.shapes import CHOICES, is_distinctive, is_numeric, is_time, may_vary, tokens
from inspector.answers.varying.values import Values, choices_in
from inspector.protocol.model import Conversation, Placeholder
from inspector.protocol.reading import outcome
from inspector.protocol.summary import clip, reply_text
from inspector.protocol.wire.jsontext import ABSENT, Json
from inspector.replay.verdicts import Replayed

# Guessing what to send while links are being learned.
#
# If the recording sends a value that an earlier reply held, the run sends what that reply holds now. For a
# bare number, such as 1, the match may be chance, so the names around it have to agree too. What the runs
# then show decides what is linked.

# These words say where a value stands, and nothing of what it is.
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
    """The values of a run that learns links. Whatever a reply has changed is sent on in its new form."""

    def __init__(
        self,
        placeholders: Sequence[Placeholder],
        known: Mapping[str, str],
        changed: Sequence[AlignedWord],
        told: Sequence[str],
    ) -> None:
        """`changed` are the words of earlier replies that differ in this run, and `told` all their texts."""
        super().__init__(placeholders, known)
        self._changed, self._told = list(changed), list(told)
        # The words of what is being sent that were copied from a reply.
        self._copied = set[str]()

    def __bool__(self) -> bool:
        return True

    def expected(self, recorded: Json, live: Json = ABSENT, lead: Words = ()) -> Json:
        if live is ABSENT:
            self._copied = {
                word for text in strings_in(recorded) if self._was_told(text) for word in tokens(text)
            }
        else:
            self._told += strings_in(recorded)
        return super().expected(recorded, live, lead)

    def trial(self) -> Self:
        other = super().trial()
        other._changed, other._told = list(self._changed), list(self._told)
        return other

    def _was_told(self, text: str) -> bool:
        """Says whether a reply held this whole id, such as `INV/2027/0128`. A bare number never counts."""
        return len(text.split()) == 1 and not is_numeric(text) and any(text in told for told in self._told)

    def _lists_vary(self, name: str) -> bool:
        return True

    def _entries_vary(self, choices: Sequence[object]) -> bool:
        return True

    def _filled(self, word: AlignedWord) -> str:
        if self.at(word) or word.lead in _NEVER_GIVEN:
            return super()._filled(word)
        if word.now is None:
            earlier = (given for given in self._changed if given.was == word.was)
            return next(
                (given.now for given in earlier if given.now and self._goes_to(given, word)), word.was
            )
        if word.now != word.was:
            self._changed.append(word)
        return word.now if may_vary(word.was) and may_vary(word.now) else word.was

    def _goes_to(self, given: AlignedWord, sent: AlignedWord) -> bool:
        """Says whether a word that is sent was probably copied from an equal word of an earlier reply."""
        if is_distinctive(sent.was) or sent.was in self._copied:
            return True
        ours, theirs = set(topic(sent)), set(topic(given))
        if not may_vary(sent.was) or is_time(sent.was) or ours & _QUANTITIES:
            return False
        is_an_id = bool(sent.lead) and sent.lead[-1].lower().endswith(_NAMES_AN_ID)
        return bool(ours & theirs) or (is_an_id and not (ours and theirs))


def topic(word: AlignedWord) -> list[str]:
    """Returns what a word is about: `order` for `orderId: 7` and `Order #7`, and nothing for `Paid 7`."""
    for earlier in word.lead[::-1][: word.reach]:
        if earlier.lower() in _PREPOSITIONS or re.search(r"\d", earlier):
            break
        parts = map(str.lower, re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", earlier))
        if nouns := [part for part in parts if part not in _GENERIC and not _PARTICIPLE.fullmatch(part)]:
            return [re.sub(r"(?<!s)s$", "", noun) for noun in nouns]
    return []


def strings_in(value: Json) -> Iterator[str]:
    """Yields each string inside a JSON value."""
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from strings_in(item)
    elif isinstance(value, str):
        yield value


# The links that are known.

# A placeholder's name and recorded value. Two conversations that both have them are linked.
Link: TypeAlias = tuple[str, str]


def in_order_made(conversations: Sequence[Conversation]) -> list[Conversation]:
    return sorted(conversations, key=lambda conversation: conversation.rounds[0].frames[0].at)


def links_of(conversation: Conversation) -> dict[Link, Placeholder]:
    """Returns the placeholders through which a conversation can be linked to others."""
    return {
        (placeholder.name, placeholder.was): placeholder
        for placeholder in conversation.varies
        if placeholder.shape != CHOICES
    }


def sources_of(conversations: Sequence[Conversation]) -> dict[Link, Conversation]:
    """Returns, for each link that several conversations share, the first of them, which gives its value."""
    holders: dict[Link, list[Conversation]] = {}
    for conversation in in_order_made(conversations):
        for link in links_of(conversation):
            holders.setdefault(link, []).append(conversation)
    return {link: found[0] for link, found in holders.items() if found[1:]}


def linked_values(original: Conversation, replay: Conversation) -> Values:
    """Returns the values that the original's linked placeholders had when this replay of it began."""
    return Values(original.varies, {placeholder.name: placeholder.was for placeholder in replay.varies})


@dataclass(frozen=True)
class _Given:
    """The value that a link has in this replay, with the id of the conversation that gave it."""

    by: str
    value: str
    # A value in a result wins over one that another branch only asked about.
    in_result: bool


class Links:
    """The linked values that the calls of one file have given so far, in one replay of that file."""

    def __init__(self, *, guessing: bool = False, accepting: bool = False) -> None:
        """`guessing` is for the runs that learn links, and `accepting` for those that update a recording.

        With either, a branch that differs still hands its values on.
        """
        self._guessing, self._lenient = guessing, guessing or accepting
        self._given: dict[Link, _Given] = {}
        self._failed: dict[Link, Conversation] = {}
        self._seen: dict[str, list[AlignedWord]] = {}
        self._told: dict[str, list[str]] = {}

    def inherited(self, conversation: Conversation) -> tuple[Placeholder, ...]:
        """Returns the conversation's placeholders that earlier calls have filled, with their new values."""
        return tuple(
            replace(placeholder, was=given.value)
            for link, placeholder in links_of(conversation).items()
            if (given := self._given.get(link)) and given.by != conversation.id
        )

    def values(self, conversation: Conversation) -> Values:
        """Returns the values with which a branch of this conversation starts.

        Each branch needs its own, as it runs the tool again.
        """
        known = {placeholder.name: placeholder.was for placeholder in self.inherited(conversation)}
        if not self._guessing:
            return Values(conversation.varies, known)
        seen = [word for by, words in self._seen.items() if by != conversation.id for word in words]
        told = [text for by, texts in self._told.items() if by != conversation.id for text in texts]
        return Guesses(conversation.varies, known, seen, told)

    def obstacle(self, conversation: Conversation) -> str:
        """Says which earlier call failed to give a value that this one needs. Empty when it can run."""
        for link, placeholder in links_of(conversation).items():
            source = self._failed.get(link)
            if not source or source.id == conversation.id or link in self._given:
                continue
            # A short value may be in a list by chance.
            if placeholder.after or not _is_only_offered(link[1], source, conversation):
                return f"blocked by “{clip(source.name, 60)}”, which gives {link[0]} and did not pass"
        return ""

    def take(self, result: Replayed) -> None:
        """Notes the values that a replayed branch gave, or that it failed to give."""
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
            # Results come first, as a value in a result wins over one in a question.
            parts = [part for row in reversed(comparison.rows) if not row.is_sent for part in row.parts]
            self._told.setdefault(conversation.id, []).extend(strings_in([part.recorded for part in parts]))
            changed = (
                word
                for part in parts
                for word in comparison.aligned_words(part)
                if word.now not in (None, word.was)
            )
            self._seen.setdefault(conversation.id, []).extend(changed)


def _holds(result: Replayed, text: str) -> bool:
    return any(text in frame.text for round in result.original.rounds for frame in round.frames)


def _is_only_offered(text: str, *conversations: Conversation) -> bool:
    """Says whether each conversation has the text in a list of choices, as with a catalogue.

    Then none of them makes that value, and none depends on another for it.
    """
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
