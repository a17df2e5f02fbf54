"""Sessions, the GET stream and resumption, and the way from server/discover to them."""

import asyncio
import json
from threading import Event

import pytest

from inspector.client.connecting import ConnectError
from inspector.limits import Limits
from inspector.protocol.catalog import catalog
from inspector.protocol.negotiation import mode
from inspector.protocol.summary import reply_text
from tests.support.records import accept, recording
from tests.support.scripted import SSE_HEAD, WAIT_SECONDS, error, form, http, scripted

pytestmark = pytest.mark.anyio

DONE = {"content": [{"type": "text", "text": "Done"}]}


def greeting(session="", revision=None, **capabilities):
    def reply(request):
        agreed = revision or request.params["protocolVersion"]
        result = request.response({"protocolVersion": agreed, "capabilities": {"tools": {}} | capabilities})
        return http(result, **({"Mcp_Session_Id": session} if session else {}))

    return reply


def event(message, **fields):
    lines = [f"{name}: {value}\n" for name, value in fields.items()]
    return "".join([*lines, f"data: {json.dumps(message) if message else ''}\n\n"]).encode()


@pytest.fixture
def server():
    with scripted() as server:
        server.on("server/discover", http("Not Found", 404, "text/plain"))
        server.on("initialize", greeting("one"))
        server.on("tools/call", DONE)
        for accepted in ("notifications/initialized", "response", "DELETE"):
            server.on(accepted, http(status=202))
        server.on("GET", http(status=405))
        yield server


@pytest.mark.parametrize(
    ("probe", "revision", "reason"),
    [
        (http("Not Found", 404, "text/plain"), "2025-11-25", "HTTP 404"),
        (error(-32000, "No session", 400), "2025-11-25", "the error -32000"),
        (error(-32022, "Unsupported", 400, supported=["2025-06-18"]), "2025-06-18", "it lists 2025-06-18"),
        ([Event()], "2025-11-25", "no usable answer"),
        ([], "2025-11-25", "broke the connection"),
    ],
)
async def test_a_failed_probe_falls_back_and_says_why(server, tmp_path, probe, revision, reason):
    server.on("server/discover", probe)
    limits = Limits(silence_seconds=1) if reason == "no usable answer" else Limits()
    async with recording(tmp_path, server.url, limits) as client:
        assert reply_text(await client.call()) == "Done"
        assert client.session.connection.revision == revision
        assert reason in client.session.connection.reason
    (call,) = server.received("tools/call")
    assert (call.headers["MCP-Protocol-Version"], call.headers["Mcp-Method"]) == (revision, None)
    assert list(call.params["_meta"]) == ["progressToken"]


async def test_a_pin_that_the_server_does_not_take_is_named(server, tmp_path):
    server.on("initialize", greeting(revision="2025-03-26"))
    with pytest.raises(ConnectError, match="pinned 2025-11-25, but the server chose 2025-03-26"):
        async with recording(tmp_path, server.url, protocol="2025-11-25"):
            pass
    assert server.received("server/discover") == []


async def test_a_server_with_no_session_is_stateless_and_gets_no_delete(server, tmp_path):
    server.on("initialize", greeting())
    async with recording(tmp_path, server.url) as client:
        assert mode(client.session.connection) == "legacy, stateless"
    assert server.received("DELETE") == []


async def test_an_expired_session_is_renewed_and_the_last_one_is_deleted(server, tmp_path):
    server.on("initialize", greeting("one"), greeting("two"))
    server.on("tools/call", http("Session not found", 404, "text/plain"), DONE)
    async with recording(tmp_path, server.url) as client:
        assert mode(client.session.connection) == "legacy, stateful"
        assert reply_text(await client.call()) == "Done"

    def sessions(method):
        return [request.headers["Mcp-Session-Id"] for request in server.received(method)]

    assert sessions("initialize") == [None, None]
    assert sessions("tools/call") == ["one", "two"]
    assert sessions("DELETE") == ["two"]


async def test_a_broken_stream_is_resumed_from_its_last_event(server, tmp_path):
    def resumed(request):
        if request.headers["Last-Event-ID"] != "e7":
            return http(status=405)
        return [SSE_HEAD, event(server.received("tools/call")[0].response(DONE))]

    server.on("tools/call", [SSE_HEAD, event(None, id="e7", retry=10)])
    server.on("GET", resumed)
    async with recording(tmp_path, server.url) as client:
        assert reply_text(await client.call()) == "Done"


async def test_a_question_and_a_ping_on_the_get_stream_are_answered(server, tmp_path):
    called, answered = Event(), Event()

    def call(request):
        called.set()
        return [SSE_HEAD, answered, event(request.response(DONE))]

    def response(request):
        if request.message["id"] == "q":
            answered.set()
        return http(status=202)

    ping, question = {"id": "p", "method": "ping"}, {"id": "q", **form("Who?", name="string")}
    server.on("GET", [SSE_HEAD, event(ping), called, event(question), Event()])
    server.on("tools/call", call)
    server.on("response", response)
    async with recording(tmp_path, server.url) as client:
        first = await client.call()
        assert reply_text(first) == "Who?"
        assert reply_text(await client.answer(first, name="Ada")) == "Done"
    responses = {each.message["id"]: each.message["result"] for each in server.received("response", 2)}
    assert responses == {"p": {}, "q": accept(name="Ada")}


async def test_http_sse_never_posts_to_another_origin(server, tmp_path):
    with scripted() as other:
        server.on("initialize", http(status=405))
        server.on("GET", [SSE_HEAD, f"event: endpoint\ndata: {other.url}\n\n".encode(), Event()])
        with pytest.raises(ConnectError, match="another origin"):
            async with recording(tmp_path, server.url):
                pass
        assert other.requests == []


async def test_calls_share_one_renewal_and_the_new_greeting_counts(server, tmp_path):
    def call(request):
        return DONE if request.headers["Mcp-Session-Id"] == "two" else error(-32001, "No session", 404)

    server.on("initialize", greeting("one"), greeting("two", prompts={}))
    server.on("tools/call", call)
    async with recording(tmp_path, server.url) as client:
        rounds = await asyncio.gather(*(client.call() for _ in range(3)))
        assert list(map(reply_text, rounds)) == ["Done"] * 3
        offered = catalog(client.session.connection)
    assert "prompts" in offered.capabilities
    assert offered.find("tool", "echo")
    assert len(server.received("initialize")) == 2


async def test_a_renewal_that_fails_ends_the_connection(server, tmp_path):
    server.on("initialize", greeting("one"), http("Restarting", 503, "text/plain"))
    server.on("tools/call", http(status=404))
    async with recording(tmp_path, server.url) as client:
        assert "a new one could not be started" in reply_text(await client.call())
        assert client.session.failure


async def test_the_get_stream_renews_an_expired_session(server, tmp_path):
    server.on("initialize", greeting("one"), greeting("two"))
    server.on("GET", [SSE_HEAD, event(None, retry=10)], http(status=404), http(status=405))
    async with recording(tmp_path, server.url):
        listened = await asyncio.to_thread(server.received, "GET", 3)
    assert [each.headers["Mcp-Session-Id"] for each in listened] == ["one", "one", "two"]


async def test_a_reply_in_a_batch_ends_the_stream(server, tmp_path):
    server.on("tools/call", lambda request: [SSE_HEAD, event([request.response(DONE)], id="e"), Event()])
    async with recording(tmp_path, server.url, protocol="2025-03-26") as client:
        assert reply_text(await client.call()) == "Done"
        assert await asyncio.to_thread(server.received("tools/call")[0].abandoned.wait, WAIT_SECONDS)
