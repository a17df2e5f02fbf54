"""Decides which changes to a server's data came at the wrong time."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from inspector.check.confirmations import asks_consent, denies_consent
from inspector.check.probe import Watch
from inspector.check.readings import Difference, described
from inspector.check.tries import SECOND_USE
from inspector.lint import tries as rules
from inspector.lint.rule import Breach, Rule
from inspector.protocol.model import Ask, Branch, Finding, Round
from inspector.protocol.reading import outcome, sent
from inspector.protocol.summary import clip, question
from inspector.protocol.wire.jsontext import Json, as_object

_SKIPPABLE = re.compile(r"(?i)\b(optional|skip)\b")


@dataclass(frozen=True)
class WrongEffect:
    """A change that breaks a rule."""

    rule: Rule
    round: Round
    when: str
    differences: list[Difference]

    @property
    def place(self) -> str:
        """Tells this change from another of the same rule."""
        return min(each.place for each in self.differences)

    @property
    def finding(self) -> Finding:
        return self.rule.finding(Breach(f"{self.when}: {described(self.differences)}"), self.round.id)


def wrong_effects(branch: Branch, watch: Watch) -> Iterator[WrongEffect]:
    consented, refusal = False, ""
    for at, round in enumerate(branch.rounds if watch.changed else ()):
        asks = outcome(branch.rounds[at - 1]).asks if at else ()
        answers = [(ask, as_object(sent(round).responses).get(ask.key)) for ask in asks]
        agreed = any(asks_consent(ask) and not _refusal(ask, answer) for ask, answer in answers)
        consented |= agreed
        if answers:
            # Beside a yes, a no to something else does not forbid the work.
            weighty = (
                each for each in answers if asks_consent(each[0]) or not (agreed or _optional(each[0]))
            )
            refusal = next(filter(None, (_refusal(*each) for each in weighty)), "")
        if not (changed := watch.changed.get(round.id)):
            continue
        later = (ask for each in branch.rounds[at:] for ask in outcome(each).asks if asks_consent(ask))
        if SECOND_USE in round.edits:
            if again := _again(round, watch):
                when = "The same round, sent a second time, changed the data again"
                yield WrongEffect(rules.EFFECT_REPEATED, round, when, again)
        elif refusal:
            if round.id not in watch.undoing:
                yield WrongEffect(
                    rules.EFFECT_AFTER_DECLINE, round, f"The data changed on {refusal}", changed
                )
        elif not consented and (ask := next(later, None)):
            when = f"The data changed before “{clip(question(ask), 80)}” was answered"
            yield WrongEffect(rules.EFFECT_BEFORE_CONSENT, round, when, changed)


def may_be_resent(branch: Branch, at: int) -> bool:
    """A call that asks nothing is simply made twice. A task and a server's own request take one answer."""
    got = outcome(branch.rounds[at - 1] if at else branch.rounds[0])
    return got.waiting and not got.once


def _again(round: Round, watch: Watch) -> list[Difference]:
    """What the second use changed where the first had. Counting a refused attempt is something else."""
    first_use = watch.order[watch.order.index(round.id) - 1]
    places = {each.place for each in watch.changed.get(first_use, ())}
    return [each for each in watch.changed[round.id] if each.place in places]


def _optional(ask: Ask) -> bool:
    """A tool may go on without a form in which nothing is required, or which says so."""
    skippable = not ask.schema.get("required") or _SKIPPABLE.search(ask.message[:2000])
    return ask.kind == "form" and bool(skippable)


def _refusal(ask: Ask, answer: Json) -> str:
    """Names the no that this answer is; empty for a yes."""
    action, content = as_object(answer).get("action"), as_object(as_object(answer).get("content"))
    asked = f"“{clip(question(ask), 80)}”"
    if action in ("decline", "cancel"):
        return f"a {action} of {asked}"
    return f"a no to {asked}" if denies_consent(ask, content) else ""
