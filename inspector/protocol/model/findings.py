"""What lint and Check report."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Literal, TypeAlias

Severity: TypeAlias = Literal["error", "warning", "info"]


@dataclass(frozen=True)
class Finding:
    """Something a server did that breaks the specification or is likely a mistake."""

    rule: str
    severity: Severity
    message: str
    remedy: str
    # A link to the clause of the specification.
    clause: str
    # A JSON pointer into the server's message.
    pointer: str = ""
    round_id: str = ""


@dataclass(frozen=True)
class RecordedFault:
    """A bug that a check found, kept with the runs that show it. A replay looks for it again."""

    id: str
    finding: Finding
    title: str
    why: str
    try_name: str
    # The ids of the last rounds of the calls that show the bug. The first is of the call that has it.
    leaves: tuple[str, ...]
    # Those calls' rounds in words, in the order in which they were sent.
    story: tuple[str, ...] = ()
    # The last round of the good run, whose answers are the usual ones.
    good_run: str = ""
    # The last rounds of other runs that show it too. They are never replayed as if they were right.
    repeats: tuple[str, ...] = ()
    # Where the value of each argument came from, and the names of those that the user gave.
    origins: tuple[str, ...] = ()
    given: tuple[str, ...] = ()
    # The other tools needed to show the bug: those that make its data, or that run between its rounds.
    helpers: tuple[str, ...] = ()
    # The ids of the tool's other bugs of the same rule, which must not be mistaken for this one.
    siblings: tuple[str, ...] = ()
    # The seed of the search through valid values, if it took that search to get there.
    seed: int | None = None

    def hiding(self, hide: Callable[[str], str]) -> "RecordedFault":
        """Returns a copy with `hide` applied to all the text that quotes a server or a user."""
        return replace(
            self,
            finding=replace(self.finding, message=hide(self.finding.message)),
            title=hide(self.title),
            story=tuple(map(hide, self.story)),
            origins=tuple(map(hide, self.origins)),
        )
