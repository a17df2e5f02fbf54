"""A recorded task, served as a task of the extension."""

from dataclasses import dataclass, field

from inspector.protocol.model import new_id, now
from inspector.protocol.wire.jsontext import JsonObject, as_object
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
    _step: int = 1

    def facts(self) -> JsonObject:
        times = {"createdAt": self.created, "lastUpdatedAt": self.updated}
        return {"taskId": self.id, "status": "working", **times, "ttlMs": None, "pollIntervalMs": _POLL_MS}

    def polled(self) -> JsonObject:
        result = as_object(self.node.response.get("result"))
        status: JsonObject
        if self.cancelled:
            status = {"status": "cancelled"}
        elif "error" in self.node.response:
            status = {"status": "failed", "error": self.node.response["error"]}
        elif result.get("resultType") != "input_required":
            status = {"status": "completed", "result": result}
        elif asked := as_object(result.get("inputRequests")):
            requests = {self._served(key): each for key, each in asked.items() if key not in self.answers}
            status = {"status": "input_required", "inputRequests": requests}
        else:
            status = {}
        return self.facts() | status

    def with_answers(self, responses: JsonObject) -> JsonObject:
        """Keys that are not open are ignored."""
        keys = {self._served(ask.key): ask.key for ask in self.node.asks}
        return {keys[key]: each for key, each in responses.items() if key in keys} | self.answers

    def move_to(self, node: MockReply) -> None:
        self.node, self.answers, self.updated = node, {}, now().isoformat()
        self._step += 1

    def _served(self, key: str) -> str:
        """A task may not use a key twice."""
        return f"step-{self._step}-{key}"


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
