"""Edit & resend, and the panes."""

import json
import subprocess

import pytest
from playwright.sync_api import expect

from tests.support.inspector import answer, call, card, edit, field, pick, press, settled
from tests.support.scripted import asks, done, error, form, scripted, tool


def choose(page, label):
    page.get_by_role("radiogroup", name="Which state to send").get_by_label(label).check()
    settled(page)


def test_decoded_state_is_edited_and_encoded_again(playground):
    call(playground, "deferred")
    expect(playground.locator(".result")).to_be_visible()
    press(playground, "Round 2", "link")
    press(playground, "State", "link")
    expect(playground.locator("aside")).to_contain_text("base64 JSON")
    expect(playground.locator("aside .change ins")).to_have_text("2")
    press(playground, "Edit this state", "link")
    editor = playground.get_by_label("requestState")
    editor.fill(editor.input_value().replace("2", "3", 1))
    press(playground, "Send")
    expect(card(playground, 3)).to_contain_text("state edited")
    expect(card(playground, 3)).to_contain_text("complete")


def test_tampered_state_and_changed_arguments_are_named_as_the_cause(playground):
    call(playground, "transfer")
    press(playground, "Edit more")
    choose(playground, "Text")
    playground.get_by_label("requestState").fill("forged")
    press(playground, "Send")
    expect(card(playground, 2)).to_contain_text("The state was edited.")

    edit(playground, 2)
    choose(playground, "As issued")
    field(playground, "amount").fill("7")
    press(playground, "Send")
    expect(card(playground, 2)).to_contain_text("The arguments were changed.")
    expect(playground.locator("#map")).to_contain_text("state edited")


@pytest.mark.parametrize("state", ["one\r\ntwo\n", "", {"n": 1}])
def test_odd_state_is_echoed_exactly_also_from_the_editor(page, connect, server, state):
    server.on("tools/call", asks(state, who=form("Who?", name="string")), done())
    connect(server.url)
    call(page, "echo")
    answer(page, name="Ada")
    edit(page, 2)
    choose(page, "Text")
    press(page, "Send")
    assert [request.params["requestState"] for request in server.received("tools/call", 3)[1:]] == [state] * 2
    expect(page.get_by_text("state-not-string")).to_have_count(0 if isinstance(state, str) else 1)


def test_headers_follow_edited_arguments_unless_they_are_edited_too(page, connect):
    with scripted([tool("query", region={"type": "string", "x-mcp-header": "Region"})]) as server:
        server.on("tools/call", done())
        connect(server.url)
        pick(page, "query")
        field(page, "region").fill("north")
        press(page, "Call")
        edit(page, 1)
        field(page, "region").fill("süd")
        page.get_by_text("lines that you leave alone").click()
        headers = page.get_by_label("Headers")
        headers.fill(headers.input_value().replace("Mcp-Name: query\n", "") + "\nX-Trial: 7")
        press(page, "Send")
        resent = server.received("tools/call", 2)[1].headers
        assert (resent["Mcp-Param-Region"], resent["X-Trial"], resent["Mcp-Name"]) == (
            "=?base64?c8O8ZA==?=",
            "7",
            None,
        )


def test_a_round_goes_to_another_server(page, connect, server):
    with scripted() as other:
        other.on("tools/call", done("From the other one"))
        server.on("tools/call", asks("s", who=form("Who?", name="string")), done())
        name = connect(other.url)
        connect(server.url)
        call(page, "echo")
        answer(page, name="Ada")
        edit(page, 2)
        page.get_by_label("Send to").select_option(label=name)
        press(page, "Send")
        expect(card(page, 2)).to_contain_text("From the other one")
        expect(card(page, 2)).to_contain_text("other server")
        assert other.received("tools/call")[0].params["requestState"] == "s"


def test_a_raw_message_that_is_not_json_is_sent_only_on_request(page, connect, server):
    server.on("tools/call", done(), error(-32700, "Parse error", 400))
    connect(server.url)
    call(page, "echo")
    edit(page, 1)
    press(page, "Edit the raw message")
    assert json.loads(page.get_by_label("Raw message").input_value())["params"]["name"] == "echo"
    page.get_by_label("Raw message").fill('{"n":')
    press(page, "Send")
    expect(page.get_by_label("Raw message")).to_have_value('{"n":')
    assert len(server.received("tools/call")) == 1
    press(page, "Send as it is")
    expect(card(page, 1)).to_contain_text("Parse error")
    assert server.received("tools/call")[1].body == b'{"n":'


def test_broken_json_arguments_are_kept_and_can_be_sent_as_they_are(page, connect, server):
    server.on("tools/call", done())
    connect(server.url)
    pick(page, "echo")
    press(page, "Edit as JSON")
    page.locator("#call-form textarea").fill('{"n":')
    press(page, "Call")
    expect(page.locator("#call-form textarea")).to_have_value('{"n":')
    assert server.received("tools/call") == []
    press(page, "Send as it is")
    assert b'"arguments": {"n":,' in server.received("tools/call", 1)[0].body


def test_big_numbers_keep_their_digits_and_curl_sends_the_same_bytes(page, connect):
    digits = "9223372036854775801"
    with scripted([tool("it's $(odd)", n={"type": "integer"})]) as server:
        server.on(
            "tools/call", lambda request: done(content=[], structuredContent=request.params["arguments"])
        )
        connect(server.url)
        pick(page, "it's $(odd)")
        field(page.locator("main"), "n").fill(digits)
        press(page, "Call")
        expect(page.locator(".result")).to_contain_text(digits)
        expect(page.locator("aside")).to_contain_text(f'"n": {digits}')
        assert digits in page.request.get(page.url.partition("/rounds")[0] + "/export").text()

        page.get_by_role("button", name="Copy as curl").click()
        expect(page.get_by_role("button", name="Copied")).to_be_visible()
        subprocess.run(
            ["sh", "-c", page.evaluate("navigator.clipboard.readText()")], check=True, capture_output=True
        )
        first, second = server.received("tools/call")
        assert digits.encode() in first.body
        assert (second.body, second.headers["Mcp-Name"]) == (first.body, "it's $(odd)")

        press(page, "Raw", "link")
        assert page.locator(".exact").first.inner_text() == first.body.decode()


def test_a_large_value_loads_on_demand(page, connect, server):
    server.on("tools/call", done("x" * 500 + "the end", rows=[f"row {n}" for n in range(500)]))
    connect(server.url)
    call(page, "echo")
    pane, address = page.locator("aside"), page.url
    expect(pane).not_to_contain_text("row 499")
    pane.get_by_role("button", name="more").click()
    expect(pane).to_contain_text("row 499")
    press(pane, "507 characters")
    expect(pane).to_contain_text("the end")
    assert page.url == address


def test_enter_sends_and_raw_edits_carry_back_to_the_fields(playground):
    call(playground, "wizard")
    field(playground, "name").fill("Ada")
    playground.keyboard.press("Enter")
    expect(card(playground, 2)).to_contain_text('name: "Ada"')
    edit(playground, 2)
    press(playground, "Edit the raw message")
    raw = playground.get_by_label("Raw message")
    edited = raw.input_value().replace("Ada", "Grace")
    raw.fill("{oops")
    press(playground, "Back to fields")
    expect(raw).to_have_value("{oops")
    raw.fill(edited)
    press(playground, "Back to fields")
    expect(field(playground, "name")).to_have_value("Grace")
