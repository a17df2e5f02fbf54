"""Judges the tries that vary an answer."""

from inspector.check.answerer import REPEATS
from inspector.check.confirmations import confirms, is_confirmation, is_no
from inspector.check.replies import (
    asked_in,
    asks_alike,
    hole_in,
    objects,
    only_nods,
    reaction,
    says_no,
    without_numbers,
)
from inspector.check.trial import (
    Judgement,
    Trial,
    ends_somehow,
    ends_the_same,
    is_unfinished,
    should_not_go_on,
)
from inspector.lint import tries as rules
from inspector.protocol.crashes import refused
from inspector.protocol.endings import ending
from inspector.protocol.model import Ask, Round
from inspector.protocol.reading import outcome, sent
from inspector.protocol.summary import clip, reply_text
from inspector.protocol.wire.jsontext import Json, as_object

_UNTELLING = "It ended with “{}”, which does not tell what it made of the answer."


def _varied_ask(trial: Trial) -> tuple[Ask, Json]:
    """As the good run had it, with its answer there."""
    step = trial.attempt.step
    assert step
    ask = outcome(step.asking).asks[trial.attempt.ask]
    return ask, as_object(sent(step.answering).responses).get(ask.key) if step.answering else None


def _is_opposite(trial: Trial) -> bool:
    """Whether the try turned a confirmation's yes into a no, or back. A choice may have several of each."""
    (ask, answer), asking = _varied_ask(trial), trial.branch.conversation.parent(trial.varied)
    assert asking
    varied = as_object(sent(trial.varied).responses).get(outcome(asking).asks[trial.attempt.ask].key)
    ours, good = (
        is_no(ask, trial.attempt.field, as_object(as_object(each).get("content")))
        for each in (varied, answer)
    )
    return confirms(ask, trial.attempt.field) and ours != good


def choice(trial: Trial) -> Judgement:
    if _is_opposite(trial) and ends_the_same(trial):
        said = clip(reply_text(trial.branch.leaf), 160)
        sentence = f"With {trial.attempt.detail}, it ended just as the opposite answer did: {said}"
        return Judgement(sentence, rules.DECLINE_IGNORED, round=trial.branch.leaf)
    return ends_somehow(trial)


def refusal(trial: Trial) -> Judgement:
    name, last = trial.attempt.name, trial.branch.leaf
    if trial.looped and trial.improvised:
        return Judgement(f"Example answers did not get past what came next. {reaction(last)}", judged=False)
    if trial.looped:
        sentence = f"The question came again after {REPEATS} {name}s in a row."
        return Judgement(sentence, rules.DECLINE_LOOPS, round=last)
    if trial.improvised:
        return Judgement(
            f"It asked something else instead. {reaction(last)}", judged=not is_unfinished(trial)
        )
    if hole := hole_in(last, trial.good.leaf, nulls=False):
        sentence = f"After a {name} it went on with “{hole}” for the answer: {clip(reply_text(last), 160)}"
        return Judgement(sentence, rules.DECLINE_IGNORED, round=last)
    got, good = ending(trial.branch, trial.good), ending(trial.good, trial.branch)
    finished, step = got.kind == good.kind == "result" and not refused(last), trial.attempt.step
    if finished and step and step.answering and ends_the_same(trial):
        if says_no(*_varied_ask(trial)):
            sentence = f"It ended as the good run did, whose answer was a no or the default: {got.text}"
            return Judgement(sentence, judged=False, round=last)
        if only_nods(last) and not is_confirmation(_varied_ask(trial)[0]):
            return Judgement(_UNTELLING.format(got.text), judged=False, round=last)
        return Judgement(f"A {name} ended just as accept did: {got.text}", rules.DECLINE_IGNORED, round=last)
    if finished and without_numbers(last) == without_numbers(trial.good.leaf):
        sentence = f"It ended as accept did, but for numbers or details: {got.text}"
        return Judgement(sentence, judged=False, round=last)
    return Judgement(reaction(last), judged=got.kind in ("result", "error"))


def _ends_objecting(reply: Round, good: Round) -> bool:
    return outcome(reply).status == "complete" and objects(reply, good)


def left_out(trial: Trial) -> Judgement:
    last, (ask, answer) = trial.branch.leaf, _varied_ask(trial)
    said = clip(reply_text(last), 160)
    if refused(last) or _ends_objecting(last, trial.good.leaf):
        sentence = f"With an answer left out, it did not ask again: {said}"
        return Judgement(sentence, rules.MISSING_ANSWER_FAILS, round=last)
    if hole := hole_in(last, trial.good.leaf, nulls=True):
        sentence = f"It went on with “{hole}” for the answer that was left out: {said}"
        return Judgement(sentence, rules.MISSING_ANSWER_IGNORED, round=last)
    if is_confirmation(ask) and not says_no(ask, answer) and ends_the_same(trial):
        sentence = f"With the confirmation left out, it ended just as accept did: {said}"
        return Judgement(sentence, rules.MISSING_ANSWER_IGNORED, round=last)
    return Judgement(reaction(trial.varied), round=trial.varied)


def unasked(trial: Trial) -> Judgement:
    step = trial.attempt.step
    good = step.answering if step else trial.good.rounds[0]
    assert good
    if refused(trial.varied) or _ends_objecting(trial.varied, good):
        sentence = (
            f"With an answer that it had not asked for, it failed: {clip(reply_text(trial.varied), 160)}"
        )
        return Judgement(sentence, None if refused(good) else rules.EXTRA_ANSWER_FAILS, not refused(good))
    may_count = trial.attempt.name == "extra-key"
    if asked_in(trial.varied) == asked_in(good) or (may_count and asks_alike(trial.varied, good)):
        return Judgement("It was ignored.")
    if trial.attempt.name == "early-answer":
        return Judgement(f"It used “{trial.attempt.detail}” without asking for it.", rules.EARLY_ANSWER_USED)
    return Judgement(
        f"With an unknown key it went another way. {reaction(trial.varied)}", rules.EXTRA_ANSWER_FAILS
    )


def invalid(trial: Trial) -> Judgement:
    if only_nods(trial.varied) and not is_confirmation(_varied_ask(trial)[0]):
        return Judgement(_UNTELLING.format(reply_text(trial.varied).strip()), judged=False)
    sentence = "It went on with {detail}, which the form does not allow."
    return should_not_go_on(rules.INVALID_ANSWER_ACCEPTED, sentence)(trial)
