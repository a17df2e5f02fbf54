"""Tool parameters that `x-mcp-header` mirrors into `Mcp-Param-*` headers."""

from collections.abc import Iterator
from dataclasses import dataclass

from inspector.protocol.wire.headers import encode_value, is_token
from inspector.protocol.wire.jsontext import Json, JsonObject, as_object, dump, is_number

_KEYWORD = "x-mcp-header"
_HOLDS_DATA = {"default", "const", "enum", "examples"}
_HOLDS_NAMED_SCHEMAS = {"properties", "patternProperties", "$defs", "definitions", "dependentSchemas"}


@dataclass(frozen=True)
class _Annotation:
    # None when the way from the root passes through anything but `properties`.
    path: tuple[str, ...] | None
    schema: JsonObject


def annotation_problem(input_schema: Json) -> str:
    """Why the specification says to reject this tool; empty when it does not."""
    seen = set()
    for annotation in _annotations(input_schema, ()):
        name, declared = annotation.schema[_KEYWORD], annotation.schema.get("type")
        types = [each for each in (declared if isinstance(declared, list) else [declared]) if each != "null"]
        if not isinstance(name, str) or not is_token(name):
            return f"{_KEYWORD} {dump(name)} is not a valid header name"
        if name.lower() in seen:
            return f"{_KEYWORD} “{name}” is used twice"
        if not annotation.path:
            return f"{_KEYWORD} “{name}” is not reached through `properties` alone"
        if not types or any(each not in ("string", "integer", "boolean") for each in types):
            return f"{_KEYWORD} “{name}” is on a parameter that is not a string, integer or boolean"
        seen.add(name.lower())
    return ""


def param_headers(input_schema: Json, arguments: Json) -> Iterator[tuple[str, str]]:
    for annotation in _annotations(input_schema, ()):
        name, value = annotation.schema[_KEYWORD], arguments
        for key in annotation.path or ():
            value = as_object(value).get(key)
        if not (annotation.path and isinstance(name, str) and is_token(name)):
            continue
        if isinstance(value, str):
            yield f"Mcp-Param-{name}", encode_value(value)
        elif isinstance(value, bool) or is_number(value):
            whole = isinstance(value, float) and value.is_integer()
            yield f"Mcp-Param-{name}", dump(int(value) if whole else value)


def _annotations(schema: Json, path: tuple[str, ...] | None) -> Iterator[_Annotation]:
    if isinstance(schema, list):
        for item in schema:
            yield from _annotations(item, None)
    for keyword, value in as_object(schema).items():
        if keyword == _KEYWORD:
            yield _Annotation(path, schema)
        elif keyword in _HOLDS_NAMED_SCHEMAS:
            for name, child in as_object(value).items():
                reachable = (*path, name) if keyword == "properties" and path is not None else None
                yield from _annotations(child, reachable)
        elif keyword not in _HOLDS_DATA and isinstance(value, dict | list):
            yield from _annotations(value, None)
