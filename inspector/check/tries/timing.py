"""The tries in which rounds come again or overlap. They are independent requests, so any order happens."""

from collections.abc import Iterator

from inspector.answers.varying.shapes import is_distinctive
from inspector.check.runs import Run, outcome_of, quoted
from inspector.check.tries.trial import (
    Case,
    Context,
    Judgement,
    Trial,
    attempt,
    error_if,
    not_judged,
    reaction,
)
from inspector.client.changes.probes import is_read_only
from inspector.client.changes.readings import described
from inspector.lint import tries as rules
from inspector.protocol.drafts import with_edit
from inspector.protocol.model import DataChange, PreconditionEdit, Round


def _answers_that_work(context: Context) -> Iterator[Case]:
    """Gives each question whose answer ends the call or changes something."""
    baseline = context.baseline
    working = {each.round_id for each in baseline.work(baseline.yes)} | {baseline.yes.last.id}
    for asked in baseline.questions:
        if asked.can_be_resent and asked.visit.round_id in working:
            yield Case(asked)


async def send_twice(trial: Trial) -> tuple[Run, Round, Round]:
    """Sends this case's answer twice, one after the other. Gives the run, and the two rounds."""
    asked = trial.question
    if asked.resent is None:
        asked.resent = await trial.vary(lambda draft: with_edit(draft, PreconditionEdit("second use")))
        # A client does this after a lost reply, so a crash here is a crash on valid input.
        asked.resent.valid = True
    run = trial.uses(asked.resent)
    second = trial.reply(run)
    return run, list(run.rounds.values())[list(run.rounds).index(second.id) - 1], second


@attempt("sent-again", "Sent again", "timing", _answers_that_work, is_valid_input=True)
async def sent_again(trial: Trial) -> Judgement:
    """Sends a yes again after its reply, as a client does that has lost the reply."""
    run, first, second = await send_twice(trial)
    said = f"The answer to {trial.question.text} was sent a second time, as a client does after a lost reply"
    if outcome_of(first) not in ("result", "stopped"):
        return not_judged(f"The first use did not work. {reaction(first)}")
    if again := _done_again(trial, run, first, second):
        sentence = f"{said}, and {trial.tool} did the work again: {described(again)}."
        return Judgement(sentence, rules.EFFECT_REPEATED, round=second, place="sent again")
    if not trial.baseline.sees_work(trial.point) and has_two_receipts(trial, (run, first), (run, second)):
        sentence = (
            f"{said}, and {trial.tool} gave two different receipts: {quoted(first)} and {quoted(second)}."
        )
        severity = error_if(trial.baseline.confirmation)
        return Judgement(sentence, rules.EFFECT_REPEATED, round=second, place="sent again", severity=severity)
    return Judgement(reaction(second))


def _done_again(trial: Trial, run: Run, first: Round, second: Round) -> list[DataChange]:
    """Gives what the second use changed as the first had. Noting a refused attempt is something else."""
    return [
        change
        for change in run.changes.get(second.id, ())
        if change.target not in trial.baseline.bookkeeping
        and not trial.baseline.is_note(run, change, trial.question)
        and any(
            (earlier.target, earlier.kind) == (change.target, change.kind)
            and trial.baseline.is_like_change(run, earlier, change)
            for earlier in run.changes.get(first.id, ())
        )
    ]


def has_two_receipts(trial: Trial, *replies: tuple[Run, Round]) -> bool:
    """Whether each reply is a yes's, with an id or a count of its own that a no does not get."""
    baseline = trial.baseline
    if is_read_only(trial.executor.entry) or any(outcome_of(round) != "result" for _, round in replies):
        return False
    texts = [run.reply(round) for run, round in replies]
    if not (baseline.ending.is_telling and all(map(baseline.ending.matches, texts))):
        return False
    one, other = (baseline.ending.own_values(text) for text in texts)
    ids = [word for word in one ^ other if is_distinctive(word) or word.isalnum()]
    # A server may stamp every reply with a request id.
    noes = [no.reply(no.last) for asked in baseline.questions[-1:] for no in asked.noes.values()]
    stamped = min(
        (
            sum(is_distinctive(word) and word.casefold() not in no.given for word in set(no.words))
            for no in noes
        ),
        default=0,
    )
    return len(ids) > 2 * stamped
