"""The official SDK's client against `mrtr mock`, with no server running."""

import json
from contextlib import nullcontext
from dataclasses import replace

import httpx
import mcp_types as types
import pytest
from mcp import Client, StdioServerParameters

from inspector.app.sharing import export_trace
from inspector.protocol.messages import request
from inspector.protocol.model import Call
from inspector.protocol.revisions import META_LOG_LEVEL
from inspector.serve.mock_replies.mock import Mock, notifications_for
from inspector.serve.mock_replies.tree import reply_text, with_reply
from tests.support import warm
from tests.support.certificates import PLAIN_HTTP
from tests.support.commands import MRTR
from tests.support.processes import running
from tests.support.records import recording
from tests.support.scripted import done, notification

pytestmark = pytest.mark.anyio

MOCK = warm.mrtr("mock")


@pytest.fixture
async def trace(sdk_wizard_url, tmp_path):
    async with recording(tmp_path, sdk_wizard_url) as client:
        first = await client.call("wizard")
        for name, age in (("Ada", 36), ("Grace", 41)):
            last = await client.answer(await client.answer(first, name=name), age=age)
        conversation = client.conversation(last)
    edited = with_reply(
        first, reply_text(conversation, first).replace("What is your name?", "Who goes there?")
    )
    path = tmp_path / "wizard.mrtr.json"
    path.write_bytes(export_trace([replace(conversation, rounds=(*conversation.rounds, edited))]))
    return path


async def two_branches(server):
    person, asked = {}, []

    async def fill_in(context, params):
        asked.append(params.message)
        return types.ElicitResult(
            action="accept", content={key: person[key] for key in params.requested_schema["properties"]}
        )

    async with Client(server, elicitation_callback=fill_in) as client:
        assert [tool.name for tool in (await client.list_tools()).tools] == ["wizard"]
        for name, age in (("Ada", 36), ("Grace", 41)):
            person.update(name=name, age=age)
            result = await client.call_tool("wizard")
            assert result.content[0].text == f"Welcome, {name}! You are {age} years old."
    assert asked[:2] == ["Who goes there?", "Hello, Ada. How old are you?"]


async def test_over_stdio(trace):
    await two_branches(StdioServerParameters(command=MOCK[0], args=[*MOCK[1:], str(trace), "--stdio"]))


async def test_over_http_for_this_machine_only(trace):
    with running(*MRTR, "mock", trace) as mock:
        await two_branches(mock.url)
        for headers in ({"Host": "rebound.example"}, {"Origin": "https://site.example"}, {"Origin": "null"}):
            assert httpx.post(mock.url, headers=headers, **PLAIN_HTTP).status_code == 403
        assert httpx.get(mock.url, **PLAIN_HTTP).status_code == 405
        assert mock.stderr() == ""


@pytest.mark.parametrize("over", ["http", "stdio"])
async def test_recorded_progress_reaches_the_official_client(client, server, tmp_path, over):
    log = notification("notifications/message", level="info", data="Halfway")
    server.on("tools/call", lambda request: [request.progress(1), log, request.progress(2), done()])
    (path := tmp_path / "slow.mrtr.json").write_bytes(
        export_trace([client.conversation(await client.call())])
    )
    steps = []

    async def progressed(progress, *_):
        steps.append(progress)

    with running(*MRTR, "mock", str(path)) if over == "http" else nullcontext() as mock:
        piped = StdioServerParameters(command=MOCK[0], args=[*MOCK[1:], str(path), "--stdio"])
        async with Client(mock.url if mock else piped) as official:
            assert (await official.call_tool("echo", progress_callback=progressed)).content[0].text == "Done"
    assert steps == [1, 2]


async def test_log_messages_go_only_to_a_client_that_names_their_level(client, server):
    server.on("tools/call", [notification("notifications/message", level="info", data="Halfway"), done()])
    round = await client.call()
    counts = [
        len(list(notifications_for(round, {META_LOG_LEVEL: level}))) for level in ("debug", "error", None)
    ]
    assert counts == [1, 0, 0]


@pytest.mark.parametrize("logs", [True, False])
async def test_it_declares_logging_if_it_has_log_messages(client, server, logs):
    log = notification("notifications/message", level="info", data="Halfway")
    server.on("tools/call", [log, done()] if logs else done())
    mock = Mock([conversation := client.conversation(await client.call())])
    reply = mock.reply(request(conversation.connections[0], 1, Call("server/discover", {})))
    assert ("logging" in json.loads(reply.body)["result"]["capabilities"]) == logs
