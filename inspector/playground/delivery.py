"""Runs an example, and delivers its input requests in the way that this connection allows."""

from dataclasses import replace
from typing import Any

import mcp_types as types
from mcp.shared.exceptions import MCPError

from inspector.playground.asking import ask_client, require_declared
from inspector.playground.revisions import is_modern
from inspector.playground.rounds import Call, Example, InputRequired, Refused, Result

MAX_LEGACY_ROUNDS = 10


async def run(example: Example[Any, Result], call: Call) -> Result | str | types.InputRequiredResult:
    """On 2026-07-28 the client retries. Before it, the resolver here asks the client and retries for it."""
    resolved = 0
    while True:
        try:
            return await example.run(call)
        except Refused:
            return example.refusal
        except InputRequired as needed:
            requests, state = needed.requests, needed.state
        if is_modern(call.context):
            require_declared(call.context, requests.values())
            return types.InputRequiredResult(input_requests=requests or None, request_state=state)
        if not call.mrtr_supported:
            raise MCPError(
                types.INVALID_REQUEST,
                f"This needs another round, which a stateless connection on {call.context.protocol_version} "
                "cannot carry. Use protocol revision 2026-07-28, or a stateful connection.",
            )
        if resolved == MAX_LEGACY_ROUNDS:
            raise MCPError(
                types.INTERNAL_ERROR,
                f"Still not done after {MAX_LEGACY_ROUNDS} rounds, the most that the server runs "
                f"for a client on {call.context.protocol_version}. Revision 2026-07-28 has no such limit.",
            )
        call = replace(call, state=state, responses=await ask_client(call.context, requests))
        resolved += 1
