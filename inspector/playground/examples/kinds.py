"""Every kind of input request: forms with each field, sampling, roots and a URL."""

import json
import uuid
from collections import deque
from typing import Any

import mcp_types as types
from pydantic import Field
from starlette.requests import Request
from starlette.responses import HTMLResponse
from starlette.routing import Route

from inspector.playground import asks
from inspector.playground.rounds import Call, InputRequired, tool
from inspector.playground.state import State, expect_none

# A form with every kind of field that the specification allows.


def _titled(**titles: str) -> list[dict[str, str]]:
    return [{"const": value, "title": title} for value, title in titles.items()]


_FIELDS: dict[str, dict[str, Any]] = {
    "nickname": {
        "type": "string",
        "title": "Nickname",
        "description": "What friends call you",
        "minLength": 2,
        "maxLength": 20,
        "default": "Ada",
    },
    "email": {"type": "string", "title": "Email", "format": "email"},
    "website": {"type": "string", "title": "Website", "format": "uri"},
    "birthday": {"type": "string", "title": "Birthday", "format": "date"},
    "meeting": {"type": "string", "title": "Next meeting", "format": "date-time"},
    "seats": {"type": "integer", "title": "Seats", "minimum": 1, "maximum": 10, "default": 2},
    "rating": {"type": "number", "title": "Rating", "minimum": 0, "maximum": 5, "default": 4.5},
    "subscribe": {"type": "boolean", "title": "Subscribe", "default": True},
    "size": {"type": "string", "title": "Size", "enum": ["S", "M", "L"], "default": "M"},
    "color": {"type": "string", "title": "Color", "oneOf": _titled(r="Red", g="Green", b="Blue")},
    "plan": {
        "type": "string",
        "title": "Plan",
        "description": "Labelled the older way, with enumNames",
        "enum": ["free", "pro"],
        "enumNames": ["Free", "Professional"],
    },
    "toppings": {
        "type": "array",
        "title": "Toppings",
        "items": {"type": "string", "enum": ["cheese", "olives", "basil"]},
        "minItems": 1,
        "maxItems": 2,
        "default": ["cheese"],
    },
    "days": {
        "type": "array",
        "title": "Days",
        "items": {"anyOf": _titled(mon="Monday", wed="Wednesday", fri="Friday")},
    },
}
# Multiple choices, oneOf and defaults other than a boolean's came with 2025-11-25.
_EARLIER_FIELDS = {
    name: {key: value for key, value in field.items() if key != "default" or field["type"] == "boolean"}
    for name, field in _FIELDS.items()
    if field["type"] != "array" and "oneOf" not in field
}


@tool("Shows every kind of form field, and returns what you entered.", refusal="Form not filled in.")
async def all_fields(call: Call) -> types.CallToolResult:
    expect_none(call.state)
    fields = _EARLIER_FIELDS if call.context.protocol_version < "2025-11-25" else _FIELDS
    form = asks.form("One field of each kind. Only the nickname is required.", fields, required=["nickname"])
    given = call.accepted("profile", form)
    if given is None:
        raise InputRequired({"profile": form})
    text = types.TextContent(text=json.dumps(given, ensure_ascii=False))
    return types.CallToolResult(content=[text], structured_content=given)


# Sampling, roots, and all three kinds of input request in one round.

_COUNT_WORDS = types.Tool(
    name="count_words",
    description="Counts the words in a text.",
    input_schema={"type": "object", "properties": {"text": {"type": "string"}}, "required": ["text"]},
)


class _SummaryState(State):
    tool_uses: list[types.ToolUseContent] = Field(default_factory=list)


@tool(
    "Asks the client's model for a summary.",
    {
        "text": {
            "type": "string",
            "description": "What to summarize",
            "default": "A server that needs input ends the request and says what it needs. "
            "The client gathers the answers and sends the request again.",
        },
        "useTools": {"type": "boolean", "description": "Offer the model a tool", "default": False},
    },
)
async def summarize(call: Call) -> types.CallToolResult:
    state = _SummaryState() if call.state is None else _SummaryState.from_json(call.state)
    reply = (call.sampled("summary") or []) if call.state else []
    if uses := [block for block in reply if isinstance(block, types.ToolUseContent)]:
        if call.arguments["useTools"] and not state.tool_uses:
            state = _SummaryState(tool_uses=uses)
    elif summary := [
        block
        for block in reply
        if isinstance(block, types.TextContent | types.ImageContent | types.AudioContent)
    ]:
        return types.CallToolResult(content=[*summary])
    ask = asks.sample("Summarize the text in one sentence.", call.arguments["text"])
    if call.arguments["useTools"]:
        _offer_tools(ask.params, state.tool_uses)
    raise InputRequired({"summary": ask}, state.to_json())


def _offer_tools(params: types.CreateMessageRequestParams, uses: list[types.ToolUseContent]) -> None:
    params.tools = [_COUNT_WORDS]
    # One turn of tool use is enough to show the loop; after it the model has to answer.
    params.tool_choice = types.ToolChoice(mode="none" if uses else "auto")
    if uses:
        params.messages += [
            types.SamplingMessage(role="assistant", content=[*uses]),
            types.SamplingMessage(role="user", content=[_run_tool(use) for use in uses]),
        ]


def _run_tool(use: types.ToolUseContent) -> types.ToolResultContent:
    text = use.input.get("text")
    if use.name == _COUNT_WORDS.name and isinstance(text, str):
        outcome, failed = f"{len(text.split())} words", False
    else:
        outcome, failed = 'The only tool is count_words, and it takes a string "text".', True
    content = types.TextContent(text=outcome)
    return types.ToolResultContent(tool_use_id=use.id, content=[content], is_error=failed)


@tool(
    "Asks for the client's roots and lists them.",
    output={
        "type": "object",
        "properties": {"roots": {"type": "array", "items": {"type": "string"}}},
        "required": ["roots"],
    },
)
async def list_roots(call: Call) -> types.CallToolResult:
    expect_none(call.state)
    roots = call.roots("roots")
    if roots is None:
        raise InputRequired({"roots": asks.roots()})
    listed = {"roots": roots}
    text = types.TextContent(text=json.dumps(listed))
    return types.CallToolResult(content=[text], structured_content=listed)


class _ReleaseState(State):
    version: str | None = None
    headline: str | None = None
    roots: list[str] | None = None


_VERSION_FORM = asks.form(
    "Which version is this?",
    {"version": {"type": "string", "title": "Version", "minLength": 1, "default": "1.0.0"}},
)


@tool(
    "Asks you, the model and the roots in one round. Leave an answer out and only that is asked again.",
    refusal="No release planned.",
)
async def plan_release(call: Call) -> str:
    state = (
        _ReleaseState() if call.state is None else _with_answers(_ReleaseState.from_json(call.state), call)
    )
    missing: dict[str, types.InputRequest] = {}
    if state.version is None:
        missing["version"] = _VERSION_FORM
    if state.headline is None:
        missing["headline"] = asks.sample("You write release notes.", "Write a headline for a new release.")
    if state.roots is None:
        missing["roots"] = asks.roots()
    if missing:
        raise InputRequired(missing, state.to_json())
    return f"Release {state.version}: {state.headline}\nRoots: {', '.join(state.roots or ['none'])}"


def _with_answers(state: _ReleaseState, call: Call) -> _ReleaseState:
    if state.version is None and (given := call.accepted("version", _VERSION_FORM)):
        state.version = given["version"]
    if state.headline is None:
        reply = call.sampled("headline") or []
        state.headline = next((block.text for block in reply if isinstance(block, types.TextContent)), None)
    if state.roots is None:
        state.roots = call.roots("roots")
    return state


# URL elicitation, and the page that it sends the user to.

# The page and the tool meet only here: what happens on the page never passes through the client.
_approved: deque[uuid.UUID] = deque(maxlen=1000)

_PAGE = """<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta name="color-scheme" content="light dark">
<link rel="icon" href="data:,">
<title>MRTR Playground</title>
<style>
body { font: 1rem/1.5 system-ui, sans-serif; max-width: 30rem; margin: 15vh auto; padding: 0 1rem }
button { font: inherit; padding: .4rem 1.2rem }
</style>
"""
_QUESTION = """<h1>Connect an account</h1>
<p>A real server would have you sign in here, out of the client's sight. This account is pretend.</p>
<form method="post"><button>Connect</button></form>
"""
_DONE = """<h1>Account connected</h1>
<p>Close this tab, go back and accept the request.</p>
"""


class _AccountState(State):
    visit: uuid.UUID


@tool("Sends you to a web page, and finishes once you press Connect there.", refusal="Account not connected.")
async def connect_account(call: Call) -> str:
    state = _AccountState(visit=uuid.uuid4()) if call.state is None else _AccountState.from_json(call.state)
    url = f"{call.origin}/connect/{state.visit}"
    ask = asks.visit("Open this page and press Connect.", url)
    if call.state is not None and call.accepted("account", ask) is not None:
        # Accepting only means that the user agreed to open the page.
        if state.visit in _approved:
            return "Account connected."
        ask = asks.visit("Not connected yet. Open this page and press Connect.", url)
    raise InputRequired({"account": ask}, state.to_json())


async def _connect_page(request: Request) -> HTMLResponse:
    visit = request.path_params["visit"]
    if request.method == "POST":
        _approved.append(visit)
    return HTMLResponse(_PAGE + (_DONE if visit in _approved else _QUESTION))


ROUTES = [Route("/connect/{visit:uuid}", _connect_page, methods=["GET", "POST"])]
