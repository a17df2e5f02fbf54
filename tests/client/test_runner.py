import asyncio
from base64 import b64encode
from dataclasses import replace
from threading import Event

import pytest

from inspector.client.runner import Runner, interrupt
from inspector.errors import NotFoundError
from inspector.limits import JSON_DEPTH, Limits
from inspector.protocol.catalog import catalog
from inspector.protocol.drafts import resend, retry
from inspector.protocol.model import ArgumentsEdit, Call, Draft, HeadersEdit, RawEdit, StateEdit
from inspector.protocol.reading import notifications, outcome, sent
from inspector.protocol.revisions import META_CAPABILITIES, META_LOG_LEVEL, META_REVISION
from inspector.protocol.state import decode
from inspector.protocol.summary import reply_text
from inspector.protocol.wire.jsontext import ABSENT, dump, parse
from tests.support.records import accept, recording, tool_call
from tests.support.scripted import WAIT_SECONDS, asks, done, error, form, raw_result, scripted, tool

pytestmark = pytest.mark.anyio

QUESTION = asks(state="one", name=form("Who?", name="string"))


@pytest.mark.parametrize(
    ("url", "name", "readable"),
    [
        ("playground_url", "wizard", True),
        ("sdk_wizard_url", "wizard", False),
        ("sdk_wizard_url", "resolve_wizard", False),
    ],
)
async def test_a_real_wizard_with_a_branch(request, tmp_path, url, name, readable):
    async with recording(tmp_path, request.getfixturevalue(url)) as client:
        second = await client.answer(await client.call(name), name="Ada")
        await client.answer(second, age=36)
        conversation = client.conversation(await client.answer(second, age=37))
    assert [reply_text(leaf) for leaf in conversation.leaves()] == [
        "Welcome, Ada! You are 36 years old.",
        "Welcome, Ada! You are 37 years old.",
    ]
    assert decode(outcome(second).state).readable is readable


async def test_real_progress_and_logs_arrive_before_the_question(tmp_path, playground_url):
    async with recording(tmp_path, playground_url) as client:
        round = await client.call("slow_report", steps=3, delay=0)
    assert len(notifications(round, "notifications/progress")) == 3
    assert notifications(round, "notifications/message")
    assert outcome(round).asks


async def test_a_request_has_the_required_meta_and_headers(server, client):
    server.on("tools/call", done())
    await client.call()
    (request,) = server.received("tools/call")
    assert {META_REVISION, META_CAPABILITIES, META_LOG_LEVEL, "progressToken"} <= request.params[
        "_meta"
    ].keys()
    assert [
        request.headers[name] for name in ("MCP-Protocol-Version", "Mcp-Method", "Mcp-Name", "Accept")
    ] == [
        "2026-07-28",
        "tools/call",
        "echo",
        "application/json, text/event-stream",
    ]


@pytest.mark.parametrize(
    "state", ['{"a":1.50,"a":9223372036854775801}', '""', r'"a\r\nb\n"', "null", r'"\ud800\u0000"']
)
async def test_state_is_echoed_exactly(server, client, state):
    server.on("tools/call", raw_result(f'{{"resultType":"input_required","requestState":{state}}}'), done())
    await client.call()
    assert f'"requestState":{state},'.encode() in server.received("tools/call")[1].body


async def test_a_retry_carries_only_what_the_last_round_gave(server, client):
    server.on("tools/call", QUESTION, asks(age=form("Age?")), done())
    await client.answer(await client.answer(await client.call(), name="Ada"), age=36)
    requests = server.received("tools/call")
    assert "requestState" not in requests[2].params
    assert requests[2].params["inputResponses"] == {"age": accept(age=36)}
    assert len({request.message["id"] for request in requests}) == 3


async def test_a_retry_on_a_new_connection_has_a_new_id(server, client, tmp_path):
    server.on("tools/call", QUESTION, done())
    first = await client.call()
    async with recording(tmp_path, server.url) as later:
        assert sent(await later.answer(first)).id != sent(first).id


async def test_state_only_retries_back_off(server, client, monkeypatch):
    pauses = []

    async def sleep(seconds):
        pauses.extend([seconds] if seconds else [])

    monkeypatch.setattr(asyncio, "sleep", sleep)
    server.on("tools/call", lambda _: asks(state="busy") if sum(pauses) < 2 else done())
    assert outcome(await client.call()).status == "complete"
    assert pauses == [0.05, 0.1, 0.2, 0.4, 0.8, 1.6]


async def test_the_cap_on_rounds(server, tmp_path):
    server.on("tools/call", asks(state="busy"))
    async with recording(tmp_path, server.url, Limits(unattended_rounds=3)) as client:
        run = await Runner(client.store, client.session).run(Draft(tool_call()))
    assert run.capped
    assert len(server.received("tools/call")) == 3


async def test_param_headers_are_rebuilt_on_every_round_and_edit(server, client):
    server.on("tools/call", QUESTION)
    first = await client.call(region="north")
    await client.answer(first)
    for call in (tool_call(region="é"), tool_call()):
        await client.send(replace(retry(first), call=call))
    raw = {
        "id": 9,
        "method": "tools/call",
        "params": tool_call(region="raw").params | {"_meta": {META_REVISION: "v9"}},
    }
    await client.answer(first, RawEdit(dump(raw)))
    await client.answer(first, HeadersEdit({"mcp-param-region": "wrong"}))
    await client.answer(first, HeadersEdit({"Mcp-Param-Region": None}))
    headers = [request.headers for request in server.received("tools/call")]
    regions = ["north", "north", "=?base64?w6k=?=", None, "raw", "wrong", None]
    assert [each["Mcp-Param-Region"] for each in headers] == regions
    assert headers[4]["MCP-Protocol-Version"] == "v9"


async def test_the_sdk_accepts_encoded_headers(tmp_path, playground_url):
    async with recording(tmp_path, playground_url) as client:
        round = await client.send(Draft(Call("resources/read", {"uri": "greeting://people/Zoë"})))
        mismatch = await client.answer(round, HeadersEdit({"Mcp-Name": "other"}))
    assert round.frames[0].http.header("Mcp-Name").startswith("=?base64?")
    assert outcome(round).waiting
    assert outcome(mismatch).error["code"] == -32020


async def test_edits_are_sent_and_can_be_sent_again(server, client):
    server.on("tools/call", QUESTION)
    first = await client.call()
    for edit in (StateEdit(ABSENT), StateEdit(None), RawEdit('{"n":')):
        edited = await client.answer(first, edit)
        await client.send(resend(client.conversation(edited), edited))
        assert edited.edits == (edit,)
    requests = server.received("tools/call")
    assert [each.params.get("requestState", "none") for each in requests[1:5]] == ["none", "none", None, None]
    assert [each.body for each in requests[5:]] == [b'{"n":'] * 2


async def test_arguments_as_deep_as_the_limit_can_be_edited_in(server, client):
    server.on("tools/call", QUESTION)
    deep = parse("[" * JSON_DEPTH + "]" * JSON_DEPTH)
    call = Call("tools/call", {"name": "echo", "arguments": deep})
    edited = await client.send(replace(retry(await client.call()), call=call))
    assert edited.edit(ArgumentsEdit).params == {"arguments": deep}


async def test_a_request_is_stored_before_it_is_sent(server, client):
    server.on("tools/call", done())
    seen = []

    def watch(round, _):
        seen.append(
            (outcome(client.conversation(round).rounds[0]).status, len(server.received("tools/call")))
        )

    await client.send(Draft(tool_call()), watch)
    assert seen == [("running", 0), ("complete", 1)]


async def streaming(server, client, gate):
    """Starts a call whose stream stops at the gate. Gives its task and its round so far."""
    server.on("tools/call", lambda request: [request.progress(1), gate, done()])
    updates = asyncio.Queue()
    task = asyncio.create_task(client.send(Draft(tool_call()), lambda round, _: updates.put_nowait(round)))
    while not notifications(round := await updates.get(), "notifications/progress"):
        pass
    return task, round


@pytest.mark.parametrize(
    ("stop", "failure"), [(asyncio.Task.cancel, "cancelled"), (interrupt, "interrupted")]
)
async def test_cancel_closes_the_stream_and_keeps_what_came(server, client, stop, failure):
    task, round = await streaming(server, client, Event())
    stop(task)
    with pytest.raises(asyncio.CancelledError):
        await task
    (stored,) = client.conversation(round).rounds
    assert (outcome(stored).failure, stored.live, stored.frames[:-1]) == (failure, False, round.frames)
    assert await asyncio.to_thread(server.received("tools/call")[0].abandoned.wait, WAIT_SECONDS)


async def test_deleting_a_running_conversation_ends_its_call(server, client):
    task, round = await streaming(server, client, gate := Event())
    await client.store.history.delete(round.conversation_id)
    gate.set()
    with pytest.raises(NotFoundError, match="deleted"):
        await task
    assert client.store.history.page().conversations == []


async def test_a_header_that_the_tool_has_gained_is_found_and_sent(server, client):
    gained = tool("echo", zone={"type": "string", "x-mcp-header": "Zone"})
    server.on("tools/list", {"tools": [gained]})
    server.on("tools/call", lambda call: done() if call.headers["Mcp-Param-Zone"] else error(-32020, "No"))
    round = await client.call(zone="a")
    assert [outcome(each).status for each in client.conversation(round).children(None)] == [
        "error",
        "complete",
    ]
    assert outcome(await client.call()).status == "error"
    assert len(server.received("tools/call")) == 3


async def test_a_servers_own_request_gets_no_response_over_modern_http(server, client):
    own = [{"jsonrpc": "2.0", "id": 7, "method": "ping"}, {"jsonrpc": "2.0", "id": 8, **form("Who?")}]
    server.on("tools/call", [*own, Event()], done())
    assert "forbids a client to answer" in outcome(await client.call()).problem
    await client.call()
    assert server.received("response") == []


async def test_ids_differ_along_a_branch_that_spans_connections(server, client, tmp_path):
    server.on("tools/call", QUESTION)
    second = await client.answer(await client.call())
    async with recording(tmp_path, server.url) as later:
        await later.answer(second)
    assert len({request.message["id"] for request in server.received("tools/call")}) == 3


@pytest.mark.parametrize("value", ["production", "tenant-0042-abcdef"])
async def test_a_header_value_in_a_tools_name_changes_nothing_on_the_wire(tmp_path, value):
    with scripted([tool(f"dépôt-{value}", zone={"type": "string", "x-mcp-header": "Zone"})]) as server:
        server.on("tools/call", done())
        async with recording(tmp_path, server.url, headers=(("X-Env", value),)) as client:
            (entry,) = catalog(client.session.connection).entries
            await client.call(entry.name, zone="a")
    (call,) = server.received("tools/call")
    assert (value in entry.name) == (value == "production")
    assert (call.params["name"], call.headers["Mcp-Param-Zone"]) == (f"dépôt-{value}", "a")
    assert call.headers["Mcp-Name"] == f"=?base64?{b64encode(f'dépôt-{value}'.encode()).decode()}?="
