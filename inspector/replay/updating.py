"""Accepts what a replay saw as the new recording."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import groupby, zip_longest

from inspector.answers.matching import recorded_asks
from inspector.answers.varying.values import Values
from inspector.protocol.catalog import catalog
from inspector.protocol.diff import changes
from inspector.protocol.essence import ending
from inspector.protocol.model import AnswersEdit, Branch, Conversation, Frame, Round, new_id
from inspector.protocol.reading import call_of, is_response, outcome
from inspector.protocol.summary import branches_in_order
from inspector.protocol.wire.jsontext import ABSENT, Json, as_object, dump, same
from inspector.replay.learning import with_new_leads
from inspector.replay.verdicts import Replayed, ends_in_crash
from inspector.secrets.marks import behind_marks, marks_in

# Patching recorded rounds in place, which leaves their times, ids and state as they were.

_STATE = "requestState"


def patched(result: Replayed, live: Branch, values: Values) -> list[Round] | None:
    """Returns the recorded rounds with what the replay saw written in, or None if they do not line up.

    A round that needs no change is returned as the same object.
    """
    recorded = result.original
    pairs = list(zip(recorded.rounds, live.rounds, strict=False))
    if recorded.connection.revision != live.connection.revision or not all(
        _lines_up(*pair) for pair in pairs
    ):
        return None
    added, same_length = live.rounds[len(pairs) :], len(recorded.rounds) == len(live.rounds)
    if added and recorded.connection.transport != live.connection.transport:
        return None
    # A round's state stays if the request that echoes it does.
    keeps = [all(outcome(round).state is not ABSENT for round in pair) for pair in pairs]
    keeps[-1] &= not added
    requests = [
        _patched(old, new, "client", at == 0 or keeps[at - 1], values) for at, (old, new) in enumerate(pairs)
    ]
    differing = {difference.round for difference in result.differences}
    rounds = []
    for at, (_, new) in enumerate(pairs):
        is_answered_anew = at + 1 < len(pairs) and requests[at + 1] is not pairs[at + 1][0]
        needed = not same_length or is_answered_anew or at + 1 in differing
        takes_changes = not same_length or at + 1 in differing
        round = _patched(requests[at], new, "server", keeps[at], values) if needed else requests[at]
        rounds.append(replace(round, observed=new.observed) if takes_changes and new.observed else round)
    for round in in_recorded_words(added, values):
        rounds.append(replace(round, parent_id=rounds[-1].id, connection_id=rounds[-1].connection_id))
    return rounds


def in_recorded_words(rounds: Sequence[Round], values: Values, beside: Sequence[Round] = ()) -> list[Round]:
    """Returns live rounds with the recorded word put back for each value that varies.

    The recording's placeholders and links then still hold. `beside` are the recorded rounds to align them
    with.
    """

    def back(frame: Frame, recorded: Sequence[Frame]) -> Frame:
        if not (values and (payload := _payload(frame))):
            return frame
        alike = next((other.message for other in recorded if _outline(other) == _outline(frame)), {})
        return _with_message(
            frame, frame.message | {payload: _as_recorded(frame.message[payload], alike.get(payload), values)}
        )

    earlier = dict(enumerate(beside[: len(rounds) - 1])) | {len(rounds) - 1: last for last in beside[-1:]}
    return [
        replace(
            round,
            frames=tuple(back(frame, earlier[at].frames if at in earlier else ()) for frame in round.frames),
        )
        for at, round in enumerate(rounds)
    ]


def _lines_up(old: Round, new: Round) -> bool:
    """Says whether two rounds have the same kinds of message and edit, so that one can patch the other."""
    if outcome(old).task or outcome(new).task or old.edit(AnswersEdit) != new.edit(AnswersEdit):
        return False
    outlines = [[_outline(frame) for frame in round.frames if _is_paired(frame)] for round in (old, new)]
    edits = [[type(edit) for edit in round.edits] for round in (old, new)]
    ends = [bool(outcome(round).reply or outcome(round).asks) for round in (old, new)]
    return outlines[0] == outlines[1] and edits[0] == edits[1] and all(ends)


def _is_paired(frame: Frame) -> bool:
    """Says whether a frame needs a counterpart in the other round. A notification does not."""
    return "id" in frame.message or bool(frame.failure)


def _outline(frame: Frame) -> tuple[str, Json]:
    return frame.sender, frame.failure or frame.message.get("method")


def _payload(frame: Frame) -> str:
    """Returns the name of the member that holds a message's content: params, result or error."""
    return next((name for name in ("params", "result", "error") if name in frame.message), "")


def _patched(old: Round, new: Round, sender: str, keeps_state: bool, values: Values) -> Round:
    """Returns the old round with the content of the new one in the frames of one sender."""
    theirs = iter(frame for frame in new.frames if _is_paired(frame))
    beside = [(frame, next(theirs) if _is_paired(frame) else None) for frame in old.frames]
    frames = tuple(
        _patched_frame(frame, live, keeps_state, values) if live and frame.sender == sender else frame
        for frame, live in beside
    )
    return old if frames == old.frames else replace(old, frames=frames)


def _patched_frame(old: Frame, new: Frame, keeps_state: bool, values: Values) -> Frame:
    """Returns the old frame with the content of the new one. It keeps its id and its `_meta`."""
    was, name = old.message.get(_payload(old)), _payload(new)
    if not name:
        return old
    now = _as_recorded(new.message[name], was, values)
    if isinstance(now, dict) and name == _payload(old):
        kept = ("_meta", "elicitationId", *([_STATE] if keeps_state else ()))
        now = {key: as_object(was).get(key, value) if key in kept else value for key, value in now.items()}
    if name == _payload(old) and same(now, was):
        return old
    message = {(name if key == _payload(old) else key): value for key, value in old.message.items()} | {
        name: now
    }
    refused = is_response(new.message) and old.http and new.http and old.http.status != new.http.status
    return _with_message(replace(old, http=new.http) if refused else old, message)


def _as_recorded(live: Json, recorded: Json, values: Values) -> Json:
    """Puts the recorded words back into a live value. State is opaque, so it is left as it is."""
    back = values.as_recorded(live, recorded)
    return back | {_STATE: live[_STATE]} if _STATE in as_object(live) else back


def _with_message(frame: Frame, message: Json) -> Frame:
    return frame if same(message, frame.message) else replace(frame, body=dump(message).encode())


# Updating a whole conversation.


def can_be_accepted(result: Replayed) -> bool:
    """Says whether an update may write this result: it differs, ran to its end, and did not crash."""
    crashes = result.live is not None and ends_in_crash(result.live)
    return result.status == "differs" and not result.verdict.capped and not crashes


def hidden_before(result: Replayed) -> tuple[set[str], set[str]]:
    """Returns the labels of the recording's marks, and the live values that stand in their places.

    Both must stay hidden in the updated recording.
    """
    labels, values = set[str](), set[str]()
    recorded = [frame for round in result.original.rounds for frame in round.frames]
    labels.update(label for frame in recorded for label in marks_in(frame.text))
    if result.live:
        found = changes(
            _said(result.original, result.live), _said(result.live, result.original), open_text=True
        )
        values.update(text for change in found for text in behind_marks(change.before, change.after))
    return labels, values


def _said(branch: Branch, beside: Branch) -> Json:
    return [ending(branch, beside).value, [recorded.essence for recorded in recorded_asks(branch.rounds)]]


def updated(original: Conversation, results: Sequence[Replayed]) -> Conversation:
    """Returns the conversation with the live version of each branch that can be accepted.

    A branch is patched in place where that is possible, and replaced otherwise.
    """
    passed = {round.id for result in results if result.status == "passed" for round in result.original.rounds}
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
    """Says whether a branch's rounds can be patched without harm to other branches.

    A shared round may change only if the other branches can still go on from it, and none of them passed.
    """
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
    """Takes over the live connection, if the definition of what was called has changed in its lists."""
    call = call_of(recorded.conversation, recorded.rounds[0])
    if catalog(recorded.connection).entry_for(call) == catalog(live.connection).entry_for(call):
        return conversation
    renewed = replace(live.connection, id=recorded.connection.id)
    return replace(
        conversation,
        connections=tuple(renewed if old.id == renewed.id else old for old in conversation.connections),
    )


def _in_place_of(recorded: Branch, live: Branch, values: Values) -> Branch:
    """Returns the live branch, made ready to replace the recorded one.

    Its times are shifted to begin when the recorded one did, so that its call keeps its turn in a scenario.
    """
    shift = recorded.rounds[0].frames[0].at - live.rounds[0].frames[0].at
    rounds = (
        replace(round, frames=tuple(replace(frame, at=frame.at + shift) for frame in round.frames))
        for round in in_recorded_words(live.rounds, values, recorded.rounds)
    )
    return Branch(live.conversation, tuple(rounds))


def _with_branches(original: Conversation, live: dict[str, Branch]) -> Conversation:
    """Returns the conversation with whole branches replaced. `live` is keyed by the recorded leaf's id."""
    branches = [live.get(branch.leaf.id, branch) for branch in branches_in_order(original)]
    rounds: list[Round] = []
    for kept, run in groupby(branches, lambda branch: branch.conversation is original):
        theirs = [round for branch in run for round in branch.rounds]
        if kept:
            rounds += _own_tree(original, set(theirs), {round.id for round in rounds})
        else:
            rounds += [replace(round, conversation_id=original.id, replays=None) for round in theirs]
    connections = {used.id: used for branch in branches for used in branch.conversation.connections}
    return replace(original, rounds=tuple(rounds), connections=tuple(connections.values()))


def _own_tree(original: Conversation, wanted: set[Round], taken: set[str]) -> list[Round]:
    """Returns the wanted rounds, with new ids for those whose ids are taken.

    A round that is shared across a replaced branch is thus copied, so that every branch keeps its number.
    """
    ids: dict[str | None, str] = {round.id: new_id() if round.id in taken else round.id for round in wanted}
    rounds = (round for round in original.rounds if round in wanted)
    return [replace(round, id=ids[round.id], parent_id=ids.get(round.parent_id)) for round in rounds]
