"""For every lint rule, recordings in which it fires and recordings in which it does not."""

from inspector.protocol.model import AnswersEdit, HeadersEdit, RawEdit, StateEdit
from inspector.protocol.revisions import META_CAPABILITIES
from inspector.protocol.wire.jsontext import RepeatedKeys, dump
from tests.lint import reply_cases
from tests.lint.recordings import (
    EVERYTHING,
    HINTS,
    NAME,
    OLD,
    again,
    asking,
    call,
    discovered,
    elicit,
    failing,
    field,
    listed,
    of_clients,
    on_get_stream,
    over_http,
    polled,
    sample,
    says,
    state,
    task,
    url,
    waiting,
)
from tests.support.records import accept
from tests.support.scripted import asks, done, form, tool

ROOTS = {"method": "roots/list"}
TEXT = {"type": "text", "text": "Hi"}
USE = {"type": "tool_use", "id": "1", "name": "t", "input": {}}
RESULT = {"type": "tool_result", "toolUseId": "1", "content": []}
TIME = {"type": "object", "properties": {"at": {"type": "string", "format": "date-time"}}}
COUNT = {"type": "object", "properties": {"n": {"type": "integer"}}}
CHOICES = {"type": "array", "items": {"anyOf": [{"const": "a", "title": "A"}]}}
LINK = {"type": "string", "description": "See https://example.com"}
JWT = "eyJhbGciOiJIUzI1NiJ9.eyJzdWIiOiIxIn0.abcdefghijk"
CONTEXT = {"sampling": {"context": {}}}
DECLINE = {"action": "decline"}
NEEDS_ROOTS = failing(-32021, data={"requiredCapabilities": {"roots": {}}})
# The SDKs' own words.
NO_CHANNEL = failing(
    -32600,
    "Cannot send 'elicitation/create': "
    "this transport context has no back-channel for server-initiated requests.",
)
UNAVAILABLE = done(
    "elicitation via server-initiated requests is unavailable on 2026-07-28 connections.", isError=True
)
INVALID = failing(-32603, "Handler returned an invalid result")
Q = "/result/inputRequests/q"
F = f"{Q}/params/requestedSchema/properties/f"

# Each rule's pointer in its first recording, the recordings where it fires, and those where it does not.
CASES = reply_cases.CASES | {
    "response-malformed": (
        "/result",
        [call({"result": 7}), call(failing("x")), call(failing(1, None))],
        [call(failing(1))],
    ),
    "result-type-missing": (
        "/result",
        [call({"content": []})],
        [
            call(done()),
            call({"content": []}, on=OLD),
            call({"content": []}, edit=RawEdit("{}")),
            call({"content": []}, edit=HeadersEdit({"MCP-Protocol-Version": OLD})),
        ],
    ),
    "result-type-unknown": (
        "/result/resultType",
        [
            call({"resultType": "incomplete"}),
            call({"resultType": "task"}, declared={}),
            call({"resultType": "stream"}, declared={"extensions": {"io.modelcontextprotocol/tasks": {}}}),
            call({"resultType": 7}, declared={"extensions": {"com.example/stream": {}}}),
        ],
        [
            call(done()),
            call({"resultType": "stream"}, declared={"extensions": {"com.example/stream": {}}}),
            call({"resultType": "task"}, declared={"extensions": {"io.modelcontextprotocol/tasks": {}}}),
        ],
    ),
    "input-required-empty": (
        "/result",
        [call(asks())],
        [call(asks("")), call(asks() | {"inputRequests": {}})],
    ),
    "input-requests-empty": (
        "/result/inputRequests",
        [call(asks() | {"inputRequests": {}})],
        [call(asks("s") | {"inputRequests": {}}), call(asks()), asking(NAME)],
    ),
    "asks-on-complete": (
        "/result/inputRequests",
        [call(done(inputRequests={"q": NAME})), call(done(requestState="s"))],
        [call(done()), call(done(inputRequests={"q": NAME}), method="tasks/get")],
    ),
    "interim-result-wrapped": (
        "/result/content/0/text",
        [call(done(dump(asks("s")))), call(done(structuredContent={"result": asks("s")}))],
        [call(done('A server may answer {"resultType": "input_required"}.'))],
    ),
    "input-required-wrong-method": (
        "/result/resultType",
        [asking(NAME, method="tools/list")],
        [asking(NAME, method="prompts/get")],
    ),
    "input-required-wrong-revision": (
        "/result/resultType",
        [asking(NAME, on=OLD)],
        [asking(NAME), call(NAME, on=OLD)],
    ),
    "state-not-string": (
        "/result/requestState",
        [call(asks({"step": 1})), call(asks(None))],
        [call(asks(""))],
    ),
    "error-code-retired": (
        "/error/code",
        [call(failing(-32042)), call(failing(-32002))],
        [call(failing(-32042), on=OLD)],
    ),
    "capability-error-incomplete": (
        "/error/data",
        [call(failing(-32021)), call(failing(-32021, data={"requiredCapabilities": {}}))],
        [call(NEEDS_ROOTS)],
    ),
    "capability-error-status": (
        "/error/code",
        [over_http(call(NEEDS_ROOTS), 200)],
        [over_http(call(NEEDS_ROOTS), 400), call(NEEDS_ROOTS), over_http(call(failing(1)), 200)],
    ),
    "content-malformed": (
        "/result/content/1",
        [
            call(done(content=[TEXT, "Hi"])),
            call(done(content=[{"type": "text"}])),
            call(done(content=[USE])),
            call(done(content=[{"type": "resource", "resource": {"uri": "a:b"}}])),
            call(done(messages=[{"role": "system", "content": TEXT}]), method="prompts/get"),
            call(done(contents=[{"text": ""}]), method="resources/read"),
        ],
        [
            call(done(content=[TEXT, {"type": "resource_link", "uri": "a:b", "name": "b"}])),
            call(done(content=[{"type": "resource", "resource": {"uri": "a:b", "blob": ""}}])),
            call(done(messages=[{"role": "user", "content": TEXT}]), method="prompts/get"),
            call(done(contents=[{"uri": "a:b", "text": ""}]), method="resources/read"),
        ],
    ),
    "content-missing": (
        "/result/content",
        [call({"resultType": "complete"})],
        [call(done()), call(asks("s"))],
    ),
    "output-schema-broken": (
        "/result/structuredContent/n",
        [call(done(structuredContent={"n": "x"}), output=COUNT), call(done(), output=COUNT)],
        [
            call(done(structuredContent={"n": 1}), output=COUNT),
            call(done(structuredContent={"at": "2026-01-02T03:04:05"}), output=TIME),
            call(done(isError=True), output=COUNT),
            call(done(structuredContent={"n": "[secret:pin]"}), output=COUNT),
            call(done(), output=COUNT, on="2025-03-26"),
            call(done(structuredContent={"n": "x"}), output=COUNT, edit=AnswersEdit(("q",))),
        ],
    ),
    "output-format-unmet": (
        "/result/structuredContent/at",
        [call(done(structuredContent={"at": "2026-01-02T03:04:05"}), output=TIME)],
        [call(done(structuredContent={"at": at}), output=TIME) for at in ("2026-01-02T03:04:05Z", 7)],
    ),
    "cache-hints-missing": (
        "/result/ttlMs",
        [call(done(), method="resources/read"), call(done(**HINTS | {"ttlMs": -1}), method="resources/read")],
        [
            call(done(**HINTS), method="resources/read"),
            call(done(), method="resources/read", on=OLD),
            call(done()),
        ],
    ),
    "stdout-noise": ("", [call(b"Starting up")], [call(done())]),
    "server-request": ("/method", [call(NAME), call({"method": "ping"})], [call(NAME, on=OLD), asking(NAME)]),
    "ask-on-get-stream": (
        "/method",
        [on_get_stream(call(NAME, on=OLD))],
        [call(NAME, on=OLD), on_get_stream(call(ROOTS, on=OLD))],
    ),
    "input-requests-not-map": (
        "/result/inputRequests",
        [call(asks() | {"inputRequests": [NAME]})],
        [call(asks("s"))],
    ),
    "ask-key-repeated": (
        "/result/inputRequests/a~1b",
        [call(asks() | {"inputRequests": RepeatedKeys([("a/b", NAME), ("a/b", ROOTS)])})],
        [call(asks(a=NAME, b=NAME))],
    ),
    "ask-method-illegal": (
        f"{Q}/method",
        [asking({"method": "ping"}), asking(NAME["params"])],
        [asking(ROOTS)],
    ),
    "ask-params-invalid": (
        f"{Q}/params/requestedSchema",
        [
            asking(elicit()),
            asking(sample(maxTokens="9")),
            asking(ROOTS | {"params": []}),
            call(url(), on=OLD),
        ],
        [asking(ROOTS), asking(url()), asking(sample()), call(url(elicitationId="1"), on=OLD)],
    ),
    "elicitation-mode-unknown": (f"{Q}/params/mode", [asking(elicit(mode="link"))], [asking(NAME)]),
    "capability-undeclared": (
        Q,
        [
            asking(NAME, declared={}),
            asking(url(), declared={"elicitation": {}}),
            call(ROOTS, on=OLD, declared={}),
            asking(sample(tools=[]), declared={"sampling": {}}),
            asking(NAME, params={"_meta": {META_CAPABILITIES: {}}}),
        ],
        [
            asking(NAME, declared={"elicitation": {}}),
            asking(ROOTS, declared={}, params={"_meta": {META_CAPABILITIES: EVERYTHING}}),
        ],
    ),
    "elicitation-leftover": (
        f"{Q}/params/elicitationId",
        [asking(url(elicitationId="1")), call({"method": "notifications/elicitation/complete", "id": None})],
        [asking(url()), call(url(elicitationId="1"), on=OLD)],
    ),
    "form-schema-not-flat": (
        F,
        [
            field("object"),
            field({"anyOf": []}),
            field({"type": "array", "items": {"type": "string"}}),
            field({"type": "string", "format": "uuid"}),
            field({"type": "string", "enum": [1]}),
            field({"type": "string", "enum": "a"}),
            field({"type": "string", "oneOf": [{"const": "a"}]}),
            field({"type": "array", "items": {"anyOf": [{"const": "a"}]}}),
            field({"type": "array", "items": {"enum": ["a"]}}),
            field({"type": "number", "minimum": "1"}),
            asking(elicit(requestedSchema={})),
            call(form("?", f=CHOICES), on="2025-06-18"),
        ],
        [field("integer"), field(CHOICES), field({"type": "string", "format": "date"}), asking(form("?"))],
    ),
    "form-keyword-unsupported": (
        f"{F}/enum",
        [field({"type": "integer", "enum": [1]}), field({"type": "string", "pattern": "a"})],
        [
            field({"type": "string", "enum": ["a"]}),
            call(form("?", f={"type": "string", "pattern": "a"}), on=OLD),
        ],
    ),
    "form-default-wrong-type": (
        f"{F}/default",
        [field({"type": "boolean", "default": "yes"}), field(CHOICES | {"default": [1]})],
        [
            field({"type": "string", "default": None}),
            field({"type": "integer", "default": 1.5}),
            field({"type": "integer", "default": "[secret:pin]"}),
        ],
    ),
    "form-required-unknown": (
        f"{Q}/params/requestedSchema/required/0",
        [asking(elicit(requestedSchema=COUNT | {"required": ["m"]}))],
        [asking(elicit(requestedSchema=COUNT | {"required": ["n"]}))],
    ),
    "form-default-invalid": (
        f"{F}/default",
        [
            field({"type": "integer", "default": 1.5}),
            field({"type": "number", "minimum": 1, "default": 0}),
            field(CHOICES | {"default": ["b"]}),
            field({"type": "string", "default": None}),
            field({"type": "string", "format": "date", "default": "2026-02-30"}),
        ],
        [
            field(CHOICES | {"default": ["a"]}),
            field({"type": "boolean", "default": False}),
            field({"type": "boolean", "default": "yes"}),
            field({"type": "integer", "default": "[secret:pin]"}),
        ],
    ),
    "form-asks-secret": (
        F,
        [
            field({"type": "string", "title": "Your password"}),
            field("string", "apiKey"),
            field({"type": "string", "description": "Your API access token"}, "token"),
            asking(form("Enter your GitHub password", value="string")),
            asking(form("What is the API key for the shop?", value="string")),
            field("string", "card_number"),
        ],
        [
            field("boolean", "reset_password"),
            field("string", "key"),
            field("string", "shipping"),
            field({"type": "string", "description": "The name of your API key"}),
            asking(form("Your name? Never enter a password.", value="string")),
            asking(form("Enter your email to reset your password", value="string")),
            asking(form("Which secret?", value="string")),
            asking(form("Keep your password?", value="boolean")),
            field("string", "secret_name"),
        ],
    ),
    "form-has-link": (
        f"{Q}/params/message",
        [
            asking(form("See https://example.com")),
            field(LINK),
            field(LINK, "security_question"),
            field({"type": "string", "title": "See https://example.com"}),
        ],
        [
            asking(NAME),
            field(LINK, "callbackURL"),
            field(LINK, "website"),
            field({"type": "string", "format": "uri", "description": "Such as https://example.com"}),
        ],
    ),
    "url-invalid": (
        f"{Q}/params/url",
        [asking(url("/login")), asking(url("https://[")), asking(url("https://"))],
        [asking(url()), asking(url("[secret:URL]")), asking(url("https://[secret:HOST]/a"))],
    ),
    "url-not-https": (
        f"{Q}/params/url",
        [
            asking(url("http://example.com")),
            asking(url("javascript:alert(1)")),
            asking(url("http://localhost.example.com")),
        ],
        [asking(url()), asking(url("http://127.0.0.1:8000/a"))],
    ),
    "url-holds-secret": (
        f"{Q}/params/url",
        [
            asking(url(f"https://{rest}"))
            for rest in (
                "a:b@example.com",
                "example.com?access_token=1",
                "example.com?u=a%40b.org",
                f"example.com?token={JWT}",
            )
        ],
        [asking(url()), asking(url(f"https://example.com?state={JWT}&token=7"))],
    ),
    "sampling-message-invalid": (
        f"{Q}/params/messages/0",
        [
            asking(sample(says("system", TEXT))),
            asking(sample({"role": "user", "content": "Hi"})),
            asking(sample(says("assistant", RESULT))),
            asking(sample(says("user", USE))),
            asking(sample(says("user", RESULT | {"content": ["x"]}))),
        ],
        [
            asking(sample({"role": "user", "content": TEXT}, says("assistant", USE))),
            asking(sample(says("user", RESULT | {"content": [TEXT]}))),
        ],
    ),
    "sampling-option-invalid": (
        f"{Q}/params/modelPreferences/costPriority",
        [
            asking(sample(modelPreferences={"costPriority": 2})),
            asking(sample(toolChoice="auto")),
            asking(sample(tools=[{}])),
            asking(sample(stopSequences=[1])),
            asking(sample(modelPreferences={"hints": ["small"]})),
            asking(sample(modelPreferences={"hints": {}})),
        ],
        [
            asking(sample(stopSequences=["."], modelPreferences={"hints": [{"name": "small"}, {}]})),
            asking(
                sample(modelPreferences={"costPriority": 1}, tools=[tool("t")], toolChoice={"mode": "none"})
            ),
        ],
    ),
    "sampling-results-mixed": (
        f"{Q}/params/messages/0/content",
        [asking(sample(says("user", RESULT, TEXT)))],
        [asking(sample(says("user", RESULT, RESULT)))],
    ),
    "sampling-tools-unbalanced": (
        f"{Q}/params/messages/0",
        [asking(sample(says("assistant", USE))), asking(sample(says("user", RESULT)))],
        [asking(sample(says("assistant", TEXT, USE), says("user", RESULT)))],
    ),
    "sampling-context-undeclared": (
        f"{Q}/params/includeContext",
        [asking(sample(includeContext="thisServer"))],
        [
            asking(sample(includeContext="thisServer"), declared={"sampling": {"context": {}}}),
            call(sample(includeContext="thisServer"), on="2025-06-18"),
        ],
    ),
    "sampling-context-deprecated": (
        f"{Q}/params/includeContext",
        [asking(sample(includeContext="allServers"), declared=CONTEXT)],
        [
            asking(sample(includeContext="none"), declared=CONTEXT),
            asking(sample(includeContext="allServers")),
            call(sample(includeContext="allServers"), on=OLD, declared=CONTEXT),
        ],
    ),
    "asked-again-after-decline": (
        Q,
        [again(DECLINE)],
        [
            again({"action": "cancel"}),
            again(DECLINE, form("Sure?")),
            again(DECLINE, first=url()),
            again(DECLINE, edit=StateEdit("x")),
        ],
    ),
    "asked-again-after-answer": (
        Q,
        [again(accept(name="Ada"))],
        [
            again(accept(name=7)),
            again(accept(name="Ada"), form("That is taken. Name?", name="string")),
            again({"action": "accept"}, first=url()),
            again(accept(name="Ada"), edit=StateEdit()),
        ],
    ),
    "too-many-rounds": (
        "/result",
        [call(*[asks("s")] * 11)],
        [call(*[asks("s")] * 10, done()), call(*[asks("s")] * 12)],
    ),
    "state-holds-secret": (
        "/result/requestState",
        [
            state({"user": {"password": "x"}}),
            state(["sk-" + "a1" * 12]),
            state({"a": "[secret:Authorization]"}),
        ],
        [
            state({"key": "name", "pageToken": "2", "sig": "abc"}),
            state({"folder": "[secret:ROOT]"}),
            call(asks("v1.x9Zq")),
        ],
    ),
    "sdk-asks-mid-call": (
        "/result/content/0/text",
        [call(UNAVAILABLE), call(NO_CHANNEL)],
        [call(NO_CHANNEL, on=OLD), call(UNAVAILABLE | {"isError": False})],
    ),
    "sdk-stateless-cannot-ask": ("/error/message", [call(NO_CHANNEL, on=OLD)], [call(NO_CHANNEL)]),
    "sdk-rounds-on-legacy": (
        "/error/message",
        [
            call(INVALID, on=OLD),
            call(failing(-32602, "Tool 't' returned an InputRequiredResult to request"), on=OLD),
        ],
        [call(INVALID), call(failing(-32603), on=OLD)],
    ),
    "capability-required": (
        "/error/data/requiredCapabilities",
        [call(NEEDS_ROOTS, declared={})],
        [call(NEEDS_ROOTS)],
    ),
    "list-failed": (
        "/result/tools",
        [listed({"tools": {}})],
        [
            listed({"tools": [], "nextCursor": ""}, {"tools": []}),
            listed({"tools": [], "nextCursor": "2"}),
            listed({"tools": [], "resultType": "input_required", "requestState": "s"}),
        ],
    ),
    "list-over-limit": ("", [listed({"tools": [], "nextCursor": "2"})], [listed({"tools": {}})]),
    "list-entry-malformed": ("/result/tools/0", [listed({"tools": [7]})], [listed({"tools": [tool("a")]})]),
    "list-cursor-repeated": (
        "/result/nextCursor",
        [listed(*[{"tools": [], "nextCursor": "p"}] * 2)],
        [listed({"tools": [], "nextCursor": "p"}, {"tools": []})],
    ),
    "tool-header-invalid": (
        "/result/tools/0",
        [listed({"tools": [tool("a", n={"type": "number", "x-mcp-header": "N"})]})],
        [listed({"tools": [tool("a", n={"type": "string", "x-mcp-header": "N"})]})],
    ),
    "tool-input-schema-invalid": (
        "/result/tools/0/inputSchema",
        [
            listed({"tools": [{"name": "a"} | rest]})
            for rest in ({"inputSchema": None}, {"inputSchema": {}}, {})
        ],
        [listed({"tools": [tool("a")]})],
    ),
    "tool-name-unusual": (
        "/result/tools/0/name",
        [listed({"tools": [tool(name)]}) for name in ("a b", "é", "a" * 129)],
        [listed({"tools": [tool("admin.get-User_2")]})],
    ),
    "list-result-type-invalid": (
        "/result",
        [
            listed({"tools": []}, hints={}),
            listed({"tools": [], "resultType": "done"}),
            discovered({}),
            discovered({"resultType": "done"}),
        ],
        [listed({"tools": []}), listed({"tools": []}, hints={}, revision=OLD), discovered(HINTS)],
    ),
    "tool-name-repeated": (
        "/result/tools/1/name",
        [
            listed({"tools": [tool("a")] * 2}),
            listed({"tools": [tool("a")], "nextCursor": "p"}, {"tools": [tool("a")]}),
        ],
        [
            listed(*[{"tools": [tool("a"), tool("A")]}] * 2),
            listed(*[{"tools": [tool("a")], "nextCursor": "p"}] * 2),
        ],
    ),
    "list-cache-hints-missing": (
        "/result/cacheScope",
        [listed({"tools": []}, hints={"ttlMs": 0})],
        [listed({"tools": []}), listed({"tools": []}, hints={}, revision=OLD)],
    ),
    "task-undeclared": (
        "/result/resultType",
        [call(task(resultType="task"), declared={})],
        [polled([task()]), call(done(), declared={})],
    ),
    "task-wrong-method": (
        "/result/resultType",
        [call(task(resultType="task"), method="prompts/get")],
        [polled([task()])],
    ),
    "task-malformed": (
        "/result/ttlMs",
        [
            polled([task(ttlMs=...)] * 3),
            call({"resultType": "task"}),
            *(polled([task(each)]) for each in ("completed", "failed", "input_required", "done")),
            polled([task(createdAt="today")]),
        ],
        [
            polled([waiting(q=NAME)], [task("completed", result=done())]),
            call(task("failed", resultType="task")),
        ],
    ),
    "task-result-type": (
        "/result/resultType",
        [polled([task(resultType=...)] * 2), polled([task(resultType="task")])],
        [polled([waiting(q=NAME)], [task()])],
    ),
    "task-key-reused": (
        "/result/inputRequests/q",
        [
            polled([waiting(q=NAME)], [task(), waiting(q=NAME)]),
            polled([waiting(q=NAME, r=NAME)], [waiting(r=ROOTS)]),
        ],
        [
            polled([waiting(q=NAME)], [waiting(q=NAME), waiting(r=NAME)]),
            polled([waiting(q=NAME, r=NAME)], [waiting(r=NAME)]),
        ],
    ),
    "client-state-changed": of_clients("/params/requestState", requestState="S"),
    "client-state-dropped": of_clients("/params", requestState=...),
    "client-state-invented": of_clients("/params/requestState", issued=..., requestState="s"),
    "client-state-unknown": of_clients("/params/requestState", name="other"),
    "client-id-reused": of_clients("/id", request_id=1),
    "client-ask-unanswered": of_clients("/params/inputResponses", inputResponses={}),
    "client-answer-invalid": of_clients(
        "/params/inputResponses/q/content/name", inputResponses={"q": accept(name=1)}
    ),
    "client-arguments-changed": of_clients("/params/arguments", arguments={"n": 1}),
    "list-input-required": ("/result/resultType", [listed(asks("s"))], [listed({"tools": []})]),
}
