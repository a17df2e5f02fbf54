"""Typed views of MCP content blocks, for templates/content.html."""

import base64
import re
from dataclasses import dataclass, replace
from typing import Literal

from inspector.limits import MIB
from inspector.protocol.wire.jsontext import ABSENT, Json, JsonObject, as_object, as_text, dump

TEXT_CHARACTERS = 20_000
MEDIA_BYTES = 2 * MIB
MOST_BLOCKS = 200
_MOST_LEVELS = 4

_MEDIA_TYPE = re.compile(r"(image|audio)/[a-z0-9][a-z0-9.+-]{0,60}")
_SEE_WIRE = "The Wire pane has all of it."


@dataclass(frozen=True)
class ContentView:
    """One content block, in a form that is safe to show."""

    kind: Literal["text", "code", "image", "audio", "note"]
    # The kind of block, where the body does not make it plain.
    tag: str = ""
    # A URI, a tool name or an id. Never a link.
    title: str = ""
    detail: str = ""
    # Text, or the data: URI of an image or audio.
    body: str = ""
    note: str = ""
    failed: bool = False
    children: tuple["ContentView", ...] = ()


def content_views(blocks: Json) -> list[ContentView]:
    """Returns the views of one content block, or of a list of them."""
    return _views(blocks, 0)


def clipped(text: str) -> str:
    return text if len(text) <= TEXT_CHARACTERS else f"{text[:TEXT_CHARACTERS]}… {_SEE_WIRE}"


def _views(blocks: Json, level: int) -> list[ContentView]:
    listed = blocks if isinstance(blocks, list) else [] if blocks is ABSENT else [blocks]
    views = [_view(block, level) for block in listed[:MOST_BLOCKS]]
    if len(listed) > MOST_BLOCKS:
        views.append(ContentView("note", note=f"Cut at {MOST_BLOCKS} of {len(listed):,} blocks. {_SEE_WIRE}"))
    return views


def _view(block: Json, level: int) -> ContentView:
    match block:
        case {"type": "text", "text": str(text)}:
            return _text("text", text)
        case {"type": "image" | "audio" as kind, "data": str(data)}:
            return replace(_media(data, as_text(block.get("mimeType"))), tag=kind)
        case {"type": "resource", "resource": {"text": str()} | {"blob": str()} as resource}:
            return _resource(resource)
        case {"type": "resource_link", "uri": str(uri)}:
            about = (as_text(block.get(key)) for key in ("title", "name", "mimeType", "description"))
            return ContentView(
                "note", "resource link", clipped(uri), clipped(" · ".join(filter(None, about)))
            )
        case {"type": "tool_use", "name": str(name), "input": arguments}:
            return replace(_json(arguments), tag="tool use", title=clipped(name), detail=_member(block, "id"))
        case {"type": "tool_result"} if level < _MOST_LEVELS:
            children = _views(block.get("content", ABSENT), level + 1)
            if "structuredContent" in block:
                children.append(replace(_json(block["structuredContent"]), tag="structured"))
            failed = block.get("isError") is True
            tag = "tool error" if failed else "tool result"
            return ContentView(
                "note", tag, _member(block, "toolUseId"), failed=failed, children=tuple(children)
            )
        case {"uri": str(), "text": str()} | {"uri": str(), "blob": str()} if "type" not in block:
            return _resource(block)
        case _:
            return replace(_json(block), tag="unknown block")


def _member(block: Json, key: str) -> str:
    return clipped(as_text(as_object(block).get(key)))


def _text(kind: Literal["text", "code"], text: str) -> ContentView:
    if len(text) <= TEXT_CHARACTERS:
        return ContentView(kind, body=text, note="" if text else "Empty text.")
    note = f"Cut at {TEXT_CHARACTERS:,} of {len(text):,} characters. {_SEE_WIRE}"
    return ContentView(kind, body=text[:TEXT_CHARACTERS], note=note)


def _json(value: Json) -> ContentView:
    return _text("code", dump(value, indent=2))


def _resource(contents: JsonObject) -> ContentView:
    mime_type = _member(contents, "mimeType")
    if isinstance(contents.get("text"), str):
        view = replace(_text("code", contents["text"]), detail=mime_type)
    else:
        view = _media(contents["blob"], mime_type)
    return replace(view, tag="resource", title=_member(contents, "uri"))


def _media(data: str, mime_type: str) -> ContentView:
    """Returns the view of base64 data: an image or audio if it is safe to embed, and otherwise a note."""
    data = "".join(data.split())
    try:
        size = len(base64.b64decode(data, validate=True))
    except ValueError:
        return ContentView("note", detail=clipped(mime_type), note=f"The data is not base64. {_SEE_WIRE}")
    detail = f"{clipped(mime_type) or 'no mime type'} · {size:,} bytes"
    media_type = _MEDIA_TYPE.fullmatch(mime_type.partition(";")[0].strip().lower())
    if not media_type:
        return ContentView(
            "note", detail=detail, note=f"Not an image or audio type, so not shown. {_SEE_WIRE}"
        )
    if size > MEDIA_BYTES:
        return ContentView(
            "note", detail=detail, note=f"Over {MEDIA_BYTES // MIB} MB, so not shown. {_SEE_WIRE}"
        )
    uri = f"data:{media_type[0]};base64,{data}"
    return ContentView("image" if media_type[1] == "image" else "audio", detail=detail, body=uri)
