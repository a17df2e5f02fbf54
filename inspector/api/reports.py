"""What a replay or a check found, as the library shows it."""

from dataclasses import dataclass, field
from typing import Any, Literal

from inspector.answers.source import Miss
from inspector.api.errors import DifferencesError, FindingsError
from inspector.api.recordings import Conversation, Finding, Tree, public_finding
from inspector.app import checking, replaying
from inspector.app.learning import LearnReport
from inspector.check.clients.markdown import clients_markdown
from inspector.errors import UnreachableError
from inspector.lines import Line, counted, inert, plain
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
    status: Literal["passed", "differs", "unanswered", "blocked", "broken", "skipped", "updated"]
    message: str
    differences: tuple[Difference, ...]
    notes: tuple[str, ...]
    # The replay's own rounds; None when nothing was sent.
    conversation: Conversation | None
    # Its differences look like ids or times.
    learnable: bool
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


@dataclass(frozen=True, repr=False)
class TryVerdict:
    """How one try of a check came out."""

    name: str
    detail: str
    round: int | None
    verdict: Literal["error", "warning", "info", "passed", "not judged"]
    message: str
    findings: tuple[Finding, ...]

    def __repr__(self) -> str:
        return f"<TryVerdict {f'{self.name} {self.detail}'.strip()!r}: {self.verdict}>"


@dataclass(frozen=True)
class ClientVerdict:
    """How a call came out in a model of one client, which is not the client itself."""

    status: Literal["works", "degraded", "fails", "unknown"]
    # The client's title and version.
    model: str
    message: str
    remedy: str
    sources: tuple[str, ...]
    # The id of the last round of the branch that shows it; None when nothing was sent.
    evidence: str | None


class CheckReport:
    """What a check of one tool, prompt or resource found. `str()` gives its findings."""

    def __init__(self, checked: checking.Checked, tree: Tree) -> None:
        self._report = checked.report
        self.name = checked.report.target
        tree.reports = {checked.report.conversation_id: checked.report}
        # Every run is a branch of it.
        self.conversation = Conversation(tree)
        self.tries = tuple(
            TryVerdict(
                result.name,
                result.detail,
                result.round or None,
                result.verdict,
                result.sentence,
                tuple(public_finding(each, checked.round_of(result, each)) for each in result.findings),
            )
            for result in checked.report.results
        )
        self.findings = tuple(finding for tried in self.tries for finding in tried.findings)
        # By revision: native, bridged, guidance, fails or no questions.
        self.compatibility: dict[str, str] = dict(checked.report.compatibility)
        self.clients = {
            cell.name: ClientVerdict(
                cell.status, cell.label, cell.message, cell.remedy, cell.sources, cell.evidence or None
            )
            for cell in checked.report.clients
        }

    @property
    def markdown(self) -> str:
        """The table of clients, for a README. Empty unless `clients=` asked for one."""
        return clients_markdown([self._report]) if self.clients else ""

    @property
    def passed(self) -> bool:
        """Whether `mrtr check` would exit with 0. Warnings do not count here."""
        return checking.outcome_of_checks([self._report], strict=False) == "passed"

    def raise_for_findings(self, *, strict: bool = False) -> None:
        """Raises FindingsError for an error, for no good run and, when `strict`, for a warning.

        Raises UnreachableError if the server stopped answering.
        """
        __tracebackhide__ = True
        match checking.outcome_of_checks([self._report], strict):
            case "unreachable":
                raise UnreachableError(str(self))
            case "failed":
                raise FindingsError(str(self))

    def __str__(self) -> str:
        lines = [f"Check of {self.name}: {self._tally}."]
        for result, tried in zip(self._report.results, self.tries, strict=True):
            if result.unreachable or (result is self._report.results[0] and not result.judged):
                lines.append(f"{result.place()}: {result.sentence}")
            for finding in (finding for finding in tried.findings if finding.severity != "info"):
                place = result.place(finding.round)
                lines += [
                    f"{finding.severity} {finding.rule}: {place}: {finding.message}",
                    f"  {finding.remedy}",
                ]
        for cell in (each for each in self._report.clients if each.is_error):
            lines += [f"error in a model of {cell.label}: {cell.message}", f"  {cell.remedy}"]
        return inert("\n".join(lines))

    def __repr__(self) -> str:
        return f"<CheckReport {clip(self.name, 60)!r}: {self._tally}>"

    @property
    def _tally(self) -> str:
        found = ", ".join(
            counted(self._report.tally[severity], severity) for severity in ("error", "warning")
        )
        return found if self._report.had_good_run else f"no good run, {found}"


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
