"""What a check found. It holds plain values only, so that it can be stored and printed."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Literal, TypeAlias

from inspector.check.clients.cells import Cell
from inspector.lines import counted
from inspector.protocol.model import Finding, Severity
from inspector.protocol.summary import Badge

Verdict: TypeAlias = Literal["error", "warning", "info", "passed", "not judged"]
Compatibility: TypeAlias = Literal["native", "bridged", "guidance", "fails", "no questions"]

GOOD_RUN = "good-run"
UNWATCHED = "Effects were not watched, as no probe was named."


def worst_of(tally: Counter[Severity]) -> Badge | None:
    if tally["error"]:
        return Badge(counted(tally["error"], "error"), "bad")
    return Badge(counted(tally["warning"], "warning"), "ask") if tally["warning"] else None


@dataclass(frozen=True)
class Identity:
    """What makes the findings of several tries one fault, whatever their sentences say."""

    rule: str
    # Where it shows: a try's name, a kind of tries, or a JSON pointer.
    place: str = ""
    # What it is about there: a field, a revision, a tool, or what the server said as it crashed.
    subject: str = ""
    # Set when the same in another round is another fault.
    round: int = 0


@dataclass(frozen=True)
class Result:
    """How one try came out."""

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
    # It was not judged because no connection could be made, or no reply came.
    unreachable: bool = False
    # Of the finding that the try itself made. Its other findings are lint's.
    identity: Identity | None = None

    def identity_of(self, finding: Finding) -> Identity:
        if self.identity and self.identity.rule == finding.rule:
            return self.identity
        # Lint's findings have a place in the message. The first release stored no identity for the others.
        if finding.pointer:
            return Identity(finding.rule, finding.pointer)
        return Identity(finding.rule, self.name, self.detail, self.round)

    def fails(self, strict: bool) -> bool:
        return self.verdict == "error" or (strict and self.verdict == "warning")

    def place(self, round_number: int | None = None) -> str:
        """Such as: Round 2, wrong-type (age = "x")."""
        label, number = (
            f"{self.name} ({self.detail})" if self.detail else self.name,
            round_number or self.round,
        )
        return f"Round {number}, {label}" if number else label

    @property
    def verdict(self) -> Verdict:
        severities = {finding.severity for finding in self.findings}
        if severities & {"error", "warning"}:
            return "error" if "error" in severities else "warning"
        return "not judged" if not self.judged else "info" if severities else "passed"


@dataclass
class Report:
    """The results of one check, which every front end prints. It grows while the check runs."""

    target: str
    # Every run is a branch of this conversation.
    conversation_id: str
    results: list[Result] = field(default_factory=list)
    # How many results there will be; 0 until the good run has shown that.
    planned: int = 0
    # By revision.
    compatibility: dict[str, Compatibility] = field(default_factory=dict)
    # Empty unless the table of clients was asked for.
    clients: list[Cell] = field(default_factory=list)
    # A run was stopped by the limit on rounds.
    capped: bool = False
    # The name of the probe; empty when effects were not watched.
    probe: str = ""

    @property
    def findings(self) -> list[tuple[Result, Finding]]:
        return [(result, finding) for result in self.results for finding in result.findings]

    @property
    def shown_by(self) -> list[str]:
        """The ids of the rounds that it may quote, or that follow those."""
        evidence = (*(each.evidence for each in self.results), *(each.evidence for each in self.clients))
        return [*evidence, *(finding.round_id for _, finding in self.findings)]

    @property
    def caveats(self) -> list[str]:
        return [] if self.probe else [UNWATCHED]

    @property
    def had_good_run(self) -> bool:
        return bool(self.results) and self.results[0].judged

    @property
    def tally(self) -> Counter[Severity]:
        return Counter(finding.severity for _, finding in self.findings)

    @property
    def badge(self) -> Badge:
        if worst := worst_of(self.tally):
            return worst
        if not self.had_good_run:
            return Badge("no good run", "")
        left = self.planned - sum(result.judged for result in self.results)
        return Badge(f"{left} not judged", "") if left else Badge("no faults", "ok")

    def evidence(self, round_id: str) -> str | None:
        """Names the branch through that round, as `mrtr show` takes it."""
        return f"{self.conversation_id}:{round_id}" if round_id else None
