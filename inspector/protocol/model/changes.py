"""What a round did inside the server, as far as the watchers saw it."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from typing import Literal, TypeAlias

# `reader`: the server's read-only tools and resources. `lookup`: one of those, with arguments that a check
# has found. `probe`: what the user named.
WatcherKind: TypeAlias = Literal["reader", "lookup", "probe", "file", "span"]
# Spans also show what is no change: a `read`, an exception that was `raised`, and work that `failed`.
ChangeKind: TypeAlias = Literal["added", "changed", "removed", "read", "raised", "failed"]
NO_CHANGE = ("read", "raised", "failed")


@dataclass(frozen=True)
class DataChange:
    """One thing that a server did to its data, or to another service, during a round."""

    source: WatcherKind
    # What changed, such as a table, a file or a URL. It is the same for the like change to another row.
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
        """Gives all that is known of it, for comparing it with another change."""
        return f"{self.summary} {self.unshown}"

    def is_among(self, patterns: Iterable[str]) -> bool:
        """Whether its target is one of these, in which `*` stands for any text."""
        return any(self.target == pattern or fnmatchcase(self.target, pattern) for pattern in patterns)

    def __str__(self) -> str:
        return f"{self.target}: {self.summary}"


@dataclass(frozen=True)
class Observation:
    """All that the watchers saw in one round."""

    # Those that were looking. Without them, “nothing changed” would say nothing.
    watchers: tuple[WatcherKind, ...]
    seen: tuple[DataChange, ...] = ()
    # What could not be watched, and what would help.
    notes: tuple[str, ...] = ()

    @property
    def changes(self) -> tuple[DataChange, ...]:
        return tuple(change for change in self.seen if change.kind not in NO_CHANGE)

    def hiding(self, hide: Callable[[str], str]) -> "Observation":
        """Gives a copy in which `hide` has been through all the text that came from outside."""
        seen = (
            replace(change, target=hide(change.target), summary=hide(change.summary)) for change in self.seen
        )
        return Observation(self.watchers, tuple(seen), tuple(map(hide, self.notes)))


def observation_json(observed: Observation) -> dict[str, object]:
    """Gives the form that the database and trace files hold."""
    seen = [
        {"source": change.source, "target": change.target, "kind": change.kind, "summary": change.summary}
        | ({} if change.milliseconds is None else {"milliseconds": change.milliseconds})
        for change in observed.seen
    ]
    members = {"watchers": list(observed.watchers), "seen": seen, "notes": list(observed.notes)}
    return {name: value for name, value in members.items() if value or name == "watchers"}
