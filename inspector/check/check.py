"""Runs a check: the good run, then each try as a branch of its own from round 1."""

import asyncio
from collections.abc import Callable
from dataclasses import replace
from itertools import accumulate

from inspector.answers.source import AnswerSource
from inspector.check.answerer import Answerer
from inspector.check.effects import may_be_resent, wrong_effects
from inspector.check.forgetting import forgetting, with_earlier_answers
from inspector.check.judging import identity, judge
from inspector.check.plan import Plan, cost_of
from inspector.check.probe import Watch, reset
from inspector.check.repeating import result_tokens, steps_repeated
from inspector.check.replies import compatibility
from inspector.check.report import GOOD_RUN, Report, Result
from inspector.check.requests import TAKEN
from inspector.check.trial import Trial, ends_the_same
from inspector.check.tries import Try, sent_again
from inspector.client.diagnosis import ConnectError
from inspector.client.own_sessions import OwnSessions
from inspector.client.recording import Watcher
from inspector.client.runner import Run, Runner
from inspector.client.session import Session
from inspector.errors import InputError, UnreachableError
from inspector.lines import counted
from inspector.lint import connection_findings, round_findings
from inspector.lint import tries as rules
from inspector.lint.rule import Breach
from inspector.protocol.crashes import crashed
from inspector.protocol.drafts import resend, with_edit
from inspector.protocol.model import (
    Branch,
    Draft,
    Finding,
    Precondition,
    Round,
    StateEdit,
    new_id,
)
from inspector.protocol.reading import outcome
from inspector.protocol.summary import clip, reply_text
from inspector.protocol.wire.jsontext import ABSENT
from inspector.store import Store

_UNREPEATABLE = "the tool is not repeatable"
# The tries that may need something from the user.
_SUPPLIED: dict[str, Precondition] = {
    "second-instance": "second instance",
    "second-identity": "second identity",
}
# The tries whose input is valid, so that a change to the data is the tool's own doing.
_WATCHED = ("decline", "cancel", "choice", "sent-again")
# These rest on a refusal, which may only mean that the earlier runs have used something up.
_REFUSALS = {
    rule.name
    for rule in (
        rules.MISSING_ANSWER_FAILS,
        rules.EXTRA_ANSWER_FAILS,
        rules.CAPABILITY_ERROR_WRONG,
        rules.STATE_NEEDS_CONNECTION,
        rules.STATE_NEEDS_PROCESS,
        rules.STATE_NEEDS_INSTANCE,
    )
}


class Check:
    """One check of one call. `report` grows as it runs."""

    def __init__(
        self,
        store: Store,
        plan: Plan,
        on_result: Callable[[Result], None] = lambda _: None,
        watcher: Watcher | None = None,
        refused_revisions: set[str] | None = None,
    ) -> None:
        """The checks of one server share `refused_revisions`, so that only the first reports each."""
        self._refused_revisions = set() if refused_revisions is None else refused_revisions
        self._again: tuple[str, ...] = ()
        # Once the tool has proved not to be repeatable: how many steps a run still gets to.
        self._reach: int | None = None
        # The runs that the budget has left after every try.
        self._spare = 0
        # The rounds whose retry ends just as well with no state.
        self._stateless = set[int]()
        self._watcher = watcher
        # The rule and the place of each wrong effect that has been reported.
        self._effects = set[tuple[str, str]]()
        self.report = Report(plan.call.target, new_id())
        self._store = store
        self._plan = plan
        self._on_result = on_result

    async def run(self, session: Session) -> Report:
        """Works on sessions of its own with this session's server. When cancelled, `report` has every try."""
        self.report.probe = self._plan.probe.name if self._plan.probe else ""
        own_sessions = OwnSessions(
            session.server, session.limits, self._plan.second, self._plan.identity, self._plan.lifetime
        )
        async with own_sessions as self._own_sessions:
            try:
                good, tries = await self._good_run()
            except asyncio.CancelledError:
                self.report.planned = 1
                self._add(Result(GOOD_RUN, "", 0, "The check was stopped during the good run.", judged=False))
                raise
            self.report.planned, runs = 1 + len(tries), 1
            self._spare = self._plan.budget - 1 - sum(map(cost_of, tries))
            try:
                for at, attempt in enumerate(tries):
                    # By now the repeat has shown whether the other tries can be made.
                    if at == 1:
                        await self._start_ahead(good, tries[at:], self._plan.budget - runs)
                    attempt = replace(attempt, obstacle=self._obstacle(good, attempt))
                    runs += cost_of(attempt)
                    if runs > self._plan.budget and not attempt.obstacle:
                        attempt = replace(
                            attempt, obstacle=f"the budget of {self._plan.budget} runs is used up"
                        )
                    self._add(await self._confirmed(good, await self._try(good, attempt)))
            finally:
                for attempt in tries[len(self.report.results) - 1 :]:
                    self._add(_not_made(attempt, "the check was stopped"))
        return self.report

    async def _start_ahead(self, good: Branch, tries: list[Try], runs_left: int) -> None:
        """Most of a check over stdio is waiting for processes to start. A restart is never made ahead."""
        possible = [each for each in tries if not self._obstacle(good, each)]
        costs = accumulate(map(cost_of, possible))
        coming = [each for each, runs in zip(possible, costs, strict=True) if runs <= runs_left]
        await self._own_sessions.start_ahead(
            [each.start for each in coming], any(each.name == "second-instance" for each in coming)
        )

    def _obstacle(self, good: Branch, attempt: Try) -> str:
        if attempt.name == "revision" and attempt.detail in self._refused_revisions:
            self.report.compatibility[attempt.detail] = "fails"
            return "the server does not connect on this revision, as an earlier tool's check reports"
        if self._reach is not None:
            # What a no does can be judged without a good ending to compare it with.
            refuses = attempt.name in ("decline", "cancel")
            return "" if refuses and attempt.step and attempt.step.index < self._reach else _UNREPEATABLE
        if attempt.name in _SUPPLIED:
            return self._own_sessions.obstacle(_SUPPLIED[attempt.name], good.connection)
        return attempt.obstacle

    async def _confirmed(self, good: Branch, result: Result) -> Result:
        """A refusal is put down to the try only if the good run still works."""
        if not (result.identity and result.identity.rule in _REFUSALS and self._spare > 0):
            return result
        self._spare -= 1
        repeat = await self._try(good, Try("repeat"))
        if self._reach is None:
            return result
        return replace(repeat, name=result.name, detail=result.detail, round=result.round, judged=False)

    async def _good_run(self) -> tuple[Branch, list[Try]]:
        session = await self._own_sessions.start()
        answerer = Answerer(self._plan.recording, session, self._plan.answers)
        first = Draft(self._plan.call, id=self.report.conversation_id, name=f"Check of {self.report.target}")
        watch = Watch(self._plan.probe, session)
        good = await self._run(session, first, answerer, watch)
        got, said = outcome(good.leaf), clip(reply_text(good.leaf), 200)
        findings = [*(connection_findings(good.connection) if self._plan.lints_lists else ()), *_lint(good)]
        findings += self._new_effects(good, watch)
        again = with_earlier_answers(good) if self._plan.budget > 1 else None
        forgot = again and forgetting(good, await self._run(session, again, None))
        if forgot:
            findings.append(forgot)
        elif answerer.looped:
            findings.append(
                rules.NEVER_FINISHES.finding(Breach(f"This question kept coming: {said}"), good.leaf.id)
            )
        elif crashed(good.leaf):
            findings.append(
                rules.INTERNAL_ERROR.finding(Breach(f"Valid answers made it crash: {said}"), good.leaf.id)
            )
        at_url = any(ask.kind == "url" for ask in got.asks) and not answerer.looped
        usable = at_url or (got.status == "complete" and not got.tool_failed)
        sentence = (
            f"It stopped at a URL, which only a person can agree to: {said}"
            if at_url
            else f"It ended: {said}"
        )
        if not usable:
            advice = (
                "Mend that first."
                if answerer.looped or forgot
                else "Give other arguments or answers, or a recording."
            )
            sentence = f"No good run to vary. It got: {said.rstrip('.')}. {advice}".replace("?.", "?")
        if self.report.capped:
            sentence = f"No good run to vary. {_at_the_limit(good)} Raise that limit."
        if answerer.slips:
            usable, sentence = False, f"No good run to vary. {answerer.slips[0].slip}"
        tries = self._plan.tries(good) if usable else []
        changing = (at for at, round in enumerate(good.rounds) if usable and round.id in watch.changed)
        tries[1:1] = sent_again(good, (at for at in changing if may_be_resent(good, at)))
        self.report.planned = 1 + len(tries)
        self.report.compatibility[good.connection.revision] = compatibility(good, good)
        lost = not usable and got.lost
        self._add(Result(GOOD_RUN, "", 0, sentence, usable, tuple(findings), good.leaf.id, lost))
        return good, tries

    async def _try(self, good: Branch, attempt: Try) -> Result:
        if attempt.obstacle:
            return _not_made(attempt, attempt.obstacle)
        try:
            session = await self._own_sessions.start(attempt.start)
            answerer = Answerer(good, session, AnswerSource(), attempt)
            own = await self._own_run(good, attempt, session) if attempt.name == "second-identity" else None
            first = answerer.first(Draft(self._plan.call, good.conversation.id))
            watch = Watch(self._plan.probe if attempt.name in _WATCHED else None, session)
            branch = await self._run(session, first, answerer, watch)
            varied = next((round for round in branch.rounds if round.id == answerer.varied), branch.rounds[0])
            made = varied.id == answerer.varied
            control = own or (await self._control(attempt, session, branch, varied) if made else None)
        except (UnreachableError, InputError) as error:
            return self._unconnected(attempt, error)
        if attempt.step and varied.id != answerer.varied:
            sentence = f"This run went another way than the good one: {clip(reply_text(branch.leaf), 160)}"
            lost = outcome(branch.leaf).lost
            return replace(
                _not_made(attempt, ""), sentence=sentence, evidence=branch.leaf.id, unreachable=lost
            )
        trial = Trial(
            attempt,
            good,
            branch,
            varied,
            answerer.looped,
            control,
            self._again,
            answerer.improvised,
            attempt.round in self._stateless,
        )
        judgement = judge(trial)
        if attempt.name == "state-missing" and ends_the_same(trial):
            self._stateless.add(attempt.round)
        if attempt.name == "repeat" and judgement.rule:
            self._reach = 0 if crashed(branch.leaf) else steps_repeated(good, branch)
        elif attempt.name == "repeat" and judgement.judged:
            self._again = self._again or result_tokens(branch, good)
        if attempt.name == "revision" and judgement.judged:
            self.report.compatibility[attempt.detail] = compatibility(branch, good)
        shown = judgement.round or branch.leaf
        found = [judgement.rule.finding(Breach(judgement.sentence), shown.id)] if judgement.rule else []
        # What the other tool does wrong is not this tool's fault.
        # Nor is a refusal of a whole request, which need not be a message.
        linted = [] if attempt.name in ("other-tool", *TAKEN) else _lint(branch, good)
        # Lint's notes explain a refusal, which is the right reply to most tries.
        findings = (
            *found,
            *self._new_effects(branch, watch),
            *(each for each in linted if each.severity != "info" or attempt.name == "revision"),
        )
        return Result(
            attempt.name,
            attempt.detail,
            attempt.round,
            judgement.sentence,
            judgement.judged,
            findings,
            shown.id,
            # A server may refuse or ignore another revision.
            not judgement.judged and attempt.name != "revision" and outcome(shown).lost,
            identity(trial, judgement.rule) if judgement.rule else None,
        )

    def _unconnected(self, attempt: Try, error: Exception) -> Result:
        received, frames = (
            (error.received, error.frames) if isinstance(error, ConnectError) else (str(error), ())
        )
        said, refused = (
            clip(received, 200),
            any(frame.sender == "server" and not frame.stderr for frame in frames),
        )
        if attempt.name != "revision" or not refused:
            result = _not_made(attempt, f"the connection failed. {said}".rstrip("."))
            return replace(result, unreachable=attempt.name != "revision")
        self.report.compatibility[attempt.detail] = "fails"
        self._refused_revisions.add(attempt.detail)
        sentence = f"The server does not connect on {attempt.detail}: {said}"
        return Result(
            "revision",
            attempt.detail,
            0,
            sentence,
            findings=(rules.REVISION_FAILS.finding(Breach(sentence)),),
        )

    async def _own_run(self, good: Branch, attempt: Try, session: Session) -> Round:
        """The second identity alone, as far as the varied round. It shows if a refusal is about state."""
        answerer = Answerer(good, session, AnswerSource(), replace(attempt, vary=lambda draft: draft))
        first = attempt.vary(Draft(self._plan.call, good.conversation.id))
        return (await self._run(session, first, answerer)).leaf

    async def _control(self, attempt: Try, session: Session, branch: Branch, varied: Round) -> Round | None:
        if attempt.name == "used-twice":
            return self._store.conversations.first_child(varied)
        if attempt.name != "other-tool" or session.failure:
            return None
        draft = with_edit(resend(branch.conversation, varied), StateEdit(ABSENT))
        return (await self._run(session, draft, None)).leaf

    def _new_effects(self, branch: Branch, watch: Watch) -> list[Finding]:
        found = {(each.rule.name, each.place): each.finding for each in wrong_effects(branch, watch)}
        known, self._effects = self._effects, self._effects | found.keys()
        return [finding for key, finding in found.items() if key not in known]

    async def _run(
        self, session: Session, draft: Draft, answerer: Answerer | None, watch: Watch | None = None
    ) -> Branch:
        if draft.parent is None:
            await reset(self._plan.setup, session)
        if watch:
            await watch.begin()
        runner = Runner(
            self._store, session, self._watcher, self._own_sessions.move, watch.after if watch else None
        )
        try:
            run = await (runner.run(draft, answerer) if answerer else runner.run(draft))
        except InputError:
            if not (answerer and answerer.latest and outcome(answerer.latest).by_reply):
                raise
            # The server ended the call, or took its request back, before the answer could be sent.
            run = Run(answerer.latest)
        self.report.capped |= run.capped
        # The whole conversation would hold every run so far in memory.
        branch = self._store.conversations.branch(run.last.conversation_id, run.last.id)
        await runner.abandon(run.last)
        return branch

    def _add(self, result: Result) -> None:
        self.report.results.append(result)
        self._on_result(result)


def _at_the_limit(branch: Branch) -> str:
    return f"It still needed input at the limit of {counted(len(branch.rounds), 'round')} in a row."


def _not_made(attempt: Try, reason: str) -> Result:
    return Result(attempt.name, attempt.detail, attempt.round, f"Not tried: {reason}.", judged=False)


def _lint(branch: Branch, good: Branch | None = None) -> list[Finding]:
    """Each once, and without those that the good run already has."""
    known = {(each.rule, each.pointer) for each in _lint(good)} if good else set()
    found = (each for round in branch.rounds for each in round_findings(branch.conversation, round))
    return [
        each for key, each in {(each.rule, each.pointer): each for each in found}.items() if key not in known
    ]
