"""What a subscription reports: a resource as it is now, or how a list has changed."""

from dataclasses import dataclass
from datetime import datetime

from inspector.protocol.catalog import LISTINGS, Catalog
from inspector.protocol.reading import Outcome
from inspector.protocol.summary import result_text
from inspector.protocol.wire.jsontext import JsonObject, as_list, as_object, as_text, same

LISTS = tuple(dict.fromkeys(listing.capability for listing in LISTINGS))
RESOURCE = "resource"


@dataclass(frozen=True)
class Update:
    """One change that a server announced, with what reading the resource or the list again gave."""

    # `resource`, or the name of a list.
    kind: str
    at: datetime
    uri: str = ""
    contents: tuple[JsonObject, ...] = ()
    added: tuple[str, ...] = ()
    removed: tuple[str, ...] = ()
    changed: tuple[str, ...] = ()
    # Why it could not be read.
    problem: str = ""

    @property
    def text(self) -> str:
        """The resource's text, or the list's changes in words."""
        if self.problem or self.kind == RESOURCE:
            return self.problem or result_text({"contents": list(self.contents)})
        parts = {"added": self.added, "removed": self.removed, "changed": self.changed}
        said = (f"{word} {', '.join(names)}" for word, names in parts.items() if names)
        return "; ".join(said) or "announced, but the list is the same"


def resource_update(uri: str, at: datetime, got: Outcome) -> Update:
    """Returns the update for a resource that was read again after the server announced a change."""
    if got.status == "complete":
        return Update(RESOURCE, at, uri, tuple(map(as_object, as_list(got.result.get("contents")))))
    reason = (
        "It asks for input, so call it." if got.waiting else as_text(got.error.get("message")) or got.problem
    )
    return Update(RESOURCE, at, uri, problem=f"It could not be read. {reason}")


def definitions(offered: Catalog, name: str) -> dict[str, JsonObject]:
    """Returns the definitions in one of the server's lists, by the entry's name."""
    kinds = [listing.kind for listing in LISTINGS if listing.capability == name]
    return {entry.name: entry.definition for entry in offered.entries if entry.kind in kinds}


def list_update(name: str, at: datetime, old: dict[str, JsonObject], offered: Catalog) -> Update:
    """Returns the update that says how a list now differs from its `old` definitions."""
    for problem in offered.problems:
        if problem.kind in ("failed", "limit") and problem.method.startswith(f"{name}/"):
            return Update(name, at, problem=problem.sentence)
    new = definitions(offered, name)
    return Update(
        name,
        at,
        added=tuple(entry for entry in new if entry not in old),
        removed=tuple(entry for entry in old if entry not in new),
        changed=tuple(entry for entry in new if entry in old and not same(old[entry], new[entry])),
    )
