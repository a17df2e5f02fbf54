"""Guidance, and an argument that takes the question's place."""

import sys

from mcp import types
from mcp.server.mcpserver import Context, MCPServer
from pydantic import BaseModel, ValidationError

server = MCPServer("older-clients")


class Why(BaseModel):
    reason: str = "completed"


@server.tool()
def close_ticket(
    ctx: Context, ticket: int, reason: str = ""
) -> str | types.InputRequiredResult:
    """Closes a pretend ticket. Asks why, if not told."""
    answer = (ctx.input_responses or {}).get("why")
    if answer and answer.action != "accept":
        return f"Ticket {ticket} stays open."
    if why := valid(answer, Why):
        reason = why.reason or "completed"

    if reason:  # From the argument or from the form.
        return f"Closed ticket {ticket}: {reason}"
    if can_ask(ctx):
        return ask("why", f"Why close ticket {ticket}?", Why)
    # A model reads this, and can act on it.
    return "A reason is needed. Call again with `reason` set."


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
