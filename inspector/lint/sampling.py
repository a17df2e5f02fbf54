"""Rules on sampling."""

from collections.abc import Iterator

from inspector.lint.content import PLAIN_BLOCKS, block_problem
from inspector.lint.rule import Breach, Rules
from inspector.lint.subjects import MOST_ENTRIES, SeenRound, is_masked, quoted
from inspector.protocol.capabilities import declares
from inspector.protocol.wire.jsontext import (
    Json,
    JsonObject,
    as_list,
    as_object,
    as_text,
    is_number,
    type_name,
)

RULES = Rules[SeenRound]()

_BLOCKS = PLAIN_BLOCKS | {
    "tool_use": {"id": "string", "name": "string", "input": "object"},
    "tool_result": {"toolUseId": "string", "content": "array"},
}
_SENDERS = {"tool_use": "assistant", "tool_result": "user"}
_OPTIONS = {
    "systemPrompt": "string",
    "temperature": "number",
    "stopSequences": "array",
    "metadata": "object",
    "modelPreferences": "object",
    "tools": "array",
    "toolChoice": "object",
}


def _messages(params: JsonObject) -> list[JsonObject]:
    return list(map(as_object, as_list(params.get("messages"))[:MOST_ENTRIES]))


def _blocks(message: JsonObject) -> list[JsonObject]:
    content = message.get("content")
    return list(map(as_object, content[:MOST_ENTRIES] if isinstance(content, list) else [content]))


def _ids(message: JsonObject, kind: str, member: str) -> set[str]:
    return {as_text(block.get(member)) for block in _blocks(message) if block.get("type") == kind}


def _message_problem(message: JsonObject) -> str:
    """Says what is wrong with a sampling message, as the end of a sentence. Empty if nothing is."""
    if message.get("role") not in ("user", "assistant"):
        return "has a role other than user or assistant"
    for block in _blocks(message):
        if problem := block_problem(block, _BLOCKS):
            return f"has {problem}"
        if (sender := _SENDERS.get(block["type"], message["role"])) != message["role"]:
            return f"has a {block['type']}, which needs the role {sender}"
        inside = block["content"][:MOST_ENTRIES] if block["type"] == "tool_result" else ()
        if problem := next(filter(None, map(block_problem, inside)), ""):
            return f"has a tool_result that holds {problem}"
    return ""


@RULES.add(
    "sampling-message-invalid",
    "error",
    about="A sampling message has a wrong role or content.",
    remedy="Give each message the role user or assistant and typed content blocks, and use "
    "systemPrompt for instructions.",
    clause="client/sampling#messages",
)
def sampling_message_invalid(seen: SeenRound) -> Iterator[Breach]:
    for asked in seen.asks("sampling"):
        for index, message in enumerate(_messages(asked.ask.params)):
            if problem := _message_problem(message):
                yield Breach(
                    f"Message {index + 1} of the ask {asked.label} {problem}.", asked.at("messages", index)
                )


def _option_problems(params: JsonObject) -> Iterator[tuple[tuple[str | int, ...], str]]:
    """Yields the path of each invalid optional parameter, with the end of a sentence about it."""
    for name, kind in _OPTIONS.items():
        if name in params and type_name(params[name]) != kind:
            yield (name,), f"is not a JSON {kind}"
    if params.get("includeContext", "none") not in ("none", "thisServer", "allServers"):
        yield ("includeContext",), "is not none, thisServer or allServers"
    if as_object(params.get("toolChoice")).get("mode", "auto") not in ("auto", "required", "none"):
        yield ("toolChoice", "mode"), "is not auto, required or none"
    for name in ("costPriority", "speedPriority", "intelligencePriority"):
        priority: Json = as_object(params.get("modelPreferences")).get(name, 0)
        if not (is_number(priority) and 0 <= priority <= 1):
            yield ("modelPreferences", name), "is not a number from 0 to 1"
    for index, stop in enumerate(as_list(params.get("stopSequences"))[:MOST_ENTRIES]):
        if not isinstance(stop, str):
            yield ("stopSequences", index), "is not a string"
    if not isinstance(hints := as_object(params.get("modelPreferences")).get("hints", []), list):
        yield ("modelPreferences", "hints"), "is not a JSON array"
    for index, hint in enumerate(as_list(hints)[:MOST_ENTRIES]):
        if not (isinstance(hint, dict) and isinstance(hint.get("name", ""), str)):
            yield ("modelPreferences", "hints", index), "is not an object whose name is a string"
    for index, tool in enumerate(map(as_object, as_list(params.get("tools"))[:MOST_ENTRIES])):
        if not (isinstance(tool.get("name"), str) and isinstance(tool.get("inputSchema"), dict)):
            yield ("tools", index), "lacks a name or an inputSchema"


@RULES.add(
    "sampling-option-invalid",
    "error",
    about="An optional sampling parameter has a value that the schema does not allow.",
    remedy="Give the parameter a value of its type and range, or leave it out.",
    clause="client/sampling#data-types",
)
def sampling_option_invalid(seen: SeenRound) -> Iterator[Breach]:
    for asked in seen.asks("sampling"):
        for path, problem in _option_problems(asked.ask.params):
            yield Breach(f"In the ask {asked.label}, {'.'.join(map(str, path))} {problem}.", asked.at(*path))


@RULES.add(
    "sampling-results-mixed",
    "error",
    about="A sampling message mixes tool results with other content.",
    remedy="Put the tool results in a user message of their own.",
    clause="client/sampling#tool-result-messages",
)
def sampling_results_mixed(seen: SeenRound) -> Iterator[Breach]:
    for asked in seen.asks("sampling"):
        for index, message in enumerate(_messages(asked.ask.params)):
            if len({block.get("type") == "tool_result" for block in _blocks(message)}) > 1:
                sentence = (
                    f"Message {index + 1} of the ask {asked.label} mixes tool results with other content."
                )
                yield Breach(sentence, asked.at("messages", index, "content"))


@RULES.add(
    "sampling-tools-unbalanced",
    "error",
    about="A tool use has no result in the next message, or a result has no tool use.",
    remedy="Follow each message that uses tools with a user message that holds one tool_result for each id.",
    clause="client/sampling#tool-use-and-result-balance",
)
def sampling_tools_unbalanced(seen: SeenRound) -> Iterator[Breach]:
    for asked in seen.asks("sampling"):
        messages = _messages(asked.ask.params)
        ending: list[JsonObject] = [{}] if len(messages) < MOST_ENTRIES else []
        used: set[str] = set()
        for index, message in enumerate(messages + ending):
            answered = _ids(message, "tool_result", "toolUseId") if message.get("role") == "user" else set()
            if used != answered and not any(map(is_masked, used | answered)):
                if used - answered:
                    sentence = (
                        f"The tool use {quoted(min(used - answered))} has no result in the next message."
                    )
                    yield Breach(sentence, asked.at("messages", index - 1))
                else:
                    sentence = f"The tool result {quoted(min(answered - used))} follows no such tool use."
                    yield Breach(sentence, asked.at("messages", index))
            used = _ids(message, "tool_use", "id")


@RULES.add(
    "sampling-context-undeclared",
    "warning",
    about="Sampling asks to include context, and the client did not declare sampling.context.",
    remedy="Leave includeContext out, and put what the model needs in the messages.",
    clause="client/sampling#capabilities",
)
def sampling_context_undeclared(seen: SeenRound) -> Iterator[Breach]:
    for asked in seen.asks("sampling"):
        wanted = asked.ask.params.get("includeContext") in ("thisServer", "allServers")
        declared = None if seen.before("2025-11-25") else seen.capabilities
        if wanted and declared is not None and not declares(declared, "sampling.context"):
            sentence = f"The ask {asked.label} wants context, which the client did not offer."
            yield Breach(sentence, asked.at("includeContext"))


@RULES.add(
    "sampling-context-deprecated",
    "warning",
    about="Sampling asks to include context, which is deprecated even where the client offers it.",
    remedy="Leave includeContext out, and put what the model needs in the messages.",
    clause="client/sampling#capabilities",
)
def sampling_context_deprecated(seen: SeenRound) -> Iterator[Breach]:
    declared = seen.capabilities
    if not seen.modern or (declared is not None and not declares(declared, "sampling.context")):
        return
    for asked in seen.asks("sampling"):
        if (wanted := asked.ask.params.get("includeContext")) in ("thisServer", "allServers"):
            sentence = f"The ask {asked.label} has the deprecated includeContext {quoted(wanted)}."
            yield Breach(sentence, asked.at("includeContext"))
