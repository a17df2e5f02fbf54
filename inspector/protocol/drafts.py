"""Drafts that follow from recorded rounds."""

from dataclasses import replace

from inspector.protocol.model import (
    AnswersEdit,
    ArgumentsEdit,
    Call,
    Conversation,
    Draft,
    Edit,
    ReplyEdit,
    Round,
    StateEdit,
)
from inspector.protocol.reading import call_of, outcome, responses_to, sent
from inspector.protocol.tasks import CANCEL, GET
from inspector.protocol.wire.jsontext import ABSENT, Json, as_object, same


def retry(round: Round, responses: Json = ABSENT) -> Draft:
    """The correct next request after a round that needs input."""
    # A task that has carried on after a cancel is polled, and not cancelled again.
    call = Call(GET, {}) if sent(round).call.method == CANCEL else sent(round).call
    return Draft(call, round.conversation_id, round, responses)


def cancelling(round: Round) -> Draft:
    """Ends the task that this round waits in."""
    return Draft(Call(CANCEL, {}), round.conversation_id, round)


def resend(conversation: Conversation, round: Round) -> Draft:
    """A sibling that sends what this round sent."""
    call, parent = call_of(conversation, round), conversation.parent(round)
    edits = round.edits_except(ReplyEdit)
    responses = responses_to(parent, round) if parent else sent(round).responses
    return Draft(call, conversation.id, parent, responses, edits)


def withholds_consent(draft: Draft) -> bool:
    """For the URLs of a legacy error. A no has no message there: the call just ends."""
    asks = outcome(draft.parent).asks if draft.parent and outcome(draft.parent).by_error else ()
    return any(as_object(as_object(draft.responses).get(ask.key)).get("action") != "accept" for ask in asks)


def state_to_send(draft: Draft) -> Json:
    if edit := draft.edit(StateEdit):
        return edit.state
    return outcome(draft.parent).state if draft.parent else ABSENT


def with_edit(draft: Draft, edit: Edit) -> Draft:
    return replace(draft, edits=(*draft.edits_except(type(edit)), edit))


def with_departures_noted(draft: Draft) -> Draft:
    """Notes changed arguments, and answers left out or added, whoever made the draft."""
    asked = {ask.key for ask in outcome(draft.parent).asks} if draft.parent else set()
    odd_keys = set() if draft.call.method == CANCEL else asked ^ as_object(draft.responses).keys()
    if odd_keys and not draft.edit(AnswersEdit):
        draft = with_edit(draft, AnswersEdit(tuple(sorted(odd_keys))))
    if draft.parent is None or sent(draft.parent).replies or outcome(draft.parent).once:
        return draft
    before = sent(draft.parent).call.params
    if same(before, draft.call.params):
        return replace(draft, edits=draft.edits_except(ArgumentsEdit))
    changed = {
        key: value for key, value in draft.call.params.items() if not same(before.get(key, ABSENT), value)
    }
    return with_edit(draft, ArgumentsEdit(changed))
