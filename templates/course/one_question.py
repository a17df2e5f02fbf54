"""A tool that asks one question."""

import sys

from mcp import types
from mcp.server.mcpserver import Context, MCPServer

server = MCPServer("one-question")


@server.tool()
def greet(ctx: Context) -> str | types.InputRequiredResult:
    """Asks for your name, and greets you."""
    if not can_ask(ctx):
        return "This needs 2026-07-28, and a client with forms."

    # The retry has the answer, under the key we asked with.
    answer = (ctx.input_responses or {}).get("who")
    if answer and answer.action != "accept":
        return "Another time, then."
    name = (answer.content or {}).get("name") if answer else None
    if isinstance(name, str):
        return f"Hello, {name}!"

    # No answer yet: return the question in place of a result.
    form = types.ElicitRequestFormParams(
        message="What is your name?",
        requested_schema={
            "type": "object",
            "properties": {"name": {"type": "string"}},
            "required": ["name"],
        },
    )
    return types.InputRequiredResult(
        input_requests={"who": types.ElicitRequest(params=form)}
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
