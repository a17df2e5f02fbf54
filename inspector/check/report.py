"""What a check found. It holds plain values only, so that it can be stored and printed."""

from dataclasses import dataclass, field
from typing import Literal, TypeAlias

from inspector.protocol.model import Finding

Verdict: TypeAlias = Literal["error", "warning", "info", "passed", "not judged"]
Compatibility: TypeAlias = Literal["native", "bridged", "guidance", "fails", "no questions"]

GOOD_RUN = "good-run"


@dataclass(frozen=True)
class Result:
    # A `TryName`, or GOOD_RUN.
    name: str
    detail: str
    # The round of the good run that it is about; 0 for the whole call.
    round: int
    sentence: str
    judged: bool = True
    findings: tuple[Finding, ...] = ()
    # The round that shows it; empty when nothing was sent.
    evidence: str = ""
    # The session that it needed could not be opened.
    unconnected: bool = False

    @property
    def verdict(self) -> Verdict:
        severities = {finding.severity for finding in self.findings}
        if severities & {"error", "warning"}:
            return "error" if "error" in severities else "warning"
        return "not judged" if not self.judged else "info" if severities else "passed"


@dataclass
class Report:
    """It grows while the check runs."""

    target: str
    # Every run is a branch of this conversation.
    conversation_id: str
    results: list[Result] = field(default_factory=list)
    # How many results there will be; 0 until the good run has shown that.
    planned: int = 0
    # By revision.
    compatibility: dict[str, Compatibility] = field(default_factory=dict)

    @property
    def findings(self) -> list[tuple[Result, Finding]]:
        return [(result, finding) for result in self.results for finding in result.findings]

    @property
    def had_good_run(self) -> bool:
        return bool(self.results) and self.results[0].judged
