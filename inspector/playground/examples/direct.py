"""The older way to ask: a server request in the middle of a call."""

import uuid
from collections import deque
from dataclasses import replace

import mcp_types as types

from inspector.playground import asks
from inspector.playground.asking import ask_client
from inspector.playground.revisions import is_modern
from inspector.playground.rounds import Call, InputRequired, failure, tool
from inspector.playground.state import expect_none, invalid_state

_FORM = asks.form("What is your favorite color?", {"color": {"type": "string", "title": "Color"}})
_waiting = deque[str](maxlen=1000)


@tool(
    "Asks in mid-call, and waits for the answer. It needs a stateful connection.",
    refusal="No color chosen.",
)
async def ask_directly(call: Call) -> str | types.CallToolResult:
    if not call.stateful:
        expect_none(call.state)
        return failure(
            "Elicitation is not supported in stateless mode: the answer would have no way back to this call. "
            "Use stdio or a legacy session, or a tool that asks in rounds, such as wizard."
        )
    if not is_modern(call.context):
        expect_none(call.state)
        call = replace(call, responses=await ask_client(call.context, {"color": _FORM}))
    elif call.state is None:
        # As on the C# SDK, the request becomes a round. Its state names a call that waits in this process.
        _waiting.append(token := uuid.uuid4().hex)
        raise InputRequired({"color": _FORM}, token)
    elif call.state in _waiting:
        _waiting.remove(call.state)
    else:
        raise invalid_state()
    if given := call.accepted("color", _FORM):
        return f"Your favorite color is {given['color']}."
    return failure("The answer does not fit the form.")
