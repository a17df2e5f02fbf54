"""Rules of the tasks extension. Each fault is reported once in a round, however many polls show it."""

from collections.abc import Iterator
from datetime import datetime

from inspector.lint.rule import Breach, Rules
from inspector.lint.subjects import SeenRound, quoted
from inspector.protocol import tasks
from inspector.protocol.capabilities import declares
from inspector.protocol.reading import outcome, sent
from inspector.protocol.revisions import CALL_METHODS
from inspector.protocol.wire.jsontext import ABSENT, Json, JsonObject, as_object, as_text, is_number, same

RULES = Rules[SeenRound]()

_CLAUSE = "https://github.com/modelcontextprotocol/ext-tasks/blob/main/specification/draft/tasks.md#"
_MOST_ANCESTORS = 100


def _is_core(seen: SeenRound) -> bool:
    """Says whether the round has a task of revision 2025-11-25, and not one of the extension."""
    return bool(seen.outcome.task and seen.outcome.task.core)


def _core_task_statuses(seen: SeenRound) -> Iterator[tuple[str, JsonObject]]:
    """Yields each status of a 2025-11-25 task in the round, with an empty method."""
    for result in (as_object(frame.message.get("result")) for frame in seen.received):
        if "taskId" in (task := as_object(result.get("task", result))) and "content" not in result:
            yield "", task


def _results(seen: SeenRound) -> Iterator[tuple[str, JsonObject]]:
    """Yields each result that makes a task or is about one, after the method of its request."""
    if _is_core(seen):
        yield from _core_task_statuses(seen)
        return
    method = ""
    for frame in seen.round.frames:
        result = frame.message.get("result")
        if frame.sender == "client":
            method = as_text(frame.message.get("method")) or method
        elif isinstance(result, dict) and (method in tasks.METHODS or result.get("resultType") == "task"):
            yield method, result


def _made_a_task(seen: SeenRound) -> bool:
    return seen.outcome.task is not None and not _is_core(seen) and sent(seen.round).makes_a_call


@RULES.add(
    "task-undeclared",
    "error",
    about="A request that did not declare the tasks extension gets a task.",
    remedy="Answer without a task, or with error -32021 that names the extension.",
    clause=_CLAUSE + "capability-negotiation",
)
def task_undeclared(seen: SeenRound) -> Iterator[Breach]:
    if _made_a_task(seen) and seen.capabilities is not None and not declares(seen.capabilities, tasks.SWITCH):
        yield Breach("The client did not declare tasks, and got one.", "/result/resultType")


@RULES.add(
    "task-wrong-method",
    "error",
    about="A prompt or a resource is answered with a task.",
    remedy="Make tasks for tools/call only.",
    clause=_CLAUSE + "supported-methods",
)
def task_wrong_method(seen: SeenRound) -> Iterator[Breach]:
    method = seen.lineage.call.method
    if seen.outcome.result.get("resultType") == "task" and method in CALL_METHODS and method != "tools/call":
        yield Breach(f"{quoted(method)} cannot be answered with a task.", "/result/resultType")


def _is_time(value: Json) -> bool:
    try:
        datetime.fromisoformat(as_text(value))
    except ValueError:
        return False
    return True


def _lacking(method: str, task: JsonObject, lifetime: str) -> Iterator[str]:
    """Yields the names of the members that a task's status lacks, or has with an invalid value."""
    status, ttl = as_text(task.get("status")), task.get(lifetime, ABSENT)
    valid = {
        "taskId": isinstance(task.get("taskId"), str),
        "status": status in ("working", "input_required", *tasks.ENDED),
        "createdAt": _is_time(task.get("createdAt")),
        "lastUpdatedAt": _is_time(task.get("lastUpdatedAt")),
        lifetime: ttl is None or is_number(ttl),
    }
    if method == tasks.GET and status in tasks.PAYLOADS:
        valid[tasks.PAYLOADS[status]] = isinstance(task.get(tasks.PAYLOADS[status]), dict)
    return (name for name in valid if not valid[name])


@RULES.add(
    "task-malformed",
    "error",
    about="A task lacks a valid taskId, status, createdAt, lastUpdatedAt or ttlMs, or what its status needs.",
    remedy="Give every task these members, and a polled one its inputRequests, result or error.",
    clause=_CLAUSE + "task-status",
)
def task_malformed(seen: SeenRound) -> Iterator[Breach]:
    found = ((method, task) for method, task in _results(seen) if method not in (tasks.UPDATE, tasks.CANCEL))
    lifetime = "ttl" if _is_core(seen) else "ttlMs"
    if names := list(
        dict.fromkeys(name for method, task in found for name in _lacking(method, task, lifetime))
    ):
        yield Breach(f"The task has no valid {', '.join(names)}.", f"/result/{names[0]}")


@RULES.add(
    "task-result-type",
    "error",
    about="The result of tasks/get, tasks/update or tasks/cancel is not of the type complete.",
    remedy='Set resultType to "complete" there, whatever the status of the task.',
    clause=_CLAUSE + "task-polling",
)
def task_result_type(seen: SeenRound) -> Iterator[Breach]:
    wrong = (method for method, result in _results(seen) if result.get("resultType") != "complete")
    for method in dict.fromkeys(name for name in wrong if name in tasks.METHODS and name != tasks.RESULT):
        yield Breach(f'The result of {method} lacks resultType "complete".', "/result/resultType")


@RULES.add(
    "task-key-reused",
    "error",
    about="A task uses a key of inputRequests for a second request.",
    remedy="Give each request a key that the task has not used before, also when you ask again.",
    clause=_CLAUSE + "task-update-requests",
)
def task_key_reused(seen: SeenRound) -> Iterator[Breach]:
    if not (seen.outcome.task and seen.input_requests):
        return
    # A key that has been listed all along may belong to an answer that the server did not take.
    reused = as_object(sent(seen.round).responses).keys() - tasks.listed_throughout(
        seen.round.frames, seen.outcome.task
    )
    asked, above = {request.ask.key: request for request in seen.input_requests}, seen.round
    for _ in range(_MOST_ANCESTORS):
        if not (sent(above).replies and (parent := seen.conversation.parent(above))):
            break
        above = parent
        earlier = (ask for ask in outcome(above).asks if ask.key in asked)
        reused |= {ask.key for ask in earlier if not same(ask.params, asked[ask.key].ask.params)}
    for key, again in asked.items():
        if key in reused:
            yield Breach(f"The task has used the key {again.label} before.", again.pointer)
