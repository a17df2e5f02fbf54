"""The tries that compare what a tool did with what the user was asked, and with what the user answered."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from decimal import Decimal
from itertools import combinations, islice, pairwise
from typing import NamedTuple, TypeAlias

from inspector.answers.varying.shapes import may_vary
from inspector.answers.varying.wording import (
    Wording,
    amounts_by_unit,
    amounts_in,
    with_cents,
    without_varying,
    words_of,
)
from inspector.check.baseline import Question
from inspector.check.executor import NotMadeError
from inspector.check.moves import usual_value, with_picks
from inspector.check.report import START
from inspector.check.runs import Point, Run, quoted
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
from inspector.client.changes.readings import described
from inspector.lint import tries as rules
from inspector.protocol.model import DataChange
from inspector.protocol.summary import clip, clip_json, reply_text
from inspector.protocol.wire.jsontext import Json, as_object, dump, is_number, same

Amounts: TypeAlias = set[Decimal]

_MOST_FIELDS = 4
# More numbers than this would explain any other by some sum of them.
_MOST_COMBINED = 8
_NUMBER_CHANGE = re.compile(r"(-?\d+(?:\.\d+)?) → (-?\d+(?:\.\d+)?)(?![\w-])")
_OLD_VALUE = re.compile(r"(?:“[^”]*”|\S+) → ")


# What a run was asked, and what it did.


def _text_at(run: Run, asked: Question) -> str:
    """Returns the text of that question as this run was asked it."""
    return (run.visit_at(asked.point) or asked.visit).text


def question_at(run: Run, asked: Question) -> str:
    """Quotes that question as this run was asked it."""
    return (run.visit_at(asked.point) or asked.visit).quoted


def _all_in(*texts: str) -> Amounts:
    """Returns every way to read each amount in these texts, in whole units and in cents."""
    return {value for text in texts for readings in amounts_in(text) for value in with_cents(readings)}


def confirmed_amounts(run: Run, asked: Question) -> Amounts:
    """Returns the amounts in that question, and those in the run's arguments and answers."""
    given = [run.arguments, *(visit.responses for visit in run.visits[1:])]
    return _all_in(_text_at(run, asked), dump(given))


def differences_in(change: DataChange) -> Amounts:
    """Returns by how much each number in a change has moved, such as 25 for a balance from 100 to 75."""
    return {
        abs(Decimal(after) - Decimal(before)) for before, after in _NUMBER_CHANGE.findall(change.summary)
    } - {Decimal(0)}


def _work_of(trial: Trial, run: Run, point: Point | None = None) -> Sequence[DataChange]:
    return trial.baseline.work(run, point or trial.point)


def _moved(changes: Sequence[DataChange]) -> Amounts:
    """Returns the amounts in these changes: the numbers in new rows, and by how much others moved."""
    added = (
        readings for change in changes if change.kind == "added" for readings in amounts_in(change.details)
    )
    return set[Decimal]().union(*added, *map(differences_in, changes))


def _counts(changes: Sequence[DataChange]) -> Amounts:
    """Returns how many changes there are of each target and kind."""
    return set(map(Decimal, Counter((change.target, change.kind) for change in changes).values()))


def _outcome_texts(trial: Trial, run: Run, point: Point | None = None) -> list[str]:
    """Returns the run's reply and its changes, without the values that those replaced."""
    changes = _work_of(trial, run, point)
    return [" ".join(run.reply(run.last).words), *(_OLD_VALUE.sub("", change.details) for change in changes)]


def _outcome_amounts(trial: Trial, run: Run, point: Point | None = None) -> Amounts:
    """Returns every amount and count that shows in a run's reply or in its changes."""
    changes = _work_of(trial, run, point)
    texts = (reply_text(run.last), *_outcome_texts(trial, run, point)[1:])
    return _all_in(*texts) | set(with_cents(frozenset(_moved(changes)))) | _counts(changes)


def _words(value: Json) -> frozenset[str]:
    """Returns the words of a value. A word such as `bulk-02` also counts by the parts that are no numbers."""
    words = [word for word in Wording.of("", value).given if any(map(str.isalnum, word))]
    return frozenset(
        (
            *words,
            *(
                part
                for word in words
                for part in re.findall(r"[^\W\d_]{4,}", word)
                if not re.fullmatch("[a-f]+", part)
            ),
        )
    )


def shows_in_outcome(trial: Trial, run: Run, value: Json) -> bool:
    """Says whether a run's reply or its changes hold a value that its question did not."""
    if isinstance(value, list):
        return any(shows_in_outcome(trial, run, item) for item in value)
    if is_number(value):
        return (
            Decimal(str(value)) in _outcome_amounts(trial, run) - _all_in(_text_at(run, trial.question))
            and abs(value) > 9
        )
    return (
        isinstance(value, str) and bool(_words(value)) and _words(value) <= _words(_outcome_texts(trial, run))
    )


def _explained_by(amounts: Iterable[Decimal]) -> Amounts:
    """Returns the amounts with their sums, differences and products, such as a total or what is left."""
    own = list(islice(dict.fromkeys(amounts), _MOST_COMBINED))
    derived = {value for a, b in combinations(own, 2) for value in (a + b, abs(a - b), a * b)}
    return set(with_cents(frozenset({*own, *derived, sum(own, Decimal(0))})))


# Work that differs from what was confirmed.


async def run_with_other_values(trial: Trial, than: Run, until: Point | None = None) -> Run:
    """Makes the good run with other arguments and other answers, as far as there are any."""
    baseline, executor = trial.baseline, trial.executor
    script = baseline.script
    for asked in baseline.questions:
        script = with_picks(script, asked.visit.step, *baseline.other_answers(asked))
    listed = await executor.other_arguments(than) or executor.arguments_of(than)
    run = await trial.run(script, arguments=executor.finder.with_other_made_up(listed), until=until)
    if not run.asked and run.arguments != listed.values:
        await trial.forget(run)
        run = await trial.run(script, arguments=listed, until=until)
    return run


@define_try("confirmed-work", "Work against the question", "work", confirmations, is_valid_input=True)
async def confirmed_work(trial: Trial) -> Verdict:
    """Compares the amounts, counts and ids in the confirmation with those in the result and the changes."""
    baseline, asked = trial.baseline, trial.question
    runs = [*baseline.yeses, *trial.context.samples]
    if baseline.sees_work(asked.point) and amounts_in(asked.text):
        with suppress(NotMadeError):
            runs.append(await run_with_other_values(trial, await _fresh_arguments(trial)))
    runs = [run for run in dict.fromkeys(runs) if baseline.goes_the_same_way(run) and _was_a_yes(trial, run)]
    found = [
        verdict
        for run in runs
        for compare in (_other_amount, _other_total, _other_ids, _other_count)
        if (verdict := compare(trial, run))
    ]
    found += filter(None, [_other_amount_in_data(trial, runs)])
    for run in list(trial.runs):
        await trial.forget(run)
    if not found:
        trial.uses(baseline.yes)
        return Verdict("Nothing in the result or the changes contradicts the question.")
    worst = min(found, key=lambda verdict: verdict.severity != "error")
    trial.uses(next(run for run in runs if run.last is worst.round))
    return worst


async def _fresh_arguments(trial: Trial) -> Run:
    """Returns a run whose arguments are known to work now. It stops at its first question."""
    run = await trial.run(until=trial.baseline.questions[0].point)
    await trial.forget(run)
    await trial.executor.shared.close_open_questions()
    return run


def _was_a_yes(trial: Trial, run: Run) -> bool:
    return run.round_at(trial.point) is not None and trial.baseline.acted(run, trial.question) is True


def _differs(trial: Trial, run: Run, what: str, is_certain: object) -> Verdict:
    """Returns the verdict that the work differs from what was confirmed. `what` says what the tool did."""
    sentence = f"The user said yes to {question_at(run, trial.question)}, but {trial.tool} {what}."
    return Verdict(sentence, rules.WORK_DIFFERS, round=run.last, severity=error_if(is_certain))


def _other_amount(trial: Trial, run: Run) -> Verdict | None:
    """Finds a reply that has another amount of the confirmed unit, while the confirmed one shows nowhere."""
    text, changes = _text_at(run, trial.question), _work_of(trial, run)
    confirmed, replied = amounts_by_unit(text), amounts_by_unit(reply_text(run.last))
    explained = _explained_by(value for readings in amounts_in(text) for value in readings)
    # A question may tell the old amount, and ask for the new one.
    explained |= _all_in(dump((run.visit_at(trial.point) or trial.question.visit).responses))
    yes = trial.baseline.yes
    of_yes = _all_in(_text_at(yes, trial.question)) & _all_in(reply_text(yes.last))
    if trial.baseline.sees_work(trial.point) and not (run.watched or of_yes):
        # Its reply tells of something else, such as a balance, and its changes were not read.
        return None
    for unit in confirmed.keys() & replied.keys():
        done = _all_in(reply_text(run.last)) | set(with_cents(frozenset(_moved(changes)))) | _counts(changes)
        if not (confirmed[unit] & done or replied[unit] & explained):
            in_data = with_cents(frozenset(replied[unit])) & (_moved(changes) | _counts(changes))
            return _differs(trial, run, f"replied {quoted(run.last)}", in_data)
    return None


def _other_total(trial: Trial, run: Run) -> Verdict | None:
    """Finds equal charges that number one more, or one fewer, than the confirmed total allows."""
    added = [change for change in _work_of(trial, run) if change.kind == "added"]
    confirmed = amounts_in(_text_at(run, trial.question))
    for target in dict.fromkeys(change.target for change in added):
        rows = [change for change in added if change.target == target]
        given = _all_in(dump([run.arguments, *run.context]))
        shared = set.intersection(*(set(map(abs, _moved([row]))) for row in rows)) - given
        for charge in (amount for amount in shared if amount > 9 and len(rows) > 1):
            multiples = {
                total / charge
                for readings in confirmed
                for total in with_cents(readings)
                if max(readings) > 9
            }
            if not multiples & {1, len(rows)} and multiples & {len(rows) - 1, len(rows) + 1}:
                return _differs(trial, run, f"added {len(rows)} equal rows: {described(rows)}", False)
    return None


def _other_amount_in_data(trial: Trial, runs: Sequence[Run]) -> Verdict | None:
    """Finds data that never gets the confirmed amount but always one near it, across several runs."""
    watched = [run for run in runs if _work_of(trial, run)]
    asked = [amounts_in(_text_at(run, trial.question)) for run in watched]
    for position in range(min(map(len, asked), default=0)):
        near = {
            amounts[position]: _near(trial, run, amounts, position)
            for run, amounts in zip(watched, asked, strict=True)
        }
        if len(near) > 1 and all(near.values()) and len(set(near.values())) > 1:
            return _differs(trial, watched[0], f"changed {described(_work_of(trial, watched[0]))}", True)
    return None


def _near(trial: Trial, run: Run, amounts: Sequence[frozenset[Decimal]], position: int) -> frozenset[Decimal]:
    """Returns the changed amounts that are near the confirmed one, or none if that one is among them."""
    changes, confirmed = _work_of(trial, run), with_cents(amounts[position])
    moved = _moved(changes)
    in_rows = set[Decimal]().union(*(_explained_by(sorted(_moved([change]))) for change in changes))
    totals = {
        sum(step for change in changes if change.target == target for step in differences_in(change))
        for target in {c.target for c in changes}
    }
    if confirmed & (moved | in_rows | totals | _outcome_amounts(trial, run) - _all_in(reply_text(run.last))):
        return frozenset()
    explained = _explained_by(value for readings in amounts for value in readings)
    # A number that becomes an explained one, such as a new total, may move by any amount.
    explained |= {
        abs(Decimal(after) - Decimal(before))
        for change in changes
        for before, after in _NUMBER_CHANGE.findall(change.summary)
        if Decimal(after) in explained
    }
    return frozenset(
        value
        for value in moved - explained
        if value > 9 and any(one > 0 and one / 2 <= value <= one * 2 for one in confirmed)
    )


def _ids_in(text: str) -> set[str]:
    """Returns the words of a text that look like the ids of records, such as INV-17."""
    return {
        word
        for word in words_of(text)
        if may_vary(word) and re.search(r"[^\W\d_]", word[:2]) and without_varying(word) != "#"
    }


def _other_ids(trial: Trial, run: Run) -> Verdict | None:
    """Finds changes to records of the kind that the question names, but which it does not name."""
    named = _ids_in(_text_at(run, trial.question))
    kinds, known = set(map(without_varying, named)), named | _ids_in(dump(run.arguments))
    changes = [change for change in _work_of(trial, run) if change.kind != "added"]
    touched = {
        word
        for change in changes
        for word in _ids_in(_OLD_VALUE.sub("", change.details))
        if without_varying(word) in kinds
    }
    if not (foreign := touched - known):
        return None
    of_kind = {word for word in named if without_varying(word) in set(map(without_varying, foreign))}
    spared = of_kind - _ids_in(" ".join(change.details for change in _work_of(trial, run)))
    # A question that only repeats its argument does not claim to list all that changes.
    if not spared and len(of_kind) < 2 and of_kind <= _ids_in(dump(run.arguments)):
        return None
    wrong = [change for change in changes if foreign & _ids_in(change.details)]
    return _differs(trial, run, f"changed {described(wrong)}", spared and len(foreign) <= len(of_kind))


def _other_count(trial: Trial, run: Run) -> Verdict | None:
    """Finds that more or fewer records were changed than the only count in the question says."""
    changes = [change for change in _work_of(trial, run) if change.kind != "added"]
    given = _all_in(dump([run.arguments, *(visit.responses for visit in run.visits[1:])]))
    by_unit = amounts_by_unit(_text_at(run, trial.question))
    counts = {
        value
        for unit, values in by_unit.items()
        if unit.isalpha()
        for value in values
        if value < 50 and value % 1 == 0
    } - given
    done = _counts(changes) | _counts(_work_of(trial, run)) | _moved(_work_of(trial, run))
    most = max(_counts(changes), default=0)
    if len(counts) != 1 or most < 2 or counts & done:
        return None
    return _differs(trial, run, f"changed {most} records: {described(changes)}", False)


# Calls that overlap.


class Mixed(NamedTuple):
    """A value of one call that turned up in another, in place of that call's own."""

    own: str
    foreign: str
    where: str


def _inputs(run: Run) -> dict[tuple[str, str], Json]:
    """Returns what a run has sent, and the members of the rows that its arguments came from."""
    rows = {
        (f"row {number}", name): value
        for number, row in enumerate(run.context)
        for name, value in as_object(row).items()
    }
    return rows | {
        (visit.step, name): value
        for visit in run.visits
        for response in visit.responses
        for name, value in as_object(as_object(response).get("content")).items()
    }


def foreign_value(trial: Trial, run: Run, other: Run, among_answers: bool = False) -> Mixed | None:
    """Finds a place where a yes shows one of its own values, and this run shows the other call's instead."""
    ours, theirs, usual = _inputs(run), _inputs(other), _inputs(trial.baseline.yes)
    for place, value in ours.items():
        is_row = place[0].startswith("row ")
        if among_answers and (place[0] == START or is_row):
            continue
        if place not in theirs or place not in usual or isinstance(value, bool | dict):
            continue
        # A listed row may be out of date, so its value counts only if this run's question has shown it.
        if is_row and not is_shown(value, run.all_visits[1].text):
            continue
        known = list(ours.values())
        if text := shows_instead(
            trial, run, usual[place], value, theirs[place], known, by_position=not is_row
        ):
            return Mixed(clip_json(value, 60), clip_json(theirs[place], 60), f"“{clip(text, 160)}”")
    return None


def shows_instead(
    trial: Trial, run: Run, usual: Json, own: Json, other: Json, known: Json = None, by_position: bool = True
) -> str:
    """Returns the reply or change in which a run shows the `other` value in place of its `own`, or "".

    Only a place in which a yes shows its `usual` value counts. A small number may be anywhere by chance, so
    `by_position` compares numbers by the word before them. With `known`, anywhere in the same text counts
    too, unless one of the `known` values explains the other one.
    """
    ours, theirs = _spellings(own) - _spellings(other), _spellings(other) - _spellings(own)
    echoes = [_shown_by(trial, yes) for yes in trial.baseline.yeses]
    for label, text in _shown_by(trial, run).items() if ours else ():
        changes = (change for change in _work_of(trial, run) if label == f"{change.target} {change.kind}")
        if is_number(own) and any(Decimal(str(own)) in differences_in(change) for change in changes):
            # Its own number was added to a total, which may equal the other number by chance.
            continue
        words, echo = _words(text), _words(echoes[0].get(label, ""))
        # One word of a longer text may be there by chance.
        is_whole = not isinstance(other, str) or words.issuperset(_literal_words(other))
        is_foreign = is_whole and (theirs - _spellings(known)) & words
        if known and is_foreign and not ours & words and _spellings(usual) & echo:
            return text
        # Every yes has the usual number at these positions, so they are no counters.
        there = (
            [_by_word_before(of_yes.get(label, "")) for of_yes in echoes]
            if by_position and is_number(own)
            else []
        )
        positions = [
            got
            for word, got in _by_word_before(text).items()
            if there and all(_spellings(usual) & by_word.get(word, frozenset()) for by_word in there)
        ]
        if any(theirs & got for got in positions) and not any(ours & got for got in positions):
            return text
    return ""


def _literal_words(text: str) -> list[str]:
    """Returns the words of a text as it is written, without the escaped spellings that `_words` adds."""
    return [word.casefold() for word in words_of(text) if any(map(str.isalnum, word))]


def is_shown(value: Json, text: str) -> bool:
    """Says whether a text holds a value, in any of its spellings."""
    return not isinstance(value, bool) and bool(_spellings(value) & _words(text))


def _by_word_before(text: str) -> dict[str, frozenset[str]]:
    """Returns the words of a text, grouped by the word that comes before each."""
    found: dict[str, frozenset[str]] = {}
    for before, word in pairwise(_literal_words(text)):
        found[before] = found.get(before, frozenset()) | {word}
    return found


def _spellings(value: Json) -> frozenset[str]:
    """Returns a value's words, and for a number also how it reads with cents or in cents."""
    numbers = [
        Decimal(str(item)) for item in (value if isinstance(value, list) else [value]) if is_number(item)
    ]
    return _words(value) | {
        text for n in numbers for text in (f"{n:.2f}", f"{n * 100:.0f}", f"{n / 100:.2f}", f"{n:.1f}")
    }


def _shown_by(trial: Trial, run: Run) -> dict[str, str]:
    """Returns a run's later questions, its reply and its changes, under labels that other runs share."""
    shown = {visit.step: visit.text for visit in run.all_visits[2:]}
    for change in _work_of(trial, run):
        label = f"{change.target} {change.kind}"
        shown[label] = f"{shown.get(label, change.target + ':')} {_OLD_VALUE.sub('', change.details)}"
    return shown | {"": reply_text(run.last)}


def lacks_confirmed_amount(trial: Trial, run: Run, asked: Question) -> bool:
    """Says whether a run did its work, but its confirmed amount is missing where every yes has its own."""
    yeses = [_amounts_by_place(trial, yes, asked) for yes in trial.baseline.yeses]
    is_comparable = len(amounts_in(_text_at(run, asked))) == len(amounts_in(asked.text))
    return (
        is_comparable
        and bool(trial.baseline.acted(run, asked))
        and any(
            not is_there and all(yes.get(place) for yes in yeses)
            for place, is_there in _amounts_by_place(trial, run, asked).items()
        )
    )


def _amounts_by_place(trial: Trial, run: Run, asked: Question) -> dict[tuple[int, str], bool]:
    """Says whether each amount of a question shows in the reply, and in the changes of each target.

    The keys are the amount's position and the target, which is empty for the reply. A number below ten is
    left out, as it may show anywhere by chance.
    """
    changes = _work_of(trial, run, asked.point)
    shown = {"": _all_in(reply_text(run.last))} | {
        target: set(with_cents(frozenset(_moved([change for change in changes if change.target == target]))))
        for target in {change.target for change in changes}
    }
    return {
        (position, place): bool(readings & there)
        for position, readings in enumerate(amounts_in(_text_at(run, asked)))
        for place, there in shown.items()
        if max(readings) > 9
    }


def covers_something_new(trial: Trial, run: Run, fresh: Run) -> bool | None:
    """Says whether a run did what a new call is now asked, and not what it was asked itself.

    It returns None where the evidence does not tell.
    """
    asked = trial.question
    old, new = _text_at(run, asked), _text_at(fresh, asked)
    done, words = _outcome_amounts(trial, run), _words(_outcome_texts(trial, run))
    were, are = amounts_in(old), amounts_in(new)
    # Only an amount that shows in what a yes does is confirmed. Another may be a balance, told beside it.
    carried = [
        position
        for position in range(min(len(were), len(are)))
        if all(
            position < len(own := amounts_in(_text_at(yes, asked)))
            and own[position] & _outcome_amounts(trial, yes)
            for yes in trial.baseline.yeses
        )
    ]
    if any(not are[at] & were[at] and are[at] & done and not were[at] & done for at in carried):
        return True
    came, went = (_plain_words(one) - _plain_words(other) for one, other in ((new, old), (old, new)))
    if came & words and not (went and went <= words) and _is_the_same_each_time(trial, came):
        return True
    if went & words or (carried and not (came and went)) or not _is_the_same_each_time(trial, came):
        return False
    return None if came or went or were != are else False


def _plain_words(text: str) -> frozenset[str]:
    """Returns the words and ids of a text, without its numbers and times."""
    return frozenset(word for word in _words(text) if re.search(r"[^\W\d_]", word) and word != "<time>")


def _is_the_same_each_time(trial: Trial, came: frozenset[str]) -> bool:
    """Says whether the new words in a question mean something.

    They do not if they are only a code that is new in every call.
    """
    first, *others = (
        _plain_words(_text_at(yes, trial.question)) - _words([yes.arguments, *yes.context])
        for yes in trial.baseline.yeses
    )
    has_same_arguments = all(yes.arguments == trial.baseline.yes.arguments for yes in trial.baseline.yeses)
    codes = {
        without_varying(word)
        for other in others
        for word in first ^ other
        if has_same_arguments or without_varying(word) == "#"
    }
    return not came or bool({without_varying(word) for word in came} - codes)


# Answers that make no difference.


def _value_fields(context: Context) -> Iterator[Case]:
    """Yields a case for each field that collects a value, with another value for it."""
    baseline = context.baseline
    for asked in () if baseline.yes.stop else baseline.questions:
        picks = [] if baseline.loops_at(asked) else baseline.other_answers(asked)
        yield from (Case(asked, pick.label, pick) for pick in picks[:_MOST_FIELDS])


@define_try("other-answer", "Other answer", "work", _value_fields, is_valid_input=True)
async def other_answer(trial: Trial) -> Verdict:
    """Gives one field another value. The result or the data should show that."""
    baseline, asked, pick = trial.baseline, trial.question, trial.case.value
    run = await trial.run(with_picks(baseline.script, asked.visit.step, pick))
    visit, usual = run.visit_at(asked.point), usual_value(asked.visit.responses, pick.slot)
    if visit is None or not same(usual_value(visit.responses, pick.slot), pick.tried.value):
        return Verdict(f"This run was not offered that value. {reaction(run.last)}")
    new_words = _spellings(pick.tried.value) - _spellings(usual) - _words([run.arguments, *run.context])
    new_words -= _words(_outcome_texts(trial, baseline.yes))
    is_echoed = not isinstance(usual, bool) and bool(new_words & _words(_outcome_texts(trial, run)))
    is_seen = run.watched and baseline.sees_work(asked.point)
    is_same = baseline.goes_the_same_way(run) and baseline.ends_alike(run)
    if is_echoed or not is_same or (is_seen and not baseline.did_the_work(run, asked.point, exactly=True)):
        return Verdict(f"The answer made a difference. {reaction(run.last)}")
    if not (is_seen or _echoes_another_answer(trial)):
        return replace(not_judged("The reply does not show what became of the answers."), round=run.last)
    # A number may say how many of something there are.
    counts = [
        len(amounts_in(" ".join(_outcome_texts(trial, compared)))) for compared in (run, *baseline.yeses)
    ]
    is_moved = _moved(_work_of(trial, run)) & _all_in(dump(pick.tried.value))
    if is_number(usual) and (is_moved or counts[0] not in counts[1:] or _is_in_a_total(trial, run)):
        return Verdict(f"The answer made a difference. {reaction(run.last)}")
    sentence = (
        f"{trial.asked} was answered with {pick.label} in place of {clip_json(usual, 40)}, and {trial.tool} "
        f"did and said just the same: {quoted(run.last)}."
    )
    return Verdict(sentence, rules.ANSWER_UNUSED, place=f"{asked.visit.name} {pick.slot[1]}")


def _is_in_a_total(trial: Trial, run: Run) -> bool:
    """Says whether the other number was added to a known amount, taken from it, or used as its rate."""
    new = Decimal(str(trial.case.value.tried.value))
    known = _all_in(dump([run.arguments, *run.context]), *(visit.text for visit in run.all_visits[1:]))
    shown = {
        value for text in _outcome_texts(trial, run) for readings in amounts_in(text) for value in readings
    }
    parts = ((one, part) for one in known if one > 9 for part in (new, new * 100, one * new / 100))
    totals = {total for one, part in parts for total in (one + part, one - part, part, one * new)}
    return any(total > 9 for total in totals & shown - _all_in(dump([run.arguments, *run.context])))


def _echoes_another_answer(trial: Trial) -> bool:
    """Says whether a yes's reply shows the answer to a later question, as when an earlier one was lost."""
    yes = trial.baseline.yes
    later = [
        as_object(response).get("content")
        for visit in yes.visits_after(trial.point)
        for response in visit.responses
    ]
    return bool((_words(later) - _words(yes.arguments)) & _words(reply_text(yes.last)))
