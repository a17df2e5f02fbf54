"""The form in which a rule is declared."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Generic, TypeAlias, TypeVar

from inspector.model import Finding, Severity

Subject = TypeVar("Subject")

_SPECIFICATION = "https://modelcontextprotocol.io/specification/2026-07-28/"


@dataclass(frozen=True)
class Breach:
    """One place where a rule is broken."""

    message: str
    pointer: str = ""


Check: TypeAlias = Callable[[Subject], Iterable[Breach]]


@dataclass(frozen=True)
class Rule(Generic[Subject]):
    # Scripts depend on it, so it never changes.
    name: str
    severity: Severity
    remedy: str
    clause: str
    check: Check[Subject]

    def findings(self, subject: Subject, round_id: str = "") -> Iterator[Finding]:
        for breach in self.check(subject):
            yield Finding(
                self.name, self.severity, breach.message, self.remedy, self.clause, breach.pointer, round_id
            )


def rule(
    name: str, severity: Severity, *, remedy: str, clause: str
) -> Callable[[Check[Subject]], Rule[Subject]]:
    """Makes a rule of a check. `clause` is a page of the specification, with its anchor."""
    return lambda check: Rule(name, severity, remedy, _SPECIFICATION + clause, check)
