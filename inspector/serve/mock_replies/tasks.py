"""A recorded task, served as a task of the extension.

It asks or ends at the first poll. A client that listens gets the recorded notifications that no poll has
overtaken, and then each new status. The latest 1,000 tasks are remembered until the mock stops.
"""

from dataclasses import dataclass, field

from inspector.protocol.model import new_id, now
from inspector.protocol.reading import outcome
from inspector.protocol.revisions import META_SUBSCRIPTION
from inspector.protocol.tasks import ENDED, NOTIFICATIONS, notified_status
from inspector.protocol.wire.jsontext import Json, JsonObject, as_object
from inspector.serve.mock_replies.tree import MockReply

_REMEMBERED = 1000
_POLL_MS = 100


@dataclass
class MockTask:
    """Where one client's task has got to."""

    node: MockReply
    id: str = field(default_factory=lambda: new_id() + new_id())
    created: str = field(default_factory=lambda: now().isoformat())
    updated: str = field(default_factory=lambda: now().isoformat())
    cancelled: bool = False
    # The answers so far to the open questions, by the node's keys.
    answers: JsonObject = field(default_factory=dict)
    # Whether a poll or a notification has told the client of its current step.
    reported: bool = False
    _step: int = 1

    def facts(self) -> JsonObject:
        """Returns the members that every status of this task has."""
        times = {"createdAt": self.created, "lastUpdatedAt": self.updated}
        return {"taskId": self.id, "status": "working", **times, "ttlMs": None, "pollIntervalMs": _POLL_MS}

    def polled(self) -> JsonObject:
        """Returns the task's status, as the result of `tasks/get`."""
        result = as_object(self.node.response.get("result"))
        status: JsonObject
        if self.cancelled:
            status = {"status": "cancelled"}
        elif "error" in self.node.response:
            status = {"status": "failed", "error": self.node.response["error"]}
        elif result.get("resultType") != "input_required":
            status = {"status": "completed", "result": result}
        elif asked := as_object(result.get("inputRequests")):
            requests = {
                self._served(key): request for key, request in asked.items() if key not in self.answers
            }
            status = {"status": "input_required", "inputRequests": requests}
        else:
            status = {}
        return self.facts() | status

    def on_the_way(self) -> list[JsonObject]:
        """Returns the recorded `working` statuses, unless the client has heard of a later one."""
        if self.reported or self.cancelled or not (recorded := outcome(self.node.round).task):
            return []
        frames = (frame for frame in self.node.round.frames if frame.sender == "server")
        told = (notified_status(frame, recorded.id, recorded.core) for frame in frames)
        return [
            self.facts() | {name: status[name] for name in status.keys() & {"statusMessage"}}
            for status in told
            if status.get("status") == "working"
        ]

    def with_answers(self, responses: JsonObject) -> JsonObject:
        """Returns the answers so far with these added. Keys that are not open are ignored."""
        keys = {self._served(ask.key): ask.key for ask in self.node.asks}
        return {keys[key]: answer for key, answer in responses.items() if key in keys} | self.answers

    def move_to(self, node: MockReply) -> None:
        self.node, self.answers, self.updated = node, {}, now().isoformat()
        self.reported = False
        self._step += 1

    def _served(self, key: str) -> str:
        """Returns the key that the client sees. It has the step in it, as a task may not use a key twice."""
        return f"step-{self._step}-{key}"


@dataclass
class TaskSubscription:
    """One `subscriptions/listen` for tasks."""

    id: Json
    declared: JsonObject
    # The tasks that have not ended, by id.
    tasks: dict[str, MockTask]
    # By id: the latest status that was sent.
    told: dict[str, JsonObject] = field(default_factory=dict)

    def news(self, task: MockTask) -> list[JsonObject]:
        """Returns the notifications of a task's statuses that this subscription has not had yet."""
        if (status := task.polled()) == self.told.get(task.id):
            return []
        statuses = [*task.on_the_way(), status]
        self.told[task.id], task.reported = status, True
        if status["status"] in ENDED:
            del self.tasks[task.id]
        return [self.notification(NOTIFICATIONS[0], params) for params in statuses]

    def notification(self, method: str, params: JsonObject) -> JsonObject:
        return {
            "jsonrpc": "2.0",
            "method": method,
            "params": params | {"_meta": {META_SUBSCRIPTION: self.id}},
        }


class MockTasks:
    """The latest tasks. A task's id never changes, so unlike `requestState` it cannot name the round."""

    def __init__(self) -> None:
        self.by_id: dict[str, MockTask] = {}

    def begin(self, node: MockReply) -> MockTask:
        task = MockTask(node)
        self.by_id[task.id] = task
        if len(self.by_id) > _REMEMBERED:
            del self.by_id[next(iter(self.by_id))]
        return task
