"""The wizard in a task, on the TypeScript SDK's tasks extension."""

import asyncio
import json
import os
import subprocess

import pytest

from inspector.lint import round_findings
from inspector.protocol.drafts import cancelling
from inspector.protocol.reading import outcome
from inspector.protocol.summary import reply_text
from inspector.replay.replay import Replay
from inspector.serve.listening import serving
from inspector.serve.mock import mock_app
from inspector.serve.mock_replies.mock import Mock
from tests.interop.peers import HERE, NODE, NODE_ON_LOOPBACK, PACKAGES
from tests.serve.test_proxy import PROXY, proxied, stored
from tests.serve.test_tasks import story
from tests.support.processes import running
from tests.support.records import recording

pytestmark = pytest.mark.anyio

COMMAND = (NODE, str(HERE / "typescript_tasks.mjs"))
EVERYTHING = str(PACKAGES / "server-everything/dist/index.js")
WIZARD = ["What is your name?", "Hello, Ada. How old are you?", "Welcome, Ada! You are 36 years old."]


@pytest.fixture(scope="module")
def url():
    with running(*COMMAND) as server:
        yield server.url


@pytest.fixture(params=["http", "stdio"])
async def client(request, url, tmp_path):
    where = {"url": url} if request.param == "http" else {"command": (*COMMAND, "--stdio")}
    async with recording(tmp_path, **where) as connected:
        yield connected


@pytest.mark.parametrize("tool", ["in_task", "round_first"])
async def test_the_typescript_task_wizard(client, tool):
    first = await client.call(tool)
    second = await client.answer(first, name="Ada")
    last = await client.answer(second, age=36)
    assert [reply_text(each) for each in (first, second, last)] == [
        "What is your name?",
        "Hello, Ada. How old are you?",
        "Welcome, Ada! You are 36 years old.",
    ]
    assert [bool(outcome(each).task) for each in (first, second)] == [tool == "in_task", True]
    recorded = client.conversation(last)
    assert [each for round in recorded.rounds for each in round_findings(recorded, round)] == []
    replayed = await Replay(client.store, recorded).branch(client.session, recorded.branches()[0])
    assert replayed.status == "passed"


async def test_a_typescript_task_is_cancelled(client):
    first = await client.call("in_task")
    assert outcome(await client.send(cancelling(first))).failure == "cancelled"
    *_, reply = await client.session.ask(outcome(first).task.call("tasks/get"))
    assert reply.message["result"]["status"] == "cancelled"


async def by_typescript(tool, arguments, *server, **env):
    answers = json.dumps({"name": "Ada", "age": 36, "interpretation": "snake"})
    command = [NODE, str(HERE / "typescript_task_client.mjs"), tool, json.dumps(arguments), answers, *server]
    return await asyncio.to_thread(
        subprocess.check_output, command, text=True, timeout=60, env=os.environ | env
    )


async def through_the_proxy(folder, url, command, *call, **env):
    """Over HTTP if there is a URL. Gives the conversation that the proxy recorded."""
    if url:
        async with proxied(folder, url) as own_url:
            await by_typescript(*call, own_url, **env)
    else:
        await by_typescript(*call, *PROXY, "--data-dir", str(folder), "--", *command, **env)
    (seen,) = stored(folder)
    return seen


@pytest.mark.parametrize("over", ["http", "stdio"])
async def test_the_typescript_client_runs_a_task_through_the_proxy_and_on_the_mock(over, url, tmp_path):
    seen = await through_the_proxy(tmp_path, over == "http" and url, (*COMMAND, "--stdio"), "in_task", {})
    assert story(seen) == WIZARD
    mock = Mock([seen])
    async with serving(mock_app(lambda: mock), 0) as mock_url:
        assert (await by_typescript("in_task", {}, mock_url)).strip() == WIZARD[-1]


@pytest.mark.parametrize("over", ["http", "stdio"])
async def test_the_client_of_2025_runs_a_core_task_through_the_proxy(over, tmp_path):
    call = ("simulate-research-query", {"topic": "python", "ambiguous": True})
    with running(
        *NODE_ON_LOOPBACK, EVERYTHING, "streamableHttp", env={"PORT": 0, "ANNOUNCE_PATH": "/mcp"}
    ) as server:
        seen = await through_the_proxy(
            tmp_path, over == "http" and server.url, (NODE, EVERYTHING, "stdio"), *call, CORE="1"
        )
    question, report = story(seen)
    assert "multiple interpretations" in question and "Research Report: python (snake)" in report
