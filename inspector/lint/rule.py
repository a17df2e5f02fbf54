"""The types with which rules are declared."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Generic, TypeAlias, TypeVar

from inspector.protocol.model import Finding, Severity

Subject = TypeVar("Subject")

_SPECIFICATION = "https://modelcontextprotocol.io/specification/2026-07-28/"
SERVER_REQUIREMENTS = "basic/patterns/mrtr#server-requirements-basic-workflow"
# The limit for one rule in one round or connection. More would only bury the other findings.
MOST_FINDINGS = 10


@dataclass(frozen=True)
class Breach:
    """One place where a rule is broken."""

    message: str
    pointer: str = ""


Check: TypeAlias = Callable[[Subject], Iterable[Breach]]


@dataclass(frozen=True)
class Rule:
    """A requirement that a server or a client can break, with what to do about it."""

    # Users' scripts depend on the name, so it never changes.
    name: str
    severity: Severity
    # What is wrong, for the list of rules.
    about: str
    remedy: str
    # A page of the specification, with its anchor; for an extension, the whole link.
    clause: str
    # For a report: a heading, and why the fault matters.
    heading: str = field(default="", kw_only=True)
    why: str = field(default="", kw_only=True)

    @property
    def title(self) -> str:
        return self.heading or self.about.rstrip(".")

    @property
    def link(self) -> str:
        return self.clause if self.clause.startswith("https://") else _SPECIFICATION + self.clause

    def finding(self, breach: Breach, round_id: str = "") -> Finding:
        return Finding(
            self.name, self.severity, breach.message, self.remedy, self.link, breach.pointer, round_id
        )


@dataclass(frozen=True)
class Lint(Rule, Generic[Subject]):
    """A rule that a recording alone can show to be broken."""

    check: Check[Subject]

    def findings(self, subject: Subject, round_id: str = "") -> list[Finding]:
        found = []
        for breach in self.check(subject):
            found.append(self.finding(breach, round_id))
            if len(found) == MOST_FINDINGS:
                break
        return found


class Rules(list[Lint[Subject]]):
    """The rules of one module, in the order in which they are declared."""

    def add(
        self, name: str, severity: Severity, *, about: str, remedy: str, clause: str
    ) -> Callable[[Check[Subject]], Lint[Subject]]:
        """Returns a decorator that makes a rule of a function that yields breaches, and adds it here."""

        def declare(check: Check[Subject]) -> Lint[Subject]:
            self.append(Lint(name, severity, about, remedy, clause, check))
            return self[-1]

        return declare
