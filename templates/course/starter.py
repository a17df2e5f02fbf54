"""An MCP server that asks in rounds. It needs only `mcp`.

Run it for stdio, or give it a port for HTTP.
"""

import json
import os
import sys
from functools import partial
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
server = MCPServer("my-server", request_state_security=SEAL)


class Name(BaseModel):
    name: str = Field(min_length=1)


class Age(BaseModel):
    age: int = Field(ge=0, le=150)


STEPS = [
    ("name", "What is your name?", Name),
    ("age", "How old are you?", Age),
]
# The client's model reads this, and can act on it.
GUIDANCE = "Ask the user, then call again with `name` and `age`."


@server.tool()
async def wizard(
    ctx: Context, name: str | None = None, age: int | None = None
) -> str | types.InputRequiredResult:
    """Greets the user. It asks for what you leave out."""
    # Arguments serve the clients that cannot show a form. Never
    # let one stand in for a confirmation: a model can set it.
    given = {"name": name, "age": age}
    return await run_rounds(ctx, partial(wizard_round, given))


def wizard_round(given, state, answers):
    """Returns the next question, or else the result."""
    # A retry has only the latest answers. State has the rest.
    known = json.loads(state or "{}")
    if state is None:  # An answer counts only after its question.
        answers = {}
    for key, message, form in STEPS:
        if key in known:
            continue
        if not (filled := valid(given, form)):
            answer = answers.get(key)
            if answer and answer.action != "accept":
                # Some clients decline without showing the form.
                return f"Stopped. If no form was shown: {GUIDANCE}"
            filled = answer and valid(answer.content, form)
            if not filled:
                return ask(key, message, form, json.dumps(known))
            answers = {}
        known[key] = filled.model_dump()

    # The above runs in every round. Do the real work here.
    name, age = known["name"]["name"], known["age"]["age"]
    return f"Welcome, {name}! You are {age} years old."


async def run_rounds(ctx: Context, one_round):
    """Asks a tool's questions in the way that its client can."""
    result = one_round(ctx.request_state, ctx.input_responses or {})
    # A client from before 2026-07-28 does not retry. So ask it in
    # mid-call and retry here, but not for ever.
    for _ in range(10):
        if not isinstance(result, types.InputRequiredResult):
            return result
        if not shows_forms(ctx.client_capabilities):
            return GUIDANCE
        if ctx.protocol_version >= "2026-07-28":
            return result
        if not ctx.session.can_send_request:  # It has no session.
            return GUIDANCE
        answers = {}
        for key, request in result.input_requests.items():
            form = request.params
            answers[key] = await ctx.session.elicit_form(
                form.message, form.requested_schema, ctx.request_id
            )
        result = one_round(result.request_state, answers)
    unfinished = isinstance(result, types.InputRequiredResult)
    return GUIDANCE if unfinished else result


def ask(key, message, form, state=None):
    params = types.ElicitRequestFormParams(
        message=message, requested_schema=form.model_json_schema()
    )
    return types.InputRequiredResult(
        input_requests={key: types.ElicitRequest(params=params)},
        request_state=state,
    )


def valid(values, form):
    """The filled form, or None. A client can send anything."""
    try:
        return form.model_validate(values, strict=True)
    except ValidationError:
        return None


def shows_forms(client) -> bool:
    modes = client and client.elicitation
    return bool(modes and (modes.form or not modes.url))


if __name__ == "__main__":
    if sys.argv[1:]:  # A port, for HTTP.
        server.run("streamable-http", port=int(sys.argv[-1]))
    else:
        server.run()
