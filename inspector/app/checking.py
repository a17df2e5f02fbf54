"""Runs the check that the user has agreed to, and keeps its reports."""

import asyncio
import time
from collections.abc import Iterator, Sequence
from copy import copy
from dataclasses import replace

from inspector.app.check_lines import story_lines
from inspector.app.events import CheckGrew, Listener, RoundGrew, unheard
from inspector.app.exporting import branches_through, replayable
from inspector.app.quoting import for_logs
from inspector.app.workspace import Workspace
from inspector.check.clients.running import ChosenClients, run_as_clients
from inspector.check.engine import Engine
from inspector.check.executor import Executor, Shared
from inspector.check.plan import Plan, Subject
from inspector.check.report import Fault, Report, Summary, save_reports
from inspector.client.own_sessions import OwnSessions
from inspector.client.recording import Watcher
from inspector.client.session import Session
from inspector.errors import InputError
from inspector.lines import plain
from inspector.protocol.catalog import catalog
from inspector.protocol.model import Conversation, RecordedFault, Round, Server, new_id, now
from inspector.protocol.reading import call_of
from inspector.replay.repeats import MOST_BYTES, with_what_varies
from inspector.store import Store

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
            [for_logs(store, each, each.conversation_id, each.shown_by, answers) for each in reports]
        )

    async def run(self, listener: Listener = unheard) -> None:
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
        """Gives the round that lacked a sign-in, if one did."""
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
            await self._tidy(reports)
        for report in (
            report for report in reports if any(fault.finding.severity != "info" for fault in report.faults)
        ):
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

    async def _tidy(self, reports: Sequence[Report]) -> None:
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
    watcher: Watcher,
    in_copy: bool,
) -> None:
    """Adds the table of clients to a finished report, with the answers of its good run."""
    store, session = workspace.store, await workspace.connect(server)
    good = store.conversations.branch(stored.conversation_id, stored.results[0].evidence)
    report, subject = replace(stored), Subject(call_of(good.conversation, good.rounds[0]), good)
    session = _for_a_copy(session) if in_copy else session
    async with OwnSessions(session.server, session.limits) as sessions:
        executor = Executor(Shared(Plan([subject]), store, sessions, watcher), subject, report, session)
        report.clients = await run_as_clients(chosen, executor, good)
    if store.conversations.exists(report.conversation_id):
        await save_reports(store, [report])


def recorded_faults(report: Report) -> list[RecordedFault]:
    """Gives the errors and warnings in the form in which they travel with their runs."""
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
    """Lets the branch of a finding replay clean, though ids and times are new."""
    # Runs that are too large to be looked at are not even read.
    if 0 < store.conversations.size(conversation_id) <= MOST_BYTES:
        runs = await asyncio.to_thread(with_what_varies, store.conversations.get(conversation_id))
        if runs.varies:
            await store.history.set_varies(conversation_id, runs.varies)
