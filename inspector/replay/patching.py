"""Writes what a replay saw into the recorded rounds, and leaves their times, ids and state as they were."""

from collections.abc import Sequence
from dataclasses import replace

from inspector.answers.varying.values import Values
from inspector.protocol.frames import is_response
from inspector.protocol.model import AnswersEdit, Branch, Frame, Round
from inspector.protocol.reading import outcome
from inspector.protocol.wire.jsontext import ABSENT, Json, as_object, dump, same
from inspector.replay.verdicts import Replayed

_STATE = "requestState"


def patched(result: Replayed, live: Branch, values: Values) -> list[Round] | None:
    """The branch's rounds; those that need no change are the same objects. None if they do not line up."""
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
    keeps = [all(outcome(each).state is not ABSENT for each in pair) for pair in pairs]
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
    """With the recording's values for those that vary, so that its placeholders and links still hold."""

    def back(frame: Frame, recorded: Sequence[Frame]) -> Frame:
        if not (values and (payload := _payload(frame))):
            return frame
        alike = next((each.message for each in recorded if _outline(each) == _outline(frame)), {})
        return _with(
            frame, frame.message | {payload: _back(frame.message[payload], alike.get(payload), values)}
        )

    earlier = dict(enumerate(beside[: len(rounds) - 1])) | {len(rounds) - 1: each for each in beside[-1:]}
    return [
        replace(
            round,
            frames=tuple(back(frame, earlier[at].frames if at in earlier else ()) for frame in round.frames),
        )
        for at, round in enumerate(rounds)
    ]


def _lines_up(old: Round, new: Round) -> bool:
    if outcome(old).task or outcome(new).task or old.edit(AnswersEdit) != new.edit(AnswersEdit):
        return False
    outlines = [[_outline(frame) for frame in round.frames if _counts(frame)] for round in (old, new)]
    edits = [[type(edit) for edit in round.edits] for round in (old, new)]
    ends = [bool(outcome(round).reply or outcome(round).asks) for round in (old, new)]
    return outlines[0] == outlines[1] and edits[0] == edits[1] and all(ends)


def _counts(frame: Frame) -> bool:
    return "id" in frame.message or bool(frame.failure)


def _outline(frame: Frame) -> tuple[str, Json]:
    return frame.sender, frame.failure or frame.message.get("method")


def _payload(frame: Frame) -> str:
    return next((name for name in ("params", "result", "error") if name in frame.message), "")


def _patched(old: Round, new: Round, sender: str, keeps_state: bool, values: Values) -> Round:
    theirs = iter(frame for frame in new.frames if _counts(frame))
    beside = [(frame, next(theirs) if _counts(frame) else None) for frame in old.frames]
    frames = tuple(
        _patched_frame(frame, live, keeps_state, values) if live and frame.sender == sender else frame
        for frame, live in beside
    )
    return old if frames == old.frames else replace(old, frames=frames)


def _patched_frame(old: Frame, new: Frame, keeps_state: bool, values: Values) -> Frame:
    was, name = old.message.get(_payload(old)), _payload(new)
    if not name:
        return old
    now = _back(new.message[name], was, values)
    if isinstance(now, dict) and name == _payload(old):
        kept = ("_meta", "elicitationId", *([_STATE] if keeps_state else ()))
        now = {key: as_object(was).get(key, value) if key in kept else value for key, value in now.items()}
    if name == _payload(old) and same(now, was):
        return old
    message = {(name if key == _payload(old) else key): value for key, value in old.message.items()} | {
        name: now
    }
    refused = is_response(new.message) and old.http and new.http and old.http.status != new.http.status
    return _with(replace(old, http=new.http) if refused else old, message)


def _back(live: Json, recorded: Json, values: Values) -> Json:
    """State is opaque, so it stays whole."""
    back = values.as_recorded(live, recorded)
    return back | {_STATE: live[_STATE]} if _STATE in as_object(live) else back


def _with(frame: Frame, message: Json) -> Frame:
    return frame if same(message, frame.message) else replace(frame, body=dump(message).encode())
