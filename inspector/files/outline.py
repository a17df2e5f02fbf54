"""A conversation's tree in reading order, for the formats that people read."""

from collections.abc import Iterator
from dataclasses import dataclass

from inspector.protocol.model import Conversation, Round
from inspector.protocol.summary import branch_numbers


@dataclass(frozen=True)
class Step:
    """A round at its place in the outline."""

    round: Round
    # Counted from the first round of its branch.
    number: int
    branch: int
    # The branch of its parent, which differs where a new one begins; 0 for a first round.
    parent_branch: int


def outline(conversation: Conversation) -> Iterator[Step]:
    """Each round once: a branch to its end, then the next from where it forks."""
    pending = [(root, 1, 0) for root in reversed(conversation.children(None))]
    numbers = branch_numbers(conversation)
    while pending:
        round, number, parent_branch = pending.pop()
        branch = numbers[round.id]
        yield Step(round, number, branch, parent_branch)
        children = conversation.children(round.id)
        pending += [(child, number + 1, branch) for child in reversed(children)]
