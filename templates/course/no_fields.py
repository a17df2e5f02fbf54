"""A confirmation: a form with nothing to fill in."""

import sys

from mcp import types
from mcp.server.mcpserver import Context, MCPServer

server = MCPServer("no-fields")


@server.tool()
def empty_bin(ctx: Context) -> str | types.InputRequiredResult:
    """Asks before it empties a pretend bin."""
    if not can_ask(ctx):
        return "This needs 2026-07-28, and a client with forms."

    # With no fields, the action is the whole answer.
    if answer := (ctx.input_responses or {}).get("sure"):
        if answer.action == "accept":
            return "The bin is empty."
        return "Nothing was deleted."

    form = types.ElicitRequestFormParams(
        message="Delete 12 files for good?",
        # A form needs a schema, even an empty one.
        requested_schema={"type": "object", "properties": {}},
    )
    return types.InputRequiredResult(
        input_requests={"sure": types.ElicitRequest(params=form)}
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
