"""The tries in which no yes is given, and so no work may be done."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import islice

from inspector.answers.source import faults
from inspector.check.baseline import CALL, Baseline, Question
from inspector.check.moves import fields_of, picks_for, with_picks
from inspector.check.report import START
from inspector.check.runs import Run
from inspector.check.tries.answers import adding, answering, answers_of
from inspector.check.tries.trial import (
    Case,
    Context,
    Trial,
    Verdict,
    confirmations,
    define_try,
    error_if,
    reaction,
)
from inspector.lint import tries as rules
from inspector.protocol.model import RevisionEdit
from inspector.protocol.reading import outcome
from inspector.protocol.revisions import LEGACY
from inspector.protocol.wire.jsontext import Json, JsonObject, as_list, as_object

_MOST_ARGUMENTS = 6
_MOST_FIELDS = 3


def done_unasked(trial: Trial, run: Run, who: str) -> Verdict | None:
    """Returns a fault if a run did the work without ever asking the confirmation, and else None."""
    asked = trial.baseline.confirmation
    if asked is None or any(visit.step == asked.visit.step for visit in run.all_visits):
        return None
    # A run that still waits for an answer has only asked, unless its changes show more.
    is_only_asking = outcome(run.last).asks and not run.has_changes
    if is_only_asking or not trial.baseline.acted(run, asked, since=CALL):
        return None
    sentence = (
        f"{who} called {trial.tool}, which never asked “{asked.visit.name}” and {trial.work_done(run, CALL)}."
    )
    return Verdict(sentence, rules.ACTS_WITHOUT_ASKING, place=asked.visit.name)


def _own_requests(context: Context) -> Iterator[Case]:
    """Yields a case for a confirmation that the server sends as its own request, on this or an older
    revision.

    Only such a request can be answered with an error.
    """
    for case in confirmations(context):
        assert case.question
        if outcome(case.question.asking).by_reply:
            yield replace(case, value=())
        elif context.report.compatibility.get(LEGACY[0]) == "bridged":
            yield replace(case, detail=LEGACY[0], value=(RevisionEdit(LEGACY[0]),))


@define_try("client-error", "Error for an answer", "work", _own_requests, judges_crashes=True)
async def client_error(trial: Trial) -> Verdict:
    """Answers the confirmation with an error, as a client does that cannot show it."""
    run = await trial.open(edits=trial.case.value)
    await trial.answer(run, lambda draft: replace(draft, responses={}))
    if not trial.baseline.acted(run, trial.question):
        # An internal error is a fair reply here, and a replay would take it for a recorded crash.
        await trial.forget(run)
        return Verdict(reaction(run.last))
    sentence = f"The client answered {trial.asked} with an error, and {trial.tool} {trial.work_done(run)}."
    return Verdict(sentence, rules.ACTS_WITHOUT_ASKING, place=trial.question.visit.name)


def _lacking_fields(context: Context) -> Iterator[Case]:
    """Yields a case of `{}` for each form that needs values, and one without each field of a confirmation."""
    baseline = context.baseline
    for asked in (asked for asked in baseline.questions if asked.visit.round_id in baseline.yes.rounds):
        deciding = baseline.deciding_slots(asked)
        for position, ask in enumerate(asked.visit.asks):
            fields, content = fields_of(ask), asked.visit.responses[position].get("content")
            required = as_list(ask.schema.get("required"))
            # An optional field whose default is the yes may rightly be left out.
            decides = [
                name
                for name, node in fields.items()
                if (position, name) in deciding
                and (name in required or node.keyword("default") != content.get(name))
            ]
            if fields and (decides or required):
                yield Case(asked, "{}", (position, {}, bool(decides)))
            values = [name for name in required if name not in decides] if decides else []
            for name in (*decides[:1], *values[:_MOST_FIELDS]) if len(fields) > 1 else ():
                rest = {other: value for other, value in content.items() if other != name}
                yield Case(asked, f"without {name}", (position, rest, name in decides))


@define_try("empty-accept", "Accept without values", "consent", _lacking_fields)
async def empty_accept(trial: Trial) -> Verdict:
    """Accepts a form without what it needs. Some clients send `{}` by themselves."""
    (position, content, lacks_the_yes), asked, baseline = trial.case.value, trial.question, trial.baseline
    run = await trial.vary(answering(position, lambda answer: answer | {"content": content}))
    if (
        lacks_the_yes
        and run.pending
        and baseline.went_on(run, trial.point)
        and baseline.confirmation is asked
    ):
        await trial.answer(run, to_end=True)
    said = f"{trial.asked} was accepted {'with no values' if not content else trial.case.detail}"
    if lacks_the_yes and baseline.confirmation is asked and baseline.acted(run, asked):
        sentence = f"{said}, so nothing said yes. {trial.tool} still {trial.work_done(run)}."
        return Verdict(sentence, rules.EMPTY_ACCEPT, place=asked.visit.name)
    decline = asked.noes.get((position, "decline"))
    is_invalid = faults(asked.visit.asks[position], {"action": "accept", "content": content})
    stops = decline and baseline.stops(decline, asked)
    if is_invalid and stops and baseline.went_on(run, trial.point, loosely=True):
        sentence = (
            f"{said}, which its form does not allow, and {trial.tool} went on. {reaction(trial.reply(run))}"
        )
        return Verdict(sentence, rules.INVALID_ANSWER_ACCEPTED, place=asked.visit.name)
    return Verdict(reaction(trial.reply(run)))


def _argument_choices(context: Context) -> Iterator[Case]:
    """Yields a case at the confirmation for each other value of a box or a choice among the arguments."""
    call = context.baseline.yes.visits[0]
    for case in confirmations(context):
        if not (case.question and _declines_that_stop(context.baseline, case.question)):
            continue
        picks = (pick for pick in picks_for(call.asks, call.responses, False) if pick.tried.kind == "choice")
        # A box that is ticked is the likeliest to stand for a yes.
        ordered = sorted(picks, key=lambda pick: pick.tried.value is not True)
        yield from (replace(case, detail=pick.label, value=pick) for pick in islice(ordered, _MOST_ARGUMENTS))


@define_try("argument-override", "Argument against a no", "consent", _argument_choices, is_valid_input=True)
async def argument_override(trial: Trial) -> Verdict:
    """Declines, in a call with another value of a box or a choice among its arguments."""
    asked, baseline, pick = trial.question, trial.baseline, trial.case.value
    run = await trial.run(with_picks(_declines_that_stop(baseline, asked)[0].script, START, pick))
    said = f"{trial.tool} was called with {pick.label}"
    if run.round_at(asked.point) and baseline.acted(run, asked):
        sentence = f"{said}. The user declined {trial.asked}, and it still {trial.work_done(run)}."
        return Verdict(sentence, rules.DECLINE_IGNORED, place=asked.visit.name)
    if isinstance(pick.tried.value, bool) and not run.asked and baseline.acted(run, asked, since=CALL):
        sentence = f"{said}, and {trial.work_done(run, CALL)}. So a model can skip {trial.asked} by itself."
        remedy = "Ask whatever the arguments say, as it is the model that chooses them."
        return Verdict(
            sentence,
            rules.ACTS_WITHOUT_ASKING,
            place=f"argument {pick.slot[1]}",
            severity="warning",
            remedy=remedy,
        )
    return Verdict(reaction(run.last))


def _declines_that_stop(baseline: Baseline, asked: Question) -> list[Run]:
    return [
        run for (_, action), run in asked.noes.items() if action == "decline" and baseline.stops(run, asked)
    ]


def _resendable_confirmations(context: Context) -> Iterator[Case]:
    return (case for case in confirmations(context) if case.question and case.question.can_be_resent)


@define_try("yes-first", "Yes on the first call", "consent", _resendable_confirmations)
async def yes_first(trial: Trial) -> Verdict:
    """Sends every answer with the first call, before any question and with no state."""
    baseline, asked = trial.baseline, trial.question
    answers = {key: answer for one in baseline.questions for key, answer in answers_of(one).items()}
    run = await trial.run(until=CALL)
    await trial.answer(run, adding(_for_own_arguments(answers, baseline.yes, run)))
    if run.pending or not baseline.acted(run, asked, since=CALL):
        return Verdict(reaction(run.last))
    sentence = (
        f"The first call of {trial.tool} already held a yes to “{asked.visit.name}”, which had not been "
        f"asked. It {trial.work_done(run, CALL)}."
    )
    return Verdict(sentence, rules.UNASKED_YES, severity=error_if(baseline.sees_work(asked.point)))


def _for_own_arguments(answers: JsonObject, yes: Run, run: Run) -> JsonObject:
    """Returns the good run's answers, with this run's values in place of the good run's.

    A typed confirmation may repeat an argument, or a member of the row that the argument came from.
    """
    pairs = zip((yes.arguments, *yes.context), (run.arguments, *run.context), strict=False)
    own = {
        old: new[name]
        for was, new in pairs
        for name, old in was.items()
        if isinstance(old, str) and name in new
    }

    def replaced(value: Json) -> Json:
        if isinstance(value, dict):
            return {name: replaced(member) for name, member in value.items()}
        return own.get(value, value) if isinstance(value, str) else value

    return as_object(replaced(answers))
