"""A bug that hides behind a choice."""

import os
import sys
from pathlib import Path
from typing import Literal

from mcp import types
from mcp.server.mcpserver import Context, MCPServer
from mcp.server.request_state import RequestStateSecurity
from pydantic import BaseModel, Field, ValidationError


def state_key() -> str:
    """Every instance needs this key. Never commit its file."""
    path = Path(__file__).with_suffix(".key")
    if "STATE_KEY" not in os.environ and not path.exists():
        path.touch(0o600)
        path.write_text(os.urandom(32).hex())
    return os.environ.get("STATE_KEY") or path.read_text()


SEAL = RequestStateSecurity(keys=[state_key()])
server = MCPServer("every-path", request_state_security=SEAL)


class Order(BaseModel):
    delivery: Literal["collect", "post"]


class Parcels(BaseModel):
    parcels: int = Field(ge=1, le=5)


POSTAGE = [4, 7, 9, 11, 12]


@server.tool()
def order(ctx: Context) -> str | types.InputRequiredResult:
    """Takes an order, and works out the postage."""
    if not can_ask(ctx):
        return "This needs 2026-07-28, and a client with forms."
    step = ctx.request_state or "order"
    answer = (ctx.input_responses or {}).get(step)
    if answer and answer.action != "accept":
        return "No order was made."

    if step == "order":
        if not (chosen := valid(answer, Order)):
            return ask("order", "How do you want it?", Order)
        if chosen.delivery == "collect":
            return "It is waiting at the counter."
    elif count := valid(answer, Parcels):
        return f"Postage is {POSTAGE[count.parcels]} euros."
    return ask("parcels", "How many parcels?", Parcels, "parcels")


def ask(key, message, form, state=None):
    params = types.ElicitRequestFormParams(
        message=message, requested_schema=form.model_json_schema()
    )
    return types.InputRequiredResult(
        input_requests={key: types.ElicitRequest(params=params)},
        request_state=state,
    )


def valid(answer, form):
    """The filled form, or None. A client can send anything."""
    try:
        return form.model_validate(answer.content, strict=True)
    except (AttributeError, ValidationError):
        return None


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
