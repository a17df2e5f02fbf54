import asyncio
from threading import Event

import pytest

from inspector.client.runner import interrupt
from inspector.lint import round_findings
from inspector.protocol.drafts import cancelling, retry
from inspector.protocol.model import Call, Draft
from inspector.protocol.reading import outcome, task_goes_on
from inspector.protocol.revisions import META_CAPABILITIES
from inspector.protocol.summary import reply_text
from inspector.protocol.tasks import EXTENSION, NOTIFICATIONS, polls
from inspector.replay.replay import Replay
from inspector.serve.mock_replies.mock import Mock
from tests.support.mocks import go_on, send, text
from tests.support.records import accept, recording, tool_call
from tests.support.scripted import WAIT_SECONDS, asks, done, error, form, notification
from tests.support.tasks import ACK, asking, script, task

pytestmark = pytest.mark.anyio

NAME, AGE = form("Name?", name="string"), form("Age?", age="integer")


async def test_questions_in_a_task_are_rounds_also_after_one_before_it(server, client):
    finished = task("completed", result=done("Welcome"))
    script(server, task(), asking(k1=AGE), asking(k1=AGE), task(), finished, first=[asks("s", name=NAME)])
    second = await client.answer(await client.call(), name="Ada")
    last = await client.answer(second, age=36)
    assert (reply_text(second), polls(second.frames), reply_text(last), polls(last.frames)) == (
        "Age?",
        2,
        "Welcome",
        3,
    )
    (update,) = server.received("tasks/update")
    assert (update.params["inputResponses"], update.headers["Mcp-Name"]) == ({"k1": accept(age=36)}, "t1")
    assert EXTENSION in update.params["_meta"][META_CAPABILITIES]["extensions"]
    original = client.conversation(last)
    assert [each for round in original.rounds for each in round_findings(original, round)] == []

    script(server, asking(other=AGE), finished, first=[asks("s", name=NAME)])
    assert (
        await Replay(client.store, original).branch(client.session, original.branches()[0])
    ).status == "passed"
    mock = Mock([original])
    asked = go_on(mock, send(mock, name="echo"), name=accept(name="Ada"))
    assert text(go_on(mock, asked, **{"input-1": accept(age=36)})) == "Welcome"


@pytest.mark.parametrize(
    ("polled", "status", "said"),
    [
        (task("failed", error={"code": -32603, "message": "Oops"}), "error", "Oops"),
        (task("cancelled", statusMessage="Too slow"), "failed", "The task was cancelled. Too slow"),
        (task("completed"), "malformed", "lacks its result"),
        (task(taskId="t2"), "malformed", "about another task"),
        (error(-32602, "No such task"), "error", "No such task"),
        ([], "failed", "The connection broke"),
    ],
)
async def test_how_a_task_can_end(server, client, polled, status, said):
    script(server, polled)
    round = await client.call()
    assert (outcome(round).status, said in reply_text(round), round.live) == (status, True, False)


async def test_the_servers_interval_is_kept_and_a_long_task_stops_at_the_limit(server, client):
    script(server, task(pollIntervalMs=150), task(pollIntervalMs=3_600_000), task("completed", result=done()))
    round = await client.call()
    answered, asked_again = [frame.at for frame in round.frames][3:5]
    assert (asked_again - answered).total_seconds() >= 0.14
    assert "can be resumed" in reply_text(round)
    assert reply_text(await client.send(retry(round))) == "Done"


def interrupt_as_a_timeout_ends(running):
    running.cancel()
    interrupt(running)


@pytest.mark.parametrize("shutdown", [None, interrupt, interrupt_as_a_timeout_ends])
async def test_cancel_ends_the_task_and_a_shutdown_lets_it_be_resumed(server, client, tmp_path, shutdown):
    script(server, task())
    draft = Draft(tool_call())
    running = asyncio.create_task(client.send(draft))
    await asyncio.to_thread(server.received, "tasks/get", 2)
    (shutdown or asyncio.Task.cancel)(running)
    await asyncio.wait([running])
    (round,) = client.store.conversations.get(draft.id).rounds
    assert len(server.received("tasks/cancel")) == (shutdown is None)
    assert (outcome(round).failure, outcome(round).state_only) == (
        (None, True) if shutdown else ("cancelled", False)
    )
    if shutdown:
        server.on("tasks/get", task("completed", result=done()))
        async with recording(tmp_path, server.url) as later:
            assert reply_text(await later.send(retry(round))) == "Done"
        assert len(server.received("tools/call")) == 1


@pytest.mark.parametrize("while_polling", [True, False])
async def test_a_task_that_carries_on_after_a_cancel_shows_its_status_and_resumes(
    server, client, while_polling
):
    script(server, task() if while_polling else asking(k=NAME))
    server.on("tasks/cancel", lambda _: server.on("tasks/get", task()) or ACK)
    if while_polling:
        running = asyncio.create_task(client.send(draft := Draft(tool_call())))
        await asyncio.to_thread(server.received, "tasks/get", 1)
        running.cancel()
        await asyncio.wait([running])
        (round,) = client.store.conversations.get(draft.id).rounds
    else:
        round = await client.send(cancelling(await client.call()))
    assert (outcome(round).task.status, outcome(round).failure, task_goes_on(round)) == (
        "working",
        None,
        True,
    )
    server.on("tasks/get", task("completed", result=done()))
    assert reply_text(await client.send(retry(round))) == "Done"


async def test_a_cancel_that_the_server_refuses_is_not_shown_as_done(server, client):
    script(server, task())
    server.on("tasks/cancel", error(-32603, "Cannot stop"))
    draft = Draft(tool_call())
    running = asyncio.create_task(client.send(draft))
    await asyncio.to_thread(server.received, "tasks/get", 1)
    running.cancel()
    await asyncio.wait([running])
    (round,) = client.store.conversations.get(draft.id).rounds
    assert ("Cannot stop" in reply_text(round), task_goes_on(round)) == (True, True)


async def test_only_a_tool_call_makes_a_task(server, client):
    server.on("prompts/get", task(result_type="task"))
    round = await client.send(Draft(Call("prompts/get", {"name": "p"})))
    assert (outcome(round).status, outcome(round).task) == ("malformed", None)


async def test_a_task_that_waits_for_an_answer_can_be_cancelled(server, client):
    script(server, asking(k=NAME))
    last = await client.send(cancelling(await client.call()))
    assert (outcome(last).failure, last.edits, len(server.received("tasks/cancel"))) == ("cancelled", (), 1)


async def test_an_answer_that_the_task_ignores_is_asked_for_again(server, client, monkeypatch):
    monkeypatch.setattr("inspector.protocol.tasks._SETTLING_SECONDS", 0)
    script(server, asking(k=NAME))
    again = await client.answer(await client.call(), name=1)
    assert (reply_text(again), polls(again.frames)) == ("Name?", 3)


async def test_a_replay_cancels_the_task_that_it_leaves_waiting(server, client):
    script(server, asking(k=NAME))
    original = client.conversation(await client.send(cancelling(await client.call())))
    script(server, asking(k=NAME))
    replayed = await Replay(client.store, original).branch(client.session, original.branches()[0])
    assert replayed.status == "passed"
    assert (len(server.received("tasks/cancel")), server.received("tasks/update")) == (2, [])


async def test_a_task_that_the_server_cancels_is_an_ending_to_compare(server, client):
    script(server, task("cancelled"))
    original = client.conversation(await client.call())
    for polled, status in ((task("cancelled"), "passed"), (task("completed", result=done()), "differs")):
        script(server, task(), polled)
        replayed = await Replay(client.store, original).branch(client.session, original.branches()[0])
        assert replayed.status == status


@pytest.mark.parametrize("method", NOTIFICATIONS)
async def test_a_notification_spares_the_wait_for_the_next_poll(server, client, method):
    server.on("tools/call", task(result_type="task", pollIntervalMs=60_000))
    other = task("completed", result=done("Not ours"), taskId="t2")
    told = (other, task("completed"), task("completed", result=done("Told")))
    server.on("subscriptions/listen", [*(notification(method, **each) for each in told), Event()])
    last = await client.call()
    assert (reply_text(last), polls(last.frames)) == ("Told", 0)
    assert round_findings(client.conversation(last), last) == []
    (listen,) = server.received("subscriptions/listen")
    assert listen.params["notifications"] == {"taskIds": ["t1"]}
    assert await asyncio.to_thread(listen.abandoned.wait, WAIT_SECONDS)
