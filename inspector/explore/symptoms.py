"""What is wrong in one run."""

from collections.abc import Iterator
from dataclasses import dataclass

from inspector.check.effects import wrong_effects
from inspector.explore.moves import action_of
from inspector.explore.report import Outcome
from inspector.explore.walking import Walk
from inspector.lint import round_findings
from inspector.lint import tries as rules
from inspector.lint.rule import Breach
from inspector.protocol.crashes import crashed, deliberate, refused
from inspector.protocol.model import Finding, Round
from inspector.protocol.reading import outcome
from inspector.protocol.summary import clip, reply_text
from inspector.protocol.tracebacks import raised_in


@dataclass(frozen=True)
class Symptom:
    """A finding, with what tells it from others of its rule."""

    finding: Finding
    # The ending, the place in the message, or the place in the data.
    sign: str
    # The exception and its line, where the server printed them.
    raised: str = ""
    # The sign alone says which fault it is, whatever answers led to it.
    telling: bool = False

    def resembles(self, other: "Symptom") -> bool:
        if self.finding.rule != other.finding.rule:
            return False
        return self.raised == other.raised if self.raised and other.raised else self.sign == other.sign

    def includes(self, other: "Symptom") -> bool:
        """A decline is not to blame for an exception that an accept raises too."""
        both = (self.finding.rule, other.finding.rule)
        same = bool(self.raised) and self.raised == other.raised
        return same and both == (rules.INTERNAL_ERROR.name, rules.DECLINE_CRASHES.name)


def hung(round: Round) -> bool:
    return outcome(round).failure == "timeout"


def outcome_of(last: Round) -> Outcome:
    if crashed(last) or hung(last) or outcome(last).status == "malformed":
        return "fault"
    if refused(last) or outcome(last).server_cancelled:
        return "refusal"
    return "result" if outcome(last).status == "complete" else "stopped"


def symptoms(walk: Walk, ending: str) -> Iterator[Symptom]:
    branch, last = walk.branch, walk.branch.leaf
    said = clip(reply_text(last), 160)
    if crashed(last):
        raised = found.brief if (found := raised_in(last.frames)) else ""
        declined = action_of(walk.hops[-1].responses) != "accept"
        rule, sentence = rules.DECLINE_CRASHES if declined else rules.INTERNAL_ERROR, f"It crashed: {said}"
        if deliberate(last):
            rule, sentence = rules.INTERNAL_ERROR, f"It refused with the code of an internal error: {said}"
        yield Symptom(rule.finding(Breach(sentence + (raised and f" ({raised})")), last.id), ending, raised)
    # A reply with the wrong id looks like a hang too, and lint says it better.
    elif hung(last) and not any(
        each.severity == "error" for each in round_findings(branch.conversation, last)
    ):
        yield Symptom(rules.CALL_HANGS.finding(Breach(f"It hung: {said}"), last.id), "")
    for round in branch.rounds:
        for finding in round_findings(branch.conversation, round):
            if finding.severity == "error":
                place = "".join(each for each in finding.pointer if not each.isdigit())
                yield Symptom(finding, place, telling=True)
    for effect in wrong_effects(branch, walk.watch):
        yield Symptom(effect.finding, effect.place, telling=True)
