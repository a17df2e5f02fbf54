"""Pairs the branches of two recordings, and compares each pair."""

from collections.abc import Callable, Hashable, Sequence

from inspector.answers.matching import recorded_asks
from inspector.protocol.model import Branch, Conversation
from inspector.protocol.reading import call_of
from inspector.protocol.summary import branch_label
from inspector.protocol.wire.jsontext import ABSENT, dump
from inspector.replay.comparison import Comparison, Difference, Row, Side, compare_branches


def compare(
    before: Sequence[Conversation], after: Sequence[Conversation], ignored: Sequence[str] = ()
) -> list[Comparison]:
    """Returns a comparison for each pair of branches, in the earlier recording's order.

    A branch that has no counterpart counts as a difference.
    """
    earlier, later = (
        [branch for conversation in side for branch in conversation.branches()] for side in (before, after)
    )
    partners: dict[Branch, Branch] = {}
    for of_earlier, of_later in _WAYS_TO_PAIR:
        taken, waiting = set(partners.values()), dict[Hashable, list[Branch]]()
        for new in reversed(later):
            if new not in taken:
                waiting.setdefault(of_later(new), []).append(new)
        for old in earlier:
            if old not in partners and (alike := waiting.get(of_earlier(old))):
                partners[old] = alike.pop()
    taken = set(partners.values())
    return [
        *(
            compare_branches(old, partners[old], ignored) if old in partners else _unpaired(old, None)
            for old in earlier
        ),
        *(_unpaired(None, new) for new in later if new not in taken),
    ]


def _target(branch: Branch) -> Hashable:
    call = call_of(branch.conversation, branch.rounds[0])
    return call.method, call.target


def what_was_sent(branch: Branch) -> Hashable:
    """Returns a key that is equal for branches with the same call, answers and kinds of edit."""
    answers = (
        recorded.response for recorded in recorded_asks(branch.rounds) if recorded.response is not ABSENT
    )
    edits = (type(edit).__name__ for round in branch.rounds for edit in round.edits)
    arguments = call_of(branch.conversation, branch.rounds[0]).arguments or {}
    return _target(branch), dump(arguments), tuple(map(dump, answers)), tuple(edits)


# Each way has a key for the earlier branch and one for the later. The surest comes first: a replay of that
# very branch, the same input, the same target, and at last the order alone.
_WAYS_TO_PAIR: tuple[tuple[Callable[[Branch], Hashable], Callable[[Branch], Hashable]], ...] = (
    (lambda old: old.leaf.id, lambda new: (replays := new.rounds[0].replays) and replays.leaf_id),
    (what_was_sent, what_was_sent),
    (_target, _target),
    (lambda _: None, lambda _: None),
)


def _unpaired(before: Branch | None, after: Branch | None) -> Comparison:
    """Returns the comparison for a branch that only one of the recordings has."""
    old, new = (Side(1, branch_label(branch)) if branch else None for branch in (before, after))
    sentence = f"a branch is only in the {'first' if before else 'second'}"
    difference = Difference(sentence, 1, "", old.text if old else ABSENT, new.text if new else ABSENT)
    return Comparison(before, after, (Row("call", old, new, (difference,)),))
