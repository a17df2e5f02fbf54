from playwright.sync_api import expect

from tests.browser.menus import from_more
from tests.support.inspector import answer, call, card, edit, field, press
from tests.support.scripted import asks, done, form

NAME, AGE = asks("one", name=form("Name?", name="string")), asks("two", age=form("Age?", age="integer"))


def test_branches_are_compared_and_replayed_with_a_changed_answer(playground):
    page = playground
    call(page, "wizard")
    answer(page, name="Ada")
    answer(page, age="36")
    edit(page, 3)
    answer(page, age="41")
    from_more(page, "Compare")
    expect(page.locator("#verdict")).to_contain_text("Round 3 sends a different answer")
    page.get_by_label("Right side").select_option(label="Branch 1 (complete): wizard → “Ada” → 36")
    expect(page.locator("#verdict")).to_contain_text("No differences")
    page.locator(".pickers a").first.click()

    press(page, "Replay", "link")
    page.locator("summary", has_text="41").click()
    page.locator("details[open]").get_by_role("textbox").fill("50")
    press(page, "Replay")
    expect(card(page, "Replay").locator(".tag")).to_have_text(["passed", "differs"])
    expect(card(page, 3)).to_contain_text("You are 50 years old.")


def test_a_replay_pauses_flows_on_after_a_reload_and_a_path_is_ignored(page, connect, server):
    city = asks(city=form("City?", city="string"))
    server.on("tools/call", NAME, AGE, done("Order 17"), NAME, city, AGE, done("Order 18"))
    connect(server.url)
    call(page, "echo")
    answer(page, name="Ada")
    answer(page, age="36")
    press(page, "Replay", "link")
    press(page, "Replay")
    expect(page.locator("#gaps")).to_contain_text("Age? → 36")
    page.reload()
    field(page, "city").fill("Paris")
    press(page, "Send")
    expect(card(page, 4)).to_contain_text("Order 18")
    press(card(page, "Replay"), "Compare", "link")
    expect(page.locator("main mark")).to_have_text(["17", "18"])
    press(page, "Ignore /result/content/0/text")
    expect(page.locator("#verdict")).to_contain_text("1 difference")
    press(page, "Stop ignoring")
    expect(page.locator("#verdict")).to_contain_text("2 differences")
