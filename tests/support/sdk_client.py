"""The official SDK's client, with an answer for each question of the playground."""

import mcp_types as types
from mcp import Client

ANSWERS = {
    "name": "Ada",
    "age": 36,
    "answer": "A bridge",
    "version": "2.0",
    "title": "Q3",
    "nickname": "Ada",
    "rating": 3.5,
    "audience": "users",
    "reason": "audit",
    "color": "r",
    "language": "French",
}


async def fill_in(context, params):
    fields = params.requested_schema["properties"]
    return types.ElicitResult(action="accept", content={key: ANSWERS[key] for key in fields.keys() & ANSWERS})


async def sample(context, params):
    if params.tool_choice and params.tool_choice.mode == "auto":
        use = types.ToolUseContent(id="1", name=params.tools[0].name, input={"text": "one two three"})
        return types.CreateMessageResultWithTools(role="assistant", model="m", content=[use])
    said = params.messages[-1].content
    text = said[0].content[0].text if params.tools else "Short."
    return types.CreateMessageResult(role="assistant", model="m", content=types.TextContent(text=text))


async def list_roots(context):
    return types.ListRootsResult(roots=[types.Root(uri="file:///project")])


def connect(url, **options):
    return Client(
        url,
        elicitation_callback=fill_in,
        sampling_callback=sample,
        sampling_capabilities=types.SamplingCapability(tools=types.SamplingToolsCapability()),
        list_roots_callback=list_roots,
        **options,
    )
