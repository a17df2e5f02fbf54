"""The SDK's wizard, and a tool that never stops asking."""

import socket

import mcp_types as types
import uvicorn
from mcp.server.mcpserver import Context

from tests.servers.sdk_wizard import Name, ask, server


@server.tool()
def endless(ctx: Context) -> str | types.InputRequiredResult:
    number = int(ctx.request_state or 0) + 1
    return ask("name", f"Question {number}.", Name, number)


if __name__ == "__main__":
    listener = socket.create_server(("127.0.0.1", 0))
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    print(f"http://127.0.0.1:{listener.getsockname()[1]}/mcp", flush=True)
    config = uvicorn.Config(server.streamable_http_app(), log_level="error", timeout_graceful_shutdown=1)
    uvicorn.Server(config).run([listener])
