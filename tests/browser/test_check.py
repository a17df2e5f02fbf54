from playwright.sync_api import expect

from tests.support.inspector import answer, call, card, inspector_on, pick, press
from tests.support.scripted import asks, done, form


def test_a_broken_tool_is_checked_and_its_report_outlasts_a_restart(context, tmp_path):
    page = context.new_page()
    with inspector_on(tmp_path) as first:
        page.goto(first.sign_in_url)
        press(page, "Open the broken one")
        pick(page, "crashes_on_decline")
        press(page, "Check")
        press(page, "Run the check")
        expect(page.locator("#compatibility")).to_be_visible()
        expect(page.get_by_role("button", name="Stop")).to_have_count(0)
        expect(page.locator("#findings")).to_contain_text("decline-crashes")
        expect(page.locator("#headline")).to_contain_text("2 errors, seen in 2 of ")
        expect(page.locator(".tally").first).to_contain_text("2 with an error")
        headline, path = page.locator("#headline").inner_text(), page.url.removeprefix(first.origin)
        page.goto("about:blank")
    with inspector_on(tmp_path) as second:
        page.goto(second.sign_in_url)
        page.goto(second.origin + path)
        expect(page.locator("#headline")).to_have_text(headline)
        page.locator("#grid").get_by_role("row", name="Decline").get_by_role("link").click()
        expect(card(page, 2).locator(".tried")).to_contain_text("decline-crashes")
        expect(page.locator(".node[aria-current]")).to_be_in_viewport()
        press(page, "Report", "link")
        expect(page.locator("#headline")).to_have_text(headline)
        page.goto("about:blank")


def test_a_long_replay_opens_at_its_verdicts(page, connect, server):
    run = (asks("one", name=form("Name?", name="string")), done("line\n" * 80))
    server.on("tools/call", *run, *run)
    connect(server.url)
    call(page, "echo")
    answer(page, name="Ada")
    press(page, "Replay", "link")
    press(page, "Replay")
    expect(card(page, "Replay")).to_contain_text("passed")
    expect(card(page, "Replay")).to_be_in_viewport(ratio=1)
    page.reload()
    expect(card(page, "Replay")).to_be_in_viewport(ratio=1)
