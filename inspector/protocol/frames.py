"""What a single frame is in JSON-RPC: a response, a server's own request, a batch, or noise."""

from dataclasses import replace

from inspector.protocol.model import Ask, Frame
from inspector.protocol.wire.jsontext import (
    ABSENT,
    Json,
    JsonObject,
    as_list,
    as_object,
    as_text,
    dump,
    same,
    spelled,
)


def is_response(message: JsonObject) -> bool:
    return "method" not in message and ("result" in message or "error" in message)


def unbatched(frame: Frame) -> list[Frame]:
    """Revision 2025-03-26 lets a peer put several messages in one array."""
    batch = [] if frame.stderr or frame.failure else as_list(frame.json)
    if not batch or not all("jsonrpc" in as_object(message) for message in batch):
        return [frame]
    return [replace(frame, body=dump(message).encode()) for message in batch]


def is_noise(frame: Frame) -> bool:
    """A line on a stdio server's stdout that is not a JSON-RPC message."""
    on_stdout = frame.sender == "server" and not (frame.stderr or frame.http) and frame.event is None
    message = unbatched(frame)[0].message if on_stdout else {}
    return on_stdout and not ("method" in message or is_response(message))


def request_key(request_id: Json) -> str:
    """A server's own request has no key, so its id gives it one."""
    return f"request-{spelled(request_id)}"


def server_request(frame: Frame) -> Ask | None:
    message = frame.message
    if frame.sender != "server" or "method" not in message or message.get("id") is None:
        return None
    return replace(ask_of(request_key(message["id"]), message), request_id=message["id"])


def track_asks(asks: dict[str, Ask], frame: Frame) -> None:
    """Keeps `asks` to those of the server's own requests that it still wants answered."""
    if ask := server_request(frame):
        if ask.method != "ping":
            asks[ask.key] = ask
    elif frame.sender == "server" and frame.message.get("method") == "notifications/cancelled":
        asks.pop(request_key(as_object(frame.message.get("params")).get("requestId")), None)


def cancels(message: JsonObject, request_id: Json) -> bool:
    named = as_object(message.get("params")).get("requestId")
    return message.get("method") == "notifications/cancelled" and same(named, request_id)


def is_reply(frame: Frame, request_id: Json) -> bool:
    message = frame.message
    if frame.sender != "server" or not is_response(message):
        return False
    if request_id is ABSENT or same(message.get("id"), request_id):
        return True
    # An error may lack the id that the server could not read. A gateway's {"error": ...} is no reply.
    return message.get("id") is None and "jsonrpc" in message and "error" in message


def holds_reply(frame: Frame, request_id: Json) -> bool:
    return any(is_reply(each, request_id) for each in unbatched(frame))


def ask_of(key: str, request: JsonObject) -> Ask:
    return Ask(key, as_text(request.get("method")), as_object(request.get("params")))
