"""A form, a model's reply and the client's roots, in one round."""

import sys

from mcp import types
from mcp.server.mcpserver import Context, MCPServer
from pydantic import BaseModel, Field, ValidationError

server = MCPServer("kinds-of-answer")


@server.tool()
def name_project(ctx: Context) -> str | types.InputRequiredResult:
    """Asks you, the model and the client at once."""
    if not can_ask(ctx):
        return "This needs 2026-07-28, forms, sampling and roots."

    # Nothing in an answer says what kind it is. Its key does.
    answers = ctx.input_responses or {}
    form = answers.get("owner")  # An ElicitResult
    reply = answers.get("idea")  # A CreateMessageResult
    roots = answers.get("where")  # A ListRootsResult
    if form and form.action != "accept":
        return "No project, then."
    owner = valid(form, Owner)
    if not (owner and reply and roots):
        return types.InputRequiredResult(input_requests=QUESTIONS)

    idea = getattr(reply.content, "text", "Untitled")
    folders = [str(root.uri) for root in roots.roots]
    return f"{owner.name} starts {idea!r} in {folders}."


class Owner(BaseModel):
    name: str = Field(min_length=1)


PROMPT = types.TextContent(text="Invent a name for a project.")
QUESTIONS = {
    "owner": types.ElicitRequest(
        params=types.ElicitRequestFormParams(
            message="Who owns the project?",
            requested_schema=Owner.model_json_schema(),
        )
    ),
    "idea": types.CreateMessageRequest(
        params=types.CreateMessageRequestParams(
            messages=[
                types.SamplingMessage(role="user", content=PROMPT)
            ],
            max_tokens=50,
        )
    ),
    "where": types.ListRootsRequest(),
}


def valid(answer, form):
    """The filled form, or None. A client can send anything."""
    try:
        return form.model_validate(answer.content, strict=True)
    except (AttributeError, ValidationError):
        return None


def can_ask(ctx: Context) -> bool:
    """Each kind of question has a capability of its own."""
    if ctx.protocol_version < "2026-07-28":
        return False
    client = ctx.client_capabilities
    modes = client.elicitation
    forms = modes and (modes.form or not modes.url)
    return bool(forms and client.sampling and client.roots)


if __name__ == "__main__":
    if sys.argv[1:]:  # A port, for HTTP.
        server.run("streamable-http", port=int(sys.argv[-1]))
    else:
        server.run()
