"""Learns what varies without a replay, from branches of one conversation that sent the same."""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import replace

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
from inspector.answers.varying.spots import Spot, Words
from inspector.protocol.model import Branch, Conversation, Placeholder
from inspector.protocol.reading import sent
from inspector.protocol.wire.jsontext import dump
from inspector.replay.comparison import compare_branches
from inspector.replay.learning import placeholder_for
from inspector.replay.pairing import what_was_sent

# Beyond this, looking at every word would take longer than the check did.
MOST_BYTES = 5_000_000


def with_what_varies(conversation: Conversation) -> Conversation:
    """Where two such branches differ in an id, a number or a time, its like varies in every branch."""
    if sum(len(frame.body) for round in conversation.rounds for frame in round.frames) > MOST_BYTES:
        return conversation
    branches = conversation.branches()
    repeated = [spot for pair in _repeated(branches) for spot in _words(*pair)[0] if may_vary(spot.was)]
    changed = [spot for spot in repeated if spot.now != spot.was and may_vary(spot.now or "")]
    changed += (spot for pair in _on_other_records(branches) for spot in _new_ids(*pair))
    steady = [spot for spot in repeated if spot.now == spot.was]
    kinds = _kinds(changed, steady)
    steady_ids = {spot.was for spot in steady if is_distinctive(spot.was)} - {spot.was for spot in changed}
    varies = {(each.was, each.after): each for each in conversation.varies}
    for branch in branches:
        told, given = _words(branch, branch)
        own, at = {spot.was for spot in given}, branch.leaf.frames[-1].at
        for spot in (each for each in told if not each.is_error_code):
            like = (kind for kind in kinds if spot.was not in steady_ids and _is_of_kind(spot, *kind))
            lead, shape = next(like, ((), ""))
            if not shape and (is_about if is_time(spot.was) else is_stamped)(spot.was, at):
                shape = shape_of([spot.was])
            words = spot.lead[-max(len(lead), 1) :]
            after = (" ".join(words),) if words and not is_distinctive(spot.was) else ()
            if shape and (spot.was, after) not in varies and not (spot.was in own and not after):
                name = placeholder_for(spot, (), varies.values()).name
                varies[spot.was, after] = Placeholder(name, spot.was, shape, after)
    return replace(conversation, varies=tuple(varies.values()))


def _repeated(branches: list[Branch]) -> Iterator[tuple[Branch, Branch]]:
    first: dict[Hashable, Branch] = {}
    for branch in (each for each in branches if not any(round.edits for round in each.rounds)):
        # Another client may rightly get another reply.
        client = branch.connection.revision, dump(branch.connection.capabilities)
        if (earlier := first.setdefault((client, what_was_sent(branch)), branch)) is not branch:
            yield earlier, branch


def _on_other_records(branches: list[Branch]) -> Iterator[tuple[Branch, Branch]]:
    """Pairs branches that differ only in their arguments, as those do of a tool that uses its records up."""
    first: dict[str, Branch] = {}
    for branch in (branch for branch in branches if not any(round.edits for round in branch.rounds)):
        answers = [sent(round).responses or None for round in branch.rounds]
        earlier = first.setdefault(dump([branch.connection.revision, answers]), branch)
        if len(answers) > 1 and what_was_sent(earlier) != what_was_sent(branch):
            yield earlier, branch


def _new_ids(first: Branch, second: Branch) -> Iterator[Spot]:
    """Gives the ids that only the endings of two such branches have. Amounts may be the records' own."""
    before = "".join(frame.text for round in first.rounds[:-1] for frame in round.frames)
    for spot in _words(first, second)[0]:
        if (
            spot.now != spot.was
            and spot.was not in before
            and all(map(is_distinctive, (spot.was, spot.now or "")))
        ):
            yield spot


def _kinds(changed: Sequence[Spot], steady: Sequence[Spot]) -> dict[tuple[Words, str], None]:
    """Each shape, after the fewest words that tell it from what stayed: a balance's amount from a price's."""
    places = {_place(spot) for spot in steady} - {_place(spot) for spot in changed}
    taken = {ending for place in places for ending in _endings(place)}
    kinds: dict[tuple[Words, str], None] = {}
    for spot in changed:
        place, shape = _place(spot), shape_of([spot.was, spot.now or ""])
        # A clock that stayed may only have been slow.
        free = (ending for ending in _endings(place) if is_clock(shape) or ending not in taken)
        kinds[next(free, place), shape] = None
    return kinds


def _place(spot: Spot) -> Words:
    return tuple("#" if may_vary(word) else word for word in spot.lead)


def _endings(place: Words) -> Iterator[Words]:
    return (place[-count:] for count in range(1, len(place) + 1))


def _words(first: Branch, second: Branch) -> tuple[list[Spot], list[Spot]]:
    """Those of the server, and those of the client."""
    comparison = compare_branches(first, second)
    told, given = (
        [
            spot
            for row in comparison.rows
            if row.is_sent is side
            for part in row.parts
            for spot in comparison.spots(part)
        ]
        for side in (False, True)
    )
    return told, given


def _is_of_kind(spot: Spot, lead: Words, shape: str) -> bool:
    # Hex may have no digit by chance.
    if not (fits(shape, spot.was) and (may_vary(spot.was) or "hex " in shape)):
        return False
    is_unmistakable = shape == "uuid" or (is_distinctive(spot.was) and "{" in shape)
    return is_unmistakable or _place(spot)[-max(len(lead), 1) :] == lead
