"""Runs a check. `Engine` runs one phase after another, and `ToolCheck` does each phase for one tool.

Every tool has a phase before any has the next. So the likeliest bugs of all tools are looked for first,
before the budget or the server's data runs out.
"""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from contextlib import AsyncExitStack
from dataclasses import replace
from functools import partial
from itertools import islice
from typing import get_args

from inspector.check.baseline import Baseline, Question
from inspector.check.clients import ChosenClients, run_as_clients
from inspector.check.executor import Executor, NotMadeError, OutOfDataError, Shared
from inspector.check.findings import Occurrence, symptoms
from inspector.check.good_run import GoodRun
from inspector.check.moves import Pick, Rank, fields_of, picks_for
from inspector.check.paths import CutOffError, Paths
from inspector.check.plan import Plan, Subject
from inspector.check.report import EVERY_PATH, GOOD_RUN, REPEAT, Report, TryResult
from inspector.check.runs import Run, was_turned_away
from inspector.check.search import Job
from inspector.check.tries import TRIES
from inspector.check.tries.trial import Case, Context, Phase, Trial, Try, Verdict, not_judged, reaction
from inspector.client.auth import needs_sign_in
from inspector.client.changes.probes import is_read_only
from inspector.client.changes.watch import Watch
from inspector.client.connecting import ConnectError
from inspector.client.own_sessions import OwnSessions
from inspector.client.recording import RoundListener
from inspector.client.session import Session
from inspector.errors import InputError, UnreachableError
from inspector.lint import connection_findings
from inspector.lint import tries as rules
from inspector.protocol.catalog import catalog
from inspector.protocol.model import Round, Severity
from inspector.protocol.reading import outcome, sent
from inspector.protocol.summary import clip
from inspector.store import Store

_MOST_QUESTIONS = 12
_LINTS_OF_A_LOOP = {"asked-again-after-decline", "asked-again-after-answer"}
_OTHER_VALUES_PER_QUESTION = 4
_NO_TRY_APPLIES = "None of the chosen tries applies to it. Some need a setting, such as the state's lifetime."
_MORE_DATA = "Its data ran out. Give it more test data, or a setup command that resets the data."


class ToolCheck:
    """The check of one tool, prompt or resource. The engine calls its phases, and `report` grows."""

    def __init__(self, shared: Shared, subject: Subject, report: Report, session: Session) -> None:
        self.report, self.executor = report, Executor(shared, subject, report, session)
        self.paths = Paths(self.executor, report)
        self.good_run = GoodRun(self.paths)
        report.read_only, report.finished = is_read_only(self.executor.entry), False
        self._shared = shared
        self._made_cases = set[tuple[object, ...]]()
        self._lacks_budget = False

    @property
    def context(self) -> Context | None:
        """Returns this tool with its good run, for the tries of other tools, or None without one."""
        baselines = self.paths.baselines
        return Context(self.executor, baselines[0], self.report) if baselines else None

    async def repeat(self) -> None:
        """Makes the good run a second time, and reports whether it went the same way.

        A tool that never asks is left out if it takes listed values, as other tools may still need those.
        """
        if self.paths.baselines and (self.executor.asks or not self.executor.arguments.columns):
            try:
                verdict, runs = await self.good_run.repeat()
            except NotMadeError as reason:
                self._note_not_made(REPEAT, Case(), reason)
            else:
                await self._conclude(REPEAT, Case(), verdict, runs)

    async def make_tries(self, phase: Phase, peers: Sequence[Context]) -> None:
        """Makes that phase's tries on each path that has not had them."""
        tries = [
            definition
            for definition in TRIES.values()
            if definition.phase == phase
            and self._shared.plan.makes(definition.name, definition.is_valid_input)
        ]
        for baseline in self.paths.baselines if tries else ():
            await self._gather(baseline)
            context = Context(self.executor, baseline, self.report, peers, self.paths.samples)
            for definition in tries:
                for case in definition.cases(context):
                    await self._make(definition, case, context)

    def refresh(self) -> None:
        """Brings the map up to date, so that the report can be shown."""
        self.paths.graph.refresh()
        self.report.remarks[:] = dict.fromkeys((*self.report.remarks, *self.paths.search.left_out.values()))

    async def finish(self, ran_to_its_end: bool) -> None:
        """Completes the report: adds the faults that are not in it yet, and the result of the search."""
        paths, report = self.paths, self.report
        paths.is_halted = True
        await paths.explain()
        has_all = (paths.search.done or not self._shared.plan.makes(EVERY_PATH, True)) and not (
            self._lacks_budget or report.obstacle
        )
        report.finished = ran_to_its_end
        report.complete = ran_to_its_end and report.had_good_run and has_all
        chosen, made = self._shared.plan.tries, {result.name for result in report.results}
        if chosen and report.complete and report.asked and not chosen & {EVERY_PATH, *made}:
            report.complete, report.advice = False, _NO_TRY_APPLIES
        if report.had_good_run and self._shared.plan.makes(EVERY_PATH, True):
            sentence = f"Valid input led to {report.size}."
            report.results.append(TryResult(EVERY_PATH, "", 0, sentence, findings=tuple(paths.found[:10])))
        if (covering := self._shared.plan.covering) is not None:
            call = self.executor.subject.call
            own = (branch for branch in covering if sent(branch.rounds[0]).call.target == call.target)
            paths.graph.compare(own, self.executor.known_steps)
        self.refresh()

    async def _gather(self, baseline: Baseline) -> None:
        """Makes the runs that a baseline needs: each kind of no at each question, and a second yes."""
        if baseline.is_gathered:
            return
        baseline.is_gathered = True
        del baseline.questions[:-_MOST_QUESTIONS]
        # The last question is the likeliest to guard the work, so a small budget goes to it first.
        for asked in reversed(baseline.questions):
            try:
                await self._gather_noes(baseline, asked)
                if len(baseline.yeses) < 2 and baseline is not self.paths.baselines[0]:
                    again = await self.paths.run(baseline.script)
                    await self.paths.learn(Job(baseline.script, is_repeat=True), again)
                    baseline.add_yes(again if baseline.goes_the_same_way(again) else baseline.yes)
                for run in (*asked.noes.values(), *asked.others.values()):
                    if not baseline.sees_work(asked.point) and baseline.has_own_values(run):
                        asked.repeats.append(await self.paths.run(run.script))
            except NotMadeError as reason:
                asked.obstacle = reason
        await self.paths.explain()

    async def _gather_noes(self, baseline: Baseline, asked: Question) -> None:
        """Runs a decline and a cancel at one question, and the other value of each two-sided field."""
        visit, steps = asked.visit, [step for step, _ in baseline.script]
        position = steps.index(visit.step) if visit.step in steps else len(steps)
        route, rest = baseline.script[:position], baseline.script[position + 1 :]
        # A later turn of a loop would be answered with this one's move.
        rest = tuple(part for part in rest if part[0] != visit.step)
        picks = picks_for(visit.asks, visit.responses, True)
        for pick in (pick for pick in picks if pick.tried.kind == "refusal"):
            run = await self.paths.run_once((*route, (visit.step, (pick,)), *rest))
            if run.round_at(asked.point):
                asked.noes[pick.slot[0], pick.tried.name] = run
        for pick in islice(
            (pick for pick in picks if _is_two_sided(asked, pick)), _OTHER_VALUES_PER_QUESTION
        ):
            move = (*(own for own in visit.move if own.slot != pick.slot), pick)
            if (run := await self.paths.run_once((*route, (visit.step, move), *rest))).round_at(asked.point):
                asked.others[pick] = run

    async def _make(self, definition: Try, case: Case, context: Context) -> None:
        """Makes one case of a try, and adds its result to the report.

        A case that an earlier path has had is skipped, except for a no, which is judged on every path.
        """
        step = case.question.visit.step if case.question else ""
        on_path = context.baseline if definition.phase == "refusals" and case.question else None
        key = definition.name, step, case.detail, on_path
        if key in self._made_cases or definition.name in self._shared.tried_once:
            return
        self._made_cases.add(key)
        self._shared.tried_once |= {definition.name} if definition.once else set()
        if case.needs:
            self.report.results.append(replace(_not_made(definition.name, case, case.needs), optional=True))
            return
        try:
            verdict, runs = await self._trial(definition, case, context)
            if not on_path and any(outcome(run.last).failure == "closed" for run in runs):
                # One dropped connection is not the tool's fault.
                verdict, runs = await self._trial(definition, case, context)
        except NotMadeError as reason:
            self._note_not_made(definition.name, case, reason)
        except (UnreachableError, InputError) as error:
            said = clip(error.received if isinstance(error, ConnectError) else str(error), 200).rstrip(".")
            failed = _not_made(definition.name, case, f"it could not be sent. {said}")
            self.report.results.append(replace(failed, unreachable=isinstance(error, UnreachableError)))
        else:
            # Paths that begin alike share the runs of their first noes.
            shown = [(result.name, result.evidence) for result in self.report.results]
            if verdict.rule or not (on_path and runs) or (definition.name, runs[0].last.id) not in shown:
                await self._conclude(definition.name, case, verdict, runs)

    async def _trial(self, definition: Try, case: Case, context: Context) -> tuple[Verdict, list[Run]]:
        """Calls the try's function, and returns its verdict and the runs that it made."""
        trial = Trial(definition.title, context, case)
        try:
            verdict = await definition.make(trial)
        finally:
            for run, executor in trial.runs.items():
                await executor.end(run)
        return verdict, [run for run in trial.runs if run.rounds]

    async def _conclude(self, name: str, case: Case, verdict: Verdict, runs: Sequence[Run]) -> None:
        """Stores a try's runs and adds its result, with any crash or lint finding in those runs."""
        report, paths = self.report, self.paths
        definition = TRIES.get(name)
        judges_crashes = definition is not None and definition.judges_crashes
        # Another tool's faults are for its own check to find.
        own = [run for run in runs if run.target == runs[0].target]
        # Lint's notes explain a refusal, which is the right reply to most tries.
        linted: Sequence[Severity] = (
            ("error", "warning", "info") if name == "revision" else ("error", "warning")
        )
        said_better = {finding.rule for result in report.results[:1] for finding in result.findings}
        said_better |= _LINTS_OF_A_LOOP if verdict.rule is rules.DECLINE_LOOPS else set()
        shown = [
            Occurrence(run, symptom)
            for run in own
            for symptom in symptoms(run, report.target, linted)
            if not judges_crashes or (symptom.from_lint and name == "revision")
            if not (symptom.from_lint and symptom.finding.rule in said_better)
        ]
        if broke := next((occurrence for occurrence in shown if not occurrence.symptom.from_lint), None):
            verdict = Verdict(broke.symptom.finding.message, round=broke.run.last)
        elif not judges_crashes and (lost := next((run.last for run in own if _is_unusable(run)), None)):
            verdict = replace(not_judged(f"The tool gave no usable reply. {reaction(lost)}"), round=lost)
        if definition and definition.overlaps and not (verdict.rule or shown):
            verdict, runs = replace(verdict, round=None), []
        await self.executor.keep(*runs)
        for occurrence in shown:
            if not (
                occurrence.run.made_by
                and not occurrence.symptom.from_lint
                and await paths.fails_alone(occurrence)
            ):
                await paths.add_symptom(occurrence, name, case)
        findings = list(
            {occurrence.symptom.finding.rule: occurrence.symptom.finding for occurrence in shown}.values()
        )
        round = verdict.round or (runs[-1].last if runs else None)
        if verdict.rule:
            findings.append(paths.findings.add(verdict, runs, name, case))
            if round and len(runs) == 1 and not runs[0].made_by and findings[-1].severity != "info":
                paths.graph.mark(runs[0], round.id, verdict.rule.name)
        number, evidence = case.question.number if case.question else 0, round.id if round else ""
        report.results.append(
            TryResult(name, case.detail, number, verdict.sentence, verdict.judged, tuple(findings), evidence)
        )

    def _note_not_made(self, name: str, case: Case, reason: NotMadeError) -> None:
        """Adds the result of a try that could not be made, with advice if data or budget ran out."""
        if isinstance(reason, OutOfDataError):
            self.report.advice, self.report.lacked_data = _MORE_DATA, True
        elif self.report.runs >= self.report.budget:
            self._lacks_budget = True
            self.report.advice = self.report.advice or "Raise the budget."
        self.report.results.append(_not_made(name, case, str(reason)))


def _not_made(name: str, case: Case, reason: str) -> TryResult:
    number = case.question.number if case.question else 0
    return TryResult(name, case.detail, number, f"Not tried, as {reason}.", judged=False)


def _is_unusable(run: Run) -> bool:
    """Says whether a run ended with no reply from the tool that could be judged."""
    got = outcome(run.last)
    return was_turned_away(run.last) or (got.status in ("failed", "malformed") and not got.server_cancelled)


def _is_two_sided(asked: Question, pick: Pick) -> bool:
    """Says whether the pick is the other value of a box, or of a field with two choices."""
    if pick.tried.kind != "choice":
        return False
    shape = fields_of(asked.visit.asks[pick.slot[0]])[pick.slot[1]].shapes[0]
    return shape.kind == "boolean" or len(shape.choices) == 2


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
        on_round: RoundListener,
        clients: ChosenClients,
    ) -> None:
        self._store, self._plan, self._reports, self._on_round = store, plan, reports, on_round
        self._clients = clients
        self._tools: list[ToolCheck] = []
        # The tools that get tries. The others only supply data.
        self._tested: list[ToolCheck] = []
        # What is being done now, for the progress line.
        self.doing = "connecting"
        # The round at which the server wanted a sign-in.
        self.refused: Round | None = None

    async def run(self, session: Session) -> None:
        """Runs the whole check, on sessions of its own with this session's server.

        The reports are completed however it ends, also when it is cancelled.
        """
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
                    tool.report.remarks += shared.watch.notes if shared.watch.watchers else ()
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
        """Finds each tool's good run, and then runs the tries and the search, costliest bugs first."""
        # One tool's replies may hold what another needs, so those that were not reached get a second look.
        for _ in range(2):
            await self._for_each_tool("finding arguments", lambda tool: tool.good_run.look())
        unreached = [tool for tool in self._tools if not (tool.good_run.has_worked or tool.report.read_only)]
        if len(self._tools) > 1:
            await self._for_each_tool(
                "finding arguments", lambda tool: tool.good_run.look_at_fresh_data(), unreached
            )
        if len(writers := [tool for tool in self._tools if not tool.report.read_only]) > 1:
            await self._for_each_tool(
                "finding arguments", lambda tool: tool.good_run.look_after_other_tools(), writers
            )
        await self._for_each_tool("finding arguments", lambda tool: tool.good_run.settle())
        shared.watch.drop_needless_readers()
        # A tool that never asks may use up what the others need, so it goes last from here on.
        self._tools.sort(key=lambda tool: not tool.report.asked)
        self._tested = [tool for tool in self._tools if not tool.executor.subject.only_helps]
        await self._for_each_tool("repeating the good run", ToolCheck.repeat)
        asking = [tool for tool in self._tested if tool.report.asked]
        await self._for_each_tool("trying other records", lambda tool: tool.good_run.other_records(), asking)
        if self._plan.command == "check":
            await self._make_tries(_COSTLY_BUGS)
        await self._for_each_tool("finding paths", lambda tool: tool.paths.explore(Rank.CHOICE), asking)
        await self._make_tries(_BEFORE_THE_SEARCH_ENDS)
        for tool in self._tools if self._clients.profiles else ():
            self.doing = f"{tool.report.target}: running as each client"
            good = next(iter(tool.paths.baselines), None)
            tool.report.clients = await run_as_clients(self._clients, tool.executor, good)
        shared.is_searching = True
        await self._for_each_tool("trying valid values", self._explore_to_the_end, self._tested)

    async def _make_tries(self, phases: Sequence[Phase]) -> None:
        for phase in phases:
            await self._for_each_tool(f"trying {phase}", partial(self._try, phase), self._tested)

    async def _try(self, phase: Phase, tool: ToolCheck) -> None:
        """Makes one phase's tries on one tool. Some tries use the other tools as well."""
        peers = [other.context for other in self._tools if other is not tool and other.context]
        await tool.make_tries(phase, peers)

    async def _explore_to_the_end(self, tool: ToolCheck) -> None:
        """Finishes the search of one tool, and makes the tries on each new path that it finds."""
        while True:
            has_more = self._plan.makes(EVERY_PATH, True) and await tool.paths.explore()
            for phase in _BEFORE_THE_SEARCH_ENDS if has_more else get_args(Phase):
                await self._try(phase, tool)
            if not has_more:
                return

    async def _for_each_tool(
        self,
        doing: str,
        work: Callable[[ToolCheck], Awaitable[object]],
        only: Sequence[ToolCheck] | None = None,
    ) -> None:
        """Does the work for each tool that can still be reached. `doing` names it for the progress line."""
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
