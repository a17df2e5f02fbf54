"""Accepts what a replay saw as the new recording."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import groupby, zip_longest

from inspector.answers.matching import recorded_asks
from inspector.answers.varying.values import Values
from inspector.protocol.catalog import catalog
from inspector.protocol.diff import changes
from inspector.protocol.endings import ending
from inspector.protocol.model import Branch, Conversation, Round, new_id
from inspector.protocol.reading import call_of, outcome
from inspector.protocol.summary import branches_in_order
from inspector.protocol.wire.jsontext import Json
from inspector.replay.learning import with_new_leads
from inspector.replay.patching import in_recorded_words, patched
from inspector.replay.verdicts import Replayed, ends_in_crash
from inspector.secrets.marks import behind_marks, marks_in


def can_be_accepted(result: Replayed) -> bool:
    """Says whether an update may write this result: it differs, ran to its end, and did not crash."""
    crashes = result.live is not None and ends_in_crash(result.live)
    return result.status == "differs" and not result.verdict.capped and not crashes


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
    """Only branches that ran to their end and differ are changed: if it can be done, in place."""
    passed = {round.id for each in results if each.status == "passed" for round in each.original.rounds}
    replaced: dict[str, Branch] = {}
    conversation = original
    for result in filter(can_be_accepted, results):
        if (live := result.live) is None:
            continue
        values = result.comparison.values if result.comparison else Values()
        if result.comparison:
            conversation = replace(
                conversation, varies=with_new_leads(conversation.varies, result.comparison)
            )
        rounds = patched(result, live, values)
        if rounds and _spares_other_branches(result.original, rounds, passed):
            conversation = _with_definition(
                _with_rounds(conversation, result.original, rounds), result.original, live
            )
        else:
            replaced[result.original.leaf.id] = _in_place_of(result.original, live, values)
    return _with_branches(conversation, replaced) if replaced else conversation


def _spares_other_branches(recorded: Branch, rounds: Sequence[Round], passed: set[str]) -> bool:
    """A round that other branches share may change only if they can still go on from it, and none passed."""
    conversation, changed = recorded.conversation, False
    for old, new in zip_longest(recorded.rounds, rounds[: len(recorded.rounds)]):
        if old is not new and old.id in passed:
            return False
        changed |= new is None or [ask.key for ask in outcome(old).asks] != [
            ask.key for ask in outcome(new).asks
        ]
        if changed and len(conversation.children(old.id)) > 1:
            return False
    return True


def _with_rounds(conversation: Conversation, recorded: Branch, rounds: Sequence[Round]) -> Conversation:
    changed = {new.id: new for old, new in zip(recorded.rounds, rounds, strict=False) if old is not new}
    gone = {round.id for round in recorded.rounds[len(rounds) :]}
    added = [replace(round, conversation_id=conversation.id) for round in rounds[len(recorded.rounds) :]]
    kept = (changed.get(round.id, round) for round in conversation.rounds if round.id not in gone)
    return replace(conversation, rounds=(*kept, *added))


def _with_definition(conversation: Conversation, recorded: Branch, live: Branch) -> Conversation:
    call = call_of(recorded.conversation, recorded.rounds[0])
    if catalog(recorded.connection).entry_for(call) == catalog(live.connection).entry_for(call):
        return conversation
    renewed = replace(live.connection, id=recorded.connection.id)
    return replace(
        conversation,
        connections=tuple(renewed if each.id == renewed.id else each for each in conversation.connections),
    )


def _in_place_of(recorded: Branch, live: Branch, values: Values) -> Branch:
    """It begins when the recorded one did, so that its call keeps its turn in a scenario."""
    shift = recorded.rounds[0].frames[0].at - live.rounds[0].frames[0].at
    rounds = (
        replace(round, frames=tuple(replace(frame, at=frame.at + shift) for frame in round.frames))
        for round in in_recorded_words(live.rounds, values, recorded.rounds)
    )
    return Branch(live.conversation, tuple(rounds))


def _with_branches(original: Conversation, live: dict[str, Branch]) -> Conversation:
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
