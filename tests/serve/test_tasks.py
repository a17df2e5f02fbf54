"""Tasks through the proxy, in imports and in the mock."""

import json
from io import BytesIO
from unittest.mock import Mock as Double

import httpx
import pytest

from inspector.lint import round_findings
from inspector.protocol.drafts import cancelling
from inspector.protocol.model import Call, Frame
from inspector.protocol.observing import Sighting, conversations_in
from inspector.protocol.reading import outcome, sent
from inspector.protocol.revisions import ACKNOWLEDGED, LISTEN, META_CAPABILITIES, META_SUBSCRIPTION, MODERN
from inspector.protocol.summary import badge, reply_text
from inspector.protocol.tasks import EXTENSION
from inspector.protocol.wire.jsontext import dump
from inspector.serve.listening import serving
from inspector.serve.mock import mock_app, mock_on_stdio
from inspector.serve.mock_replies.mock import Mock
from tests.serve.test_proxy import proxied, stored
from tests.support.certificates import PLAIN_HTTP
from tests.support.mocks import META, send
from tests.support.records import accept, connection_of, exchange, recording
from tests.support.scripted import done, form, notification
from tests.support.tasks import ACK, CORE_RESULT, asking, core_task, script_core, task

pytestmark = pytest.mark.anyio


def story(conversation):
    assert not any(each.live or each.edits for each in conversation.rounds)
    assert [each for round in conversation.rounds for each in round_findings(conversation, round)] == []
    (branch,) = conversation.branches()
    return [reply_text(each) for each in branch.rounds]


async def wizard(client):
    first = await client.call("task_wizard", seconds=0.03)
    return await client.answer(await client.answer(first, name="Ada"), age=36)


async def test_a_task_is_followed_through_the_proxy_and_served_by_the_mock(tmp_path, playground_url):
    async with proxied(tmp_path, playground_url) as url, recording(None, url) as client:
        own = client.conversation(await wizard(client))
    (seen,) = stored(tmp_path)
    assert story(seen) == story(own) and len(story(seen)) == 3

    mock = Mock([seen])
    async with serving(mock_app(lambda: mock), 0) as url, recording(None, url) as client:
        served = client.conversation(await wizard(client))
        assert story(served) == story(own) and all(outcome(each).task for each in served.rounds)
        refused = await client.answer(await client.call("task_wizard", seconds=0.03), name="Bob")
        assert outcome(refused).error["data"]["reason"] == "not_recorded"
        await client.send(cancelling(refused))
        *_, reply = await client.session.ask(outcome(refused).task.call("tasks/get"))
        assert reply.message["result"]["status"] == "cancelled"


async def test_a_core_task_is_followed_through_the_proxy(tmp_path, server):
    script_core(server, asks_on="tasks/result")
    async with proxied(tmp_path, server.url) as url, recording(None, url) as client:
        await client.answer(await client.call(), name="Ada")
    (seen,) = stored(tmp_path)
    assert story(seen) == ["Name?", "Done"] and outcome(seen.rounds[0]).task.core


def linked(*steps, meta=META):
    """Each step is a method and its result, or a server's notification."""
    frames = []
    for number, step in enumerate(steps):
        if isinstance(step, dict):
            frames.append(Frame("server", dump(step).encode()))
            continue
        method, result, *more = step
        params = {"name": "echo"} if method == "tools/call" else {"taskId": "t1"}
        frames += exchange(method, params | {"_meta": meta} | dict(*more), result, number)
    (conversation,) = conversations_in(map(Sighting, frames), connection_of())
    return conversation


MADE, ASKED = (
    ("tools/call", task(result_type="task")),
    ("tasks/get", asking(name=form("Name?", name="string"))),
)
ANSWERED = ("tasks/update", ACK, {"inputResponses": {"name": accept(name="Ada")}})
FINISHED = task("completed", result=done())


@pytest.mark.parametrize(
    ("steps", "badges"),
    [
        ([MADE, ("tasks/get", task())], ["task paused"]),
        ([MADE, ASKED, ASKED], ["input required"]),
        ([MADE, ASKED, ANSWERED, ASKED, ("tasks/get", FINISHED)], ["input required", "complete"]),
        ([MADE, ("tasks/get", FINISHED), ("tasks/get", FINISHED)], ["complete"]),
        (
            [MADE, ASKED, ANSWERED, notification("notifications/tasks", **FINISHED)],
            ["input required", "complete"],
        ),
        ([MADE, ("tasks/cancel", ACK)], ["cancelled"]),
        ([MADE, ASKED, ("tasks/cancel", ACK)], ["input required", "cancelled"]),
    ],
)
def test_the_rounds_of_a_task_in_a_file(steps, badges):
    (branch,) = linked(*steps).branches()
    assert [badge(each).text for each in branch.rounds] == badges


def test_a_client_that_polls_a_core_task_to_its_end_and_then_asks_for_the_result():
    made = ("tools/call", {"task": core_task()}, {"task": {"ttl": 1000}})
    (round,) = linked(
        made, ("tasks/get", core_task("completed")), ("tasks/result", CORE_RESULT), meta={}
    ).rounds
    assert (reply_text(round), sent(round).call.params) == ("Done", {"name": "echo"})


@pytest.mark.parametrize("core", [False, True])
def test_a_task_is_followed_in_an_imported_har(tmp_path, playground_url, server, mrtr, core):
    script_core(server, asks_on="tasks/result")
    call = (
        ["echo", "-t", server.url]
        if core
        else ["task_wizard", "-t", playground_url, "--args", '{"seconds": 0.03}']
    )
    mrtr("call", *call, "--auto", "--data-dir", tmp_path / "from")
    (own,) = stored(tmp_path / "from")
    mrtr("export", own.id, "--format", "har", "-o", tmp_path / "task.har", "--data-dir", tmp_path / "from")
    mrtr("import", tmp_path / "task.har", "--data-dir", tmp_path / "to")
    (imported,) = stored(tmp_path / "to")
    assert story(imported) == story(own) and len(story(own)) > 1


def test_a_refused_cancel_does_not_end_the_round_of_a_core_task():
    made, named = exchange("tools/call", {"task": {}}, {"task": core_task()}), {"taskId": "t1"}
    cancel, _ = exchange("tasks/cancel", named, {}, 2)
    refusal = Frame("server", b'{"jsonrpc":"2.0","id":2,"error":{"code":-32602,"message":"It has ended"}}')
    frames = (*made, cancel, refusal, *exchange("tasks/result", named, CORE_RESULT, 3))
    (conversation,) = conversations_in(map(Sighting, frames), connection_of())
    assert [reply_text(each) for each in conversation.rounds] == ["Done"]


def notifying_mock():
    working = [notification("notifications/tasks", **task(statusMessage=each)) for each in ("Wake", "Save")]
    return Mock([linked(MADE, working[0], ASKED, ANSWERED, working[1], ("tasks/get", FINISHED))])


def gist(message):
    told = message.get("params", message.get("result"))
    return told.get("statusMessage") or told.get("status") or message.get("method", "end")


async def test_the_mock_notifies_a_client_that_listens_for_a_task():
    mock = notifying_mock()
    async with serving(mock_app(lambda: mock), 0) as url, recording(None, url) as client:
        *_, made = await client.session.ask(Call("tools/call", {"name": "echo"}))
        task_id, heard = made.message["result"]["taskId"], []
        wanted = {"notifications": {"taskIds": [task_id, "unknown"]}}
        stream = await client.session.begin(Call(LISTEN, wanted), None)
        while frames := await stream.take():
            heard += [each.message for each in frames if each.sender == "server" and each.message]
            if heard and (asked := heard[-1].get("params", {}).get("inputRequests")):
                answers = dict.fromkeys(asked, accept(name="Ada"))
                await client.session.ask(Call("tasks/update", {"taskId": task_id, "inputResponses": answers}))
    assert list(map(gist, heard)) == [ACKNOWLEDGED, "Wake", "input_required", "Save", "completed", "end"]
    assert heard[0]["params"]["notifications"] == {"taskIds": [task_id]}
    assert {
        (each["params"]["taskId"], each["params"]["_meta"][META_SUBSCRIPTION]) for each in heard[1:-1]
    } == {(task_id, heard[-1]["id"])}


def test_on_stdio_the_mock_notifies_only_those_who_still_listen():
    mock, stdout = notifying_mock(), BytesIO()
    meta = {"_meta": META | {META_CAPABILITIES: {"elicitation": {}, "extensions": {EXTENSION: {}}}}}
    named = {"taskId": send(mock, name="echo", **meta)["taskId"]}
    wanted = {"notifications": {"taskIds": [named["taskId"]]}}
    assert send(mock, LISTEN, **wanted)["code"] == -32021
    send(mock, "tasks/get", **named, **meta)
    messages = [
        *(notification(LISTEN, **wanted, **meta) | {"id": each} for each in ("stays", "leaves")),
        notification("notifications/cancelled", requestId="leaves"),
        notification("tasks/cancel", **named, **meta) | {"id": 3},
    ]
    mock_on_stdio(mock, BytesIO("\n".join(map(dump, messages)).encode()), stdout)
    heard = list(map(json.loads, stdout.getvalue().splitlines()))
    assert list(map(gist, heard)) == [*[ACKNOWLEDGED, "input_required"] * 2, "end", "cancelled", "end"]
    assert [heard[4]["id"], heard[6]["id"]] == [3, "stays"]


def listening_to_a_task(mock):
    meta = {"_meta": META | {META_CAPABILITIES: {"elicitation": {}, "extensions": {EXTENSION: {}}}}}
    wanted = {"taskIds": [send(mock, name="echo", **meta)["taskId"]]}
    return notification(LISTEN, notifications=wanted, **meta) | {"id": 7}


ENDED = {"jsonrpc": "2.0", "id": 7, "result": {"resultType": "complete", "_meta": {META_SUBSCRIPTION: 7}}}


async def test_a_mock_that_stops_ends_its_subscriptions():
    mock, headers = notifying_mock(), {"MCP-Protocol-Version": MODERN, "Mcp-Method": LISTEN}
    async with httpx.AsyncClient(**PLAIN_HTTP, headers=headers) as client:
        async with serving(mock_app(lambda: mock), 0) as url:
            listen = client.build_request("POST", url, json=listening_to_a_task(mock))
            stream = await client.send(listen, stream=True)
        assert json.loads((await stream.aread()).rpartition(b"data: ")[2]) == ENDED


def test_on_stdio_a_mock_that_stops_ends_its_subscriptions():
    mock, stdin, stdout = notifying_mock(), Double(), BytesIO()
    stdin.readline.side_effect = [dump(listening_to_a_task(mock)).encode(), KeyboardInterrupt]
    with pytest.raises(KeyboardInterrupt):
        mock_on_stdio(mock, stdin, stdout)
    assert json.loads(stdout.getvalue().splitlines()[-1]) == ENDED
