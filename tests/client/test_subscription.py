import asyncio
import json
from threading import Event

import pytest

import inspector
from inspector.client.subscription import subscribe
from inspector.errors import InputError
from inspector.limits import Limits
from inspector.protocol.revisions import ACKNOWLEDGED, LISTEN
from inspector.protocol.summary import reply_text
from tests.servers.sdk_counter import counter
from tests.support import warm
from tests.support.processes import raw_stdio
from tests.support.records import recording
from tests.support.scripted import SSE_HEAD, error, notification, tool
from tests.support.tasks import core_task, script_core

pytestmark = pytest.mark.anyio

AGREED = notification(ACKNOWLEDGED, notifications={"resourceSubscriptions": ["note://a"]})


def updated(uri):
    return notification("notifications/resources/updated", uri=uri)


def read(request):
    return {"resultType": "complete", "contents": [{"uri": request.params["uri"], "text": "New"}]}


@pytest.mark.parametrize("over", ["http", "stdio"])
def test_the_library_watches_a_resource_and_a_list_of_the_sdk(over):
    target = counter() if over == "http" else list(warm.python("tests/servers/sdk_counter.py"))
    with inspector.connect(target) as server, server.watch("count://now", lists="tools") as watch:
        server.call("bump")
        update = watch.next()
        assert (update.uri, update.text) == ("count://now", "1")
        server.call("grow")
        assert (watch.next().added, watch.refusals) == (("grown",), ())
        with pytest.raises(TimeoutError, match="No update came"):
            watch.next(0.01)


async def test_legacy_subscriptions_are_shared_and_given_up_by_the_last_watch(server):
    script_core(server)
    server.on("resources/subscribe", {}, {}, error(-32002, "No such note"))
    server.on("resources/unsubscribe", {})
    server.on("resources/read", read)
    server.on("tools/call", [updated("note://ab"), updated("note://a/part"), {"content": []}])
    async with recording(None, server.url) as client:
        first = await subscribe(client.session, ["note://a"], [])
        second = await subscribe(client.session, ["note://a", "note://b"], ["prompts"])
        of_note, of_list = second.refusals
        assert "No such note" in of_note and "prompts" in of_list
        await first.close()
        await first.close()
        assert not server.received("resources/unsubscribe")
        await client.call()
        update = await second.next()
        assert (update.uri, update.text, await first.next()) == ("note://a/part", "New", None)
        await second.close()
        assert [each.params for each in server.received("resources/unsubscribe")] == [{"uri": "note://a"}]
        last = await subscribe(client.session, [], [])
    assert (await asyncio.wait_for(last.next(), 30), last.lists, last.broke) == (None, ["tools"], True)


@pytest.mark.parametrize(
    ("reply", "sentence"),
    [
        (error(-32601, "Method not found"), "subscriptions/listen failed: Method not found"),
        ([SSE_HEAD, Event()], "No acknowledgment came"),
        ([notification(ACKNOWLEDGED, notifications={}), Event()], "did not agree to watch note://a"),
    ],
)
async def test_a_watch_that_cannot_begin_says_why(server, client, reply, sentence):
    server.on(LISTEN, reply)
    client.session.limits = Limits(silence_seconds=0.05 if "acknowledgment" in sentence else 30)
    with pytest.raises(InputError, match=sentence):
        await subscribe(client.session, ["note://a"], [])


@pytest.mark.parametrize(
    ("then", "flags", "code"),
    [
        ([Event()], ["--count", 1], 0),
        ([{"resultType": "complete"}], [], 0),
        ([{}], ["--count", 2], 1),
        ([], [], 3),
    ],
)
def test_the_command_prints_updates_and_tells_an_end_from_a_break(server, mrtr, then, flags, code):
    server.on(LISTEN, [AGREED, updated("note://a"), *then])
    server.on("resources/read", read)
    (line,) = mrtr("watch", "note://a", "-t", server.url, "--json", *flags, code=code).stdout.splitlines()
    assert json.loads(line)["contents"] == [{"uri": "note://a", "text": "New"}]


async def test_a_stdio_server_may_end_a_watch_by_cancelling_it():
    async with recording(None, command=raw_stdio()) as client:
        watch = await subscribe(client.session, [], ["tools"])
        round = await client.call("end_subscriptions", cancel=True, respond=True)
        assert await watch.next() is None
        assert (watch.ending, watch.broke) == ("The server ended the subscription.", False)
        assert len([frame for frame in round.frames if not frame.stderr]) == 2
        assert "cancelled" not in reply_text(await client.call("heard"))


def test_the_command_can_wait_for_a_server_that_restarts(server, mrtr):
    def goes_down(_):
        server.on("tools/list", {"resultType": "complete", "tools": [tool("echo"), tool("new")]})
        return [agreed]

    agreed = notification(ACKNOWLEDGED, notifications={"toolsListChanged": True})
    server.on(LISTEN, goes_down, error(-32603, "Still starting"), [agreed, Event()])
    result = mrtr("watch", "--list", "tools", "-t", server.url, "--json", "--reconnect", "--count", 1)
    assert json.loads(result.stdout)["added"] == ["new"]
    assert "Still starting Trying again." in result.stderr and result.stderr.count("Watching tools.") == 2


def test_tasks_are_listed_page_by_page(server, mrtr):
    assert "does not declare tasks/list" in mrtr("list", "--tasks", "-t", server.url, code=2).stderr
    script_core(server)
    server.on("tasks/list", {"tasks": [core_task()], "nextCursor": "2"}, {"tasks": [core_task(taskId="t2")]})
    lines = mrtr("list", "--tasks", "-t", server.url).stdout.splitlines()
    assert [line.split()[:2] for line in lines] == [["t1", "working"], ["t2", "working"]]
