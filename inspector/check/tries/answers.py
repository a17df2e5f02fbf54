"""The tries that leave an answer out, add one, or break its form."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from itertools import islice

from inspector.answers.source import faults
from inspector.answers.varying.wording import Wording
from inspector.check import invalid
from inspector.check.baseline import Question
from inspector.check.executor import NotMadeError
from inspector.check.runs import quoted
from inspector.check.tries.trial import (
    Case,
    Context,
    Trial,
    Verdict,
    define_try,
    error_if,
    not_judged,
    reaction,
)
from inspector.lint import tries as rules
from inspector.protocol.drafts import with_edit
from inspector.protocol.model import AnswersEdit, Draft
from inspector.protocol.reading import outcome
from inspector.protocol.rejection import refused
from inspector.protocol.summary import clip, clip_json, reply_text
from inspector.protocol.wire.jsontext import ABSENT, Json, JsonObject, as_object, dump

FIELDS_PER_FORM = 3


def answering(position: int, change: Callable[[Json], Json]) -> Callable[[Draft], Draft]:
    """Returns a function that changes one answer of a draft.

    It finds the answer by position, as the key of a server's own request varies.
    """

    def vary(draft: Draft) -> Draft:
        assert draft.parent
        key = outcome(draft.parent).asks[position].key
        responses = as_object(draft.responses)
        responses = responses | {key: change(responses.get(key))}
        kept = {name: answer for name, answer in responses.items() if answer is not ABSENT}
        # The edit keeps lint from blaming the server for an echo of this answer.
        return with_edit(replace(draft, responses=kept), AnswersEdit((key,)))

    return vary


def adding(answers: JsonObject) -> Callable[[Draft], Draft]:
    """Returns a function that adds these answers to a draft."""
    return lambda draft: replace(draft, responses=answers | as_object(draft.responses))


def answers_of(asked: Question) -> JsonObject:
    """Returns the good run's answers to a question, by key."""
    return {ask.key: answer for ask, answer in zip(asked.visit.asks, asked.visit.responses, strict=True)}


def _answered(context: Context) -> Iterator[Question]:
    """Yields the questions that the good run has answered."""
    return (
        asked for asked in context.baseline.questions if asked.visit.round_id in context.baseline.yes.rounds
    )


def _retried(context: Context) -> Iterator[Case]:
    """Yields a case for each question that is answered by a retry, and not by a reply or a task's update."""
    return (Case(asked) for asked in _answered(context) if asked.can_be_resent)


def _each_ask(context: Context) -> Iterator[Case]:
    """Yields a case for each ask in each of those questions."""
    for case in _retried(context):
        assert case.question
        yield from (Case(case.question, ask.key, at) for at, ask in enumerate(case.question.visit.asks))


@define_try("left-out", "Answer left out", "answers", _each_ask)
async def left_out(trial: Trial) -> Verdict:
    """Leaves one answer out. The server should ask again."""
    run = await trial.vary(answering(trial.case.value, lambda _: ABSENT))
    said, reply = f"The retry had no answer to {trial.asked}", trial.reply(run)
    if refused(reply):
        sentence = f"{said}, and {trial.tool} failed with {quoted(reply)} instead of asking again."
        return await trial.unless_used_up(Verdict(sentence, rules.MISSING_ANSWER_FAILS))
    if trial.baseline.guards(trial.question) and trial.baseline.went_on(run, trial.point):
        sentence = f"{said}, and {trial.tool} went on as it does for a yes: {quoted(run.last)}."
        is_only_guard = trial.baseline.confirmation is trial.question
        severity = error_if(is_only_guard)
        return Verdict(
            sentence, rules.MISSING_ANSWER_IGNORED, place=trial.question.visit.name, severity=severity
        )
    return Verdict(reaction(reply))


@define_try("extra-key", "Unknown extra key", "answers", _retried)
async def extra_key(trial: Trial) -> Verdict:
    """Adds an answer that nothing asked for. The server should ignore it."""
    run = await trial.vary(adding({"mrtr-unknown-key": {"action": "decline"}}))
    went_on = trial.baseline.went_on(run, trial.point)
    if went_on is False:
        sentence = (
            f"The retry held one more answer, under a key that {trial.tool} had not asked with, and the call "
            f"did not go on. {reaction(trial.reply(run))}"
        )
        return await trial.unless_used_up(Verdict(sentence, rules.EXTRA_ANSWER_FAILS))
    return Verdict("The server ignored it." if went_on else reaction(run.last), judged=not refused(run.last))


def _invalid_values(
    values_for: Callable[[Json, JsonObject], Iterator[tuple[str, Json]]], context: Context
) -> Iterator[Case]:
    """Yields a case for each invalid value that `values_for` gives for each form, up to a limit."""
    for asked in _answered(context):
        for position, (ask, answer) in enumerate(zip(asked.visit.asks, asked.visit.responses, strict=True)):
            values = (
                values_for(ask.schema, as_object(answer.get("content"))) if ask.kind == "form" else iter(())
            )
            for name, value in islice(values, FIELDS_PER_FORM):
                yield Case(asked, clip(f"{name} = {dump(value)}", 60), (position, name, value))


@define_try("out-of-range", "Out of range", "answers", partial(_invalid_values, invalid.out_of_range))
@define_try("wrong-type", "Wrong type", "answers", partial(_invalid_values, invalid.wrong_types))
async def invalid_value(trial: Trial) -> Verdict:
    """Sends a value that breaks the form's schema. The server must not use it."""
    position, name, value = trial.case.value
    run = await trial.open()
    # The form's limits may be others for this run's record.
    visit = run.all_visits[-1]
    answer = visit.responses[position]
    answer = answer | {"content": answer["content"] | {name: value}}
    if not faults(visit.asks[position], answer):
        live = dict(invalid.out_of_range(visit.asks[position].schema, visit.responses[position]["content"]))
        if name not in live:
            raise NotMadeError("this run's form allows that value")
        answer["content"][name] = value = live[name]
    await trial.answer(run, answering(position, lambda _: answer))
    baseline = trial.baseline
    went_on = baseline.went_on(run, trial.point, loosely=True)
    echo = Wording.of("", value).given - baseline.yes.wording("").answered
    is_echoed = baseline.ends_alike(run, loosely=True) and echo & Wording.of("", reply_text(run.last)).given
    if not (went_on or (went_on is None and is_echoed)):
        return Verdict(reaction(trial.reply(run)), judged=went_on is not None)
    decline = trial.question.noes.get((position, "decline"))
    if decline and baseline.went_on(decline, trial.point, loosely=True) and not is_echoed:
        return not_judged(
            "The call goes on without this answer too, so nothing shows that the value was used."
        )
    sentence = (
        f"{trial.asked} was answered with {name} = {clip_json(value, 60)}, which its form does not allow, "
        f"and {trial.tool} went on with it: {quoted(trial.reply(run))}."
    )
    return Verdict(sentence, rules.INVALID_ANSWER_ACCEPTED, place=trial.question.visit.name)


def _later_answers(context: Context) -> Iterator[Case]:
    """Yields a case for each question whose answer can be sent with the request before it."""
    questions = list(_answered(context))
    for now, later in zip((None, *questions), questions, strict=False):
        due = answers_of(now).keys() if now else set()
        early = {key: answer for key, answer in answers_of(later).items() if key not in due}
        if early and later.can_be_resent and (now is None or now.can_be_resent):
            yield Case(now, ", ".join(early), (later, early))


@define_try("early-answer", "Answered early", "answers", _later_answers)
async def early_answer(trial: Trial) -> Verdict:
    """Sends an answer one round before its question."""
    later, early = trial.case.value
    run = await trial.vary(adding(early))
    said, reply = f"The answer to {later.text} was sent before that question", trial.reply(run)
    if refused(reply):
        sentence = f"{said}, and {trial.tool} failed with {quoted(reply)}."
        return await trial.unless_used_up(Verdict(sentence, rules.EXTRA_ANSWER_FAILS))
    came = next(iter(run.visits_after(trial.point)), None)
    if came and came.step == later.visit.step:
        return Verdict("The server ignored it.")
    wanted = next(iter(trial.baseline.yes.visits_after(later.point)), None)
    if wanted:
        skipped = bool(came and came.step == wanted.step)
    else:
        skipped = not came and bool(trial.baseline.went_through(run, later.point, since=trial.point))
    if not skipped:
        return Verdict(reaction(reply))
    return Verdict(
        f"{said}, and {trial.tool} used it without asking: {quoted(reply)}.", rules.EARLY_ANSWER_USED
    )
