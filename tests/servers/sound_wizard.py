"""The server of docs/python.md: a wizard with no faults. It speaks stdio, or HTTP when it is given --http."""

import socket
import sys
from typing import Annotated

import uvicorn
from mcp.server.mcpserver import Elicit, MCPServer, Resolve
from pydantic import BaseModel

server = MCPServer("sound-wizard", log_level="ERROR")


class Name(BaseModel):
    name: str


class Age(BaseModel):
    age: int


def ask_name() -> Elicit[Name]:
    return Elicit("What is your name?", Name)


def ask_age(who: Annotated[Name, Resolve(ask_name)]) -> Elicit[Age]:
    return Elicit(f"Hello, {who.name}. How old are you?", Age)


@server.tool()
def wizard(
    who: Annotated[Name, Resolve(ask_name)], years: Annotated[Age, Resolve(ask_age)], topic: str = ""
) -> str:
    return f"Welcome, {who.name}! You are {years.age} years old."


if __name__ == "__main__" and "--http" in sys.argv:
    listener = socket.create_server(("127.0.0.1", 0))
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    print(f"http://127.0.0.1:{listener.getsockname()[1]}/mcp", flush=True)
    config = uvicorn.Config(server.streamable_http_app(), log_level="error", timeout_graceful_shutdown=1)
    uvicorn.Server(config).run([listener])
elif __name__ == "__main__":
    server.run("stdio")
