"""Checks that a schema is valid in its dialect. It avoids jsonschema, which is slow to import."""

import re
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Literal

from inspector.protocol.wire.jsontext import ABSENT, Json, JsonObject, as_list, as_object, as_text, is_number
from inspector.schema.shapes import referred_to
from inspector.schema.validation import Path

_MOST_SUBSCHEMAS = 2_000
_DIALECT = re.compile(r"https?://json-schema\.org/(?:draft/(2020-12|2019-09)|draft-0[467])/schema#?")
_TYPES = ("string", "number", "integer", "boolean", "null", "array", "object")

# The keywords that hold one schema, an array of them, and a map of them.
_ONE = ("items", "additionalProperties", "contains", "propertyNames", "not", "if", "then", "else")
_ARRAYS = ("allOf", "anyOf", "oneOf", "prefixItems")
_MAPS = ("properties", "patternProperties", "$defs", "definitions", "dependentSchemas")


@dataclass(frozen=True)
class Defect:
    """A place where a schema cannot be used. `problem` is the end of a sentence about that place."""

    kind: Literal["invalid", "dangling", "external"]
    path: Path
    problem: str


def _is_names(value: Json) -> bool:
    names = as_list(value)
    return (
        isinstance(value, list) and all(isinstance(n, str) for n in names) and len(set(names)) == len(names)
    )


def _is_type(value: Json) -> bool:
    return value in _TYPES or (_is_names(value) and bool(value) and all(name in _TYPES for name in value))


_WANTED: dict[str, tuple[str, Callable[[Json], bool]]] = {
    keyword: (words, test)
    for keywords, words, test in (
        (("type",), "a JSON type's name, or an array of them", _is_type),
        (("required",), "an array of different names", _is_names),
        (("enum", "examples"), "an array", lambda value: isinstance(value, list)),
        (_ARRAYS, "an array of one or more schemas", lambda value: bool(as_list(value))),
        (_MAPS, "an object", lambda value: isinstance(value, dict)),
        (("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum"), "a number", is_number),
        (("multipleOf",), "a number above 0", lambda value: is_number(value) and value > 0),
        (
            ("minLength", "maxLength", "minItems", "maxItems", "minProperties", "maxProperties"),
            "a whole number of 0 or more",
            lambda value: is_number(value) and value >= 0 and value % 1 == 0,
        ),
        (
            ("$ref", "$id", "$schema", "title", "description", "pattern", "format"),
            "a string",
            lambda value: isinstance(value, str),
        ),
        (
            ("uniqueItems", "readOnly", "writeOnly", "deprecated"),
            "true or false",
            lambda value: isinstance(value, bool),
        ),
    )
    for keyword in keywords
}


def defects(schema: JsonObject, has_default_dialect: bool) -> Iterator[Defect]:
    """Yields the places where a schema is invalid, or has a reference that leads nowhere.

    An unknown dialect is not checked. With no dialect at all, what any draft allows passes.
    """
    named = as_text(schema.get("$schema"))
    if not (dialect := _DIALECT.fullmatch(named)) and named:
        return
    newest = dialect[1] == "2020-12" if dialect else has_default_dialect
    flag_bounds = "draft-04" in named or not (named or has_default_dialect)
    every = list(islice(_subschemas(schema, newest), _MOST_SUBSCHEMAS))
    # An inner $id changes what a reference means.
    one_document = len(every) < _MOST_SUBSCHEMAS and not any("$id" in as_object(s) for _, s in every[1:])
    for path, subschema in every:
        if isinstance(subschema, list) and path[-1] == "items":
            yield Defect("invalid", path, "is an array, which JSON Schema 2020-12 writes as prefixItems")
        elif not isinstance(subschema, dict | bool):
            yield Defect("invalid", path, "is not a schema")
        for keyword, setting in as_object(subschema).items():
            excused = flag_bounds and keyword.startswith("exclusive") and isinstance(setting, bool)
            if keyword in _WANTED and not (excused or _WANTED[keyword][1](setting)):
                yield Defect("invalid", (*path, keyword), f"is not {_WANTED[keyword][0]}")
        if one_document and (reference := as_text(as_object(subschema).get("$ref"))):
            yield from _reference_defects(reference, (*path, "$ref"), schema)


def _reference_defects(reference: str, path: Path, root: JsonObject) -> Iterator[Defect]:
    if reference.startswith("#/"):
        if not isinstance(target := referred_to(reference, root), dict | bool):
            there = "the schema does not contain" if target is ABSENT else "is not a schema"
            yield Defect("dangling", path, f"refers to {reference[:100]}, which {there}")
    elif not (reference.startswith("#") or "$id" in root or _DIALECT.match(reference)):
        yield Defect("external", path, f"refers to {reference[:100]}, which clients do not fetch")


def _subschemas(root: JsonObject, newest: bool) -> Iterator[tuple[Path, Json]]:
    """Yields the schema and all those inside it, breadth first, each with its path."""
    waiting: deque[tuple[Path, Json]] = deque([((), root)])
    while waiting:
        path, schema = waiting.popleft()
        yield path, schema
        for keyword, setting in as_object(schema).items() if len(waiting) < _MOST_SUBSCHEMAS else ():
            inside: Iterator[tuple[str | int, Json]] = iter(())
            if keyword in _ARRAYS or (keyword == "items" and isinstance(setting, list) and not newest):
                inside = enumerate(as_list(setting))
            elif keyword in _MAPS:
                inside = iter(as_object(setting).items())
            elif keyword in _ONE:
                waiting.append(((*path, keyword), setting))
            waiting.extend(
                ((*path, keyword, step), inner) for step, inner in islice(inside, _MOST_SUBSCHEMAS)
            )
