"""Keeps a server's lists from swelling a trace file: only what was called, and only once."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace

from inspector.protocol.catalog import LISTINGS, Listing, catalog, exchanges
from inspector.protocol.model import Call, Connection, Conversation, Frame
from inspector.protocol.reading import outcome_of, sent, sent_in
from inspector.protocol.wire.jsontext import Json, as_object, as_text, canonical, dump

_CALLED_BY = {
    "tool": "tools/call",
    "prompt": "prompts/get",
    "resource": "resources/read",
    "template": "resources/read",
}


def with_short_lists(conversations: Sequence[Conversation]) -> list[Conversation]:
    """Lists keep the definitions that the rounds call. Connections that then say the same share them."""
    calls = [sent(round).call for conversation in conversations for round in conversation.rounds]
    first: dict[Hashable, tuple[Frame, ...]] = {}
    done: dict[Connection, Connection] = {}

    def shortened(connection: Connection) -> Connection:
        if connection not in done:
            kept = (frame for each in exchanges(connection.frames) for frame in _shortened(each, calls))
            short = replace(connection, frames=tuple(kept))
            offered = catalog(short)
            said = [offered.server_info, offered.capabilities, offered.instructions, len(offered.problems)]
            content = canonical([*said, [entry.definition for entry in offered.entries]])
            done[connection] = replace(
                short, frames=first.setdefault((_identity(short), content), short.frames)
            )
        return done[connection]

    return _changed(conversations, shortened)


def without_repeated_lists(conversations: Sequence[Conversation]) -> list[Conversation]:
    """For writing: a connection has no frames if they are those of the first one like it."""
    first: dict[Hashable, tuple[Frame, ...]] = {}

    def once(connection: Connection) -> Connection:
        if first.get(identity := _identity(connection)) == connection.frames:
            return replace(connection, frames=())
        if connection.frames:
            first.setdefault(identity, connection.frames)
        return connection

    return _changed(conversations, once)


def with_shared_lists(conversations: Sequence[Conversation]) -> list[Conversation]:
    """For reading: the reverse."""
    first: dict[Hashable, tuple[Frame, ...]] = {}

    def shared(connection: Connection) -> Connection:
        if connection.frames:
            first.setdefault(_identity(connection), connection.frames)
        return replace(connection, frames=connection.frames or first.get(_identity(connection), ()))

    return _changed(conversations, shared)


def _changed(
    conversations: Sequence[Conversation], change: Callable[[Connection], Connection]
) -> list[Conversation]:
    """In the order of the file, which is that of first use."""
    return [
        replace(each, connections=tuple(map(change, dict.fromkeys(map(each.connection, each.rounds)))))
        for each in conversations
    ]


def _identity(connection: Connection) -> Hashable:
    facts = connection.server_name, connection.transport, connection.address, connection.revision
    return *facts, connection.client, canonical(connection.capabilities)


def _shortened(frames: list[Frame], calls: Sequence[Call]) -> list[Frame]:
    request, got = sent_in(frames).call, outcome_of(frames)
    listing = next((each for each in LISTINGS if each.method == request.method), None)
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
