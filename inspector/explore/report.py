"""What an exploration found. It holds plain values only, so that it can be stored and printed."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Literal, TypeAlias

from inspector.check.report import UNWATCHED, worst_of
from inspector.lines import counted
from inspector.protocol.model import Finding, Severity
from inspector.protocol.summary import Badge

# `stopped`: Explore went no further, as at a URL or in a loop with no end.
Outcome: TypeAlias = Literal["result", "refusal", "fault", "stopped"]
Action: TypeAlias = Literal["accept", "decline", "cancel"]

# Where every run begins: the call, with its arguments.
START = "start"
TONES: dict[Outcome, str] = {"result": "ok", "refusal": "ask", "fault": "bad", "stopped": "faint"}


@dataclass(frozen=True)
class Step:
    """A question, or several that come in one round."""

    id: str
    name: str
    # As it was first worded.
    text: str


@dataclass(frozen=True)
class Ending:
    """One way in which runs end."""

    id: str
    outcome: Outcome
    text: str


@dataclass
class Edge:
    """The answers that lead from a step to another, or to an ending."""

    source: str
    target: str
    action: Action
    # The last round of a branch that takes it, and the round of that branch which carries the answer.
    evidence: str
    round_id: str
    label: str = ""
    # One of the user's traces takes it.
    covered: bool = False
    # What the probe saw change.
    effect: str = ""
    # Those of the faults that show here.
    rules: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Fault:
    """One distinct failure, with the plainest run that shows it."""

    finding: Finding
    # The last round of that run.
    evidence: str
    # The number of the round that the finding is about.
    round: int
    # Each step on the way, with what was answered.
    path: str

    def fails(self, strict: bool) -> bool:
        return strict or self.finding.severity == "error"


@dataclass
class Map:
    """The flow of one call, and its faults. It grows while the exploration runs."""

    target: str
    # The runs that showed something new are the branches of this conversation.
    conversation_id: str
    budget: int = 0
    seed: int = 0
    runs: int = 0
    # Every step has had all its tries.
    complete: bool = False
    # The name of the probe; empty when effects were not watched.
    probe: str = ""
    # The user's traces were compared with the edges.
    compared: bool = False
    steps: list[Step] = field(default_factory=list)
    endings: list[Ending] = field(default_factory=list)
    edges: list[Edge] = field(default_factory=list)
    faults: list[Fault] = field(default_factory=list)
    # The last rounds of a few branches that together take every edge.
    suite: list[str] = field(default_factory=list)
    # What was left out on purpose, each in a sentence.
    left_out: list[str] = field(default_factory=list)
    # Why it ended before its budget and its tries did.
    obstacle: str = ""
    unreachable: bool = False
    # The given names that stopped runs, as they are nearly what the server asks for. Each has its sentence.
    slips: dict[str, str] = field(default_factory=dict)

    @property
    def tally(self) -> Counter[Severity]:
        return Counter(fault.finding.severity for fault in self.faults)

    @property
    def badge(self) -> Badge:
        clean = Badge("no faults", "ok") if self.complete else Badge("incomplete", "")
        return worst_of(self.tally) or clean

    @property
    def shown_by(self) -> list[str]:
        """The ids of the rounds that it may quote, or that follow those."""
        return [*(each.evidence for each in self.edges), *(each.evidence for each in self.faults)]

    @property
    def size(self) -> str:
        steps, endings = counted(len(self.steps), "step"), counted(len(self.endings), "ending")
        return f"{steps}, {endings} and {counted(len(self.edges), 'arrow')} in {counted(self.runs, 'run')}"

    def caveats(self, running: bool = False) -> list[str]:
        """What a reader must know before trusting a report without faults."""
        said = [] if self.probe else [UNWATCHED]
        if running:
            return said
        said += self.slips.values()
        if not self.complete and (self.obstacle or not self.slips):
            used_up = f"The budget of {counted(self.budget, 'run')} ended before every step had its tries."
            cause = used_up if self.runs >= self.budget else "It was stopped before its end."
            said.append(self.obstacle or cause)
        if self.runs and not self.slips and not any(ending.outcome == "result" for ending in self.endings):
            said.append(
                "No run reached a result. Other arguments or answers, or a recording, may get further."
            )
        return said + self.left_out

    def evidence(self, round_id: str) -> str:
        """Names the branch through that round, as `mrtr show` takes it."""
        return f"{self.conversation_id}:{round_id}"
