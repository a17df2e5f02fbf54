"""How a branch ends, as a value that can be compared."""

from dataclasses import dataclass
from typing import Literal

from inspector.protocol import essence
from inspector.protocol.model import Branch
from inspector.protocol.reading import outcome
from inspector.protocol.revisions import INVALID_PARAMS, MODERN, OLD_NOT_FOUND
from inspector.protocol.summary import clip, question, reply_text
from inspector.protocol.wire.jsontext import JsonObject, as_object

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
    """Leaves out what the revision of the other branch cannot have."""
    got, text = outcome(branch.leaf), clip(reply_text(branch.leaf), 200)
    ours, theirs = (each.connection.revision for each in (branch, beside))
    if got.status == "complete":
        result = essence.of_result(got.result)
        structured = result.get("structuredContent", {})
        unknown_there = theirs < _FIRST_WITH_STRUCTURED_CONTENT or not isinstance(structured, dict)
        if theirs < ours and unknown_there and "structuredContent" not in outcome(beside.leaf).result:
            result.pop("structuredContent", None)
        return Ending("result", {"result": result}, "a tool error" if got.tool_failed else "a result", text)
    if got.status == "error":
        error = as_object(essence.without_meta(got.error))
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
    return Ending("malformed", {"result": essence.of_result(got.result)}, "a malformed reply", text)
