"""Building blocks for a file format. One declaration reads a value, writes it and gives its schema."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

from inspector.protocol.summary import clip, clip_json
from inspector.protocol.wire.jsontext import ABSENT, Json, JsonObject, RepeatedKeys, type_name


class MisfitError(Exception):
    """A value that the format does not allow, and the way to it."""

    def __init__(self, problem: str, *path: str | int) -> None:
        self.problem = problem
        self.path = path

    @property
    def pointer(self) -> str:
        return "".join(f"/{step}" for step in self.path)


def _unchanged(value: Json) -> Json:
    return value


@dataclass(frozen=True)
class Codec:
    schema: JsonObject
    read: Callable[[Json], Any] = _unchanged
    write: Callable[[Any], Json] = _unchanged

    def read_at(self, step: str | int, value: Json) -> Any:
        try:
            return self.read(value)
        except MisfitError as misfit:
            raise MisfitError(misfit.problem, step, *misfit.path) from None


class _Required:
    """The default of a member that has none."""


@dataclass(frozen=True)
class Member:
    """With a default it is optional, and is not written while it has that value."""

    key: str
    codec: Codec
    default: Any = field(default_factory=_Required)
    # The model's name for it, where that is not the key.
    attribute: str = ""

    @property
    def required(self) -> bool:
        return isinstance(self.default, _Required)


def unexpected(wanted: str, value: Json) -> MisfitError:
    is_filled = isinstance(value, dict | list) and value
    found = f"an {type_name(value)}" if is_filled else "nothing" if value is ABSENT else clip_json(value, 60)
    return MisfitError(f"expected {wanted}, found {found}")


def checked(schema: JsonObject, wanted: str, fits: Callable[[Json], object]) -> Codec:
    def read(value: Json) -> Json:
        if not fits(value):
            raise unexpected(wanted, value)
        return value

    return Codec(schema, read)


ANYTHING = Codec({})
TEXT = checked({"type": "string"}, "a string", lambda value: isinstance(value, str))
BOOLEAN = checked({"type": "boolean"}, "true or false", lambda value: isinstance(value, bool))
OBJECT = checked({"type": "object"}, "an object", lambda value: isinstance(value, dict))


def whole_number(least: int, most: int) -> Codec:
    return checked(
        {"type": "integer", "minimum": least, "maximum": most},
        f"a whole number from {least} to {most}",
        lambda value: type(value) is int and least <= value <= most,
    )


def matching(pattern: str, wanted: str) -> Codec:
    return checked(
        {"type": "string", "pattern": f"^{pattern}$"},
        wanted,
        lambda value: isinstance(value, str) and re.fullmatch(pattern, value),
    )


def one_of(choices: Sequence[str]) -> Codec:
    return checked({"enum": list(choices)}, f"one of {', '.join(choices)}", lambda value: value in choices)


def nullable(codec: Codec) -> Codec:
    return Codec(
        {"anyOf": [codec.schema, {"type": "null"}]},
        lambda value: None if value is None else codec.read(value),
        lambda value: None if value is None else codec.write(value),
    )


def list_of(item: Codec, may_be_empty: bool = True) -> Codec:
    def read(value: Json) -> tuple[Any, ...]:
        if not isinstance(value, list) or not (value or may_be_empty):
            raise unexpected("an array" if may_be_empty else "an array with at least one entry", value)
        return tuple(item.read_at(index, each) for index, each in enumerate(value))

    schema = {"type": "array", "items": item.schema} | ({} if may_be_empty else {"minItems": 1})
    return Codec(schema, read, lambda values: [item.write(each) for each in values])


def record(
    build: Callable[..., Any],
    *members: Member,
    take_apart: Callable[[Any], dict[str, Any]] = vars,
    rules: JsonObject | None = None,
) -> Codec:
    """An object. `rules` adds to the schema what `build` checks across members."""
    keys = [member.key for member in members]

    def read(value: Json) -> Any:
        OBJECT.read(value)
        if isinstance(value, RepeatedKeys):
            raise MisfitError("a member is named twice")
        if (unknown := next((key for key in value if key not in keys), None)) is not None:
            raise MisfitError(f"unknown member “{clip(unknown, 60)}” (known: {', '.join(keys)})")
        fields = {}
        for member in members:
            if member.key in value:
                found = member.codec.read_at(member.key, value[member.key])
            elif member.required:
                raise MisfitError(f"the member “{member.key}” is missing")
            else:
                found = member.default
            fields[member.attribute or member.key] = found
        return build(**fields)

    def write(model: Any) -> JsonObject:
        fields = take_apart(model)
        values = ((member, fields.get(member.attribute or member.key, member.default)) for member in members)
        return {member.key: member.codec.write(value) for member, value in values if value != member.default}

    schema = {
        "type": "object",
        "properties": {member.key: member.codec.schema for member in members},
        "required": [member.key for member in members if member.required],
        "additionalProperties": False,
    }
    return Codec(schema | (rules or {}), read, write)
