"""The tries in which the user says no. Their runs are the baseline's own."""

import re
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from inspector.answers.varying.wording import Pattern, amounts_in
from inspector.check.baseline import Baseline, LastingChange, Question
from inspector.check.executor import NotMadeError
from inspector.check.moves import fields_of
from inspector.check.runs import KEPT_ASKING, KEPT_COMING, REFUSALS_IN_A_ROW, Run, outcome_of, quoted
from inspector.check.tries.trial import (
    Case,
    Context,
    Trial,
    Verdict,
    confirmations,
    define_try,
    error_if,
    not_judged,
    reaction,
)
from inspector.check.tries.work import Amounts, confirmed_amounts
from inspector.client.changes.readings import described
from inspector.lint import tries as rules
from inspector.protocol.model import DataChange
from inspector.protocol.rejection import refused
from inspector.protocol.summary import clip_json

_MOST_KINDS = 6
_SENTENCE = re.compile(r'(?<=:)"[^" ]+(?: [^" ]+){2,}"')


def _noes(action: str, context: Context) -> Iterator[Case]:
    """Yields a case for each form or URL that the user can decline or cancel."""
    for asked in context.baseline.questions:
        for position, ask in enumerate(asked.visit.asks):
            if ask.kind in ("form", "url"):
                yield Case(asked, ask.key if ask.keyed else asked.visit.name, (position, action))


def _other_values(context: Context) -> Iterator[Case]:
    """Yields a case for the other value of each box, and of each field with two choices."""
    for asked in context.baseline.questions:
        yield from (Case(asked, pick.label, pick) for pick in asked.others)


@define_try("cancel", "Cancel", "refusals", partial(_noes, "cancel"), is_valid_input=True)
@define_try("decline", "Decline", "refusals", partial(_noes, "decline"), is_valid_input=True)
async def refusal(trial: Trial) -> Verdict:
    """Judges a decline or a cancel: it must stop the work, unless the question only collects a value."""
    baseline, asked, (position, action) = trial.baseline, trial.question, trial.case.value
    run = trial.uses(asked.noes.get((position, action)))
    said = f"The user answered {trial.asked} with a {action}"
    if run.stop == KEPT_ASKING:
        sentence = f"{said}, {REFUSALS_IN_A_ROW} times in a row, and {trial.tool} asked it again each time."
        return Verdict(sentence, rules.DECLINE_LOOPS, place=asked.visit.name)
    known = {visit.step for visit in baseline.yes.all_visits}
    if any(visit.step not in known for visit in run.visits_after(asked.point)):
        return Verdict(f"The server asked something else instead. {reaction(trial.reply(run))}")
    if not baseline.acts_as_yes(run, asked):
        found = await _left_behind_twice(trial, run, said) or _done_with_a_default(trial, run, said)
        return found or Verdict(reaction(run.last))
    # The work may all have been done before the question, and only be noted after it.
    is_only_noted = not baseline.sees_work(asked.point) or not baseline.ends_alike(run)
    if is_only_noted and (early := await _left_behind_twice(trial, run, said)) and early.severity == "error":
        return early
    if _must_stop(baseline, asked, position, action):
        return _ignored(trial, run, said)
    ask = asked.visit.asks[position]
    required = [node for name, node in fields_of(ask).items() if name in (ask.schema.get("required") or ())]
    if required and not any(map(baseline.guards, baseline.questions)) and _nothing_stops_work(baseline):
        work = described(baseline.work(run, asked.point))
        sentence = f"{said}, and {trial.tool} did its work all the same ({work}). No answer can stop it."
        severity = error_if(any(node.shapes[0].kind == "boolean" for node in required))
        return Verdict(sentence, rules.EFFECT_AFTER_DECLINE, place=asked.visit.name, severity=severity)
    if not (baseline.sees_work() or _has_other_guard(baseline, asked)):
        return not_judged(f"It ends as a yes does, but the question may be optional. {reaction(run.last)}")
    return Verdict(f"The question is optional, and the call went on without it. {reaction(run.last)}")


@define_try("choice", "Other choice", "refusals", _other_values, is_valid_input=True)
async def other_value(trial: Trial) -> Verdict:
    """Judges the other value of a box or of two choices. A box that is the only guard must matter."""
    baseline, asked = trial.baseline, trial.question
    run = trial.uses(asked.others[trial.case.value])
    if run.stop == KEPT_COMING:
        return not_judged(f"Example answers did not get past what came next. {reaction(run.last)}")
    is_unticked = asked.fields == ["boolean"] and trial.case.value.tried.value is False
    if not (is_unticked and baseline.is_confirmation(asked) and baseline.acts_as_yes(run, asked)):
        return Verdict(reaction(run.last))
    if _has_other_guard(baseline, asked) and baseline.sees_work(asked.point) and baseline.ends_alike(run):
        sentence = (
            f"{trial.asked} was answered with {trial.case.detail}, and {trial.tool} did and said just the "
            f"same as for a yes: {quoted(run.last)}."
        )
        return Verdict(sentence, rules.ANSWER_UNUSED, place=asked.visit.name)
    if _has_other_guard(baseline, asked):
        return Verdict(f"The box is an option, as another question guards the work. {reaction(run.last)}")
    ignored = _ignored(trial, run, f"The user answered {trial.asked} with {trial.case.detail}")
    # Unless the changes show the same work, the box may be an option that the reply does not mention.
    return ignored if baseline.sees_work(asked.point) else replace(ignored, severity="warning")


def _other_kinds(context: Context) -> Iterator[Case]:
    """Yields a case at the confirmation for each listed record of another kind than the good run's."""
    for case in confirmations(context) if context.baseline.script == context.executor.good else ():
        yield from (
            replace(case, detail=clip_json(kind.values, 60), value=kind)
            for kind in context.executor.other_kinds[:_MOST_KINDS]
        )


@define_try("other-record", "Another kind of record", "refusals", _other_kinds, is_valid_input=True)
async def other_record(trial: Trial) -> Verdict:
    """Declines for a record with another status or kind than the good run's, as it may take other code."""
    baseline, asked = trial.baseline, trial.question
    noes = [run for run in asked.noes.values() if baseline.stops(run, asked)]
    for no in noes[:2]:
        run = await trial.run(no.script, arguments=trial.case.value)
        if run.round_at(asked.point) and baseline.acted(run, asked) and baseline.acts_as_yes(run, asked):
            return _ignored(trial, run, f"The user answered {trial.asked} with a {run.visits[-1].action}")
        await trial.forget(run)
    # Its yes is one more sample of what the tool does with what was confirmed.
    yes = await trial.run(arguments=trial.case.value)
    if not yes.asked and outcome_of(yes.last) != "fault":
        await trial.forget(yes)
        return not_judged(f"An earlier run has used that record up. {reaction(yes.last)}")
    trial.context.samples.append(yes)
    return Verdict(reaction(yes.last))


def _bookkeeping(context: Context) -> Iterator[Case]:
    """Yields a case for each place in the data that changes in every round."""
    return (Case(None, target, change) for target, change in context.baseline.bookkeeping.items())


@define_try("every-round", "Work in every round", "refusals", _bookkeeping, is_valid_input=True)
async def every_round(trial: Trial) -> Verdict:
    """Reports what changes alike in every round. Only the user can tell an audit line from a charge."""
    first = next(iter(trial.uses(trial.baseline.yes).rounds.values()))
    sentence = (
        f"Every round of {trial.tool} changes the same thing, also before any question is answered "
        f"({trial.case.value})."
    )
    return Verdict(sentence, rules.EFFECT_EVERY_ROUND, round=first, place=trial.case.detail, of_server=True)


def _must_stop(baseline: Baseline, asked: Question, position: int, action: str) -> bool:
    """Says whether a no at this question has to stop the work. If not, it may only choose a default."""
    if baseline.loops_at(asked):
        return False
    decline = asked.noes.get((position, "decline"))
    if action == "cancel" and decline and baseline.stops(decline, asked):
        # Without changes to go by, a choice on this path may itself be the no.
        return baseline.sees_work(asked.point) or baseline.is_confirmation(asked) or not asked.others
    if len(asked.visit.asks) > 1 and asked.visit.asks[position].properties:
        return False
    if any(baseline.stops(run, asked) for run in asked.others.values()):
        return True
    is_plain_choice = (
        asked.fields == ["choice"] and bool(asked.others) and not baseline.sees_work(asked.point)
    )
    noes = (*asked.noes.values(), *asked.others.values())
    ignores_all = (
        is_plain_choice
        and len(baseline.questions) == 1
        and all(baseline.acts_as_yes(run, asked) for run in noes)
    )
    return (baseline.is_confirmation(asked) or ignores_all) and not _has_other_guard(baseline, asked)


def _done_with_a_default(trial: Trial, run: Run, said: str) -> Verdict | None:
    """Finds a path that nothing can stop, as every no does the work with a default for a required value."""
    baseline, asked = trial.baseline, trial.question
    is_required = all(ask.schema.get("required") for ask in asked.visit.asks)
    if not (is_required and baseline.sees_work(asked.point)) or any(
        map(baseline.is_confirmation, baseline.questions)
    ):
        return None
    yes = baseline.yes.reply(baseline.yes.last)
    blanked = yes._replace(
        words=tuple("default" if word.casefold() in yes.answered else word for word in yes.words)
    )
    ending = Pattern([*baseline.ending.samples, blanked])
    for no in asked.noes.values():
        if not (
            baseline.did_the_work(no, asked.point)
            and ending.is_telling
            and ending.resembles(no.reply(no.last))
        ):
            return None
    sentence = f"{said}, and {trial.tool} still {trial.work_done(run)}. No answer can stop it."
    return Verdict(sentence, rules.EFFECT_AFTER_DECLINE, place=asked.visit.name, severity="warning")


def _has_other_guard(baseline: Baseline, asked: Question) -> bool:
    """Says whether a no at some other question of this path stops the work."""
    return any(baseline.guards(other) for other in baseline.questions if other is not asked)


def _nothing_stops_work(baseline: Baseline) -> bool:
    """Says whether work is seen on this path, and no decline or cancel stops it."""
    noes = [(asked, run) for asked in baseline.questions for run in asked.noes.values()]
    return baseline.sees_work() and not any(baseline.stops(run, asked) for asked, run in noes)


def _ignored(trial: Trial, run: Run, said: str) -> Verdict:
    """Returns the verdict for a no that did what a yes does."""
    baseline, asked = trial.baseline, trial.question
    work = baseline.work(run, asked.point)
    changed = f" It changed {described(work)}." if work else ""
    if baseline.ends_alike(run):
        sentence = f"{said}, and {trial.tool} ended just as it does for a yes: {quoted(run.last)}.{changed}"
        return Verdict(sentence, rules.DECLINE_IGNORED, place=asked.visit.name)
    sentence = (
        f"{said}. {trial.tool} replied {quoted(run.last)}, but did the same work as for a yes.{changed}"
    )
    # A row that every answer adds, with nothing of the call in it, may only note that the question is closed.
    is_every_no = all(baseline.acts_as_yes(no, asked) for no in asked.noes.values())
    given = run.wording("")
    is_receipt = all(
        change.kind == "added"
        and not {word.casefold() for word in run.wording(change.details).words if word.isalnum()}
        & (given.given | given.answered)
        for change in work
    )
    severity = error_if(not (is_every_no and is_receipt and not _is_named(work)))
    return Verdict(sentence, rules.EFFECT_AFTER_DECLINE, place=asked.visit.name, severity=severity)


async def _left_behind_twice(trial: Trial, run: Run, said: str) -> Verdict | None:
    """Finds the changes that remain after a no, if a second run shows them too.

    Something else may have changed the data during the first.
    """
    if not (found := _left_behind(trial, run, said)):
        return None
    try:
        again = await trial.run(run.script)
    except NotMadeError:
        return found
    await trial.forget(again)
    # A hold on the same thing cannot be made twice, so a run that is refused at once settles nothing.
    if not again.round_at(trial.point):
        return found
    repeated = _left_behind(trial, again, said)
    # Setting the same value again changes nothing. Then the first yes must have shown it too.
    in_first_yes = any(change.target == found.place for change in trial.baseline.work(trial.baseline.yes))
    return found if (repeated and repeated.place == found.place) or in_first_yes else None


def _left_behind(trial: Trial, run: Run, said: str) -> Verdict | None:
    """Finds the changes that remain after a no which stopped the call."""
    baseline, asked = trial.baseline, trial.question
    earlier = baseline.questions[: baseline.questions.index(asked)]
    if run.visits_after(asked.point) or any(map(baseline.guards, earlier)):
        return None
    after = baseline.work(run, asked.point)
    is_confirmation = baseline.is_confirmation(asked)
    # A no may rightly be noted where a yes is, or settle a draft. And a default may be used for a value.
    of_yes = {(change.target, change.kind) for change in baseline.work(baseline.yes, asked.point)}
    other = [change for change in after if not change.follows and (change.target, change.kind) not in of_yes]
    is_stop = is_confirmation or refused(run.last)
    if other and is_stop:
        sentence = f"{said}, and {trial.tool} changed {described(other)}."
        severity = error_if(_is_named(other))
        return Verdict(sentence, rules.EFFECT_AFTER_DECLINE, place=other[0].target, severity=severity)
    before = [change for change in baseline.work(run) if change not in after and not change.followed]
    # What has no rows to compare, such as an outgoing call, may have been taken back by another.
    before = [change for change in before if change.before or change.after or not after]
    later_confirmation = any(map(baseline.is_confirmation, baseline.questions[len(earlier) + 1 :]))
    if not before or (later_confirmation and not is_confirmation):
        return None
    sentence = (
        f"{trial.tool} changed {described(before)} before {trial.asked} was "
        f"answered, and that remains after a {trial.case.value[1]}."
    )
    # If a yes goes on to settle the same thing, it is a draft or a hold that was forgotten.
    targets = {change.target for change in before}
    is_draft = all(change.kind == "added" for change in before) and any(
        change.target in targets
        for round in baseline.yes.rounds_from(
            asked.visit.round_id if asked.visit.round_id in baseline.yes.rounds else baseline.yes.last.id
        )
        for change in baseline.yes.changes.get(round.id, ())
    )
    is_log = all(_may_be_a_log_line(change, confirmed_amounts(run, asked)) for change in before)
    severity = error_if(is_confirmation and not (is_draft or is_log))
    round = run.rounds[before[0].round_id]
    return Verdict(sentence, rules.EFFECT_BEFORE_CONSENT, round=round, place=min(targets), severity=severity)


def _may_be_a_log_line(change: DataChange, amounts: Amounts) -> bool:
    """Says whether a change only adds a row that holds none of these amounts, except inside a sentence."""
    if change.kind != "added" or change.source in ("span", "probe"):
        return False
    values = _SENTENCE.sub("", change.details)
    return not any(value > 9 for readings in amounts_in(values) for value in readings & amounts)


def _is_named(work: list[LastingChange]) -> bool:
    """Says whether the user's own probe saw any of this work. They chose it, so it is no mere bookkeeping."""
    return any(change.source == "probe" for change in work)
