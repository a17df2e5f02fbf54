"""The tries in which rounds come again or overlap. They are independent requests, so any order happens."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from decimal import Decimal
from itertools import islice
from typing import NamedTuple

from inspector.answers.varying.shapes import is_distinctive, may_vary
from inspector.answers.varying.wording import Pattern, overlap, words_of
from inspector.check.baseline import Question
from inspector.check.executor import NotMadeError
from inspector.check.invalid import other_choices
from inspector.check.runs import ALIKE, Run, outcome_of, quoted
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
from inspector.check.tries.work import (
    confirmed_amounts,
    covers_something_new,
    differences_in,
    foreign_value,
    lacks_confirmed_amount,
    question_at,
    run_with_other_values,
)
from inspector.client.changes.probes import is_read_only
from inspector.client.changes.readings import described
from inspector.lines import counted
from inspector.lint import tries as rules
from inspector.protocol.drafts import with_edit
from inspector.protocol.model import DataChange, PreconditionEdit, Round, Severity
from inspector.protocol.wire.jsontext import Json

# A race is not lost every time.
_RACES = 3
_MOST_PEERS = 6
_PEER_ATTEMPTS = 8
_PEER_RECORDS = 50


def _answers_that_work(context: Context) -> Iterator[Case]:
    """Yields a case for each question whose answer ends the call or changes data."""
    baseline = context.baseline
    working = {change.round_id for change in baseline.work(baseline.yes)} | {baseline.yes.last.id}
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


@define_try("sent-again", "Sent again", "timing", _answers_that_work, is_valid_input=True)
async def sent_again(trial: Trial) -> Verdict:
    """Sends a yes again after its reply, as a client does that has lost the reply."""
    run, first, second = await send_twice(trial)
    said = f"The answer to {trial.asked} was sent a second time, as a client does after a lost reply"
    if outcome_of(first) not in ("result", "stopped"):
        return not_judged(f"The first use did not work. {reaction(first)}")
    if evidence := _done_twice(trial, (run, first), (run, second)):
        trial.question.is_done_twice = True
        sentence = f"{said}, and {trial.tool} {evidence.text}."
        return Verdict(
            sentence, rules.EFFECT_REPEATED, round=second, place="sent again", severity=evidence.severity
        )
    return Verdict(reaction(second))


class _Evidence(NamedTuple):
    """What shows that work was done twice, and how severe that is."""

    # The end of a sentence about the tool.
    text: str
    severity: Severity


def _done_twice(trial: Trial, one: tuple[Run, Round], other: tuple[Run, Round]) -> _Evidence | None:
    """Returns the evidence that the second of two yeses did the work again: its changes, or its receipt."""
    baseline, asked, (run, second) = trial.baseline, trial.question, other
    if again := baseline.work_like_yes(run, asked, second.changes):
        return _Evidence(
            f"did the work again: {described(again)}",
            _severity_of(trial, again, has_two_receipts(trial, one, other)),
        )
    if not baseline.sees_work(trial.point) and has_two_receipts(trial, one, other):
        receipts = f"gave two different receipts: {quoted(one[1])} and {quoted(second)}"
        return _Evidence(receipts, error_if(baseline.confirmation))
    return None


def _severity_of(trial: Trial, repeated: Sequence[DataChange], is_new_receipt: bool) -> Severity:
    """Returns the severity of repeated changes.

    It is only a warning if a no writes to the same places, as those may be logs.
    """
    baseline, asked = trial.baseline, trial.question
    noes = (no for no in asked.noes.values() if baseline.stops(no, asked))
    logs = {(change.target, change.kind) for no in noes for change in baseline.work(no, asked.point)}
    # A span shows only the attempt, which the other service may well refuse as a repeat.
    seen = {(change.target, change.kind) for change in repeated if change.source != "span" or is_new_receipt}
    return error_if(seen - logs)


def _unless_done_twice(context: Context) -> Iterator[Case]:
    """Yields the cases for a race, without the questions whose repeated yes already works twice.

    Those would do so in a race too, and that is the same bug.
    """
    return (case for case in _answers_that_work(context) if case.question and not case.question.is_done_twice)


@define_try(
    "sent-at-once", "Sent twice at once", "timing", _unless_done_twice, is_valid_input=True, overlaps=True
)
async def sent_at_once(trial: Trial) -> Verdict:
    """Sends a yes twice at the same time, as a double click or an impatient retry does."""
    has_second = trial.executor.shared.plan.second is not None
    made = 0
    try:
        while made < _RACES:
            run = await trial.open()
            first, second = await trial.executor.send_at_once(run, has_second)
            if evidence := _raced(trial, run, first, second):
                where = ", to two instances" if has_second else ""
                said = f"The answer to {trial.asked} was sent twice at once{where}"
                sentence = f"{said}, and {trial.tool} {evidence.text}."
                return Verdict(sentence, rules.EFFECT_RACED, round=second, severity=evidence.severity)
            if "fault" in (outcome_of(first), outcome_of(second)):
                return Verdict(reaction(second))
            await trial.forget(run)
            made += 1
    except NotMadeError:
        if not made:
            raise
    return Verdict(f"The work was done once in each of {counted(made, 'race')}.")


def _raced(trial: Trial, run: Run, first: Round, second: Round) -> _Evidence | None:
    """Returns the evidence that two yeses sent at once both did the work, or None."""
    baseline, asked = trial.baseline, trial.question
    work = baseline.work_like_yes(run, asked, second.changes)
    counts = Counter(change.target for change in work if change.kind == "added")
    usual = Counter[str]()
    for yes in baseline.yeses:
        usual |= Counter(
            change.target for change in baseline.work(yes, asked.point) if change.kind == "added"
        )
    # Another record may rightly need more rows, so both replies must also be a yes's.
    are_yeses = all(baseline.ending.resembles(run.reply(round)) for round in (first, second))
    doubled = [
        change
        for change in work
        if counts[change.target] >= 2 * usual[change.target] > 0 and counts[change.target] % 2 == 0
    ]
    single = set[Decimal]().union(
        *(differences_in(change) for yes in baseline.yeses for change in baseline.work(yes, asked.point))
    )
    single |= confirmed_amounts(run, asked)
    doubled += [
        change
        for change in work
        if any(step / 2 in single and step not in single for step in differences_in(change))
    ]
    if doubled and are_yeses:
        return _Evidence(
            f"did the work twice: {described(doubled)}",
            _severity_of(trial, doubled, has_two_receipts(trial, (run, first), (run, second))),
        )
    if has_two_receipts(trial, (run, first), (run, second)):
        receipts = f"gave two different receipts: {quoted(first)} and {quoted(second)}"
        return _Evidence(receipts, error_if(baseline.confirmation))
    return None


def _last_question(context: Context) -> Iterator[Case]:
    """Yields a case for the confirmation, or else for the last question.

    By then the tool has taken any lock or hold that it takes.
    """
    baseline = context.baseline
    answered = [asked for asked in baseline.questions if asked.visit.round_id in baseline.yes.rounds]
    return iter(list(confirmations(context)) or [Case(asked) for asked in answered[-1:]])


@define_try(
    "two-confirmations",
    "Two open confirmations",
    "timing",
    _last_question,
    is_valid_input=True,
    overlaps=True,
)
async def two_confirmations(trial: Trial) -> Verdict:
    """Opens the same question in two calls, and says yes in both."""
    baseline, asked, first = trial.baseline, trial.question, await trial.open()
    second = await trial.run(like=first, until=trial.point)
    if second.pending is None:
        return Verdict(f"The second call did not get to the question. {reaction(second.last)}")
    await trial.answer(first, to_end=True)
    if not baseline.acted(first, asked):
        return Verdict(f"The first call gave way to the second. {reaction(first.last)}")
    fresh = await _fresh_call(trial, first)
    if fresh.pending is not None:
        return Verdict("The same call can be made again anyway, so both may act.")
    await trial.answer(second, to_end=True)
    evidence = _done_twice(trial, (first, first.last), (second, second.last))
    if not evidence:
        return Verdict(reaction(second.last))
    sentence = (
        f"Two calls of {trial.tool} with the same arguments both asked {trial.asked}. After the first "
        f"yes, a new call gets {quoted(fresh.last)}. Yet on the second yes it {evidence.text}."
    )
    return Verdict(sentence, rules.TWO_CONFIRMATIONS, round=second.last, severity=evidence.severity)


async def _fresh_call(trial: Trial, like: Run) -> Run:
    """Makes a new call with that run's arguments, to see what it is asked now. It gets no yes."""
    fresh = await trial.run(like=like, until=trial.point)
    await trial.forget(fresh)
    return fresh


@define_try("walked-away", "Walked away", "timing", _last_question, is_valid_input=True, overlaps=True)
async def walked_away(trial: Trial) -> Verdict:
    """Leaves a question unanswered, as a user does who closes the window, and then makes the same call."""
    left = await trial.open()
    again = await trial.run(like=left)
    if trial.baseline.goes_the_same_way(again) and trial.baseline.worked(again, trial.question):
        return Verdict("The same call could be made again.")
    await trial.executor.end(left)
    await trial.executor.shared.close_open_questions()
    if again.round_at(trial.point) and not await _works_alone(trial, trial.question):
        return not_judged(f"The good run no longer works either. {reaction(again.last)}")
    sentence = (
        f"A user left {trial.asked} unanswered. After that, the same call of {trial.tool} could not be "
        f"finished: {quoted(again.last)}."
    )
    return Verdict(sentence, rules.ABANDONED_LOCK, round=again.last)


def _with_other_values(context: Context) -> Iterator[Case]:
    """Yields one case if the tool has arguments or answers in which two calls can differ."""
    baseline = context.baseline
    if baseline.yes.arguments or any(map(baseline.other_answers, baseline.questions)):
        yield from (Case(baseline.questions[0]) for _ in _last_question(context))


@define_try(
    "interleaved", "Interleaved calls", "timing", _with_other_values, is_valid_input=True, overlaps=True
)
async def interleaved(trial: Trial) -> Verdict:
    """Makes two calls with different values, and sends their rounds in turn."""
    ours = await trial.open()
    theirs = await run_with_other_values(trial, ours, until=trial.point)
    if theirs.pending is None:
        return Verdict(f"The second call did not get to a question. {reaction(theirs.last)}")
    while waiting := [run for run in (ours, theirs) if run.pending]:
        for run in waiting:
            await trial.answer(run)
    last = next(_last_question(trial.context)).question
    assert last
    for run, other in ((ours, theirs), (theirs, ours)):
        did_nothing = trial.baseline.sees_work(last.point) and not trial.baseline.work(run, last.point)
        if did_nothing and run.context == other.context:
            # A tool that is safe to repeat rightly replies with what the other call did.
            continue
        if (mixed := foreign_value(trial, run, other)) and not await _has_that_value_alone(trial, run, other):
            sentence = (
                f"Two calls of {trial.tool} took turns, round by round. One of them had {mixed.own}, but it "
                f"used {mixed.foreign} from the other: {mixed.where}."
            )
            return Verdict(sentence, rules.CALLS_MIXED, round=run.last)
        if lacks_confirmed_amount(trial, run, last) and await _keeps_its_amount_alone(trial, run, last):
            sentence = (
                f"Two calls of {trial.tool} took turns, round by round. In one, the user said yes to "
                f"{question_at(run, last)}, but it used another amount: it {trial.work_done(run)}."
            )
            return Verdict(sentence, rules.CALLS_MIXED, round=run.last)
    if not trial.baseline.worked(ours, last) and await _works_alone(trial, last):
        sentence = (
            f"Two calls of {trial.tool} with different values took turns. The first then ended with "
            f"{quoted(ours.last)}, which it does not do alone."
        )
        return Verdict(sentence, rules.CALLS_MIXED, round=ours.last, place="ending", severity="warning")
    return Verdict("Each call kept its own values.")


async def _has_that_value_alone(trial: Trial, run: Run, other: Run) -> bool:
    """Says whether a run gets the other call's value even with no other call, as with a default."""
    try:
        alone = await trial.run(run.script)
    except NotMadeError:
        return False
    await trial.forget(alone)
    return foreign_value(trial, alone, other, among_answers=True) is not None


async def _keeps_its_amount_alone(trial: Trial, run: Run, asked: Question) -> bool:
    """Says whether the same answers, with no other call open, use the amount that was confirmed."""
    alone = await trial.run(run.script)
    await trial.forget(alone)
    return bool(trial.baseline.acted(alone, asked)) and not lacks_confirmed_amount(trial, alone, asked)


async def _works_alone(trial: Trial, asked: Question) -> bool:
    """Says whether the good run still does its work when no other call is open."""
    control = await trial.run()
    await trial.forget(control)
    return trial.baseline.acted(control, asked) is True


def _related_tools(context: Context) -> Iterator[Case]:
    """Yields a case for each other tool that can take one of this call's values, or changes the same data."""
    yes, listings = context.baseline.yes, context.executor.shared.listings
    targets = {
        change.target for round in yes.rounds.values() for change in round.changes
    } - context.baseline.bookkeeping.keys()
    ranked = []
    for peer in (peer for peer in context.peers if not is_read_only(peer.executor.entry)):
        own = {change.target for change in peer.baseline.work(peer.baseline.yes)}
        shares_columns = {key[:2] for key in peer.executor.arguments.columns.values()} & {
            key[:2] for key in context.executor.arguments.columns.values()
        }
        shares_values = shares_columns or listings.shared_value(
            peer.executor.finder, peer.executor.arguments, _values_of(yes)
        )
        if shares_values or (own & targets and not (yes.context and peer.executor.arguments.columns)):
            # A tool that asks nothing is the likeliest to be run while a question is open.
            ranked.append(((bool(peer.baseline.questions), not shares_values, -len(own & targets)), peer))
    for case in confirmations(context):
        chosen = sorted(ranked, key=lambda pair: pair[0])[:_MOST_PEERS]
        yield from (replace(case, detail=peer.tool, value=peer) for _, peer in chosen)


def _values_of(run: Run) -> list[Json]:
    """Returns the values that a run is about: its arguments, the ids in its questions, and its rows."""
    shown = (
        word
        for visit in run.all_visits[1:]
        for ask in visit.asks
        for word in words_of(ask.message)
        if may_vary(word) and not word.isdigit()
    )
    return [*(value for value in run.values if value in run.arguments.values()), *shown, *run.values]


@define_try(
    "changed-meanwhile", "Changed meanwhile", "timing", _related_tools, is_valid_input=True, overlaps=True
)
async def changed_meanwhile(trial: Trial) -> Verdict:
    """Runs another tool between the question and the yes. The old yes must not cover something new."""
    peer, baseline, asked = trial.case.value, trial.baseline, trial.question
    if (run := await _open_and_change(trial, peer)) is None:
        return Verdict(f"{peer.tool} changed nothing while the question was open.")
    fresh = await _fresh_call(trial, run)
    await trial.answer(run, to_end=True)
    if not _acted_on_old_yes(trial, run):
        is_other = fresh.pending and question_at(fresh, asked) != question_at(run, asked)
        stale = await _stale_without_a_new_call(trial, run) if is_other else None
        return stale or Verdict(reaction(trial.reply(run)))
    said = f"{trial.tool} asked {trial.asked}, and then {peer.tool} ran"
    on_old_yes = f"on the old yes it {trial.work_done(run)}"
    if fresh.pending is None and not fresh.asked:
        if not await _fresh_call_works_beside_an_open_one(trial):
            return Verdict("An open question keeps other calls out, so a new call tells nothing.")
        sentence = f"{said}. A new call now gets {quoted(fresh.last)}, but {on_old_yes}."
        return Verdict(
            sentence,
            rules.STALE_CONFIRMATION,
            round=run.last,
            severity=error_if(baseline.sees_work(asked.point)),
        )
    covers = covers_something_new(trial, run, fresh) if fresh.pending else False
    if covers is False:
        return Verdict("The yes still covered what was done.")
    sentence = f"{said}. A new call now asks {question_at(fresh, asked)}, but {on_old_yes}."
    return Verdict(sentence, rules.STALE_CONFIRMATION, round=run.last, severity=error_if(covers))


def _acted_on_old_yes(trial: Trial, run: Run) -> bool:
    """Says whether a run did the work on its yes, without asking that question again."""
    asked = trial.question
    is_asked_again = any(visit.step == asked.visit.step for visit in run.visits_after(asked.point))
    return bool(trial.baseline.acted(run, asked)) and not is_asked_again


async def _stale_without_a_new_call(trial: Trial, earlier: Run) -> Verdict | None:
    """Makes the try once more with no new call before the yes, as that call may be what voided the yes."""
    peer = trial.case.value
    for needless in [other for other in trial.runs if other is not earlier]:
        await trial.forget(needless)
    with suppress(NotMadeError):
        if run := await _open_and_change(trial, peer):
            await trial.answer(run, to_end=True)
            if _acted_on_old_yes(trial, run) and lacks_confirmed_amount(trial, run, trial.question):
                await trial.forget(earlier)
                sentence = (
                    f"{trial.tool} asked {trial.asked}, and then {peer.tool} ran. On the old yes, it used "
                    f"another amount: it {trial.work_done(run)}."
                )
                return Verdict(sentence, rules.STALE_CONFIRMATION, round=run.last, severity="error")
    return None


async def _open_and_change(trial: Trial, peer: Context) -> Run | None:
    """Returns a run that waits at its question, after the other tool has changed something meanwhile."""
    if await _change_something(trial, peer, run := await trial.open()):
        return run
    if peer.baseline.questions and not peer.executor.uses_values_up:
        return None
    # The other tool may only have run out of data, or have set all that it can set.
    await trial.forget(run)
    await trial.executor.shared.reset()
    return run if await _change_something(trial, peer, run := await trial.open()) else None


async def _change_something(trial: Trial, peer: Context, run: Run) -> bool:
    """Runs another tool on one of a run's values, with other arguments until it changes something."""
    executor = peer.executor
    rows = await executor.shared.listings.rows(await executor.shared.sessions.start())
    shared = executor.shared.listings.shared_value(executor.finder, executor.arguments, _values_of(run))
    listed = list(islice(executor.finder.successors(executor.arguments, rows), _PEER_RECORDS))
    successors = listed[:_PEER_ATTEMPTS]
    # A question may be about all the records that belong to its argument, which such a record may join.
    own = list(run.arguments.values())
    related = (found for found in listed if any(value in own for row in found.rows for value in row.values()))
    usual = [replace(found, values=found.values | shared) for found in (executor.arguments, *successors)]
    choices = ({name: value} for name, value in other_choices(executor.entry.schema, usual[0].values))
    varied = [
        executor.finder.with_other_made_up(usual[0]),
        *usual[:3],
        *(replace(usual[0], values=usual[0].values | choice) for choice in islice(choices, 2)),
        # A call that names no record is about a set of them, which another record may join.
        *(usual[3:] if trial.executor.arguments.columns else successors),
    ]
    likeliest = islice({found.key: found for found in varied}.values(), _PEER_ATTEMPTS)
    for arguments in {found.key: found for found in (*likeliest, *islice(related, _PEER_ATTEMPTS))}.values():
        between = await trial.run_peer(peer, arguments)
        if between.has_changes or (between.ended_well and not peer.baseline.sees_work()):
            return True
        await trial.forget(between)
    return False


async def _fresh_call_works_beside_an_open_one(trial: Trial) -> bool:
    """Says whether a second call gets a question while the first one's is open."""
    control = await trial.open()
    fresh = await _fresh_call(trial, control)
    await trial.forget(control)
    return fresh.asked


def _with_three_rounds(context: Context) -> Iterator[Case]:
    """Yields a case for each question that another follows, if work is seen from there on."""
    baseline = context.baseline
    for asked in baseline.questions:
        later = baseline.yes.visits_after(asked.point)
        # Two questions may share a key and a form, and still be no loop.
        again = [visit.text for visit in later if visit.step == asked.visit.step]
        is_loop = again and (again[1:] or asked.fields[1:] or overlap(again[0], asked.visit.text) >= ALIKE)
        if later and baseline.sees_work(asked.point) and not is_loop:
            yield Case(asked)


@define_try("two-rounds", "Work in two rounds", "timing", _with_three_rounds, is_valid_input=True)
async def two_rounds(trial: Trial) -> Verdict:
    """Looks for work that follows one answer, and is done again after a later one."""
    baseline, asked = trial.baseline, trial.question
    yes = trial.uses(baseline.yes)
    rounds = [run.round_at(asked.point) for run in baseline.yeses]
    if len(rounds) < 2 or not (rounds[0] and rounds[1]):
        return not_judged("A second yes is needed to tell which of its changes vary.")
    noted = {
        change.target
        for no in asked.noes.values()
        if baseline.stops(no, asked)
        for change in baseline.work(no, asked.point)
    }
    kept = [
        change
        for change in baseline.work(yes, asked.point)
        if change.target not in noted and change.kind != "removed"
    ]
    for first in (change for change in kept if change.round_id == rounds[0].id):
        counterpart = next(
            (
                change
                for change in rounds[1].changes
                if (change.target, change.kind) == (first.target, first.kind)
            ),
            None,
        )
        pattern = Pattern(
            [
                yes.wording(first.details),
                *([baseline.yeses[1].wording(counterpart.details)] if counterpart else []),
            ]
        )
        for later in (
            change for change in kept if change.round_id != rounds[0].id and change.target == first.target
        ):
            # After a reset of the data both yeses have the same row id, so they do not show that it varies.
            with_earlier_id = re.sub(r"\d+", lambda found: str(int(found[0]) - 1), later.details, count=1)
            is_same = later.kind == first.kind and any(
                pattern.matches(yes.wording(text)) for text in (later.details, with_earlier_id)
            )
            if first.kind == "changed":
                # A step of one is likelier a version number than an amount.
                steps = differences_in(first) & differences_in(later) - {Decimal(1)}
                is_same = later.kind == "changed" and bool(steps & confirmed_amounts(yes, asked))
            if is_same:
                sentence = (
                    f"After the answer to {trial.asked}, {trial.tool} changed {first}. A later round of "
                    f"the same call did that again: {later}."
                )
                remedy = "A handler runs from its top in every round. Do the work only after the last answer."
                return Verdict(
                    sentence,
                    rules.EFFECT_REPEATED,
                    round=yes.rounds[later.round_id],
                    place="two rounds",
                    remedy=remedy,
                )
    return Verdict("No later round did that work again.")


def has_two_receipts(trial: Trial, *replies: tuple[Run, Round]) -> bool:
    """Says whether two replies are both a yes's, each with its own id or count.

    An id that the server puts on every reply, also on a no, does not count.
    """
    baseline = trial.baseline
    if is_read_only(trial.executor.entry) or any(outcome_of(round) != "result" for _, round in replies):
        return False
    texts = [run.reply(round) for run, round in replies]
    if not (baseline.ending.is_telling and all(map(baseline.ending.matches, texts))):
        return False
    one, other = (baseline.ending.own_values(text) for text in texts)
    if "0" in one ^ other:
        # A count of zero, as in “Deleted 0 notes”, says that this yes found nothing left to do.
        return False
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
