"""The wizard as most people would write it: on `MCPServer`, which encrypts `requestState`."""

import argparse
import json
import os
import socket
from typing import Annotated

import mcp_types as types
import uvicorn
from mcp.server.mcpserver import Context, Elicit, MCPServer, Resolve
from mcp.server.request_state import RequestStateSecurity
from pydantic import BaseModel

seal = RequestStateSecurity(keys=[os.environ["STATE_KEY"]]) if "STATE_KEY" in os.environ else None
server = MCPServer("sdk-wizard", log_level="ERROR", request_state_security=seal)


class Name(BaseModel):
    name: str


class Age(BaseModel):
    age: int


def ask(key, message, model, known):
    params = types.ElicitRequestFormParams(message=message, requested_schema=model.model_json_schema())
    return types.InputRequiredResult(
        input_requests={key: types.ElicitRequest(params=params)}, request_state=json.dumps(known)
    )


@server.tool()
def wizard(ctx: Context) -> str | types.InputRequiredResult:
    """Asks for a name, then an age, in rounds written by hand."""
    known = json.loads(ctx.request_state or "{}")
    key = "age" if "name" in known else "name"
    if response := (ctx.input_responses or {}).get(key):
        if response.action != "accept":
            return "Wizard stopped."
        if key in (response.content or {}):
            known[key] = response.content[key]
    if "name" not in known:
        return ask("name", "What is your name?", Name, known)
    if "age" not in known:
        return ask("age", f"Hello, {known['name']}. How old are you?", Age, known)
    return f"Welcome, {known['name']}! You are {known['age']} years old."


def ask_name() -> Elicit[Name]:
    return Elicit("What is your name?", Name)


def ask_age(who: Annotated[Name, Resolve(ask_name)]) -> Elicit[Age]:
    return Elicit(f"Hello, {who.name}. How old are you?", Age)


@server.tool()
def resolve_wizard(who: Annotated[Name, Resolve(ask_name)], years: Annotated[Age, Resolve(ask_age)]) -> str:
    """Asks for a name, then an age, in rounds that the SDK runs."""
    return f"Welcome, {who.name}! You are {years.age} years old."


def serve_http(port):
    listener = socket.create_server(("127.0.0.1", port))
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    config = uvicorn.Config(server.streamable_http_app(), log_level="error", timeout_graceful_shutdown=1)
    # The socket already listens, so an early connection waits for the server instead of failing.
    print(f"http://127.0.0.1:{listener.getsockname()[1]}/mcp", flush=True)
    uvicorn.Server(config).run([listener])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    transport = parser.add_mutually_exclusive_group()
    transport.add_argument("--port", type=int, default=0)
    transport.add_argument("--stdio", action="store_true")
    options = parser.parse_args()
    if options.stdio:
        server.run("stdio")
    else:
        serve_http(options.port)
