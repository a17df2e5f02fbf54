"""Edit & resend, and the panes."""

import subprocess

from playwright.sync_api import expect

from tests.support.inspector import answer, call, card, edit, field, pick, press, settled, signed_in
from tests.support.scripted import asks, done, form, scripted, tool


def test_line_breaks_in_state_outlast_the_browsers_editor(page, connect, server):
    state = "one\r\ntwo\n"
    server.on("tools/call", asks(state, who=form("Who?", name="string")), done())
    connect(server.url)
    call(page, "echo")
    answer(page, name="Ada")
    edit(page, 2)
    page.get_by_role("radiogroup", name="Which state to send").get_by_label("Text").check()
    settled(page)
    press(page, "Send")
    assert [request.params["requestState"] for request in server.received("tools/call", 3)[1:]] == [state] * 2
    expect(page.get_by_text("state-not-string")).to_have_count(0)


def test_big_numbers_keep_their_digits_and_curl_sends_the_same_bytes(page, connect, inspector):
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
        with signed_in(inspector) as user:
            assert digits in user.get(page.url.partition("/rounds")[0] + "/export").text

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
