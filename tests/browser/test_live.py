"""What happens while a call runs, and what survives leaving the page."""

import subprocess
from threading import Event

from playwright.sync_api import expect

from tests.support import warm
from tests.support.inspector import call, card, field, pick, press, settled
from tests.support.scripted import asks, done, form, notification, scripted, tool

WHO = asks("s", who=form("Who?", name="string"))


def test_progress_and_logs_arrive_before_the_question(page, connect, server):
    second, question = Event(), Event()
    log = notification("notifications/message", level="info", data="Reading the files")
    server.on(
        "tools/call", lambda r: [r.progress(1, total=2), second, r.progress(2, total=2), log, question, WHO]
    )
    connect(server.url)
    call(page, "echo")
    expect(card(page, 1)).to_contain_text("1 of 2")
    second.set()
    expect(card(page, 1)).to_contain_text("Reading the files")
    expect(card(page, 1)).to_contain_text("2 of 2")
    question.set()
    expect(field(page, "name")).to_be_focused()


def test_a_call_outlives_a_reload_and_cancel_closes_the_request(page, connect, server):
    server.on("tools/call", lambda request: [request.progress(1), Event()])
    connect(server.url)
    call(page, "echo")
    page.reload()
    expect(card(page, 1)).to_contain_text("running")
    press(page, "Cancel")
    expect(card(page, 1)).to_contain_text("You cancelled the request.")
    assert server.received("tools/call")[0].abandoned.wait(30)


def test_state_only_rounds_are_stepped_by_hand(playground):
    pick(playground, "deferred")
    playground.get_by_label("Step through").check()
    press(playground, "Call")
    press(playground, "Step")
    expect(card(playground, "Rounds 1–2")).to_be_visible()
    press(playground, "Continue")
    expect(card(playground, 4)).to_contain_text("complete")
    pick(playground, "deferred")
    playground.get_by_label("Step through").uncheck()
    press(playground, "Call")
    expect(card(playground, 4)).to_contain_text("complete")


def test_endless_retries_can_be_paused(page, connect, server):
    server.on("tools/call", asks("again"))
    connect(server.url)
    call(page, "echo")
    server.received("tools/call", 6)
    page.get_by_role("button", name="Pause").click()
    expect(page.get_by_role("link", name="Edit & resend").last).to_be_visible()
    expect(page.get_by_role("button", name="Pause")).to_have_count(0)


def test_a_half_typed_answer_survives_other_calls_reload_and_back(playground, inspector, playground_url):
    call(playground, "wizard")
    field(playground, "name").fill("Ad")
    command = [
        "call",
        "close_support_ticket",
        "--args",
        '{"ticketId": 7, "closeReason": "x"}',
        "-t",
        playground_url,
    ]
    subprocess.run(warm.mrtr(*command, "--data-dir", inspector.folder), check=True)
    expect(playground.locator(".recent").first).to_contain_text("close_support_ticket")
    playground.keyboard.type("a")
    expect(field(playground, "name")).to_have_value("Ada")
    playground.reload()
    expect(field(playground, "name")).to_have_value("Ada")
    press(playground, "History", "link")
    playground.go_back()
    expect(field(playground, "name")).to_have_value("Ada")
    playground.keyboard.press("Control+Enter")
    expect(playground.get_by_text("Hello, Ada. How old are you?", exact=True)).to_be_visible()


def test_a_second_tab_follows_and_a_double_click_sends_once(page, connect, context, server):
    server.on("tools/call", WHO, done("Hello"))
    connect(server.url)
    call(page, "echo")
    other = context.new_page()
    other.goto(page.url)
    field(page, "name").fill("Ada")
    page.get_by_role("button", name="Send", exact=True).dblclick()
    expect(card(page, 2)).to_contain_text("Hello")
    expect(card(other, 2)).to_contain_text("Hello")
    assert len(server.received("tools/call")) == 2


def test_the_next_form_does_not_wait_for_a_reader_and_the_changes_follow(page, connect):
    charges, released = [], Event()

    def reply(request):
        if request.params["name"] == "charges":
            return [released, done(str(charges))] if charges else done("[]")
        charges.append(20)
        return WHO

    with scripted(tools=["pay", tool("charges") | {"annotations": {"readOnlyHint": True}}]) as bank:
        bank.on("tools/call", reply)
        connect(bank.url)
        page.get_by_label("Record changes").check()
        settled(page)
        call(page, "pay")
        press(page, "Inside", "link")
        (name := field(card(page, 1), "name")).fill("Ada")
        expect(card(page, 1)).to_contain_text("Looking…")
        place = name.bounding_box()
        released.set()
        expect(card(page, 1)).to_contain_text("charges: added 20")
        expect(page.locator("aside .inside-events pre")).to_have_text("20")
        expect(name).to_have_value("Ada")
        assert name.bounding_box() == place
