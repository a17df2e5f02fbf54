"""The reports of replays, checks and explorations, as the library shows them."""

from dataclasses import dataclass, field, replace
from typing import Any, Literal

from inspector.answers.source import Miss
from inspector.api.errors import DifferencesError, FindingsError
from inspector.api.recordings import Conversation, Finding, Tree, public_finding
from inspector.app import replaying
from inspector.app.checking import suite_of
from inspector.app.replaying import LearnReport
from inspector.app.reports import fault_lines, round_number
from inspector.check.clients import clients_markdown
from inspector.check.report import Report, Summary, TryResult
from inspector.errors import UnreachableError
from inspector.lines import Line, plain
from inspector.protocol.summary import clip, question
from inspector.protocol.wire.jsontext import ABSENT
from inspector.replay.lines import is_learnable, verdict_lines

# Replays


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
                branch.learnable for branch in self.branches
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
        Difference(found.sentence, found.round, found.pointer, _or_none(found.before), _or_none(found.after))
        for found in result.differences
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
        (*verdict_lines(result, _miss_text), *capped),
    )


def _or_none(value: Any) -> Any:
    return None if value is ABSENT else value


def _miss_text(miss: Miss) -> str:
    key = clip(miss.ask.key, 80)
    if miss.cause == "redacted":
        return f"The recorded answer for “{key}” is redacted. Give a value for: {', '.join(miss.lacking)}."
    if miss.typed:
        return miss.typo_message
    if miss.cause == "asked again":
        return f"“{key}” was asked again, after the answer that was given for it."
    return f"No answer for “{key}”: {clip(question(miss.ask), 300)}"


# Checks and explorations


@dataclass(frozen=True)
class FlowNode:
    """A step or an ending of a map."""

    id: str
    # A step's key, or an ending's outcome: result, refusal, fault or stopped.
    name: str
    message: str


@dataclass(frozen=True)
class FlowEdge:
    """The answers that lead from one node to another. The first edges come from "start"."""

    source: str
    target: str
    action: Literal["accept", "decline", "cancel"]
    label: str
    # The id of the last round of a branch that takes it.
    evidence: str
    covered: bool
    # What the probe saw change; empty for nothing.
    effect: str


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


class ExploreReport:
    """The map and the findings of one tool, prompt or resource. `str()` gives its findings."""

    def __init__(self, report: Report, tree: Tree) -> None:
        self._report, self._summary, self._tree = report, Summary([report]), tree
        tree.reports = {report.conversation_id: report}
        self.name, self.runs, self.complete = report.target, report.runs, report.complete
        # Unless the coverage is “tested”, the shortfall says why, and what would help.
        self.coverage, self.shortfall = report.coverage, report.shortfall
        # Where the value of each argument came from, by its name.
        self.origins = {origin.name: origin.found for origin in report.arguments}
        # The runs that show something are its branches.
        self.conversation = Conversation(tree)
        self.findings = tuple(
            replace(
                public_finding(fault.finding, round_number(report, fault)),
                id=fault.id,
                accepted=fault.accepted,
            )
            for _, fault in self._summary.faults
        )
        self.steps = tuple(FlowNode(step.id, step.name, step.text) for step in report.steps)
        self.endings = tuple(FlowNode(ending.id, ending.outcome, ending.text) for ending in report.endings)
        self.edges = tuple(
            FlowEdge(
                edge.source, edge.target, edge.action, edge.label, edge.evidence, edge.covered, edge.effect
            )
            for edge in report.edges
        )

    @property
    def suite(self) -> Conversation:
        """A few branches that together take every edge, to save and replay."""
        return Conversation(Tree(suite_of(self._tree.recorded, self._report), self._tree.secrets))

    @property
    def passed(self) -> bool:
        """Whether the command would exit with 0. Warnings do not count here."""
        return self._summary.outcome(strict=False) == "passed"

    def raise_for_findings(self, *, strict: bool = False) -> None:
        """Raises FindingsError for an error, when nothing was tested and, when `strict`, for a warning.

        Raises UnreachableError if the server stopped answering.
        """
        __tracebackhide__ = True
        match self._summary.outcome(strict):
            case "unreachable":
                raise UnreachableError(str(self))
            case "failed":
                raise FindingsError(str(self))

    def __str__(self) -> str:
        report = self._report
        noun = "Check" if report.command == "check" else "Exploration"
        lines: list[Line] = [(f"{noun} of {self.name}: {self._summary.headline}; {report.size}.",)]
        lines += [(f"{result.place}: {result.sentence}",) for result in report.results if result.unreachable]
        for _, fault in self._summary.faults:
            lines += fault_lines(report, fault) if fault.accepted or fault.fails(strict=True) else ()
        for cell in (cell for cell in report.clients if cell.is_error):
            lines += [(f"error in a model of {cell.label}: {cell.message}",), (f"  {cell.remedy}",)]
        return plain([*lines, *((sentence,) for sentence in report.notes)])

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {clip(self.name, 60)!r}: {self._summary.headline}>"


class CheckReport(ExploreReport):
    """All that an exploration reports, and how each try and each client came out."""

    def __init__(self, report: Report, tree: Tree) -> None:
        super().__init__(report, tree)
        self.tries = tuple(map(self._verdict, report.results))
        # By revision: native, bridged, guidance, fails or no questions.
        self.compatibility: dict[str, str] = dict(report.compatibility)
        self.clients = {
            cell.name: ClientVerdict(
                cell.status, cell.label, cell.message, cell.remedy, cell.sources, cell.evidence or None
            )
            for cell in report.clients
        }

    @property
    def markdown(self) -> str:
        """The table of clients, for a README. Empty unless `clients=` asked for one."""
        return clients_markdown([self._report]) if self.clients else ""

    def _verdict(self, result: TryResult) -> TryVerdict:
        findings = (
            public_finding(finding, result.round or self._number_of(finding.round_id))
            for finding in result.findings
        )
        return TryVerdict(
            result.name, result.detail, result.round or None, result.verdict, result.sentence, tuple(findings)
        )

    def _number_of(self, round_id: str) -> int | None:
        runs = self._tree.recorded
        return len(runs.path(runs.round(round_id))) if round_id else None
