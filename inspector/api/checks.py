"""What a check or an exploration found, as the library shows it."""

from dataclasses import dataclass, replace
from typing import Literal

from inspector.api.errors import FindingsError
from inspector.api.recordings import Conversation, Finding, Tree, public_finding
from inspector.app.check_lines import fault_lines, round_number
from inspector.app.checking import suite_of
from inspector.check.clients.markdown import clients_markdown
from inspector.check.report import Report, Result, Summary
from inspector.errors import UnreachableError
from inspector.lines import Line, plain
from inspector.protocol.summary import clip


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

    def _verdict(self, result: Result) -> TryVerdict:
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
