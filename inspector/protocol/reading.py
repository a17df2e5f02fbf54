"""From a round's frames to what was sent and how it turned out."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal, TypeAlias

from inspector.model import Ask, Call, Failure, Frame, Round
from inspector.protocol.derived import derived
from inspector.wire.jsontext import ABSENT, Invalid, Json, JsonObject, as_object, as_text, dump, same

Status: TypeAlias = Literal["running", "complete", "input_required", "error", "malformed", "failed"]

_PER_ROUND_PARAMS = ("_meta", "inputResponses", "requestState")
_EXCERPT = 300


@dataclass(frozen=True)
class Sent:
    call: Call
    id: Json = ABSENT
    responses: Json = ABSENT
    state: Json = ABSENT


@dataclass(frozen=True)
class Outcome:
    status: Status
    # The frame that holds the JSON-RPC response, if one came.
    reply: Frame | None = None
    result: JsonObject = field(default_factory=dict)
    error: JsonObject = field(default_factory=dict)
    asks: tuple[Ask, ...] = ()
    state: Json = ABSENT
    # For `malformed` and `failed`: what happened, in a sentence or two.
    problem: str = ""
    failure: Failure | None = None

    @property
    def waiting(self) -> bool:
        return self.status == "input_required"

    @property
    def state_only(self) -> bool:
        return self.waiting and not self.asks

    @property
    def tool_failed(self) -> bool:
        return self.status == "complete" and self.result.get("isError") is True


@derived
def sent(round: Round) -> Sent:
    return sent_in(round.frames)


@derived
def outcome(round: Round) -> Outcome:
    return outcome_of(round.frames, round.live)


def sent_in(frames: Sequence[Frame]) -> Sent:
    message = next((frame.message for frame in frames if frame.sender == "client"), {})
    params = as_object(message.get("params"))
    lasting = {key: value for key, value in params.items() if key not in _PER_ROUND_PARAMS}
    return Sent(
        Call(as_text(message.get("method")), lasting),
        message.get("id", ABSENT),
        params.get("inputResponses", ABSENT),
        params.get("requestState", ABSENT),
    )


def outcome_of(frames: Sequence[Frame], live: bool = False) -> Outcome:
    request_id = sent_in(frames).id
    if reply := next((frame for frame in frames if is_reply(frame, request_id)), None):
        return _read_reply(reply)
    if failure := next((frame for frame in frames if frame.failure), None):
        problem = f"{failure.text} {_what_came(frames)}".strip()
        return Outcome("failed", problem=problem, failure=failure.failure)
    if live:
        return Outcome("running")
    return Outcome("malformed", problem=f"No JSON-RPC response came. {_what_came(frames)}".strip())


def is_reply(frame: Frame, request_id: Json) -> bool:
    message = frame.message
    if frame.sender != "server" or "method" in message or not ("result" in message or "error" in message):
        return False
    if request_id is ABSENT or same(message.get("id"), request_id):
        return True
    # An error may lack the id that the server could not read. A gateway's {"error": ...} is no reply.
    return message.get("id") is None and "jsonrpc" in message and "error" in message


def notifications(round: Round, method: str) -> list[JsonObject]:
    """The params of each such notification that the server sent during the round."""
    from_server = (frame.message for frame in round.frames if frame.sender == "server")
    return [as_object(message.get("params")) for message in from_server if message.get("method") == method]


def seconds(round: Round) -> float:
    end = outcome(round).reply or round.frames[-1]
    return (end.at - round.frames[0].at).total_seconds()


def _read_reply(reply: Frame) -> Outcome:
    message = reply.message
    result, error = message.get("result"), message.get("error")
    if isinstance(error, dict):
        return Outcome("error", reply, error=error)
    if not isinstance(result, dict):
        name = "result" if "result" in message and error is None else "error"
        return Outcome("malformed", reply, problem=f"The response's {name} is not an object.")
    result_type = result.get("resultType", "complete")
    if result_type == "complete":
        return Outcome("complete", reply, result)
    requests, state = result.get("inputRequests"), result.get("requestState", ABSENT)
    if result_type != "input_required":
        problem = f"The resultType {dump(result_type)[:_EXCERPT]} is unknown."
    elif requests is not None and not isinstance(requests, dict):
        problem = "inputRequests is not a map of keys to requests."
    elif not requests and state is ABSENT:
        problem = "The result needs input, but has neither inputRequests nor requestState."
    else:
        asks = tuple(_ask(key, as_object(request)) for key, request in (requests or {}).items())
        return Outcome("input_required", reply, result, asks=asks, state=state)
    return Outcome("malformed", reply, result, state=state, problem=problem)


def _ask(key: str, request: JsonObject) -> Ask:
    return Ask(key, as_text(request.get("method")), as_object(request.get("params")))


def _what_came(frames: Sequence[Frame]) -> str:
    """Describes what the server sent in place of a response."""
    from_server = [frame for frame in frames if frame.sender == "server"]
    sentences = []
    if head := next((frame.http for frame in reversed(from_server) if frame.http), None):
        content_type = head.header("content-type").partition(";")[0]
        sentences.append(f"The server answered HTTP {head.status} {content_type}".strip() + ".")
        if location := head.header("location"):
            sentences.append(f"It redirects to {location}, which was not followed.")
    odd = next(
        (frame for frame in reversed(from_server) if frame.body and "method" not in frame.message), None
    )
    if odd:
        if isinstance(odd.json, Invalid):
            sentences.append(f"The body is not JSON ({odd.json.problem}):")
        elif "id" in odd.message and ("result" in odd.message or "error" in odd.message):
            sentences.append("The response has another request's id:")
        else:
            sentences.append("The body is:")
        excerpt = " ".join(odd.body[: _EXCERPT * 4].decode(errors="replace").split())
        sentences.append(excerpt[:_EXCERPT] + ("…" if len(excerpt) > _EXCERPT else ""))
    return " ".join(sentences)
