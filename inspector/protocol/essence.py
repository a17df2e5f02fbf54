"""What a message says and how a branch ends, without the parts that differ between runs."""

from dataclasses import dataclass
from typing import Literal

from inspector.protocol.model import Ask, Branch
from inspector.protocol.reading import outcome
from inspector.protocol.revisions import INVALID_PARAMS, MODERN, OLD_NOT_FOUND
from inspector.protocol.summary import clip, question, reply_text
from inspector.protocol.wire.jsontext import Json, JsonObject, as_object

_NOT_IN_ASKS = ("elicitationId", "task")
_IN_FORM_SCHEMAS = ("type", "properties", "required")
_OWN_DATA = ("structuredContent", "requestedSchema", "inputSchema", "input")
_NOT_IN_RESULTS = ("resultType", "requestState", "ttlMs", "cacheScope")


def without_ids(params: JsonObject) -> JsonObject:
    """Returns an ask's params without `_meta` and the ids that are new in each run."""
    return {key: value for key, value in params.items() if key not in (*_NOT_IN_ASKS, "_meta")}


def of_ask(ask: Ask) -> JsonObject:
    """Returns an ask's params without the parts that differ between runs and revisions."""
    params = without_ids(ask.params)
    if ask.kind == "form":
        params.pop("mode", None)
        # SDKs pass a schema's other members, such as its title, on some revisions only.
        params["requestedSchema"] = {key: ask.schema[key] for key in _IN_FORM_SCHEMAS if key in ask.schema}
    return as_object(without_meta(params))


def _of_result(result: JsonObject) -> JsonObject:
    """Returns a result without the parts that differ between runs and revisions."""
    kept = {key: value for key, value in result.items() if key not in _NOT_IN_RESULTS}
    if kept.get("isError") is False:
        del kept["isError"]
    return as_object(without_meta(kept))


def without_meta(value: Json) -> Json:
    """Removes every `_meta` member, except inside the server's own data and schemas."""
    if isinstance(value, dict):
        kept = ((key, item) for key, item in value.items() if key != "_meta")
        return {key: item if key in _OWN_DATA else without_meta(item) for key, item in kept}
    return [without_meta(item) for item in value] if isinstance(value, list) else value


_FIRST_WITH_STRUCTURED_CONTENT = "2025-06-18"


@dataclass(frozen=True)
class Ending:
    """How a branch ends: `kind` and `value` are for comparing, and `words` for showing."""

    # `unfinished`: a person stopped it, so the recording does not say what would have come.
    kind: Literal["result", "error", "waiting", "unfinished", "malformed", "failed"]
    value: JsonObject
    noun: str
    text: str = ""

    @property
    def words(self) -> str:
        return f"{self.noun}: {self.text}" if self.text else self.noun


def ending(branch: Branch, beside: Branch) -> Ending:
    """Returns how a branch ends, in a form that can be compared with how `beside` ends.

    What the revision of `beside` cannot express, such as structured content, is left out.
    """
    got, text = outcome(branch.leaf), clip(reply_text(branch.leaf), 200)
    ours, theirs = branch.connection.revision, beside.connection.revision
    if got.status == "complete":
        result = _of_result(got.result)
        structured = result.get("structuredContent", {})
        unknown_there = theirs < _FIRST_WITH_STRUCTURED_CONTENT or not isinstance(structured, dict)
        if theirs < ours and unknown_there and "structuredContent" not in outcome(beside.leaf).result:
            result.pop("structuredContent", None)
        return Ending("result", {"result": result}, "a tool error" if got.tool_failed else "a result", text)
    if got.status == "error":
        error = as_object(without_meta(got.error))
        if theirs == MODERN != ours and error.get("code") == OLD_NOT_FOUND:
            error["code"] = INVALID_PARAMS
        return Ending("error", {"error": error}, "an error", text)
    if got.server_cancelled:
        return Ending("error", {"status": "cancelled"}, "a cancelled task", text)
    stopped = got.failure in ("cancelled", "interrupted")
    if got.asks and (got.waiting or stopped):
        return Ending("waiting", {}, "a question", clip(question(got.asks[0]), 200))
    if stopped or got.status in ("running", "input_required"):
        return Ending("unfinished", {}, "no reply yet")
    if got.status == "failed":
        return Ending("failed", {"failure": got.failure}, "a failure", text)
    return Ending("malformed", {"result": _of_result(got.result)}, "a malformed reply", text)
