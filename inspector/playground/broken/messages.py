"""Mistakes that show in one reply, so lint finds them."""

import json
from typing import Any

import mcp_types as types

from inspector.playground import asks
from inspector.playground.rounds import Call, InputRequired, Tool, Verbatim, is_modern, require_declared, tool
from inspector.playground.state import invalid_state, is_retry

NEEDS_MODERN = "This mistake can only be made on protocol revision 2026-07-28. Connect with that."

_GO = asks.form("Go ahead?")
_GO_JSON = _GO.model_dump(by_alias=True, exclude_none=True)


def _replying(name: str, description: str, result: dict[str, Any]) -> Tool:
    """Returns a tool whose first reply is exactly `result`, which the SDK would refuse or mend."""

    async def run(call: Call) -> str:
        if not is_modern(call.context):
            return NEEDS_MODERN
        require_declared(call.context, [_GO])
        if call.accepted("go", _GO) is None:
            raise Verbatim(result)
        return "Done."

    run.__name__ = name
    return tool(f"Call it, and read the finding on round 1. {description}")(run)


def _asking(name: str, description: str, request: types.ElicitRequest) -> Tool:
    """Returns a tool that asks with this faulty request."""

    async def run(call: Call) -> str:
        if call.accepted("question", request) is None:
            raise InputRequired({"question": request})
        return "Done. Nothing was kept."

    run.__name__ = name
    return tool(f"Call it, and read the finding on round 1. {description}")(run)


def _interim(**fields: Any) -> dict[str, Any]:
    return {"resultType": "input_required", **fields}


def _form_of(message: str, **fields: Any) -> dict[str, Any]:
    schema = {"type": "object", "properties": fields}
    params = {"mode": "form", "message": message, "requestedSchema": schema}
    return _interim(inputRequests={"go": {"method": "elicitation/create", "params": params}})


@tool("Call it, and open the state of round 1. It holds an API key that any client can read.")
async def secret_in_state(call: Call) -> str:
    state = json.dumps({"api_key": "pretend-4f9a1c7e52b8d036"})
    if not is_retry(call.state, state) or call.accepted("go", _GO) is None:
        raise InputRequired({"go": _GO}, state)
    return "Done."


@tool(
    "Call it, and read the finding on the result. The total is text, where its output schema says number.",
    output={"type": "object", "properties": {"total": {"type": "number"}}, "required": ["total"]},
)
async def wrong_output(call: Call) -> types.CallToolResult:
    total = {"total": "twelve"}
    return types.CallToolResult(content=[types.TextContent(text=json.dumps(total))], structured_content=total)


@tool("Call it, and read the finding on round 11. It needs 12 rounds, and common clients stop at 10.")
async def too_many_rounds(call: Call) -> str:
    states = [None, *(f"round-{number}" for number in range(1, 12))]
    if call.state not in states:
        raise invalid_state()
    if call.state != states[-1]:
        raise InputRequired(state=states[states.index(call.state) + 1])
    return "Done at last."


TOOLS = [
    _replying(
        "no_result_type",
        "It asks without a resultType, so clients take the question for a final result.",
        {"inputRequests": {"go": _GO_JSON}},
    ),
    _replying(
        "unknown_result_type",
        "It spells the resultType inputRequired.",
        {"resultType": "inputRequired", "inputRequests": {"go": _GO_JSON}},
    ),
    _replying("asks_nothing", "It needs input, but sends neither requests nor state.", _interim()),
    _replying(
        "asks_when_complete",
        "It puts a question on a complete result, where no client looks for one.",
        {"resultType": "complete", "content": [], "inputRequests": {"go": _GO_JSON}},
    ),
    _replying(
        "interim_in_text",
        "It returns its question as JSON inside text, as a framework does with a value it does not know.",
        {
            "resultType": "complete",
            "content": [{"type": "text", "text": json.dumps(_interim(inputRequests={"go": _GO_JSON}))}],
        },
    ),
    _replying(
        "state_not_string",
        "Its requestState is an object.",
        _interim(inputRequests={"go": _GO_JSON}, requestState={"step": 1}),
    ),
    _replying(
        "requests_in_list", "Its inputRequests is a list, not a map.", _interim(inputRequests=[_GO_JSON])
    ),
    _replying(
        "illegal_method",
        "It asks with a method that is no input request.",
        _interim(inputRequests={"go": {"method": "tools/list", "params": {}}}),
    ),
    _replying(
        "nested_form",
        "Its form has an object inside, and forms must be flat.",
        _form_of("Where to?", address={"type": "object", "properties": {"city": {"type": "string"}}}),
    ),
    _replying(
        "bad_default",
        "The default of its form is not one of the choices.",
        _form_of("Which size?", size={"type": "string", "enum": ["small", "large"], "default": "medium"}),
    ),
    _asking(
        "asks_for_password",
        "Its form asks for a password, which belongs on a web page. Do not type a real one.",
        asks.form("Sign in to go on.", {"password": {"type": "string", "title": "Password"}}),
    ),
    _asking(
        "unsafe_url",
        "It sends you to a plain HTTP address with a token in it. The address does not exist.",
        asks.visit("Sign in to go on.", "http://sign-in.invalid/start?access_token=pretend-4f9a1c7e52b8d036"),
    ),
    secret_in_state,
    wrong_output,
    too_many_rounds,
]
