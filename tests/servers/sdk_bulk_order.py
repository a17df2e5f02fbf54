"""A stdio server with two bugs behind a second question: 100 crashes, and a decline still orders."""

from mcp import types
from mcp.server.mcpserver import Context, MCPServer

server = MCPServer("bulk", log_level="ERROR")


def ask(key, state=None, **fields):
    schema = {"type": "object", "properties": fields, "required": list(fields)}
    params = types.ElicitRequestFormParams(message=f"{key}?", requested_schema=schema)
    requests = {key: types.ElicitRequest(params=params)}
    return types.InputRequiredResult(input_requests=requests, request_state=state)


@server.tool()
def order(ctx: Context) -> str | types.InputRequiredResult:
    if ctx.request_state:
        return f"Ordered, with {100 // (100 - int(ctx.request_state))} to spare."
    if not (answer := (ctx.input_responses or {}).get("size")):
        return ask("size", count={"type": "integer", "minimum": 1, "maximum": 100})
    if answer.action != "accept" or answer.content["count"] <= 50:
        return "Too few."
    return ask("confirm", str(answer.content["count"]))


if __name__ == "__main__":
    server.run()
