"""A round's recorded progress and log messages, for a client that asked for them."""

from collections.abc import Iterator

from inspector.protocol.model import Round
from inspector.protocol.revisions import META_LOG_LEVEL
from inspector.protocol.wire.jsontext import JsonObject, as_object

_LEVELS = ("debug", "info", "notice", "warning", "error", "critical", "alert", "emergency")


def has_logs(round: Round) -> bool:
    return any(notifications_for(round, {META_LOG_LEVEL: _LEVELS[0]}))


def notifications_for(round: Round, meta: JsonObject) -> Iterator[JsonObject]:
    """`meta` is that of the client's request."""
    wanted = _LEVELS[_LEVELS.index(level) :] if (level := meta.get(META_LOG_LEVEL)) in _LEVELS else ()
    for message in (frame.message for frame in round.frames if frame.sender == "server"):
        method, params = message.get("method"), as_object(message.get("params"))
        if method == "notifications/progress" and "progressToken" in meta:
            yield message | {"params": params | {"progressToken": meta["progressToken"]}}
        elif method == "notifications/message" and params.get("level") in wanted:
            yield message
