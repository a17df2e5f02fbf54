"""Works out what a check will call, and runs it once the user has agreed."""

import asyncio
import time
from collections.abc import Iterator, Mapping, Sequence
from copy import copy
from dataclasses import dataclass, field, replace
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from inspector.answers.source import AnswerSource
from inspector.answers.varying.shapes import may_vary
from inspector.answers.varying.wording import words_of
from inspector.app.calling import entries_of, why_unlisted
from inspector.app.events import CheckGrew, Listener, RoundGrew, ignore_event
from inspector.app.project import Project
from inspector.app.reports import for_logs, story_lines
from inspector.app.sharing import branches_through, replayable
from inspector.app.workspace import Workspace
from inspector.check.clients import ChosenClients, run_as_clients
from inspector.check.engine import Engine
from inspector.check.executor import Executor, Shared
from inspector.check.plan import BUDGET, Plan, Subject, best_branch, flaws
from inspector.check.report import EVERY_PATH, Command, Fault, Report, Summary, save_reports
from inspector.check.tries import TRIES
from inspector.client.changes.probes import named_probe
from inspector.client.configs.resolving import resolve
from inspector.client.own_sessions import OwnSessions
from inspector.client.profiles.files import ALL, Profiles
from inspector.client.recording import RoundListener
from inspector.client.session import Session
from inspector.client.transports.addresses import checked_url
from inspector.errors import InputError, Setting
from inspector.lines import plain
from inspector.protocol.catalog import Catalog, Entry, Kind, catalog
from inspector.protocol.model import (
    Branch,
    Call,
    Conversation,
    Headers,
    Profile,
    RecordedFault,
    Round,
    Server,
    new_id,
    now,
)
from inspector.protocol.reading import call_of, sent
from inspector.protocol.revisions import CALL_METHODS
from inspector.protocol.summary import reply_text
from inspector.protocol.wire.headers import overlay
from inspector.protocol.wire.jsontext import JsonObject, as_object, dump, is_number
from inspector.replay.links import in_order_made, links_of
from inspector.replay.repeats import MOST_BYTES, with_what_varies
from inspector.store import Store
from inspector.store.servers import Servers

# Planning a check

MOST_WORKERS = 32
_LONGEST_LIFETIME = 3600
_OTHER_USER = "Give another user's header, or save this URL a second time and sign in there."


@dataclass(frozen=True)
class DataAccess:
    """How the server's data is read and reset. The commands are the user's own: none comes from a trace."""

    # A tool's name or a resource's URI.
    effects: str = ""
    effects_command: str = ""
    setup: str = ""

    def __post_init__(self) -> None:
        if self.effects and self.effects_command:
            raise InputError("Name one probe for effects: a tool or a resource, or else a command.")


@dataclass(frozen=True)
class CheckSettings:
    """The settings of a check or an exploration, as a front end gives them."""

    command: Command = "check"
    answers: AnswerSource = field(default_factory=lambda: AnswerSource(examples=True))
    # The most runs of each subject.
    budget: int = BUDGET
    seed: int = 0
    workers: int = 1
    data: DataAccess = field(default_factory=DataAccess)
    # The URL of a second instance.
    second: str | None = None
    # A second identity: these headers, on top of a saved server with the same URL or of the server itself.
    identity_headers: Headers = ()
    identity_server: Server | None = None
    # The lifetime of the state, in seconds.
    lifetime: float | None = None
    # Whether the server's read-only tools and resources may be called.
    reads: bool = True
    # The user's traces, whose edges are marked. None for no comparison.
    covered_by: Sequence[Conversation] | None = None
    # The names of the only tries to make, and of those to leave out.
    tries: Sequence[str] = ()
    skipped_tries: Sequence[str] = ()
    # It gives each tool's arguments and answers, the tools to leave out, and the accepted findings.
    project: Project = field(default_factory=Project)

    def __post_init__(self) -> None:
        if self.lifetime is not None and not (
            is_number(self.lifetime) and 0 < self.lifetime <= _LONGEST_LIFETIME
        ):
            raise InputError(
                f"The state's lifetime must be above 0, and at most {_LONGEST_LIFETIME:,} seconds."
            )
        if not (isinstance(self.budget, int) and self.budget >= 1):
            raise InputError("The budget must be a whole number, and at least 1.")
        known = [*TRIES, EVERY_PATH]
        for name in (name for name in (*self.tries, *self.skipped_tries) if name not in known):
            (nearest,) = get_close_matches(str(name), known, 1, 0)
            raise InputError(f"There is no try “{name}”. Did you mean “{nearest}”?")
        if not isinstance(self.seed, int):
            raise InputError("The seed must be a whole number.")
        if not (isinstance(self.workers, int) and 1 <= self.workers <= MOST_WORKERS):
            raise InputError(Setting.WORKERS, f" takes a whole number from 1 to {MOST_WORKERS}.")
        if self.workers > 1 and self.data != DataAccess():
            why = "runs in parallel would change each other's data"
            raise InputError(Setting.WORKERS, f" cannot go with a probe or a setup command: {why}.")


def project_settings(project: Project, saved: Servers, **overrides: Any) -> CheckSettings:
    """Gives the project's settings. The members of `CheckSettings` in `overrides` win over them."""
    server = project.server
    members: dict[str, Any] = {
        "budget": project.budget,
        "seed": project.seed,
        "workers": project.workers,
        "data": DataAccess(server.effects or "", server.effects_command or "", project.setup),
        "tries": project.tries,
        "skipped_tries": project.skipped_tries,
    }
    if "tries" in overrides:
        members["skipped_tries"] = [name for name in project.skipped_tries if name not in overrides["tries"]]
    if overrides.get("command", "check") == "check":
        members |= {"second": project.filled(project.second), "lifetime": project.lifetime}
        if not overrides.keys() & {"identity_headers", "identity_server"}:
            members["identity_headers"] = tuple(project.filled(dict(project.identity_headers)).items())
            members["identity_server"] = project.identity_server and saved.named(project.identity_server)
    given = {name: value for name, value in members.items() if value is not None}
    return CheckSettings(**given | overrides, project=project)


def plan_for(session: Session, subjects: Sequence[Subject], settings: CheckSettings) -> Plan:
    """Returns the plan of a check, for the user to agree to. It sends nothing."""
    traces, project = settings.covered_by, settings.project
    return Plan(
        [with_values_of(project, subject, settings.answers) for subject in subjects],
        settings.command,
        settings.answers,
        settings.budget,
        settings.seed,
        settings.workers,
        None if settings.second is None else _second_instance(session.server, settings.second),
        _second_identity(session.server, settings.identity_headers, settings.identity_server),
        settings.lifetime or 0,
        named_probe(settings.data.effects, settings.data.effects_command, catalog(session.connection)),
        settings.data.setup,
        settings.reads,
        None if traces is None else tuple(branch for trace in traces for branch in trace.branches()),
        frozenset(settings.tries) or None,
        frozenset(settings.skipped_tries),
        project.accepted,
        frozenset(project.skipped_tools),
    )


def with_values_of(project: Project, subject: Subject, answers: AnswerSource) -> Subject:
    """Puts the project's arguments and answers under those that the user gave. A recording keeps its own."""
    if subject.recording:
        return subject
    call, tool = subject.call, subject.call.target if subject.call.method == "tools/call" else ""
    if arguments := project.arguments(tool):
        call = Call(call.method, call.params | {"arguments": arguments | as_object(call.arguments)})
    return replace(subject, call=call, answers=answers.over(project.given(tool)))


def listed_subjects(
    offered: Catalog,
    kind: Kind,
    names: Sequence[str],
    arguments: Mapping[str, JsonObject],
    project: Project | None = None,
) -> list[Subject]:
    """Returns the subjects of these names, or else all of that kind that the project does not leave out.

    `arguments` holds each one's arguments under its name.
    """
    entries = [_listed(offered, kind, name) for name in dict.fromkeys(names)] or entries_of(offered, kind)
    if project and entries and kind == "tool" and not names:
        # A mistyped name would get the very tool called that was to be left out.
        for name in (*project.skipped_tools, *project.tools) if project.is_own_server else ():
            if unlisted := why_unlisted(offered, kind, name):
                raise InputError(f"{project.name}: ", *unlisted)
        if not (entries := [entry for entry in entries if entry.name not in project.skipped_tools]):
            raise InputError(f"{project.name} leaves out every tool, so there is nothing to check.")
    if not entries:
        raise InputError(f"The server lists no {kind}, so there is nothing to check.{_failures(offered)}")
    for name in arguments.keys() - {entry.name for entry in entries}:
        _listed(offered, kind, name)
        raise InputError(f"Arguments are given for “{name}”, which is not among those to call.")
    return [Subject.of(entry, arguments.get(entry.name, {})) for entry in entries]


def recorded_subjects(
    session: Session, recordings: Sequence[Conversation], names: Sequence[str], answers: AnswerSource
) -> list[Subject]:
    """Returns a subject for each thing that the recordings call, or for those of these names.

    Each has the recorded branch with the fewest flaws.
    """
    best: dict[tuple[str, str], Subject] = {}
    for branch in sorted((branch for recording in recordings for branch in recording.branches()), key=flaws):
        call = call_of(branch.conversation, branch.rounds[0])
        if call.method in CALL_METHODS:
            best.setdefault(
                (call.method, call.target), Subject(call, branch, earlier_calls(branch, recordings))
            )
    targets = [target for _, target in best]
    if not targets:
        raise InputError("The recording calls no tool, prompt or resource.")
    for name in names:
        if name not in targets:
            raise InputError(f"The recording has no call of “{name}”. It has: {', '.join(targets)}.")
    answers.begin(session.connection, session.restore)
    answers.expect(subject.recording for subject in best.values() if subject.recording)
    return [
        replace(subject, call=_call_to_send(catalog(session.connection), subject.call, answers))
        for subject in best.values()
        if subject.call.target in names or not names
    ]


def chosen_clients(
    names: Sequence[str], data_folder: Path | None, acting_as: Profile | None
) -> ChosenClients:
    """Returns the profiles for the table of clients, and which of them the user named other than by `all`."""
    known = Profiles(data_folder)
    if acting_as and names:
        raise InputError(
            f"The table of clients needs a good run of the inspector's own, not one as {acting_as.title}. "
            "Act as no client."
        )
    return ChosenClients(
        known.several(names), frozenset(known.named(name).name for name in names if name != ALL)
    )


def earlier_calls(branch: Branch, recordings: Sequence[Conversation]) -> tuple[Conversation, ...]:
    """Gives the calls before this one, if it uses a value that one of them gave."""
    ordered = in_order_made(recordings)
    earlier = ordered[: ordered.index(branch.conversation)]
    used = {word for word in _words_sent(branch) if len(word) >= 6 or may_vary(word)}
    for call in earlier:
        last = best_branch(call)
        given = set(words_of(reply_text(last.leaf))) - _words_sent(last)
        if links_of(call).keys() & links_of(branch.conversation).keys() or used & given:
            return tuple(earlier)
    return ()


def _words_sent(branch: Branch) -> set[str]:
    """Returns the words of all the arguments and answers that a branch sent."""
    values = [[sent(round).call.arguments or None, sent(round).responses or None] for round in branch.rounds]
    return set(words_of(dump(values)))


def _second_instance(first: Server, url: str) -> Server:
    checked_url(url)
    if first.command:
        raise InputError(Setting.SECOND, " is for a URL. For a command, a second process is started anyway.")
    return first.at(url)


def _second_identity(first: Server, headers: Headers, saved: Server | None) -> Server | None:
    """Returns the server as another user reaches it, or None if no second identity is given.

    `first` has its variables filled in. The headers go on top of the saved server's, or else of its own.
    """
    if not (headers or saved):
        return None
    if first.command:
        raise InputError("A second identity is for a URL: a command has no identities.")
    base = resolve(saved) if saved else first
    # Elsewhere, a refusal would say nothing about identities.
    if base.url != first.url:
        raise InputError(f"“{base.name}” has another address. {_OTHER_USER}")
    second = replace(
        base.signed_in_by(first.live.bearers),
        headers=overlay(base.headers, dict(headers)),
        capabilities=first.capabilities,
        protocol=first.protocol,
    )
    ours, theirs = ({name.lower(): value for name, value in server.headers} for server in (first, second))
    if second.account == first.account and ours == theirs:
        raise InputError(f"The second identity is the same as the first. {_OTHER_USER}")
    return second


def _failures(offered: Catalog) -> str:
    return "".join(f" {problem.sentence}" for problem in offered.problems)


def _listed(offered: Catalog, kind: Kind, name: str) -> Entry:
    """Returns the server's entry of that name, or raises an error that says what may have been meant."""
    if unlisted := why_unlisted(offered, kind, name):
        raise InputError(*unlisted, _failures(offered))
    return next(entry for entry in entries_of(offered, kind) if entry.name == name)


def _call_to_send(offered: Catalog, recorded: Call, answers: AnswerSource) -> Call:
    """Returns a recorded call with the given values filled in. Refuses one that is redacted or unlisted."""
    call = answers.call(recorded)
    if labels := answers.redacted_in(call.params):
        needs = (
            f"The recorded arguments of “{call.target}” are redacted. Give a value for: {', '.join(labels)}."
        )
        raise InputError(f"{needs} Use ", Setting.FIELDS, ".")
    if call.method != "resources/read":
        _listed(offered, "tool" if call.method == "tools/call" else "prompt", call.target)
    return call


# Running a check

_SAVING_SECONDS = 0.3


class Check:
    """One check or exploration. However `run` ends, `summary` has what was found until then."""

    def __init__(
        self,
        workspace: Workspace,
        server: Server,
        plan: Plan,
        clients: ChosenClients | None = None,
        check_id: str = "",
        in_copy: bool = False,
    ) -> None:
        """With `in_copy`, the check's own sessions run in a scratch copy, whatever the server's settings."""
        self._in_copy = in_copy
        self.id = check_id or new_id()
        self._workspace, self._server, self._plan = workspace, server, plan
        self._clients = clients or ChosenClients()
        self._ids = [self.id, *(new_id() for _ in plan.subjects[1:])]
        self.summary = Summary(self._blank_reports())

    def redacted(self) -> Summary:
        """Gives the summary for output, which may end up in a CI log."""
        store, answers = self._workspace.store, self._plan.answers
        reports = self.summary.reports
        return Summary(
            [for_logs(store, report, report.conversation_id, report.shown_by, answers) for report in reports]
        )

    async def run(self, listener: Listener = ignore_event) -> None:
        await self._workspace.run_signed_in(
            self._server, self._ids, lambda session: self._run(session, listener)
        )

    def _blank_reports(self) -> list[Report]:
        plan, server = self._plan, self._server
        return [
            Report(
                subject.call.target,
                conversation_id,
                self.id,
                plan.command,
                server.id,
                server.name,
                now().isoformat(),
                budget=plan.budget,
                seed=plan.seed,
            )
            for subject, conversation_id in zip(plan.subjects, self._ids, strict=True)
        ]

    async def _run(self, session: Session, listener: Listener) -> Round | None:
        """Runs the engine, and saves the reports as they grow. Returns the round that lacked a sign-in, if
        any.
        """
        store, began = self._workspace.store, time.monotonic()
        self.summary = Summary(reports := self._blank_reports())
        engine = Engine(store, self._plan, reports, lambda *grown: listener(RoundGrew(*grown)), self._clients)

        saved: list[object] = [None] * len(reports)

        async def save(is_last: bool = False) -> None:
            engine.refresh()
            self.summary.accept(self._plan.accepted)
            for report in reports:
                report.seconds = round(time.monotonic() - began, 1)
            sizes = [
                (report.runs, len(report.results), len(report.faults), report.finished) for report in reports
            ]
            grown = [
                report
                for report, size, was in zip(reports, sizes, saved, strict=True)
                if size != was or is_last
            ]
            saved[:] = sizes
            await save_reports(store, grown or reports[:1])
            listener(CheckGrew(self.summary, engine.doing))

        async def keep_saving() -> None:
            while True:
                await asyncio.sleep(_SAVING_SECONDS)
                await save()

        await save()
        saving = asyncio.create_task(keep_saving())
        try:
            await engine.run(_for_a_copy(session) if self._in_copy else session)
            reports[0].no_longer_found = self._no_longer_found(session)
        finally:
            saving.cancel()
            await asyncio.gather(saving, return_exceptions=True)
            await save(is_last=True)
            await self._finish(reports)
        for report in reports:
            if any(fault.finding.severity != "info" for fault in report.faults):
                await _mark_what_varies(store, report.conversation_id)
        return engine.refused

    def _no_longer_found(self, session: Session) -> dict[str, str]:
        """Gives the accepted findings that did not occur, if the check was thorough enough to tell."""
        is_thorough = self._plan.is_whole(catalog(session.connection)) and all(
            report.finished
            and not report.obstacle
            and (
                report.coverage in ("read-only", "never asked")
                or (report.coverage == "tested" and report.complete)
            )
            for report in self.summary.reports
        )
        if not (is_thorough and self._server.project):
            return {}
        found = {fault.id for _, fault in self.summary.faults}
        return {fault_id: reason for fault_id, reason in self._plan.accepted.items() if fault_id not in found}

    async def _finish(self, reports: Sequence[Report]) -> None:
        """Stores the findings with their conversations, or deletes the reports if no run was stored."""
        store = self._workspace.store
        for report in (report for report in reports if report.faults):
            await store.history.set_faults(report.conversation_id, recorded_faults(report))
        for report in reports if self._plan.setup else ():
            await store.history.note_fresh_data(report.conversation_id)
        # Without a conversation no list leads to a report, so nobody could delete it.
        if not any(store.conversations.exists(report.conversation_id) for report in reports):
            for report in reports:
                await store.reports.drop_unused(report.conversation_id)


async def add_clients(
    workspace: Workspace,
    server: Server,
    stored: Report,
    chosen: ChosenClients,
    on_round: RoundListener,
    in_copy: bool,
) -> None:
    """Adds the table of clients to a finished report, with the answers of its good run."""
    store, session = workspace.store, await workspace.connect(server)
    good = store.conversations.branch(stored.conversation_id, stored.results[0].evidence)
    report, subject = replace(stored), Subject(call_of(good.conversation, good.rounds[0]), good)
    session = _for_a_copy(session) if in_copy else session
    async with OwnSessions(session.server, session.limits) as sessions:
        executor = Executor(Shared(Plan([subject]), store, sessions, on_round), subject, report, session)
        report.clients = await run_as_clients(chosen, executor, good)
    if store.conversations.exists(report.conversation_id):
        await save_reports(store, [report])


def recorded_faults(report: Report) -> list[RecordedFault]:
    """Returns a report's errors and warnings in the form that is stored and exported with their runs."""
    good_run = report.results[0].evidence if report.had_good_run and report.results else ""
    return [
        RecordedFault(
            fault.id,
            fault.finding,
            fault.title,
            fault.why,
            fault.try_name,
            fault.leaves,
            tuple(plain([line]).strip() for line in story_lines(fault.story)),
            good_run,
            tuple(dict.fromkeys((*fault.repeats, *_runs_that_show(report, fault)))),
            tuple(map(str, report.arguments)),
            tuple(origin.name for origin in report.arguments if origin.found == "given"),
            fault.helpers,
            tuple(
                other.id
                for other in report.faults
                if other.finding.rule == fault.finding.rule and other is not fault
            ),
            report.seed if fault.needs_search else None,
        )
        for fault in report.faults
        if fault.leaves and fault.finding.severity != "info"
    ]


def _runs_that_show(report: Report, fault: Fault) -> Iterator[str]:
    """Yields the id of the last round of each run that breaks the same rule as this fault."""
    rule = fault.finding.rule
    yield from (edge.evidence for edge in report.edges if rule in edge.rules)
    yield from (
        result.evidence
        for result in report.results
        if any(found.rule == rule for found in result.findings) and result.evidence
    )


def _for_a_copy(session: Session) -> Session:
    """Gives a view of the session from which a check opens its own in a copy. The session stays as it is."""
    view = copy(session)
    view.server = replace(session.server, copy=True)
    return view


def suite_of(runs: Conversation, report: Report) -> Conversation:
    """Gives a few branches that together take every edge. The other runs show which ids and times vary."""
    if not report.suite:
        raise InputError(f"No run of “{report.target}” took an arrow, so there is nothing to save.")
    return replayable(branches_through(with_what_varies(runs), report.suite))


async def _mark_what_varies(store: Store, conversation_id: str) -> None:
    """Stores placeholders for a check's ids and times, so that new ones make no difference in a replay."""
    # Runs that are too large to be looked at are not even read.
    if 0 < store.conversations.size(conversation_id) <= MOST_BYTES:
        runs = await asyncio.to_thread(with_what_varies, store.conversations.get(conversation_id))
        if runs.varies:
            await store.history.set_varies(conversation_id, runs.varies)
