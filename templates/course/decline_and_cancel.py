"""A person can say no, or just close the form."""

import sys

from mcp import types
from mcp.server.mcpserver import Context, MCPServer
from pydantic import BaseModel, Field, ValidationError

server = MCPServer("decline-and-cancel")


class Address(BaseModel):
    city: str = Field(min_length=1)


@server.tool()
def send_sticker(ctx: Context) -> str | types.InputRequiredResult:
    """Offers to post you a sticker."""
    if not can_ask(ctx):
        return "This needs 2026-07-28, and a client with forms."

    answer = (ctx.input_responses or {}).get("address")
    if address := valid(answer, Address):
        return f"A sticker is on its way to {address.city}."
    return ask("address", "Where shall we send it?", Address)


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
