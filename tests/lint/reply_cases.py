"""As in `cases.py`, for the rules on envelopes, notifications, members and a tool's schemas."""

from inspector.protocol.model import RawEdit, StateEdit
from inspector.protocol.revisions import META_SUBSCRIPTION
from tests.lint.recordings import (
    HINTS,
    OLD,
    call,
    carried,
    discovered,
    failing,
    listed,
    notified,
    progress,
    schemas,
)
from tests.support.records import connection_of, exchange
from tests.support.scripted import done, notification, tool

DONE = {"result": done()}
LOG = notification("notifications/message", level="info", data=None)
CHANGED = "notifications/tools/list_changed"
TUPLE = {"properties": {"at": {"type": "array", "items": [{"type": "number"}]}}}
DRAFT_7 = {"$schema": "http://json-schema.org/draft-07/schema#"}
SCHEMA = "/result/tools/0/inputSchema"
LIST_REQUEST, LIST_REPLY = exchange("tools/list", {}, HINTS | {"tools": []})


def image(data):
    return call(done(content=[{"type": "image", "mimeType": "image/png", "data": data}]))


def referring(target, **more):
    return schemas({"properties": {"to": {"$ref": target}}} | more)


def pages(*scopes):
    return listed(
        {"tools": [], "cacheScope": scopes[0], "nextCursor": "2"}, {"tools": [], "cacheScope": scopes[1]}
    )


CASES = {
    "message-malformed": (
        "/jsonrpc",
        [
            call(b'{"id": 1, "result": {}}'),
            call(DONE | {"jsonrpc": 2}),
            call(DONE | {"error": None}),
            notified(b"[DONE]"),
            notified(LOG | {"params": []}),
        ],
        [call(done()), notified(b"", LOG), carried(call(b'{"error": "denied"}'), status=403)],
    ),
    "response-id-wrong": (
        "/id",
        [call(DONE | {"id": "1"}), call(DONE | {"id": 0}), carried(call(failing(1) | {"id": None}))],
        [
            call(done()),
            call(failing(-32700) | {"id": None}),
            call(failing(-32600) | {"id": None}, edit=RawEdit("{}")),
            carried(call(failing(-32000) | {"id": None}), status=403),
        ],
    ),
    "response-missing": (
        "",
        [carried(call(b"<html>")), carried(call(b""), status=202), carried(call(b'{"content": []}'))],
        [
            carried(call(done())),
            carried(call(b"<html>"), status=502),
            carried(call(b"", edit=RawEdit("{}")), status=202),
        ],
    ),
    "reply-content-type": (
        "",
        [carried(call(done()), content_type=each) for each in ("text/plain", "")],
        [carried(call(done()), content_type="Application/JSON; charset=utf-8"), notified(), call(done())],
    ),
    "reply-event-named": (
        "",
        [carried(call(done()), event="result")],
        [carried(call(done()), event=each) for each in ("message", "")],
    ),
    "result-status": (
        "",
        [carried(call(done()), status=500), carried(call(done()), status=202, event="")],
        [carried(call(done())), carried(call(failing(-32603)), status=500)],
    ),
    "error-code-reserved": (
        "/error/code",
        [call(failing(-32050)), call(failing(-32099))],
        [*(call(failing(each)) for each in (-32020, -32042, -32019, -32100)), call(failing(-32050), on=OLD)],
    ),
    "error-status": (
        "/error/code",
        [
            *(carried(call(failing(each))) for each in (-32020, -32022)),
            carried(call(failing(-32601), method="tools/unknown")),
        ],
        [
            carried(call(failing(-32020)), status=400),
            carried(call(failing(-32601), method="tools/unknown"), status=404),
            carried(call(failing(-32601))),
            carried(call(failing(-32601)), event=""),
            carried(call(failing(-32601), on=OLD)),
            call(failing(-32601)),
        ],
    ),
    "result-member-invalid": (
        "/result/isError",
        [
            call(done(isError="true")),
            call(done(content=[{"type": "text", "text": "", "annotations": None}])),
            call(done(structuredContent=[]), on=OLD),
        ],
        [call(done(isError=False, structuredContent=[], own=None)), call(done(_meta="[secret:x]"))],
    ),
    "content-not-base64": (
        "/result/content/0/data",
        [
            *map(image, ("not base64!", "data:image/png;base64,AAAA", "AA-_", "AAAAA", "b'AAAA'")),
            call(HINTS | {"contents": [{"uri": "a:b", "blob": "?"}]}, method="resources/read"),
        ],
        [
            *map(image, ("", "AAA=", "AAA", "AAAA\nAA==\n", "AA[secret:x]", "AAAA" * 60_000)),
            call(done(content=[{"type": "image", "data": "?"}]), edit=StateEdit("?")),
        ],
    ),
    "notification-malformed": (
        "/params/level",
        [
            notified(*[notification("notifications/message", level="warn", data=1)] * 3),
            notified(*progress("1")),
        ],
        [notified(LOG, *progress(0.5))],
    ),
    "progress-not-increasing": (
        "/params/progress",
        [notified(*progress(2, 1, 0)), notified(*progress(1, 1))],
        [notified(*progress(0, 0.5, 1)), notified(*progress(2), *progress(1, token=2))],
    ),
    "progress-token-unknown": (
        "/params/progressToken",
        [notified(*progress(1, 2, token="1")), notified(*progress(1), meta={})],
        [notified(*progress(1))],
    ),
    "log-capability-missing": (
        "/method",
        [notified(LOG, LOG, offers={"tools": {}})],
        [notified(LOG), notified(offers={"tools": {}})],
    ),
    "log-not-requested": (
        "/method",
        [notified(LOG, meta={"progressToken": 1})],
        [notified(LOG), notified(LOG, meta={"progressToken": 1}, on=OLD)],
    ),
    "server-cancels": (
        "/method",
        [notified(notification("notifications/cancelled", requestId=1))],
        [notified(notification("notifications/cancelled", requestId=1), on=OLD)],
    ),
    "notification-unsubscribed": (
        "/method",
        [notified(notification(CHANGED))],
        [
            notified(notification(CHANGED), on=OLD),
            notified(notification(CHANGED, _meta={META_SUBSCRIPTION: 2})),
        ],
    ),
    "sdk-exception-hidden": (
        "/result/content/0/text",
        [
            call(done("An error occurred invoking 't'.", isError=True)),
            call(failing(-32603, "An error occurred.")),
        ],
        [
            call(done("An error occurred invoking 't': No seats", isError=True)),
            call(done("An error occurred.")),
        ],
    ),
    "sdk-bridge-limit": (
        "/error/message",
        [call(failing(-32603, "MRTR-native tool exceeded 10 retry rounds without completing."), on=OLD)],
        [call(failing(-32603), on=OLD)],
    ),
    "sdk-task-cannot-ask": (
        "/error/message",
        [call(failing(-32600, "MRTR and tasks cannot be composed via [McpServerTool] yet."))],
        [call(failing(-32600))],
    ),
    "list-reply-malformed": (
        "/jsonrpc",
        [connection_of(LIST_REQUEST, call(b'{"id": 1, "result": {"tools": []}}').rounds[0].frames[1])],
        [connection_of(LIST_REQUEST, LIST_REPLY)],
    ),
    "list-member-invalid": (
        "/result/nextCursor",
        [
            listed({"tools": [], "nextCursor": None}),
            listed({"tools": [{"name": "a"}] * 201 + [tool("t") | {"description": None}]}),
            discovered(HINTS | {"capabilities": {"tools": True}}),
        ],
        [listed({"tools": [tool("t") | {"own": None}]}), discovered(HINTS | {"capabilities": {"tools": {}}})],
    ),
    "list-cache-scope-differs": (
        "/result/cacheScope",
        [pages("private", "public")],
        [pages("public", "public")],
    ),
    "tool-schema-invalid": (
        f"{SCHEMA}/properties/at/items",
        [
            schemas(TUPLE),
            schemas(TUPLE, "outputSchema"),
            schemas({"properties": {"n": {"type": "int"}}} | DRAFT_7),
            schemas({"properties": {"n": {"type": "string", "required": True}}}),
        ],
        [
            schemas(TUPLE | DRAFT_7),
            schemas(TUPLE, revision="2025-06-18"),
            schemas(TUPLE | {"$schema": "https://example.com/own"}),
            schemas({"properties": {"type": True, "items": {"default": {"type": 7}}}}),
        ],
    ),
    "tool-schema-ref-dangling": (
        f"{SCHEMA}/properties/to/$ref",
        [referring("#/$defs/Gone"), schemas({"$ref": "#/type"}, "outputSchema")],
        [referring("#"), referring("#anchor"), referring("#/$defs/a~1b%20c", **{"$defs": {"a/b c": {}}})],
    ),
    "tool-schema-ref-external": (
        f"{SCHEMA}/properties/to/$ref",
        [referring("https://example.com/a.json")],
        [
            referring("https://json-schema.org/draft/2020-12/schema"),
            referring("https://example.com/a", **{"$defs": {"a": {"$id": "https://example.com/a"}}}),
        ],
    ),
}
