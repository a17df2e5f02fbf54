"""Learns what varies without a replay, from branches of one conversation that sent the same."""

from collections.abc import Hashable, Iterator
from dataclasses import replace

from inspector.answers.varying.shapes import fits, is_distinctive, is_error_code, is_time, may_vary, shape_of
from inspector.answers.varying.spots import Spot
from inspector.protocol.model import Branch, Conversation, Placeholder
from inspector.protocol.wire.jsontext import dump
from inspector.replay.comparison import compare_branches
from inspector.replay.learning import is_about, placeholder_for
from inspector.replay.pairing import what_was_sent

# Beyond this, looking at every word would take longer than the check did.
_MOST_BYTES = 5_000_000


def with_what_varies(conversation: Conversation) -> Conversation:
    """Where two such branches differ in an id, a number or a time, its like varies in every branch."""
    if sum(len(frame.body) for round in conversation.rounds for frame in round.frames) > _MOST_BYTES:
        return conversation
    branches = conversation.branches()
    kinds = dict.fromkeys(kind for first, second in _repeated(branches) for kind in _changes(first, second))
    varies = {(each.was, each.after): each for each in conversation.varies}
    for branch in branches:
        told, sent = _words(branch, branch)
        own, at = {spot.was for spot in sent}, branch.leaf.frames[-1].at
        for spot in (each for each in told if not is_error_code(each.was)):
            shape = next((shape for lead, shape in kinds if _is_of_kind(spot, lead, shape)), "")
            if not shape and is_time(spot.was) and is_about(spot.was, at):
                shape = "time"
            after = () if is_distinctive(spot.was) else spot.lead[-1:]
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


def _changes(first: Branch, second: Branch) -> Iterator[tuple[tuple[str, ...], str]]:
    for spot in _words(first, second)[0]:
        if spot.now and spot.now != spot.was and may_vary(spot.was) and may_vary(spot.now):
            yield spot.lead[-1:], shape_of([spot.was, spot.now])


def _words(first: Branch, second: Branch) -> tuple[list[Spot], list[Spot]]:
    """Those of the server, and those of the client."""
    comparison = compare_branches(first, second)
    told, sent = (
        [
            spot
            for row in comparison.rows
            if row.is_sent is side
            for part in row.parts
            for spot in comparison.spots(part)
        ]
        for side in (False, True)
    )
    return told, sent


def _is_of_kind(spot: Spot, lead: tuple[str, ...], shape: str) -> bool:
    is_unmistakable = shape == "uuid" or (is_distinctive(spot.was) and "{" in shape)
    return fits(shape, spot.was) and may_vary(spot.was) and (is_unmistakable or spot.lead[-1:] == lead)
