"""The wizard on FastMCP. It serves stdio with --stdio; otherwise HTTP, and prints its URL."""

import json
import socket
import sys

import fastmcp
import mcp_types as types
import uvicorn
from pydantic import BaseModel

# The banner would look for a newer release on the network.
fastmcp.settings.check_for_updates = "off"
server = fastmcp.FastMCP("fastmcp-wizard")


class Name(BaseModel):
    name: str


class Age(BaseModel):
    age: int


def ask(key, message, model, known):
    params = types.ElicitRequestFormParams(message=message, requested_schema=model.model_json_schema())
    return types.InputRequiredResult(
        input_requests={key: types.ElicitRequest(params=params)}, request_state=json.dumps(known)
    )


@server.tool
def wizard(ctx: fastmcp.Context) -> str | types.InputRequiredResult:
    """Asks for a name, then an age, in rounds. It needs 2026-07-28."""
    known = json.loads(ctx.request_state or "{}")
    for response in (ctx.input_responses or {}).values():
        known |= response.content or {}
    if "name" not in known:
        return ask("name", "What is your name?", Name, known)
    if "age" not in known:
        return ask("age", f"Hello, {known['name']}. How old are you?", Age, known)
    return f"Welcome, {known['name']}! You are {known['age']} years old."


@server.tool
async def elicit_wizard(ctx: fastmcp.Context) -> str:
    """Asks for a name, then an age, in mid-call. It needs a legacy revision."""
    name = (await ctx.elicit("What is your name?", Name)).data.name
    age = (await ctx.elicit(f"Hello, {name}. How old are you?", Age)).data.age
    return f"Welcome, {name}! You are {age} years old."


if __name__ == "__main__":
    if "--stdio" in sys.argv:
        server.run(show_banner=False, log_level="ERROR")
    else:
        listener = socket.create_server(("127.0.0.1", 0))
        config = uvicorn.Config(server.http_app(), log_level="error", timeout_graceful_shutdown=1)
        print(f"http://127.0.0.1:{listener.getsockname()[1]}/mcp", flush=True)
        uvicorn.Server(config).run([listener])
