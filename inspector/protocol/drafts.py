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
    """Returns the correct next request after a round that needs input."""
    # A task that has carried on after a cancel is polled, and not cancelled again.
    call = Call(GET, {}) if sent(round).call.method == CANCEL else sent(round).call
    return Draft(call, round.conversation_id, round, responses)


def cancelling(round: Round) -> Draft:
    """Returns the request that cancels this round's task."""
    return Draft(Call(CANCEL, {}), round.conversation_id, round)


def resend(conversation: Conversation, round: Round) -> Draft:
    """Returns a draft that sends again what this round sent, as its sibling."""
    call, parent = call_of(conversation, round), conversation.parent(round)
    edits = round.edits_except(ReplyEdit)
    responses = responses_to(parent, round) if parent else sent(round).responses
    return Draft(call, conversation.id, parent, responses, edits)


def withholds_consent(draft: Draft) -> bool:
    """Says whether a draft refuses a URL that a legacy error asked the user to visit.

    The protocol has no message for that refusal, so the call just ends.
    """
    asks = outcome(draft.parent).asks if draft.parent and outcome(draft.parent).by_error else ()
    return any(as_object(as_object(draft.responses).get(ask.key)).get("action") != "accept" for ask in asks)


def state_to_send(draft: Draft) -> Json:
    """Returns the draft's `requestState`: the edited one, or else the one that its parent was given."""
    if edit := draft.edit(StateEdit):
        return edit.state
    return outcome(draft.parent).state if draft.parent else ABSENT


def with_edit(draft: Draft, edit: Edit) -> Draft:
    """Returns the draft with this edit, in place of any edit of the same kind."""
    return replace(draft, edits=(*draft.edits_except(type(edit)), edit))


def with_departures_noted(draft: Draft) -> Draft:
    """Returns the draft with edits that note changed arguments, and answers left out or added."""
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
