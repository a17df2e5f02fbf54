"""Judges the tries that alter the state, or use it somewhere else."""

from collections.abc import Callable
from dataclasses import replace

from inspector.check.replies import asked_in, reaction
from inspector.check.trial import (
    Judgement,
    Trial,
    ends_the_same,
    has_gone_on,
    should_not_go_on,
)
from inspector.lint import tries as rules
from inspector.lint.rule import Rule
from inspector.protocol.crashes import refused


def state_misused(rule: Rule, sentence: str) -> Callable[[Trial], Judgement]:
    def judged(trial: Trial) -> Judgement:
        judgement = should_not_go_on(rule, sentence)(trial)
        # Other arguments may rightly show in the result. Altered state must not.
        unread = trial.needs_no_state and (rule is rules.STATE_UNBOUND or ends_the_same(trial))
        if judgement.rule and unread:
            return Judgement(f"{judgement.sentence} It ends the same with no state.", rules.STATE_UNREAD)
        return judgement

    return judged


def should_go_on(trial: Trial, rule: Rule, where: str) -> Judgement:
    went_on = has_gone_on(trial)
    if went_on is False:
        return Judgement(f"The state does not work {where}. {reaction(trial.varied)}", rule)
    return Judgement("It went on." if went_on else reaction(trial.varied), judged=bool(went_on))


def used_twice(trial: Trial) -> Judgement:
    if trial.control and not has_gone_on(replace(trial, varied=trial.control)):
        return Judgement(f"The first use did not clearly work. {reaction(trial.control)}", judged=False)
    return should_not_go_on(rules.STATE_REUSABLE, "It went on a second time from the same state.")(trial)


def other_tool(trial: Trial) -> Judgement:
    if trial.control is None or refused(trial.varied):
        return Judgement(reaction(trial.varied))
    if asked_in(trial.control) and asked_in(trial.control) != asked_in(trial.varied):
        return Judgement(
            f"The tool “{trial.attempt.detail}” went on from this tool's state.", rules.STATE_UNBOUND
        )
    return Judgement("It was ignored.", judged=not refused(trial.control))


def second_instance(trial: Trial) -> Judgement:
    if trial.branch.connection.transport == "stdio":
        return should_go_on(trial, rules.STATE_NEEDS_PROCESS, "in a second process")
    return should_go_on(trial, rules.STATE_NEEDS_INSTANCE, "on the second instance")


def second_identity(trial: Trial) -> Judgement:
    if has_gone_on(trial):
        return Judgement(
            "It went on for the second identity with the first one's state.", rules.STATE_ANY_USER
        )
    assert trial.control
    if not has_gone_on(replace(trial, varied=trial.control)):
        sentence = f"The second identity does not get this far with its own state. {reaction(trial.control)}"
        return Judgement(sentence, judged=False, round=trial.control)
    return Judgement(reaction(trial.varied), judged=has_gone_on(trial) is False)
