"""The tasks extension. A round holds the request that makes or updates a task, and the polls after it."""

from collections.abc import Sequence
from dataclasses import dataclass

from inspector.protocol.model import Call, Frame
from inspector.protocol.wire.jsontext import ABSENT, Json, JsonObject, as_object, as_text, is_number

EXTENSION = "io.modelcontextprotocol/tasks"
GET, UPDATE, CANCEL = METHODS = ("tasks/get", "tasks/update", "tasks/cancel")
SWITCH = f"extensions.{EXTENSION}"
ENDED = ("completed", "failed", "cancelled")

_USUAL_PAUSE_SECONDS = 1.0
_SHORTEST_PAUSE_SECONDS = 0.01
_LONGEST_PAUSE_SECONDS = 86_400
_SETTLING_SECONDS = 5
_SETTLING_POLLS = 3


@dataclass(frozen=True)
class Task:
    """Work that a server goes on with after its reply, as far as one round has seen it."""

    id: str
    # The server's latest word on it; empty before the round's first poll.
    seen: JsonObject

    @property
    def status(self) -> str:
        return as_text(self.seen.get("status"))

    @property
    def message(self) -> str:
        return as_text(self.seen.get("statusMessage"))

    @property
    def pause(self) -> float:
        """Seconds until the next poll."""
        wanted: Json = self.seen.get("pollIntervalMs")
        seconds = (
            min(wanted, _LONGEST_PAUSE_SECONDS * 1000) / 1000 if is_number(wanted) else _USUAL_PAUSE_SECONDS
        )
        return max(seconds, _SHORTEST_PAUSE_SECONDS)

    def call(self, method: str, responses: Json = ABSENT) -> Call:
        return Call(
            method, {"taskId": self.id} | ({} if responses is ABSENT else {"inputResponses": responses})
        )


def task_of(frames: Sequence[Frame], first_result: JsonObject) -> Task | None:
    """`first_result` is that of the round's own request."""
    request = frames[0].message if frames else {}
    if request.get("method") in METHODS:
        task_id = as_object(request.get("params")).get("taskId")
    else:
        made = request.get("method") == "tools/call" and first_result.get("resultType") == "task"
        task_id = first_result.get("taskId") if made else None
    if not isinstance(task_id, str):
        return None
    results = (
        as_object(frame.message.get("result")) for frame in reversed(frames) if frame.sender == "server"
    )
    return Task(task_id, next((result for result in results if "status" in result), {}))


def latest_request(frames: Sequence[Frame]) -> Sequence[Frame]:
    """The frames from the client's newest request on."""
    sent = (
        at
        for at in reversed(range(len(frames)))
        if frames[at].sender == "client" and "method" in frames[at].message
    )
    return frames[next(sent, 0) :]


def listed_throughout(frames: Sequence[Frame]) -> set[str]:
    """The keys of `inputRequests` that every poll has shown."""
    results = (as_object(frame.message.get("result")) for frame in frames if frame.sender == "server")
    listed = [set(as_object(result.get("inputRequests"))) for result in results if "status" in result]
    return set.intersection(*listed) if listed else set()


def settling(frames: Sequence[Frame]) -> bool:
    """An update takes a while to show. After that, a question that is still listed is asked again."""
    return (frames[-1].at - frames[0].at).total_seconds() < _SETTLING_SECONDS or polls(
        frames
    ) < _SETTLING_POLLS


def polls(frames: Sequence[Frame]) -> int:
    return sum(frame.sender == "client" and frame.message.get("method") == GET for frame in frames)
