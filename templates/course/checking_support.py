"""Not every client can be asked."""

import sys
from typing import Literal

from mcp import types
from mcp.server.mcpserver import Context, MCPServer
from pydantic import BaseModel, ValidationError

server = MCPServer("checking-support")


class Seat(BaseModel):
    seat: Literal["window", "aisle"]


@server.tool()
def pick_seat(ctx: Context) -> str | types.InputRequiredResult:
    """Asks where you would like to sit."""
    answer = (ctx.input_responses or {}).get("seat")
    if answer and answer.action != "accept":
        return "You get whichever seat is left."
    if choice := valid(answer, Seat):
        return f"Your {choice.seat} seat is booked."
    return ask("seat", "Window or aisle?", Seat)


def can_ask(ctx: Context) -> bool:
    """Rounds need 2026-07-28, and a client that shows forms."""
    if ctx.protocol_version < "2026-07-28":
        return False
    modes = ctx.client_capabilities.elicitation
    return modes is not None and bool(modes.form or not modes.url)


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


if __name__ == "__main__":
    if sys.argv[1:]:  # A port, for HTTP.
        server.run("streamable-http", port=int(sys.argv[-1]))
    else:
        server.run()
