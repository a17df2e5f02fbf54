"""axe-core finds nothing serious on the main pages, and long text does not push them sideways."""

from importlib.resources import files

from playwright.sync_api import expect

from tests.support.inspector import add_server, answer, call, card, edit, pick, press
from tests.support.scripted import asks, done, form

AXE = (files("axe_playwright_python") / "axe.min.js").read_text(encoding="utf-8")
SERIOUS = """async (options) => (await axe.run({ resultTypes: ["violations"], ...options })).violations
    .filter((found) => ["serious", "critical"].includes(found.impact))
    .map((found) => `${found.id}: ${found.nodes[0].html}`)"""
TOO_WIDE = """() => [...document.querySelectorAll("html, header, nav, #work, main, aside, .history")]
    .filter((part) => part.scrollWidth > part.clientWidth + 1).map((part) => `too wide: ${part.tagName}`)"""
LONG = "unbroken_" * 30


def faults(page):
    if not page.evaluate("'axe' in window"):
        page.evaluate(AXE)
    page.emulate_media(color_scheme="light")
    found = page.evaluate(SERIOUS, {}) + page.evaluate(TOO_WIDE)
    page.emulate_media(color_scheme="dark")
    return found + page.evaluate(SERIOUS, {"runOnly": ["color-contrast", "link-in-text-block"]})


def test_the_main_pages(page, inspector, server):
    page.set_viewport_size({"width": 900, "height": 900})
    run = (asks(LONG, who=form(LONG, name="string", agreed="boolean")), done(LONG))
    server.on("tools/call", *run, *run)
    page.goto(inspector.sign_in_url)
    assert faults(page) == []
    add_server(page, server.url)
    assert faults(page) == []
    pick(page, "echo")
    assert faults(page) == []
    call(page, "echo")
    answer(page, name=LONG)
    edit(page, 2)
    assert faults(page) == []
    press(page, "Replay", "link")
    press(page, "Replay")
    expect(card(page, "Replay")).to_contain_text("passed")
    assert faults(page) == []
    press(page, "Check", "link")
    page.get_by_text("Options", exact=True).click()
    assert faults(page) == []
    page.get_by_label("budget").fill("3")
    press(page, "Run the check")
    expect(page.locator("#for-ci")).to_be_visible()
    assert faults(page) == []
    page.goto(f"{inspector.origin}/history")
    assert faults(page) == []
    press(page, "Traffic", "link")
    assert faults(page) == []
    press(page, "Keyboard shortcuts")
    assert faults(page) == []

    page.evaluate("document.querySelector('dialog').append(document.createElement('button'))")
    assert faults(page) == ["button-name: <button></button>"]
