"""State passes through the client, so it has to be sealed."""

import json
import sys

from mcp import types
from mcp.server.mcpserver import Context, MCPServer
from mcp.server.request_state import RequestStateSecurity
from pydantic import BaseModel

# This key is new at each start. No other process has it.
SEAL = RequestStateSecurity.ephemeral()
server = MCPServer("sealed-state", request_state_security=SEAL)


@server.tool()
def buy(
    ctx: Context, item: str = "lamp"
) -> str | types.InputRequiredResult:
    """Quotes a price, and sells at that price."""
    if not can_ask(ctx):
        return "This needs 2026-07-28, and a client with forms."

    answer = (ctx.input_responses or {}).get("deal")
    if answer and answer.action != "accept":
        return "No sale."
    if answer and ctx.request_state:
        # The SDK checked the seal, so this is what we wrote.
        price = json.loads(ctx.request_state)["price"]
        return f"Sold: one {item} for {price} euros."

    price = 10 * len(item)
    state = json.dumps({"price": price})
    return ask("deal", f"Pay {price} euros?", Deal, state)


class Deal(BaseModel):
    pass


def ask(key, message, form, state=None):
    params = types.ElicitRequestFormParams(
        message=message, requested_schema=form.model_json_schema()
    )
    return types.InputRequiredResult(
        input_requests={key: types.ElicitRequest(params=params)},
        request_state=state,
    )


def can_ask(ctx: Context) -> bool:
    """Rounds need 2026-07-28, and a client that shows forms."""
    if ctx.protocol_version < "2026-07-28":
        return False
    modes = ctx.client_capabilities.elicitation
    return modes is not None and bool(modes.form or not modes.url)


if __name__ == "__main__":
    if sys.argv[1:]:  # A port, for HTTP.
        server.run("streamable-http", port=int(sys.argv[-1]))
    else:
        server.run()
