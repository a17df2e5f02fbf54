"""Accepts what a replay saw as the new recording."""

from collections.abc import Sequence
from dataclasses import replace

from inspector.model import Branch, Conversation, Round
from inspector.replaying.replay import Replayed


def can_be_accepted(result: Replayed) -> bool:
    return result.status == "differs" and not result.capped


def updated(original: Conversation, results: Sequence[Replayed]) -> Conversation:
    """Only branches that ran to their end and differ are replaced, so a review shows just those."""
    live = {each.original.leaf.id: each.live for each in results if can_be_accepted(each) and each.live}
    branches: list[Branch] = [live.get(branch.leaf.id, branch) for branch in original.branches()]
    kept = {round.id for branch in branches if branch.conversation is original for round in branch.rounds}
    rounds: list[Round] = [round for round in original.rounds if round.id in kept]
    for branch in live.values():
        rounds += [replace(round, conversation_id=original.id, replays="") for round in branch.rounds]
    connections = {each.id: each for branch in branches for each in branch.conversation.connections}
    return replace(original, rounds=tuple(rounds), connections=tuple(connections.values()))
