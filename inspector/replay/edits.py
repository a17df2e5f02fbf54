"""Makes a recorded round's deliberate edits again, to the live state."""

from collections.abc import Mapping
from dataclasses import replace
from typing import assert_never

from inspector.client.own_sessions import OwnSessions
from inspector.client.sealing import StateKey
from inspector.protocol.diff import applied, changes
from inspector.protocol.drafts import with_edit
from inspector.protocol.model import (
    AnswersEdit,
    ArgumentsEdit,
    Call,
    CapabilitiesEdit,
    Connection,
    Draft,
    Edit,
    HeadersEdit,
    PreconditionEdit,
    RawEdit,
    ReplyEdit,
    RevisionEdit,
    Round,
    ServerEdit,
    StateEdit,
)
from inspector.protocol.reading import outcome, sent
from inspector.protocol.state import decode, has_new_seal
from inspector.protocol.summary import edit_label
from inspector.protocol.wire.jsontext import ABSENT, Json, as_object, dump, parse, same
from inspector.secrets.marks import marks_in
from inspector.strings import shared_length


class CannotRepeatError(Exception):
    """The branch has to be skipped. It holds the reason."""


def with_edits_of(
    recorded: Round,
    parent: Round | None,
    was_on: Connection,
    draft: Draft,
    live: Connection,
    own_sessions: OwnSessions | None,
    earlier: Mapping[str, Json],
    key: StateKey,
) -> Draft:
    """`earlier` takes the recorded states so far, as JSON text, to the live ones."""
    issued, issued_now = (outcome(each).state if each else ABSENT for each in (parent, draft.parent))
    for edit in recorded.edits:
        if reason := _obstacle(edit, draft, was_on, live, own_sessions):
            raise CannotRepeatError(f"Its edit ({edit_label(edit)}) cannot be made again: {reason}.")
        match edit:
            case ArgumentsEdit(params):
                if parent and _changes_a_secret(sent(parent).call, sent(recorded).call):
                    raise CannotRepeatError("The argument that it changes is redacted.")
                draft = replace(draft, call=Call(draft.call.method, draft.call.params | params))
            case AnswersEdit():
                asked = _keys_asked(parent)
                added = {
                    key: each for key, each in as_object(sent(recorded).responses).items() if key not in asked
                }
                draft = replace(draft, responses=added | as_object(draft.responses)) if added else draft
            case StateEdit(state):
                edit = StateEdit(_live_state(issued, state, issued_now, earlier, key))
            case RawEdit(text):
                if _keys_asked(parent) != _keys_asked(draft.parent):
                    raise CannotRepeatError(
                        "Its raw message was written for other keys than the server now uses."
                    )
                edit = RawEdit(_edited_message(text, issued, issued_now, key))
        draft = with_edit(draft, edit)
    return draft


def _changes_a_secret(before: Call, after: Call) -> bool:
    """Whether redaction has hidden the edit: both calls read the same, or the edit's value is a new mark."""
    new_marks = set(marks_in(dump(after.params))) - set(marks_in(dump(before.params)))
    return bool(new_marks) or same(before.params, after.params)


def _keys_asked(round: Round | None) -> set[str]:
    return {ask.key for ask in outcome(round).asks} if round else set()


def _live_state(issued: Json, edited: Json, live: Json, earlier: Mapping[str, Json], key: StateKey) -> Json:
    if issued is not ABSENT and live is ABSENT:
        raise CannotRepeatError("It edits the state, and the server no longer gives any.")
    if edited is not ABSENT and dump(edited) in earlier:
        return earlier[dump(edited)]
    return _sealed_again(issued, edited, live, key) or edited_state(issued, edited, live)


def _sealed_again(issued: Json, edited: Json, live: Json, key: StateKey) -> Json:
    """Makes a sealed edit again, to the live payload. Gives None for any other edit."""
    if not has_new_seal(issued, edited):
        return None
    was, became, now = map(key.decode, (issued, edited, live))
    if was.opened and not (became.opened and same(was.envelope, became.envelope)):
        return None
    if closed := next((state for state in (was, now) if not state.opened), None):
        reason = closed.locked or "The server no longer seals its state in that way."
        raise CannotRepeatError(f"It sends state that was sealed again, which takes the state key. {reason}")
    return now.encode(_changed_alike(was.value, became.value, now.value))


def _changed_alike(was: Json, became: Json, payload: Json) -> Json:
    """Makes the changes that lead from `was` to `became` to another payload."""
    found = changes(was, became)
    # Items are taken off an array from its end.
    for change in sorted(found, key=lambda change: change.after is ABSENT and -found.index(change)):
        payload = applied(payload, change)
    return payload


def edited_state(issued: Json, edited: Json, live: Json) -> Json:
    """The same change of payload where state is readable, else the same change of characters."""
    if ABSENT in (issued, edited, live) or same(issued, live):
        return edited
    was, became, now = map(decode, (issued, edited, live))
    alike = was.encoding == became.encoding == now.encoding and isinstance(was.value, dict | list)
    if alike and not same(was.value, became.value):
        return now.encode(_changed_alike(was.value, became.value, now.value))
    if not all(isinstance(each, str) for each in (issued, edited, live)):
        return edited
    head = shared_length(issued, edited)
    tail = shared_length(issued[head:][::-1], edited[head:][::-1])
    if (head + tail) * 2 < len(edited):
        return edited
    # An edit in the second half keeps its distance from the end.
    start = max(0, head if head <= tail else head + len(live) - len(issued))
    put, cut = edited[head : len(edited) - tail], len(issued) - head - tail
    if put and live[start : start + cut] == put:
        put = ("A" if put[0] != "A" else "B") + put[1:]
    return live[:start] + put + live[start + cut :]


def _edited_message(text: str, issued: Json, live: Json, key: StateKey) -> str:
    message = as_object(parse(text))
    params = as_object(message.get("params"))
    if ABSENT in (issued, live):
        return text
    if "requestState" not in params:
        return text.replace(dump(issued), dump(live))
    edited = params["requestState"]
    state = live if same(edited, issued) else _live_state(issued, edited, live, {}, key)
    return dump(message | {"params": params | {"requestState": state}})


def _obstacle(
    edit: Edit, draft: Draft, was_on: Connection, live: Connection, own_sessions: OwnSessions | None
) -> str:
    match edit:
        case PreconditionEdit(precondition):
            return own_sessions.obstacle(precondition, live) if own_sessions else "the run was interrupted"
        case ReplyEdit():
            return "no server sent that reply"
        case ServerEdit():
            return "a replay goes to one server"
        case AnswersEdit():
            return ""
        case _ if draft.parent and outcome(draft.parent).once:
            return "this server asks in a task or with requests of its own, so there is no retry to edit"
        case HeadersEdit():
            return "stdio has no headers" if live.transport == "stdio" else ""
        case RawEdit():
            return (
                f"the message was written for {was_on.revision}" if live.revision != was_on.revision else ""
            )
        case StateEdit() | ArgumentsEdit() | CapabilitiesEdit() | RevisionEdit():
            return ""
        case _:
            assert_never(edit)
