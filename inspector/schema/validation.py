"""Checks a value against a schema that may be broken or hostile."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from inspector.protocol.wire.jsontext import Json, dump
from inspector.schema.budget import UncheckableError, validator_for
from inspector.schema.wording import sentence

MOST_PROBLEMS = 100

Path = tuple[str | int, ...]


@dataclass(frozen=True)
class Problem:
    """One way in which a value does not fit its schema, and where."""

    path: Path
    message: str
    # The schema is at fault, not the value, so this does not block sending.
    unchecked: bool = False

    def __str__(self) -> str:
        return f"{'.'.join(map(str, self.path))}: {self.message}" if self.path else self.message

    def under(self, *path: str | int) -> "Problem":
        return Problem((*path, *self.path), self.message, self.unchecked)


def problems(schema: Json, value: Json, with_formats: bool = True, root: Json = None) -> list[Problem]:
    """`root` is the document in which the schema's references resolve, if it is part of one."""
    if not isinstance(schema, dict | bool):
        return [Problem((), "Not checked: the schema is not an object.", unchecked=True)]
    found: dict[Problem, None] = {}
    try:
        validator = validator_for(schema if root is None else root, with_formats)
        for error in (validator if root is None else validator.evolve(schema=schema)).iter_errors(value):
            found.update(dict.fromkeys(_explain(error)))
            if len(found) >= MOST_PROBLEMS:
                break
    except Exception as error:  # A broken schema can make jsonschema raise anything.
        found[Problem((), f"Not fully checked: {_reason(error)}.", unchecked=True)] = None
    return list(found)


def _reason(error: Exception) -> str:
    import regex
    from referencing.exceptions import Unresolvable

    if isinstance(error, Unresolvable):
        return f"the schema refers to {dump(error.ref)}, which it does not contain"
    reasons = (
        (UncheckableError, str(error)),
        (RecursionError, "the schema's references loop"),
        (TimeoutError, "a pattern in the schema is too slow"),
        (regex.error, "a pattern in the schema is not a regular expression"),
    )
    return next((text for kind, text in reasons if isinstance(error, kind)), "the schema is not valid")


def _explain(error: Any) -> Iterator[Problem]:
    path = tuple(error.absolute_path)
    if error.validator == "required" and isinstance(error.validator_value, list):
        missing = (name for name in error.validator_value if name not in error.instance)
        yield from (Problem((*path, name), "A value is required.") for name in missing)
    elif branch := _meant_branch(error):
        for inner in branch:
            yield from _explain(inner)
    else:
        yield Problem(path, sentence(error.validator, error.validator_value))


def _meant_branch(error: Any) -> list[Any]:
    """The errors of the one alternative of a union that the value's type and constants point at."""
    branches: dict[int, list[Any]] = {}
    for inner in error.context:
        branches.setdefault(inner.relative_schema_path[0] if inner.relative_schema_path else -1, []).append(
            inner
        )
    plausible = [
        errors
        for errors in branches.values()
        if not any(
            fault.validator == "const" or (fault.validator == "type" and not fault.path) for fault in errors
        )
    ]
    return plausible[0] if len(plausible) == 1 else []
