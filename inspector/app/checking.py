"""Runs the checks that the user has agreed to, and keeps their reports."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Literal

from inspector.app.events import Listener, RoundGrew, TryJudged, unheard
from inspector.app.evidence import mark_what_varies
from inspector.app.quoting import for_logs
from inspector.app.workspace import Workspace
from inspector.check.check import Check
from inspector.check.plan import Plan
from inspector.check.report import Report, Result
from inspector.check.stored import save_report
from inspector.client.session import Session
from inspector.protocol.model import Conversation, Finding, Round, Server, new_id
from inspector.store.conversations import Conversations


@dataclass(frozen=True)
class Checked:
    """A report, with the conversation that holds its evidence."""

    report: Report
    _stored: Conversations

    @property
    def sent_anything(self) -> bool:
        return self._stored.exists(self.report.conversation_id)

    @property
    def conversation(self) -> Conversation | None:
        """None when nothing was sent. It holds every run, so it is read only when it is asked for."""
        return self._stored.find(self.report.conversation_id)

    def round_of(self, result: Result, finding: Finding) -> int | None:
        """The number of the round that a finding is about; None for the server's lists."""
        if result.round or not (finding.round_id and self.sent_anything):
            return result.round or None
        return self._stored.depth(self.report.conversation_id, finding.round_id)


class Checks:
    """The checks of one request. However `run` ends, `results` has what was found until then."""

    def __init__(
        self, workspace: Workspace, server: Server, plans: Sequence[Plan], first_id: str = ""
    ) -> None:
        self._workspace = workspace
        self._server = server
        self._plans = plans
        self._refused_revisions = set[str]()
        self._reports = [Report(plan.call.target, new_id()) for plan in plans]
        self._reports[0].conversation_id = first_id or self._reports[0].conversation_id

    @property
    def results(self) -> list[Checked]:
        return [Checked(report, self._workspace.store.conversations) for report in self._reports]

    def redacted(self) -> list[Checked]:
        """`results` for output, which may end up in a CI log."""
        store = self._workspace.store
        return [
            Checked(
                for_logs(store, report, report.conversation_id, report.shown_by, plan.answers),
                store.conversations,
            )
            for plan, report in zip(self._plans, self._reports, strict=True)
        ]

    async def run(self, listener: Listener = unheard) -> None:
        for at, report in enumerate(self._reports):
            await self._workspace.run_signed_in(
                self._server, report.conversation_id, partial(self._check, at, listener)
            )

    async def _check(self, at: int, listener: Listener, session: Session) -> Round:
        """Gives the end of its good run."""
        plan = self._plans[at]
        report = self._reports[at] = Report(plan.call.target, self._reports[at].conversation_id)
        store, grown = self._workspace.store, asyncio.Event()

        def tell(result: Result) -> None:
            grown.set()
            listener(TryJudged(report, result))

        async def keep_saving() -> None:
            while await grown.wait():
                grown.clear()
                await save_report(store, report)

        check = Check(
            store,
            plan,
            tell,
            lambda round, frames: listener(RoundGrew(round, frames)),
            self._refused_revisions,
        )
        check.report, saving = report, asyncio.create_task(keep_saving())
        try:
            await save_report(store, report)
            await check.run(session)
        finally:
            saving.cancel()
            await asyncio.gather(saving, return_exceptions=True)
            await save_report(store, report)
            await store.reports.drop_unused(report.conversation_id)
            if plan.setup:
                await store.history.note_fresh_data(report.conversation_id)
        if any(result.fails(strict=True) for result in report.results):
            await mark_what_varies(store, report.conversation_id)
        return store.conversations.branch(report.conversation_id, report.results[0].evidence).leaf


def outcome_of_checks(reports: Sequence[Report], strict: bool) -> Literal["passed", "failed", "unreachable"]:
    """Warnings fail only when `strict`. A check with no good run has tested nothing, and so fails."""
    results = [result for report in reports for result in report.results]
    if any(result.unreachable for result in results):
        return "unreachable"
    if any(cell.is_error for report in reports for cell in report.clients):
        return "failed"
    tested = all(report.had_good_run for report in reports)
    return "passed" if tested and not any(result.fails(strict) for result in results) else "failed"
