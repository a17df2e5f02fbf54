"""What an exploration found, as the library shows it."""

from dataclasses import dataclass
from typing import Literal

from inspector.api.errors import FindingsError
from inspector.api.recordings import Conversation, Tree, public_finding
from inspector.app.exploring import outcome_of_maps, suite_of
from inspector.errors import UnreachableError
from inspector.explore.report import Map
from inspector.lines import counted, inert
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


class ExploreReport:
    """The map and the faults of one tool, prompt or resource. `str()` gives its findings."""

    def __init__(self, found: Map, tree: Tree) -> None:
        self._map, self._tree = found, tree
        tree.reports = {found.conversation_id: found}
        self.name, self.runs, self.complete = found.target, found.runs, found.complete
        # The runs that showed something new are its branches.
        self.conversation = Conversation(tree)
        self.findings = tuple(public_finding(fault.finding, fault.round) for fault in found.faults)
        self.steps = tuple(FlowNode(each.id, each.name, each.text) for each in found.steps)
        self.endings = tuple(FlowNode(each.id, each.outcome, each.text) for each in found.endings)
        self.edges = tuple(
            FlowEdge(
                each.source, each.target, each.action, each.label, each.evidence, each.covered, each.effect
            )
            for each in found.edges
        )

    @property
    def suite(self) -> Conversation:
        """A few branches that together take every edge, to save and replay."""
        return Conversation(Tree(suite_of(self._tree.recorded, self._map), self._tree.secrets))

    @property
    def passed(self) -> bool:
        """Whether `mrtr explore` would exit with 0. Warnings do not count here."""
        return outcome_of_maps([self._map], strict=False) == "passed"

    def raise_for_findings(self, *, strict: bool = False) -> None:
        """Raises FindingsError for an error and, when `strict`, for a warning.

        Raises UnreachableError if the server stopped answering.
        """
        __tracebackhide__ = True
        match outcome_of_maps([self._map], strict):
            case "unreachable":
                raise UnreachableError(str(self))
            case "failed":
                raise FindingsError(str(self))

    def __str__(self) -> str:
        lines = [f"Exploration of {self.name}: {self._tally}; {self._map.size}."]
        for fault in self._map.faults:
            finding = fault.finding
            lines += [
                f"{finding.severity} {finding.rule}: {fault.path}: {finding.message}",
                f"  {finding.remedy}",
            ]
        return inert("\n".join((*lines, *self._map.caveats())))

    def __repr__(self) -> str:
        return f"<ExploreReport {clip(self.name, 60)!r}: {self._tally}>"

    @property
    def _tally(self) -> str:
        return ", ".join(counted(self._map.tally[severity], severity) for severity in ("error", "warning"))
