"""Replays recordings, writes accepted differences back, and learns what varies from run to run."""

import time
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from itertools import takewhile
from typing import Literal, NamedTuple

from inspector.answers.source import Answers, AnswerSource
from inspector.app.events import (
    BranchBegan,
    BranchJudged,
    Connected,
    Event,
    Listener,
    RoundGrew,
    ignore_event,
)
from inspector.app.project import Project
from inspector.app.sharing import import_files, prepared
from inspector.app.sources import Source
from inspector.app.workspace import Workspace
from inspector.client.sealing import session_key
from inspector.client.session import Session
from inspector.client.user_commands import run_setup
from inspector.errors import InputError, Setting, UnreachableError
from inspector.files.disk import read_file, write_file
from inspector.files.foreign.reading import read_recording
from inspector.files.traces.files import is_trace, rewrite_trace, write_trace
from inspector.files.traces.writing import fingerprint
from inspector.limits import Limits
from inspector.lines import counted
from inspector.protocol.diff import pointer_to
from inspector.protocol.model import Branch, Conversation, Draft, Placeholder, Round, Server
from inspector.protocol.reading import call_of, outcome
from inspector.protocol.summary import clip, placeholder_text
from inspector.protocol.wire.jsontext import dump
from inspector.replay.faults import branches_to_replay, faults_of
from inspector.replay.learning import Runs, doubts
from inspector.replay.learning import learn as placeholders_from
from inspector.replay.links import Links, in_order_made, linked_values, sources_of
from inspector.replay.replay import Replay
from inspector.replay.script import Script
from inspector.replay.stored import planned_source, repeated_by, save_plan
from inspector.replay.updating import can_be_accepted, hidden_before, updated
from inspector.replay.verdicts import Replayed, Status, Stop, judge
from inspector.secrets.credentials import masker_for
from inspector.secrets.marks import mark, marks_in
from inspector.secrets.redaction import hider
from inspector.store import Store

# Replaying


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
    # A shell command that resets the server's data. It runs before each source.
    setup: str = ""
    # `update`: what differs will be accepted, so it blocks nothing. `learn`: links are guessed too.
    purpose: Literal["test", "update", "learn"] = "test"
    # False leaves out the client's profile that a recording holds.
    as_recorded: bool = True
    # It gives the accepted findings, values for redacted fields, and the settings that are not given here.
    project: Project = field(default_factory=Project)

    def __post_init__(self) -> None:
        check_pointers((*self.ignored, *self.project.ignored))
        calls = [call for source in self.sources for call in source.conversations]
        if self.answers.given.arguments and len(calls) != 1:
            raise InputError(Setting.ARGUMENTS, f" can change a single call, and these are {len(calls)}.")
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
        return (
            "failed"
            if statuses & {"failed", "differs", "unanswered", "blocked"} or statuses <= {"skipped"}
            else "passed"
        )

    @property
    def totals(self) -> str:
        counts = Counter[str](branch.status for branch in self.branches)
        order = ("passed", "updated", "failed", "differs", "unanswered", "blocked", "broken", "skipped")
        parts = ", ".join(f"{counts[status]} {status}" for status in order if counts[status])
        nothing = " Nothing was tested." if counts.keys() == {"skipped"} else ""
        return f"{counted(len(self.branches), 'branch')}: {parts}.{nothing}"


class _PlannedBranch(NamedTuple):
    """A branch that is to be replayed, with the replay that it is part of."""

    source: Source
    run: Replay
    branch: Branch
    # False for an earlier call of a scenario, which runs only for the sake of the chosen ones.
    reported: bool


def check_pointers(pointers: Sequence[str]) -> None:
    if wrong := [pointer for pointer in pointers if not pointer.startswith("/")]:
        raise InputError(f"“{wrong[0]}” is not a JSON pointer, such as /result/content/0/text.")


def original_of(store: Store, conversation: Conversation) -> Conversation:
    """Returns the conversation that a replay repeats, if that is still stored, and else the one given."""
    seen = {conversation.id}
    while (original := store.conversations.find(conversation.replay_of)) and original.id not in seen:
        seen.add((conversation := original).id)
    return conversation


async def replay(
    workspace: Workspace, request: ReplayRequest, listener: Listener = ignore_event
) -> ReplayReport:
    """Replays each chosen branch, and returns the verdicts.

    Raises `InputError` before any round is sent if an argument is redacted and has no value.
    """
    store, report = workspace.store, ReplayReport()
    request = replace(
        request,
        server=_with_spans_as_recorded(request),
        setup=request.setup or request.project.setup,
        max_rounds=request.max_rounds or request.project.max_rounds,
    )
    planned = await _planned(workspace, request, listener)
    wanted = [step for step in planned if step.reported]
    request.answers.expect(step.branch for step in planned)
    try:
        await _set_up(workspace, request)
        session = await workspace.connect(request.server)
        listener(Connected(session.connection))
        for step in planned:
            _refuse_redacted_arguments(request, step, session)
        for at, step in enumerate(planned):
            if at and step.source is not planned[at - 1].source:
                if request.project.file and request.server.copy:
                    # Each of a project's traces starts from the same data, whichever others there are.
                    await workspace.sessions.forget(request.server)
                await _set_up(workspace, request)
            elif at and request.setup and step.branch.conversation.fresh_data:
                await _run_setup(workspace, request)
            if step.reported:
                listener(BranchBegan(step.branch, len(report.branches) + 1, len(wanted)))
            began, result = time.monotonic(), await _replayed(workspace, request, step.run, step.branch)
            if step.reported:
                report.branches.append(BranchResult(step.source, result, time.monotonic() - began))
                listener(BranchJudged(step.source.name, result))
    except UnreachableError as error:
        report.error = error
        for step in wanted[len(report.branches) :]:
            result = await step.run.conclude(step.branch, None, Stop("unreachable", str(error)))
            report.branches.append(BranchResult(step.source, result))
    finally:
        for replay_id in {step.run.id for step in planned}:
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
        if accepted or any(set(request.ignored) - set(call.ignored) for call in source.conversations):
            written[source.name] = source.is_file and is_trace(source.name, read_file(source.name))
            if written[source.name]:
                _rewrite(request, source, results)
    return written


def answers_after(
    store: Store, session: Session, conversation: Conversation, answered: Round, rerunning: Answers | None
) -> Answers | None:
    """Returns the recorded answers that follow a person's answer in a paused replay. None for no replay.

    If the call has to run again, `rerunning` first leads back to the round that was answered.
    """
    path = conversation.path(answered)
    if (branch := repeated_by(store.conversations.find(conversation.replay_of), path[0])) is None:
        return None
    source = planned_source(store, conversation.id)
    source.begin(session.connection, session.restore)
    script = Script(
        branch,
        session.connection,
        source,
        conversation.ignored,
        values=linked_values(branch.conversation, conversation),
        key=session_key(session),
    )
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


def _with_spans_as_recorded(request: ReplayRequest) -> Server:
    """Switches spans on for a server that we start, if a recording has them."""
    rounds = (round for source in request.sources for call in source.conversations for round in call.rounds)
    had_spans = any(round.observed and "span" in round.observed.watchers for round in rounds)
    return replace(request.server, spans=True) if had_spans and request.server.program else request.server


async def _planned(workspace: Workspace, request: ReplayRequest, listener: Listener) -> list[_PlannedBranch]:
    """Returns the branches to run, in order, and stores each replay's plan."""
    store, planned = workspace.store, list[_PlannedBranch]()
    for source in request.sources:
        links = Links(guessing=request.purpose == "learn", accepting=request.purpose == "update")
        for conversation, branches, reported in _chosen(request, source):
            original, branches = await _in_history(store, source, conversation, branches)
            run = Replay(
                store,
                original,
                _answers_for(request, conversation),
                # A replay of a replay leaves out what that one did.
                (
                    *(request.ignored or request.project.ignored),
                    *_ignored_changes(request.server, conversation),
                    *(conversation.ignored if source.stored and conversation.replay_of else ()),
                ),
                lambda round, frames: listener(RoundGrew(round, frames)),
                request.max_rounds or _round_limit(workspace.limits, branches),
                links,
                request.as_recorded,
            )
            run.id = request.id or run.id
            await save_plan(store, run.id, [branch.leaf.id for branch in branches], request.answers.given)
            planned += [_PlannedBranch(source, run, branch, reported) for branch in branches]
    return planned


def _answers_for(request: ReplayRequest, conversation: Conversation) -> AnswerSource:
    """Adds the project's values for the fields that the recording has redacted. Its other answers stay."""
    project = request.project
    if not project.file:
        return request.answers
    redacted = {label for labels in _marks(conversation) for label in labels}
    tool = call_of(conversation, conversation.rounds[0]).target
    return request.answers.over(project.secret_fields(tool, redacted))


def _ignored_changes(server: Server, conversation: Conversation) -> list[str]:
    """Gives the pointers to the recorded changes that the replay will not see, as they are harmless."""
    changes = (change for round in conversation.rounds for change in round.changes)
    return [
        pointer_to(("changes", change.target))
        for change in changes
        if change.is_among(server.ignored_changes)
    ]


def _chosen(request: ReplayRequest, source: Source) -> list[tuple[Conversation, list[Branch], bool]]:
    """Returns each call to run, with its branches and whether they are reported, in the order of recording.

    In a scenario, the calls before a chosen one run too, but are not reported.
    """
    chosen: list[tuple[Conversation, list[Branch], bool]] = []
    is_scenario = bool(sources_of(source.conversations))
    for conversation in reversed(in_order_made(source.conversations)):
        branches = branches_to_replay(conversation)
        if own := [branch for branch in branches if request.leaves is None or branch.leaf in request.leaves]:
            chosen.append((conversation, own, True))
        elif chosen and is_scenario:
            chosen.append((conversation, branches, False))
    return chosen[::-1]


async def _set_up(workspace: Workspace, request: ReplayRequest) -> None:
    """Runs the setup command, if there is one, after ending the process of a started server."""
    if request.setup:
        # A process of ours may hold the old data open.
        if request.server.program:
            await workspace.sessions.drop(request.server)
        await _run_setup(workspace, request)


async def _run_setup(workspace: Workspace, request: ReplayRequest) -> None:
    folder = await workspace.sessions.copy_of(request.server) or request.server.project_folder
    await run_setup(request.setup, workspace.limits.request_seconds, masker_for(request.server), folder)


def _refuse_redacted_arguments(request: ReplayRequest, step: _PlannedBranch, session: Session) -> None:
    """Raises `InputError` if a call's arguments are redacted and no value is given for them.

    A secret that an earlier call gives, such as a token, is linked and need not be given.
    """
    calls, own = step.source.conversations, step.branch.conversation
    labels = step.run.redacted_arguments(session, step.branch)
    if labels and request.purpose == "learn":
        earlier = takewhile(lambda call: call is not own, in_order_made(calls))
        told = "".join(dump(outcome(round).result) for call in earlier for round in call.rounds)
        labels = tuple(label for label in labels if mark(label) not in told)
    linked = {was for (_, was), giver in sources_of(calls).items() if giver is not own} if labels else ()
    if lacking := [label for label in labels if mark(label) not in linked]:
        needs = f"The call's arguments are redacted. Give a value for: {', '.join(lacking)}."
        raise InputError(f"{step.source.name}: {needs} Use ", Setting.FIELDS, ".")


async def _in_history(
    store: Store, source: Source, conversation: Conversation, branches: list[Branch]
) -> tuple[Conversation, list[Branch]]:
    """Returns the stored conversation that a replay links to, and the branches of it to run.

    A file's conversation is stored first, and a replay gives way to its original.
    """
    if not source.stored:
        copies = source.copies.setdefault(store, {})
        if not store.conversations.exists(copies.get(conversation, "")):
            copies[conversation] = await _stored_copy(store, source.name, conversation)
        return replace(conversation, id=copies[conversation]), branches
    original = original_of(store, conversation)
    while conversation.id != original.id:
        conversation = store.conversations.get(conversation.replay_of)
        repeated = (repeated_by(conversation, branch.rounds[0]) for branch in branches)
        branches = list({branch.leaf.id: branch for branch in repeated if branch}.values())
    return original, branches


async def _stored_copy(store: Store, name: str, conversation: Conversation) -> str:
    """Gives the id under which History holds a file's conversation, which its replays are judged against.

    The call that a file was exported from will not do if the export hid values in it. The file's marks and
    placeholders stand where that call has the values, so History would give other verdicts than the file.
    """
    trace = write_trace([conversation])
    (imported,) = await import_files(store, [(name, trace)])
    if imported.new or _marks(store.conversations.get(imported.id)) == _marks(conversation):
        return imported.id
    (copy,) = read_recording(name, trace)
    ((copy_id, _),) = await store.recorder.add([(copy, fingerprint(copy))])
    return copy_id


def _marks(conversation: Conversation) -> list[tuple[str, ...]]:
    return [marks_in(frame.text) for round in conversation.rounds for frame in round.frames]


def _round_limit(limits: Limits, branches: Sequence[Branch]) -> int:
    """Returns the limit on a branch's rounds. The default only stops a runaway, so it adds to the recorded
    ones.
    """
    usual = limits.unattended_rounds == Limits.unattended_rounds
    return limits.unattended_rounds + usual * max((len(branch.rounds) for branch in branches), default=0)


async def _replayed(workspace: Workspace, request: ReplayRequest, run: Replay, branch: Branch) -> Replayed:
    """Replays one branch, again after any sign-in that it lacked. A finding's branch is checked again
    instead.
    """
    if faults := faults_of(branch):
        from inspector.app.rechecking import look_again  # Only a finding needs Check.

        answers = _answers_for(request, branch.conversation)
        stop = await look_again(
            workspace, request.server, branch, faults, answers, request.setup, request.project
        )
        return await run.conclude(branch, None, stop)
    while True:
        # An earlier branch may have ended the server's process.
        result = await run.branch(await workspace.connect(request.server), branch, request.attended)
        if not (result.live and await workspace.signed_in_after(request.server, result.live.leaf)):
            return result


def _rewrite(request: ReplayRequest, source: Source, branches: Sequence[BranchResult]) -> None:
    """Writes the accepted branches into a source's trace file, with their secrets hidden."""
    accepted = [branch for branch in branches if can_be_accepted(branch.replayed)]
    conversations = []
    for recorded in source.conversations:
        own = [branch.replayed for branch in branches if branch.replayed.original.conversation is recorded]
        ignored = tuple(dict.fromkeys((*recorded.ignored, *request.ignored)))
        conversations.append(replace(updated(recorded, own), ignored=ignored))
    labels, values = set[str](), {text for _, text in request.answers.secrets}
    for hidden_labels, hidden_values in (hidden_before(branch.replayed) for branch in accepted):
        labels, values = labels | hidden_labels, values | hidden_values
    safe = prepared(
        conversations, also=sorted(values), fields=sorted(labels), named=request.answers.secrets
    ).conversations
    write_file(source.name, rewrite_trace(read_file(source.name), safe))
    for branch in accepted:
        branch.updated = True


# Learning what varies


@dataclass(frozen=True)
class Learned:
    """A placeholder that a conversation has gained."""

    trace: str
    call: str
    placeholder: Placeholder
    # The earlier call that gives the value; empty when it is this one's own.
    given_by: str = ""

    def __str__(self) -> str:
        told = (
            f"comes from {clip(self.given_by, 60)}"
            if self.given_by
            else f"varies: {placeholder_text(self.placeholder)}"
        )
        return f"{clip(self.call, 60)}: {self.placeholder.name} {told}"


@dataclass
class LearnReport(ReplayReport):
    """The verdicts of the second replay, judged with what was learned."""

    learned: Sequence[Learned] = ()


async def learn(
    workspace: Workspace, request: ReplayRequest, listener: Listener = ignore_event
) -> LearnReport:
    """Replays twice, and keeps what differed between the runs as placeholders.

    They are written into each source: its trace file, or its stored conversations.
    """
    store = workspace.store
    request = replace(
        request, sources=[_writable(store, source) for source in request.sources], purpose="learn"
    )

    def all_but_verdicts(event: Event) -> None:
        if not isinstance(event, BranchJudged):
            listener(event)

    first = await replay(workspace, replace(request, id="", attended=False), all_but_verdicts)
    second = first if first.error else await replay(workspace, request, all_but_verdicts)
    if second.error:
        return LearnReport(second.branches, second.error)
    branches, learned = [], []
    for source in request.sources:
        runs = [
            pair for pair in zip(first.branches, second.branches, strict=True) if pair[0].source is source
        ]
        compared = await _compared(workspace, replace(request, sources=[source]), runs, all_but_verdicts)
        varies = placeholders_from(in_order_made(source.conversations), compared)
        with_placeholders = [replace(call, varies=varies[call.id]) for call in source.conversations]
        learned += _newly_learned(source, with_placeholders)
        await _save_placeholders(store, source, with_placeholders, [result.replayed for _, result in runs])
        for _, result in runs:
            branches.append(
                replace(result, replayed=_judged_anew(result.replayed, with_placeholders, request))
            )
            listener(BranchJudged(source.name, branches[-1].replayed))
    return LearnReport(branches, learned=learned)


def _writable(store: Store, source: Source) -> Source:
    """Returns the source into which placeholders are written, or refuses one that cannot take them."""
    if source.stored:
        # What is learned belongs to the original, not to a replay of it.
        kept = [original_of(store, call) if call.replay_of else call for call in source.conversations]
        return replace(source, conversations=kept)
    if not (source.is_file and is_trace(source.name, read_file(source.name))):
        raise InputError(
            f"What is learned cannot be written into {source.name}. It takes a whole trace file."
        )
    return source


async def _compared(
    workspace: Workspace,
    request: ReplayRequest,
    runs: Sequence[tuple[BranchResult, BranchResult]],
    listener: Listener,
) -> list[Runs]:
    """Gives each branch's comparisons, for one source. Where two runs leave doubts, it makes a third."""
    (source,) = request.sources
    calls = in_order_made(source.conversations)
    pairs = [(first.replayed.comparison, second.replayed.comparison) for first, second in runs]
    if not (
        doubted := doubts(calls, both := [(first, second) for first, second in pairs if first and second])
    ):
        return list(both)
    unattended = replace(request, id="", attended=False)
    # One more call of each tool that gives such a number puts its counter out of step with the later ones.
    givers = {giver.name: giver for giver, taker in reversed(doubted) if giver is not taker}
    for giver in givers.values():
        start = replace(source, conversations=calls[: calls.index(giver) + 1])
        await replay(workspace, replace(unattended, sources=[start]), listener)
    third = await replay(workspace, unattended, listener)
    return [
        (first, second, *filter(None, [result.replayed.comparison]))
        for (first, second), result in zip(pairs, third.branches, strict=True)
        if first and second
    ]


def _newly_learned(source: Source, with_placeholders: Sequence[Conversation]) -> list[Learned]:
    """Returns the placeholders that a source's calls did not have before, with their secrets hidden."""
    had, givers = {call.id: call.varies for call in source.conversations}, sources_of(with_placeholders)
    hide = hider(with_placeholders)

    def shown(placeholder: Placeholder) -> Placeholder:
        return replace(placeholder, was=hide(placeholder.was), after=tuple(map(hide, placeholder.after)))

    return [
        Learned(
            source.name, conversation.name, shown(placeholder), "" if giver is conversation else giver.name
        )
        for conversation in in_order_made(with_placeholders)
        for placeholder in conversation.varies
        if placeholder not in had[conversation.id]
        for giver in [givers.get((placeholder.name, placeholder.was), conversation)]
    ]


async def _save_placeholders(
    store: Store, source: Source, with_placeholders: Sequence[Conversation], results: Sequence[Replayed]
) -> None:
    changed = [
        new
        for old, new in zip(source.conversations, with_placeholders, strict=True)
        if old.varies != new.varies
    ]
    if changed and not source.stored:
        write_file(source.name, rewrite_trace(read_file(source.name), with_placeholders))
    # History's copy of a file learns too, as the stored replays are judged against it.
    stored_as = {
        result.original.conversation.id: result.live.conversation.replay_of
        for result in results
        if result.live
    }
    for conversation in (call for call in changed if call.id in stored_as):
        await store.history.set_varies(stored_as[conversation.id], conversation.varies)


def _judged_anew(
    result: Replayed, with_placeholders: Sequence[Conversation], request: ReplayRequest
) -> Replayed:
    """Judges a replayed branch again, against its recording with the new placeholders."""
    if not (result.live and result.verdict.stop):
        return result
    conversation = next(call for call in with_placeholders if call.id == result.original.conversation.id)
    recorded = Branch(conversation, result.original.rounds)
    return judge(recorded, result.live, result.verdict.stop, result.misses).hiding(request.answers.secrets)
