"""Calls a tool, prompt or resource, and answers its rounds, for the first time or as a new branch."""

from difflib import get_close_matches

from inspector.answers.rerun import rerun
from inspector.answers.source import Answers
from inspector.app.workspace import Workspace
from inspector.client.recording import Watcher
from inspector.client.runner import Run, Runner, cancel_held
from inspector.client.session import Session
from inspector.errors import InputError, InspectorError, Setting, Words
from inspector.protocol.catalog import Catalog, Entry, Kind
from inspector.protocol.drafts import cancelling
from inspector.protocol.model import Call, Conversation, Draft, Frame, Round, Server
from inspector.protocol.reading import outcome, sent, task_goes_on
from inspector.protocol.wire.jsontext import JsonObject

_CHOOSING: dict[Kind, Setting] = {
    "tool": Setting.AS_TOOL,
    "prompt": Setting.AS_PROMPT,
    "resource": Setting.AS_RESOURCE,
    "template": Setting.AS_RESOURCE,
}


def entries_of(offered: Catalog, kind: Kind) -> list[Entry]:
    """Templates count as resources."""
    return offered.of_kind(kind) + (offered.of_kind("template") if kind == "resource" else [])


def kind_of(offered: Catalog, name: str) -> Kind:
    """What a name stands for when the user does not say: a tool, unless only something else has it."""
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
    """A name that is not listed is still called: how the server refuses it is worth seeing."""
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
    workspace: Workspace, server: Server, draft: Draft, answers: Answers, watcher: Watcher | None = None
) -> Run:
    """Runs rounds for a caller who waits for them. If that caller is interrupted, its task is cancelled."""
    latest: list[Round] = []

    def watch(round: Round, frames: list[Frame]) -> None:
        latest[:] = [round]
        if watcher:
            watcher(round, frames)

    try:
        return await workspace.run(server, draft, answers, watch)
    except InspectorError:
        raise
    except BaseException:
        # The runner itself cancels a task that it is polling; this one waits for a person.
        if latest and outcome(latest[0]).task and (session := workspace.sessions.current(server)):
            await cancel_held(session, latest[0].id)
            if task_goes_on(latest[0]):
                await Runner(workspace.store, session, watcher).run(cancelling(latest[0]))
        raise


def awaits_answer(session: Session, conversation: Conversation, round: Round) -> bool:
    """Whether the server can take an answer to this round. Its own requests and a task's take only one."""
    if outcome(round).task and not outcome(round).by_reply:
        # A live one is another client's, behind the proxy, and that client has yet to answer.
        return not (round.live or conversation.children(round.id))
    return not outcome(round).once or round.id in session.held


def branch_from(
    session: Session, conversation: Conversation, draft: Draft, answers: Answers
) -> tuple[Draft, Answers]:
    """What to run so that the server gets this draft: the draft itself, or its branch again from round 1."""
    if draft.parent is None or awaits_answer(session, conversation, draft.parent):
        return draft, answers
    return run_again_to(session, conversation, draft)


def run_again_to(session: Session, conversation: Conversation, draft: Draft) -> tuple[Draft, Answers]:
    """Refuses before round 1, not half way, when the way there has a redacted value."""
    if labels := redacted_before(session, conversation, draft):
        raise InputError(f"The call has to run again, and this was redacted: {', '.join(labels)}. Replay it.")
    return rerun(conversation, draft)


def redacted_before(session: Session, conversation: Conversation, draft: Draft) -> list[str]:
    """The labels of the values that running up to this draft again would need, and that are not known."""
    earlier = [sent(round).responses for round in conversation.path(draft.parent)] if draft.parent else []
    return session.redacted_in([draft.call.params, *filter(None, (*earlier, draft.responses))])
