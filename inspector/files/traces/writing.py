"""Conversations as the JSON of a trace file. An optional member is left out while it is empty."""

import base64
from datetime import UTC

from inspector.protocol.model import (
    Connection,
    Conversation,
    Frame,
    Headers,
    Placeholder,
    RecordedFault,
    Round,
    edit_to_json,
    observation_json,
    profile_to_json,
)
from inspector.protocol.wire.jsontext import Invalid, Json, JsonObject, RepeatedKeys

# The optional members of a finding that are lists of text.
FAULT_LISTS = ("story", "origins", "given", "helpers", "repeats", "siblings")


def conversation_json(conversation: Conversation) -> JsonObject:
    # Numbers follow first use, so they are the same in every store.
    used = dict.fromkeys(map(conversation.connection, conversation.rounds))
    numbers = {connection.id: number for number, connection in enumerate(used, 1)}
    return {
        "id": conversation.id,
        "name": conversation.name,
        **_optional(notes=conversation.notes, ignore=list(conversation.ignored)),
        **_optional(
            varies=list(map(placeholder_json, conversation.varies)), freshData=conversation.fresh_data
        ),
        **_optional(findings=list(map(_fault, conversation.faults))),
        "rounds": [_round(round, numbers[round.connection_id]) for round in conversation.rounds],
        "connections": [_connection(connection, numbers[connection.id]) for connection in used],
    }


def placeholder_json(placeholder: Placeholder) -> JsonObject:
    members = {"name": placeholder.name, "was": placeholder.was, "shape": placeholder.shape}
    return members | _optional(after=list(placeholder.after))


def frame_json(frame: Frame) -> JsonObject:
    at = frame.at.astimezone(UTC).isoformat(timespec="microseconds").replace("+00:00", "Z")
    members: JsonObject = {"sender": frame.sender, "at": at}
    if http := frame.http:
        members["http"] = _optional(
            method=http.method, url=http.url, status=http.status, headers=_lines(http.headers)
        )
    if frame.event is not None:
        members["event"] = _lines(frame.event)
    flags = _optional(
        failure=frame.failure, stderr=frame.stderr, challenge=frame.challenge, standalone=frame.standalone
    )
    return members | flags | _body(frame)


def _fault(fault: RecordedFault) -> JsonObject:
    finding = fault.finding
    lists = {name: list(getattr(fault, name)) for name in FAULT_LISTS}
    return {
        "id": fault.id,
        "rule": finding.rule,
        "severity": finding.severity,
        "title": fault.title,
        "message": finding.message,
        **_optional(why=fault.why),
        "remedy": finding.remedy,
        "clause": finding.clause,
        "try": fault.try_name,
        "round": finding.round_id,
        "leaves": list(fault.leaves),
        **_optional(pointer=finding.pointer, goodRun=fault.good_run, **lists),
        **({} if fault.seed is None else {"seed": fault.seed}),
    }


def _round(round: Round, connection: int) -> JsonObject:
    edits = list(map(edit_to_json, round.edits))
    return {
        "id": round.id,
        "parent": round.parent_id,
        "connection": connection,
        **_optional(guessed=round.guessed, replays=str(round.replays or ""), edits=edits),
        "frames": list(map(frame_json, round.frames)),
        **_optional(observed=round.observed and observation_json(round.observed)),
    }


def _connection(connection: Connection, number: int) -> JsonObject:
    return {
        "number": number,
        "server": connection.server_name,
        "transport": connection.transport,
        "address": connection.address,
        "revision": connection.revision,
        **_optional(reason=connection.reason, client=connection.client),
        "capabilities": connection.capabilities,
        **_optional(profile=connection.profile and profile_to_json(connection.profile)),
        **_optional(frames=list(map(frame_json, connection.frames))),
    }


def _optional(**members: Json) -> JsonObject:
    return {key: value for key, value in members.items() if value}


def _lines(headers: Headers) -> list[str]:
    return [f"{name}: {value}" for name, value in headers]


def _body(frame: Frame) -> JsonObject:
    # Editors and formatters drop a repeated key, so such a body is kept as text.
    if not (frame.failure or frame.stderr or isinstance(frame.json, Invalid) or _repeats_a_key(frame.json)):
        return {"json": frame.json}
    try:
        return {"text": frame.body.decode()}
    except UnicodeDecodeError:
        return {"base64": base64.b64encode(frame.body).decode()}


def _repeats_a_key(value: Json) -> bool:
    pending = [value]
    while pending:
        value = pending.pop()
        if isinstance(value, RepeatedKeys):
            return True
        if isinstance(value, dict | list):
            pending.extend(value.values() if isinstance(value, dict) else value)
    return False
