"""Asks and results that need a browser: focus, new tabs, media and scripts."""

from playwright.sync_api import expect

from tests.support.inspector import answer, call, card, field, pick, press
from tests.support.scripted import asks, done, error, form, notification, scripted


def test_a_wrong_value_is_explained_beside_its_field_and_can_be_sent_anyway(playground):
    call(playground, "wizard")
    answer(playground, name="Ada")
    answer(playground, age="-5")
    expect(field(playground, "age")).to_have_attribute("aria-invalid", "true")
    expect(field(playground, "age")).to_be_focused()
    expect(card(playground, 3)).to_have_count(0)
    press(playground, "Send anyway")
    expect(card(playground, 3)).to_contain_text("age: -5")


def test_a_url_opens_only_on_a_click(playground, context):
    call(playground, "connect_account")
    link = playground.locator("main form a[target=_blank]")
    expect(link).to_be_visible()
    assert len(context.pages) == 1
    with context.expect_page() as opened:
        link.click()
    with opened.value.expect_navigation():
        opened.value.get_by_role("button", name="Connect").click()
    assert opened.value.evaluate("window.opener") is None
    press(playground, "Send")
    expect(card(playground, 2).locator(".result")).to_be_visible()


def test_a_result_shows_every_kind_of_content(playground):
    pick(playground, "slow_report")
    field(playground, "delay").fill("0")
    press(playground, "Call")
    answer(playground, title="Quarter")
    result = card(playground, 2).locator(".result")
    expect(result).to_contain_text("Structured content")
    expect(result.locator("img")).not_to_have_js_property("naturalWidth", 0)
    expect(result.locator("audio")).to_have_count(1)


def test_a_switched_off_capability_is_not_declared(playground):
    with playground.expect_response("**/servers/*/capabilities"):
        playground.get_by_label("Roots").uncheck()
    expect(playground.locator(".htmx-request")).to_have_count(0)
    call(playground, "list_roots")
    expect(card(playground, 1)).to_contain_text("−32021")


def test_markup_from_a_server_stays_text(page, connect):
    markup = '"><img src=x id=planted><b hx-post="/import" hx-trigger="load">\ud800'
    shown = markup[:-1]
    url_ask = {
        "method": "elicitation/create",
        "params": {"mode": "url", "message": markup, "url": "javascript:1"},
    }
    question = asks(
        markup, **{markup: form(markup, **{markup: {"type": "string", "title": markup}})}, u=url_ask
    )
    log = notification("notifications/message", level=markup, data=markup)
    with scripted([{"name": shown, "description": markup, "inputSchema": {"type": "object"}}]) as server:
        server.on("tools/call", [log, question], error(-32000, markup, detail=markup), done(markup))
        connect(server.url)
        call(page, shown)
        expect(card(page, 1)).to_contain_text(shown)
        assert page.locator("#planted, a[href^=javascript], b[hx-post]").count() == 0
        press(page, "Send")
        expect(card(page, 2)).to_contain_text(shown)
        assert page.locator("#planted, b[hx-post]").count() == 0
