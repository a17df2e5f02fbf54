"""What a replay found, as the library shows it."""

from dataclasses import dataclass, field
from typing import Any, Literal

from inspector.answers.source import Miss
from inspector.api.errors import DifferencesError
from inspector.api.recordings import Conversation, Tree
from inspector.app import replaying
from inspector.app.learning import LearnReport
from inspector.lines import Line, plain
from inspector.protocol.summary import clip, question
from inspector.protocol.wire.jsontext import ABSENT
from inspector.replay.lines import is_learnable, verdict_lines


@dataclass(frozen=True)
class Difference:
    """One thing that a replay saw change. `before` is None for what was added, `after` for what is gone."""

    message: str
    round: int
    pointer: str
    before: Any
    after: Any


@dataclass(frozen=True, repr=False)
class BranchVerdict:
    """How one replayed branch came out. `str()` says why."""

    trace: str
    # What the client did along it, such as: wizard → “Ada” → 36.
    branch: str
    status: Literal["passed", "failed", "differs", "unanswered", "blocked", "broken", "skipped", "updated"]
    message: str
    differences: tuple[Difference, ...]
    notes: tuple[str, ...]
    # The replay's own rounds; None when nothing was sent.
    conversation: Conversation | None
    # Its differences look like ids or times.
    learnable: bool
    # It stands for a finding that is still there, and that the project accepts.
    accepted: bool
    _details: tuple[Line, ...] = field(compare=False)

    def __str__(self) -> str:
        return plain([(f"{self.status}: {self.branch}  {self.trace}",), *self._details])

    def __repr__(self) -> str:
        return f"<BranchVerdict {self.status}: {clip(self.branch, 60)!r}>"


class ReplayReport:
    """The verdict of every replayed branch. `str()` gives them all."""

    def __init__(self, report: replaying.ReplayReport, trees: dict[str, Tree]) -> None:
        self._report = report
        self.branches = tuple(_branch_verdict(branch, trees) for branch in report.branches)
        # After `learn=True`: a sentence for each thing that was learned.
        self.learned = tuple(map(str, report.learned if isinstance(report, LearnReport) else ()))

    @property
    def passed(self) -> bool:
        """Whether `mrtr replay` would exit with 0. It would not if every branch was skipped."""
        return self._report.outcome == "passed"

    @property
    def differences(self) -> tuple[Difference, ...]:
        return tuple(difference for branch in self.branches for difference in branch.differences)

    def raise_for_differences(self) -> None:
        """Raises DifferencesError, which shows the branches that did not pass, unless `passed`."""
        __tracebackhide__ = True
        if not self.passed:
            failed = (str(branch) for branch in self.branches if branch.status not in ("passed", "updated"))
            may_learn = not isinstance(self._report, LearnReport) and any(
                each.learnable for each in self.branches
            )
            hint = ["Some differences look like ids or times. Let them vary with learn=True."] * may_learn
            raise DifferencesError("\n".join((self._report.totals, *failed, *hint)))

    def __str__(self) -> str:
        return "\n".join((*map(str, self.branches), *self.learned, self._report.totals))

    def __repr__(self) -> str:
        return f"<ReplayReport {self._report.totals}>"


def _branch_verdict(branch: replaying.BranchResult, trees: dict[str, Tree]) -> BranchVerdict:
    result = branch.replayed
    differences = (
        Difference(each.sentence, each.round, each.pointer, *(_or_none(v) for v in (each.before, each.after)))
        for each in result.differences
    )
    capped: list[Line] = [("  Raise the limit with max_rounds=.",)] if result.verdict.capped else []
    return BranchVerdict(
        branch.source.name,
        result.verdict.label,
        branch.status,
        result.verdict.sentence,
        tuple(differences),
        result.verdict.notes,
        Conversation(trees[result.live.conversation.id]) if result.live else None,
        is_learnable(result),
        bool(result.verdict.stop and result.verdict.stop.cause == "accepted"),
        (*verdict_lines(result, _way_out), *capped),
    )


def _or_none(value: Any) -> Any:
    return None if value is ABSENT else value


def _way_out(miss: Miss) -> str:
    key = clip(miss.ask.key, 80)
    if miss.cause == "redacted":
        return f"The recorded answer for “{key}” is redacted. Give a value for: {', '.join(miss.lacking)}."
    if miss.typed:
        return miss.slip
    if miss.cause == "asked again":
        return f"“{key}” was asked again, after the answer that was given for it."
    return f"No answer for “{key}”: {clip(question(miss.ask), 300)}"
