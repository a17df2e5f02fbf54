"""What a round did inside the server, as far as the watchers saw it."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from typing import Literal, TypeAlias

# `reader`: the server's read-only tools and resources. `lookup`: one of those, with arguments that a check
# has found. `probe`: a tool, resource or command that the user named.
WatcherKind: TypeAlias = Literal["reader", "lookup", "probe", "file", "span"]
# Spans also show what is no change: a `read`, an exception that was `raised`, and work that `failed`.
ChangeKind: TypeAlias = Literal["added", "changed", "removed", "read", "raised", "failed"]
NO_CHANGE = ("read", "raised", "failed")


@dataclass(frozen=True)
class DataChange:
    """One thing that a server did to its data, or to another service, during a round."""

    source: WatcherKind
    # What changed, such as a table, a file or a URL. Changes to two rows of one table have the same target.
    target: str
    summary: str
    kind: ChangeKind = "changed"
    # How long after the round began it happened, where that is known.
    milliseconds: float | None = None
    # Digests of the row or value before and after. They show when a later round takes this change back.
    # They are never stored, as a short secret could be guessed from its digest.
    before: str = field(default="", compare=False)
    after: str = field(default="", compare=False)
    # The text that a file has gained. It tells a log line from work, and is neither shown nor stored.
    unshown: str = field(default="", compare=False, repr=False)

    @property
    def details(self) -> str:
        """The summary and the unshown text, for comparing this change with another."""
        return f"{self.summary} {self.unshown}"

    def is_among(self, patterns: Iterable[str]) -> bool:
        """Says whether the target matches one of the patterns, in which `*` stands for any text."""
        return any(self.target == pattern or fnmatchcase(self.target, pattern) for pattern in patterns)

    def __str__(self) -> str:
        return f"{self.target}: {self.summary}"


@dataclass(frozen=True)
class Observation:
    """All that the watchers saw in one round."""

    # The watchers that were active. With none, an empty `seen` does not mean that nothing changed.
    watchers: tuple[WatcherKind, ...]
    seen: tuple[DataChange, ...] = ()
    # What could not be watched, and what would help.
    notes: tuple[str, ...] = ()

    @property
    def changes(self) -> tuple[DataChange, ...]:
        return tuple(change for change in self.seen if change.kind not in NO_CHANGE)

    def hiding(self, hide: Callable[[str], str]) -> "Observation":
        """Returns a copy with `hide` applied to all the text that came from outside."""
        seen = (
            replace(change, target=hide(change.target), summary=hide(change.summary)) for change in self.seen
        )
        return Observation(self.watchers, tuple(seen), tuple(map(hide, self.notes)))


def observation_json(observed: Observation) -> dict[str, object]:
    """Returns an observation as the database and trace files hold it."""
    seen = [
        {"source": change.source, "target": change.target, "kind": change.kind, "summary": change.summary}
        | ({} if change.milliseconds is None else {"milliseconds": change.milliseconds})
        for change in observed.seen
    ]
    members = {"watchers": list(observed.watchers), "seen": seen, "notes": list(observed.notes)}
    return {name: value for name, value in members.items() if value or name == "watchers"}
