"""Rules on content blocks."""

import re
from collections.abc import Callable, Iterator, Mapping

from inspector.lint.rule import Breach, Rules
from inspector.lint.subjects import MOST_ENTRIES, SeenRound, is_masked, pointer_to, quoted
from inspector.protocol.wire.jsontext import ABSENT, Json, as_list, as_object, as_text, type_name

RULES = Rules[SeenRound]()

_MOST_ENCODED = 200_000
# As forgiving as a browser's decoder: white space may come anywhere, and the padding may be left out.
_BASE64 = re.compile(r"[A-Za-z0-9+/]*+={0,2}")
_MEDIA = {"data": "string", "mimeType": "string"}
# Each type of block, with its required members and their JSON types.
PLAIN_BLOCKS = {"text": {"text": "string"}, "image": _MEDIA, "audio": _MEDIA}
_RESULT_BLOCKS = PLAIN_BLOCKS | {
    "resource_link": {"uri": "string", "name": "string"},
    "resource": {"resource": "object"},
}


def block_problem(written: Json, kinds: Mapping[str, Mapping[str, str]] = _RESULT_BLOCKS) -> str:
    """Describes a malformed content block, in words that follow “has”. Empty for a valid block."""
    block = as_object(written)
    if (kind := as_text(block.get("type"))) not in kinds:
        return "content that is not a block of a known type"
    for name, wanted in kinds[kind].items():
        if type_name(block.get(name, ABSENT)) != wanted:
            return f"a block of the type {kind} with no {name} {wanted}"
    return _resource_problem(block["resource"]) if kind == "resource" else ""


def _resource_problem(written: Json) -> str:
    strings = {name for name in ("uri", "text", "blob") if isinstance(as_object(written).get(name), str)}
    if "uri" not in strings:
        return "a resource with no uri string"
    return "" if strings & {"text", "blob"} else "a resource with no text or blob string"


def _message_problem(written: Json) -> str:
    message = as_object(written)
    if message.get("role") not in ("user", "assistant"):
        return "a message with a role other than user or assistant"
    return block_problem(message.get("content"))


# By method: the array that its result holds, and what can be wrong with an entry.
ENTRIES: dict[str, tuple[str, Callable[[Json], str]]] = {
    "tools/call": ("content", block_problem),
    "prompts/get": ("messages", _message_problem),
    "resources/read": ("contents", _resource_problem),
}


@RULES.add(
    "content-malformed",
    "error",
    about="An entry of a result's content, messages or contents is malformed.",
    remedy="Give each block a known type and that type's members, each message a role and one block, "
    "and each resource a uri with text or blob.",
    clause="server/tools#tool-result",
)
def content_malformed(seen: SeenRound) -> Iterator[Breach]:
    method = seen.lineage.call.method
    if seen.outcome.status != "complete" or method not in ENTRIES:
        return
    name, problem_of = ENTRIES[method]
    for index, entry in enumerate(as_list(seen.outcome.result.get(name))[:MOST_ENTRIES]):
        if problem := problem_of(entry):
            yield Breach(f"The result has {problem}.", pointer_to("result", name, index))


def _is_base64(text: str) -> bool:
    start = "".join(text[:_MOST_ENCODED].split())
    whole = len(start) % 4 == 0 if start.endswith("=") else len(start) % 4 != 1
    return bool(_BASE64.fullmatch(start)) and (whole or len(text) > _MOST_ENCODED)


@RULES.add(
    "content-not-base64",
    "error",
    about="The data of an image or audio, or a resource's blob, is not base64.",
    remedy="Encode the bytes as standard base64, not the URL-safe kind, and with no data: prefix.",
    clause="server/tools#image-content",
)
def content_not_base64(seen: SeenRound) -> Iterator[Breach]:
    name, _ = ENTRIES.get(seen.lineage.call.method, ("", None))
    for index, entry in enumerate(as_list(seen.outcome.result.get(name))[:MOST_ENTRIES]):
        outer = as_object(entry)
        path, block = (["content"], as_object(outer.get("content"))) if name == "messages" else ([], outer)
        if block.get("type") == "resource":
            path, block = [*path, "resource"], as_object(block.get("resource"))
        member = "data" if block.get("type") in ("image", "audio") else "blob"
        if not (_is_base64(text := as_text(block.get(member))) or is_masked(text)):
            place = pointer_to("result", name, index, *path, member)
            yield Breach(f"The {member} {quoted(text)} is not base64.", place)
