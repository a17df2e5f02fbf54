"""The tasks of 2025-11-25."""

import asyncio
from threading import Event

import pytest

from inspector.app.calling import run_call
from inspector.app.workspace import Workspace
from inspector.client.runner import cancel_held, interrupt
from inspector.files.traces.files import write_trace
from inspector.limits import Limits
from inspector.lint import round_findings
from inspector.protocol.drafts import retry
from inspector.protocol.model import Draft, Server
from inspector.protocol.reading import outcome, sent, task_goes_on
from inspector.protocol.summary import reply_text
from inspector.replay.replay import Replay
from inspector.serve.mock_replies.mock import Mock
from tests.support.mocks import go_on, send, text
from tests.support.records import accept, recording, tool_call
from tests.support.scripted import error, notification
from tests.support.tasks import CORE_RESULT, core_task, script_core

pytestmark = pytest.mark.anyio


def findings(client, round):
    recorded = client.conversation(round)
    return [each.rule for round in recorded.rounds for each in round_findings(recorded, round)]


@pytest.mark.parametrize(
    ("support", "capabilities", "as_task"),
    [("required", None, True), ("optional", None, True), ("forbidden", None, False), ("required", {}, False)],
)
async def test_a_task_is_asked_for_where_all_sides_allow_it(server, support, capabilities, as_task):
    script_core(server, support=support)
    async with recording(None, server.url, capabilities=capabilities) as client:
        last = await client.call()
        assert (b'"version": 2,' in write_trace([client.conversation(last)])) == as_task
    assert ("task" in server.received("tools/call")[0].params) == as_task
    assert (reply_text(last), sent(last).call) == ("Done", tool_call())
    assert (outcome(last).task and outcome(last).task.status) == ("completed" if as_task else None)


@pytest.mark.parametrize("comes_on", ["tasks/result", "tasks/get", "tools/call"])
async def test_a_question_is_a_round_on_whichever_stream_it_comes(server, comes_on):
    answered = script_core(server, asks_on=comes_on)
    async with recording(None, server.url) as client:
        asking = await client.call()
        assert (reply_text(asking), outcome(asking).task.id, task_goes_on(asking)) == ("Name?", "t1", False)
        last = await client.answer(asking, name="Ada")
        assert (reply_text(last), findings(client, last)) == ("Done", [])
        related = {"_meta": {"io.modelcontextprotocol/related-task": {"taskId": "t1"}}}
        assert answered.is_set()
        assert server.received("response")[0].message["result"] == accept(name="Ada") | related
        assert list(sent(last).responses.values()) == [accept(name="Ada")]
        original = client.conversation(last)
        script_core(server, asks_on=comes_on)
        replayed = await Replay(client.store, original).branch(client.session, original.branches()[0])
        assert replayed.status == "passed"
    mock = Mock([original])
    assert text(go_on(mock, send(mock, name="echo"), **{"input-1": accept(name="Ada")})) == "Done"


async def test_cancelling_at_a_question_cancels_the_task(server):
    script_core(server, asks_on="tasks/result")
    async with recording(None, server.url) as client:
        await cancel_held(client.session, (await client.call()).id)
        (cancel,) = await asyncio.to_thread(server.received, "tasks/cancel", 1)
    assert cancel.params == {"taskId": "t1"}


@pytest.mark.parametrize("stop", [None, interrupt])
async def test_a_working_task_shows_its_news_and_is_cancelled_or_resumed(server, stop):
    script_core(server)
    news = notification("notifications/tasks/status", **core_task(statusMessage="Half way"))
    server.on("tasks/result", [news, Event()], CORE_RESULT)
    server.on("tasks/get", error(-32603, "Busy"))
    seen, told = [], asyncio.Event()

    def watch(round, _):
        seen[:] = [round]
        if reply_text(round) == "Half way":
            told.set()

    async with recording(None, server.url) as client:
        calling = asyncio.create_task(client.send(Draft(tool_call()), watch))
        await told.wait()
        (stop or asyncio.Task.cancel)(calling)
        await asyncio.wait([calling])
        if stop:
            server.on("tasks/get", core_task())
            assert task_goes_on(seen[0]) and not server.received("tasks/cancel")
            last = await client.send(retry(seen[0]))
            assert (reply_text(last), len(server.received("tools/call"))) == ("Done", 1)
        else:
            last = seen[0]
            assert outcome(last).server_cancelled and len(server.received("tasks/cancel")) == 1
        assert findings(client, last) == []


async def test_a_failed_task_gives_its_error_and_a_malformed_one_a_finding(server):
    script_core(server)
    server.on("tools/call", {"task": core_task(ttl="long")})
    server.on("tasks/result", error(-32000, "No luck"))
    async with recording(None, server.url) as client:
        last = await client.call()
        assert (outcome(last).error["message"], outcome(last).task.status) == ("No luck", "failed")
        assert "task-malformed" in findings(client, last)


async def test_an_interrupt_at_a_question_cancels_the_task(server, store):
    script_core(server, asks_on="tasks/result")

    async def interrupted(_):
        raise asyncio.CancelledError

    async with Workspace(store, Limits()) as workspace:
        with pytest.raises(asyncio.CancelledError):
            await run_call(workspace, Server("mine", server.url), Draft(tool_call()), interrupted)
    assert len(server.received("tasks/cancel")) == 1
