"""Reads frames: what each one is, what a round sent, and how it came out."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Literal, TypeAlias

from inspector.protocol import tasks
from inspector.protocol.derived import derived
from inspector.protocol.model import Ask, Call, Conversation, Failure, Frame, Round
from inspector.protocol.revisions import CALL_METHODS, INVALID_PARAMS, META_REVISION, URL_REQUIRED
from inspector.protocol.stderr import Crash
from inspector.protocol.tasks import Task
from inspector.protocol.wire.jsontext import (
    ABSENT,
    Invalid,
    Json,
    JsonObject,
    as_list,
    as_object,
    as_text,
    dump,
    same,
    spelled,
)

# What a single frame is in JSON-RPC: a response, a server's own request, a batch, or noise.


def is_response(message: JsonObject) -> bool:
    return "method" not in message and ("result" in message or "error" in message)


def unbatched(frame: Frame) -> list[Frame]:
    """Splits a batch, which 2025-03-26 allows, into a frame for each message. Other frames stay whole."""
    batch = [] if frame.stderr or frame.failure else as_list(frame.json)
    if not batch or not all("jsonrpc" in as_object(message) for message in batch):
        return [frame]
    return [replace(frame, body=dump(message).encode()) for message in batch]


def is_noise(frame: Frame) -> bool:
    """Says whether a frame is a line on a stdio server's stdout that is not a JSON-RPC message."""
    on_stdout = frame.sender == "server" and not (frame.stderr or frame.http) and frame.event is None
    message = unbatched(frame)[0].message if on_stdout else {}
    return on_stdout and not ("method" in message or is_response(message))


def request_key(request_id: Json) -> str:
    """Returns the ask's key for a server's own request, which has only an id."""
    return f"request-{spelled(request_id)}"


def server_request(frame: Frame) -> Ask | None:
    """Returns the ask in a frame, if the frame is a request that the server sent to the client."""
    message = frame.message
    if frame.sender != "server" or "method" not in message or message.get("id") is None:
        return None
    return replace(_ask_of(request_key(message["id"]), message), request_id=message["id"])


def track_asks(asks: dict[str, Ask], frame: Frame) -> None:
    """Updates `asks`, the server's own open requests, with a frame that makes or cancels one."""
    if ask := server_request(frame):
        if ask.method != "ping":
            asks[ask.key] = ask
    elif frame.sender == "server" and frame.message.get("method") == "notifications/cancelled":
        asks.pop(request_key(as_object(frame.message.get("params")).get("requestId")), None)


def cancels(message: JsonObject, request_id: Json) -> bool:
    """Says whether a message is the notification that cancels this request."""
    named = as_object(message.get("params")).get("requestId")
    return message.get("method") == "notifications/cancelled" and same(named, request_id)


def is_reply(frame: Frame, request_id: Json) -> bool:
    """Says whether a frame is the server's response to the request with this id."""
    message = frame.message
    if frame.sender != "server" or not is_response(message):
        return False
    if request_id is ABSENT or same(message.get("id"), request_id):
        return True
    # An error may lack the id that the server could not read. A gateway's {"error": ...} is no reply.
    return message.get("id") is None and "jsonrpc" in message and "error" in message


def holds_reply(frame: Frame, request_id: Json) -> bool:
    """Says whether a frame, or a message of its batch, is the response to this request."""
    return any(is_reply(single, request_id) for single in unbatched(frame))


def _ask_of(key: str, request: JsonObject) -> Ask:
    return Ask(key, as_text(request.get("method")), as_object(request.get("params")))


# From a round's frames to what was sent and how it turned out.

Status: TypeAlias = Literal["running", "complete", "input_required", "error", "malformed", "failed"]

_PER_ROUND_PARAMS = ("_meta", "inputResponses", "requestState", "task")
_EXCERPT = 300


@dataclass(frozen=True)
class Sent:
    """What the client sent in a round: the call, and the answers and state that it carried."""

    call: Call
    id: Json = ABSENT
    responses: Json = ABSENT
    state: Json = ABSENT
    # It answered the server's own requests, or went on with a task, so the call is that of an earlier round.
    replies: bool = False
    # By the ask's key: the JSON-RPC error with which it refused a request of the server's own.
    errors: JsonObject = field(default_factory=dict)

    @property
    def makes_a_call(self) -> bool:
        return bool(self.call.method) and not self.replies


@dataclass(frozen=True)
class Outcome:
    """How a round turned out: a result, an error, asks or a failure. `status` says which."""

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
    crash: Crash | None = None
    task: Task | None = None

    @property
    def waiting(self) -> bool:
        return self.status == "input_required"

    @property
    def lost(self) -> bool:
        """Whether the round ended with neither a response nor a question."""
        return not (self.reply or self.waiting)

    @property
    def state_only(self) -> bool:
        return self.waiting and not self.asks

    @property
    def by_reply(self) -> bool:
        """Whether the asks are the server's own requests, which are answered once, within the call."""
        return bool(self.asks) and self.asks[0].request_id is not ABSENT

    @property
    def by_error(self) -> bool:
        """Whether the asks are URLs that a legacy server wants visited before the call is sent again."""
        return bool(self.asks) and self.asks[0].in_error

    @property
    def once(self) -> bool:
        """Whether the round can be answered only once, so that a branch from here has to run from round 1."""
        return self.by_reply or self.task is not None

    @property
    def server_cancelled(self) -> bool:
        return bool(self.task and self.task.status == "cancelled" and not self.task.cancel_sent)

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
    """Reads what the client sent from a round's frames."""
    message = next((frame.message for frame in frames if frame.sender == "client"), {})
    if is_response(message):
        replies = (
            frame.message for frame in frames if frame.sender == "client" and "result" in frame.message
        )
        responses = {request_key(reply.get("id")): tasks.unrelated(reply["result"]) for reply in replies}
        refusals = (
            frame.message for frame in frames if frame.sender == "client" and "error" in frame.message
        )
        errors = {request_key(refusal.get("id")): refusal["error"] for refusal in refusals}
        return Sent(Call("", {}), responses=responses, replies=True, errors=errors)
    params = as_object(message.get("params"))
    lasting = {key: value for key, value in params.items() if key not in _PER_ROUND_PARAMS}
    return Sent(
        Call(as_text(message.get("method")), lasting),
        message.get("id", ABSENT),
        params.get("inputResponses", ABSENT),
        params.get("requestState", ABSENT),
        message.get("method") in tasks.METHODS,
    )


def outcome_of(frames: Sequence[Frame], live: bool = False) -> Outcome:
    """Reads how a round turned out from its frames. `live` means that more frames may come."""
    got = _of_request(frames, live)
    task = tasks.task_of(frames, got.result)
    if task and task.core:
        return _of_core_task(task, got, frames, live)
    return replace(_of_task(task, frames, live), task=task) if task else got


def _of_core_task(task: Task, first: Outcome, frames: Sequence[Frame], live: bool) -> Outcome:
    """Reads the outcome of a round that holds a task of 2025-11-25.

    Polls run beside `tasks/result`, so replies are found by their ids.
    """
    asked = {
        as_text(frame.message.get("method")): at
        for at, frame in enumerate(frames)
        if frame.sender == "client"
    }
    result, cancel = (
        _reply_to(frames[asked[method] :]) if method in asked else None
        for method in (tasks.RESULT, tasks.CANCEL)
    )
    if (cancel and cancel.status == "complete") or (task.status == "cancelled" and not live):
        problem = f"The task was cancelled. {task.message}".strip()
        return Outcome("failed", (cancel or first).reply, problem=problem, failure="cancelled", task=task)
    if result and task.status not in tasks.ENDED:
        status = "completed" if result.status == "complete" and not result.tool_failed else "failed"
        task = replace(task, seen={"status": status})
    if ending := result or cancel or (first if first.status == "error" else None):
        return replace(ending, task=task)
    waiting = _without_reply([frame for frame in frames if not is_response(frame.message)], live)
    resumable = waiting.failure == "interrupted" and not waiting.asks and task.status not in tasks.ENDED
    if resumable or waiting.status == "running":
        return Outcome("running" if live else "input_required", first.reply, task=task)
    return replace(waiting, task=task)


def _reply_to(frames: Sequence[Frame]) -> Outcome | None:
    """Reads the reply to the request in the first frame, if it has come."""
    reply = next((frame for frame in frames if is_reply(frame, frames[0].message.get("id", ABSENT))), None)
    return _read_reply(reply) if reply else None


def _of_task(task: Task, frames: Sequence[Frame], live: bool) -> Outcome:
    """Reads the outcome of a round that holds a task of the tasks extension."""
    latest = tasks.latest_request(frames)
    got, method = _of_request(latest, live), sent_in(latest).call.method
    stopped = frames[-1] if frames[-1].failure else None
    # Until it is polled again, a task is a round that waits and asks nothing.
    unfinished = Outcome("running" if live else "input_required", got.reply)
    if stopped:
        resumable = stopped.failure == "interrupted" and (method != tasks.UPDATE or got.reply)
        return unfinished if resumable else _failed(stopped)
    if got.status != "complete" and method in tasks.METHODS:
        return got
    if task.seen.get("taskId", task.id) != task.id:
        return Outcome("malformed", got.reply, problem="The server answered about another task.")
    if task.status == "cancelled":
        problem = f"The task was cancelled. {task.message}".strip()
        return Outcome("failed", got.reply, problem=problem, failure="cancelled")
    if method == tasks.CANCEL:
        problem = "The server acknowledged the request to cancel the task. It may carry on all the same."
        return Outcome("failed", got.reply, problem=problem, failure="cancelled")
    if not (method == tasks.GET or task.notified) or task.status == "working":
        return unfinished
    if task.status == "completed" and isinstance(task.seen.get("result"), dict):
        return Outcome("complete", got.reply, {"resultType": "complete"} | task.seen["result"])
    if task.status == "failed" and isinstance(task.seen.get("error"), dict):
        return Outcome("error", got.reply, error=task.seen["error"])
    if task.status != "input_required" or not isinstance(requests := task.seen.get("inputRequests"), dict):
        problem = "The task's status is unknown, or lacks its result, error or inputRequests."
        return Outcome("malformed", got.reply, problem=problem)
    answered = as_object(sent_in(frames).responses).keys() & requests.keys()
    if answered:
        answered &= tasks.listed_throughout(frames, task) if tasks.settling(frames) else set()
    asks = (replace(_ask_of(key, as_object(request)), in_task=True) for key, request in requests.items())
    open_asks = tuple(ask for ask in asks if ask.key not in answered)
    return Outcome("input_required", got.reply, task.seen, asks=open_asks) if open_asks else unfinished


def _of_request(frames: Sequence[Frame], live: bool) -> Outcome:
    """Reads the outcome of one request, with no regard to tasks."""
    request_id, frames = sent_in(frames).id, _last_attempt(frames)
    if reply := next((frame for frame in frames if is_reply(frame, request_id)), None):
        return _with_required_urls(_read_reply(reply), frames[0])
    return _without_reply(frames, live)


def _without_reply(frames: Sequence[Frame], live: bool) -> Outcome:
    """Reads the outcome of a request that has no response: it failed, asks, or is still running."""
    asks: dict[str, Ask] = {}
    for frame in frames:
        track_asks(asks, frame)
    if failure := next((frame for frame in frames if frame.failure), None):
        came = "" if failure.failure in ("cancelled", "interrupted") else _what_came(frames)
        return replace(_failed(failure), asks=tuple(asks.values()), problem=f"{failure.text} {came}".strip())
    if asks:
        return Outcome("input_required", asks=tuple(asks.values()))
    if live:
        return Outcome("running")
    return Outcome("malformed", problem=f"No JSON-RPC response came. {_what_came(frames)}".strip())


def _with_required_urls(got: Outcome, request: Frame) -> Outcome:
    """Turns a legacy “URL elicitation required” error into an outcome that asks for those URLs.

    On 2026-07-28 the code is forbidden, and stays an error.
    """
    if got.error.get("code") != URL_REQUIRED or request.message.get("method") not in CALL_METHODS:
        return got
    listed = enumerate(as_list(as_object(got.error.get("data")).get("elicitations")), 1)
    asks = tuple(
        Ask(f"url-{n}", "elicitation/create", as_object(params), in_error=True) for n, params in listed
    )
    is_legacy = META_REVISION not in as_object(as_object(request.message.get("params")).get("_meta"))
    can_be_answered = is_legacy and asks and all(ask.kind == "url" for ask in asks)
    return replace(got, status="input_required", asks=asks) if can_be_answered else got


def responses_to(asking: Round, answering: Round) -> Json:
    """Returns the answers that one round gave to another.

    For the URLs of a legacy error, sending the call again counts as accepting each.
    """
    if outcome(asking).by_error:
        return {ask.key: {"action": "accept"} for ask in outcome(asking).asks}
    return sent(answering).responses


def _failed(frame: Frame) -> Outcome:
    return Outcome("failed", problem=frame.text, failure=frame.failure, crash=Crash.in_frame(frame))


def task_goes_on(round: Round) -> bool:
    """Says whether a round has ended while its task, as far as the round shows, has not."""
    got = outcome(round)
    if round.live or not got.task or got.task.status in tasks.ENDED:
        return False
    # A core task's cancel is final once it is answered. The extension's is only a wish.
    if got.task.core and got.failure == "cancelled":
        return False
    if got.by_reply:
        # The question of a core task has gone with the connection that it came on.
        return False
    # This error refuses the answer of an update, but for any other request it means an unknown task.
    updating = sent_in(tasks.latest_request(round.frames)).call.method == tasks.UPDATE
    return updating or got.error.get("code") != INVALID_PARAMS


def call_of(conversation: Conversation, round: Round) -> Call:
    """Returns the call that a round belongs to.

    Replies, and messages that were broken on purpose, name no call, so it is taken from a related round.
    """
    if sent(round).makes_a_call:
        return sent(round).call
    relatives = (*reversed(conversation.path(round)), *conversation.rounds)
    return next(
        (sent(relative).call for relative in relatives if sent(relative).makes_a_call), sent(round).call
    )


def notifications(round: Round, method: str) -> list[JsonObject]:
    """Returns the params of each notification with this method that the server sent in the round."""
    from_server = (frame.message for frame in round.frames if frame.sender == "server")
    return [as_object(message.get("params")) for message in from_server if message.get("method") == method]


def seconds(round: Round) -> float:
    """Returns how long the server took to reply or to ask."""
    asked = (frame for frame in round.frames if server_request(frame))
    got = outcome(round)
    by_notification = got.task and got.task.notified and not got.task.core
    end = round.frames[-1] if by_notification else got.reply or next(asked, round.frames[-1])
    return max((end.at - round.frames[0].at).total_seconds(), 0)


def _last_attempt(frames: Sequence[Frame]) -> Sequence[Frame]:
    """Returns the frames from the last time that the request was sent.

    A request is sent again after a redirect, and after its session has expired.
    """
    sending = [index for index, frame in enumerate(frames) if frame.sender == "client"]
    again = (index for index in reversed(sending) if frames[index].body == frames[sending[0]].body)
    return frames[next(again, 0) :]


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
    if result_type == "task":
        problem = "A task needs a taskId, and only tools/call may be answered with one."
    elif result_type != "input_required":
        problem = f"The resultType {dump(result_type)[:_EXCERPT]} is unknown."
    elif requests is not None and not isinstance(requests, dict):
        problem = "inputRequests is not a map of keys to requests."
    elif not requests and state is ABSENT:
        problem = "The result needs input, but has neither inputRequests nor requestState."
    else:
        asks = tuple(_ask_of(key, as_object(request)) for key, request in (requests or {}).items())
        return Outcome("input_required", reply, result, asks=asks, state=state)
    return Outcome("malformed", reply, result, state=state, problem=problem)


def _what_came(frames: Sequence[Frame]) -> str:
    """Describes what the server sent in place of a response."""
    from_server = [frame for frame in frames if frame.sender == "server" and not frame.stderr]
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
        if is_noise(odd):
            sentences.append("It wrote this to stdout, which is no message:")
        elif isinstance(odd.json, Invalid):
            sentences.append(f"The body is not JSON ({odd.json.problem}):")
        elif "id" in odd.message and ("result" in odd.message or "error" in odd.message):
            sentences.append("The response has another request's id:")
        else:
            sentences.append("The body is:")
        excerpt = " ".join(odd.body[: _EXCERPT * 4].decode(errors="replace").split())
        sentences.append(excerpt[:_EXCERPT] + ("…" if len(excerpt) > _EXCERPT else ""))
    return " ".join(sentences)
