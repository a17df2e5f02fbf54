import asyncio
import gzip
import json
import subprocess
from contextlib import asynccontextmanager
from threading import Event

import httpx
import mcp_types as types
import pytest
from mcp import Client, StdioServerParameters
from mcp.client.sse import sse_client

from inspector.client.auth import SignIns
from inspector.protocol.catalog import catalog
from inspector.protocol.model import Server
from inspector.protocol.reading import outcome, sent
from inspector.protocol.revisions import LISTEN, META_SUBSCRIPTION
from inspector.protocol.summary import reply_text
from inspector.serve.proxy import on_port
from inspector.serve.proxy_key import proxy_key
from inspector.store import Store
from tests.support import warm
from tests.support.certificates import PLAIN_HTTP
from tests.support.commands import MRTR
from tests.support.processes import has_ended, raw_stdio, running
from tests.support.scripted import SSE_HEAD, WAIT_SECONDS, asks, done, http, notification

pytestmark = pytest.mark.anyio

PROXY = warm.mrtr("proxy")
PLAYGROUND = warm.python("-m", "inspector.playground", "--stdio")
CALL = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "echo"}}


def stored(folder):
    with Store(folder) as store:
        return [store.conversations.get(each.id) for each in store.history.page().conversations]


async def wizard(server, name="Ada", mode="auto", before_answering=None):
    async def fill_in(context, params):
        if before_answering:
            await before_answering()
        person = {"name": name, "age": len(name)}
        return types.ElicitResult(
            action="accept", content={key: person[key] for key in params.requested_schema["properties"]}
        )

    async with Client(server, elicitation_callback=fill_in, mode=mode) as client:
        await client.list_tools()
        result = await client.call_tool("wizard")
    assert result.content[0].text == f"Welcome, {name}! You are {len(name)} years old."


def assert_wizards(folder, revisions):
    found = stored(folder)
    assert sorted(each.connections[0].revision for each in found) == sorted(revisions)
    for conversation in found:
        first, second, third = conversation.rounds
        (answer,) = sent(second).responses.values()
        assert (second.parent_id, third.parent_id, reply_text(first)) == (
            first.id,
            second.id,
            "What is your name?",
        )
        assert reply_text(third).startswith(f"Welcome, {answer['content']['name']}!")
        assert catalog(conversation.connection(third)).find("tool", "wizard")
        assert conversation.connections[0].client


@asynccontextmanager
async def proxied(folder, url="", complaints=None, **settings):
    complain = pytest.fail if complaints is None else complaints.append
    async with on_port(Server("behind", url, **settings), 0, folder, complain) as own_url:
        yield own_url


@pytest.mark.parametrize("behind", ["http", "stdio"])
async def test_the_sdk_completes_the_wizard_in_both_eras_and_twenty_at_once(playground_url, tmp_path, behind):
    together = asyncio.Barrier(20)
    async with proxied(
        tmp_path, **({"url": playground_url} if behind == "http" else {"command": PLAYGROUND})
    ) as url:
        await wizard(url, mode="legacy")
        await asyncio.gather(*(wizard(url, "A" * n, before_answering=together.wait) for n in range(1, 21)))
    assert_wizards(tmp_path, ["2025-11-25", *["2026-07-28"] * 20])


async def test_http_sse(playground_url, tmp_path):
    async with proxied(tmp_path, playground_url.replace("/mcp", "/sse")) as url:
        await wizard(sse_client(url), mode="legacy")
    assert_wizards(tmp_path, ["2025-11-25"])


async def test_around_a_command_in_both_eras(tmp_path):
    wrapper = StdioServerParameters(
        command=PROXY[0], args=[*PROXY[1:], "--data-dir", str(tmp_path), "--", *PLAYGROUND]
    )
    await asyncio.gather(wizard(wrapper), wizard(wrapper, mode="legacy"))
    assert_wizards(tmp_path, ["2025-11-25", "2026-07-28"])


def test_around_a_command_bytes_and_the_exit_code_pass_and_secrets_are_not_stored(tmp_path, monkeypatch):
    monkeypatch.setenv("API_KEY", "hunter2-hunter2")
    calls = [{"name": "where", "arguments": {"variable": "API_KEY"}}, {"name": "noisy"}, {"name": "crash"}]
    lines = b"".join(
        json.dumps(CALL | {"id": n, "params": each}).encode() + b"\r\n" for n, each in enumerate(calls)
    )
    ran = subprocess.run(
        [*PROXY, "--data-dir", tmp_path, "--", *raw_stdio(), "hunter2-hunter2"],
        input=lines,
        capture_output=True,
    )
    assert ran.returncode == 7
    assert b"hunter2-hunter2" in ran.stdout
    assert b'"}]}}\nDEBUG handling the call\n{"jsonrpc": "2.0", "id": 1' in ran.stdout
    assert ran.stderr.endswith(b"ValueError: the widget is missing\n")
    assert sorted(outcome(each.rounds[0]).status for each in stored(tmp_path)) == [
        "complete",
        "complete",
        "failed",
    ]
    assert not any(b"hunter2" in file.read_bytes() for file in tmp_path.glob("inspector.db*"))


@pytest.fixture
async def client():
    async with httpx.AsyncClient(**PLAIN_HTTP, timeout=WAIT_SECONDS) as client:
        yield client


async def test_bytes_status_and_headers_pass_and_credentials_are_not_stored(server, client, tmp_path):
    reply = gzip.compress(json.dumps({"jsonrpc": "2.0", "id": 1, "result": done("Hi tok-12345678")}).encode())
    server.on(
        "tools/call", http(reply, 203, Content_Encoding="gzip", X_Trace="é", Set_Cookie="sid=crumb-12345678")
    )
    body, headers = (
        json.dumps(CALL, indent=3).encode(),
        {"Authorization": "Bearer tok-12345678", "X-Own": "1"},
    )
    async with (
        proxied(tmp_path, server.url) as url,
        client.stream("POST", url, content=body, headers=headers) as response,
    ):
        assert b"".join([chunk async for chunk in response.aiter_raw()]) == reply
    assert (response.status_code, response.headers["x-trace"]) == (203, "é")
    assert "server" not in response.headers
    (request,) = server.requests
    assert (request.body, request.path) == (body, "/mcp")
    assert {name: request.headers[name] for name in headers} == headers
    assert reply_text(stored(tmp_path)[0].rounds[0]) == "Hi [secret:authorization]"
    assert not any(b"12345678" in file.read_bytes() for file in tmp_path.glob("inspector.db*"))


async def test_a_reply_that_expands_past_the_limit_passes_and_is_not_recorded(
    server, client, tmp_path, monkeypatch
):
    monkeypatch.setattr("inspector.serve.tap.MESSAGE_BYTES", 1000)
    reply = {"jsonrpc": "2.0", "id": 1, "result": done("x" * 200_000)}
    server.on("tools/call", http(gzip.compress(json.dumps(reply).encode()), Content_Encoding="gzip"))
    async with proxied(tmp_path, server.url) as url:
        assert (await client.post(url, json=CALL)).json() == reply
    assert outcome(stored(tmp_path)[0].rounds[0]).failure == "limit"


async def test_a_stream_is_not_held_back_and_closing_it_cancels(server, client, tmp_path):
    server.on("tools/call", [notification("notifications/progress", progress=1), Event()])
    async with proxied(tmp_path, server.url) as url:
        async with client.stream("POST", url, json=CALL) as response:
            assert "progress" in await anext(response.aiter_text())
        assert await asyncio.to_thread(server.requests[0].abandoned.wait, WAIT_SECONDS)
    assert outcome(stored(tmp_path)[0].rounds[0]).failure == "cancelled"


async def test_a_server_that_breaks_off_or_is_down_is_not_covered_up(server, client, tmp_path):
    server.on("tools/call", [SSE_HEAD.replace(b"Connection: close", b"Transfer-Encoding: chunked")], [])
    async with proxied(tmp_path, server.url) as url:
        with pytest.raises(httpx.RemoteProtocolError):
            await client.post(url, json=CALL)
        assert (await client.post(url, json=CALL)).status_code == 502
    assert [outcome(each.rounds[0]).failure for each in stored(tmp_path)] == ["unreachable", "closed"]


async def test_a_damaged_database_does_not_break_the_traffic(server, client, tmp_path):
    (tmp_path / "inspector.db").write_text("not a database, but long enough to be read as one")
    server.on("tools/call", done())
    complaints = []
    async with proxied(tmp_path, server.url, complaints) as url:
        assert (await client.post(url, json=CALL)).json()["result"] == done()
    assert ["damaged" in each for each in complaints] == [True]


async def test_in_front_of_stdio_closing_a_request_cancels_it(client, tmp_path):
    async with proxied(tmp_path, command=raw_stdio()) as url:
        async with client.stream("POST", url, json=CALL | {"params": {"name": "wizard"}}) as response:
            assert "elicitation/create" in await anext(response.aiter_text())
        heard_so_far = ""
        while "notifications/cancelled" not in heard_so_far:
            heard_so_far = (await client.post(url, json=CALL | {"params": {"name": "heard"}})).text


async def test_stopping_the_proxy_is_not_put_down_to_the_server(client, tmp_path):
    async with proxied(tmp_path, command=raw_stdio()) as url:
        asking = client.build_request("POST", url, json=CALL | {"params": {"name": "wizard"}})
        response = await client.send(asking, stream=True)
    await response.aclose()
    assert outcome(stored(tmp_path)[0].rounds[0]).problem == "The proxy stopped before the call ended."


def test_the_command_serves_this_machine_only(server):
    with running(*MRTR, "proxy", "-t", server.url) as proxy:
        for headers in ({"Host": "rebound.example"}, {"Origin": "https://site.example"}):
            assert httpx.post(proxy.url, json=CALL, headers=headers, **PLAIN_HTTP).status_code == 403
        as_an_image = {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "image"}
        assert httpx.get(proxy.url, headers=as_an_image, **PLAIN_HTTP).status_code == 403
        assert server.requests == []
        local_page = {"Sec-Fetch-Site": "cross-site", "Origin": "http://localhost:3000"}
        assert httpx.post(proxy.url, json=CALL, headers=local_page, **PLAIN_HTTP).status_code == 404
        assert httpx.post(proxy.url, json=CALL, **PLAIN_HTTP).status_code == 404
        assert (proxy.stop(), proxy.stderr()) == (0, "")


async def test_in_front_of_stdio_a_late_reply_does_not_go_to_the_next_user_of_its_id(client, tmp_path):
    async with proxied(tmp_path, command=raw_stdio()) as url:
        async with client.stream("POST", url, json=CALL | {"params": {"name": "withdraw"}}) as response:
            await anext(response.aiter_text())
        for _ in range(3):
            assert "pid" in (await client.post(url, json=CALL | {"params": {"name": "where"}})).text


@pytest.mark.parametrize("how", ["cancel", "respond"])
async def test_in_front_of_stdio_each_subscription_ends_under_its_clients_id(client, tmp_path, how):
    listen = CALL | {"method": LISTEN, "params": {"notifications": {}}}
    ending = CALL | {"params": {"name": "end_subscriptions", "arguments": {how: True}}}
    async with (
        proxied(tmp_path, command=raw_stdio()) as url,
        client.stream("POST", url, json=listen) as first,
        client.stream("POST", url, json=listen) as second,
    ):
        assert "cancelled" not in (await client.post(url, json=ending)).text
        for stream in (first, second):
            last = json.loads((await stream.aread()).rpartition(b"data: ")[2])
            assert (last["id"], last["result"]["_meta"]) == (1, {META_SUBSCRIPTION: 1})


async def test_in_front_of_stdio_a_response_for_no_request_is_reported(client, tmp_path, capfd):
    stray = {"name": "stray", "arguments": {"message": {"id": "1", "result": {}}}}
    async with proxied(tmp_path, command=raw_stdio()) as url:
        await client.post(url, json=CALL | {"params": stray})
    assert 'no open request has its id, "1".' in capfd.readouterr().err


async def test_state_that_holds_a_refreshed_token_is_masked_and_still_links(server, client, tmp_path):
    server.on("tools/call", asks("for first-token-1"), done())
    retry = CALL | {"id": 2, "params": {"name": "echo", "requestState": "for first-token-1"}}
    async with proxied(tmp_path, server.url) as url:
        for message, token in ((CALL, "first-token-1"), (retry, "second-token-2")):
            await client.post(url, json=message, headers={"Authorization": f"Bearer {token}"})
    assert [(round.edits, round.guessed) for round in stored(tmp_path)[0].rounds] == [((), False)] * 2
    assert not any(b"-token-" in file.read_bytes() for file in tmp_path.glob("inspector.db*"))


def test_a_detached_child_ends_with_the_stdio_proxy():
    spawn = CALL | {"params": {"name": "spawn", "arguments": {"detached": True}}}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([*PROXY, "--", *raw_stdio()], **pipes) as proxy:
        print(json.dumps(spawn), file=proxy.stdin, flush=True)
        pid = int(json.loads(proxy.stdout.readline())["result"]["content"][0]["text"])
    assert has_ended(pid)


@pytest.mark.parametrize(
    ("offered", "passed"),
    [("br, gzip;q=0.8, zstd", "gzip;q=0.8"), ("br", "identity"), ("gzip,deflate", "gzip,deflate")],
)
async def test_only_encodings_that_can_be_recorded_are_offered(server, client, tmp_path, offered, passed):
    server.on("tools/call", done("Hi"))
    async with proxied(tmp_path, server.url) as url:
        await client.post(url, json=CALL, headers={"Accept-Encoding": offered})
    assert server.requests[0].headers["accept-encoding"] == passed


@pytest.mark.parametrize(
    ("arguments", "has_key"), [(("--api-key", "abc123"), True), (("--port", "1"), False)]
)
async def test_a_credential_in_the_command_line_needs_a_key(tmp_path, arguments, has_key):
    server = Server("local", command=("serve", *arguments))
    assert bool(proxy_key(server, SignIns(tmp_path, print), tmp_path)) == has_key
