"""One tool, on two revisions, with and without a session."""

import sys

from mcp import types
from mcp.server.mcpserver import Context, MCPServer

server = MCPServer("compatibility")


FORM = types.ElicitRequestFormParams(
    message="Ring the bell?",
    requested_schema={"type": "object", "properties": {}},
)


@server.tool()
async def ring(ctx: Context) -> str | types.InputRequiredResult:
    """Asks in whichever way this connection allows."""
    modern = ctx.protocol_version >= "2026-07-28"
    if not (modern or ctx.session.can_send_request):
        return "This needs a session, or revision 2026-07-28."
    if not shows_forms(ctx.client_capabilities):
        return "This needs a client that shows forms."

    if not modern:
        # The bridge: a request of our own, in mid-call.
        answer = await ctx.session.elicit_form(
            FORM.message, FORM.requested_schema, ctx.request_id
        )
    elif not (answer := (ctx.input_responses or {}).get("ring")):
        return types.InputRequiredResult(
            input_requests={
                "ring": types.ElicitRequest(params=FORM)
            }
        )
    return "Ding!" if answer.action == "accept" else "All is quiet."


def shows_forms(client) -> bool:
    modes = client and client.elicitation
    return bool(modes and (modes.form or not modes.url))


if __name__ == "__main__":
    if sys.argv[1:]:  # A port, for HTTP with no sessions.
        port = int(sys.argv[-1])
        server.run(
            "streamable-http", port=port, stateless_http=True
        )
    else:  # A stdio process is one long session.
        server.run()
