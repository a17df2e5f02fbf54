"""The SDK runs the rounds. You say what the tool needs."""

import os
import sys
from pathlib import Path
from typing import Annotated

from mcp.server.mcpserver import Elicit, MCPServer, Resolve
from mcp.server.request_state import RequestStateSecurity
from pydantic import BaseModel, Field


def state_key() -> str:
    """Every instance needs this key. Never commit its file."""
    path = Path(__file__).with_suffix(".key")
    if "STATE_KEY" not in os.environ and not path.exists():
        path.touch(0o600)
        path.write_text(os.urandom(32).hex())
    return os.environ.get("STATE_KEY") or path.read_text()


SEAL = RequestStateSecurity(keys=[state_key()])
server = MCPServer("resolve", request_state_security=SEAL)


class Name(BaseModel):
    name: str = Field(min_length=1)


class Age(BaseModel):
    age: int = Field(ge=0, le=150)


def ask_name() -> Elicit[Name]:
    return Elicit("What is your name?", Name)


# One resolver may need another, which makes a second round.
def ask_age(who: Annotated[Name, Resolve(ask_name)]) -> Elicit[Age]:
    return Elicit(f"Hello, {who.name}. How old are you?", Age)


@server.tool()
def wizard(
    who: Annotated[Name, Resolve(ask_name)],
    years: Annotated[Age, Resolve(ask_age)],
) -> str:
    """Asks for your name, then your age."""
    # This body runs once, when every answer is in.
    return f"Welcome, {who.name}! You are {years.age}."


if __name__ == "__main__":
    if sys.argv[1:]:  # A port, for HTTP.
        server.run("streamable-http", port=int(sys.argv[-1]))
    else:
        server.run()
