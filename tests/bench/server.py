"""The SDK's wizard, a tool that never stops asking, and one with three steps."""

import socket
from typing import Literal

import mcp_types as types
import uvicorn
from mcp.server.mcpserver import Context
from pydantic import BaseModel, Field

from tests.servers.sdk_wizard import Name, ask, server


@server.tool()
def endless(ctx: Context) -> str | types.InputRequiredResult:
    number = int(ctx.request_state or 0) + 1
    return ask("name", f"Question {number}.", Name, number)


class Item(BaseModel):
    item: Literal["mug", "shirt", "poster"]
    note: str = ""


class Quantity(BaseModel):
    quantity: int = Field(ge=1, le=100)


class Confirmation(BaseModel):
    confirm: bool


@server.tool()
def three_steps(ctx: Context) -> str | types.InputRequiredResult:
    steps, done = {"item": Item, "quantity": Quantity, "confirm": Confirmation}, int(ctx.request_state or 0)
    if any(answer.action != "accept" for answer in (ctx.input_responses or {}).values()):
        return "Stopped."
    if done == len(steps):
        answer = (ctx.input_responses or {}).get("confirm")
        return "Ordered." if answer and (answer.content or {}).get("confirm") else "Stopped."
    key = list(steps)[done]
    return ask(key, f"Your {key}?", steps[key], done + 1)


if __name__ == "__main__":
    listener = socket.create_server(("127.0.0.1", 0))
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    print(f"http://127.0.0.1:{listener.getsockname()[1]}/mcp", flush=True)
    config = uvicorn.Config(server.streamable_http_app(), log_level="error", timeout_graceful_shutdown=1)
    uvicorn.Server(config).run([listener])
