"""A form with every kind of field that the specification allows."""

import json
from typing import Any

import mcp_types as types

from inspector.playground import asks
from inspector.playground.rounds import Call, InputRequired, tool
from inspector.playground.state import expect_none


def _titled(**titles: str) -> list[dict[str, str]]:
    return [{"const": value, "title": title} for value, title in titles.items()]


_FIELDS: dict[str, dict[str, Any]] = {
    "nickname": {
        "type": "string",
        "title": "Nickname",
        "description": "What friends call you",
        "minLength": 2,
        "maxLength": 20,
        "default": "Ada",
    },
    "email": {"type": "string", "title": "Email", "format": "email"},
    "website": {"type": "string", "title": "Website", "format": "uri"},
    "birthday": {"type": "string", "title": "Birthday", "format": "date"},
    "meeting": {"type": "string", "title": "Next meeting", "format": "date-time"},
    "seats": {"type": "integer", "title": "Seats", "minimum": 1, "maximum": 10, "default": 2},
    "rating": {"type": "number", "title": "Rating", "minimum": 0, "maximum": 5, "default": 4.5},
    "subscribe": {"type": "boolean", "title": "Subscribe", "default": True},
    "size": {"type": "string", "title": "Size", "enum": ["S", "M", "L"], "default": "M"},
    "color": {"type": "string", "title": "Color", "oneOf": _titled(r="Red", g="Green", b="Blue")},
    "plan": {
        "type": "string",
        "title": "Plan",
        "description": "Labelled the older way, with enumNames",
        "enum": ["free", "pro"],
        "enumNames": ["Free", "Professional"],
    },
    "toppings": {
        "type": "array",
        "title": "Toppings",
        "items": {"type": "string", "enum": ["cheese", "olives", "basil"]},
        "minItems": 1,
        "maxItems": 2,
        "default": ["cheese"],
    },
    "days": {
        "type": "array",
        "title": "Days",
        "items": {"anyOf": _titled(mon="Monday", wed="Wednesday", fri="Friday")},
    },
}
# Multiple choices, oneOf and defaults other than a boolean's came with 2025-11-25.
_EARLIER_FIELDS = {
    name: {key: value for key, value in field.items() if key != "default" or field["type"] == "boolean"}
    for name, field in _FIELDS.items()
    if field["type"] != "array" and "oneOf" not in field
}


@tool("Shows every kind of form field, and returns what you entered.", refusal="Form not filled in.")
async def all_fields(call: Call) -> types.CallToolResult:
    expect_none(call.state)
    fields = _EARLIER_FIELDS if call.context.protocol_version < "2025-11-25" else _FIELDS
    form = asks.form("One field of each kind. Only the nickname is required.", fields, required=["nickname"])
    given = call.accepted("profile", form)
    if given is None:
        raise InputRequired({"profile": form})
    text = types.TextContent(text=json.dumps(given, ensure_ascii=False))
    return types.CallToolResult(content=[text], structured_content=given)
