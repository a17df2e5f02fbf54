"""What changed between two JSON values."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from itertools import zip_longest
from typing import TypeAlias

from inspector.protocol.wire.jsontext import ABSENT, Json, parse, same

Path: TypeAlias = tuple[str | int, ...]


@dataclass(frozen=True)
class Change:
    """One place where two JSON values differ."""

    path: Path
    # ABSENT for a value that was added, or removed.
    before: Json
    after: Json

    @property
    def pointer(self) -> str:
        return pointer_to(self.path)


def pointer_to(path: Path) -> str:
    return "".join("/" + str(step).replace("~", "~0").replace("/", "~1") for step in path)


def covers(pattern: str, pointer: str) -> bool:
    """Says whether a JSON pointer is at or below a pattern, in which `*` stands for any one step."""
    wanted, steps = pattern.split("/"), pointer.split("/")
    return len(wanted) <= len(steps) and all(
        wanted_step in ("*", step) for wanted_step, step in zip(wanted, steps, strict=False)
    )


def changes(
    before: Json, after: Json, equal: Callable[[Json, Json], bool] = same, open_text: bool = False
) -> list[Change]:
    """Returns the places where two JSON values differ.

    Key order does not count, and arrays are compared by position. With `open_text`, strings that hold JSON
    are compared as JSON.
    """
    found: list[Change] = []
    pending: list[tuple[Path, Json, Json, bool]] = [((), before, after, open_text)]
    while pending:
        path, old, new, opening = pending.pop()
        if opening and old != new and all(map(_holds_json, (old, new))):
            old, new, opening = parse(old), parse(new), False
        children: Iterable[tuple[str | int, tuple[Json, Json]]] = ()
        if isinstance(old, dict) and isinstance(new, dict):
            children = ((key, (old.get(key, ABSENT), new.get(key, ABSENT))) for key in {**old, **new})
        elif isinstance(old, list) and isinstance(new, list):
            children = enumerate(zip_longest(old, new, fillvalue=ABSENT))
        elif not equal(old, new):
            found.append(Change(path, old, new))
        pending += reversed([((*path, step), *pair, opening) for step, pair in children])
    return found


def applied(value: Json, change: Change) -> Json:
    """Returns a copy of a value with the change made. A value that lacks the change's path is unchanged."""
    if not change.path:
        return change.after
    step, deeper = change.path[0], Change(change.path[1:], change.before, change.after)
    if isinstance(value, dict) and isinstance(step, str):
        members = value | {step: applied(value.get(step, ABSENT), deeper)}
        return {key: item for key, item in members.items() if item is not ABSENT}
    if isinstance(value, list) and isinstance(step, int):
        item = applied(value[step] if step < len(value) else ABSENT, deeper)
        return [*value[:step], *([] if item is ABSENT else [item]), *value[step + 1 :]]
    return value


def _holds_json(value: Json) -> bool:
    return isinstance(value, str) and value.lstrip()[:1] in "{[" and isinstance(parse(value), dict | list)
