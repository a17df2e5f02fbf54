"""Makes a tool's runs with valid input, and adds what each shows to the map, the search and the baselines."""

import asyncio
from collections import deque
from collections.abc import Collection, Sequence
from dataclasses import replace

from inspector.check.baseline import Baseline
from inspector.check.executor import Executor, NotMadeError, OutOfDataError
from inspector.check.findings import Findings, KnownFault, Occurrence, Shrinker, Symptom, symptoms
from inspector.check.graph import Graph
from inspector.check.moves import Rank, Script, Slot
from inspector.check.reach import Arguments
from inspector.check.report import Report
from inspector.check.runs import Run, hung, outcome_of, was_turned_away
from inspector.check.search import Job, Search, key_of
from inspector.check.tries.trial import Case
from inspector.client.auth import needs_sign_in
from inspector.protocol.model import Finding, Round, Severity
from inspector.protocol.reading import outcome, sent
from inspector.protocol.summary import clip, reply_text
from inspector.protocol.wire.jsontext import as_object

_MOST_BASELINES = 12
_SHRINKING_RUNS = 40
_MOST_HANGS = 8
_MOST_RESETS = 3
_MOST_FAULTS = 50
_MOST_SAMPLES = 60
_ERRORS: tuple[Severity, ...] = ("error",)


class CutOffError(Exception):
    """The tool can no longer be reached, so later runs would say nothing about it."""

    def __init__(self, sentence: str, last: Round | None = None) -> None:
        super().__init__(sentence)
        self.last = last


class Paths:
    """The paths that valid input takes through one tool, and the faults on them."""

    def __init__(self, executor: Executor, report: Report) -> None:
        self.executor, self.report = executor, report
        self.graph, self.findings = Graph(report), Findings(executor, report)
        self.search = Search(executor.known_steps, report.seed)
        # The ways to a result that the tries are made on. The good run's is the first.
        self.baselines: list[Baseline] = []
        # Some of the runs in which every answer was a yes.
        self.samples: list[Run] = []
        # What the search found, for its one result.
        self.found: list[Finding] = []
        # No more runs are made for the search, or to shrink a fault.
        self.is_halted = False
        # By script: the runs that a baseline may want, so that none is made twice.
        self._made: dict[int, Run] = {}
        # The scripts that are to become baselines once they have been run and watched.
        self._routes = deque[Script]()
        self._explained: list[KnownFault] = []
        self._unexplained = deque[Occurrence]()
        self._hangs = 0
        self._resets_left = _MOST_RESETS

    async def run(
        self, script: Script, arguments: Arguments | None = None, watched: bool = True, worker: int = 0
    ) -> Run:
        """Makes a whole run. A connection that drops gets a second chance before the tool is blamed."""
        for _ in range(2):
            run = await self.executor.start(script, arguments=arguments, watched=watched, worker=worker)
            await self.executor.end(run)
            if outcome(run.last).failure != "closed":
                break
        last, got = run.last, outcome(run.last)
        is_gone = got.failure not in (None, "limit", "closed", "timeout")
        if (
            (is_gone and not (got.server_cancelled or run.given_up))
            or was_turned_away(last)
            or needs_sign_in(last)
        ):
            await self.executor.keep(run)
            raise CutOffError(f"The tool could not be reached any more: {clip(reply_text(last), 200)}", last)
        self._hangs += hung(last)
        if self._hangs > _MOST_HANGS:
            raise CutOffError(f"It was ended after {_MOST_HANGS} runs had hung.")
        return run

    async def run_once(self, script: Script) -> Run:
        """Returns a watched run of that script. One that the search has made already will do."""
        run = self._made.get(key_of(script))
        if run is None or self._lacks_watching(run):
            run = self._made[key_of(script)] = await self.run(script)
            await self.learn(Job(script), run)
        return run

    async def learn(self, job: Job, run: Run, linted: Collection[Severity] = _ERRORS) -> list[Symptom]:
        """Adds a run to the map and to the search, and returns the symptoms in it."""
        self.report.remarks += [
            typo.typo_message for typo in run.typos if typo.typo_message not in self.report.remarks
        ]
        if run.given_up:
            self.search.give_up(job)
            return []
        links = self.graph.links(run)
        is_new = self.graph.is_new(links)
        if self.graph.add(run, links) or job.is_repeat:
            await self.executor.keep(run)
        self.search.learn(job, run, links, is_new)
        self.report.asked |= run.asked
        if run.ended_well and not run.has_refusal and len(self.samples) < _MOST_SAMPLES:
            self.samples.append(run)
        picks = [pick for _, move in run.script for pick in move]
        if run.watched or not self.executor.shared.watch.watchers:
            is_wanted = all(pick.tried.kind in ("choice", "refusal") for pick in picks) and len(picks) <= 2
            self._made |= (
                {key_of(run.script): run} if is_wanted and key_of(run.script) not in self._made else {}
            )
        if self.baselines or self.report.results:
            self._note_route(run, is_new)
        shown = list(symptoms(run, self.report.target, linted))
        for symptom in (
            symptom for symptom in shown if is_new and self.is_explained(Occurrence(run, symptom))
        ):
            self.graph.mark(run, symptom.finding.round_id, symptom.finding.rule)
        self._unexplained += (Occurrence(run, symptom) for symptom in shown)
        return shown

    async def explore(self, up_to: Rank | None = None) -> bool:
        """Makes the runs that the search chooses, or with `up_to` only those up to that rank.

        Without `up_to`, it returns True as soon as it finds a new baseline, so that the tries can be made on
        it.
        """
        known = len(self.baselines)
        # The details of valid values are not worth many starts of the server.
        resets_left, self.executor.resets_left = (
            self.executor.resets_left,
            min(self.executor.resets_left, self._resets_left),
        )
        try:
            return await self._explore(up_to, known)
        finally:
            self._resets_left, self.executor.resets_left = self.executor.resets_left, resets_left

    async def _explore(self, up_to: Rank | None, known: int) -> bool:
        while not self.is_halted and (self._routes or (jobs := self._batch(up_to))):
            try:
                await (self._follow(self._routes.popleft()) if self._routes else self._make(jobs))
            except NotMadeError as reason:
                self.is_halted = True
                if isinstance(reason, OutOfDataError):
                    self.report.lacked_data = True
                    self.report.remarks.append("The data ran out before every valid value had been tried.")
            await self.explain()
            if up_to is None and len(self.baselines) > known:
                return True
        return False

    async def explain(self) -> None:
        """Reports each symptom that no known fault explains, after shrinking it to its simplest run."""
        while self._unexplained and len(self._explained) < _MOST_FAULTS:
            shown = self._unexplained.popleft()
            if self.is_explained(shown):
                continue
            # Each run that hangs takes the whole time limit.
            is_fixed = self.is_halted or hung(shown.run.last) or shown.symptom.finding.severity != "error"
            runs = 0 if is_fixed else min(_SHRINKING_RUNS, (self.report.budget - self.report.runs) // 2)
            shrinker = Shrinker(shown, self._rerun, runs)
            try:
                await shrinker.shrink(self.search.shortest_way(shown.step))
            finally:
                await self.add_symptom(shrinker.best, cause=shrinker.cause)
        self._unexplained.clear()

    async def fails_alone(self, shown: Occurrence) -> bool:
        """Says whether a crash in a try also happens with only its arguments and answers.

        If so, the try is not to blame, and the crash is reported as one on valid input.
        """
        run, symptom = shown.run, shown.symptom
        if run.valid and shown.varied and self.is_explained(shown):
            return True
        if not (run.valid and shown.varied) and (symptom.raised or hung(run.last)):
            # A traceback tells crashes apart by itself, and a second hang would take the whole time limit.
            return False
        arguments = replace(self.executor.arguments_of(run), values=as_object(sent(run.last).call.arguments))
        _, found = await self._rerun(run.script, arguments) or (None, [])
        await self.explain()
        return any(other.resembles(symptom) for other in found)

    def is_explained(self, shown: Occurrence) -> bool:
        """Says whether a fault that is already reported accounts for this symptom."""
        return any(known.explains(shown) for known in self._explained)

    def dismiss(self, run: Run) -> None:
        """Forgets a run's crash, as another finding says what is behind it."""
        for shown in [
            shown for shown in self._unexplained if shown.run is run and not shown.symptom.from_lint
        ]:
            self._unexplained.remove(shown)
            self._explained.append(KnownFault(shown.symptom, shown.step, set()))

    async def add_symptom(
        self,
        shown: Occurrence,
        name: str = "",
        case: Case | None = None,
        cause: set[tuple[str, Slot]] | None = None,
        is_on_map: bool = True,
    ) -> None:
        """Reports a crash, a hang or a finding of lint, unless it is a known fault."""
        run, symptom = shown.run, shown.symptom
        # The answers alone do not tell what made a try's run crash.
        is_comparable = not run.made_by or symptom.from_lint or bool(symptom.raised)
        if is_comparable and self.is_explained(shown):
            return
        await self.executor.keep(run)
        cause = shown.varied if cause is None else cause
        if is_comparable and (run.valid or symptom.from_lint):
            self._explained.append(KnownFault(symptom, shown.step, cause))
        self.findings.add_symptom(shown, name, case, cause)
        if is_on_map and not run.made_by and symptom.finding.severity != "info":
            self.graph.mark(run, symptom.finding.round_id, symptom.finding.rule)

    def _lacks_watching(self, run: Run) -> bool:
        return bool(self.executor.shared.watch.watchers) and not run.watched

    def _batch(self, up_to: Rank | None) -> list[Job]:
        """Returns the search's next jobs: one, or one for each worker.

        Runs go in parallel only where they need no watching, and cannot use each other's values up.
        """
        executor, jobs = self.executor, list[Job]()
        may_overlap = up_to is None and not (executor.uses_values_up or executor.arguments.columns)
        most = min(executor.shared.plan.workers if may_overlap else 1, self.report.budget - self.report.runs)
        while len(jobs) < most and (job := self.search.take(up_to)):
            jobs.append(job)
        return jobs

    async def _make(self, jobs: Sequence[Job]) -> None:
        """Makes the runs of these jobs at the same time, and learns from each."""

        async def run(job: Job, worker: int) -> Run:
            tried = [pick.tried for _, move in job.script for pick in move]
            # Reading the data after every round takes time, so the details of valid answers go unwatched.
            matters = all(value.rank == Rank.CHOICE for value in tried) or any(
                value.kind == "refusal" for value in tried
            )
            return await self.run(job.script, watched=matters and len(jobs) == 1, worker=worker)

        made = await asyncio.gather(*map(run, jobs, range(len(jobs))), return_exceptions=True)
        # Runs are learnt from in the order of their batch, so that timing does not steer the search.
        for job, result in zip(jobs, made, strict=True):
            if isinstance(result, Run):
                self.found += [symptom.finding for symptom in await self.learn(job, result)]
        if error := next((result for result in made if isinstance(result, BaseException)), None):
            raise error

    def _note_route(self, run: Run, is_new: bool) -> None:
        """Plans a baseline if this run took a new way to a result, or to a no with a new ending."""
        if not run.asked or run.typos or len(self.baselines) + len(self._routes) >= _MOST_BASELINES:
            return
        if run.has_refusal:
            position = next(at for at, visit in enumerate(run.visits) if visit.action != "accept")
            route = (*run.script[:position], (run.visits[position].step, ()))
            is_known = any(
                route[:-1] == script[:position]
                for script in (*self._routes, *(baseline.script for baseline in self.baselines))
            )
            is_odd = is_new or any(good.work(run, run.visits[position].point) for good in self.baselines[:1])
            if is_odd and not is_known and outcome_of(run.last) != "fault":
                self._routes.append(route)
            return
        if is_new and run.ended_well and not self._is_a_no(run):
            if self._lacks_watching(run):
                self._routes.append(run.script)
            else:
                self._add_baseline(run)

    def _is_a_no(self, run: Run) -> bool:
        """Says whether a run's valid answers stopped the work, as an unticked box does.

        Such a run is no path to make tries on.
        """
        if not self.baselines:
            return False
        good, last = self.baselines[0], run.visits[-1]
        asked = next((asked for asked in good.questions if asked.point == last.point), None)
        if asked and good.acted(run, asked) and not good.ends_as_a_no(run):
            return False
        is_unticked = [pick.tried.value for pick in last.move] == [False] and len(
            last.asks[0].properties
        ) == 1
        return good.ends_as_a_no(run) or (is_unticked and not good.work(run, last.point))

    async def _follow(self, route: Script) -> None:
        """Runs a planned route with watching, and makes it a baseline if it ends in a yes."""
        run = await self.run(route)
        await self.learn(Job(route), run)
        if run.ended_well and not (run.has_refusal or self._is_a_no(run)):
            self._add_baseline(run)

    def _add_baseline(self, run: Run) -> None:
        if all(baseline.script != run.script for baseline in self.baselines):
            self.report.had_good_run = True
            self.baselines.append(Baseline(run))

    async def _rerun(
        self, script: Script, arguments: Arguments | None = None
    ) -> tuple[Run, list[Symptom]] | None:
        """Makes a run for the shrinker. Returns it with its symptoms, or None if it could not be made."""
        try:
            run = await self.run(script, arguments, watched=False)
        except NotMadeError:
            return None
        return run, await self.learn(Job(script), run)
