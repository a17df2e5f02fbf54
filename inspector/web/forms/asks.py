"""How an ask is shown, and the schema of the fields that answer it."""

import re
from typing import NamedTuple
from urllib.parse import unquote

from inspector.protocol.model import Ask
from inspector.protocol.wire.jsontext import ABSENT, Json, JsonObject, as_list, as_object, as_text, dump
from inspector.schema.answers import EXAMPLE_REPLY, TEXT, offered_tools, record, tool_use_id
from inspector.web.content import ContentView, clipped, content_views

# As browsers split it: a backslash ends the host, and the last @ ends the user name.
_URL = re.compile(r"([A-Za-z][A-Za-z0-9+.-]*://([^/\\?#]*@)?)(\[[^\]/\\?#]*\]|[^/\\?#:]+)(.*)", re.DOTALL)


class UrlView(NamedTuple):
    """The address of a URL ask, split so that its host stands out."""

    before: str
    host: str
    after: str
    # Empty when it must not be a link.
    link: str
    warnings: list[str]


class ToolView(NamedTuple):
    """A tool that a sampling ask offers to the model."""

    name: str
    description: str
    schema: str


class SamplingView(NamedTuple):
    """What a sampling ask would show to the model."""

    system_prompt: str
    settings: list[tuple[str, str]]
    messages: list[tuple[str, list[ContentView]]]
    tools: list[ToolView]


def url_view(ask: Ask) -> UrlView:
    url = as_text(ask.params.get("url"))
    # Invisible characters can reorder or hide parts of what the user reads.
    shown = "".join(each if each.isprintable() else ascii(each)[1:-1] for each in url)
    parts = _URL.fullmatch(url)
    if not parts or shown != url:
        return UrlView(
            shown, "", "", "", ["This is not a plain web address, so it cannot be opened from here."]
        )
    before, user, host, after = parts.groups("")
    scheme = before.partition(":")[0].lower()
    name = unquote(host).lower()
    checks = (
        (scheme == "http", "This address is not https, so the connection is not encrypted."),
        (
            scheme not in ("http", "https"),
            "This address is not https or http, so it cannot be opened from here.",
        ),
        (user, "The part before the @ is a user name, not the host."),
        (
            "xn--" in name or not name.isascii(),
            "The host uses punycode or non-ASCII letters, and may imitate another.",
        ),
    )
    link = url if scheme in ("http", "https") else ""
    return UrlView(before, host, after, link, [warning for applies, warning in checks if applies])


def sampling_view(ask: Ask) -> SamplingView:
    apart = {"systemPrompt": str, "messages": list, "tools": list}
    return SamplingView(
        clipped(as_text(ask.params.get("systemPrompt"))),
        [
            (key, clipped(dump(item)))
            for key, item in ask.params.items()
            if not isinstance(item, apart.get(key, ()))
        ],
        [
            (
                as_text(as_object(message).get("role")) or "no role",
                content_views(as_object(message).get("content", message)),
            )
            for message in as_list(ask.params.get("messages"))
        ],
        [_tool_view(as_object(tool)) for tool in as_list(ask.params.get("tools"))],
    )


def _tool_view(tool: JsonObject) -> ToolView:
    schema = tool.get("inputSchema", ABSENT)
    text = "No input schema." if schema is ABSENT else clipped(dump(schema, indent=2))
    return ToolView(as_text(tool.get("name")) or "no name", clipped(as_text(tool.get("description"))), text)


def body_schema(ask: Ask) -> Json:
    """It chooses widgets only; `answer_problems` does the checking."""
    match ask.kind:
        case "form":
            return ask.schema
        case "sampling":
            return _reply_schema(ask)
        case "roots":
            root = record({"uri": TEXT | {"default": "file:///"}}, {"name": TEXT})
            return record({"roots": {"type": "array", "items": root}})
        case _:
            return {}


def _reply_schema(ask: Ask) -> JsonObject:
    def block(kind: str, members: JsonObject, title: str = "") -> JsonObject:
        return record({"type": {"const": kind}} | members) | {"title": title}

    def media(mime_type: str) -> JsonObject:
        return {"data": TEXT | {"contentEncoding": "base64"}, "mimeType": TEXT | {"default": mime_type}}

    def tool_use(name: str, schema: JsonObject) -> JsonObject:
        # The $id makes the references in a tool's schema resolve inside that schema.
        arguments = {"type": "object"} | schema | {"$id": "tool", "title": "input"}
        if not schema.keys() & {"properties", "$ref", "allOf", "anyOf", "oneOf"}:
            arguments["default"] = {}
        members = {"id": TEXT | {"default": tool_use_id(ask)}, "name": {"const": name}, "input": arguments}
        return block("tool_use", members, f"tool use: {name}")

    blocks = [
        block("text", {"text": TEXT | {"default": EXAMPLE_REPLY}}),
        block("image", media("image/png")),
        block("audio", media("audio/wav")),
        *(tool_use(name, schema) for name, schema in offered_tools(ask).items()),
    ]
    several = {"type": "array", "title": "several blocks", "items": {"anyOf": blocks}}
    members = {
        "content": {"anyOf": [*blocks, several]},
        "role": {"enum": ["assistant", "user"]},
        "model": TEXT,
    }
    return record(members, {"stopReason": TEXT})
