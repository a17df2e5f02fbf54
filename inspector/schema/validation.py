"""Checks a value against a schema that may be broken or hostile."""

import re
import time
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from dataclasses import dataclass
from datetime import date, datetime
from functools import cache
from typing import Any

from inspector.protocol.wire.jsontext import Json, JsonObject, as_list, as_object, as_text, dump, is_number

# The formats that are checked, and a sentence for each keyword that a value can break.

_DATE = r"\d{4}-\d\d-\d\d"
_DATE_TIME = _DATE + r"T\d\d:\d\d:\d\d(\.\d+)?(Z|[+-]\d\d:\d\d)"

# Each format has an example and a test, which may also refuse by raising ValueError.
FORMATS: dict[str, tuple[str, Callable[[str], object]]] = {
    "email": ("ada@example.com", re.compile(r"[^@\s]+@[^@\s]+").fullmatch),
    "uri": ("https://example.com/", re.compile(r"[A-Za-z][A-Za-z0-9+.-]*:\S*").fullmatch),
    "date": ("2026-01-31", lambda text: re.fullmatch(_DATE, text) and date.fromisoformat(text)),
    "date-time": (
        "2026-01-31T09:30:00Z",
        lambda text: re.fullmatch(_DATE_TIME, text.upper()) and datetime.fromisoformat(text.upper()),
    ),
}

_TYPES = {
    "string": "a string",
    "number": "a number",
    "integer": "a whole number",
    "boolean": "true or false",
    "array": "an array",
    "object": "an object",
}
_RANGES = (
    ("minimum", "maximum", ""),
    ("minLength", "maxLength", " characters"),
    ("minItems", "maxItems", " items"),
)
_SENTENCES = {
    "const": "Must be {}.",
    "minimum": "Must be at least {}.",
    "maximum": "Must be at most {}.",
    "exclusiveMinimum": "Must be more than {}.",
    "exclusiveMaximum": "Must be less than {}.",
    "multipleOf": "Must be a multiple of {}.",
    "minLength": "Must have at least {} character{s}.",
    "maxLength": "Must have at most {} character{s}.",
    "minItems": "Must have at least {} item{s}.",
    "maxItems": "Must have at most {} item{s}.",
    "minProperties": "Must have at least {} key{s}.",
    "maxProperties": "Must have at most {} key{s}.",
    "uniqueItems": "Must not repeat an item.",
    "additionalProperties": "The schema does not allow this key.",
    "anyOf": "Must match one of the schema's alternatives.",
    "oneOf": "Must match exactly one of the schema's alternatives.",
}


def sentence(keyword: str | None, setting: Json) -> str:
    """Says in a sentence what a keyword demands, for a value that broke it."""
    match keyword:
        case None:
            return "The schema allows no value here."
        case "type":
            names = map(as_text, as_list(setting) or [setting])
            return f"Must be {' or '.join(_TYPES.get(name, name) for name in names)}."
        case "enum":
            return f"Must be one of {_short(', '.join(map(dump, as_list(setting))))}."
        case "pattern":
            return f"Must match the pattern {_short(setting)}."
        case "format":
            return f"Must be a valid {setting}, such as {FORMATS[setting][0]}."
        case _ if keyword in _SENTENCES:
            return _SENTENCES[keyword].format(_short(dump(setting)), s="" if setting == 1 else "s")
        case _:
            return f"Breaks the schema's “{keyword}” rule."


def _short(text: str) -> str:
    return text if len(text) <= 120 else text[:120] + "…"


def limits(keywords: JsonObject) -> list[str]:
    """Returns a schema's format and bounds in a few words each, such as “at least 3 characters”."""
    found = [as_text(keywords.get("format"))]
    for least, most, unit in _RANGES:
        low, high = (dump(keywords[name]) if is_number(keywords.get(name)) else "" for name in (least, most))
        if low or high:
            span = f"{low} to {high}" if low and high else f"at least {low}" if low else f"at most {high}"
            found.append(span + (unit.removesuffix("s") if (high or low) == "1" else unit))
    return [limit for limit in found if limit]


# jsonschema, with every keyword on a budget and every pattern on a timeout.

STEPS = 50_000
SECONDS = 2.0
_PATTERN_SECONDS = 0.1

_LONGEST_PATTERN = 20_000
_MOST_UNROLLED = 100_000
# Verbose mode, comments and nested sets.
_NOT_ECMASCRIPT = re.compile(r"\(\?(?:#|[\w-]{0,20}[xV][\w-]{0,20}[:)])|\[:\^?\w+:\]")
_TOKEN = re.compile(r"\\.|\[\^?\]?(?:\\.|[^\]\\])*+\]?|\{(\d+)(?:,\d*)?\}|.", re.DOTALL)

Keyword = Callable[[Any, Json, Json, Json], Any]


class _UncheckableError(Exception):
    """A schema cannot be applied. It holds the reason, as the end of a sentence."""


@dataclass
class _Budget:
    schema: Json
    steps: int
    deadline: float


# Making a validator class takes milliseconds, so each is made once, and finds its run's budget here.
_budget: ContextVar[_Budget] = ContextVar("budget")


def _validator_for(schema: Json, with_formats: bool = True) -> Any:
    """Returns a validator and starts its budget of steps and time, so use it at once."""
    from jsonschema import Draft202012Validator, validators
    from referencing import Registry

    dialect = as_text(as_object(schema).get("$schema"))
    unknown: Any = None
    base: Any = validators.validator_for({"$schema": dialect}, unknown) if dialect else Draft202012Validator
    if base is unknown:
        raise _UncheckableError(f"its dialect {dialect[:100]} is not known")
    kind, formats = _metered_class(base), _formats() if with_formats else None
    _budget.set(_Budget(schema, STEPS, time.monotonic() + SECONDS))
    # An empty registry retrieves nothing.
    return kind(schema, registry=Registry(), format_checker=formats)


@cache
def _metered_class(base: Any) -> Any:
    """Returns a validator class in which every keyword spends from the budget."""
    from jsonschema import validators

    keywords = base.VALIDATORS | {
        "pattern": _pattern,
        "patternProperties": _pattern_properties,
        "additionalProperties": _additional_properties,
        "multipleOf": _multiple_of,
    }
    extend: Any = validators.extend
    kind = extend(base, {name: _metered(name, keyword) for name, keyword in keywords.items()})
    evolve = kind.evolve

    # A subschema that names its dialect would be handed to a stock validator, which has no budget.
    def keep_dialect(validator: Any, **changes: Any) -> Any:
        schema = changes.get("schema", validator.schema)
        if isinstance(schema, dict) and "$schema" in schema:
            changes["schema"] = {key: item for key, item in schema.items() if key != "$schema"}
        return evolve(validator, **changes)

    kind.evolve = keep_dialect
    return kind


@cache
def _formats() -> Any:
    from jsonschema import FormatChecker

    formats = FormatChecker(())
    for name, (_, accepts) in FORMATS.items():
        formats.checks(name, ValueError)(_on_text(accepts))
    return formats


def _spend(steps: int = 1) -> None:
    budget = _budget.get()
    budget.steps -= steps
    if budget.steps < 0 or time.monotonic() > budget.deadline:
        raise _UncheckableError("the schema takes too much work")


def _metered(name: str, keyword: Keyword) -> Keyword:
    def run(validator: Any, setting: Json, value: Json, schema: Json) -> Iterator[Any]:
        # uniqueItems compares every pair.
        _spend(1 + len(as_list(value)) ** 2 // 50 if name == "uniqueItems" else 1)
        # jsonschema matches these patterns with no timeout.
        if name == "unevaluatedProperties" and '"patternProperties"' in dump(_budget.get().schema):
            raise _UncheckableError("the schema mixes unevaluatedProperties with patternProperties")
        for error in keyword(validator, setting, value, schema) or ():
            # It quotes the value and the setting in full, and a union keeps those of every alternative.
            error.message, error.args = "", ()
            _spend()
            yield error

    return run


def _matches(pattern: str, text: str) -> bool:
    import regex

    _spend()
    if _is_slow_to_compile(pattern):
        raise TimeoutError
    return bool(regex.search(pattern, text, timeout=_PATTERN_SECONDS))


def _is_slow_to_compile(pattern: str) -> bool:
    """Says whether compiling a pattern may take too long, and errs on the side of yes.

    The timeout does not cover compiling, which unrolls repeats.
    """
    if len(pattern) > _LONGEST_PATTERN:
        return True
    if _NOT_ECMASCRIPT.search(pattern):
        # These may hide what is repeated, and how often.
        return "{" in pattern or 2 ** pattern.count("+") > _MOST_UNROLLED
    # The unrolled size of each group that is open, and of what a repeat would apply to.
    sizes, last = [0], 1
    for token in _TOKEN.finditer(pattern):
        if token[0] == "(":
            sizes.append(0)
        elif token[0] == ")" and len(sizes) > 1:
            size = sizes.pop()
            sizes[-1], last = sizes[-1] + size, max(size, 1)
        elif token[0] == "+" or token[1]:
            more = last * int((token[1] or "1")[:9])
            sizes[-1], last = sizes[-1] + more, last + more
        else:
            sizes[-1], last = sizes[-1] + 1, 1
        if sizes[-1] > _MOST_UNROLLED:
            return True
    return False


def _pattern(_validator: Any, pattern: Json, value: Json, _schema: Json) -> Iterator[Any]:
    from jsonschema import ValidationError

    if isinstance(value, str) and not _matches(pattern, value):
        yield ValidationError("pattern")


def _pattern_properties(validator: Any, patterns: Json, value: Json, _schema: Json) -> Iterator[Any]:
    for pattern, schema in patterns.items():
        for key, item in as_object(value).items():
            if _matches(pattern, key):
                yield from validator.descend(item, schema, path=key, schema_path=pattern)


def _additional_properties(validator: Any, extra: Json, value: Json, schema: Json) -> Iterator[Any]:
    from jsonschema import ValidationError

    patterns = schema.get("patternProperties", {})
    for key, item in as_object(value).items():
        if key in schema.get("properties", {}) or any(_matches(pattern, key) for pattern in patterns):
            continue
        if extra is False:
            yield ValidationError("additionalProperties", path=[key])
        else:
            yield from validator.descend(item, extra, path=key)


def _multiple_of(validator: Any, step: Json, value: Json, _schema: Json) -> Iterator[Any]:
    """Checks `multipleOf` in decimal, because in binary 0.07 is no multiple of 0.01."""
    from decimal import Context, Decimal

    from jsonschema import ValidationError

    if validator.is_type(value, "number") and Context(prec=1000).remainder(
        Decimal(dump(value)), Decimal(dump(step))
    ):
        yield ValidationError("multipleOf")


def _on_text(accepts: Callable[[str], object]) -> Callable[[object], bool]:
    return lambda value: not isinstance(value, str) or bool(accepts(value))


# The problems of a value.

_MOST_PROBLEMS = 100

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
        """Returns the same problem, with these steps put before its path."""
        return Problem((*path, *self.path), self.message, self.unchecked)


def problems(schema: Json, value: Json, with_formats: bool = True, root: Json = None) -> list[Problem]:
    """Returns the ways in which a value does not fit a schema.

    `root` is the document in which the schema's references resolve, if it is part of one.
    """
    if not isinstance(schema, dict | bool):
        return [Problem((), "Not checked: the schema is not an object.", unchecked=True)]
    found: dict[Problem, None] = {}
    try:
        validator = _validator_for(schema if root is None else root, with_formats)
        for error in (validator if root is None else validator.evolve(schema=schema)).iter_errors(value):
            found.update(dict.fromkeys(_explain(error)))
            if len(found) >= _MOST_PROBLEMS:
                break
    except Exception as error:  # A broken schema can make jsonschema raise anything.
        found[Problem((), f"Not fully checked: {_reason(error)}.", unchecked=True)] = None
    return list(found)


def _reason(error: Exception) -> str:
    """Says why validation raised, as the end of a sentence."""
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
    """Turns one error of jsonschema into problems in plain words."""
    path = tuple(error.absolute_path)
    if error.validator == "required" and isinstance(error.validator_value, list):
        missing = (name for name in error.validator_value if name not in error.instance)
        yield from (Problem((*path, name), "A value is required.") for name in missing)
    elif branch := _intended_branch(error):
        for inner in branch:
            yield from _explain(inner)
    else:
        yield Problem(path, sentence(error.validator, error.validator_value))


def _intended_branch(error: Any) -> list[Any]:
    """Returns the errors of the one alternative of a union that the value's type and constants fit."""
    branches: dict[int, list[Any]] = {}
    for inner in error.context:
        position = inner.relative_schema_path[0] if inner.relative_schema_path else -1
        branches.setdefault(position, []).append(inner)
    plausible = [
        errors
        for errors in branches.values()
        if not any(
            fault.validator == "const" or (fault.validator == "type" and not fault.path) for fault in errors
        )
    ]
    return plausible[0] if len(plausible) == 1 else []
