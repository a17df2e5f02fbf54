import json
from dataclasses import replace

import pytest

from inspector.app.sharing import export_trace
from inspector.files.foreign.reading import read_recording
from inspector.protocol.drafts import retry
from inspector.protocol.model import Http, StateEdit
from inspector.protocol.reading import outcome
from inspector.protocol.revisions import META_CAPABILITIES, META_REVISION, MODERN
from inspector.serve.mock_replies.mock import Mock
from inspector.serve.mock_replies.tree import reply_text, with_reply
from tests.support.mocks import META, go_on, send, text
from tests.support.processes import raw_stdio
from tests.support.records import accept, recording
from tests.support.scripted import asks, done, error, form, scripted

pytestmark = pytest.mark.anyio

NAME = form("Name?", name="string")


@pytest.fixture
async def recorded(tmp_path):
    with scripted() as server:
        server.on("tools/call", asks("s", name=NAME), done("Hi Ada"), done("Bye"), error(-32602, "Bad state"))
        async with recording(tmp_path, server.url) as client:
            first = await client.call()
            await client.answer(first, name="Ada")
            await client.send(retry(first, {"name": {"action": "decline"}}))
            return client.conversation(await client.answer(first, StateEdit("x"), name="Ada"))


async def test_answers_choose_the_branch_and_any_mock_of_the_trace_can_go_on(recorded):
    asked = send(Mock([recorded]), name="echo")
    assert (asked["inputRequests"], asked["requestState"] != "s") == ({"name": NAME}, True)
    other = Mock(read_recording("file", export_trace([recorded])))
    assert text(go_on(other, asked, name=accept(name="Ada"), unknown={})) == "Hi Ada"
    assert text(go_on(other, asked, name={"action": "decline", "_meta": {}})) == "Bye"
    assert [tool["name"] for tool in send(other, "tools/list")["tools"]] == ["echo"]


async def test_a_miss_names_the_nearest(recorded):
    mock = Mock([recorded])
    missed = go_on(mock, send(mock, name="echo"), name=accept(name="Adam"))
    assert '"name":"Ada"' in missed["message"]
    assert missed["data"]["nearest"]["inputResponses"] == {"name": accept(name="Ada")}
    assert "nearest recorded call" in send(mock, name="echo", arguments={"n": 1})["message"]
    assert "Recorded: echo" in send(mock, name="other")["message"]


@pytest.mark.parametrize(
    ("params", "code"),
    [
        ({"requestState": "s"}, -32602),
        ({"_meta": {}}, -32602),
        ({"_meta": META | {META_REVISION: None}}, -32602),
        ({"_meta": META | {META_CAPABILITIES: None}}, -32602),
        (
            {
                "_meta": META | {META_REVISION: "2025-11-25"},
                "http": Http(headers=(("MCP-Protocol-Version", MODERN),)),
            },
            -32020,
        ),
        ({"_meta": META | {META_CAPABILITIES: {}}}, -32021),
        ({"_meta": META | {META_REVISION: "2025-11-25"}}, -32022),
        ({"method": "initialize", "_meta": {}, "protocolVersion": "2025-11-25"}, -32022),
        ({"method": "no/such"}, -32601),
        ({"http": Http(headers=(("MCP-Protocol-Version", MODERN), ("Mcp-Method", "tools/call")))}, -32020),
    ],
)
async def test_it_refuses_what_a_server_would(recorded, params, code):
    assert send(Mock([recorded]), name="echo", **params)["code"] == code


async def test_legacy_runs_become_one_native_tree(tmp_path):
    async with recording(tmp_path, command=raw_stdio("legacy")) as client:
        runs = [
            client.conversation(
                await client.answer(await client.answer(await client.call("wizard"), name="Ada"), age=age)
            )
            for age in (36, 41)
        ]
        first = await client.call("pair")
        answers = dict(
            zip((ask.key for ask in outcome(first).asks), (accept(name="Ada"), {"roots": []}), strict=True)
        )
        runs.append(client.conversation(await client.send(retry(first, answers))))
    mock = Mock(runs)
    second = go_on(mock, send(mock, name="wizard"), "wizard", **{"input-1": accept(name="Ada")})
    for age in (36, 41):
        last = go_on(mock, second, "wizard", **{"input-1": accept(age=age)})
        assert (last["resultType"], text(last)) == ("complete", f"Welcome, Ada! You are {age} years old.")
    other_roots = {"input-1": accept(name="Ada"), "input-2": {"roots": [{"uri": "file:///mine"}]}}
    assert go_on(mock, send(mock, name="pair"), "pair", **other_roots)["resultType"] == "complete"


async def test_an_edited_reply_wins_and_the_recorded_answers_still_lead_on(recorded):
    first = recorded.rounds[0]
    edited = with_reply(first, reply_text(recorded, first).replace("Name?", "Who goes there?"))
    mock = Mock(read_recording("file", export_trace([replace(recorded, rounds=(*recorded.rounds, edited))])))
    asked = send(mock, name="echo")
    assert asked["inputRequests"]["name"]["params"]["message"] == "Who goes there?"
    assert text(go_on(mock, asked, name=accept(name="Ada"))) == "Hi Ada"


async def test_a_malformed_reply_is_served_as_typed(recorded):
    mock = Mock([replace(recorded, rounds=(*recorded.rounds, with_reply(recorded.rounds[0], '{"oops')))])
    message = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "echo", "_meta": META}}
    assert mock.reply(json.dumps(message).encode()).body == b'{"oops'


async def test_runs_with_other_keys_merge_the_newest_wins_and_a_clients_own_error_is_left_out(tmp_path):
    with scripted() as server:
        replies = (asks(a=NAME), done("Old"), asks(b=NAME), done("Bob"), asks(c=NAME), done("New"))
        server.on("tools/call", *replies, error(-32021, "Needs forms", 400))
        async with recording(tmp_path, server.url) as client:
            last = [await client.answer(await client.call(), name=name) for name in ("Ada", "Bob", "Ada")]
            runs = [client.conversation(round) for round in (*last, await client.call())]
    mock = Mock(runs[::-1])
    asked = send(mock, name="echo")
    assert [text(go_on(mock, asked, c=accept(name=name))) for name in ("Ada", "Bob")] == ["New", "Bob"]


@pytest.mark.parametrize(("message", "served"), [("Invalid requestState", False), ("Out of stock", True)])
async def test_a_newer_error_wins_unless_it_refuses_dead_state(client, server, message, served):
    server.on("tools/call", asks("s", name=NAME), done("Hi Ada"), error(-32602, message))
    first = await client.call()
    await client.answer(first, name="Ada")
    mock = Mock([client.conversation(await client.answer(first, name="Ada"))])
    reply = go_on(mock, send(mock, name="echo"), name=accept(name="Ada"))
    assert (reply.get("message") or text(reply)) == (message if served else "Hi Ada")


@pytest.mark.parametrize(
    ("body", "code", "echoed"),
    [
        (b"{", -32700, {}),
        (b'{"jsonrpc":"2.0","id":1.5,"method":"tools/list"}', -32600, {}),
        (b'{"jsonrpc":"2.0","id":null,"method":"tools/list"}', -32600, {}),
        (b'{"jsonrpc":"1.0","id":1,"method":"tools/list"}', -32600, {"id": 1}),
    ],
)
async def test_a_bad_message_is_refused_with_its_id_only_if_that_is_one(recorded, body, code, echoed):
    response = json.loads(Mock([recorded]).reply(body).body)
    assert response.pop("error")["code"] == code
    assert response == {"jsonrpc": "2.0"} | echoed


async def test_a_client_picks_a_redacted_answer_by_its_mark(tmp_path):
    with scripted() as server:
        server.on("tools/call", asks("s", lock=form("Unlock", pin="string")), done("Wrong"), done("Open"))
        async with recording(tmp_path, server.url) as client:
            first = await client.call()
            await client.answer(first, pin="1111")
            both = client.conversation(await client.answer(first, pin="4711"))
    mock = Mock(read_recording("file", export_trace([both])))
    asked = send(mock, name="echo")
    pins = ("[secret:pin]", "[secret:pin.2]", "any")
    assert [text(go_on(mock, asked, lock=accept(pin=pin))) for pin in pins] == ["Wrong", "Open", "Open"]
