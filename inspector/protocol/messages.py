"""Builds what the client sends."""

import re
import secrets
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from inspector import __version__
from inspector.protocol import revisions, tasks
from inspector.protocol.capabilities import declares
from inspector.protocol.catalog import catalog, param_headers
from inspector.protocol.drafts import state_to_send
from inspector.protocol.model import Ask, Call, Connection, Draft, Headers, RawEdit
from inspector.protocol.reading import outcome
from inspector.protocol.wire.headers import encode_value
from inspector.protocol.wire.jsontext import ABSENT, Json, JsonObject, as_object, as_text, dump, parse

_CLIENT_INFO = {"name": "mrtr-inspector", "version": __version__}
TRACEPARENT = "traceparent"


@dataclass(frozen=True)
class Outgoing:
    """A message that is ready for a transport: its bytes, and the id and headers derived from them."""

    body: bytes
    # The id that the reply will have; ABSENT when the message has none.
    id: Json
    # The headers that the protocol derives from the message.
    headers: Headers = ()
    # The user's changes to the finished headers; None removes one.
    header_edits: tuple[tuple[str, str | None], ...] = ()
    method: str = ""
    # False for notifications, and for responses to the server's own requests.
    awaits_reply: bool = True
    # For `tasks/result`: the task whose questions and notifications belong to this request.
    task_id: str = ""


def request(connection: Connection, request_id: int, call: Call, meta: JsonObject | None = None) -> bytes:
    """Returns the body of a request, with the `_meta` that the connection's revision requires."""
    modern = {
        revisions.META_REVISION: connection.revision,
        revisions.META_CLIENT: _CLIENT_INFO,
        revisions.META_CAPABILITIES: connection.capabilities,
    }
    meta = ({} if connection.revision in revisions.LEGACY else modern) | (meta or {})
    params = call.params | ({"_meta": meta | as_object(call.params.get("_meta"))} if meta else {})
    return _encoded({"id": request_id, "method": call.method, "params": params})


def notification(method: str, params: JsonObject | None = None) -> bytes:
    return _encoded({"method": method} | ({"params": params} if params else {}))


def subscription_end(request_id: Json) -> bytes:
    """Returns the response with which a server ends `subscriptions/listen`."""
    result = {"resultType": "complete", "_meta": {revisions.META_SUBSCRIPTION: request_id}}
    return _encoded({"id": request_id, "result": result})


def reply(
    ask: Ask,
    response: Json,
    refusal: str = "The user left this request unanswered.",
    code: int = revisions.INTERNAL_ERROR,
) -> bytes:
    """Returns the response to a server's own request. An answer that is ABSENT becomes an error."""
    error = {"code": code, "message": refusal}
    # An answer inside a task of 2025-11-25 must name that task, as its question did.
    if isinstance(response, dict) and (task := as_object(ask.params.get("_meta")).get(tasks.RELATED)):
        response = response | {"_meta": {tasks.RELATED: task} | as_object(response.get("_meta"))}
    return _encoded(
        {"id": ask.request_id} | ({"error": error} if response is ABSENT else {"result": response})
    )


def unattended_reply(ask: Ask) -> bytes:
    """Returns the response to a server's request that belongs to no call, so nobody can answer it."""
    responses: JsonObject = {"ping": {}, "roots/list": {"roots": []}}
    return reply(ask, responses.get(ask.method, ABSENT), "No call is open that this request could belong to.")


def initialize(connection: Connection) -> Call:
    offer = {"protocolVersion": connection.revision, "capabilities": connection.capabilities}
    return Call("initialize", offer | {"clientInfo": _CLIENT_INFO})


def new_traceparent() -> str:
    """Returns a W3C `traceparent` that begins a new, sampled trace."""
    return f"00-{secrets.token_hex(16)}-{secrets.token_hex(8)}-01"


def traceparent_in(message: JsonObject) -> str:
    """Returns a request's `traceparent`, if it has a valid one."""
    text = as_text(as_object(as_object(message.get("params")).get("_meta")).get(TRACEPARENT))
    return text if re.fullmatch("00-[0-9a-f]{32}-[0-9a-f]{16}-[0-9a-f]{2}", text) else ""


def draft_body(connection: Connection, request_id: int, draft: Draft, traced: bool = False) -> bytes:
    """Returns the body of the request that sends a draft: a call, a retry, or a request about a task."""
    trace: JsonObject = {TRACEPARENT: new_traceparent()} if traced else {}
    if raw := draft.edit(RawEdit):
        return raw.text.encode(errors="backslashreplace")
    if draft.parent and (task := outcome(draft.parent).task):
        asked = tasks.UPDATE if outcome(draft.parent).asks else tasks.GET
        method = tasks.CANCEL if draft.call.method == tasks.CANCEL else asked
        responses = (
            ({} if draft.responses is ABSENT else draft.responses) if method == tasks.UPDATE else ABSENT
        )
        return request(connection, request_id, task.call(method, responses), trace)
    responses = ABSENT if draft.parent and outcome(draft.parent).by_error else draft.responses
    carried = {"inputResponses": responses, "requestState": state_to_send(draft)}
    params = draft.call.params | {key: value for key, value in carried.items() if value is not ABSENT}
    if _runs_as_core_task(connection, draft.call):
        params.setdefault("task", {})
    log_level = {} if connection.revision in revisions.LEGACY else {revisions.META_LOG_LEVEL: "debug"}
    meta: JsonObject = {"progressToken": request_id, **log_level, **trace}
    return request(connection, request_id, Call(draft.call.method, params), meta)


def _runs_as_core_task(connection: Connection, call: Call) -> bool:
    """Says whether the client asks for this call to run as a task of 2025-11-25.

    On that revision the client asks, and only where both the server and the tool allow it.
    """
    if connection.revision not in revisions.LEGACY or call.method != "tools/call":
        return False
    offered = catalog(connection)
    requests = as_object(as_object(offered.capabilities.get("tasks")).get("requests"))
    tool = offered.entry_for(call)
    support = as_object(tool.definition.get("execution")).get("taskSupport") if tool else None
    allowed = "call" in as_object(requests.get("tools")) and support in ("optional", "required")
    if connection.profile and connection.profile.facts.asks_for_tasks is not None:
        return allowed and connection.profile.facts.asks_for_tasks
    # The profile does not say whether the client asks for tasks, so it asks where the tool requires one.
    unknown = (
        connection.profile is not None and connection.profile.facts.capabilities == connection.capabilities
    )
    return allowed and (
        declares(connection.capabilities, tasks.SWITCH) or (unknown and support == "required")
    )


def outgoing(
    connection: Connection, body: bytes, fallback: Call | None = None, as_listed: Callable[[str], str] = str
) -> Outgoing:
    """Prepares a body for a transport. The headers are derived from it, so they follow every edit.

    `fallback` stands in for a body that was made invalid on purpose. `as_listed` masks a tool's name as the
    recorded list has it.
    """
    message = as_object(parse(body))
    method = message.get("method")
    call = Call(method, as_object(message.get("params"))) if isinstance(method, str) else fallback
    meta = as_object(call.params.get("_meta")) if call else {}
    revision = as_text(meta.get(revisions.META_REVISION)) or connection.revision
    # The revision is not agreed until `initialize` has been answered.
    headers = [] if method == "initialize" else [("MCP-Protocol-Version", encode_value(revision))]
    if call and revision not in revisions.LEGACY:
        headers.extend(_mirrored(connection, call, as_listed))
    awaits_reply = call is not None and ("id" in message or not isinstance(method, str))
    request_id = message.get("id", ABSENT) if awaits_reply else ABSENT
    task_id = as_listed(tasks.named_by(message)) if method == tasks.RESULT else ""
    return Outgoing(
        body,
        request_id,
        tuple(headers),
        method=call.method if call else "",
        awaits_reply=awaits_reply,
        task_id=task_id,
    )


def _mirrored(
    connection: Connection, call: Call, as_listed: Callable[[str], str]
) -> Iterator[tuple[str, str]]:
    """Yields the `Mcp-*` headers that repeat parts of a request's body."""
    yield "Mcp-Method", encode_value(call.method)
    if call.method in revisions.CALL_METHODS:
        yield "Mcp-Name", encode_value(call.target)
    if call.method in tasks.METHODS:
        yield "Mcp-Name", encode_value(as_text(call.params.get("taskId")))
    if call.method == "tools/call" and (tool := catalog(connection).find("tool", as_listed(call.target))):
        yield from param_headers(tool.schema, call.arguments)


def _encoded(message: JsonObject) -> bytes:
    return dump({"jsonrpc": "2.0"} | message).encode()
