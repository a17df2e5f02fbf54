"""The older way to ask: a server request in the middle of a call."""

from dataclasses import replace

import mcp_types as types

from inspector.playground import asks
from inspector.playground.asking import ask_client
from inspector.playground.rounds import Call, failure, tool
from inspector.playground.state import expect_none

_FORM = asks.form("What is your favorite color?", {"color": {"type": "string", "title": "Color"}})


@tool(
    "Asks with a server request in mid-call, not a round. It needs a stateful connection.",
    refusal="No color chosen.",
)
async def ask_directly(call: Call) -> str | types.CallToolResult:
    expect_none(call.state)
    if not call.stateful:
        return failure(
            "Elicitation is not supported in stateless mode: the answer would have no way back to this call. "
            "Use stdio or a legacy session, or a tool that asks in rounds, such as wizard."
        )
    answered = replace(call, responses=await ask_client(call.context, {"color": _FORM}))
    if given := answered.accepted("color", _FORM):
        return f"Your favorite color is {given['color']}."
    return failure("The answer does not fit the form.")
