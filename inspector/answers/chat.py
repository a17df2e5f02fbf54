"""Turns a sampling request into one for an OpenAI-compatible chat API, and its reply into an answer."""

from collections.abc import Iterator

from inspector.errors import ModelError
from inspector.protocol.model import Ask
from inspector.protocol.summary import clip
from inspector.protocol.wire.jsontext import Json, JsonObject, as_list, as_object, as_text, dump, parse

_SETTINGS = {"maxTokens": "max_tokens", "temperature": "temperature", "stopSequences": "stop"}
_STOP_REASONS = {"stop": "endTurn", "length": "maxTokens", "content_filter": "contentFilter"}


def chat_request(ask: Ask, model: str) -> JsonObject:
    """The user has chosen the model, so the server's preferences are left out."""
    params = ask.params
    system = [{"role": "system", "content": text}] if (text := as_text(params.get("systemPrompt"))) else []
    messages = [each for message in as_list(params.get("messages")) for each in _messages(as_object(message))]
    request: JsonObject = {"model": model, "messages": system + messages}
    request |= {
        theirs: params[ours] for ours, theirs in _SETTINGS.items() if params.get(ours) not in (None, [])
    }
    if tools := as_list(params.get("tools")):
        request["tools"] = [_function(as_object(tool)) for tool in tools]
        if mode := as_text(as_object(params.get("toolChoice")).get("mode")):
            request["tool_choice"] = mode
    return request


def sampling_result(reply: Json, model: str) -> JsonObject:
    choice = as_object(next(iter(as_list(as_object(reply).get("choices"))), None))
    if not (message := as_object(choice.get("message"))):
        raise ModelError("The model's reply has no message in “choices”. Is that a chat completions API?")
    parts = "".join(as_text(as_object(part).get("text")) for part in as_list(message.get("content")))
    text = as_text(message.get("content")) or parts or as_text(message.get("refusal"))
    calls = [_tool_use(as_object(call), at) for at, call in enumerate(as_list(message.get("tool_calls")), 1)]
    blocks = [{"type": "text", "text": text}, *calls] if text or not calls else calls
    finish = as_text(choice.get("finish_reason")) or "stop"
    return {
        "role": "assistant",
        "content": blocks[0] if len(blocks) == 1 else blocks,
        "model": as_text(as_object(reply).get("model")) or model,
        "stopReason": "toolUse" if calls else _STOP_REASONS.get(finish, finish),
    }


def _messages(message: JsonObject) -> Iterator[JsonObject]:
    """The result of a tool is a message of its own there."""
    content, parts, calls = message.get("content"), list[JsonObject](), list[JsonObject]()
    for block in map(as_object, content if isinstance(content, list) else [content]):
        if block.get("type") == "tool_result":
            yield {"role": "tool", "tool_call_id": block.get("toolUseId"), "content": _result_text(block)}
        elif block.get("type") == "tool_use":
            function = {"name": block.get("name"), "arguments": dump(block.get("input", {}))}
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
    texts = [as_text(as_object(each).get("text")) or dump(each) for each in as_list(block.get("content"))]
    text = "\n".join(texts) or dump(block.get("structuredContent", {}))
    return f"Error: {text}" if block.get("isError") is True else text


def _function(tool: JsonObject) -> JsonObject:
    function = {"name": tool.get("name"), "description": as_text(tool.get("description"))}
    return {"type": "function", "function": function | {"parameters": as_object(tool.get("inputSchema"))}}


def _tool_use(call: JsonObject, number: int) -> JsonObject:
    function = as_object(call.get("function"))
    name, written = as_text(function.get("name")), function.get("arguments") or "{}"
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
