"""Drafts that follow from recorded rounds."""

from dataclasses import replace

from inspector.protocol.model import Call, Conversation, Draft, Edit, Round
from inspector.protocol.reading import call_of, outcome, sent
from inspector.protocol.tasks import CANCEL
from inspector.protocol.wire.jsontext import ABSENT, Json, as_object, same


def retry(round: Round, responses: Json = ABSENT) -> Draft:
    """The correct next request after a round that needs input."""
    return Draft(sent(round).call, round.conversation_id, round, responses)


def cancelling(round: Round) -> Draft:
    """Ends the task that this round waits in."""
    return Draft(Call(CANCEL, {}), round.conversation_id, round)


def resend(conversation: Conversation, round: Round) -> Draft:
    """A sibling that sends what this round sent."""
    call, parent = call_of(conversation, round), conversation.parent(round)
    edits = tuple(edit for edit in round.edits if edit.kind != "reply")
    return Draft(call, conversation.id, parent, sent(round).responses, edits)


def state_to_send(draft: Draft) -> Json:
    if edit := next((edit for edit in draft.edits if edit.kind == "state"), None):
        return edit.value
    return outcome(draft.parent).state if draft.parent else ABSENT


def with_edit(draft: Draft, edit: Edit) -> Draft:
    return replace(draft, edits=(*(each for each in draft.edits if each.kind != edit.kind), edit))


def with_departures_noted(draft: Draft) -> Draft:
    """Notes changed arguments, and answers left out or added, whoever made the draft."""
    asked = {ask.key for ask in outcome(draft.parent).asks} if draft.parent else set()
    odd_keys = set() if draft.call.method == CANCEL else asked ^ as_object(draft.responses).keys()
    if odd_keys and not any(edit.kind == "answers" for edit in draft.edits):
        draft = with_edit(draft, Edit("answers", sorted(odd_keys)))
    if draft.parent is None or sent(draft.parent).replies or outcome(draft.parent).once:
        return draft
    before = sent(draft.parent).call.params
    if same(before, draft.call.params):
        return replace(draft, edits=tuple(edit for edit in draft.edits if edit.kind != "arguments"))
    changed = {
        key: value for key, value in draft.call.params.items() if not same(before.get(key, ABSENT), value)
    }
    return with_edit(draft, Edit("arguments", changed))
