"""Turns a sampling request into one for an OpenAI-compatible chat API, and its reply into an answer."""

import re
from collections.abc import Iterator
from hashlib import sha256

from inspector.errors import ModelError
from inspector.protocol.model import Ask
from inspector.protocol.summary import clip
from inspector.protocol.wire.jsontext import Json, JsonObject, as_list, as_object, as_text, dump, parse

_SETTINGS = {"maxTokens": "max_tokens", "temperature": "temperature", "stopSequences": "stop"}
_STOP_REASONS = {"stop": "endTurn", "length": "maxTokens", "content_filter": "contentFilter"}
_LONGEST_NAME = 64


def chat_request(ask: Ask, model: str) -> JsonObject:
    """Returns the chat request for a sampling ask. The server's model preferences are ignored."""
    params = ask.params
    system = [{"role": "system", "content": text}] if (text := as_text(params.get("systemPrompt"))) else []
    messages = [
        translated
        for message in as_list(params.get("messages"))
        for translated in _messages(as_object(message))
    ]
    request: JsonObject = {"model": model, "messages": system + messages}
    request |= {
        theirs: params[ours] for ours, theirs in _SETTINGS.items() if params.get(ours) not in (None, [])
    }
    if tools := as_list(params.get("tools")):
        request["tools"] = [_function(as_object(tool)) for tool in tools]
        if mode := as_text(as_object(params.get("toolChoice")).get("mode")):
            request["tool_choice"] = mode
    return request


def without_setting(request: JsonObject, refused: Json) -> JsonObject | None:
    """Returns the request without the setting that the API refused, or None if it is not optional.

    Reasoning models take neither a temperature nor stop sequences, and know the token limit by a newer name.
    """
    if refused not in _SETTINGS.values() or refused not in request:
        return None
    renamed = {"max_completion_tokens": request[refused]} if refused == "max_tokens" else {}
    return {name: value for name, value in request.items() if name != refused} | renamed


def sampling_result(reply: Json, ask: Ask, model: str) -> JsonObject:
    """Turns the model's reply into an answer. It raises `ModelError` if the reply is no usable answer."""
    choice = as_object(next(iter(as_list(as_object(reply).get("choices"))), None))
    if not (message := as_object(choice.get("message"))):
        raise ModelError("The model's reply has no message in “choices”. Is that a chat completions API?")
    parts = "".join(as_text(as_object(part).get("text")) for part in as_list(message.get("content")))
    text = as_text(message.get("content")) or parts or as_text(message.get("refusal"))
    calls = [
        _tool_use(as_object(call), at, ask) for at, call in enumerate(as_list(message.get("tool_calls")), 1)
    ]
    finish = as_text(choice.get("finish_reason")) or "stop"
    if not (text.strip() or calls):
        cause = "It used up the server's maxTokens, perhaps on thinking." if finish == "length" else ""
        raise ModelError(f"The model's reply is empty (finish_reason: {clip(finish, 40)}). {cause}".strip())
    # The model may have been sent no stop sequences, so they are applied here too.
    stops = [stop for stop in map(as_text, as_list(ask.params.get("stopSequences"))) if stop and stop in text]
    if stops:
        text, finish, calls = text[: min(map(text.index, stops))], "stopSequence", []
        if not text.strip():
            raise ModelError("The model's reply is empty, as it begins with a stop sequence. Ask again.")
    blocks = [{"type": "text", "text": text}, *calls] if text or not calls else calls
    return {
        "role": "assistant",
        "content": blocks[0] if len(blocks) == 1 else blocks,
        "model": as_text(as_object(reply).get("model")) or model,
        "stopReason": "toolUse" if calls else _STOP_REASONS.get(finish, finish),
    }


def _messages(message: JsonObject) -> Iterator[JsonObject]:
    """Translates one message. A tool's result is a message of its own, and its media follow as the user's."""
    content, parts, calls = message.get("content"), list[JsonObject](), list[JsonObject]()
    for block in map(as_object, content if isinstance(content, list) else [content]):
        if block.get("type") == "tool_result":
            yield {"role": "tool", "tool_call_id": block.get("toolUseId"), "content": _result_text(block)}
            parts += [
                _part(item) for item in map(as_object, as_list(block.get("content"))) if _is_media(item)
            ]
        elif block.get("type") == "tool_use":
            function = {
                "name": _function_name(as_text(block.get("name"))),
                "arguments": dump(block.get("input", {})),
            }
            calls.append({"id": block.get("id"), "type": "function", "function": function})
        else:
            parts.append(_part(block))
    if parts or calls:
        # Many local servers take only a string.
        plain = all(part["type"] == "text" for part in parts)
        said = "\n".join(part["text"] for part in parts) if plain else parts
        yield {"role": message.get("role"), "content": said if parts else None} | (
            {"tool_calls": calls} if calls else {}
        )


def _part(block: JsonObject) -> JsonObject:
    kind, data, media = (as_text(block.get(name)) for name in ("type", "data", "mimeType"))
    if kind == "text":
        return {"type": "text", "text": as_text(block.get("text"))}
    if kind == "image":
        return {"type": "image_url", "image_url": {"url": f"data:{media};base64,{data}"}}
    if kind == "audio":
        form = "mp3" if media == "audio/mpeg" else media.partition("/")[2].removeprefix("x-")
        return {"type": "input_audio", "input_audio": {"data": data, "format": form}}
    raise ModelError(f"A message holds content of the type “{clip(kind, 40)}”, which a model cannot be sent.")


def _result_text(block: JsonObject) -> str:
    texts = [_item_text(item) for item in map(as_object, as_list(block.get("content")))]
    text = "\n".join(texts) or dump(block.get("structuredContent", {}))
    return f"Error: {text}" if block.get("isError") is True else text


def _is_media(item: JsonObject) -> bool:
    return item.get("type") in ("image", "audio")


def _item_text(item: JsonObject) -> str:
    """Describes one item of a tool's result. Base64 never becomes text for the model."""
    if _is_media(item):
        return f"[The {item['type']} is in the next message.]"
    if "blob" in (resource := as_object(item.get("resource"))):
        return f"[Binary resource: {as_text(resource.get('uri'))}]"
    return as_text(item.get("text")) or dump(item)


def _function_name(name: str) -> str:
    """Returns a tool's name in a form that the API takes. MCP also allows dots and longer names."""
    plain = re.sub(r"[^A-Za-z0-9_-]", "_", name)
    if plain == name and len(name) <= _LONGEST_NAME:
        return name
    digest = sha256(name.encode(errors="backslashreplace")).hexdigest()[:8]
    return f"{plain[: _LONGEST_NAME - len(digest) - 1]}_{digest}"


def _function(tool: JsonObject) -> JsonObject:
    function = {
        "name": _function_name(as_text(tool.get("name"))),
        "description": as_text(tool.get("description")),
    }
    return {"type": "function", "function": function | {"parameters": as_object(tool.get("inputSchema"))}}


def _tool_use(call: JsonObject, number: int, ask: Ask) -> JsonObject:
    """Turns a tool call in the model's reply into a `tool_use` block."""
    function = as_object(call.get("function"))
    name, written = as_text(function.get("name")), function.get("arguments") or "{}"
    offered = [as_text(as_object(tool).get("name")) for tool in as_list(ask.params.get("tools"))]
    if not offered or as_object(ask.params.get("toolChoice")).get("mode") == "none":
        raise ModelError(
            f"The model called “{clip(name, 80)}”, though the request allows no tool. Ask again."
        )
    name = next((own for own in offered if _function_name(own) == name), name)
    if not isinstance(arguments := parse(written) if isinstance(written, str) else written, dict):
        raise ModelError(
            f"The model called “{clip(name, 80)}” with arguments that are no JSON object. Ask again."
        )
    return {
        "type": "tool_use",
        "id": as_text(call.get("id")) or f"call-{number}",
        "name": name,
        "input": arguments,
    }
