"""Replays recordings against a server, and accepts what changed."""

import time
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

from inspector.answers.source import Answers, AnswerSource
from inspector.app.events import BranchBegan, BranchJudged, Connected, Listener, RoundGrew, unheard
from inspector.app.exporting import export_trace
from inspector.app.importing import import_files
from inspector.app.sources import Source
from inspector.app.workspace import Workspace
from inspector.client.session import Session
from inspector.errors import InputError, Setting, UnreachableError
from inspector.files.disk import read_file, write_file
from inspector.files.traces.files import is_trace, write_trace
from inspector.limits import Limits
from inspector.lines import counted
from inspector.protocol.model import Branch, Conversation, Draft, Round, Server
from inspector.protocol.reading import outcome
from inspector.protocol.summary import branches_in_order
from inspector.replay.replay import Replay
from inspector.replay.script import Script
from inspector.replay.stored import planned_source, repeated_by, save_plan
from inspector.replay.updating import can_be_accepted, hidden_before, updated
from inspector.replay.verdicts import Replayed, Status, Stop
from inspector.store import Store


@dataclass(frozen=True)
class ReplayRequest:
    """What to replay, where, and what to send in place of the recording."""

    server: Server
    sources: Sequence[Source]
    answers: AnswerSource = field(default_factory=AnswerSource)
    ignored: Sequence[str] = ()
    # For each branch. None takes the workspace's limit.
    max_rounds: int | None = None
    # Only the branches with these leaves.
    leaves: Collection[Round] | None = None
    # A person can answer what the recording cannot, so such a call is left open.
    attended: bool = False
    # For a single conversation: the id that its replay is stored under.
    id: str = ""

    def __post_init__(self) -> None:
        check_pointers(self.ignored)
        if self.max_rounds is not None and not (isinstance(self.max_rounds, int) and self.max_rounds >= 1):
            raise InputError("The limit on rounds must be a whole number, and at least 1.")


@dataclass(eq=False)
class BranchResult:
    """One branch of one source, and how it came out."""

    source: Source
    replayed: Replayed
    seconds: float = 0.0
    # Its file now holds what the replay saw.
    updated: bool = False

    @property
    def status(self) -> Status | Literal["updated"]:
        return "updated" if self.updated else self.replayed.status


@dataclass
class ReplayReport:
    """The verdict of every branch that was asked for, in order."""

    branches: list[BranchResult] = field(default_factory=list)
    # Why the server could not be reached. The branches from there on are broken.
    error: UnreachableError | None = None

    @property
    def outcome(self) -> Literal["passed", "failed", "unreachable"]:
        """A replay in which every branch was skipped has tested nothing, and so fails."""
        statuses = {branch.status for branch in self.branches}
        if "broken" in statuses:
            return "unreachable"
        return "failed" if statuses & {"differs", "unanswered"} or statuses <= {"skipped"} else "passed"

    @property
    def totals(self) -> str:
        counts = Counter[str](branch.status for branch in self.branches)
        order = ("passed", "updated", "differs", "unanswered", "broken", "skipped")
        parts = ", ".join(f"{counts[status]} {status}" for status in order if counts[status])
        nothing = " Nothing was tested." if counts.keys() == {"skipped"} else ""
        return f"{counted(len(self.branches), 'branch')}: {parts}.{nothing}"


def check_pointers(pointers: Sequence[str]) -> None:
    if wrong := [pointer for pointer in pointers if not pointer.startswith("/")]:
        raise InputError(f"“{wrong[0]}” is not a JSON pointer, such as /result/content/0/text.")


def original_of(store: Store, conversation: Conversation) -> Conversation:
    """What to replay when a user asks for this: a replay stands for its original, while that is stored."""
    seen = {conversation.id}
    while (original := store.conversations.find(conversation.replay_of)) and original.id not in seen:
        seen.add((conversation := original).id)
    return conversation


async def replay(workspace: Workspace, request: ReplayRequest, listener: Listener = unheard) -> ReplayReport:
    """Raises InputError before anything is sent if an argument is redacted and has no value."""
    store, report = workspace.store, ReplayReport()
    planned = await _planned(workspace, request, listener)
    try:
        session = await workspace.connect(request.server)
        listener(Connected(session.connection))
        for source, run, branch in planned:
            if labels := run.redacted_arguments(session, branch):
                needs = f"The call's arguments are redacted. Give a value for: {', '.join(labels)}."
                raise InputError(f"{source.name}: {needs} Use ", Setting.FIELDS, ".")
        for number, (source, run, branch) in enumerate(planned, 1):
            listener(BranchBegan(branch, number, len(planned)))
            began, result = time.monotonic(), await _replayed(workspace, request, run, branch)
            report.branches.append(BranchResult(source, result, time.monotonic() - began))
            listener(BranchJudged(source.name, result))
    except UnreachableError as error:
        report.error = error
        for source, run, branch in planned[len(report.branches) :]:
            result = await run.conclude(branch, None, Stop("unreachable", str(error)))
            report.branches.append(BranchResult(source, result))
    finally:
        for replay_id in {run.id for _, run, _ in planned}:
            await store.reports.drop_unused(replay_id)
    return report


def update(request: ReplayRequest, report: ReplayReport) -> dict[str, bool]:
    """Writes the branches that differ, and the ignored paths, into their trace files.

    Gives each source that has something to accept, and whether it was a file that could take it.
    """
    written = {}
    for source in request.sources:
        results = [branch for branch in report.branches if branch.source is source]
        accepted = [branch for branch in results if can_be_accepted(branch.replayed)]
        if accepted or any(set(request.ignored) - set(each.ignored) for each in source.conversations):
            written[source.name] = source.is_file and is_trace(source.name, read_file(source.name))
            if written[source.name]:
                _rewrite(request, source, accepted)
    return written


def answers_after(
    store: Store, session: Session, conversation: Conversation, answered: Round, rerunning: Answers | None
) -> Answers | None:
    """The recorded answers that follow a person's, in a paused replay. `rerunning` first leads back there."""
    path = conversation.path(answered)
    if (branch := repeated_by(store.conversations.find(conversation.replay_of), path[0])) is None:
        return None
    source = planned_source(store, conversation.id)
    source.begin(session.connection, session.restore)
    script = Script(branch, session.connection, source, conversation.ignored)
    if rerunning is None:
        script.catch_up(path)
        return script
    remaining = sum(bool(outcome(round).asks) for round in path)

    async def answers(round: Round) -> Draft | None:
        nonlocal remaining
        if not remaining:
            return await script(round)
        remaining -= bool(outcome(round).asks)
        script.catch_up([round])
        return await rerunning(round)

    return answers


async def _planned(
    workspace: Workspace, request: ReplayRequest, listener: Listener
) -> list[tuple[Source, Replay, Branch]]:
    store, planned = workspace.store, list[tuple[Source, Replay, Branch]]()
    for source in request.sources:
        for conversation in source.conversations:
            branches = [
                branch
                for branch in branches_in_order(conversation)
                if request.leaves is None or branch.leaf in request.leaves
            ]
            if not branches:
                continue
            original, branches = await _in_history(store, source, conversation, branches)
            run = Replay(
                store,
                original,
                request.answers,
                # A replay of a replay leaves out what that one did.
                (
                    *request.ignored,
                    *(conversation.ignored if source.stored and conversation.replay_of else ()),
                ),
                lambda round, frames: listener(RoundGrew(round, frames)),
                request.max_rounds or _round_limit(workspace.limits, branches),
            )
            run.id = request.id or run.id
            await save_plan(store, run.id, [branch.leaf.id for branch in branches], request.answers.given)
            planned += [(source, run, branch) for branch in branches]
    return planned


async def _in_history(
    store: Store, source: Source, conversation: Conversation, branches: list[Branch]
) -> tuple[Conversation, list[Branch]]:
    """The conversation under the id that the replay links to, and the branches to run."""
    if not source.stored:
        (imported,) = await import_files(store, [(source.name, write_trace([conversation]))])
        return replace(conversation, id=imported.id), branches
    original = original_of(store, conversation)
    while conversation.id != original.id:
        conversation = store.conversations.get(conversation.replay_of)
        repeated = (repeated_by(conversation, branch.rounds[0]) for branch in branches)
        branches = list({branch.leaf.id: branch for branch in repeated if branch}.values())
    return original, branches


def _round_limit(limits: Limits, branches: Sequence[Branch]) -> int:
    """The usual limit is there to stop a runaway, so it counts from where the recording ends."""
    usual = limits.unattended_rounds == Limits.unattended_rounds
    return limits.unattended_rounds + usual * max((len(branch.rounds) for branch in branches), default=0)


async def _replayed(workspace: Workspace, request: ReplayRequest, run: Replay, branch: Branch) -> Replayed:
    while True:
        # An earlier branch may have ended the server's process.
        result = await run.branch(await workspace.connect(request.server), branch, request.attended)
        if not (result.live and await workspace.signed_in_after(request.server, result.live.leaf)):
            return result


def _rewrite(request: ReplayRequest, source: Source, accepted: Sequence[BranchResult]) -> None:
    results, conversations = [branch.replayed for branch in accepted], []
    for recorded in source.conversations:
        own = [result for result in results if result.original.conversation is recorded]
        ignored = tuple(dict.fromkeys((*recorded.ignored, *request.ignored)))
        conversations.append(replace(updated(recorded, own), ignored=ignored))
    labels, values = set[str](), {text for _, text in request.answers.secrets}
    for hidden_labels, hidden_values in map(hidden_before, results):
        labels, values = labels | hidden_labels, values | hidden_values
    write_file(source.name, export_trace(conversations, also=sorted(values), fields=sorted(labels)))
    for branch in accepted:
        branch.updated = True
