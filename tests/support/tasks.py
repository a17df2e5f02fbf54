"""Scripts a server that answers with a task."""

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
    server.on("tasks/cancel", ACK)
