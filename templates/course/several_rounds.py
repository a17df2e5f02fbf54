"""A wizard of two questions. Its state is its memory."""

import json
import os
import sys
from pathlib import Path

from mcp import types
from mcp.server.mcpserver import Context, MCPServer
from mcp.server.request_state import RequestStateSecurity
from pydantic import BaseModel, Field, ValidationError


def state_key() -> str:
    """Every instance needs this key. Never commit its file."""
    path = Path(__file__).with_suffix(".key")
    if "STATE_KEY" not in os.environ and not path.exists():
        path.touch(0o600)
        path.write_text(os.urandom(32).hex())
    return os.environ.get("STATE_KEY") or path.read_text()


SEAL = RequestStateSecurity(keys=[state_key()])
server = MCPServer("several-rounds", request_state_security=SEAL)


class Name(BaseModel):
    name: str = Field(min_length=1)


class Age(BaseModel):
    age: int = Field(ge=0, le=150)


@server.tool()
def wizard(ctx: Context) -> str | types.InputRequiredResult:
    """Asks for your name, then your age."""
    if not can_ask(ctx):
        return "This needs 2026-07-28, and a client with forms."

    # A retry has only the latest answers. State has the rest.
    known = json.loads(ctx.request_state or "{}")
    key, form = ("age", Age) if "name" in known else ("name", Name)
    answer = (ctx.input_responses or {}).get(key)
    if answer and answer.action != "accept":
        return "Wizard stopped."
    if filled := valid(answer, form):
        known |= filled.model_dump()

    state = json.dumps(known)
    if "name" not in known:
        return ask("name", "What is your name?", Name, state)
    if "age" not in known:
        message = f"Hello, {known['name']}. How old are you?"
        return ask("age", message, Age, state)
    return f"Welcome, {known['name']}! You are {known['age']}."


def ask(key, message, form, state=None):
    params = types.ElicitRequestFormParams(
        message=message, requested_schema=form.model_json_schema()
    )
    return types.InputRequiredResult(
        input_requests={key: types.ElicitRequest(params=params)},
        request_state=state,
    )


def valid(answer, form):
    """The filled form, or None. A client can send anything."""
    try:
        return form.model_validate(answer.content, strict=True)
    except (AttributeError, ValidationError):
        return None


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
