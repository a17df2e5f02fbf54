"""Tasks. A round holds the request that makes or updates a task, and the polls after it.

A core task is one of 2025-11-25, from before the extension. Its result comes by `tasks/result`, and its
questions are the server's own requests.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from inspector.protocol.model import Call, Frame
from inspector.protocol.revisions import META_REVISION
from inspector.protocol.wire.jsontext import ABSENT, Json, JsonObject, as_object, as_text, is_number

EXTENSION = "io.modelcontextprotocol/tasks"
GET, UPDATE, CANCEL, RESULT = METHODS = ("tasks/get", "tasks/update", "tasks/cancel", "tasks/result")
# The second is that of 2025-11-25, which the C# SDK also uses for the extension.
NOTIFICATIONS = ("notifications/tasks", "notifications/tasks/status")
SWITCH = f"extensions.{EXTENSION}"
ENDED = ("completed", "failed", "cancelled")
# What a list of tasks shows of each.
LISTED = ("taskId", "status", "createdAt", "statusMessage")
# The member that a task of the extension has in each status.
PAYLOADS = {"input_required": "inputRequests", "completed": "result", "failed": "error"}

RELATED = "io.modelcontextprotocol/related-task"
_USUAL_PAUSE_SECONDS = 1.0
_SHORTEST_PAUSE_SECONDS = 0.01
_LONGEST_PAUSE_SECONDS = 86_400
_SETTLING_SECONDS = 5
_SETTLING_POLLS = 3


@dataclass(frozen=True)
class Task:
    """Work that a server goes on with after its reply, as far as one round has seen it."""

    id: str
    # The task as the server last described it; empty before the round's first poll.
    seen: JsonObject
    core: bool = False
    # That description came in a notification.
    notified: bool = False
    # The client asked to cancel it in this round.
    cancel_sent: bool = False

    @property
    def status(self) -> str:
        return as_text(self.seen.get("status"))

    @property
    def message(self) -> str:
        return as_text(self.seen.get("statusMessage"))

    @property
    def pause(self) -> float:
        """Seconds until the next poll."""
        wanted: Json = self.seen.get("pollInterval" if self.core else "pollIntervalMs")
        seconds = (
            min(wanted, _LONGEST_PAUSE_SECONDS * 1000) / 1000 if is_number(wanted) else _USUAL_PAUSE_SECONDS
        )
        return max(seconds, _SHORTEST_PAUSE_SECONDS)

    def call(self, method: str, responses: Json = ABSENT) -> Call:
        return Call(
            method, {"taskId": self.id} | ({} if responses is ABSENT else {"inputResponses": responses})
        )


def task_of(frames: Sequence[Frame], first_result: JsonObject) -> Task | None:
    """Returns the task that a round makes or goes on with. `first_result` answers its first request."""
    request = frames[0].message if frames else {}
    method, params = request.get("method"), as_object(request.get("params"))
    is_legacy = META_REVISION not in as_object(params.get("_meta"))
    core = is_legacy and method != UPDATE and "resultType" not in first_result
    if method in METHODS:
        task_id = params.get("taskId")
    elif method != "tools/call":
        return None
    elif core and "task" in params:
        task_id = as_object(first_result.get("task")).get("taskId")
    else:
        task_id = first_result.get("taskId") if first_result.get("resultType") == "task" else None
    if not isinstance(task_id, str):
        return None
    seen, notified = next(_statuses(frames[::-1], task_id, core), ({}, False))
    cancel_sent = any(frame.sender == "client" and frame.message.get("method") == CANCEL for frame in frames)
    return Task(task_id, seen, core, notified, cancel_sent and not core)


def _statuses(frames: Sequence[Frame], task_id: str, core: bool = False) -> Iterator[tuple[JsonObject, bool]]:
    """Yields each description of the task that the server sent, and whether it came in a notification."""
    for frame in (frame for frame in frames if frame.sender == "server"):
        result = as_object(frame.message.get("result"))
        status = as_object(result.get("task", result)) if core else result
        if "status" in status and (not core or status.get("taskId") == task_id):
            yield status, False
        elif told := notified_status(frame, task_id, core):
            yield told, True


def notified_status(frame: Frame, task_id: str, core: bool = False) -> JsonObject:
    """Returns the task in a notification, if that is complete enough to stand for a poll."""
    params = as_object(frame.message.get("params"))
    is_one = frame.message.get("method") in NOTIFICATIONS
    status = as_text(params.get("status"))
    whole = status in ("working", "cancelled") or (
        status in PAYLOADS and (core or isinstance(params.get(PAYLOADS[status]), dict))
    )
    return params if is_one and whole and params.get("taskId") == task_id else {}


def named_by(message: JsonObject) -> str:
    """Returns the id of the task that a request or a notification is about, if it names one."""
    params = as_object(message.get("params"))
    if message.get("method") in (*METHODS, *NOTIFICATIONS):
        return as_text(params.get("taskId"))
    return as_text(as_object(as_object(params.get("_meta")).get(RELATED)).get("taskId"))


def unrelated(answer: Json) -> Json:
    """Returns an answer without the id of its task, which differs in each run."""
    meta = as_object(as_object(answer).get("_meta"))
    if RELATED not in meta:
        return answer
    others = {name: value for name, value in meta.items() if name != RELATED}
    rest = {name: value for name, value in as_object(answer).items() if name != "_meta"}
    return rest | ({"_meta": others} if others else {})


def latest_request(frames: Sequence[Frame]) -> Sequence[Frame]:
    """Returns the frames from the client's newest request on."""
    sent = (
        at
        for at in reversed(range(len(frames)))
        if frames[at].sender == "client" and "method" in frames[at].message
    )
    return frames[next(sent, 0) :]


def listed_throughout(frames: Sequence[Frame], task: Task) -> set[str]:
    """Returns the keys of `inputRequests` that every poll has shown."""
    listed = [set(as_object(status.get("inputRequests"))) for status, _ in _statuses(frames, task.id)]
    return set.intersection(*listed) if listed else set()


def settling(frames: Sequence[Frame]) -> bool:
    """Says whether it is too soon for polls to show an update.

    Once that time is over, a question that is still listed counts as asked again.
    """
    elapsed = (frames[-1].at - frames[0].at).total_seconds()
    return elapsed < _SETTLING_SECONDS or polls(frames) < _SETTLING_POLLS


def polls(frames: Sequence[Frame]) -> int:
    """Counts the `tasks/get` requests in the frames."""
    return sum(frame.sender == "client" and frame.message.get("method") == GET for frame in frames)
