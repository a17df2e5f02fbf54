"""A handler runs in every round. Its side effect must not."""

import os
import sys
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
server = MCPServer("only-once", request_state_security=SEAL)


CHARGES = []


@server.tool()
def pay(ctx: Context) -> str | types.InputRequiredResult:
    """Charges a pretend card, if you agree."""
    if not can_ask(ctx):
        return "This needs 2026-07-28, and a client with forms."
    payment = ctx.request_state or uuid.uuid4().hex
    CHARGES.append(payment)

    answer = (ctx.input_responses or {}).get("sure")
    if not (answer and ctx.request_state):
        return ask(
            "sure", "Confirm: charge 20 euros?", Sure, payment
        )
    if answer.action != "accept":
        return "Nothing was charged."
    return "Paid."


@server.resource("bank://charges")
def charges() -> str:
    """The inspector reads this around each round."""
    return f"Charges: {len(CHARGES)}"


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
