"""Checks a value against a schema that may be broken or hostile."""

import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from inspector.schema.wording import FORMATS, sentence
from inspector.wire.jsontext import Json, as_list, as_object, as_text, dump

STEPS = 50_000
SECONDS = 2.0
PATTERN_SECONDS = 0.1
MOST_PROBLEMS = 100

Path = tuple[str | int, ...]
Keyword = Callable[[Any, Json, Json, Json], Any]


@dataclass(frozen=True)
class Problem:
    path: Path
    message: str
    # The schema is at fault, not the value, so this does not block sending.
    unchecked: bool = False

    def __str__(self) -> str:
        return f"{'.'.join(map(str, self.path))}: {self.message}" if self.path else self.message

    def under(self, *path: str | int) -> "Problem":
        return Problem((*path, *self.path), self.message, self.unchecked)


class _UncheckableError(Exception):
    """Holds the reason, as the end of a sentence."""


def problems(schema: Json, value: Json) -> list[Problem]:
    if not isinstance(schema, dict | bool):
        return [Problem((), "Not checked: the schema is not an object.", unchecked=True)]
    found: dict[Problem, None] = {}
    try:
        for error in _Check(schema).validator().iter_errors(value):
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
        (_UncheckableError, str(error)),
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
            each.validator == "const" or (each.validator == "type" and not each.path) for each in errors
        )
    ]
    return plausible[0] if len(plausible) == 1 else []


class _Check:
    """One run of jsonschema, with every keyword on a budget and every pattern on a timeout."""

    def __init__(self, schema: Json) -> None:
        self.schema = schema
        self.steps = STEPS
        self.deadline = 0.0

    def validator(self) -> Any:
        from jsonschema import Draft202012Validator, FormatChecker, validators
        from referencing import Registry

        dialect = {"$schema": as_text(as_object(self.schema).get("$schema"))}
        unknown: Any = None
        base: Any = validators.validator_for(dialect, unknown) if dialect["$schema"] else Draft202012Validator
        if base is unknown:
            raise _UncheckableError(f"its dialect {dialect['$schema'][:100]} is not known")
        keywords = base.VALIDATORS | {
            "pattern": self._pattern,
            "patternProperties": self._pattern_properties,
            "additionalProperties": self._additional_properties,
            "multipleOf": _multiple_of,
        }
        extend: Any = validators.extend
        kind = extend(base, {name: self._metered(name, keyword) for name, keyword in keywords.items()})
        evolve = kind.evolve

        # A subschema that names its dialect would be handed to a stock validator, which has no budget.
        def keep_dialect(validator: Any, **changes: Any) -> Any:
            schema = changes.get("schema", validator.schema)
            if isinstance(schema, dict) and "$schema" in schema:
                changes["schema"] = {key: item for key, item in schema.items() if key != "$schema"}
            return evolve(validator, **changes)

        kind.evolve = keep_dialect
        formats = FormatChecker(())
        for name, (_, accepts) in FORMATS.items():
            formats.checks(name, ValueError)(_on_text(accepts))
        self.deadline = time.monotonic() + SECONDS
        # An empty registry retrieves nothing.
        return kind(self.schema, registry=Registry(), format_checker=formats)

    def _spend(self, steps: int = 1) -> None:
        self.steps -= steps
        if self.steps < 0 or time.monotonic() > self.deadline:
            raise _UncheckableError("the schema takes too much work")

    def _metered(self, name: str, keyword: Keyword) -> Keyword:
        def run(validator: Any, setting: Json, value: Json, schema: Json) -> Any:
            # uniqueItems compares every pair.
            self._spend(1 + len(as_list(value)) ** 2 // 50 if name == "uniqueItems" else 1)
            # jsonschema matches these patterns itself, with no timeout.
            if name == "unevaluatedProperties" and '"patternProperties"' in dump(self.schema):
                raise _UncheckableError("the schema mixes unevaluatedProperties with patternProperties")
            return keyword(validator, setting, value, schema)

        return run

    def _matches(self, pattern: str, text: str) -> bool:
        import regex

        self._spend()
        # Compiling unrolls counted repeats, and the timeout does not cover it.
        unrolled = 1
        for group, count in regex.findall(r"([)}]?)\{(\d+)", pattern):
            unrolled = unrolled * max(int(count), 1) if group else unrolled + int(count)
        if unrolled > 100_000:
            raise TimeoutError
        return bool(regex.search(pattern, text, timeout=PATTERN_SECONDS))

    def _pattern(self, _validator: Any, pattern: Json, value: Json, _schema: Json) -> Iterator[Any]:
        from jsonschema import ValidationError

        if isinstance(value, str) and not self._matches(pattern, value):
            yield ValidationError("pattern")

    def _pattern_properties(
        self, validator: Any, patterns: Json, value: Json, _schema: Json
    ) -> Iterator[Any]:
        for pattern, schema in patterns.items():
            for key, item in as_object(value).items():
                if self._matches(pattern, key):
                    yield from validator.descend(item, schema, path=key, schema_path=pattern)

    def _additional_properties(self, validator: Any, extra: Json, value: Json, schema: Json) -> Iterator[Any]:
        from jsonschema import ValidationError

        patterns = schema.get("patternProperties", {})
        for key, item in as_object(value).items():
            if key in schema.get("properties", {}) or any(self._matches(each, key) for each in patterns):
                continue
            if extra is False:
                yield ValidationError("additionalProperties", path=[key])
            else:
                yield from validator.descend(item, extra, path=key)


def _multiple_of(validator: Any, step: Json, value: Json, _schema: Json) -> Iterator[Any]:
    """In decimal, because in binary 0.07 is no multiple of 0.01."""
    from decimal import Context, Decimal

    from jsonschema import ValidationError

    if validator.is_type(value, "number") and Context(prec=1000).remainder(
        Decimal(dump(value)), Decimal(dump(step))
    ):
        yield ValidationError("multipleOf")


def _on_text(accepts: Callable[[str], object]) -> Callable[[object], bool]:
    return lambda value: not isinstance(value, str) or bool(accepts(value))
