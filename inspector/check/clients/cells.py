"""How a call came out in one client. It holds plain values only, as a report does."""

from dataclasses import dataclass
from typing import Literal, TypeAlias

from inspector.protocol.summary import Badge

ClientStatus: TypeAlias = Literal["works", "degraded", "fails", "unknown"]

_BADGES: dict[ClientStatus, Badge] = {
    "works": Badge("works", "ok"),
    "degraded": Badge("degraded", "ask"),
    "fails": Badge("fails", "bad"),
    "unknown": Badge("unknown", ""),
}


@dataclass(frozen=True)
class Cell:
    """One call in one client."""

    name: str
    # The client's title and version.
    label: str
    status: ClientStatus
    # It quotes no reply, so it can go into a README.
    reason: str
    remedy: str = ""
    # The last round of the branch that shows it; empty when nothing was sent.
    evidence: str = ""
    # The facts that it follows from, and a citation of each of their sources.
    facts: tuple[str, ...] = ()
    sources: tuple[str, ...] = ()
    # How the run ended, in the server's words.
    ending: str = ""
    # The user asked for this client by name, so its failure is an error.
    named: bool = False

    @property
    def is_error(self) -> bool:
        return self.named and self.status == "fails"

    @property
    def message(self) -> str:
        return f"{self.reason} {self.ending}".strip()

    @property
    def badge(self) -> Badge:
        return _BADGES[self.status]
