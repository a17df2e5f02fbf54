"""Looks at a server's values at a cost that does not grow with their size."""

from collections import deque
from collections.abc import Iterator
from itertools import islice

from inspector.protocol.wire.jsontext import Json, as_list
from inspector.schema.validation import Path, Problem, problems
from inspector.secrets.judging import credentials_in
from inspector.secrets.marks import ANY_MARK

_MOST_VALUES = 2_000
_MOST_CHARACTERS = 200_000


def walk(value: Json) -> Iterator[tuple[Path, Json]]:
    """The value and those in it, shallowest first, up to a limit."""
    waiting: deque[tuple[Path, Json]] = deque([((), value)])
    room = _MOST_VALUES - 1
    while waiting:
        path, held = waiting.popleft()
        yield path, held
        inside = held.items() if isinstance(held, dict) else enumerate(as_list(held))
        for step, item in islice(inside, room):
            waiting.append(((*path, step), item))
            room -= 1


def is_small(value: Json) -> bool:
    found = [each for _, each in walk(value)]
    characters = sum(len(each) for each in found if isinstance(each, str))
    return len(found) < _MOST_VALUES and characters <= _MOST_CHARACTERS


def is_masked(value: Json) -> bool:
    return isinstance(value, str) and ANY_MARK.search(value, 0, _MOST_CHARACTERS) is not None


def misfits(schema: Json, value: Json, with_formats: bool = True) -> list[Problem] | None:
    """None when it cannot be told: either is too large, or the schema is broken or partly hidden."""
    if not (is_small(value) and is_small(schema)):
        return None
    found = problems(schema, value, with_formats)
    if any(problem.unchecked for problem in found):
        return None
    # A hidden value may have fitted, and may be why the object around it does not.
    hidden = [path for path, each in walk(value) if is_masked(each)] if found else []
    around = {path[:length] for path in hidden for length in range(len(path) + 1)}
    return [problem for problem in found if problem.path not in around]


def holds_credential(text: str) -> bool:
    return any(credentials_in(text[:_MOST_CHARACTERS]))
