"""Makes every run of a check, and finds each tool new arguments when its old ones are used up."""

import asyncio
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import TypeAlias

from inspector.answers.source import Answers
from inspector.answers.varying.values import Values
from inspector.check.moves import Script
from inspector.check.plan import Plan, Subject, best_branch
from inspector.check.reach import ArgumentFinder, ArgumentHistory, Arguments, Listings, rows_in
from inspector.check.report import START, Fault, Report
from inspector.check.runs import KnownSteps, Point, Responder, Run, outcome_of, questions
from inspector.client.changes.probes import data_in, is_read_only
from inspector.client.changes.watch import Watch
from inspector.client.own_sessions import OwnSessions
from inspector.client.recording import RoundListener
from inspector.client.runner import Runner
from inspector.client.session import Session
from inspector.client.user_commands import run_setup
from inspector.errors import InputError, UnreachableError
from inspector.lines import counted
from inspector.protocol.catalog import Entry, Kind, catalog
from inspector.protocol.drafts import retry
from inspector.protocol.model import Call, Draft, Edit, Frame, Profile, Round, new_id
from inspector.protocol.reading import notifications, outcome, server_request
from inspector.protocol.wire.jsontext import as_object
from inspector.replay.links import Links
from inspector.replay.replay import Replay
from inspector.replay.script import Script as ReplayScript
from inspector.store import Store

# Says whether a run pauses before it answers at that point.
Pause: TypeAlias = Callable[[Point], bool]

PATIENCE_SECONDS = 2.0
# The most resets for one tool. Each takes a start of the server.
MOST_RESETS = 40
# After this many values in a row have not worked, the list is taken to be used up.
_MOST_MISSES = 10
# After this many records with some value, such as a status, have failed, others with it come last.
_DOUBTFUL = 2
_MOST_SUCCESSORS = 50
_MOST_PREPARERS = 6
# How often a tool's lists are searched anew after its data has run out.
_MOST_SEARCHES = 30
# A refund needs a payment, which needs an order. Longer chains take longer than a reset.
_LONGEST_CHAIN = 2


class NotMadeError(Exception):
    """A run could not be made. The text gives the reason, and follows “Not tried, as”."""


class OutOfDataError(NotMadeError):
    """Every value that gets the tool to its questions has been used up."""


def never(point: Point) -> bool:
    """A `Pause` for a run that goes straight to its end."""
    return False


def always(point: Point) -> bool:
    """A `Pause` for a run that stops before every request, also the first."""
    return True


def always_after_call(point: Point) -> bool:
    """A `Pause` for a run that makes its call, and stops before every answer."""
    return point[0] != START


@dataclass
class Shared:
    """What the tools of one check have in common: the server's sessions, its data and its watchers."""

    plan: Plan
    store: Store
    sessions: OwnSessions
    # This is called with each round that is stored.
    on_round: RoundListener
    watch: Watch = field(default_factory=Watch)
    listings: Listings = field(default_factory=Listings)
    executors: list["Executor"] = field(default_factory=list)
    # The sessions of the other workers.
    workers: list[OwnSessions] = field(default_factory=list)
    # The questions that runs have walked away from. They may hold a lock or a reservation.
    left_open: list[tuple[Session, Round]] = field(default_factory=list)
    # The targets that change in a first round which only asks, or is refused.
    logs: set[str] = field(default_factory=set)
    # Why the server does not connect, by revision.
    refused_revisions: dict[str, UnreachableError] = field(default_factory=dict)
    # Every fault so far, by its id.
    faults: dict[str, Fault] = field(default_factory=dict)
    # The search through all valid values has begun.
    is_searching: bool = False
    # The names of the tries that are made only once, and have been.
    tried_once: set[str] = field(default_factory=set)
    # The data is as a new process of the server has it, so a restart would bring nothing back.
    is_fresh: bool = True

    async def run_setup(self, session: Session) -> None:
        """Runs the user's command that resets the server's data, if there is one."""
        if self.plan.setup:
            await run_setup(
                self.plan.setup, session.limits.request_seconds, session.masker, session.commands_folder
            )
            self.watch.lose_track()

    async def close_open_questions(self) -> bool:
        """Cancels the questions that were left open, and says whether there were any."""
        left, self.left_open = self.left_open[-_MOST_MISSES:], []
        for session, round in left:
            if not session.failure:
                cancel = retry(round, {ask.key: {"action": "cancel"} for ask in outcome(round).asks})
                await Runner(None, session, watch_for=lambda _: None).run(cancel, max_rounds=1)
                self.watch.lose_track()
        return bool(left)

    async def reset(self) -> bool:
        """Restarts the server to get its data back, in a fresh copy if it has one. Returns whether it did."""
        if self.is_fresh or not (await self.sessions.start()).server.program:
            return False
        await self.sessions.reset()
        self.forget_data()
        return True

    def forget_data(self) -> None:
        """Forgets which values are used up and which questions are open, after the server has restarted."""
        self.is_fresh, self.left_open, self.listings.replied = True, [], []
        for executor in self.executors:
            executor.used_up.clear()


class Executor:
    """Makes the runs of one tool. Only those that `keep` is given are stored."""

    def __init__(self, shared: Shared, subject: Subject, report: Report, session: Session) -> None:
        self.shared, self.subject, self.known_steps, self.server = (
            shared,
            subject,
            KnownSteps(),
            session.server,
        )
        listed = subject.template or catalog(session.connection).entry_for(subject.call)
        kind: Kind = "tool" if subject.call.method == "tools/call" else "resource"
        self.entry = listed or Entry(kind, subject.call.target, {})
        given = as_object(subject.call.arguments)
        self.finder = ArgumentFinder(self.entry, given)
        # The arguments that the next run takes.
        self.arguments = Arguments(given)
        # These are known once the good run has been made and repeated.
        self.asks = self.uses_values_up = False
        # The good run's script. Other tools have it run when they need what it makes.
        self.good: Script | None = None
        # The sources of the rows that its good run added or changed.
        self.makes = set[str]()
        # The keys of arguments that a yes has used, or that did not lead to a question.
        self.used_up = set[str]()
        self._report = report
        self._values: Values | None = None
        self._responders: dict[Run, tuple[Responder, Session]] = {}
        self._kept = set[str]()
        self._counts_runs = True
        # Listed records of other kinds than the good run's, which lead to a known question.
        self.other_kinds: list[Arguments] = []
        # The other tools that have made data for this one.
        self.helpers = set[str]()
        # The other tool that has to run before this one asks, as one that fills a cart does for a checkout.
        self._preparer: Executor | None = None
        self._has_looked_for_preparer = False
        self._searches_left = _MOST_SEARCHES
        self.resets_left = MOST_RESETS
        self._has_asked_since_reset = True
        self._is_supplying = False
        # The tools that were run in vain for this one, and the one that has made its present arguments.
        self._doubted_suppliers = set[Executor]()
        self._last_supplier: Executor | None = None
        # Arguments that lead to each first question, by its step. `arguments` lead to `_first_step`.
        self._by_first_step: dict[str, Arguments] = {}
        self._first_step = ""
        self._histories = defaultdict[str, ArgumentHistory](ArgumentHistory)
        shared.executors.append(self)

    async def start(
        self,
        script: Script = (),
        pause: Pause = never,
        *,
        arguments: Arguments | None = None,
        edits: Sequence[Edit] = (),
        watched: bool = True,
        worker: int = 0,
        profile: Profile | None = None,
    ) -> Run:
        """Makes a run, up to its end or its pause.

        Unless `arguments` are given, the setup command runs first, and used-up values are replaced.
        `edits` and `profile` choose another session than the usual one.
        """
        sessions = self.shared.workers[worker - 1] if worker else self.shared.sessions
        if arguments is not None:
            return await self._begin(await sessions.start(edits), script, pause, arguments, edits, watched)
        await self.prepare()
        if edits or profile or pause((START, 0)):
            # Such a run may rightly ask nothing, so it cannot show whether its arguments still work.
            await self._make_sure_of_arguments(script)
            session = await (sessions.as_client(profile) if profile else sessions.start(edits))
            return await self._begin(
                session, script, pause, await self._arguments_on(session), edits, watched
            )
        return await self._begin_until_it_asks(sessions, script, pause, watched)

    async def prepare(self) -> None:
        """Runs the setup command, and the earlier calls of a scenario whose data is not there yet."""
        await self.shared.run_setup(await self.shared.sessions.start())
        if self.subject.earlier and (self.shared.plan.setup or self._values is None):
            await self._run_earlier_calls()

    async def send(self, run: Run, draft: Draft, pause: Pause = never) -> Run:
        """Resumes a paused run by sending this draft, and goes on to the end or to the next pause."""
        responder, session = self._responders[run]
        watch = self.shared.watch

        async def answer(round: Round) -> Draft | None:
            visits = len(run.all_visits)
            following = responder.next_draft(round, runner.session.connection)
            if following and len(run.all_visits) > visits and pause(run.all_visits[-1].point):
                run.pending = following
                return None
            return following

        if run.watched:
            watch.aim(self.shared.listings.lookups_about(run.values))
        else:
            watch.lose_track()
        self.shared.is_fresh, run.pending = False, None
        runner = self._runner(run, session, watch if run.watched else None)
        await self._wait_for(run, runner, draft, answer)
        self._responders[run] = responder, runner.session
        self._note_ending(run)
        self._report.saw_changes |= run.has_changes
        return run

    async def send_at_once(self, run: Run, to_second_instance: bool) -> tuple[Round, Round]:
        """Sends a paused run's answer twice at the same time. The second round holds the changes of both."""
        (_, session), watch, draft = self._responders[run], self.shared.watch, run.pending
        assert draft
        other = await self.shared.sessions.move(session, "second instance") if to_second_instance else session
        await watch.begin(session)
        self.shared.is_fresh, run.pending = False, None
        copies = zip((session, other), (draft, replace(draft, id=new_id())), strict=True)
        sent = await asyncio.gather(
            *(self._runner(run, to, None).run(copy, max_rounds=1) for to, copy in copies)
        )
        replies = (run.rounds[sending.last.id] for sending in sent)
        # Either copy may lose the race, and only a run's last round is judged for a crash.
        first, second = sorted(replies, key=lambda round: outcome_of(round) == "fault")
        if run.watched:
            second = replace(second, observed=await watch.observe(session, second))
        del run.rounds[second.id]
        run.rounds[second.id] = second
        self._note_ending(run)
        return first, second

    def _runner(self, run: Run, session: Session, watch: Watch | None) -> Runner:
        """Returns a runner that records its rounds in the run, and not in the store."""

        def note(round: Round, _: list[Frame]) -> None:
            # A run that has been walked away from keeps its open question, which is no failure.
            if run in self._responders:
                run.rounds[round.id] = round
                run.connections.setdefault(round.connection_id, runner.session.connection)

        runner = Runner(None, session, note, self.shared.sessions.move, lambda _: watch)
        return runner

    async def end(self, run: Run) -> None:
        """Ends a run without sending anything more.

        A question that it leaves open is remembered, and is cancelled only if later runs are stuck.
        """
        if run not in self._responders:
            return
        _, session = self._responders.pop(run)
        if not run.rounds:
            return
        last = run.last
        run.rounds = {key: replace(round, live=False) for key, round in run.rounds.items()}
        await Runner(None, session).abandon(last)
        asking = [round for round in run.rounds.values() if questions(round) and not outcome(round).once]
        if asking and (outcome(last).waiting or not run.valid):
            self.shared.left_open.append((session, asking[-1]))

    async def keep(self, *runs: Run) -> None:
        """Stores runs, as branches of the tool's conversation."""
        rounds = [(round, run) for run in runs for round in run.rounds.values() if round.id not in self._kept]
        for round, run in sorted(rounds, key=lambda pair: pair[0].frames[0].at):
            noun = "Check" if self._report.command == "check" else "Exploration"
            is_stored = self._kept or self.shared.store.conversations.exists(run.conversation_id)
            title = None if is_stored else f"{noun} of {self._report.target}"
            finished = replace(round, live=False)
            await self.shared.store.recorder.begin(finished, run.connections[round.connection_id], title)
            self._kept.add(round.id)
            self.shared.on_round(finished, [])

    @contextmanager
    def beyond_budget(self) -> Iterator[None]:
        """Keeps the runs that are made inside this block from counting against the budget."""
        counted_before, self._counts_runs = self._counts_runs, False
        try:
            yield
        finally:
            self._counts_runs = counted_before

    def arguments_of(self, run: Run) -> Arguments:
        """Returns a run's arguments, for making another call with the same ones."""
        return Arguments(run.arguments, self.arguments.columns, run.context[: len(self.arguments.columns)])

    async def other_arguments(self, *than: Run) -> Arguments | None:
        """Returns unused arguments that name other records than these runs did, if any are listed."""
        if not self.arguments.columns:
            return None
        taken = [run.arguments for run in than]
        return next((found for found in await self._successors() if found.values not in taken), None)

    async def renew(self, misses: int = 0) -> bool:
        """Replaces used-up arguments with fresh ones, and returns whether it found any.

        If the tool has a preparer, that runs again. Otherwise it takes another listed value, or else has
        another tool make one, or else resets the server. `misses` counts the arguments that have just failed
        in a row.
        """
        if self.subject.earlier:
            await self._run_earlier_calls()
            return self._is_unused(self.arguments)
        if self._preparer and misses != _MOST_MISSES and await self._preparer._run_for(self.arguments):
            self.used_up -= {self.arguments.key, self._first_step + self.arguments.key_with_rows}
            return True
        if misses != _MOST_MISSES and (await self._take_next() or await self._run_supplier()):
            return True
        # A reset after which no call has asked would not help a second time.
        if self.resets_left and self._has_asked_since_reset and await self.shared.reset():
            self.resets_left, self._has_asked_since_reset = self.resets_left - 1, False
            # Where no list shows their like, the present arguments may work again.
            if self.arguments.columns:
                await self._take_next(even_doubtful=True)
            return True
        return await self._run_supplier() or (
            misses < _MOST_MISSES and await self._take_next(even_doubtful=True)
        )

    async def find_preparer(self, arguments: Arguments) -> bool:
        """Looks for another tool that has to run before these arguments lead to a question.

        A checkout, for example, asks nothing until another tool has filled the cart. It looks only once, and
        returns whether it found such a tool.
        """
        others = [other for other in self.shared.executors if other is not self and other.good is not None]
        writers = [other for other in others if not is_read_only(other.entry)]
        if self._has_looked_for_preparer or not writers or await self._leads_to_a_question(arguments):
            return False
        self._has_looked_for_preparer = True
        # A tool that was seen to change a list is the likeliest, and then one that asks little.
        writers.sort(key=lambda other: (len(other.makes) < 2, len(other.good or ())))
        for other in writers[:_MOST_PREPARERS]:
            if await other._run_for(arguments) and await self._leads_to_a_question(arguments):
                self._preparer = other
                self.helpers.add(other.entry.name)
                # The cancel of that question may have undone the preparation.
                await other._run_for(arguments)
                return True
        return False

    async def _leads_to_a_question(self, arguments: Arguments) -> bool:
        """Makes a call, outside the budget, to see whether it asks. It cancels the question again."""
        run = await self._uncounted_run((), always_after_call, arguments)
        await self.shared.close_open_questions()
        return run.asked

    async def _run_for(self, theirs: Arguments) -> bool:
        """Makes the good run as another tool's preparer, and returns whether it ended well.

        It takes one of that tool's values if it can, and does not count against the budget.
        """
        assert self.good is not None
        shared = self.shared.listings.shared_value(self.finder, self.arguments, list(theirs.values.values()))
        arguments = replace(self.arguments, values=self.arguments.values | shared)
        return (await self._uncounted_run(self.good, never, arguments)).ended_well

    async def _uncounted_run(self, script: Script, pause: Pause, arguments: Arguments) -> Run:
        """Makes a run that is neither watched nor counted against the budget, and ends it at its pause."""
        with self.beyond_budget():
            run = await self.start(script, pause, arguments=arguments, watched=False)
        await self.end(run)
        return run

    def knows_first_step(self, step: str) -> bool:
        return step in self._by_first_step

    def add_first_step(self, step: str, arguments: Arguments) -> None:
        """Notes that these arguments lead to that first question.

        A tool may ask different first questions for different records. A script that begins at this one then
        gets arguments like these.
        """
        self._by_first_step[step] = arguments
        self._histories[step].note(arguments, True)

    async def _begin_until_it_asks(
        self, sessions: OwnSessions, script: Script, pause: Pause, watched: bool
    ) -> Run:
        """Makes a run, with fresh arguments each time that it fails to get to its first question."""
        must_ask = self.asks and (len(script) > 1 or not (script and script[0][1]))
        self._turn_to(script)
        for miss in range(2 * _MOST_MISSES):
            if must_ask and not self._is_unused(self.arguments) and not await self.renew(miss):
                break
            run = await self._begin(
                await sessions.start(),
                script,
                always_after_call if must_ask else pause,
                self.arguments,
                (),
                watched,
            )
            came = run.all_visits[1].step if run.all_visits[1:] else ""
            # A record of another kind may lead to another first question.
            is_astray = (
                bool(self.arguments.columns and came and came != self._first_step)
                and script[1:2] != ()
                and script[1][0] == self._first_step
                and not script[0][1]
            )
            has_asked = run.asked and not is_astray
            if (
                not must_ask
                or has_asked
                or outcome(run.last).lost
                or await self._script_stopped_it(script, miss)
            ):
                self._has_asked_since_reset |= run.asked
                if has_asked:
                    self._histories[self._first_step].note(self.arguments, True)
                    self._doubted_suppliers -= {self._last_supplier}
                goes_on = must_ask and run.pending and not pause(run.all_visits[-1].point)
                return await self.send(run, run.pending, pause) if goes_on and run.pending else run
            await self.end(run)
            if not await self.shared.close_open_questions() or is_astray:
                self.used_up.add(self._first_step + self.arguments.key_with_rows)
                self._histories[self._first_step].note(self.arguments, False)
        if must_ask and (await self._search_again() or await self.find_preparer(self.arguments)):
            self.used_up.clear()
            return await self._begin_until_it_asks(sessions, script, pause, watched)
        raise OutOfDataError("earlier runs have used up the data that the tool needs")

    async def _script_stopped_it(self, script: Script, misses: int) -> bool:
        """Says whether a call asked nothing because its script changed the arguments.

        Otherwise the data is used up. The usual arguments tell: they still lead to a question if it is not.
        """
        chose_arguments = bool(script and script[0][1])
        return chose_arguments and (misses >= 2 or await self._leads_to_a_question(self.arguments))

    async def _search_again(self) -> bool:
        """Tries more listed values than the usual successors, and says whether some lead to a question.

        The arguments may have come from a list that has only some of the records. And where two arguments
        must suit each other, as a guest and a free room do, only a few of their combinations work.
        """
        if not (self.arguments.columns and self._searches_left):
            return False
        self._searches_left -= 1
        rows = await self.shared.listings.rows(await self.shared.sessions.start())
        model = self.shared.listings.from_lists(self.arguments, widest=True)
        if len(model.columns) == 1 and model.columns == self.arguments.columns:
            return False
        for arguments in filter(self._is_unused, self.finder.combinations(model, rows)):
            if await self._leads_to_a_question(arguments):
                self.arguments = arguments
                return True
            self.used_up.add(self._first_step + arguments.key_with_rows)
        return False

    def _turn_to(self, script: Script) -> None:
        """Switches to the arguments that lead to the script's first question."""
        way = (
            script[1][0]
            if script[1:] and script[1][0] in self._by_first_step
            else next(iter(self._by_first_step), "")
        )
        if way != self._first_step:
            self._by_first_step |= {self._first_step: self.arguments} if self._first_step else {}
            self._first_step, self.arguments = (
                way,
                self._by_first_step[way] if self._first_step else self.arguments,
            )

    async def _make_sure_of_arguments(self, script: Script) -> None:
        """Tests that the present arguments still lead to a question, and replaces them if not."""
        if self.asks and (self.uses_values_up or self.arguments.columns or self.shared.left_open):
            await self.shared.close_open_questions()
            run = await self._begin_until_it_asks(self.shared.sessions, script, always_after_call, False)
            await self.end(run)
            await self.shared.close_open_questions()

    async def _arguments_on(self, session: Session) -> Arguments:
        """Returns arguments that work on that session. Another process may have other data in memory."""
        if not (self.arguments.columns and session.server.command):
            return self.arguments
        if session.shares_process_with(await self.shared.sessions.start()):
            return self.arguments
        found = list(
            islice(
                self.finder.successors(self.arguments, await self.shared.listings.rows(session)),
                _MOST_SUCCESSORS,
            )
        )
        same = (candidate for candidate in found if candidate.key_with_rows == self.arguments.key_with_rows)
        return next(same, found[0] if found else self.arguments)

    async def _begin(
        self,
        session: Session,
        script: Script,
        pause: Pause,
        arguments: Arguments,
        edits: Sequence[Edit],
        watched: bool,
    ) -> Run:
        """Starts one run with exactly these arguments, and counts it against the budget."""
        report, plan = self._report, self.shared.plan
        if self._counts_runs and report.runs >= report.budget:
            raise NotMadeError(f"the budget of {counted(report.budget, 'run')} is used up")
        report.runs += self._counts_runs
        watched = bool(self.shared.watch.watchers) and (watched or plan.probe is not None)
        run = Run(
            report.conversation_id,
            arguments.values,
            list(arguments.rows),
            watched,
            self.shared.listings.texts_for,
        )
        (answers := plan.answers_for(self.subject)).begin(session.connection, session.restore)
        responder = Responder(run, script, self.known_steps, answers, self.subject.recording, self._values)
        self._responders[run] = responder, session
        draft = Draft(self.subject.call, report.conversation_id, edits=tuple(edits))
        if self.entry.kind != "resource":
            values = responder.arguments(self.entry.schema, draft.id)
            call = self.entry.call(values)
            params = call.params if self.subject.template else draft.call.params | call.params
            draft = replace(draft, call=Call(call.method, params))
        else:
            responder.arguments({}, draft.id)
        run.pending = draft
        return run if pause((START, 0)) else await self.send(run, draft, pause)

    async def _wait_for(self, run: Run, runner: Runner, draft: Draft, answer: Answers) -> None:
        """Sends a draft and waits until the run ends or pauses.

        It gives up on a server that reports progress for long after a number was varied, as a large number
        may ask for hours of honest work. A silent server is waited for, as that may be a hang.
        """
        began, sending = time.monotonic(), asyncio.create_task(runner.run(draft, answer))
        try:
            while not (await asyncio.wait([sending], timeout=self.known_steps.patience))[0]:
                numbers = any(pick.tried.kind == "number" for visit in run.visits for pick in visit.move)
                latest = list(run.rounds.values())[-2:]
                if numbers and latest and (_is_working(latest[-1]) or outcome(latest[0]).state_only):
                    run.given_up = True
                    return
            if sending.result().capped:
                limit = counted(runner.session.limits.unattended_rounds, "round")
                run.stop = f"It still needed input at the limit of {limit}"
        except InputError:
            # The server may end the call, or take its own request back, before the answer is sent.
            if not any(server_request(frame) for round in run.rounds.values() for frame in round.frames):
                raise
        finally:
            sending.cancel()
            await asyncio.wait([sending])
            run.seconds += time.monotonic() - began
            self.known_steps.patience = self.known_steps.patience or PATIENCE_SECONDS + 2 * run.seconds

    def _note_ending(self, run: Run) -> None:
        """Remembers the values in a run's result, and marks its arguments as used up if it did the work."""
        if outcome_of(run.last) != "result":
            return
        if not run.has_refusal and run.valid:
            self.shared.listings.replied += rows_in(data_in(outcome(run.last)), self.entry.name, {})
        was_work = run.has_changes if run.watched and self.makes - {self.entry.name} else not run.has_refusal
        if self.uses_values_up and was_work and run.arguments == self.arguments.values:
            self.used_up.add(self.arguments.key)

    def _is_unused(self, arguments: Arguments) -> bool:
        return not self.used_up & {arguments.key, self._first_step + arguments.key_with_rows}

    async def _successors(self) -> list[Arguments]:
        """Returns unused arguments like those that have worked, the likeliest first."""
        history = self._histories[self._first_step]
        model = history.latest or self.arguments
        sources = {source for source, _, _ in model.columns.values()}
        rows = await self.shared.listings.rows(await self.shared.sessions.start(), sources)
        unused = filter(self._is_unused, self.finder.successors(model, rows))
        # After a reset, those that have worked before will work again.
        known = [] if self._has_asked_since_reset else history.keys
        return sorted(
            islice(unused, _MOST_SUCCESSORS if sources else 1),
            key=lambda found: (found.key not in known, history.doubt(found)),
        )

    async def _take_next(self, even_doubtful: bool = False) -> bool:
        """Switches to the next unused arguments, and returns whether there were any.

        Records like those that have failed are skipped, unless `even_doubtful`.
        """
        doubt = self._histories[self._first_step].doubt
        found = (
            candidate
            for candidate in await self._successors()
            if even_doubtful or doubt(candidate) < _DOUBTFUL
        )
        self.arguments, self._last_supplier = (fresh := next(found, None)) or self.arguments, None
        return fresh is not None

    async def _run_supplier(self) -> bool:
        """Has another tool under test make a record for this one, and returns whether that worked.

        A supplier is a tool whose good run added to the lists that this tool's arguments come from.
        """
        sources = {column[0] for column in self.arguments.columns.values()}
        if sum(other._is_supplying for other in self.shared.executors) >= _LONGEST_CHAIN:
            return False
        self._is_supplying = True
        try:
            for supplier in self.shared.executors:
                is_free = supplier.good is not None and not supplier._is_supplying
                if is_free and supplier.makes & sources and supplier not in self._doubted_suppliers:
                    # It is trusted again once what it has made has led to a question.
                    self._doubted_suppliers.add(supplier)
                    if await supplier._supply_one() and await self._take_next():
                        self.helpers.add(supplier.entry.name)
                        self._last_supplier = supplier
                        return True
        finally:
            self._is_supplying = False
        return False

    async def _supply_one(self) -> bool:
        """Makes the good run to supply another tool with data, outside the budget and with no restart."""
        assert self.good is not None
        resets_left, self.resets_left = self.resets_left, 0
        try:
            if self.finder.open_fields and not self.asks and not await self.renew():
                return False
            with self.beyond_budget():
                await self.end(await self._begin_until_it_asks(self.shared.sessions, self.good, never, False))
        except NotMadeError:
            return False
        finally:
            self.resets_left = resets_left
        return True

    async def _run_earlier_calls(self) -> None:
        """Replays the scenario up to this call, and takes the fresh values that it gives."""
        recording, links = self.subject.recording, Links(guessing=True)
        source = self.shared.plan.answers_for(self.subject)
        assert recording
        session = await self.shared.sessions.start()
        with Store(None) as scratch:
            for call in self.subject.earlier:
                await Replay(scratch, call, source, links=links).branch(session, best_branch(call))
        self.shared.watch.lose_track()
        self._values = links.values(recording.conversation)
        if first := ReplayScript(recording, session.connection, source, (), None, self._values).first():
            self.arguments = Arguments(as_object(first.call.arguments))
        # The fresh value may be in an answer, so the arguments need not differ.
        self.used_up.clear()


def _is_working(round: Round) -> bool:
    """Says whether the server shows that it is at work on this round, by a task or by progress."""
    return bool(outcome(round).task or notifications(round, "notifications/progress"))
