"""Decides what a person's answer leads to, when other pages and processes may answer the same round."""

from collections.abc import Collection
from typing import Literal

from inspector.answers.source import Answers, no_retries, state_only_retries
from inspector.app.calling import awaits_answer, run_again_to
from inspector.app.replaying import answers_after
from inspector.client.session import Session
from inspector.errors import InputError
from inspector.protocol.drafts import retry
from inspector.protocol.model import Conversation, Draft, Round
from inspector.protocol.reading import outcome, task_goes_on
from inspector.store import Store

# What follows a round that asks nothing: a stop, the next round, or what the person chose for all calls.
Pace = Literal["step", "continue", "usual"]


def retries(store: Store, pace: Pace = "usual") -> Answers:
    stepping = store.settings.get("step") if pace == "usual" else pace == "step"
    return no_retries if stepping else state_only_retries


def answered_elsewhere(store: Store, round: Round, own_id: str, under_way: Collection[Draft]) -> bool:
    """Whether the round has another answer than `own_id`: a recorded one, or one that is on its way."""
    recorded = store.conversations.get(round.conversation_id).children(round.id)
    coming = [draft for draft in under_way if draft.parent and draft.parent.id == round.id]
    return any(
        answer_id != own_id
        for answer_id in (*(child.id for child in recorded), *(draft.id for draft in coming))
    )


def plan_answer(
    store: Store,
    session: Session,
    draft: Draft,
    under_way: Collection[Draft],
    *,
    pace: Pace = "usual",
    resending: bool = False,
    may_rerun: bool = False,
) -> tuple[Draft, Answers]:
    """Gives the draft to run first, and what answers the rounds after it.

    An answer that the server takes only once, and no longer waits for, needs the call run again from round 1.
    A paused replay goes on with its recording, unless the person steps or resends.
    """
    conversation, parent = store.conversations.get(draft.conversation_id), draft.parent
    answers, rerunning = retries(store, pace), None
    if parent and outcome(parent).once:
        taken = outcome(parent).task and answered_elsewhere(store, parent, draft.id, under_way)
        if taken or not awaits_answer(session, conversation, parent):
            if not may_rerun:
                raise InputError("The server no longer waits for this answer.")
            draft, answers = run_again_to(session, conversation, draft)
            rerunning = answers
    if parent and not resending and pace != "step":
        answers = answers_after(store, session, conversation, parent, rerunning) or answers
    return draft, answers


def resuming(round: Round) -> Draft:
    """Gives the draft that goes on polling this round's task."""
    if outcome(round).asks or not task_goes_on(round):
        raise InputError("This round has no task to resume.")
    return retry(round)


def ids_from(conversation: Conversation, round: Round) -> set[str]:
    """The round and all that follow it. A call may have moved on to any of them since a person looked."""
    onward = {round.id}
    for later in conversation.rounds:
        if later.parent_id in onward:
            onward.add(later.id)
    return onward
