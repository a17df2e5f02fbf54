"""Writes conversations as the JSON of a trace file, lays that out, and fingerprints it."""

import base64
from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace
from datetime import UTC
from hashlib import sha256
from weakref import WeakKeyDictionary

from inspector.protocol.catalog import LISTINGS, Listing, catalog, exchanges
from inspector.protocol.model import (
    Call,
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
from inspector.protocol.reading import outcome_of, sent, sent_in
from inspector.protocol.wire.jsontext import (
    Invalid,
    Json,
    JsonObject,
    RepeatedKeys,
    as_object,
    as_text,
    canonical,
    dump,
    pairs_of,
)

# Keeping a server's lists small: a trace holds only what was called, and only once.

_CALLED_BY = {
    "tool": "tools/call",
    "prompt": "prompts/get",
    "resource": "resources/read",
    "template": "resources/read",
}


def with_short_lists(conversations: Sequence[Conversation]) -> list[Conversation]:
    """Returns the conversations with the server's lists cut down to the definitions that were called.

    Connections whose lists then say the same get the same frames.
    """
    calls = [sent(round).call for conversation in conversations for round in conversation.rounds]
    first: dict[Hashable, tuple[Frame, ...]] = {}
    done: dict[Connection, Connection] = {}

    def shortened(connection: Connection) -> Connection:
        if connection not in done:
            kept = (
                frame for exchange in exchanges(connection.frames) for frame in _shortened(exchange, calls)
            )
            short = replace(connection, frames=tuple(kept))
            offered = catalog(short)
            said = [offered.server_info, offered.capabilities, offered.instructions, len(offered.problems)]
            content = canonical([*said, [entry.definition for entry in offered.entries]])
            done[connection] = replace(
                short, frames=first.setdefault((_identity(short), content), short.frames)
            )
        return done[connection]

    return _with_connections_changed(conversations, shortened)


def without_repeated_lists(conversations: Sequence[Conversation]) -> list[Conversation]:
    """Drops the frames of each connection that has those of the first one like it, for writing."""
    first: dict[Hashable, tuple[Frame, ...]] = {}

    def once(connection: Connection) -> Connection:
        if first.get(identity := _identity(connection)) == connection.frames:
            return replace(connection, frames=())
        if connection.frames:
            first.setdefault(identity, connection.frames)
        return connection

    return _with_connections_changed(conversations, once)


def with_shared_lists(conversations: Sequence[Conversation]) -> list[Conversation]:
    """Undoes `without_repeated_lists`, after reading."""
    first: dict[Hashable, tuple[Frame, ...]] = {}

    def shared(connection: Connection) -> Connection:
        if connection.frames:
            first.setdefault(_identity(connection), connection.frames)
        return replace(connection, frames=connection.frames or first.get(_identity(connection), ()))

    return _with_connections_changed(conversations, shared)


def _with_connections_changed(
    conversations: Sequence[Conversation], change: Callable[[Connection], Connection]
) -> list[Conversation]:
    """Applies a function to each connection in the order of first use, as a file has them."""
    return [
        replace(
            conversation,
            connections=tuple(map(change, dict.fromkeys(map(conversation.connection, conversation.rounds)))),
        )
        for conversation in conversations
    ]


def _identity(connection: Connection) -> Hashable:
    facts = connection.server_name, connection.transport, connection.address, connection.revision
    return *facts, connection.client, canonical(connection.capabilities)


def _shortened(frames: list[Frame], calls: Sequence[Call]) -> list[Frame]:
    """Returns the frames of one request without the list entries that no call uses. It may return none."""
    request, got = sent_in(frames).call, outcome_of(frames)
    listing = next((known for known in LISTINGS if known.method == request.method), None)
    if listing is None:
        return frames
    if not (targets := {call.target for call in calls if call.method == _CALLED_BY[listing.kind]}):
        return []
    if not (got.reply and isinstance(entries := got.result.get(listing.field), list)):
        return frames
    kept = [entry for entry in entries if _is_called(listing, entry, targets)]
    if not kept and "cursor" in request.params:
        return []
    result = {key: value for key, value in got.result.items() if key != "nextCursor"} | {listing.field: kept}
    reply = replace(got.reply, body=dump(got.reply.message | {"result": result}).encode())
    return frames if result == got.result else [reply if frame is got.reply else frame for frame in frames]


def _is_called(listing: Listing, entry: Json, targets: set[str]) -> bool:
    name = as_text(as_object(entry).get(listing.identity))
    if listing.kind == "template":
        return any(target.startswith(name.partition("{")[0]) for target in targets)
    return name in targets


# Conversations as the JSON of a trace file. An optional member is left out while it is empty.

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


# The layout. For a reviewer, what was said is spread out, and headers and the like take one line.

_WIDTH = 120
_ONE_LINE = ("http", "_meta", "capabilities")


def laid_out(value: Json, margin: str = "", name: str = "", holder: str = "") -> str:
    """Returns a trace's JSON as text, with each value on one line or spread over several.

    `name` is that of the member that holds the value or its array, and `holder` that of the member above.
    """
    if not (isinstance(value, dict | list) and value):
        return dump(value)
    # Of discovery and lists, only the definitions are worth reading.
    is_plumbing = (
        (holder, name) == ("connections", "frames")
        and isinstance(value, dict)
        and not _lists_definitions(value)
    )
    is_short = (
        name not in ("conversations", "varies") and _room_after(value, _WIDTH - len(margin) - len(name)) > 0
    )
    if name in _ONE_LINE or is_plumbing or is_short:
        return _on_one_line(value)
    inner = f"{margin} "
    if isinstance(value, list):
        lines = [
            _on_one_line(item) if name == "varies" else laid_out(item, inner, name, holder) for item in value
        ]
    else:
        lines = [f"{dump(key)}: {laid_out(item, inner, key, name)}" for key, item in pairs_of(value)]
        lines = _with_heading_joined(list(value), lines) if name in ("frames", "rounds", "json") else lines
    opening, closing = "[]" if isinstance(value, list) else "{}"
    return f"{opening}\n{inner}" + f",\n{inner}".join(lines) + f"\n{margin}{closing}"


def _room_after(value: Json, room: int) -> int:
    """Returns roughly what is left of a line once the value is on it. It stops counting at nothing."""
    if not isinstance(value, dict | list):
        return room - len(str(value)) - 2
    for key, item in value.items() if isinstance(value, dict) else (("", item) for item in value):
        if (room := _room_after(item, room - len(key) - (4 if key else 1))) <= 0:
            break
    return room - 1


def _with_heading_joined(keys: list[str], lines: list[str]) -> list[str]:
    """Joins the short members that begin a frame, a round or a message into one line."""
    heading = ("sender", "at", "jsonrpc", "id", "method", "parent", "connection")
    count = next((at for at, key in enumerate(keys) if key not in heading), len(keys))
    return [", ".join(lines[:count]), *lines[count:]] if count else lines


def _lists_definitions(frame: Json) -> bool:
    """Says whether a frame's JSON is a list of tools or prompts."""
    result = frame.get("json", {}).get("result") if isinstance(frame.get("json"), dict) else None
    return isinstance(result, dict) and any(
        isinstance(result.get(name), list) for name in ("tools", "prompts")
    )


def _on_one_line(value: Json) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join([f"{dump(key)}: {_on_one_line(item)}" for key, item in pairs_of(value)]) + "}"
    return (
        f"[{', '.join([_on_one_line(item) for item in value])}]" if isinstance(value, list) else dump(value)
    )


# Fingerprints.

# These are cached, as the conversations of a recording share a connection whose lists may be long.
_LISTS_DIGESTS: WeakKeyDictionary[Connection, str] = WeakKeyDictionary()


def fingerprint(conversation: Conversation) -> str:
    """Returns a digest that is the same for equal conversations, however their files were formatted."""
    used = dict.fromkeys(map(conversation.connection, conversation.rounds))
    bare = replace(conversation, connections=tuple(replace(connection, frames=()) for connection in used))
    return _digest([conversation_json(bare), [_lists_digest(connection) for connection in used]])


def _lists_digest(connection: Connection) -> str:
    if connection not in _LISTS_DIGESTS:
        _LISTS_DIGESTS[connection] = _digest([frame_json(frame) for frame in connection.frames])
    return _LISTS_DIGESTS[connection]


def _digest(value: Json) -> str:
    return sha256(canonical(value).encode()).hexdigest()
