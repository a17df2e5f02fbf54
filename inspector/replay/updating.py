"""Accepts what a replay saw as the new recording."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import groupby

from inspector.answers.matching import recorded_asks
from inspector.protocol.diff import changes
from inspector.protocol.endings import ending
from inspector.protocol.model import Branch, Conversation, Round, new_id
from inspector.protocol.summary import branches_in_order
from inspector.protocol.wire.jsontext import Json
from inspector.replay.verdicts import Replayed
from inspector.secrets.marks import behind_marks, marks_in


def can_be_accepted(result: Replayed) -> bool:
    return result.status == "differs" and not result.verdict.capped


def hidden_before(result: Replayed) -> tuple[set[str], set[str]]:
    """The labels of the recording's marks, and the live values in their places. Both must stay hidden."""
    labels, values = set[str](), set[str]()
    recorded = [frame for round in result.original.rounds for frame in round.frames]
    labels.update(label for frame in recorded for label in marks_in(frame.text))
    if result.live:
        found = changes(
            _said(result.original, result.live), _said(result.live, result.original), open_text=True
        )
        values.update(text for each in found for text in behind_marks(each.before, each.after))
    return labels, values


def _said(branch: Branch, beside: Branch) -> Json:
    return [ending(branch, beside).value, [each.essence for each in recorded_asks(branch.rounds)]]


def updated(original: Conversation, results: Sequence[Replayed]) -> Conversation:
    """Only branches that ran to their end and differ are replaced, so a review shows just those."""
    live = {each.original.leaf.id: each.live for each in results if can_be_accepted(each) and each.live}
    branches = [live.get(branch.leaf.id, branch) for branch in branches_in_order(original)]
    rounds: list[Round] = []
    for kept, run in groupby(branches, lambda branch: branch.conversation is original):
        theirs = [round for branch in run for round in branch.rounds]
        if kept:
            rounds += _own_tree(original, set(theirs), {round.id for round in rounds})
        else:
            rounds += [replace(round, conversation_id=original.id, replays=None) for round in theirs]
    connections = {each.id: each for branch in branches for each in branch.conversation.connections}
    return replace(original, rounds=tuple(rounds), connections=tuple(connections.values()))


def _own_tree(original: Conversation, wanted: set[Round], taken: set[str]) -> list[Round]:
    """Rounds shared across a replaced branch are copied, so that every branch keeps its number."""
    ids: dict[str | None, str] = {each.id: new_id() if each.id in taken else each.id for each in wanted}
    rounds = (each for each in original.rounds if each in wanted)
    return [replace(each, id=ids[each.id], parent_id=ids.get(each.parent_id)) for each in rounds]
