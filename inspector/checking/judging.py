"""Decides what the reply to a try shows."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, TypeAlias

from inspector.checking.answerer import REPEATS
from inspector.checking.tries import Try, TryName
from inspector.comparing.endings import ending
from inspector.model import Branch, Round
from inspector.protocol.negotiation import last_status
from inspector.protocol.reading import outcome
from inspector.protocol.revisions import INTERNAL_ERROR, LEGACY
from inspector.protocol.state import decode
from inspector.protocol.summary import clip, heard
from inspector.rules import tries as rules
from inspector.rules.rule import Rule
from inspector.wire.jsontext import ABSENT, as_object, same

Compatibility: TypeAlias = Literal["native", "bridged", "guidance", "fails", "no questions"]

# An SDK turns an exception into a tool error. These are the ones that no author wrote on purpose.
_CRASH = re.compile(
    r"\b(KeyError|TypeError|AttributeError|IndexError|NoneType|Traceback|NullReferenceException)\b"
    r"|Cannot read propert|is not a function|^Error (executing|calling) tool \S+$"
)
_OBJECTION = re.compile(
    r"(?i)\b(invalid|error|must|expected|expired|unknown|unexpected|cannot|refused|rejected|not a)\b(?!-)"
)
_GUIDANCE = re.compile(r"(?i)20\d\d-\d\d-\d\d|\b(resend|upgrade|newer client|call again|try again with)\b")


@dataclass(frozen=True)
class Trial:
    attempt: Try
    good: Branch
    branch: Branch
    # The round that carried the variation.
    varied: Round
    looped: bool = False
    # For `other-tool`: the same request without the state.
    control: Round | None = None


@dataclass(frozen=True)
class Judgement:
    sentence: str
    rule: Rule | None = None
    judged: bool = True
    # The round that shows it; None for the varied one.
    round: Round | None = None


def judge(trial: Trial) -> Judgement:
    name, last = trial.attempt.name, trial.branch.leaf
    if outcome(last).failure not in (None, "closed"):
        return Judgement(f"No reply came. {clip(heard(last), 160)}", judged=False)
    if name != "revision" and crashed(last) and not (last is not trial.varied and crashed(trial.good.leaf)):
        rule = rules.DECLINE_CRASHES if name in ("decline", "cancel") else rules.INTERNAL_ERROR
        return Judgement(f"It crashed: {clip(heard(last), 160)}", rule, round=last)
    return _JUDGES[name](trial)


def crashed(round: Round) -> bool:
    got = outcome(round)
    broke = got.failure == "closed" or last_status(round.frames) >= 500
    in_error = got.error.get("code") in (INTERNAL_ERROR, 0)
    return broke or in_error or (_refused(round) and _CRASH.search(heard(round)[:2000]) is not None)


def compatibility(branch: Branch, good: Branch) -> Compatibility:
    asked = any(outcome(round).asks or outcome(round).waiting for round in branch.rounds)
    finished = outcome(branch.leaf).status == "complete" and not outcome(branch.leaf).tool_failed
    consenting = any(ask.kind == "url" for ask in outcome(branch.leaf).asks)
    if asked and (finished or consenting):
        legacy, bridged = (
            branch.connection.revision in LEGACY,
            any(outcome(each).by_reply for each in branch.rounds),
        )
        return "bridged" if bridged else "fails" if legacy else "native"
    if finished:
        return "guidance" if any(outcome(round).asks for round in good.rounds) else "no questions"
    return "guidance" if _GUIDANCE.search(heard(branch.leaf)[:2000]) and not crashed(branch.leaf) else "fails"


def _refused(round: Round) -> bool:
    return outcome(round).status in ("error", "malformed") or outcome(round).tool_failed


def _asks(round: Round) -> list[tuple[str, list[str]]]:
    """What it asks, without the wording, which often repeats an answer."""
    asks = outcome(round).asks
    return [
        (ask.key if ask.request_id is ABSENT else ask.kind, list(as_object(ask.schema.get("properties"))))
        for ask in asks
    ]


def _went_on(trial: Trial) -> bool | None:
    """Whether the server went on as in the good run. None when the reply does not show that."""
    step, reply = trial.attempt.step, trial.varied
    if step is None or step.answering is None:
        return None
    if _refused(reply):
        return None if _refused(step.answering) else False
    if outcome(reply).status == "complete":
        objects = _OBJECTION.search(heard(reply)[:2000]) and not _OBJECTION.search(
            heard(step.answering)[:2000]
        )
        return False if objects else True if outcome(step.answering).status == "complete" else None
    as_good = _asks(reply) == _asks(step.answering) and outcome(step.answering).status != "complete"
    if as_good and outcome(reply).state_only:
        # Starting over gives the first state again, but that shows only where state can be read.
        state, intact = outcome(reply).state, not (reply.edit("state") or reply.edit("arguments"))
        return not same(state, outcome(step.asking).state) if intact or decode(state).readable else None
    # Where the good run asks the same again, starting over and going on look alike.
    return None if as_good and _asks(reply) == _asks(step.asking) else as_good


def _reaction(round: Round) -> str:
    got = outcome(round)
    verb = (
        "refused"
        if _refused(round)
        else "asked"
        if got.asks
        else "ended"
        if got.status == "complete"
        else "sent"
    )
    return f"It {verb}: {clip(heard(round), 160)}"


def _should_not_go_on(rule: Rule, sentence: str) -> Callable[[Trial], Judgement]:
    def judged(trial: Trial) -> Judgement:
        went_on = _went_on(trial)
        if went_on:
            return Judgement(sentence.format(detail=trial.attempt.detail), rule)
        return Judgement(_reaction(trial.varied), judged=went_on is not None)

    return judged


def _should_go_on(trial: Trial, rule: Rule, where: str) -> Judgement:
    went_on = _went_on(trial)
    if went_on is False:
        return Judgement(f"The state does not work {where}. {_reaction(trial.varied)}", rule)
    return Judgement("It went on." if went_on else _reaction(trial.varied), judged=bool(went_on))


def _refusal(trial: Trial) -> Judgement:
    name, last = trial.attempt.name, trial.branch.leaf
    if trial.looped:
        sentence = f"The question came again after {REPEATS} {name}s in a row."
        return Judgement(sentence, rules.DECLINE_LOOPS, round=last)
    got, good = ending(trial.branch, trial.good), ending(trial.good, trial.branch)
    if got.kind == "result" and not _refused(last) and same(got.value, good.value):
        return Judgement(f"A {name} ended just as accept did: {got.said}", rules.DECLINE_IGNORED, round=last)
    return Judgement(_reaction(last), judged=got.kind in ("result", "error"))


def _left_out(trial: Trial) -> Judgement:
    if _refused(trial.varied):
        sentence = f"With an answer left out, it did not ask again: {clip(heard(trial.varied), 160)}"
        return Judgement(sentence, rules.MISSING_ANSWER_FAILS)
    return Judgement(_reaction(trial.varied))


def _unasked(trial: Trial) -> Judgement:
    step = trial.attempt.step
    good = step.answering if step else trial.good.rounds[0]
    assert good
    if _refused(trial.varied):
        sentence = f"With an answer that it had not asked for, it failed: {clip(heard(trial.varied), 160)}"
        return Judgement(sentence, None if _refused(good) else rules.EXTRA_ANSWER_FAILS, not _refused(good))
    if _asks(trial.varied) == _asks(good):
        return Judgement("It was ignored.")
    if trial.attempt.name == "early-answer":
        return Judgement(f"It used “{trial.attempt.detail}” without asking for it.", rules.EARLY_ANSWER_USED)
    return Judgement(
        f"With an unknown key it went another way. {_reaction(trial.varied)}", rules.EXTRA_ANSWER_FAILS
    )


def _ends_somehow(trial: Trial) -> Judgement:
    """Anything but a crash will do. Lint judges what was asked."""
    if trial.looped and trial.attempt.name == "choice":
        sentence = f"With {trial.attempt.detail}, the same question kept coming."
        return Judgement(sentence, rules.NEVER_FINISHES, round=trial.branch.leaf)
    return Judgement(_reaction(trial.branch.leaf))


def _other_tool(trial: Trial) -> Judgement:
    if trial.control is None or _refused(trial.varied):
        return Judgement(_reaction(trial.varied))
    if _asks(trial.control) and _asks(trial.control) != _asks(trial.varied):
        return Judgement(
            f"The tool “{trial.attempt.detail}” went on from this tool's state.", rules.STATE_UNBOUND
        )
    return Judgement("It was ignored.", judged=not _refused(trial.control))


def _second_instance(trial: Trial) -> Judgement:
    if trial.branch.connection.transport == "stdio":
        return _should_go_on(trial, rules.STATE_NEEDS_PROCESS, "in a second process")
    return _should_go_on(trial, rules.STATE_NEEDS_INSTANCE, "on the second instance")


def _revision(trial: Trial) -> Judgement:
    last = trial.branch.leaf
    if (kind := compatibility(trial.branch, trial.good)) == "fails":
        return Judgement(
            f"On {trial.attempt.detail} it fails: {clip(heard(last), 160)}", rules.REVISION_FAILS, round=last
        )
    return Judgement(f"{kind.capitalize()}. {_reaction(last)}")


_INVALID = _should_not_go_on(
    rules.INVALID_ANSWER_ACCEPTED, "It went on with {detail}, which the form does not allow."
)
_JUDGES: dict[TryName, Callable[[Trial], Judgement]] = {
    "decline": _refusal,
    "cancel": _refusal,
    "left-out": _left_out,
    "extra-key": _unasked,
    "wrong-type": _INVALID,
    "out-of-range": _INVALID,
    "choice": _ends_somehow,
    "early-answer": _unasked,
    "state-missing": _ends_somehow,
    "state-altered": _should_not_go_on(rules.STATE_UNPROTECTED, "It went on with state that was altered."),
    "other-arguments": _should_not_go_on(
        rules.STATE_UNBOUND, "It went on with this state and the arguments {detail}."
    ),
    "other-tool": _other_tool,
    "used-twice": _should_not_go_on(rules.STATE_REUSABLE, "It went on a second time from the same state."),
    "new-connection": lambda trial: _should_go_on(trial, rules.STATE_NEEDS_CONNECTION, "on a new connection"),
    "restart": lambda trial: _should_go_on(trial, rules.STATE_NEEDS_PROCESS, "after a restart"),
    "second-instance": _second_instance,
    "capability": _ends_somehow,
    "revision": _revision,
}
