"""Learns what varies without a replay, from branches of one conversation that sent the same."""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import replace

from inspector.answers.varying.alignment import AlignedWord, Words
from inspector.answers.varying.shapes import (
    fits,
    is_about,
    is_clock,
    is_distinctive,
    is_stamped,
    is_time,
    may_vary,
    shape_of,
)
from inspector.protocol.model import Branch, Conversation, Placeholder
from inspector.protocol.reading import sent
from inspector.protocol.wire.jsontext import dump
from inspector.replay.comparison import compare_branches
from inspector.replay.learning import placeholder_for
from inspector.replay.pairing import what_was_sent

# Beyond this, looking at every word would take longer than the check did.
MOST_BYTES = 5_000_000


def with_what_varies(conversation: Conversation) -> Conversation:
    """Returns the conversation with placeholders for the ids, numbers and times that vary in it.

    Where two branches sent the same and got different words back, each word of that shape and place becomes a
    placeholder, in every branch. So does a date or time that tells when its branch ran.
    """
    if sum(len(frame.body) for round in conversation.rounds for frame in round.frames) > MOST_BYTES:
        return conversation
    branches = conversation.branches()
    repeated = [word for pair in _repeated(branches) for word in _words(*pair)[0] if may_vary(word.was)]
    changed = [word for word in repeated if word.now != word.was and may_vary(word.now or "")]
    changed += (word for pair in _on_other_records(branches) for word in _new_ids(*pair))
    steady = [word for word in repeated if word.now == word.was]
    kinds = _kinds(changed, steady)
    steady_ids = {word.was for word in steady if is_distinctive(word.was)} - {word.was for word in changed}
    varies = {(placeholder.was, placeholder.after): placeholder for placeholder in conversation.varies}
    for branch in branches:
        told, given = _words(branch, branch)
        own, at = {word.was for word in given}, branch.leaf.frames[-1].at
        for word in (word for word in told if not word.is_error_code):
            like = (kind for kind in kinds if word.was not in steady_ids and _is_of_kind(word, *kind))
            lead, shape = next(like, ((), ""))
            if not shape and (is_about if is_time(word.was) else is_stamped)(word.was, at):
                shape = shape_of([word.was])
            words = word.lead[-max(len(lead), 1) :]
            after = (" ".join(words),) if words and not is_distinctive(word.was) else ()
            if shape and (word.was, after) not in varies and not (word.was in own and not after):
                name = placeholder_for(word, (), varies.values()).name
                varies[word.was, after] = Placeholder(name, word.was, shape, after)
    return replace(conversation, varies=tuple(varies.values()))


def _repeated(branches: list[Branch]) -> Iterator[tuple[Branch, Branch]]:
    """Pairs each unedited branch with the first one in which the same client sent the same."""
    first: dict[Hashable, Branch] = {}
    for branch in (branch for branch in branches if not any(round.edits for round in branch.rounds)):
        # Another client may rightly get another reply.
        client = branch.connection.revision, dump(branch.connection.capabilities)
        if (earlier := first.setdefault((client, what_was_sent(branch)), branch)) is not branch:
            yield earlier, branch


def _on_other_records(branches: list[Branch]) -> Iterator[tuple[Branch, Branch]]:
    """Pairs branches that have the same answers and other arguments.

    A tool that uses its records up is never called twice with the same arguments, so only such pairs show
    what varies.
    """
    first: dict[str, Branch] = {}
    for branch in (branch for branch in branches if not any(round.edits for round in branch.rounds)):
        answers = [sent(round).responses or None for round in branch.rounds]
        earlier = first.setdefault(dump([branch.connection.revision, answers]), branch)
        if len(answers) > 1 and what_was_sent(earlier) != what_was_sent(branch):
            yield earlier, branch


def _new_ids(first: Branch, second: Branch) -> Iterator[AlignedWord]:
    """Yields the ids that differ between two such branches and first appear in the last round.

    Amounts are left out, as they may belong to the records.
    """
    before = "".join(frame.text for round in first.rounds[:-1] for frame in round.frames)
    for word in _words(first, second)[0]:
        if (
            word.now != word.was
            and word.was not in before
            and all(map(is_distinctive, (word.was, word.now or "")))
        ):
            yield word


def _kinds(changed: Sequence[AlignedWord], steady: Sequence[AlignedWord]) -> dict[tuple[Words, str], None]:
    """Returns each kind of varying word: the words that lead up to it, and its shape.

    The lead has the fewest words that tell it from what stayed the same, such as a balance's amount from a
    price's.
    """
    places = {_place(word) for word in steady} - {_place(word) for word in changed}
    taken = {ending for place in places for ending in _endings(place)}
    kinds: dict[tuple[Words, str], None] = {}
    for word in changed:
        place, shape = _place(word), shape_of([word.was, word.now or ""])
        # A time that stayed the same proves nothing, as the clock may not have moved yet.
        free = (ending for ending in _endings(place) if is_clock(shape) or ending not in taken)
        kinds[next(free, place), shape] = None
    return kinds


def _place(word: AlignedWord) -> Words:
    """Returns the words that lead up to a word, with `#` for each id and number among them."""
    return tuple("#" if may_vary(earlier) else earlier for earlier in word.lead)


def _endings(place: Words) -> Iterator[Words]:
    return (place[-count:] for count in range(1, len(place) + 1))


def _words(first: Branch, second: Branch) -> tuple[list[AlignedWord], list[AlignedWord]]:
    """Aligns two branches, and returns the words that the server sent and those that the client sent."""
    comparison = compare_branches(first, second)
    told, given = (
        [
            word
            for row in comparison.rows
            if row.is_sent is side
            for part in row.parts
            for word in comparison.aligned_words(part)
        ]
        for side in (False, True)
    )
    return told, given


def _is_of_kind(word: AlignedWord, lead: Words, shape: str) -> bool:
    """Says whether a word has this shape and follows this lead. An unmistakable id needs no lead."""
    # Hex may have no digit by chance.
    if not (fits(shape, word.was) and (may_vary(word.was) or "hex " in shape)):
        return False
    is_unmistakable = shape == "uuid" or (is_distinctive(word.was) and "{" in shape)
    return is_unmistakable or _place(word)[-max(len(lead), 1) :] == lead
