"""Carries values from one call of a scenario to the later ones."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TypeAlias

from inspector.answers.varying.choices import choices_in
from inspector.answers.varying.shapes import CHOICES
from inspector.answers.varying.spots import Spot
from inspector.answers.varying.values import Values
from inspector.protocol.model import Conversation, Placeholder
from inspector.protocol.reading import outcome
from inspector.protocol.summary import clip, reply_text
from inspector.replay.guessing import Guesses, texts_in
from inspector.replay.verdicts import Replayed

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
