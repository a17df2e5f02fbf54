"""Edit & resend."""

import json
import re

import pytest

from inspector.limits import Limits
from tests.support.pages import FIRST, ROUND
from tests.support.scripted import asks, done, error, form, scripted, tool
from tests.support.tab import text_of

pytestmark = pytest.mark.anyio


async def answered_and_opened_again(tab, server, state):
    server.on("tools/call", asks(state, who=form("Who?", name="string")), done())
    await tab.connect(server.url)
    await tab.call("echo")
    await tab.type("name", "Ada").press("Send")
    await tab.edit(2)


@pytest.mark.parametrize("limits", [Limits()], ids=["usual limits"])
async def test_decoded_state_is_edited_and_encoded_again(playground):
    await playground.call("deferred")
    assert 'class="result"' in playground.html
    await playground.follow("2", playground.part("dd", 'class="steps"'))
    await playground.follow("State")
    assert "base64 JSON" in text_of(playground.part("aside"))
    assert [text_of(each) for each in re.findall(r"<ins\b.*?</ins>", playground.part("aside"))] == ["2"]
    await playground.follow("Edit this state")
    state = playground.control("requestState")["value"]
    await playground.type("requestState", state.replace("2", "3", 1)).press("Send")
    assert "state edited" in text_of(playground.card(3))
    assert "complete" in text_of(playground.card(3))


async def test_tampered_state_and_changed_arguments_are_named_as_the_cause(playground):
    await playground.call("transfer")
    await playground.press("Edit more")
    await playground.choose_state("Text")
    await playground.type("requestState", "forged").press("Send")
    assert "The state was edited." in text_of(playground.card(2))

    await playground.edit(2)
    await playground.choose_state("As issued")
    await playground.type("amount", "7").press("Send")
    assert "The arguments were changed." in text_of(playground.card(2))
    assert "state edited" in text_of(playground.html.partition('id="map"')[2].partition('id="round-')[0])


@pytest.mark.parametrize("state", ["", {"n": 1}])
async def test_odd_state_is_echoed_exactly_also_from_the_editor(tab, server, state):
    await answered_and_opened_again(tab, server, state)
    await tab.choose_state("Text")
    await tab.press("Send")
    assert [request.params["requestState"] for request in server.received("tools/call")[1:]] == [state] * 2
    assert text_of(tab.html).count("state-not-string") == (0 if isinstance(state, str) else 1)


async def test_headers_follow_edited_arguments_unless_they_are_edited_too(tab):
    with scripted([tool("query", region={"type": "string", "x-mcp-header": "Region"})]) as server:
        server.on("tools/call", done())
        await tab.connect(server.url)
        await tab.pick("query")
        await tab.type("region", "north").press("Call")
        await tab.edit(1)
        headers = tab.control("Headers")["value"].replace("Mcp-Name: query\n", "") + "\nX-Trial: 7"
        await tab.type("region", "süd").type("Headers", headers).press("Send")
        resent = server.received("tools/call")[1].headers
    assert resent["Mcp-Param-Region"] == "=?base64?c8O8ZA==?="
    assert (resent["X-Trial"], resent["Mcp-Name"]) == ("7", None)


async def test_a_round_goes_to_another_server(tab, server):
    with scripted() as other:
        other.on("tools/call", done("From the other one"))
        name = await tab.connect(other.url)
        await answered_and_opened_again(tab, server, "s")
        tab.choose_server(name)
        await tab.press("Send")
        assert "From the other one" in text_of(tab.card(2))
        assert "other server" in text_of(tab.card(2))
        assert other.received("tools/call")[0].params["requestState"] == "s"


async def test_a_raw_message_that_is_not_json_is_sent_only_on_request(tab, server):
    server.on("tools/call", done(), error(-32700, "Parse error", 400))
    await tab.connect(server.url)
    await tab.call("echo")
    await tab.edit(1)
    await tab.press("Edit the raw message")
    assert json.loads(tab.control("Raw message")["value"])["params"]["name"] == "echo"
    await tab.type("Raw message", '{"n":').press("Send")
    assert tab.control("Raw message")["value"] == '{"n":'
    assert len(server.received("tools/call")) == 1
    await tab.press("Send as it is")
    assert "Parse error" in text_of(tab.card(1))
    assert server.received("tools/call")[1].body == b'{"n":'


async def test_broken_json_arguments_are_kept_and_can_be_sent_as_they_are(tab, server):
    server.on("tools/call", done())
    await tab.connect(server.url)
    await tab.pick("echo")
    await tab.press("Edit as JSON")
    tab.having(tag="textarea")[0]["value"] = '{"n":'
    await tab.press("Call")
    assert [each["value"] for each in tab.having(tag="textarea")] == ['{"n":']
    assert server.received("tools/call") == []
    await tab.press("Send as it is")
    assert b'"arguments": {"n":,' in server.received("tools/call")[0].body


async def test_a_raw_request_is_resent_with_its_own_meta_and_state(driver, server):
    server.on("tools/call", done(), done())
    params = '{"name": "echo", "_meta": {"tenant": "acme"}, "requestState": "mine"}'
    fields = {"method": "tools/call", "params": params, "draft": FIRST}
    await driver.user.post(f"/servers/{driver.saved.id}/request", data=fields)
    await driver.idle()
    await driver.user.post(f"{ROUND}/send", data=await driver.fields(f"{ROUND}/edit"))
    again = server.received("tools/call", 2)[1].params
    assert (again["_meta"]["tenant"], again["requestState"]) == ("acme", "mine")
