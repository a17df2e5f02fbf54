"""Builds the four kinds of input request."""

from typing import Any

import mcp_types as types


def form(
    message: str, fields: dict[str, Any] | None = None, required: list[str] | None = None
) -> types.ElicitRequest:
    """Returns a request for a form. All its fields are required, unless `required` names some."""
    fields = fields or {}
    schema: dict[str, Any] = {"type": "object", "properties": fields}
    if names := list(fields) if required is None else required:
        schema["required"] = names
    return types.ElicitRequest(params=types.ElicitRequestFormParams(message=message, requested_schema=schema))


def visit(message: str, url: str) -> types.ElicitRequest:
    """Returns a request that the user open a URL."""
    return types.ElicitRequest(params=types.ElicitRequestURLParams(message=message, url=url))


def sample(instructions: str, text: str) -> types.CreateMessageRequest:
    """Returns a request for a model's reply."""
    message = types.SamplingMessage(role="user", content=types.TextContent(text=text))
    return types.CreateMessageRequest(
        params=types.CreateMessageRequestParams(
            messages=[message], system_prompt=instructions, max_tokens=200
        )
    )


def roots() -> types.ListRootsRequest:
    return types.ListRootsRequest()
