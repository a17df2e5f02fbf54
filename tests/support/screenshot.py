"""Makes four branches of the playground's wizard and saves a picture of the page."""

import os
import sys
import tempfile

from playwright.sync_api import sync_playwright

from tests.support.inspector import answer, call, edit, field, inspector_on, press, settled


def branch_the_wizard(page):
    press(page, "Open the playground")
    call(page, "deferred")
    page.locator(".result").wait_for()
    call(page, "wizard")
    answer(page, name="Ada")
    answer(page, age="36")
    edit(page, 3)
    page.get_by_role("radio", name="Decline").check()
    press(page, "Send")
    edit(page, 2)
    page.get_by_role("radio", name="Text").check()
    settled(page)
    page.get_by_label("requestState").fill("step-9")
    press(page, "Send")
    edit(page, 2)
    page.get_by_role("radio", name="As issued").check()
    settled(page)
    answer(page, name="Grace")
    field(page, "age").fill("41")


if __name__ == "__main__":
    with (
        tempfile.TemporaryDirectory() as folder,
        inspector_on(folder) as inspector,
        sync_playwright() as driver,
    ):
        browser = driver.chromium.launch(executable_path=os.environ.get("MRTR_CHROMIUM"))
        page = browser.new_page(viewport={"width": 1440, "height": 900})
        page.goto(inspector.sign_in_url)
        branch_the_wizard(page)
        page.screenshot(path=sys.argv[1])
