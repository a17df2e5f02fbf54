"""Runs a branch again from round 1 with the same answers, to get fresh state."""

from inspector.client.runner import Answers, state_only_retries
from inspector.matching import match, recorded_answers
from inspector.model import Conversation, Draft, Round
from inspector.protocol.drafts import retry
from inspector.protocol.reading import outcome, sent
from inspector.wire.jsontext import ABSENT


def rerun(conversation: Conversation, last: Round) -> tuple[Draft, Answers]:
    """It uses the last round's arguments throughout, and stops at a question that has no recorded answer."""
    branch = conversation.path(last)
    unused = recorded_answers(branch)

    async def answers(round: Round) -> Draft | None:
        responses = {}
        for ask in outcome(round).asks:
            if (found := match(ask, unused)) is None:
                return None
            unused.remove(found)
            if found.response is not ABSENT:
                responses[ask.key] = found.response
        return await state_only_retries(round) or retry(round, responses)

    call = next((sent(round).call for round in reversed(branch) if sent(round).call.method), sent(last).call)
    return Draft(call, conversation.id), answers
