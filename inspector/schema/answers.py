"""Makes an example answer to an ask, checks an answer, and converts typed text to a field's value."""

from inspector.errors import InputError
from inspector.protocol.model import Ask
from inspector.protocol.wire.jsontext import (
    ABSENT,
    Invalid,
    Json,
    JsonObject,
    as_list,
    as_object,
    as_text,
    dump,
    is_number,
    parse,
)
from inspector.schema.examples import example, fitting_members
from inspector.schema.shapes import Node, Shape
from inspector.schema.validation import Problem, problems

EXAMPLE_MODEL = "mrtr-inspector"
EXAMPLE_REPLY = "This is an example reply."

TEXT = {"type": "string"}
_MEDIA = {"data": TEXT | {"pattern": "^[A-Za-z0-9+/]+={0,2}$"}, "mimeType": TEXT}
_BLOCKS: dict[str, JsonObject] = {
    "text": {"text": TEXT},
    "image": _MEDIA,
    "audio": _MEDIA,
    "tool_use": {"id": TEXT, "name": TEXT, "input": {"type": "object"}},
    "tool_result": {"toolUseId": TEXT, "content": {"type": "array"}},
}


def record(required: JsonObject, optional: JsonObject | None = None) -> JsonObject:
    """Returns the schema of an object with these required and optional properties."""
    return {"type": "object", "properties": required | (optional or {}), "required": list(required)}


_ELICIT_RESULT = record(
    {"action": {"enum": ["accept", "decline", "cancel"]}}, {"content": {"type": "object"}}
)
_SAMPLING_RESULT = record(
    {"role": {"enum": ["assistant", "user"]}, "content": {"type": ["object", "array"]}, "model": TEXT},
    {"stopReason": TEXT},
)
_ROOT = record({"uri": TEXT | {"format": "uri", "pattern": "^file://"}}, {"name": TEXT})
_ROOTS_RESULT = record({"roots": {"type": "array", "items": _ROOT}})


def example_answer(ask: Ask) -> Json:
    """Returns a made-up answer to an ask.

    It is ABSENT for a URL, which needs a person's consent, and for an ask of an unknown kind.
    """
    match ask.kind:
        case "form":
            return {"action": "accept", "content": fitting_members(ask.schema)}
        case "sampling":
            return _example_reply(ask)
        case "roots":
            return {"roots": [{"uri": "file:///example/project", "name": "Example project"}]}
        case _:
            return ABSENT


def answer_problems(ask: Ask, response: Json) -> list[Problem]:
    """Returns the ways in which a response is not a valid answer to the ask.

    Paths start at the response, so a form's field is at ("content", name).
    """
    match ask.kind:
        case "form" | "url":
            return problems(_ELICIT_RESULT, response) or _content_problems(ask, response)
        case "sampling":
            return problems(_SAMPLING_RESULT, response) or _reply_problems(ask, response["content"])
        case "roots":
            return problems(_ROOTS_RESULT, response)
        case _:
            return problems({"type": "object"}, response)


def field_names(ask: Ask) -> list[str]:
    return list(Node.top(ask.schema).shapes[0].properties) if ask.kind == "form" else []


def defaults(schema: Json) -> JsonObject:
    """Returns the default of each field of a form. A default of null counts as none."""
    found = {name: node.keyword("default") for name, node in Node.top(schema).shapes[0].properties.items()}
    return {name: value for name, value in found.items() if value is not ABSENT and value is not None}


def typed(schema: Json, field_name: str, text: str) -> Json:
    """Converts typed text to a value of the field's type. The field's other rules are not checked."""
    fields = Node.top(schema).shapes[0].properties
    if field_name not in fields:
        raise InputError(f"The form has no field “{field_name}”. It has: {', '.join(fields) or 'none'}.")
    # Any text is a string, so that reading comes last.
    shapes = sorted(fields[field_name].shapes, key=lambda shape: shape.kind == "string")
    for shape in shapes:
        if (value := _reading(shape, text)) is not ABSENT:
            return value
    raise InputError(f"The field “{field_name}” takes {' or '.join(map(_takes, shapes))}, not “{text}”.")


def offered_tools(ask: Ask) -> dict[str, JsonObject]:
    """Returns the input schema of each tool that a sampling ask offers, by name."""
    tools = map(as_object, as_list(ask.params.get("tools")))
    return {tool["name"]: as_object(tool.get("inputSchema")) for tool in tools if as_text(tool.get("name"))}


def _tool_mode(ask: Ask) -> str:
    return as_text(as_object(ask.params.get("toolChoice")).get("mode"))


def _example_reply(ask: Ask) -> JsonObject:
    """Returns a made-up model reply. It uses a tool only when it must, so that a tool loop ends."""
    content: JsonObject = {"type": "text", "text": EXAMPLE_REPLY}
    if _tool_mode(ask) == "required" and (tools := offered_tools(ask)):
        name, schema = next(iter(tools.items()))
        content = {
            "type": "tool_use",
            "id": tool_use_id(ask),
            "name": name,
            "input": as_object(example(schema)),
        }
    reason = "endTurn" if content["type"] == "text" else "toolUse"
    return {"role": "assistant", "content": content, "model": EXAMPLE_MODEL, "stopReason": reason}


def tool_use_id(ask: Ask) -> str:
    """Returns an id for a tool use that differs in each turn of a tool loop, as the messages grow."""
    return f"call_{len(as_list(ask.params.get('messages')))}"


def _content_problems(ask: Ask, response: JsonObject) -> list[Problem]:
    if ask.kind == "url" and "content" in response:
        return [Problem(("content",), "The answer to a URL has no content.")]
    if ask.kind == "url" or response["action"] != "accept":
        return []
    return [problem.under("content") for problem in problems(ask.schema, response.get("content", {}))]


def _reply_problems(ask: Ask, content: Json) -> list[Problem]:
    many = isinstance(content, list)
    blocks = content if many else [content]
    found = [
        problem.under("content", *([at] if many else []))
        for at, block in enumerate(blocks)
        for problem in _block_problems(ask, block)
    ]
    uses_tool = any(as_object(block).get("type") == "tool_use" for block in blocks)
    if _tool_mode(ask) == "required" and offered_tools(ask) and not uses_tool:
        found.append(Problem(("content",), "The server requires the reply to use a tool."))
    if _tool_mode(ask) == "none" and uses_tool:
        found.append(Problem(("content",), "The server forbids the reply to use a tool."))
    return found


def _block_problems(ask: Ask, block: Json) -> list[Problem]:
    members = _BLOCKS.get(as_text(as_object(block).get("type")), {})
    found = problems(record({"type": {"enum": list(_BLOCKS)}} | members), block)
    if found or block["type"] != "tool_use":
        return found
    schema = offered_tools(ask).get(block["name"])
    if schema is None:
        return [Problem(("name",), "The server did not offer this tool.")]
    return [problem.under("input") for problem in problems(schema, block["input"])]


def _reading(shape: Shape, text: str) -> Json:
    """Reads typed text as a value of one shape. ABSENT if it cannot be one."""
    value: Json = parse(text)
    match shape.kind:
        case "string":
            return text
        case "choice":
            by_value = (
                choice.value for choice in shape.choices if text in (choice.value, dump(choice.value))
            )
            return next(
                by_value, next((choice.value for choice in shape.choices if text == choice.label), ABSENT)
            )
        case "boolean":
            return {"true": True, "yes": True, "false": False, "no": False}.get(text.strip().lower(), ABSENT)
        case "number":
            whole = shape.keywords.get("type") == "integer"
            return value if is_number(value) and not (whole and value % 1) else ABSENT
        case "array" if not text.lstrip().startswith("["):
            item = shape.item.shapes[0]
            parts = [part.strip() for part in text.split(",") if part.strip()]
            items = [ABSENT if item.kind == "array" else _reading(item, part) for part in parts]
            return ABSENT if ABSENT in items else items
        case "json":
            return text if isinstance(value, Invalid) else value
        case _:
            return (
                value
                if isinstance(value, {"array": list, "object": dict}.get(shape.kind, type(None)))
                else ABSENT
            )


def _takes(shape: Shape) -> str:
    """Says in words what a shape takes, such as “a whole number”."""
    if choices := shape.choices or shape.item_choices:
        listed = ", ".join(as_text(choice.value) or dump(choice.value) for choice in choices)
        return f"{'one' if shape.choices else 'any'} of {listed}"
    if shape.kind == "number":
        return "a whole number" if shape.keywords.get("type") == "integer" else "a number"
    names = {"boolean": "true or false", "array": "a JSON array or a comma-separated list", "null": "null"}
    return names.get(shape.kind, "a JSON object")
