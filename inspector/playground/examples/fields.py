"""A form with every kind of field that the specification allows."""

import json

import mcp_types as types

from inspector.playground import asks
from inspector.playground.rounds import Call, InputRequired, tool
from inspector.playground.state import expect_none


def _titled(**titles: str) -> list[dict[str, str]]:
    return [{"const": value, "title": title} for value, title in titles.items()]


_FORM = asks.form(
    "One field of each kind. Only the nickname is required.",
    {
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
    },
    required=["nickname"],
)


@tool("Shows every kind of form field, and returns what you entered.", refusal="Form not filled in.")
async def all_fields(call: Call) -> types.CallToolResult:
    expect_none(call.state)
    given = call.accepted("profile", _FORM)
    if given is None:
        raise InputRequired({"profile": _FORM})
    text = types.TextContent(text=json.dumps(given, ensure_ascii=False))
    return types.CallToolResult(content=[text], structured_content=given)
