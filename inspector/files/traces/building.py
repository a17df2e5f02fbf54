"""Builds the model from the members of a trace file, and refuses members that contradict each other."""

import base64
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from typing import Any

from inspector.answers.varying.shapes import CHOICES, SHAPES, pattern_of, tokens
from inspector.client.profiles.reading import profile_from_json
from inspector.files.traces.lists import with_shared_lists
from inspector.files.traces.misfits import MisfitError, unexpected
from inspector.protocol.model import (
    Connection,
    Conversation,
    Finding,
    Frame,
    Placeholder,
    Profile,
    RecordedFault,
    Round,
    Severity,
    new_id,
)
from inspector.protocol.summary import clip
from inspector.protocol.wire.jsontext import Json, JsonObject, as_text, dump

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
    """Takes rounds and connections that still have the file's connection numbers as ids."""
    _refuse_repeats((connection.id for connection in connections), "connections", "number")
    _refuse_repeats((round.id for round in rounds), "rounds", "id")
    # A word of the shape `same` shares the name of the value in it.
    names = (at if "{same}" in word.shape else word.name for at, word in enumerate(members.get("varies", ())))
    _refuse_repeats(names, "varies", "name")
    fresh, round_ids = {each.id: new_id() for each in connections}, {None, *(round.id for round in rounds)}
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
        connections=tuple(replace(each, id=fresh[each.id]) for each in connections if each.id in used),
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
    """Keeps the file's order, but for moving a parent ahead of its children."""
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
