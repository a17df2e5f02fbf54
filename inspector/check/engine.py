"""Runs a check: one phase after another, each for every tool.

So the likeliest bugs of all tools are looked for first, before the budget or the server's data runs out.
"""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from contextlib import AsyncExitStack
from functools import partial
from typing import get_args

from inspector.check.clients.running import ChosenClients, run_as_clients
from inspector.check.executor import Shared
from inspector.check.paths import CutOffError
from inspector.check.plan import Plan
from inspector.check.report import EVERY_PATH, GOOD_RUN, Report
from inspector.check.tool import ToolCheck
from inspector.check.tries.trial import Phase
from inspector.check.values import Rank
from inspector.client.auth import needs_sign_in
from inspector.client.changes.watch import Watch
from inspector.client.own_sessions import OwnSessions
from inspector.client.recording import Watcher
from inspector.client.session import Session
from inspector.errors import UnreachableError
from inspector.lint import connection_findings
from inspector.protocol.catalog import catalog
from inspector.protocol.model import Round
from inspector.store import Store

# The phases that find work done without a yes, or done twice.
_COSTLY_BUGS: tuple[Phase, ...] = ("refusals", "consent", "timing")
# The last phase compares the work with the questions in all the runs that the search has made.
_BEFORE_THE_SEARCH_ENDS: tuple[Phase, ...] = get_args(Phase)[:-1]


class Engine:
    """One check of one server. Each of `reports` belongs to the plan's subject at that position."""

    def __init__(
        self,
        store: Store,
        plan: Plan,
        reports: Sequence[Report],
        on_round: Watcher,
        clients: ChosenClients,
    ) -> None:
        self._store, self._plan, self._reports, self._on_round = store, plan, reports, on_round
        self._clients = clients
        self._tools: list[ToolCheck] = []
        # Those of them that get tries.
        self._tested: list[ToolCheck] = []
        # What is being done, for a line of progress.
        self.doing = "connecting"
        # The round at which the server wanted a sign-in.
        self.refused: Round | None = None

    async def run(self, session: Session) -> None:
        """Works on sessions of its own with this session's server. However it ends, the reports are whole."""
        plan, ran_to_its_end = self._plan, False
        async with AsyncExitStack() as stack:
            opened = partial(
                OwnSessions, session.server, session.limits, plan.second, plan.identity, plan.lifetime
            )
            own, *workers = [await stack.enter_async_context(opened()) for _ in range(plan.workers)]
            shared = Shared(plan, self._store, own, self._on_round, workers=workers)
            try:
                await self._prepare(shared)
                await self._run_phases(shared)
                ran_to_its_end = True
            except _SignInNeededError:
                pass
            finally:
                await shared.watch.close()
                for tool in self._tools:
                    tool.report.watched = shared.watch.names
                    tool.report.remarks += shared.watch.notes if shared.watch.sources else ()
                    await tool.finish(ran_to_its_end)

    def refresh(self) -> None:
        for tool in self._tools:
            tool.refresh()

    async def _prepare(self, shared: Shared) -> None:
        """Reads what the server lists, and starts to watch its data."""
        self.doing = "reading the server's data"
        session, plan = await shared.sessions.start(), self._plan
        subjects = zip(plan.subjects, self._reports, strict=True)
        self._tools = [ToolCheck(shared, subject, report, session) for subject, report in subjects]
        if plan.command == "check":
            for finding in connection_findings(session.connection):
                self._tools[0].paths.findings.add_of_lists(finding, GOOD_RUN)
        await shared.run_setup(session)
        await shared.listings.discover(session, plan.readers(catalog(session.connection)))
        shared.watch = Watch.of(session, plan.probe, shared.listings.whole_lists, shared.listings.lookups)
        shared.watch.is_alone = True
        await shared.watch.begin(session)
        for report in self._reports:
            report.watched = shared.watch.names

    async def _run_phases(self, shared: Shared) -> None:
        # One tool's replies may hold what another needs, so those that were not reached get a second look.
        for _ in range(2):
            await self._each("finding arguments", lambda tool: tool.good_run.look())
        unreached = [tool for tool in self._tools if not (tool.good_run.has_worked or tool.report.read_only)]
        if len(self._tools) > 1:
            await self._each("finding arguments", lambda tool: tool.good_run.look_at_fresh_data(), unreached)
        await self._each("finding arguments", lambda tool: tool.good_run.settle())
        shared.watch.drop_needless_readers()
        # A tool that never asks may use up what the others need, so it goes last from here on.
        self._tools.sort(key=lambda tool: not tool.report.asked)
        self._tested = [tool for tool in self._tools if not tool.executor.subject.only_helps]
        await self._each("repeating the good run", ToolCheck.repeat)
        asking = [tool for tool in self._tested if tool.report.asked]
        await self._each("trying other records", lambda tool: tool.good_run.other_records(), asking)
        if self._plan.command == "check":
            await self._make_tries(_COSTLY_BUGS)
        await self._each("finding paths", lambda tool: tool.paths.explore(Rank.CHOICE), asking)
        await self._make_tries(_BEFORE_THE_SEARCH_ENDS)
        for tool in self._tools if self._clients.profiles else ():
            self.doing = f"{tool.report.target}: running as each client"
            good = next(iter(tool.paths.baselines), None)
            tool.report.clients = await run_as_clients(self._clients, tool.executor, good)
        shared.is_searching = True
        await self._each("trying valid values", self._explore_to_the_end, self._tested)

    async def _make_tries(self, phases: Sequence[Phase]) -> None:
        for phase in phases:
            await self._each(f"trying {phase}", partial(self._try, phase), self._tested)

    async def _try(self, phase: Phase, tool: ToolCheck) -> None:
        peers = [other.context for other in self._tools if other is not tool and other.context]
        await tool.make_tries(phase, peers)

    async def _explore_to_the_end(self, tool: ToolCheck) -> None:
        while True:
            has_more = self._plan.makes(EVERY_PATH, True) and await tool.paths.explore()
            for phase in _BEFORE_THE_SEARCH_ENDS if has_more else get_args(Phase):
                await self._try(phase, tool)
            if not has_more:
                return

    async def _each(
        self,
        doing: str,
        work: Callable[[ToolCheck], Awaitable[object]],
        only: Sequence[ToolCheck] | None = None,
    ) -> None:
        """Does that for each tool that can still be reached."""
        for tool in self._tools if only is None else only:
            report = tool.report
            has_ended = report.obstacle or (report.results and tool.good_run.is_hopeless)
            if has_ended:
                continue
            self.doing = f"{report.target}: {doing}"
            try:
                await work(tool)
            except CutOffError as cut_off:
                report.obstacle, report.unreachable = str(cut_off), cut_off.last is not None
                if cut_off.last and needs_sign_in(cut_off.last):
                    self.refused = cut_off.last
                    raise _SignInNeededError from cut_off
            except UnreachableError as error:
                report.obstacle, report.unreachable = str(error), True
                raise
            # A server in memory answers at once, and the page must still get its turn.
            await asyncio.sleep(0)


class _SignInNeededError(Exception):
    """The server wants a sign-in, so the check has to begin again after it."""
