"""Decides what the reply to a try shows."""

from collections.abc import Callable

from inspector.check import judging_answers, judging_state
from inspector.check.repeating import repeats, steps_repeated
from inspector.check.replies import compatibility, reaction, turned_away
from inspector.check.report import Identity
from inspector.check.requests import TAKEN
from inspector.check.trial import (
    Judgement,
    Trial,
    ends_somehow,
    is_unfinished,
)
from inspector.check.tries import KINDS, TryName, steps_of
from inspector.lint import tries as rules
from inspector.lint.rule import Rule
from inspector.protocol.crashes import crashed, deliberate, refused
from inspector.protocol.negotiation import last_status
from inspector.protocol.reading import outcome
from inspector.protocol.revisions import LEGACY, MISSING_CAPABILITY
from inspector.protocol.summary import clip, reply_text
from inspector.protocol.tracebacks import raised_in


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


def _repeat(trial: Trial) -> Judgement:
    last = trial.branch.leaf
    if repeats(trial.good, trial.branch):
        return Judgement(f"It went the same way. {reaction(last)}")
    asked = steps_repeated(trial.good, trial.branch) == len(steps_of(trial.good))
    how = "went another way" if asked else "did not get the same questions"
    sentence = f"The tool is not repeatable: the same call {how}. {reaction(last)}"
    return Judgement(sentence, rules.NOT_REPEATABLE, round=last)


def _without_capability(trial: Trial) -> Judgement:
    last = trial.branch.leaf
    native = trial.branch.connection.revision not in LEGACY
    if native and refused(last) and outcome(last).error.get("code") != MISSING_CAPABILITY:
        sentence = (
            f"It failed {trial.attempt.detail}, but not with error -32021: {clip(reply_text(last), 160)}"
        )
        return Judgement(sentence, rules.CAPABILITY_ERROR_WRONG, round=last)
    return ends_somehow(trial)


def _revision(trial: Trial) -> Judgement:
    last = trial.branch.leaf
    native = trial.branch.connection.revision not in LEGACY
    if is_unfinished(trial) and not trial.looped and (native or outcome(last).by_reply):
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


_JUDGES: dict[TryName, Callable[[Trial], Judgement]] = {
    "repeat": _repeat,
    "decline": judging_answers.refusal,
    "cancel": judging_answers.refusal,
    "left-out": judging_answers.left_out,
    "extra-key": judging_answers.unasked,
    "wrong-type": judging_answers.invalid,
    "out-of-range": judging_answers.invalid,
    "choice": judging_answers.choice,
    "early-answer": judging_answers.unasked,
    # Only the probe can tell what it did.
    "sent-again": lambda trial: Judgement(reaction(trial.varied)),
    "state-missing": ends_somehow,
    "state-altered": judging_state.state_misused(
        rules.STATE_UNPROTECTED, "It went on with state that was altered."
    ),
    "other-arguments": judging_state.state_misused(
        rules.STATE_UNBOUND, "It went on with this state and the arguments {detail}."
    ),
    "other-tool": judging_state.other_tool,
    "state-expired": judging_state.state_misused(
        rules.STATE_NEVER_EXPIRES, "It went on with state that had expired."
    ),
    "used-twice": judging_state.used_twice,
    "new-connection": lambda trial: judging_state.should_go_on(
        trial, rules.STATE_NEEDS_CONNECTION, "on a new connection"
    ),
    "restart": lambda trial: judging_state.should_go_on(trial, rules.STATE_NEEDS_PROCESS, "after a restart"),
    "second-instance": judging_state.second_instance,
    "second-identity": judging_state.second_identity,
    "capability": _without_capability,
    "revision": _revision,
}
