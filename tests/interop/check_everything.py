"""The reference server of the 2025 TypeScript SDK, on each of its transports."""

import asyncio
from contextlib import ExitStack

import pytest

from inspector.client.lists import read_tasks
from inspector.client.sessions import Sessions
from inspector.client.subscription import subscribe
from inspector.limits import Limits
from inspector.lint import round_findings
from inspector.protocol.catalog import catalog
from inspector.protocol.drafts import retry
from inspector.protocol.model import Call, Draft, Server
from inspector.protocol.negotiation import mode
from inspector.protocol.reading import notifications, outcome
from inspector.protocol.revisions import LEGACY
from inspector.protocol.summary import reply_text
from inspector.protocol.tasks import polls
from inspector.schema.answers import EXAMPLE_REPLY, example_answer
from inspector.store import Store
from tests.interop.peers import NODE, NODE_ON_LOOPBACK, PACKAGES
from tests.support.processes import running
from tests.support.records import Recording, accept

pytestmark = pytest.mark.anyio

EVERYTHING = str(PACKAGES / "server-everything/dist/index.js")
# For each transport: the server's name for it, and its path.
OVER_HTTP = {"http": ("streamableHttp", "/mcp"), "sse": ("sse", "/sse")}
WAYS = [
    ("stdio", "auto"),
    ("http", "auto"),
    ("sse", "auto"),
    ("http", "2025-06-18"),
    ("http", "2025-03-26"),
    ("stdio", "2024-11-05"),
    ("sse", "2024-11-05"),
]


@pytest.fixture(scope="module")
def urls():
    with ExitStack() as servers:
        yield {
            transport: servers.enter_context(
                running(*NODE_ON_LOOPBACK, EVERYTHING, name, env={"PORT": 0, "ANNOUNCE_PATH": path})
            ).url
            for transport, (name, path) in OVER_HTTP.items()
        }


@pytest.fixture(scope="module", params=WAYS, ids="-".join)
def way(request):
    return request.param


@pytest.fixture(scope="module")
async def client(way, urls, tmp_path_factory):
    transport, protocol = way
    where = {"command": (NODE, EVERYTHING, "stdio")} if transport == "stdio" else {"url": urls[transport]}
    server = Server("everything", protocol=protocol, **where)
    with Store(tmp_path_factory.mktemp("store")) as store:
        async with Sessions(Limits()) as sessions:
            session = await sessions.get(server)
            # The server asks for roots soon after the handshake, which must not land in a test's call.
            await until(lambda: took_roots(sessions.traffic(server)))
            yield Recording(store, session)


def took_roots(traffic):
    return any(b"Roots updated" in frame.body for _, frame in traffic.frames)


async def until(condition):
    async with asyncio.timeout(30):
        while not condition():
            await asyncio.sleep(0.01)


def text_of(round):
    assert (outcome(round).status, outcome(round).tool_failed) == ("complete", False)
    return "\n".join(block.get("text", "") for block in outcome(round).result["content"])


async def test_the_connection(client, way):
    transport, protocol = way
    connection = client.session.connection
    assert connection.transport == transport
    assert connection.revision == (LEGACY[0] if protocol == "auto" else protocol)
    assert mode(connection) == "legacy, stateful"
    assert {entry.kind for entry in catalog(connection).entries} == {"tool", "prompt", "resource", "template"}
    assert catalog(connection).problems == ()


async def test_a_tool_a_prompt_and_a_resource(client):
    assert text_of(await client.call("echo", message="Zoë\u2028☃")) == "Echo: Zoë\u2028☃"
    prompt = await client.send(
        Draft(Call("prompts/get", {"name": "args-prompt", "arguments": {"city": "Oslo"}}))
    )
    assert "Oslo" in outcome(prompt).result["messages"][0]["content"]["text"]
    resource = catalog(client.session.connection).of_kind("resource")[0]
    read = await client.send(Draft(resource.call({})))
    assert outcome(read).result["contents"][0]["uri"] == resource.name


async def test_progress(client):
    round = await client.call("trigger-long-running-operation", duration=0.1, steps=2)
    assert "completed" in text_of(round)
    assert len(notifications(round, "notifications/progress")) == 2


async def test_elicitation(client):
    first = await client.call("trigger-elicitation-request")
    assert [ask.kind for ask in outcome(first).asks] == ["form"]
    assert "- Name: Ada" in text_of(await client.answer(first, name="Ada"))


async def test_sampling(client):
    first = await client.call("trigger-sampling-request", prompt="Say hello")
    (ask,) = outcome(first).asks
    assert ask.kind == "sampling"
    assert EXAMPLE_REPLY in text_of(await client.send(retry(first, {ask.key: example_answer(ask)})))


async def test_roots(client):
    """This server asks again only when told that the roots changed, so it is told while a call is open."""
    assert "no roots are currently configured" in text_of(await client.call("get-roots-list"))
    first = await client.call("trigger-elicitation-request")
    await client.session.notify("notifications/roots/list_changed")

    def latest():
        return client.conversation(first).round(first.id)

    await until(lambda: len(outcome(latest()).asks) == 2)
    form, roots = outcome(latest()).asks
    assert roots.kind == "roots"
    responses = {roots.key: {"roots": [{"uri": "file:///atlas"}]}, form.key: accept(name="Ada")}
    assert "- Name: Ada" in text_of(await client.send(retry(latest(), responses)))
    # Over HTTP the two replies travel separately, so the roots may arrive after the call has ended.
    async with asyncio.timeout(30):
        while "no roots" in (listed := text_of(await client.call("get-roots-list"))):
            await asyncio.sleep(0.01)
    assert "URI: file:///atlas" in listed


async def test_a_core_task_asks_and_ends(client):
    if client.session.connection.revision != LEGACY[0]:
        pytest.skip("Tasks came with 2025-11-25.")
    asking = await client.call("simulate-research-query", topic="python", ambiguous=True)
    assert outcome(asking).task.core and outcome(asking).by_reply and polls(asking.frames)
    last = await client.answer(asking, interpretation="snake")
    assert "Research Report: python (snake)" in reply_text(last)
    assert outcome(asking).task.id in [each["taskId"] for each in await read_tasks(client.session)]
    recorded = client.conversation(last)
    assert [each for round in recorded.rounds for each in round_findings(recorded, round)] == []


async def test_a_resource_is_watched(client):
    uri = catalog(client.session.connection).of_kind("resource")[0].name
    watch = await subscribe(client.session, [uri], [])
    await client.call("toggle-subscriber-updates")
    update = await asyncio.wait_for(watch.next(), 30)
    await client.call("toggle-subscriber-updates")
    await watch.close()
    assert (update.uri, update.contents[0]["uri"]) == (uri, uri)
