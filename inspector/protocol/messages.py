"""Builds what the client sends."""

from dataclasses import dataclass

from inspector import __version__
from inspector.model import Call, Connection, Draft, Headers
from inspector.protocol import revisions
from inspector.protocol.catalog import catalog
from inspector.protocol.drafts import state_to_send
from inspector.protocol.param_headers import param_headers
from inspector.wire.headers import encode_value
from inspector.wire.jsontext import ABSENT, Json, JsonObject, as_object, as_text, dump, parse

CLIENT_INFO = {"name": "mrtr-inspector", "version": __version__}


@dataclass(frozen=True)
class Outgoing:
    body: bytes
    # The id that the reply will have; ABSENT when the message has none.
    id: Json
    # The headers that the protocol derives from the message.
    headers: Headers = ()
    # The user's changes to the finished headers; None removes one.
    header_edits: tuple[tuple[str, str | None], ...] = ()


def request(
    connection: Connection, request_id: int, call: Call, meta: JsonObject | None = None
) -> JsonObject:
    required = {
        revisions.META_REVISION: connection.revision,
        revisions.META_CLIENT: CLIENT_INFO,
        revisions.META_CAPABILITIES: connection.capabilities,
    }
    params = call.params | {"_meta": required | (meta or {})}
    return {"jsonrpc": "2.0", "id": request_id, "method": call.method, "params": params}


def draft_body(connection: Connection, request_id: int, draft: Draft) -> bytes:
    if raw := next((edit for edit in draft.edits if edit.kind == "raw"), None):
        return as_text(raw.value).encode(errors="backslashreplace")
    carried = {"inputResponses": draft.responses, "requestState": state_to_send(draft)}
    params = draft.call.params | {key: value for key, value in carried.items() if value is not ABSENT}
    live_updates = {"progressToken": request_id, revisions.META_LOG_LEVEL: "debug"}
    return dump(request(connection, request_id, Call(draft.call.method, params), live_updates)).encode()


def outgoing(connection: Connection, body: bytes, fallback: Call) -> Outgoing:
    """Derives the headers from the body itself, so that they follow every edit.

    `fallback` stands in for a body that was made invalid on purpose.
    """
    message = as_object(parse(body))
    method = message.get("method")
    call = Call(method, as_object(message.get("params"))) if isinstance(method, str) else fallback
    revision = (
        as_text(as_object(call.params.get("_meta")).get(revisions.META_REVISION)) or connection.revision
    )
    headers = [("MCP-Protocol-Version", encode_value(revision)), ("Mcp-Method", encode_value(call.method))]
    if call.method in revisions.CALL_METHODS:
        headers.append(("Mcp-Name", encode_value(call.target)))
    if call.method == "tools/call" and (tool := catalog(connection).entry_for(call)):
        headers.extend(param_headers(tool.schema, call.arguments))
    return Outgoing(body, message.get("id", ABSENT), tuple(headers))
