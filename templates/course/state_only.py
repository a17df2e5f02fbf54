"""Rounds that ask nothing, and only carry state."""

import os
import sys
from pathlib import Path

from mcp import types
from mcp.server.mcpserver import Context, MCPServer
from mcp.server.request_state import RequestStateSecurity


def state_key() -> str:
    """Every instance needs this key. Never commit its file."""
    path = Path(__file__).with_suffix(".key")
    if "STATE_KEY" not in os.environ and not path.exists():
        path.touch(0o600)
        path.write_text(os.urandom(32).hex())
    return os.environ.get("STATE_KEY") or path.read_text()


SEAL = RequestStateSecurity(keys=[state_key()])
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
