"""What was true at the question may be false at the yes."""

import json
import os
import sys
import threading
import uuid
from pathlib import Path

from mcp import types
from mcp.server.mcpserver import Context, MCPServer
from mcp.server.request_state import RequestStateSecurity
from pydantic import BaseModel


def state_key() -> str:
    """Every instance needs this key. Never commit its file."""
    path = Path(__file__).with_suffix(".key")
    if "STATE_KEY" not in os.environ and not path.exists():
        path.touch(0o600)
        path.write_text(os.urandom(32).hex())
    return os.environ.get("STATE_KEY") or path.read_text()


SEAL = RequestStateSecurity(keys=[state_key()])
server = MCPServer("two-confirmations", request_state_security=SEAL)


ORDERS = {"A-101": "paid", "A-102": "paid", "A-103": "paid"}
# By the id of the call that made it.
REFUNDS = {}
LOCK = threading.Lock()


@server.tool()
def refund(
    order: str, ctx: Context
) -> str | types.InputRequiredResult:
    """Refunds a pretend order, if you agree."""
    if not can_ask(ctx):
        return "This needs 2026-07-28, and a client with forms."

    answer = (ctx.input_responses or {}).get("sure")
    if not (answer and ctx.request_state):
        if ORDERS.get(order) != "paid":
            return "There is no such paid order."
        call_id = uuid.uuid4().hex
        return ask("sure", f"Refund {order}?", Sure, call_id)
    if answer.action != "accept":
        return "Nothing was refunded."

    # Tools run in threads. The lock makes this one step.
    with LOCK:
        if ctx.request_state in REFUNDS:
            return "That is refunded already."
        ORDERS[order] = "refunded"
        REFUNDS[ctx.request_state] = order
    return f"Refunded {order}."


@server.resource("shop://books")
def books() -> str:
    """The inspector reads this around each round."""
    orders = [{"order": o, "status": s} for o, s in ORDERS.items()]
    refunds = list(REFUNDS.values())
    return json.dumps({"orders": orders, "refunds": refunds})


class Sure(BaseModel):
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
