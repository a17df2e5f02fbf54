"""Finds out whether a run failed because the server looks for an answer of an earlier round."""

from dataclasses import replace

from inspector.lint import tries as rules
from inspector.lint.rule import Breach
from inspector.protocol.drafts import resend
from inspector.protocol.model import Branch, Draft, Finding
from inspector.protocol.reading import outcome, sent
from inspector.protocol.summary import clip
from inspector.protocol.wire.jsontext import JsonObject, as_object


def with_earlier_answers(failed: Branch) -> Draft | None:
    """Its last retry again, with all the answers so far. None where that would be nothing new."""
    got = outcome(failed.leaf)
    if not (got.status == "error" or got.tool_failed) or not (earlier := _earlier(failed)):
        return None
    if any(outcome(round).once for round in failed.rounds):
        return None
    draft = resend(failed.conversation, failed.leaf)
    return replace(draft, responses=earlier | as_object(draft.responses))


def forgetting(failed: Branch, again: Branch) -> Finding | None:
    """`again` is where that retry led. It has to finish, or to ask something new."""
    if outcome(again.leaf).status != "complete" or outcome(again.leaf).tool_failed:
        asked = {ask.key for round in failed.rounds for ask in outcome(round).asks}
        if not {ask.key for ask in outcome(again.leaf).asks} - asked:
            return None
    keys = clip(" and ".join(f"“{key}”" for key in _earlier(failed)), 200)
    sentence = (
        f"Round {len(failed.rounds)} looks for an earlier answer: it works only when {keys} is sent again. "
        "A client sends only the latest answers."
    )
    return rules.EARLIER_ANSWER_EXPECTED.finding(Breach(sentence), failed.leaf.id)


def _earlier(failed: Branch) -> JsonObject:
    *before, latest = (as_object(sent(round).responses) for round in failed.rounds)
    return {key: answer for answers in before for key, answer in answers.items() if key not in latest}
