"""Scripts a server that answers with a task."""

from threading import Event

from tests.support.scripted import form, http, tool

CORE_RESULT = {"content": [{"type": "text", "text": "Done"}]}
ACK = {"resultType": "complete"}


def task(status="working", result_type="complete", **more):
    times = dict.fromkeys(("createdAt", "lastUpdatedAt"), "2026-07-28T10:00:00Z") | {"ttlMs": None}
    return {"resultType": result_type, "taskId": "t1", "status": status, "pollIntervalMs": 1} | times | more


def asking(**requests):
    return task("input_required", inputRequests=requests)


def script(server, *polled, first=()):
    server.on("tools/call", *first, task(result_type="task"))
    server.on("tasks/get", *polled)
    server.on("tasks/update", ACK)
    server.on("tasks/cancel", lambda _: server.on("tasks/get", task("cancelled")) or ACK)


def core_task(status="working", **more):
    times = dict.fromkeys(("createdAt", "lastUpdatedAt"), "2025-11-25T10:00:00Z") | {"ttl": None}
    return {"taskId": "t1", "status": status, "pollInterval": 1} | times | more


def script_core(server, support="required", asks_on=""):
    """Makes it a server of 2025-11-25. Gives the event that is set once its question has an answer."""
    answered = Event()
    question = {"jsonrpc": "2.0", "id": "q"} | form("Name?", name="string")
    question["params"]["_meta"] = {"io.modelcontextprotocol/related-task": {"taskId": "t1"}}
    offered = {"tools": {}, "tasks": {"list": {}, "cancel": {}, "requests": {"tools": {"call": {}}}}}
    about = {"name": "scripted", "version": "1"}

    def first(method):
        return [question] if method == asks_on else []

    server.on("server/discover", http("Not Found", 404, "text/plain"))
    server.on("initialize", {"protocolVersion": "2025-11-25", "capabilities": offered, "serverInfo": about})
    server.on("notifications/initialized", http(status=202))
    server.on("response", lambda _: answered.set() or http(status=202))
    server.on("GET", http(status=405))
    server.on("tools/list", {"tools": [tool("echo") | {"execution": {"taskSupport": support}}]})
    server.on(
        "tools/call",
        lambda request: (
            [*first("tools/call"), {"task": core_task()}] if "task" in request.params else CORE_RESULT
        ),
    )
    server.on("tasks/get", [*first("tasks/get"), core_task()], core_task())
    server.on("tasks/result", [*first("tasks/result"), answered, CORE_RESULT] if asks_on else CORE_RESULT)
    server.on("tasks/cancel", core_task("cancelled"))
    return answered
