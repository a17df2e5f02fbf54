"""Rounds that ask nothing, and only carry state."""

import sys

from mcp import types
from mcp.server.mcpserver import Context, MCPServer
from mcp.server.request_state import RequestStateSecurity

SEAL = RequestStateSecurity(
    keys=["a lesson key, never for real use"]
)
server = MCPServer("state-only", request_state_security=SEAL)


PAGES = 3


@server.tool()
def count_pages(ctx: Context) -> str | types.InputRequiredResult:
    """Works through a report, one page in each request."""
    if ctx.protocol_version < "2026-07-28":
        return f"Counted all {PAGES} pages in one go."

    done = int(ctx.request_state or 0) + 1
    if done < PAGES:
        # No question, so the client retries by itself.
        return types.InputRequiredResult(request_state=str(done))
    return f"Counted {done} pages, one in each round."


if __name__ == "__main__":
    if sys.argv[1:]:  # A port, for HTTP.
        server.run("streamable-http", port=int(sys.argv[-1]))
    else:
        server.run()
