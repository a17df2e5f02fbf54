"""Finds a tool's good run: arguments that get it to ask, and answers that get it to do its work."""

from collections import defaultdict
from contextlib import suppress
from itertools import islice

from inspector.check.baseline import CALL, Baseline, ends_alike
from inspector.check.executor import MOST_RESETS, NotMadeError, OutOfDataError, always_after_call
from inspector.check.findings import Occurrence, symptoms
from inspector.check.moves import Rank, Script, picks_for
from inspector.check.paths import Paths
from inspector.check.reach import Arguments, Column
from inspector.check.report import GOOD_RUN, TryResult
from inspector.check.runs import AT_URL, KEPT_COMING, Run, outcome_of, quoted
from inspector.check.search import Job
from inspector.check.tries.answers import adding
from inspector.check.tries.trial import Verdict, reaction
from inspector.client.changes.probes import is_read_only
from inspector.lint import tries as rules
from inspector.protocol.reading import outcome, sent
from inspector.protocol.rejection import refused
from inspector.protocol.summary import clip, reply_text
from inspector.protocol.wire.jsontext import as_object, dump

# The most sets of arguments that are tried, and the most of those that get to a question but no further.
_MOST_CANDIDATES = 40
_MOST_THAT_ASK = 4
_MOST_ANSWERS = 16
_MOST_KINDS = 12
_MOST_WORK_UNASKED = 3


class GoodRun:
    """Looks for the good run of one tool. It can look again once other tools have shown more values."""

    def __init__(self, paths: Paths) -> None:
        self._paths, self._executor, self._report = paths, paths.executor, paths.report
        self._tried = set[str]()
        # By an argument and the words of a refusal: the columns whose values got it. None is a made-up value.
        self._refusals = defaultdict[tuple[str, str], set[Column | None]](set)
        self._wrong_columns = set[tuple[str, Column]]()
        self._best: tuple[Run, Arguments] | None = None
        self._is_settled, self._work_unasked = False, 0

    @property
    def is_hopeless(self) -> bool:
        """Says whether there is no good run, and other answers would not find one either."""
        report = self._report
        return not (report.had_good_run or report.asked) or bool(
            self._best and (self._best[0].typos or self._best[0].stop) and not report.had_good_run
        )

    async def look(self) -> None:
        """Tries the likeliest arguments that have not been tried, until the tool asks and does its work."""
        executor, asking = self._executor, 0
        if self._is_settled:
            return
        await executor.prepare()
        rows = await executor.shared.listings.rows(await executor.shared.sessions.start())
        is_fixed = executor.subject.is_fixed or executor.entry.kind == "resource"
        found = [executor.arguments] if is_fixed else executor.finder.candidates(rows)
        listed = map(executor.shared.listings.from_lists, found)
        untried = (arguments for arguments in listed if self._is_worth_trying(arguments))
        for number, arguments in enumerate(islice(untried, _MOST_CANDIDATES)):
            self._tried.add(arguments.key_with_rows)
            try:
                run = await self._run((), arguments, prepared=not number)
            except NotMadeError:
                break
            with suppress(NotMadeError):
                run = await self._with_a_yes(run, arguments) if run.asked else run
            self._note_what_it_makes(run, arguments)
            self._note_wrong_columns(run, arguments)
            if self._best is None or _rank_of_run(run, arguments) > _rank_of_run(*self._best):
                self._best = run, arguments
            asking += run.asked
            self._work_unasked += self._did_work_unasked(run)
            # Listed values that show no change may be the wrong ones, though the tool does not say so.
            is_unproven = bool(arguments.columns) and run.watched and not run.has_changes
            is_good = run.asked and run.ended_well
            is_plain = not run.asked and run.ended_well and is_read_only(executor.entry) and number >= 2
            # A tool that has done its work several times without a question is not given more data to change.
            is_plain |= self._work_unasked >= _MOST_WORK_UNASKED and not executor.finder.has_actions
            self._is_settled = (is_good and not is_unproven) or is_plain or bool(run.typos)
            if self._is_settled or asking >= (2 if is_good else _MOST_THAT_ASK):
                break

    def _did_work_unasked(self, run: Run) -> bool:
        """Says whether a run changed more than a log. A log also changes in calls that ask or are refused."""
        logs, first = self._executor.shared.logs, next(iter(run.rounds.values()))
        targets = {change.target for change in first.changes}
        if run.asked or not run.ended_well:
            logs |= targets
        return not targets <= logs

    @property
    def has_worked(self) -> bool:
        return self._best is not None and self._best[0].ended_well

    async def look_at_fresh_data(self) -> None:
        """Looks once more after a reset, as the other tools may have used up what this one needs."""
        if await self._executor.shared.reset():
            self._tried.clear()
            self._wrong_columns.clear()
            await self.look()

    async def look_after_other_tools(self) -> None:
        """Looks for a good run after each other tool, if this one has neither asked nor changed anything."""
        if self._best is None or self._best[0].asked or self._work_unasked:
            return
        executor, arguments = self._executor, self._best[1]
        with suppress(NotMadeError):
            # The runs of other tools may have prepared it already.
            run = await self._run((), arguments)
            if not run.asked and await executor.find_preparer(arguments):
                run = await self._run((), arguments, prepared=True)
            if run.asked:
                self._best = await self._with_a_yes(run, arguments), arguments

    def _is_worth_trying(self, arguments: Arguments) -> bool:
        is_wrong = any(field in self._wrong_columns for field in arguments.columns.items())
        return not (is_wrong or arguments.key_with_rows in self._tried)

    def _note_wrong_columns(self, run: Run, arguments: Arguments) -> None:
        """Learns which listed columns are of no use for an argument.

        If values from several columns get the same refusal, which quotes the value, none of them is right.
        """
        reply = reply_text(run.last)
        blamed = [
            name for name, value in arguments.values.items() if isinstance(value, str) and value in reply
        ]
        if run.asked or run.has_changes or len(blamed) != 1:
            return
        (name,) = blamed
        columns = self._refusals[name, reply.replace(arguments.values[name], "")]
        columns.add(arguments.columns.get(name))
        if len(columns) > 2:
            self._wrong_columns |= {(name, column) for column in columns if column}

    async def other_records(self) -> None:
        """Calls the tool for a record of each other kind, such as another status. It may go another way."""
        executor, paths = self._executor, self._paths
        if not (paths.baselines and executor.arguments.columns):
            return
        rows = await executor.shared.listings.rows(await executor.shared.sessions.start())
        # The list of all such records has more kinds than a list that only refers to some.
        model = executor.shared.listings.from_lists(executor.arguments, widest=True)
        with suppress(NotMadeError):
            for arguments in islice(executor.finder.of_other_kinds(model, rows), _MOST_KINDS):
                await executor.prepare()
                run = await executor.start((), always_after_call, arguments=arguments)
                step = run.all_visits[-1].step
                if run.pending and not executor.knows_first_step(step):
                    executor.add_first_step(step, arguments)
                    await executor.end(await executor.send(run, run.pending))
                    run = await self._with_a_yes(run, arguments)
                    await paths.learn(Job(run.script), run)
                    continue
                executor.other_kinds += [arguments] if run.pending else []
                await executor.end(run)
                await self._report_crash(run)

    async def settle(self) -> None:
        """Takes the best run so far as the good run, and reports it, or why there is none."""
        paths, executor, report = self._paths, self._executor, self._report
        if self._best is None:
            report.obstacle = (
                report.obstacle or "No arguments that fit its schema could be made up. Give them."
            )
            return
        run, executor.arguments = self._best
        report.arguments = executor.finder.origins(executor.arguments)
        report.asked, report.had_good_run = run.asked, run.ended_well and not run.typos
        executor.asks = run.asked
        executor.good = run.script if report.had_good_run else executor.good
        if run.all_visits[1:]:
            executor.add_first_step(run.all_visits[1].step, executor.arguments)
        executor.known_steps.most_visits = max(visit.point[1] for visit in run.all_visits) + 3
        await executor.keep(run)
        shown = await paths.learn(Job(run.script), run, ("error", "warning", "info"))
        findings = [symptom.finding for symptom in shown]
        if fault := await self._why_it_failed(run):
            paths.dismiss(run)
            findings = [symptom.finding for symptom in shown if symptom.from_lint]
            findings.append(paths.findings.add(fault, [run], GOOD_RUN))
        if report.had_good_run:
            paths.baselines.append(Baseline(run))
            sentence = f"It stopped at a URL, which only a person can agree to: {quoted(run.last)}."
            sentence = sentence if run.stop == AT_URL else reaction(run.last)
        else:
            why = f"{run.stop}." if run.stop else reaction(run.last)
            sentence = f"No call of {report.target} got to a good end, so nothing could be varied. {why}"
        if not (report.had_good_run and run.asked):
            report.said = "" if outcome(run.last).lost else clip(reply_text(run.last), 200)
            report.advice = _advice(run, bool(fault))
        report.results.append(
            TryResult(GOOD_RUN, "", 0, sentence, report.had_good_run, tuple(findings), run.last.id)
        )
        for symptom in shown:
            if symptom.from_lint or not fault:
                await paths.add_symptom(Occurrence(run, symptom), GOOD_RUN)

    async def repeat(self) -> tuple[Verdict, list[Run]]:
        """Makes the good run again. That shows what varies in its reply, and whether it uses values up."""
        paths, executor = self._paths, self._executor
        baseline = paths.baselines[0]
        runs = [await self._run(baseline.script, executor.arguments)]
        if not executor.asks:
            await paths.learn(Job(baseline.script, is_repeat=True), runs[0])
            return Verdict(reaction(runs[0].last)), runs
        worked_again = baseline.did_the_work(runs[0], CALL)
        is_same = baseline.goes_the_same_way(runs[0])
        if is_same and not worked_again and not ends_alike(baseline.yes, runs[0]):
            # A code is another in each run, and a refusal is not.
            runs.append(await self._run(baseline.script, executor.arguments))
            is_same = baseline.goes_the_same_way(runs[1]) and not ends_alike(*runs)
        if not is_same or (baseline.sees_work() and not worked_again):
            if fresh := await self._with_fresh_values(baseline, runs[0]):
                runs, is_same = [fresh], True
            elif is_same:
                # It does nothing the second time and says the same, so its replies still tell.
                executor.uses_values_up = False
                executor.used_up.clear()
        if not is_same:
            sentence = f"The same call of {self._report.target} went another way the second time."
            return Verdict(f"{sentence} {reaction(runs[0].last)}", rules.NOT_REPEATABLE), runs[:1]
        for run in runs:
            baseline.add_yes(run)
            await paths.learn(Job(baseline.script, is_repeat=True), run)
        return Verdict(f"The call went the same way. {reaction(runs[0].last)}"), runs

    async def _with_fresh_values(self, baseline: Baseline, stale: Run) -> Run | None:
        """Returns a run that does the work again with other arguments, or None if none does.

        It is for a tool that uses its arguments up, as the `stale` run with the old ones suggests.
        """
        executor = self._executor
        executor.uses_values_up = True
        executor.used_up.add(executor.arguments.key)
        executor.resets_left = 1
        try:
            for _ in range(3):
                fresh = await self._paths.run(baseline.script)
                is_new = baseline.did_the_work(fresh, CALL) or not (
                    baseline.sees_work() or ends_alike(stale, fresh)
                )
                if baseline.goes_the_same_way(fresh) and is_new:
                    return fresh
                executor.used_up.add(executor.arguments.key)
        except OutOfDataError:
            pass
        finally:
            executor.resets_left = MOST_RESETS
        return None

    async def _run(self, script: Script, arguments: Arguments, prepared: bool = False) -> Run:
        """Makes a run that is judged for crashes, though it may not become part of the map."""
        if not prepared:
            await self._executor.prepare()
        if self._executor.subject.earlier:
            arguments = self._executor.arguments
        run = await self._paths.run(script, arguments)
        if self._best:
            await self._report_crash(run)
        return run

    async def _report_crash(self, run: Run) -> None:
        for symptom in symptoms(run, self._report.target, ()):
            await self._paths.add_symptom(Occurrence(run, symptom), GOOD_RUN, is_on_map=False)

    async def _with_a_yes(self, run: Run, arguments: Arguments) -> Run:
        """Returns this run, or a better one if its example answers turn out to be a no.

        The yes may be another choice, or a text that has to be typed.
        """
        given = self._executor.shared.plan.answers_for(self._executor.subject).given
        for _ in range(_MOST_THAT_ASK):
            visit = run.visits[-1]
            picks = [
                pick
                for pick in picks_for(visit.asks, visit.responses, False, run.texts_to_type)
                if pick.tried.kind in ("choice", "typed") and pick.tried.value is not False
                if pick.slot[1] not in given.fields and visit.asks[pick.slot[0]].key not in given.answers
            ]
            has_worked = bool(Baseline(run).work(run, visit.point))
            if (
                has_worked
                or not picks
                or len(run.visits) < 2
                or run.has_refusal
                or self._executor.subject.is_fixed
            ):
                break
            route = run.script[:-1]
            declines = (
                pick for pick in picks_for(visit.asks, visit.responses, True) if pick.tried.name == "decline"
            )
            no = await self._run((*route, (visit.step, tuple(islice(declines, 1)))), arguments)
            is_stuck = not run.ended_well or ends_alike(run, no)
            if not no.asked or outcome_of(run.last) == "fault":
                break
            worth = [
                pick
                for pick in picks
                if is_stuck
                or (pick.tried.rank == Rank.CHOICE and (run.watched or pick.tried.kind == "typed"))
            ]
            for pick in sorted(worth, key=lambda pick: pick.tried.rank)[:_MOST_ANSWERS]:
                other = await self._run(
                    (*route, (visit.step, (*(p for p in visit.move if p.slot != pick.slot), pick))), arguments
                )
                differs = not (ends_alike(other, run) or ends_alike(other, no)) and (
                    is_stuck or pick.tried.kind == "typed"
                )
                if other.ended_well and other.asked and (differs or Baseline(other).work(other, visit.point)):
                    run = other
                    break
            else:
                break
        return run

    def _note_what_it_makes(self, run: Run, arguments: Arguments) -> None:
        """Notes the lists that this tool adds to, so that it can supply other tools with values."""
        executor = self._executor
        targets = [change.target for changes in run.changes.values() for change in changes]
        changed = set[str]().union(*(executor.shared.watch.shown_by.get(target, ()) for target in targets))
        if run.ended_well and (changed or executor.good is None):
            executor.good, executor.arguments = run.script, arguments
            executor.makes |= {*changed, executor.entry.name}

    async def _why_it_failed(self, run: Run) -> Verdict | None:
        """Returns the fault that kept a call with several questions from its end, if it is a usual one.

        Either the server asks in a circle, or it expects earlier answers to be sent again.
        """
        tool, looping = self._report.target, [visit for visit in run.visits if visit.point[1]]
        states = {dump(outcome(round).state or None) for round in list(run.rounds.values())[-3:]}
        if run.stop == KEPT_COMING and (len({visit.step for visit in looping}) > 1 or len(states) == 1):
            sentence = f"Every question got a valid answer, and {tool} still kept asking {quoted(run.last)}."
            return Verdict(sentence, rules.NEVER_FINISHES)
        *before, latest = (as_object(sent(round).responses) for round in run.rounds.values())
        earlier = {key: answer for answers in before for key, answer in answers.items() if key not in latest}
        if not (refused(run.last) and earlier) or any(outcome(round).once for round in run.rounds.values()):
            return None
        point = run.visits[-1].point
        try:
            again = await self._executor.start(run.script, lambda at: at == point)
        except NotMadeError:
            return None
        if again.pending:
            await self._executor.send(again, adding(earlier)(again.pending), lambda at: not at[1])
        await self._executor.end(again)
        if refused(again.last) or not (again.ended_well or again.pending):
            return None
        keys = clip(" and ".join(f"“{key}”" for key in earlier), 200)
        sentence = (
            f"Round {len(run.rounds)} of {tool} failed with {quoted(run.last)}. It works only when the "
            f"earlier answer {keys} is sent again, and a client sends only the latest answers."
        )
        return Verdict(sentence, rules.EARLIER_ANSWER_EXPECTED)


def _rank_of_run(run: Run, arguments: Arguments) -> tuple[float, ...]:
    """Returns a key that sorts candidates for the good run, the best last."""
    return (
        run.asked,
        run.ended_well,
        run.has_changes,
        run.asked * (bool(arguments.columns) + arguments.likeness),
    )


def _advice(run: Run, is_faulty: bool) -> str:
    """Says what the user could do about a tool that had no good run, or never asked."""
    if run.typos:
        return run.typos[0].typo_message
    if is_faulty or outcome_of(run.last) == "fault":
        return "Mend that first."
    if run.stop:
        return f"{run.stop}. Give the answers that it needs, or raise the limit on rounds."
    if run.ended_well:
        return "If it should ask, give arguments that make it do so."
    return "Give arguments or answers that work, or a recording of a good call."
