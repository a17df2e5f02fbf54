"""Runs a branch again from round 1 with the same answers, to get fresh state."""

from inspector.answers.matching import Recorded, match_round, recorded_asks
from inspector.answers.source import Answers, state_only_retries
from inspector.protocol.drafts import retry
from inspector.protocol.model import Conversation, Draft, Round
from inspector.protocol.reading import outcome
from inspector.protocol.wire.jsontext import ABSENT, as_object


def rerun(conversation: Conversation, last: Draft) -> tuple[Draft, Answers]:
    """Runs up to this draft, with its call throughout. It stops at a question that has no recorded answer."""
    branch = conversation.path(last.parent) if last.parent else []
    unused = [
        each if each.answering else Recorded(each.ask, as_object(last.responses).get(each.ask.key, ABSENT))
        for each in recorded_asks(branch)
    ]

    async def answers(round: Round) -> Draft | None:
        found = match_round(outcome(round).asks, unused)
        if len(found) < len(outcome(round).asks):
            return None
        responses = {key: each.response for key, each in found.items() if each.response is not ABSENT}
        if outcome(round).task and found and not responses:
            return None
        return await state_only_retries(round) or retry(round, responses)

    return Draft(
        last.call, conversation.id, id=last.id, replays=branch[0].replays if branch else None
    ), answers
