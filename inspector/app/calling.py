"""Calls a tool, prompt or resource, and answers its rounds, for the first time or as a new branch."""

from collections.abc import Collection
from difflib import get_close_matches
from typing import Literal

from inspector.answers.source import Answers, no_retries, rerun, state_only_retries
from inspector.app.replaying import answers_after
from inspector.app.workspace import Workspace
from inspector.client.recording import RoundListener
from inspector.client.runner import Run, Runner, cancel_held
from inspector.client.session import Session
from inspector.errors import InputError, InspectorError, Setting, Words
from inspector.protocol.catalog import Catalog, Entry, Kind
from inspector.protocol.drafts import cancelling, retry
from inspector.protocol.model import Call, Conversation, Draft, Frame, Round, Server
from inspector.protocol.reading import outcome, sent, task_goes_on
from inspector.protocol.wire.jsontext import JsonObject
from inspector.store import Store

_CHOOSING: dict[Kind, Setting] = {
    "tool": Setting.AS_TOOL,
    "prompt": Setting.AS_PROMPT,
    "resource": Setting.AS_RESOURCE,
    "template": Setting.AS_RESOURCE,
}


def entries_of(offered: Catalog, kind: Kind) -> list[Entry]:
    """Returns what the server lists of one kind. Templates count as resources."""
    return offered.of_kind(kind) + (offered.of_kind("template") if kind == "resource" else [])


def kind_of(offered: Catalog, name: str) -> Kind:
    """Returns the kind that a name stands for when the user does not say. An unlisted name is a tool or a
    URI.
    """
    listed = next((entry.kind for entry in offered.entries if entry.name == name), None)
    return "resource" if listed == "template" or (not listed and "://" in name) else listed or "tool"


def why_unlisted(offered: Catalog, kind: Kind, name: str) -> Words:
    """Says that the server lists no such thing, and what may have been meant. Empty when it is listed."""
    names = [entry.name for entry in entries_of(offered, kind)]
    if name in names:
        return ()
    missing = f"The server lists no {kind} “{name}”. "
    if other := next((entry.kind for entry in offered.entries if entry.name == name), None):
        return (f"{missing}For the {other}, use ", _CHOOSING[other], ".")
    if close := get_close_matches(name, names, 1):
        return (f"{missing}Did you mean “{close[0]}”?",)
    return (missing, Setting.LISTING, " shows what it has.")


def first_call(offered: Catalog, kind: Kind, name: str, arguments: JsonObject) -> Call:
    """Returns the call of a tool, prompt or resource, with a template's arguments checked.

    A name that is not listed is still called, as how the server refuses it is worth seeing.
    """
    if kind != "resource" or not (arguments or offered.find("template", name)):
        return Entry(kind, name, {}).call(arguments)
    template = Entry("template", name, {})
    known, needed = template.schema["properties"], template.schema["required"]
    if known and not set(needed) <= set(arguments) <= set(known):
        names = ", ".join(name if name in needed else f"{name} (optional)" for name in known)
        raise InputError("This template needs ", Setting.ARGUMENTS, f" with exactly: {names}.")
    if not known and arguments:
        raise InputError("A resource takes ", Setting.ARGUMENTS, " only when it is a template.")
    return template.call(arguments)


async def run_call(
    workspace: Workspace,
    server: Server,
    draft: Draft,
    answers: Answers,
    on_round: RoundListener | None = None,
) -> Run:
    """Runs rounds for a caller who waits for them. If that caller is interrupted, its task is cancelled."""
    latest: list[Round] = []

    def watch(round: Round, frames: list[Frame]) -> None:
        latest[:] = [round]
        if on_round:
            on_round(round, frames)

    try:
        return await workspace.run(server, draft, answers, watch)
    except InspectorError:
        raise
    except BaseException:
        # The runner itself cancels a task that it is polling; this one waits for a person.
        if latest and outcome(latest[0]).task and (session := workspace.sessions.current(server)):
            await cancel_held(session, latest[0].id)
            if task_goes_on(latest[0]):
                await Runner(workspace.store, session, on_round).run(cancelling(latest[0]))
        raise


def awaits_answer(session: Session, conversation: Conversation, round: Round) -> bool:
    """Says whether the server can take an answer to this round.

    A server's own request and a task's question can be answered only once.
    """
    if outcome(round).task and not outcome(round).by_reply:
        # A live one is another client's, behind the proxy, and that client has yet to answer.
        return not (round.live or conversation.children(round.id))
    return not outcome(round).once or round.id in session.held


def branch_from(
    session: Session, conversation: Conversation, draft: Draft, answers: Answers
) -> tuple[Draft, Answers]:
    """Returns the first draft and the answers to run so that the server gets this draft.

    That is the draft itself if the server can still take it, and else its branch again from round 1.
    """
    if draft.parent is None or awaits_answer(session, conversation, draft.parent):
        return draft, answers
    return run_again_to(session, conversation, draft)


def run_again_to(session: Session, conversation: Conversation, draft: Draft) -> tuple[Draft, Answers]:
    """Returns the first draft and the answers that run a branch again from round 1, and end with this draft.

    If a value on the way was redacted, it refuses before anything is sent.
    """
    if labels := redacted_before(session, conversation, draft):
        raise InputError(f"The call has to run again, and this was redacted: {', '.join(labels)}. Replay it.")
    return rerun(conversation, draft)


def redacted_before(session: Session, conversation: Conversation, draft: Draft) -> list[str]:
    """Returns the labels of the redacted values that running up to this draft again would need."""
    earlier = [sent(round).responses for round in conversation.path(draft.parent)] if draft.parent else []
    return session.redacted_in([draft.call.params, *filter(None, (*earlier, draft.responses))])


# Answers from the page, where other pages and processes may answer the same round

# What follows a round that asks nothing: a stop, the next round, or what the person chose for all calls.
Pace = Literal["step", "continue", "usual"]


def retries(store: Store, pace: Pace = "usual") -> Answers:
    """Returns what answers a round that has only state: a retry, or nothing if the person steps."""
    stepping = store.settings.get("step") if pace == "usual" else pace == "step"
    return no_retries if stepping else state_only_retries


def answered_elsewhere(store: Store, round: Round, own_id: str, under_way: Collection[Draft]) -> bool:
    """Says whether the round has another answer than `own_id`, either recorded or on its way."""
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
    """Returns the ids of a round and of all that follow it, as a call may have moved on since a person
    looked.
    """
    onward = {round.id}
    for later in conversation.rounds:
        if later.parent_id in onward:
            onward.add(later.id)
    return onward
