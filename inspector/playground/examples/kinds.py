"""Sampling, roots, and all three kinds of input request in one round."""

import json

import mcp_types as types
from pydantic import Field

from inspector.playground import asks
from inspector.playground.rounds import Call, InputRequired, tool
from inspector.playground.state import State, expect_none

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
