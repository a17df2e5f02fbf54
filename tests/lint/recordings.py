"""Short ways to write a recording for a rule to judge."""

import base64
from dataclasses import replace

from inspector.protocol.capabilities import SWITCHES, declaring
from inspector.protocol.model import Conversation, Frame, Http, Round, new_id
from inspector.protocol.observing import Sighting, conversations_in
from inspector.protocol.revisions import META_LOG_LEVEL, MODERN
from inspector.protocol.wire.jsontext import dump
from tests.support.records import accept, connection_of, exchange
from tests.support.scripted import asks, done, form, notification, tool

OLD = "2025-11-25"
HINTS = {"resultType": "complete", "ttlMs": 0, "cacheScope": "private"}
EVERYTHING = declaring(SWITCHES)
NAME = form("Name?", name="string")


def listed(*pages, hints=HINTS, revision=MODERN):
    frames, cursor = [], {}
    for number, page in enumerate(pages):
        frames += exchange("tools/list", cursor, hints | page, number)
        cursor = {"cursor": page["nextCursor"]} if "nextCursor" in page else {}
    return replace(connection_of(*frames), revision=revision)


def call(*replies, method="tools/call", on=MODERN, declared=EVERYTHING, params=None, edit=None, output=None):
    """A round for each reply: a result, a message or a line. `params` and `edit` are the last one's."""
    tools = [tool("t") | ({"outputSchema": output} if output else {})]
    connection, rounds = replace(listed({"tools": tools}, revision=on), capabilities=declared), []
    for reply in replies:
        last = len(rounds) == len(replies) - 1
        request, response = exchange(method, {"name": "t"} | ((params or {}) if last else {}), {})
        if not isinstance(reply, bytes):
            whole = reply.keys() & {"method", "error", "result"}
            reply = dump({"jsonrpc": "2.0", "id": 1} | (reply if whole else {"result": reply})).encode()
        frames, edits = (request, replace(response, body=reply)), (edit,) if edit and last else ()
        rounds.append(Round(new_id(), "c", rounds[-1].id if rounds else None, connection.id, frames, edits))
    return Conversation(new_id(), "t", tuple(rounds), (connection,))


def on_get_stream(conversation):
    request, question = (round := conversation.rounds[0]).frames
    return replace(
        conversation, rounds=(replace(round, frames=(request, replace(question, standalone=True))),)
    )


def over_http(conversation, status):
    request, response = (round := conversation.rounds[0]).frames
    frames = (request, replace(response, http=Http(status=status)))
    return replace(conversation, rounds=(replace(round, frames=frames),))


def carried(conversation, *before, status=200, content_type="application/json", event=None):
    """Its reply over HTTP: as the body, or as an event with this name, after the messages in `before`."""
    request, response = (round := conversation.rounds[0]).frames
    head = Http(
        status=status, headers=(("Content-Type", content_type if event is None else "text/event-stream"),)
    )
    if event is None:
        frames = (request, replace(response, http=head))
    else:
        earlier = (
            Frame("server", each if isinstance(each, bytes) else dump(each).encode(), event=())
            for each in before
        )
        frames = (request, Frame("server", http=head), *earlier, replace(response, event=(("event", event),)))
    return replace(conversation, rounds=(replace(round, frames=frames),))


def notified(*messages, meta=None, offers=None, **settings):
    made = call(
        done(),
        params={"_meta": {"progressToken": 1, META_LOG_LEVEL: "info"} if meta is None else meta},
        **settings,
    )
    greeting = exchange("server/discover", {}, HINTS | {"capabilities": offers or {"logging": {}}})
    connections = (replace(made.connections[0], frames=greeting),)
    return carried(replace(made, connections=connections), *messages, event="")


def progress(*values, token=1):
    return [notification("notifications/progress", progressToken=token, progress=each) for each in values]


def schemas(schema, member="inputSchema", **settings):
    return listed({"tools": [tool("t") | {member: {"type": "object"} | schema}]}, **settings)


def discovered(result):
    return connection_of(*exchange("server/discover", {}, result))


def asking(request, **settings):
    return call(asks(q=request), **settings)


def field(schema, name="f", **settings):
    return asking(form("?", **{name: schema}), **settings)


def elicit(**params):
    return {"method": "elicitation/create", "params": {"message": "?"} | params}


def url(address="https://example.com/a?state=1", **more):
    return elicit(mode="url", url=address, **more)


def sample(*messages, **more):
    return {"method": "sampling/createMessage", "params": {"messages": list(messages), "maxTokens": 9} | more}


def says(role, *blocks):
    return {"role": role, "content": list(blocks)}


def failing(code, message="No", **more):
    return {"error": {"code": code, "message": message, **more}}


def again(answer, second=None, first=None, **settings):
    first = first or NAME
    return call(asks(q=first), asks(q=second or first), params={"inputResponses": {"q": answer}}, **settings)


def retried(issued="s", request_id=2, client="editor", **changed):
    """Another client's call and retry, which is correct but for `changed`."""
    good = {"name": "t", "requestState": issued, "inputResponses": {"q": accept(name="Ada")}}
    frames = (
        *exchange("tools/call", {"name": "t"}, asks(issued, q=NAME)),
        *exchange(
            "tools/call", {k: v for k, v in (good | changed).items() if v is not ...}, done(), request_id
        ),
    )
    *_, found = conversations_in(map(Sighting, frames), connection_of())
    return replace(found, connections=tuple(replace(each, client=client) for each in found.connections))


def of_clients(pointer, **changed):
    return pointer, [retried(**changed)], [retried(), retried(...), retried(client="", **changed)]


def task(status="working", **more):
    times = dict.fromkeys(("createdAt", "lastUpdatedAt"), "2026-07-28T10:00:00Z") | {"ttlMs": None}
    whole = {"resultType": "complete", "taskId": "t", "status": status} | times | more
    return {name: value for name, value in whole.items() if value is not ...}


def polled(*rounds):
    """Each round is the results of its polls. Later ones begin with an answer to `q`."""
    made, built = call(task(resultType="task")), []
    update = {"taskId": "t", "inputResponses": {"q": accept(name="Ada")}}
    for results in rounds:
        head = (
            exchange("tasks/update", update, {"resultType": "complete"}) if built else made.rounds[0].frames
        )
        polls = (frame for each in results for frame in exchange("tasks/get", {"taskId": "t"}, each, 2))
        parent = built[-1].id if built else None
        built.append(replace(made.rounds[0], id=new_id(), parent_id=parent, frames=(*head, *polls)))
    return replace(made, rounds=tuple(built))


def waiting(**requests):
    return task("input_required", inputRequests=requests)


def state(value):
    return call(asks(base64.b64encode(dump(value).encode()).decode()))
