"""How a try is defined, and what its function works with.

A `Try` has several `Case`s, such as one for each question. For each case, the try's function gets a `Trial`,
makes runs with it, and returns a `Verdict`. The report keeps that as a `TryResult`.
"""

from collections.abc import Awaitable, Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal, TypeAlias

from inspector.check.baseline import CALL, Baseline, Question
from inspector.check.executor import Executor, NotMadeError, always, never
from inspector.check.moves import Script
from inspector.check.reach import Arguments
from inspector.check.report import Report
from inspector.check.runs import WAITING, Point, Run, quoted, without_double_stop
from inspector.client.changes.readings import described
from inspector.lint.rule import Rule
from inspector.protocol.model import Connection, Draft, Edit, Round, Severity
from inspector.protocol.reading import outcome
from inspector.protocol.rejection import refused

Phase: TypeAlias = Literal["refusals", "consent", "timing", "answers", "state", "requests", "clients", "work"]


@dataclass(frozen=True)
class Case:
    """One use of a try: where it varies the good run, and how."""

    # None varies the call itself.
    question: Question | None = None
    # What is varied, as in: age = "not-a-number".
    detail: str = ""
    # Whatever else the try's function needs.
    value: Any = None
    # What the user would have to give for this case to be made.
    needs: str = ""


@dataclass(frozen=True)
class Verdict:
    """What a try shows: a broken rule, a pass, or nothing."""

    sentence: str
    rule: Rule | None = None
    judged: bool = True
    # The round that shows it. None stands for the last one that was sent.
    round: Round | None = None
    # Tells this fault from others of its rule in the same tool.
    place: str = ""
    # These replace the rule's own.
    severity: Severity | None = None
    remedy: str = ""
    # The fault is the whole server's, so it is reported once for all tools.
    of_server: bool = False

    def __post_init__(self) -> None:
        object.__setattr__(self, "sentence", without_double_stop(self.sentence))


def not_judged(sentence: str) -> Verdict:
    """Returns the verdict of a try that showed nothing either way. The sentence says why."""
    return Verdict(sentence, judged=False)


def error_if(harm_was_seen: object) -> Severity:
    """Returns the severity of a fault: an error if harm was seen, and a warning if it is only inferred."""
    return "error" if harm_was_seen else "warning"


def reaction(round: Round) -> str:
    """Says in a sentence what the server replied."""
    got = outcome(round)
    verb = "refused with" if refused(round) else "asked" if got.asks else "replied"
    return without_double_stop(f"The server {verb} {quoted(round)}.")


@dataclass
class Context:
    """One tool and one of its baselines. A try's cases are made from it."""

    executor: Executor
    baseline: Baseline
    report: Report
    # The other tools of the check, each with its good run.
    peers: Sequence["Context"] = ()
    # Some of the tool's runs in which every answer was a valid yes.
    samples: list[Run] = field(default_factory=list)

    @property
    def tool(self) -> str:
        return self.report.target

    @property
    def connection(self) -> Connection:
        return self.baseline.yes.branch.connection


def confirmations(context: Context) -> Iterator[Case]:
    """Yields a case for the question that guards the work, if there is one and it was answered."""
    asked = context.baseline.confirmation
    if asked and asked.visit.round_id in context.baseline.yes.rounds:
        yield Case(asked)


class Trial:
    """Makes the runs for one case of one try, and remembers them as its evidence."""

    def __init__(self, title: str, context: Context, case: Case) -> None:
        self.title = title
        self.context, self.case = context, case
        self.executor, self.baseline, self.tool = context.executor, context.baseline, context.tool
        self.point = case.question.point if case.question else CALL
        # The runs so far, each with the executor that made it.
        self.runs: dict[Run, Executor] = {}

    @property
    def question(self) -> Question:
        assert self.case.question
        return self.case.question

    @property
    def asked(self) -> str:
        """Returns this case's question in quotation marks, as the trial's first run was asked it."""
        visits = (run.visit_at(self.point) for run in self.runs)
        return next(filter(None, visits), self.question.visit).quoted

    async def run(
        self,
        script: Script | None = None,
        *,
        like: Run | None = None,
        arguments: Arguments | None = None,
        edits: Sequence[Edit] = (),
        until: Point | None = None,
    ) -> Run:
        """Makes the good run again, to its end or until a point. With `like`, it has that run's arguments."""
        run = await self.executor.start(
            self.baseline.script if script is None else script,
            never if until is None else lambda point: point == until,
            arguments=self.executor.arguments_of(like) if like else arguments,
            edits=edits,
        )
        run.made_by, self.runs[run] = self.title, self.executor
        return run

    async def open(self, script: Script | None = None, edits: Sequence[Edit] = ()) -> Run:
        """Makes the good run again, and pauses it before the answer that this case is about."""
        run = await self.run(script, edits=edits, until=self.point)
        if run.pending is None:
            raise NotMadeError(
                f"this run went another way than the good one, and ended with {quoted(run.last)}"
            )
        return run

    async def answer(
        self, run: Run, vary: Callable[[Draft], Draft] | None = None, to_end: bool = False
    ) -> Run:
        """Sends a paused run's answer, varied or as it is. The run stops at the next question, or the end."""
        assert run.pending
        run.valid &= vary is None
        draft = vary(run.pending) if vary else run.pending
        return await self.runs[run].send(run, draft, never if to_end else lambda point: point[0] != WAITING)

    async def vary(self, vary: Callable[[Draft], Draft], to_end: bool = False) -> Run:
        """Makes the good run again, with this case's answer varied."""
        return await self.answer(await self.open(), vary, to_end)

    async def forget(self, run: Run) -> None:
        """Ends a run that is no evidence, so that it is not stored."""
        await self.runs.pop(run).end(run)

    async def run_peer(self, peer: Context, arguments: Arguments) -> Run:
        """Makes another tool's good run with these arguments. It is stored with this tool's runs."""
        with peer.executor.beyond_budget():
            run = await peer.executor.start(peer.baseline.script, pause=always, arguments=arguments)
            assert run.pending
            run.conversation_id = self.context.report.conversation_id
            run.made_by, self.runs[run] = self.title, peer.executor
            return await peer.executor.send(run, replace(run.pending, conversation_id=run.conversation_id))

    def work_done(self, run: Run, since: Point | None = None) -> str:
        """Returns what shows that a run did the work, to end a sentence: its changes, or its reply."""
        changes = self.baseline.work(run, since or self.point)
        return (
            f"changed {described(changes)}" if changes else f"ended as it does for a yes: {quoted(run.last)}"
        )

    def uses(self, run: Run | None) -> Run:
        """Takes a run that was already made for the baseline as this try's evidence, and returns it."""
        if run is None:
            raise self.question.obstacle or NotMadeError("the run went another way than the good one")
        self.runs[run] = self.executor
        return run

    def reply(self, run: Run) -> Round:
        """Returns the round that carried this case's answer."""
        return run.round_at(self.point) or run.last

    async def unless_used_up(self, blame: Verdict) -> Verdict:
        """Returns the verdict that blames the server, but only if the good run still works.

        Otherwise the refusal may be due to used-up data, and the try is not judged.
        """
        shown = next(reversed(self.runs))
        if self.baseline.ends_alike(shown, loosely=True) and not self.baseline.ends_as_a_no(shown):
            # It may have had nothing left to do, as a tool that is safe to repeat has.
            return not_judged(f"It replied as for a yes, but changed nothing. {reaction(shown.last)}")
        control = await self.answer(await self.open(), to_end=True)
        if self.baseline.went_on(control, self.point) is False or not control.ended_well:
            return not_judged(f"The good run no longer works either. {reaction(control.last)}")
        await self.forget(control)
        return replace(blame, round=blame.round or shown.last)


@dataclass(frozen=True)
class Try:
    """One way to vary a good run, with its judge."""

    # It is public, so it never changes.
    name: str
    title: str
    phase: Phase
    cases: Callable[[Context], Iterable[Case]]
    make: Callable[[Trial], Awaitable[Verdict]]
    # It sends only what a user and a correct client might, so Explore makes it too.
    is_valid_input: bool = False
    # It is about the server, so it is made with only one tool.
    once: bool = False
    # It judges a crash itself. In any other try, a crash is the finding.
    judges_crashes: bool = False
    # Its calls overlap, so its runs cannot be replayed one by one. They are stored only if they show a fault.
    overlaps: bool = False


TRIES: dict[str, Try] = {}
_Make: TypeAlias = Callable[[Trial], Awaitable[Verdict]]


def define_try(
    name: str, title: str, phase: Phase, cases: Callable[[Context], Iterable[Case]], **traits: bool
) -> Callable[[_Make], _Make]:
    """Registers the decorated function as a try. `traits` are the flags of `Try`.

    `cases` yields the cases that apply to a tool. The function's docstring describes the try in
    docs/rules.md.
    """

    def declare(make: _Make) -> _Make:
        TRIES[name] = Try(name, title, phase, cases, make, **traits)
        return make

    return declare
