"""Edits the wizard of a lesson, and saves a picture of the page."""

import os
import sys
import tempfile

from playwright.sync_api import sync_playwright

from tests.support.inspector import answer, inspector_on, press, retype


def edit_the_wizard(page):
    press(page, "Start the lessons", "link")
    page.locator("nav").get_by_text("Several rounds").click()
    page.locator(".CodeMirror").get_by_text("Its state is its memory").wait_for()
    press(page, "Run")
    answer(page, name="Ada")
    answer(page, age="36")
    retype(page, "Welcome,", "Ahoy,")
    page.keyboard.press("Control+s")
    page.locator(".changed").wait_for()
    page.locator(".CodeMirror").evaluate(
        "({ CodeMirror: editor }) => editor.scrollTo(0, editor.heightAtLine(13, 'local'))"
    )
    page.locator(".CodeMirror-linenumber").get_by_text("44").wait_for()


if __name__ == "__main__":
    with (
        tempfile.TemporaryDirectory() as folder,
        inspector_on(folder) as inspector,
        sync_playwright() as driver,
    ):
        browser = driver.chromium.launch(executable_path=os.environ.get("MRTR_CHROMIUM"))
        page = browser.new_page(viewport={"width": 1440, "height": 900})
        page.goto(inspector.sign_in_url)
        edit_the_wizard(page)
        page.screenshot(path=sys.argv[1])
