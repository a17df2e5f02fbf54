"""A server's own requests look like any other round."""

import pytest
from playwright.sync_api import expect

from tests.support.inspector import answer, call, card, edit, field, inspector_on, press
from tests.support.processes import raw_stdio


@pytest.fixture
def page(context, tmp_path):
    with inspector_on(tmp_path, "--", *raw_stdio("legacy")) as inspector:
        opened = context.new_page()
        opened.goto(inspector.sign_in_url)
        yield opened
        opened.close()


def test_legacy_rounds_survive_a_reload_and_a_branch_says_that_it_runs_again(page):
    expect(page.locator("header")).to_contain_text("2025-11-25 · stdio · legacy, stateful")
    expect(page.locator("header")).to_contain_text("server/discover got the error -32601")
    call(page, "wizard")
    page.reload()
    answer(page, name="Ada")
    answer(page, age="36")
    expect(card(page, 3)).to_contain_text("Welcome, Ada! You are 36 years old.")
    edit(page, 3)
    expect(card(page, 3)).to_contain_text("The tool will run again.")
    field(card(page, 3), "age").fill("41")
    press(page, "Re-run and send")
    expect(card(page, 3)).to_contain_text("Welcome, Ada! You are 41 years old.")
    expect(card(page, 1)).to_contain_text("branch 2 of 2")

    call(page, "wizard")
    field(page, "name").fill("Edsger")
    press(page, "Restart")
    expect(page.get_by_role("button", name="Re-run and send")).to_be_visible()
    expect(field(page, "name")).to_have_value("Edsger")
    press(page, "Re-run and send")
    expect(card(page, 2)).to_contain_text('name: "Edsger"')
    press(page, "Cancel the call")

    call(page, "crash")
    expect(card(page, 1)).to_contain_text("exited with code 7")
    call(page, "pair")
    expect(card(page, 1).locator("fieldset:visible legend")).to_have_count(2)
    field(card(page, 1), "name").first.fill("Grace")
    press(page, "Send")
    expect(card(page, 2).locator(".result")).to_contain_text('"name": "Grace"')
    expect(card(page, 2).locator(".result")).to_contain_text('"roots"')
