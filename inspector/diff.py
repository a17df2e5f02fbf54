"""What changed between two JSON values."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import zip_longest

from inspector.wire.jsontext import ABSENT, Json, same


@dataclass(frozen=True)
class Change:
    pointer: str
    # ABSENT for a value that was added, or removed.
    before: Json
    after: Json


def changes(before: Json, after: Json) -> list[Change]:
    """Key order does not count. Arrays are compared by position."""
    found: list[Change] = []
    _compare(before, after, [], found)
    return found


def _compare(before: Json, after: Json, path: list[str | int], found: list[Change]) -> None:
    children: Iterable[tuple[str | int, tuple[Json, Json]]] = ()
    if isinstance(before, dict) and isinstance(after, dict):
        children = ((key, (before.get(key, ABSENT), after.get(key, ABSENT))) for key in {**before, **after})
    elif isinstance(before, list) and isinstance(after, list):
        children = enumerate(zip_longest(before, after, fillvalue=ABSENT))
    elif not same(before, after):
        pointer = "".join("/" + str(step).replace("~", "~0").replace("/", "~1") for step in path)
        found.append(Change(pointer, before, after))
    for step, (old, new) in children:
        path.append(step)
        _compare(old, new, path, found)
        path.pop()
