"""Decides what the reply to a try shows."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from inspector.check.answerer import REPEATS
from inspector.check.repeating import repeats, same_but_for_fresh_codes, steps_repeated
from inspector.check.replies import (
    alike,
    asked_in,
    asks_alike,
    compatibility,
    confirms,
    crashed,
    deliberate,
    hole_in,
    is_confirmation,
    objects,
    only_nods,
    reaction,
    refused,
    says_no,
    turned_away,
    without_ids,
    without_numbers,
)
from inspector.check.report import Identity
from inspector.check.requests import TAKEN
from inspector.check.tries import KINDS, Try, TryName, steps_of
from inspector.lint import tries as rules
from inspector.lint.rule import Rule
from inspector.protocol.capabilities import declares, needed_by
from inspector.protocol.endings import ending
from inspector.protocol.model import ArgumentsEdit, Ask, Branch, Round, StateEdit
from inspector.protocol.negotiation import last_status
from inspector.protocol.reading import outcome, sent
from inspector.protocol.revisions import LEGACY, MISSING_CAPABILITY
from inspector.protocol.state import decode
from inspector.protocol.summary import clip, reply_text
from inspector.protocol.tracebacks import raised_in
from inspector.protocol.wire.jsontext import Json, as_object, same

_UNTELLING = "It ended with “{}”, which does not tell what it made of the answer."


@dataclass(frozen=True)
class Trial:
    """A try that has been made, with all that judging it takes."""

    attempt: Try
    good: Branch
    branch: Branch
    # The round that carried the variation.
    varied: Round
    looped: bool = False
    # For `other-tool`: the same request without the state. For `used-twice`: the first use.
    # For `second-identity`: where that identity's own run got to.
    control: Round | None = None
    # The tokens of the second good run's result.
    again: tuple[str, ...] = ()
    # After the variation, a new question was answered with an example.
    improvised: bool = False
    # At this step, a retry with no state at all ended just as the good run did.
    needs_no_state: bool = False


@dataclass(frozen=True)
class Judgement:
    """What a trial shows: a broken rule, a pass, or nothing."""

    sentence: str
    rule: Rule | None = None
    judged: bool = True
    # The round that shows it; None for the varied one.
    round: Round | None = None


def judge(trial: Trial) -> Judgement:
    name, last = trial.attempt.name, trial.branch.leaf
    if outcome(last).failure not in (None, "closed") and not outcome(last).server_cancelled:
        return Judgement(f"No reply came. {clip(reply_text(last), 160)}", judged=False)
    if name in TAKEN:
        return _bad_request(trial)
    if turned_away(last):
        status = last_status(last.frames)
        return Judgement(
            f"HTTP {status} says nothing about the tool. {clip(reply_text(last), 160)}", judged=False
        )
    if (
        name == "other-tool"
        and trial.control
        and refused(last)
        and reply_text(trial.control) == reply_text(last)
    ):
        return Judgement(
            f"That tool fails without the state too: {clip(reply_text(last), 160)}", judged=False
        )
    if name != "revision" and crashed(last) and deliberate(last):
        sentence = f"It refused with the code of an internal error: {clip(reply_text(last), 160)}"
        return Judgement(sentence, rules.INTERNAL_ERROR, round=last)
    if name != "revision" and crashed(last):
        declined = name in ("decline", "cancel") and not trial.improvised
        rule = rules.DECLINE_CRASHES if declined else rules.INTERNAL_ERROR
        # An SDK may answer every exception in the same words.
        cause = f" ({raised.brief})" if (raised := raised_in(last.frames)) else ""
        return Judgement(f"It crashed: {clip(reply_text(last), 160)}{cause}", rule, round=last)
    if name != "revision" and outcome(last).status == "malformed":
        return Judgement(f"The reply cannot be read. {clip(reply_text(last), 160)}", judged=False, round=last)
    return _JUDGES[name](trial)


def identity(trial: Trial, rule: Rule) -> Identity:
    """Which fault a trial shows, given the rule that it breaks."""
    attempt, last = trial.attempt, trial.branch.leaf
    if rule in (rules.INTERNAL_ERROR, rules.DECLINE_CRASHES):
        kind = next(kind for kind, names in KINDS.items() if attempt.name in names)
        raised = raised_in(last.frames)
        return Identity(rule.name, kind, raised.brief if raised else clip(reply_text(last), 160))
    if attempt.field:
        return Identity(rule.name, subject=attempt.field, round=attempt.round)
    # For these, the detail is only the key of whichever question it was tried on.
    keyed = attempt.name in ("decline", "cancel", "left-out")
    return Identity(rule.name, attempt.name, "" if keyed else attempt.detail)


def _went_on(trial: Trial) -> bool | None:
    """Whether the server went on as in the good run. None when the reply does not show that."""
    step, reply = trial.attempt.step, trial.varied
    if step is None or step.answering is None:
        return None
    if refused(reply):
        return None if refused(step.answering) else False
    if outcome(reply).status == "complete":
        if objects(reply, step.answering):
            return False
        # A result in other words may be a refusal as well as a success.
        return True if outcome(step.answering).status == "complete" and alike(reply, step.answering) else None
    as_good = asked_in(reply) == asked_in(step.answering) and outcome(step.answering).status != "complete"
    if as_good and outcome(reply).state_only:
        # Starting over gives the first state again, but that shows only where state can be read.
        state, intact = outcome(reply).state, not (reply.edit(StateEdit) or reply.edit(ArgumentsEdit))
        return not same(state, outcome(step.asking).state) if intact or decode(state).readable else None
    if as_good:
        # Where the good run asks the same again, starting over and going on look alike.
        return None if asked_in(reply) == asked_in(step.asking) else True
    if asked_in(step.answering) == asked_in(step.asking) and asks_alike(reply, step.answering):
        # The same, where the key is another in each run.
        return None
    earlier = trial.branch.conversation.path(reply)[:-1]
    went_back = any(
        all(ask in asked_in(each) for ask in asked_in(reply))
        and outcome(each).state_only == outcome(reply).state_only
        for each in earlier
    )
    return False if went_back else None


def _unfinished(trial: Trial) -> bool:
    """It stopped at a round that Check could not get past. A URL is as far as any run goes."""
    got, declared = outcome(trial.branch.leaf), trial.branch.connection.capabilities
    undeclared = any(not declares(declared, switch) for ask in got.asks for switch in needed_by(ask))
    shows_the_fault = undeclared and trial.attempt.name == "capability"
    return got.waiting and not shows_the_fault and not any(ask.kind == "url" for ask in got.asks)


def _should_not_go_on(rule: Rule, sentence: str) -> Callable[[Trial], Judgement]:
    def judged(trial: Trial) -> Judgement:
        went_on = _went_on(trial)
        if went_on:
            return Judgement(sentence.format(detail=trial.attempt.detail), rule)
        return Judgement(reaction(trial.varied), judged=went_on is not None)

    return judged


def _state_misused(rule: Rule, sentence: str) -> Callable[[Trial], Judgement]:
    def judged(trial: Trial) -> Judgement:
        judgement = _should_not_go_on(rule, sentence)(trial)
        # Other arguments may rightly show in the result. Altered state must not.
        unread = trial.needs_no_state and (rule is rules.STATE_UNBOUND or ends_the_same(trial))
        if judgement.rule and unread:
            return Judgement(f"{judgement.sentence} It ends the same with no state.", rules.STATE_UNREAD)
        return judgement

    return judged


def _should_go_on(trial: Trial, rule: Rule, where: str) -> Judgement:
    went_on = _went_on(trial)
    if went_on is False:
        return Judgement(f"The state does not work {where}. {reaction(trial.varied)}", rule)
    return Judgement("It went on." if went_on else reaction(trial.varied), judged=bool(went_on))


def _repeat(trial: Trial) -> Judgement:
    last = trial.branch.leaf
    if repeats(trial.good, trial.branch):
        return Judgement(f"It went the same way. {reaction(last)}")
    asked = steps_repeated(trial.good, trial.branch) == len(steps_of(trial.good))
    how = "went another way" if asked else "did not get the same questions"
    sentence = f"The tool is not repeatable: the same call {how}. {reaction(last)}"
    return Judgement(sentence, rules.NOT_REPEATABLE, round=last)


def ends_the_same(trial: Trial) -> bool:
    """On what the try sent, and but for an id, a time or a code that is new in every run."""
    got, good = ending(trial.branch, trial.good), ending(trial.good, trial.branch)
    if trial.improvised or not got.kind == good.kind == "result":
        return False
    only_ids_differ = got.text != good.text and without_ids(trial.branch.leaf) == without_ids(trial.good.leaf)
    return (
        same(got.value, good.value)
        or only_ids_differ
        or same_but_for_fresh_codes(trial.branch, trial.good, trial.again)
    )


def _varied_ask(trial: Trial) -> tuple[Ask, Json]:
    """As the good run had it, with its answer there."""
    step = trial.attempt.step
    assert step
    ask = outcome(step.asking).asks[trial.attempt.ask]
    return ask, as_object(sent(step.answering).responses).get(ask.key) if step.answering else None


def _choice(trial: Trial) -> Judgement:
    if confirms(_varied_ask(trial)[0], trial.attempt.field) and ends_the_same(trial):
        said = clip(reply_text(trial.branch.leaf), 160)
        sentence = f"With {trial.attempt.detail}, it ended just as the opposite answer did: {said}"
        return Judgement(sentence, rules.DECLINE_IGNORED, round=trial.branch.leaf)
    return _ends_somehow(trial)


def _refusal(trial: Trial) -> Judgement:
    name, last = trial.attempt.name, trial.branch.leaf
    if trial.looped and trial.improvised:
        return Judgement(f"Example answers did not get past what came next. {reaction(last)}", judged=False)
    if trial.looped:
        sentence = f"The question came again after {REPEATS} {name}s in a row."
        return Judgement(sentence, rules.DECLINE_LOOPS, round=last)
    if trial.improvised:
        return Judgement(f"It asked something else instead. {reaction(last)}", judged=not _unfinished(trial))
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


def _without_capability(trial: Trial) -> Judgement:
    last = trial.branch.leaf
    native = trial.branch.connection.revision not in LEGACY
    if native and refused(last) and outcome(last).error.get("code") != MISSING_CAPABILITY:
        sentence = (
            f"It failed {trial.attempt.detail}, but not with error -32021: {clip(reply_text(last), 160)}"
        )
        return Judgement(sentence, rules.CAPABILITY_ERROR_WRONG, round=last)
    return _ends_somehow(trial)


def _left_out(trial: Trial) -> Judgement:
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


def _unasked(trial: Trial) -> Judgement:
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


def _ends_somehow(trial: Trial) -> Judgement:
    """Anything but a crash will do. Lint judges what was asked."""
    if trial.looped and trial.attempt.name == "choice":
        sentence = f"With {trial.attempt.detail}, the same question kept coming."
        return Judgement(sentence, rules.NEVER_FINISHES, round=trial.branch.leaf)
    unfinished = trial.attempt.name != "state-missing" and _unfinished(trial)
    return Judgement(reaction(trial.branch.leaf), judged=not unfinished)


def _used_twice(trial: Trial) -> Judgement:
    if trial.control and not _went_on(replace(trial, varied=trial.control)):
        return Judgement(f"The first use did not clearly work. {reaction(trial.control)}", judged=False)
    return _should_not_go_on(rules.STATE_REUSABLE, "It went on a second time from the same state.")(trial)


def _other_tool(trial: Trial) -> Judgement:
    if trial.control is None or refused(trial.varied):
        return Judgement(reaction(trial.varied))
    if asked_in(trial.control) and asked_in(trial.control) != asked_in(trial.varied):
        return Judgement(
            f"The tool “{trial.attempt.detail}” went on from this tool's state.", rules.STATE_UNBOUND
        )
    return Judgement("It was ignored.", judged=not refused(trial.control))


def _second_instance(trial: Trial) -> Judgement:
    if trial.branch.connection.transport == "stdio":
        return _should_go_on(trial, rules.STATE_NEEDS_PROCESS, "in a second process")
    return _should_go_on(trial, rules.STATE_NEEDS_INSTANCE, "on the second instance")


def _second_identity(trial: Trial) -> Judgement:
    if _went_on(trial):
        return Judgement(
            "It went on for the second identity with the first one's state.", rules.STATE_ANY_USER
        )
    assert trial.control
    if not _went_on(replace(trial, varied=trial.control)):
        sentence = f"The second identity does not get this far with its own state. {reaction(trial.control)}"
        return Judgement(sentence, judged=False, round=trial.control)
    return Judgement(reaction(trial.varied), judged=_went_on(trial) is False)


def _revision(trial: Trial) -> Judgement:
    last = trial.branch.leaf
    native = trial.branch.connection.revision not in LEGACY
    if _unfinished(trial) and not trial.looped and (native or outcome(last).by_reply):
        return Judgement(f"The run could not be finished. {reaction(last)}", judged=False)
    if (kind := compatibility(trial.branch, trial.good)) == "fails":
        return Judgement(
            f"On {trial.attempt.detail} it fails: {clip(reply_text(last), 160)}",
            rules.REVISION_FAILS,
            round=last,
        )
    return Judgement(f"{kind.capitalize()}. {reaction(last)}")


def _bad_request(trial: Trial) -> Judgement:
    """A bare status such as 403 is the right reply here."""
    reply, (rule, which) = trial.varied, TAKEN[trial.attempt.name]
    if outcome(reply).status in ("complete", "input_required") and not outcome(reply).tool_failed:
        return Judgement(f"It served a request {which}.", rule)
    if crashed(reply):
        return Judgement(f"It crashed on a request {which}: {clip(reply_text(reply), 160)}", rule)
    status = last_status(reply.frames)
    said = f"It refused with HTTP {status}." if status >= 400 else reaction(reply)
    return Judgement(said, judged=not turned_away(reply) and (status >= 400 or refused(reply)))


def _invalid(trial: Trial) -> Judgement:
    if only_nods(trial.varied) and not is_confirmation(_varied_ask(trial)[0]):
        return Judgement(_UNTELLING.format(reply_text(trial.varied).strip()), judged=False)
    sentence = "It went on with {detail}, which the form does not allow."
    return _should_not_go_on(rules.INVALID_ANSWER_ACCEPTED, sentence)(trial)


_JUDGES: dict[TryName, Callable[[Trial], Judgement]] = {
    "repeat": _repeat,
    "decline": _refusal,
    "cancel": _refusal,
    "left-out": _left_out,
    "extra-key": _unasked,
    "wrong-type": _invalid,
    "out-of-range": _invalid,
    "choice": _choice,
    "early-answer": _unasked,
    # Only the probe can tell what it did.
    "sent-again": lambda trial: Judgement(reaction(trial.varied)),
    "state-missing": _ends_somehow,
    "state-altered": _state_misused(rules.STATE_UNPROTECTED, "It went on with state that was altered."),
    "other-arguments": _state_misused(
        rules.STATE_UNBOUND, "It went on with this state and the arguments {detail}."
    ),
    "other-tool": _other_tool,
    "state-expired": _state_misused(rules.STATE_NEVER_EXPIRES, "It went on with state that had expired."),
    "used-twice": _used_twice,
    "new-connection": lambda trial: _should_go_on(trial, rules.STATE_NEEDS_CONNECTION, "on a new connection"),
    "restart": lambda trial: _should_go_on(trial, rules.STATE_NEEDS_PROCESS, "after a restart"),
    "second-instance": _second_instance,
    "second-identity": _second_identity,
    "capability": _without_capability,
    "revision": _revision,
}
