"""Declares the trace format, and reads a file of it. `docs/trace.schema.json` is made from here.

This uses pydantic's validator without pydantic's classes, which would add a quarter to a command's start.
"""

import base64
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from typing import Any, get_args

from pydantic_core import CoreSchema, SchemaValidator, ValidationError, core_schema

from inspector.answers.varying.shapes import CHOICES, SHAPES, pattern_of, tokens
from inspector.client.profiles.files import profile_from_json
from inspector.files.traces import VERSION
from inspector.files.traces.misfits import MisfitError, an_object, inside, unexpected
from inspector.files.traces.writing import FAULT_LISTS, with_shared_lists
from inspector.protocol.model import (
    EDIT_KINDS,
    TRACE_FORMAT,
    BranchId,
    Connection,
    Conversation,
    DataChange,
    Edit,
    Failure,
    Finding,
    Frame,
    Http,
    Observation,
    Placeholder,
    Precondition,
    Profile,
    RecordedFault,
    Round,
    Sender,
    Severity,
    edit_from_json,
    new_id,
)
from inspector.protocol.model.changes import ChangeKind, WatcherKind
from inspector.protocol.revisions import REVISIONS
from inspector.protocol.summary import clip
from inspector.protocol.wire.jsontext import ABSENT, Json, JsonObject, RepeatedKeys, as_text, dump

# Builders. Each makes one object of the model from its members in the file, or raises MisfitError.

BODY_KEYS = ("json", "text", "base64")


def time(value: Json) -> datetime:
    try:
        at = datetime.fromisoformat(as_text(value))
    except ValueError:
        raise unexpected("a time such as 2026-07-28T09:30:00Z", value) from None
    if at.tzinfo is None:
        raise unexpected("a time with a zone, such as 2026-07-28T09:30:00Z", value)
    # Beyond these years, converting to local time fails on some systems.
    if not 1970 <= at.year < 3000:
        raise unexpected("a time in the years 1970 to 2999", value)
    return at.astimezone(UTC)


def header(value: Json) -> tuple[str, str]:
    name, colon, rest = as_text(value).partition(":")
    if not colon:
        raise unexpected("a string of the form “Name: value”", value)
    return name, rest.removeprefix(" ")


def pointer(value: Json) -> str:
    if not as_text(value).startswith("/"):
        raise unexpected("a JSON pointer such as /result/content", value)
    return as_text(value)


def binary(text: str) -> bytes:
    try:
        return base64.b64decode("".join(text.split()), validate=True)
    except ValueError:
        raise unexpected("base64", text) from None


def frame(**members: Any) -> Frame:
    bodies = [(key, members.pop(key)) for key in BODY_KEYS if key in members]
    if len(bodies) != 1:
        raise MisfitError("a frame needs exactly one of json, text and base64")
    ((key, body),) = bodies
    if key != "base64":
        body = (dump(body) if key == "json" else body).encode(errors="backslashreplace")
    return Frame(body=body, **members)


def connection(number: int, server: str, **members: Any) -> Connection:
    return Connection(str(number), server, **members)


def profile(members: JsonObject) -> Profile:
    try:
        return profile_from_json(members)
    except ValueError as error:
        raise MisfitError(clip(str(error).rstrip("."), 400)) from None


def placeholder(**members: Any) -> Placeholder:
    found = Placeholder(**members)
    if found.shape != CHOICES and not pattern_of(found.shape):
        raise unexpected(f"a shape such as ord_{{hex 12}}, of {SHAPES}", found.shape, "shape")
    if found.shape != CHOICES and len(tokens(found.was)) != 1:
        raise unexpected("one whole word, number or time of the recording", found.was, "was")
    return found


def round_(id: str, parent: str | None, connection: int, **members: Any) -> Round:
    return Round(id, "", parent, str(connection), **members)


def fault(
    rule: str, severity: Severity, message: str, remedy: str, clause: str, **members: Any
) -> RecordedFault:
    finding = Finding(
        rule, severity, message, remedy, clause, members.pop("pointer", ""), members.pop("round")
    )
    renamed = {"try_name": members.pop("try"), "good_run": members.pop("goodRun", "")}
    return RecordedFault(finding=finding, why=members.pop("why", ""), **members | renamed)


def conversation(
    rounds: Sequence[Round], connections: Sequence[Connection], ignore: tuple[str, ...] = (), **members: Any
) -> Conversation:
    """Builds a conversation, and checks that the ids in it are unique and refer to something.

    The rounds and connections that it takes still have the file's connection numbers as ids.
    """
    _refuse_repeats((connection.id for connection in connections), "connections", "number")
    _refuse_repeats((round.id for round in rounds), "rounds", "id")
    # A word of the shape `same` shares the name of the value in it.
    names = (at if "{same}" in word.shape else word.name for at, word in enumerate(members.get("varies", ())))
    _refuse_repeats(names, "varies", "name")
    fresh, round_ids = (
        {listed.id: new_id() for listed in connections},
        {None, *(round.id for round in rounds)},
    )
    for index, round in enumerate(rounds):
        if round.connection_id not in fresh:
            problem = f"no connection has the number {round.connection_id}"
            raise MisfitError(problem, "rounds", index, "connection")
        if round.parent_id not in round_ids:
            raise MisfitError(f"no round has the id “{round.parent_id}”", "rounds", index, "parent")
    faults = members.pop("findings", ())
    for index, found in enumerate(faults):
        named = {found.finding.round_id, *found.leaves, *filter(None, [found.good_run])}
        if unknown := named - round_ids:
            raise MisfitError(f"no round has the id “{min(unknown)}”", "findings", index)
    used = {round.connection_id for round in rounds}
    return Conversation(
        rounds=tuple(
            replace(round, conversation_id=members["id"], connection_id=fresh[round.connection_id])
            for round in _parents_first(rounds)
        ),
        connections=tuple(
            replace(listed, id=fresh[listed.id]) for listed in connections if listed.id in used
        ),
        ignored=ignore,
        faults=faults,
        fresh_data=members.pop("freshData", False),
        **members,
    )


def trace(conversations: Sequence[Conversation], **_heading: Any) -> list[Conversation]:
    _refuse_repeats((conversation.id for conversation in conversations), "conversations", "id")
    return with_shared_lists(conversations)


def _refuse_repeats(values: Iterable[Hashable], array: str, key: str) -> None:
    seen = set()
    for index, value in enumerate(values):
        if value in seen:
            raise MisfitError(f"the {key} “{value}” is used twice", array, index, key)
        seen.add(value)


def _parents_first(rounds: Sequence[Round]) -> Iterable[Round]:
    """Returns the rounds in the file's order, except that a parent is moved ahead of its children."""
    by_id = {round.id: round for round in rounds}
    placed: dict[str, Round] = {}
    for index, round in enumerate(rounds):
        chain: dict[str, Round] = {}
        step: str | None = round.id
        while step is not None and step not in placed:
            if step in chain:
                problem = f"the parents form a cycle through the round “{step}”"
                raise MisfitError(problem, "rounds", index, "parent")
            chain[step] = by_id[step]
            step = chain[step].parent_id
        placed.update(reversed(chain.items()))
    return placed.values()


# The trace format, declared once: it reads a file, and `docs/trace.schema.json` is generated from it.

_ARRAYS = {"list_type": "an array", "too_short": "an array with at least one entry"}


def conversations_in(document: JsonObject) -> list[Conversation]:
    """Returns the conversations of a trace. Raises MisfitError for the first value that does not fit."""
    conversations: list[Conversation] = _read(_VALIDATOR, document)
    return conversations


def _read(validator: SchemaValidator, value: Json) -> Any:
    """Validates and builds a value, and turns pydantic's first error into a MisfitError."""
    try:
        return validator.validate_python(value, strict=True)
    except ValidationError as invalid:
        error = invalid.errors()[0]
    path = error["loc"]
    if isinstance(misfit := error.get("ctx", {}).get("error"), MisfitError):
        raise MisfitError(misfit.problem, *path, *misfit.path)
    if error["type"] == "missing":
        raise MisfitError(f"the member “{path[-1]}” is missing", *path[:-1])
    raise unexpected(_ARRAYS.get(error["type"], error["msg"]), error["input"], *path)


def _expect(wanted: str, schema: CoreSchema) -> CoreSchema:
    """Returns a schema whose error says that `wanted` was expected."""
    return core_schema.custom_error_schema(schema, "unexpected", custom_error_message=wanted)


def _then(build: Callable[[Any], Any], schema: CoreSchema, **published: Json) -> CoreSchema:
    """Returns a schema that passes the valid value through `build`.

    `published` holds the JSON Schema keywords that describe what `build` checks.
    """
    metadata = {"pydantic_js_updates": published}
    return core_schema.no_info_after_validator_function(build, schema, metadata=metadata)


def _one_of(choices: Sequence[str]) -> CoreSchema:
    return _expect(f"one of {', '.join(choices)}", core_schema.literal_schema(list(choices)))


def _number(least: int, most: int) -> CoreSchema:
    return _expect(f"a whole number from {least} to {most}", core_schema.int_schema(ge=least, le=most))


def _array(item: CoreSchema, at_least: int | None = None) -> CoreSchema:
    return _then(tuple, core_schema.list_schema(item, min_length=at_least, fail_fast=True))


def _object(build: Callable[..., Any], members: dict[str, CoreSchema], **published: Json) -> CoreSchema:
    """Returns the schema of an object whose members are passed to `build`.

    A member whose name ends in `?` is optional, and an unknown member is refused.
    """
    fields = {
        name.removesuffix("?"): core_schema.typed_dict_field(schema, required=not name.endswith("?"))
        for name, schema in members.items()
    }

    def check_names(value: Json) -> Json:
        if isinstance(an_object(value), RepeatedKeys):
            raise MisfitError("a member is named twice")
        if unknown := [key for key in value if key not in fields]:
            raise MisfitError(f"unknown member “{clip(unknown[0], 60)}” (known: {', '.join(fields)})")
        return value

    checked = core_schema.no_info_before_validator_function(
        check_names, core_schema.typed_dict_schema(fields)
    )
    return _then(lambda found: build(**found), checked, additionalProperties=False, **published)


def _edit(**stored: Json) -> Edit:
    with inside("value"):
        _read(_EDIT_VALIDATORS[stored["kind"]], stored.get("value", ABSENT))
    return edit_from_json(stored)


_ANYTHING = core_schema.any_schema()
_TEXT = _expect("a string", core_schema.str_schema())
_BOOLEAN = _expect("true or false", core_schema.bool_schema())
# pydantic's own schema for dicts would copy the object, and so lose a key that is named twice.
_OBJECT = _then(an_object, _ANYTHING, type="object")
_NAME = "[A-Za-z0-9_-]{1,64}"
_ID = _expect(
    "an id of 1 to 64 letters, digits, hyphens or underscores", core_schema.str_schema(pattern=f"^{_NAME}$")
)
_BRANCH_ID = _expect("two ids with a slash between", core_schema.str_schema(pattern=f"^({_NAME}/{_NAME})?$"))
_CONNECTION_NUMBER = _number(1, 1_000_000)
_HEADERS = _array(_then(header, _ANYTHING, type="string", pattern=":"))

EDIT_VALUES: dict[str, CoreSchema] = {
    "arguments": _OBJECT,
    "answers": _array(_TEXT),
    "headers": _expect(
        "an object of header names to strings or null",
        core_schema.dict_schema(values_schema=core_schema.nullable_schema(_TEXT)),
    ),
    "server": _TEXT,
    "raw": _TEXT,
    "reply": _TEXT,
    "capabilities": _OBJECT,
    "revision": _one_of(REVISIONS),
    "precondition": _one_of(get_args(Precondition)),
}
_EDIT_VALIDATORS = {kind: SchemaValidator(EDIT_VALUES.get(kind, _ANYTHING)) for kind in EDIT_KINDS}
_EDIT = _object(_edit, {"kind": _one_of(list(EDIT_KINDS)), "value?": _ANYTHING})
_FRAME = _object(
    frame,
    {
        "sender": _one_of(get_args(Sender)),
        "at": _then(time, _ANYTHING, type="string", format="date-time"),
        "http?": _object(
            Http, {"method?": _TEXT, "url?": _TEXT, "status?": _number(0, 999), "headers?": _HEADERS}
        ),
        "event?": _HEADERS,
        "failure?": _one_of(get_args(Failure)),
        "stderr?": _BOOLEAN,
        "challenge?": _BOOLEAN,
        "standalone?": _BOOLEAN,
        "json?": _ANYTHING,
        "text?": _TEXT,
        "base64?": _then(binary, _TEXT, contentEncoding="base64"),
    },
    oneOf=[{"required": [key]} for key in BODY_KEYS],
)
_FRAME_REFERENCE = core_schema.definition_reference_schema("frame")
_CHANGE = _object(
    DataChange,
    {
        "source": _one_of(get_args(WatcherKind)),
        "target": _TEXT,
        "kind": _one_of(get_args(ChangeKind)),
        "summary": _TEXT,
        "milliseconds?": _expect("a number", core_schema.float_schema(allow_inf_nan=False)),
    },
)
_OBSERVATION = _object(
    Observation,
    {"watchers": _array(_one_of(get_args(WatcherKind))), "seen?": _array(_CHANGE), "notes?": _array(_TEXT)},
)
_ROUND = _object(
    round_,
    {
        "id": _ID,
        "parent": core_schema.nullable_schema(_ID),
        "connection": _CONNECTION_NUMBER,
        "guessed?": _BOOLEAN,
        "replays?": _then(BranchId.parse, _BRANCH_ID),
        "edits?": _array(_EDIT),
        "frames": _array(_FRAME_REFERENCE, at_least=1),
        "observed?": _OBSERVATION,
    },
)
_CONNECTION = _object(
    connection,
    {
        "number": _CONNECTION_NUMBER,
        "server": _TEXT,
        "transport": _TEXT,
        "address": _TEXT,
        "revision": _TEXT,
        "reason?": _TEXT,
        "client?": _TEXT,
        "profile?": _then(profile, _OBJECT),
        "capabilities": _OBJECT,
        "frames?": _array(_FRAME_REFERENCE),
    },
)
_PLACEHOLDER = _object(placeholder, {"name": _ID, "was": _TEXT, "shape": _TEXT, "after?": _array(_TEXT)})
_FAULT = _object(
    fault,
    {
        "id": _ID,
        "rule": _ID,
        "severity": _one_of(get_args(Severity)),
        "title": _TEXT,
        "message": _TEXT,
        "why?": _TEXT,
        "remedy": _TEXT,
        "clause": _expect("an https link", core_schema.str_schema(pattern="^https://[!-~]+$")),
        "try": _ID,
        "round": _ID,
        "leaves": _array(_ID, at_least=1),
        "pointer?": _TEXT,
        "goodRun?": _ID,
        "seed?": _expect("a whole number", core_schema.int_schema()),
        **{f"{name}?": _array(_TEXT) for name in FAULT_LISTS},
    },
)
_CONVERSATION = _object(
    conversation,
    {
        "id": _ID,
        "name": _TEXT,
        "notes?": _TEXT,
        "ignore?": _array(_then(pointer, _ANYTHING, type="string", pattern=r"^/[\s\S]*$")),
        "freshData?": _BOOLEAN,
        "varies?": _array(_PLACEHOLDER),
        "findings?": _array(_FAULT),
        "rounds": _array(_ROUND, at_least=1),
        "connections": _array(_CONNECTION, at_least=1),
    },
)
_FILE = _object(
    trace,
    {
        "$schema?": _TEXT,
        "format": _one_of([TRACE_FORMAT]),
        "version": _number(1, VERSION),
        "conversations": _array(_CONVERSATION, at_least=1),
    },
)
TRACE = core_schema.definitions_schema(_FILE, [{**_FRAME, "ref": "frame"}])
_VALIDATOR = SchemaValidator(TRACE)
