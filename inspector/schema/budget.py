"""jsonschema, with every keyword on a budget and every pattern on a timeout."""

import re
import time
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from dataclasses import dataclass
from functools import cache
from typing import Any

from inspector.protocol.wire.jsontext import Json, as_list, as_object, as_text, dump
from inspector.schema.wording import FORMATS

STEPS = 50_000
SECONDS = 2.0
PATTERN_SECONDS = 0.1

_LONGEST_PATTERN = 20_000
_MOST_UNROLLED = 100_000
# Verbose mode, comments and nested sets.
_NOT_ECMASCRIPT = re.compile(r"\(\?(?:#|[\w-]{0,20}[xV][\w-]{0,20}[:)])|\[:\^?\w+:\]")
_TOKEN = re.compile(r"\\.|\[\^?\]?(?:\\.|[^\]\\])*+\]?|\{(\d+)(?:,\d*)?\}|.", re.DOTALL)

Keyword = Callable[[Any, Json, Json, Json], Any]


class UncheckableError(Exception):
    """A schema cannot be applied. It holds the reason, as the end of a sentence."""


@dataclass
class _Budget:
    schema: Json
    steps: int
    deadline: float


# Making a validator class takes milliseconds, so each is made once, and finds its run's budget here.
_budget: ContextVar[_Budget] = ContextVar("budget")


def validator_for(schema: Json, with_formats: bool = True) -> Any:
    """Use it at once: it spends the budget that this call starts."""
    from jsonschema import Draft202012Validator, validators
    from referencing import Registry

    dialect = as_text(as_object(schema).get("$schema"))
    unknown: Any = None
    base: Any = validators.validator_for({"$schema": dialect}, unknown) if dialect else Draft202012Validator
    if base is unknown:
        raise UncheckableError(f"its dialect {dialect[:100]} is not known")
    kind, formats = _metered_class(base), _formats() if with_formats else None
    _budget.set(_Budget(schema, STEPS, time.monotonic() + SECONDS))
    # An empty registry retrieves nothing.
    return kind(schema, registry=Registry(), format_checker=formats)


@cache
def _metered_class(base: Any) -> Any:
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
        raise UncheckableError("the schema takes too much work")


def _metered(name: str, keyword: Keyword) -> Keyword:
    def run(validator: Any, setting: Json, value: Json, schema: Json) -> Iterator[Any]:
        # uniqueItems compares every pair.
        _spend(1 + len(as_list(value)) ** 2 // 50 if name == "uniqueItems" else 1)
        # jsonschema matches these patterns with no timeout.
        if name == "unevaluatedProperties" and '"patternProperties"' in dump(_budget.get().schema):
            raise UncheckableError("the schema mixes unevaluatedProperties with patternProperties")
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
    return bool(regex.search(pattern, text, timeout=PATTERN_SECONDS))


def _is_slow_to_compile(pattern: str) -> bool:
    """The timeout does not cover compiling, which unrolls repeats. This errs on the side of yes."""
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
        if key in schema.get("properties", {}) or any(_matches(each, key) for each in patterns):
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
