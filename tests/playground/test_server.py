"""Single rounds on the wire, with the mistakes that an SDK client would not let through."""

import json

import httpx
import pytest

from tests.support.certificates import PLAIN_HTTP
from tests.support.records import accept

ALL = {"elicitation": {"form": {}, "url": {}}, "sampling": {"tools": {}}, "roots": {}}
TOOLS = [
    "wizard",
    "answer",
    "deferred",
    "close_support_ticket",
    "confirm",
    "all_fields",
    "summarize",
    "list_roots",
    "plan_release",
    "connect_account",
    "slow_report",
    "transfer",
    "task_wizard",
    "ask_directly",
    "toggle_extra_tool",
]
ARGUMENTS = {"close_support_ticket": {"ticketId": 7}, "slow_report": {"steps": 1, "delay": 0}}
ASKING = [tool for tool in TOOLS if tool not in ("deferred", "ask_directly", "toggle_extra_tool")]
REJECTED = {
    "code": -32602,
    "message": "Invalid or expired requestState",
    "data": {"reason": "invalid_request_state"},
}


@pytest.fixture(scope="module")
def http():
    with httpx.Client(**PLAIN_HTTP, timeout=30) as client:
        yield client


@pytest.fixture
def send(http, playground_url):
    def send(method, capabilities=ALL, **params):
        meta = {
            "io.modelcontextprotocol/protocolVersion": "2026-07-28",
            "io.modelcontextprotocol/clientCapabilities": capabilities,
        }
        headers = {
            "Accept": "application/json, text/event-stream",
            "Content-Type": "application/json",
            "MCP-Protocol-Version": "2026-07-28",
            "Mcp-Method": method,
        }
        if name := params.get("name", params.get("uri")):
            headers["Mcp-Name"] = name
        message = {"jsonrpc": "2.0", "id": 1, "method": method, "params": {**params, "_meta": meta}}
        reply = http.post(playground_url, content=json.dumps(message), headers=headers).json()
        return reply.get("result") or reply["error"]

    return send


@pytest.fixture
def call(send):
    def call(tool, state=None, answers=None, *, capabilities=ALL, **arguments):
        retry = {"requestState": state, "inputResponses": answers}
        given = {key: value for key, value in retry.items() if value is not None}
        return send(
            "tools/call", capabilities, name=tool, arguments=ARGUMENTS.get(tool, {}) | arguments, **given
        )

    return call


def text(result):
    return result["content"][0]["text"]


def test_tools_are_listed_with_the_wizard_first(send):
    assert [tool["name"] for tool in send("tools/list")["tools"]] == TOOLS


@pytest.mark.parametrize(
    "method", ["server/discover", "tools/list", "prompts/list", "resources/list", "resources/templates/list"]
)
def test_lists_have_cache_hints(send, method):
    result = send(method)
    assert (result["ttlMs"], result["cacheScope"]) == (60_000, "public")


def test_editing_the_wizards_state_changes_the_greeting(call):
    second = call("wizard", call("wizard")["requestState"], {"name": accept(name="Ada")})
    assert json.loads(second["requestState"]) == {"step": "age", "name": "Ada"}
    edited = second["requestState"].replace("Ada", "Grace")
    result = call("wizard", edited, {"age": accept(age=36.0, extra=1), "unknown": accept()})
    assert text(result) == "Welcome, Grace! You are 36 years old."


@pytest.mark.parametrize("tool", ASKING)
def test_missing_answer_is_asked_again(call, tool):
    first = call(tool)
    assert call(tool, first.get("requestState"), {})["inputRequests"] == first["inputRequests"]


@pytest.mark.parametrize("tool", ASKING)
def test_answer_of_another_kind_is_asked_again(call, tool):
    first = call(tool)
    answers = {
        key: accept() if ask["method"] == "roots/list" else {"roots": []}
        for key, ask in first["inputRequests"].items()
    }
    assert call(tool, first.get("requestState"), answers)["inputRequests"] == first["inputRequests"]


@pytest.mark.parametrize("age", ["36", 36.5, -1, 10**30, True, ["36"]])
def test_invalid_age_is_asked_again(call, age):
    state = '{"step":"age","name":"Ada"}'
    again = call("wizard", state, {"age": accept(age=age)})
    assert (list(again["inputRequests"]), again["requestState"]) == (["age"], state)


@pytest.mark.parametrize(
    ("field", "good", "bad"),
    [
        ("email", "a@example.com", "a"),
        ("website", "https://example.com", "example"),
        ("birthday", "1815-12-10", "1815-13-10"),
        ("meeting", "2026-01-02T03:04:05Z", "2026-01-02T03:04"),
        ("color", "r", "Red"),
        ("days", ["mon"], ["sun"]),
    ],
)
def test_all_fields_checks_formats_and_choices(call, field, good, bad):
    def submit(value):
        return call("all_fields", None, {"profile": accept(nickname="Ada", **{field: value})})

    assert submit(good)["structuredContent"][field] == good
    assert submit(bad)["resultType"] == "input_required"


@pytest.mark.parametrize("action", ["decline", "cancel"])
@pytest.mark.parametrize(
    ("tool", "key", "said"),
    [
        ("wizard", "name", "Wizard stopped."),
        ("close_support_ticket", "closeReason", "The ticket stays open."),
        ("confirm", "confirm", "Not confirmed."),
        ("plan_release", "version", "No release planned."),
        ("connect_account", "account", "Account not connected."),
        ("transfer", "confirm", "Nothing was sent."),
    ],
)
def test_refusal_ends_the_call(call, tool, key, said, action):
    assert text(call(tool, call(tool).get("requestState"), {key: {"action": action}})) == said


@pytest.mark.parametrize("state", ["", "junk é", "[]", '{"step":"age"}', "e30=", 5, {}])
def test_damaged_state_is_rejected_everywhere(call, send, state):
    assert {tool: call(tool, state) for tool in TOOLS} == dict.fromkeys(TOOLS, REJECTED)
    assert send("prompts/get", name="release_notes", requestState=state) == REJECTED
    assert send("resources/read", uri="vault://report", requestState=state) == REJECTED


@pytest.mark.parametrize(
    ("tool", "arguments", "declared", "required"),
    [
        ("wizard", {}, {}, {"elicitation": {"form": {}}}),
        ("wizard", {}, {"elicitation": {"url": {}}}, {"elicitation": {"form": {}}}),
        ("connect_account", {}, {"elicitation": {}}, {"elicitation": {"url": {}}}),
        ("summarize", {"useTools": True}, {"sampling": {}}, {"sampling": {"tools": {}}}),
        ("plan_release", {}, {"elicitation": {}}, {"sampling": {}, "roots": {}}),
    ],
)
def test_undeclared_capability_is_named(call, tool, arguments, declared, required):
    error = call(tool, capabilities=declared, **arguments)
    assert (error["code"], error["data"]) == (-32021, {"requiredCapabilities": required})


def test_plan_release_asks_only_for_what_is_still_missing(call):
    answers = {"version": accept(version="2"), "roots": {"roots": []}}
    second = call("plan_release", call("plan_release")["requestState"], answers)
    assert list(second["inputRequests"]) == ["headline"]
    reply = {"role": "assistant", "model": "m", "content": {"type": "text", "text": "New"}}
    assert (
        text(call("plan_release", second["requestState"], {"headline": reply}))
        == "Release 2: New\nRoots: none"
    )


def test_account_connects_only_after_the_button_is_pressed(call, http, playground_url):
    first = call("connect_account")
    url = first["inputRequests"]["account"]["params"]["url"]
    retry = ("connect_account", first["requestState"], {"account": {"action": "accept"}})
    assert url.startswith(playground_url.removesuffix("mcp"))
    assert "<button>Connect</button>" in http.get(url).text
    assert "Not connected yet" in call(*retry)["inputRequests"]["account"]["params"]["message"]
    assert "Account connected" in http.post(url).text
    assert text(call(*retry)) == "Account connected."


def test_transfer_state_is_sealed_bound_and_expiring(call):
    yes = {"confirm": accept()}
    state = call("transfer", amount=5)["requestState"]
    done = text(call("transfer", state, yes, amount=5))
    assert done.startswith("Sent 5.00 to Grace")
    assert text(call("transfer", state, yes, amount=5)) == done
    assert call("transfer", None, yes, amount=5)["resultType"] == "input_required"
    assert call("transfer", state, yes, amount=500) == REJECTED
    assert call("transfer", state[:20] + state[24:], yes, amount=5) == REJECTED
    expired = call("transfer", call("transfer", expiresIn=0)["requestState"], yes, expiresIn=0)
    assert expired == REJECTED | {"message": "The requestState has expired."}


@pytest.mark.parametrize(
    ("ref", "name", "typed", "values"),
    [
        ({"type": "ref/prompt", "name": "release_notes"}, "version", "1", ["1.0.0", "1.1.0"]),
        ({"type": "ref/prompt", "name": "release_notes"}, "other", "", []),
        ({"type": "ref/resource", "uri": "greeting://people/{name}"}, "name", "a", ["Ada", "Alan"]),
    ],
)
def test_arguments_are_completed(send, ref, name, typed, values):
    result = send("completion/complete", ref=ref, argument={"name": name, "value": typed})
    assert result["completion"]["values"] == values


@pytest.mark.parametrize(
    ("revision", "kinds"),
    [("2024-11-05", {"text", "image", "resource"}), ("2025-03-26", {"text", "image", "resource", "audio"})],
)
def test_an_old_revision_gets_only_content_that_it_knows(http, stateless_url, revision, kinds):
    retry = {"requestState": "report-ready", "inputResponses": {"title": accept(title="Q3")}}
    message = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "slow_report", **retry}}
    headers = {"Accept": "application/json, text/event-stream", "MCP-Protocol-Version": revision}
    reply = json.loads(http.post(stateless_url, json=message, headers=headers).text.partition("data: ")[2])
    assert {block["type"] for block in reply["result"]["content"]} == kinds


def test_transfer_needs_its_header(call):
    assert call("transfer", region="us")["code"] == -32020


def test_bad_arguments_are_a_tool_error(call):
    result = call("close_support_ticket", ticketId="seven")
    assert result["isError"]
    assert text(result) == "Invalid arguments: ticketId: 'seven' is not of type 'integer'"


def test_nonsense_is_invalid_params_and_never_an_internal_error(call, send):
    errors = [
        call("nothing"),
        send(
            "completion/complete", ref={"type": "ref/prompt", "name": "x"}, argument={"name": "", "value": ""}
        ),
        send(
            "completion/complete",
            ref={"type": "ref/resource", "uri": "x"},
            argument={"name": "", "value": ""},
        ),
        send("prompts/get", name="nothing"),
        send("resources/read", uri="vault://nothing"),
        call("transfer", amount=float("nan")),
        call("confirm", None, {"confirm": {"action": "maybe"}}),
        call("confirm", None, ["accept"]),
    ]
    assert [error["code"] for error in errors] == [-32602] * len(errors)
