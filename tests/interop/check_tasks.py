"""The wizard in a task, on the TypeScript SDK's tasks extension."""

import pytest

from inspector.lint import round_findings
from inspector.protocol.drafts import cancelling
from inspector.protocol.reading import outcome
from inspector.protocol.summary import reply_text
from inspector.replay.replay import Replay
from tests.interop.peers import HERE, NODE
from tests.support.processes import running
from tests.support.records import recording

pytestmark = pytest.mark.anyio

COMMAND = (NODE, str(HERE / "typescript_tasks.mjs"))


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
