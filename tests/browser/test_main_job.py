"""The whole job, as a newcomer does it."""

import re
import sys

from playwright.sync_api import expect

from tests.support.inspector import answer, call, card, edit, field, inspector_on, press
from tests.support.processes import running

ADA = "Welcome, Ada! You are 36 years old."
GRACE = "Welcome, Grace! You are 41 years old."


def test_call_branch_restart_export_and_import(context, tmp_path):
    page = context.new_page()
    with inspector_on(tmp_path / "first", cold=True) as first:
        page.goto(first.sign_in_url)
        press(page, "Open the playground")
        call(page, "wizard")
        expect(field(page, "name")).to_be_focused()
        answer(page, name="Ada")
        answer(page, age="36")
        expect(card(page, 3)).to_contain_text(ADA)
        edit(page, 2)
        expect(field(card(page, 2), "name")).to_have_value("Ada")
        answer(page, name="Grace")
        expect(card(page, 2)).to_contain_text("branch 2 of 2")
        waiting_url = page.url
        page.goto("about:blank")

    with inspector_on(tmp_path / "first", port=first.port):
        page.goto(waiting_url)
        answer(page, age="41")
        expect(card(page, 3)).to_contain_text(GRACE)
        press(page, "Export", "link")
        with page.expect_download() as download:
            page.get_by_role("button", name="Download").click()
        assert download.value.suggested_filename.endswith(".mrtr.json")
        download.value.save_as(trace := tmp_path / "wizard.mrtr.json")
        page.goto("about:blank")

    with inspector_on(tmp_path / "empty") as second:
        page.goto(second.sign_in_url)
        page.locator("#import input").set_input_files(trace)
        expect(card(page, 3)).to_contain_text(GRACE)
        press(page.locator("#map"), re.compile(re.escape(ADA)), "link")
        expect(card(page, 3)).to_contain_text(ADA)

        edit(page, 3)
        answer(page, age="37")
        expect(page.get_by_text("Choose the server to send this to.")).to_be_visible()
        page.get_by_label("Send to").select_option("playground")
        press(page, "Send")
        expect(card(page, 3)).to_contain_text("Welcome, Ada! You are 37 years old.")
        page.close()


def test_encrypted_state_branches_and_is_rerun_after_the_server_restarts(page, connect):
    wizard = (sys.executable, "tests/servers/sdk_wizard.py", "--port")
    with running(*wizard, 0) as server:
        connect(server.url)
        call(page, "wizard")
        answer(page, name="Ada")
        expect(card(page, 2)).to_contain_text("sealed by the Python SDK")
        answer(page, age="36")
        expect(card(page, 3)).to_contain_text(ADA)
        edit(page, 2)
        answer(page, name="Grace")

    with running(*wizard, re.search(r":(\d+)/", server.url)[1]):
        answer(page, age="41")
        expect(card(page, 3)).to_contain_text("the server probably restarted")
        press(page, "Re-run from round 1")
        expect(card(page, 3)).to_contain_text(GRACE)
        expect(card(page, 1)).to_contain_text("branch 3 of 3")


def test_an_open_page_carries_on_after_the_inspector_is_killed(context, console, playground_url, tmp_path):
    page = context.new_page()
    with inspector_on(tmp_path, playground_url) as first:
        page.goto(first.sign_in_url)
        call(page, "wizard")
        field(page, "name").fill("Ada")
        first.running.process.kill()
        expect(page.locator("#offline")).to_be_visible()

    with inspector_on(tmp_path, port=first.port):
        expect(page.locator("#offline")).to_be_hidden()
        press(page, "Send")
        expect(page.get_by_text("Hello, Ada. How old are you?", exact=True)).to_be_visible()
        page.close()
    console[:] = [message for message in console if "net::ERR_" not in message]
