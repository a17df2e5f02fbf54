"""The same conversations with the playground, over every revision and transport."""

from dataclasses import replace

import pytest

from inspector.answers.source import rerun
from inspector.app.sharing import export_trace
from inspector.client.runner import Runner
from inspector.files.foreign.reading import read_recording
from inspector.protocol.catalog import catalog
from inspector.protocol.drafts import resend, retry
from inspector.protocol.model import Call, Draft, new_id
from inspector.protocol.negotiation import mode
from inspector.protocol.reading import notifications, outcome, sent
from inspector.protocol.revisions import MODERN, REVISIONS
from inspector.protocol.summary import reply_text
from inspector.schema.answers import example_answer
from tests.support import warm
from tests.support.records import accept, recording

pytestmark = pytest.mark.anyio

WAYS = [(transport, revision) for transport in ("http", "stdio") for revision in REVISIONS]
WAYS.append(("sse", "2024-11-05"))


@pytest.fixture(scope="module", params=WAYS, ids="-".join)
def way(request):
    return request.param


@pytest.fixture(scope="module")
async def client(way, playground_url, tmp_path_factory):
    transport, revision = way
    settings = {
        "http": {"url": playground_url},
        "sse": {"url": playground_url.replace("/mcp", "/sse")},
        "stdio": {"command": warm.python("-m", "inspector.playground", "--stdio")},
    }[transport]
    async with recording(tmp_path_factory.mktemp("store"), protocol=revision, **settings) as connected:
        yield connected


async def test_the_scenarios(client, way):
    """One test, so that each server is started once however the tests are spread over processes."""
    connection = client.session.connection
    assert (connection.transport, connection.revision) == way
    assert mode(connection) == ("native MRTR" if way[1] == MODERN else "legacy, stateful")
    assert catalog(connection).find("tool", "wizard")
    last = await the_wizard(client)
    await a_branch(client, last)
    await a_decline(client)
    await three_asks_at_once(client)
    await progress_before_a_question(client)
    await a_prompt_and_a_resource(client)


async def the_wizard(client):
    first = await client.call("wizard")
    second = await client.answer(first, name="Ada")
    last = await client.answer(second, age=36)
    assert reply_text(last) == "Welcome, Ada! You are 36 years old."
    conversation = client.conversation(last)
    (read,) = read_recording("wizard", export_trace([conversation]))
    assert list(map(reply_text, read.rounds)) == [reply_text(first), reply_text(second), reply_text(last)]
    return last


async def a_branch(client, last):
    conversation, (key,) = client.conversation(last), sent(last).responses
    changed = replace(resend(conversation, last), responses={key: accept(age=41)}, id=new_id())
    run = await Runner(client.store, client.session).run(*rerun(conversation, changed))
    assert reply_text(run.last) == "Welcome, Ada! You are 41 years old."
    assert len(client.conversation(last).leaves()) == 2


async def a_decline(client):
    first = await client.call("close_support_ticket", ticketId=7)
    last = await client.send(retry(first, {outcome(first).asks[0].key: {"action": "decline"}}))
    assert "open" in reply_text(last)


async def examples(round):
    return retry(round, {ask.key: example_answer(ask) for ask in outcome(round).asks})


async def three_asks_at_once(client):
    first = await client.call("plan_release")
    last = (await Runner(client.store, client.session).run(await examples(first), examples)).last
    asked = [ask.kind for round in client.conversation(last).rounds for ask in outcome(round).asks]
    assert sorted(asked) == ["form", "roots", "sampling"]
    assert (outcome(last).status, outcome(last).tool_failed) == ("complete", False)


async def progress_before_a_question(client):
    first = await client.call("slow_report", steps=2, delay=0)
    assert len(notifications(first, "notifications/progress")) == 2
    assert outcome(await client.send(await examples(first))).status == "complete"


async def a_prompt_and_a_resource(client):
    for call in (
        Call("prompts/get", {"name": "release_notes"}),
        Call("resources/read", {"uri": "vault://report"}),
    ):
        first = await client.send(Draft(call))
        assert outcome(first).waiting
        assert outcome(await client.send(await examples(first))).status == "complete"
