"""A try that has been made, and how it went beside the good run."""

from collections.abc import Callable
from dataclasses import dataclass

from inspector.check.repeating import same_but_for_fresh_codes
from inspector.check.replies import alike, asked_in, asks_alike, objects, reaction, without_ids
from inspector.check.tries import Try
from inspector.lint import tries as rules
from inspector.lint.rule import Rule
from inspector.protocol.capabilities import declares, needed_by
from inspector.protocol.crashes import refused
from inspector.protocol.endings import ending
from inspector.protocol.model import ArgumentsEdit, Branch, Round, StateEdit
from inspector.protocol.reading import outcome
from inspector.protocol.state import decode
from inspector.protocol.wire.jsontext import same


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


def has_gone_on(trial: Trial) -> bool | None:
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


def is_unfinished(trial: Trial) -> bool:
    """It stopped at a round that Check could not get past. A URL is as far as any run goes."""
    got, declared = outcome(trial.branch.leaf), trial.branch.connection.capabilities
    undeclared = any(not declares(declared, switch) for ask in got.asks for switch in needed_by(ask))
    shows_the_fault = undeclared and trial.attempt.name == "capability"
    return got.waiting and not shows_the_fault and not any(ask.kind == "url" for ask in got.asks)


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


def should_not_go_on(rule: Rule, sentence: str) -> Callable[[Trial], Judgement]:
    def judged(trial: Trial) -> Judgement:
        went_on = has_gone_on(trial)
        if went_on:
            return Judgement(sentence.format(detail=trial.attempt.detail), rule)
        return Judgement(reaction(trial.varied), judged=went_on is not None)

    return judged


def ends_somehow(trial: Trial) -> Judgement:
    """Anything but a crash will do. Lint judges what was asked."""
    if trial.looped and trial.attempt.name == "choice":
        sentence = f"With {trial.attempt.detail}, the same question kept coming."
        return Judgement(sentence, rules.NEVER_FINISHES, round=trial.branch.leaf)
    unfinished = trial.attempt.name != "state-missing" and is_unfinished(trial)
    return Judgement(reaction(trial.branch.leaf), judged=not unfinished)
