"""A newcomer's way through a lesson, and the same loop on a file of one's own."""

import re
import sys

from playwright.sync_api import expect

import inspector as library
from inspector.lessons.copies import lesson_named
from tests.browser.menus import from_more
from tests.browser.test_accessibility import faults
from tests.support import warm
from tests.support.inspector import (
    add_server,
    answer,
    call,
    card,
    field,
    inspector_on,
    press,
    retype,
    settled,
)

# Runs a file as Python would, where only `mcp` and what it requires can be imported.
ONLY_THE_SDK = """
import runpy, sys
from importlib import metadata
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name as plain

needed, wanted = set(), [Requirement("mcp")]
for each in wanted:
    needed.add(plain(each.name))
    required = map(Requirement, metadata.requires(each.name) or ())
    wanted += [r for r in required if plain(r.name) not in needed
               and (not r.marker or any(r.marker.evaluate({"extra": e}) for e in ("", *each.extras)))]
sys.modules["inspector"] = None
for module, owners in metadata.packages_distributions().items():
    if not needed & set(map(plain, owners)) and module not in sys.stdlib_module_names:
        sys.modules[module] = None
sys.argv = sys.argv[1:]
runpy.run_path(sys.argv[0], run_name="__main__")
"""


def save(page):
    page.keyboard.press("Control+s")
    settled(page)


def test_a_lesson_is_opened_run_edited_broken_mended_and_downloaded(page, tmp_path):
    loaded, lesson = [], lesson_named("forgetful-wizard")
    page.on("request", lambda request: loaded.append(request.url))
    with inspector_on(tmp_path / "data") as fresh:
        page.goto(fresh.sign_in_url)
        assert not any("codemirror" in url for url in loaded)
        press(page, "Start the lessons", "link")
        expect(page.locator(".CodeMirror-code .cm-keyword").first).to_have_text("import")
        page.locator("nav").get_by_text(lesson.title).click()
        expect(page.locator(".CodeMirror")).to_contain_text("remember for it")
        press(page, "Run")
        field(page.locator("#rounds"), "name").fill("Ada")
        retype(page, "What is your name?", "Who goes there?")
        with page.expect_response("**/send"):
            save(page)
        expect(card(page, 1)).to_contain_text("Who goes there?")
        expect(field(page.locator("#rounds"), "name")).to_have_value("Ada")
        settled(page)
        press(page, "Send")
        answer(page, age="36")
        expect(page.locator(".returned.bad")).to_contain_text(["KeyError: 'name'"])
        expect(page.locator(".CodeMirror .pin")).to_have_text(["1", "3", "2"])
        press(page, "Check")
        expect(card(page, "Check")).to_contain_text("“name” is sent again")
        page.set_viewport_size({"width": 900, "height": 900})
        assert faults(page) == []

        retype(page, "Welcome,", "Ahoy,")
        retype(page, "if not who:", "if not who")
        save(page)
        expect(page.locator(".returned.bad")).to_contain_text(["SyntaxError"])
        # The cursor is where it was.
        page.keyboard.type(":")
        for old, new in lesson.fix:
            retype(page, old, new)
        save(page)
        expect(card(page, 3).locator("ins")).to_have_text("Ahoy, Ada! You are 36.")
        press(page, "Check")
        expect(page.locator("#progress")).to_have_text("mended")

        with page.expect_download() as download:
            page.get_by_role("link", name="Download").click()
        download.value.save_as(path := tmp_path / download.value.suggested_filename)
        press(page, "Reset")
        expect(card(page, 3)).to_contain_text("KeyError")
        expect(page.locator(".CodeMirror")).to_contain_text("Welcome,")
        page.reload()
        press(page, "Undo reset")
        expect(card(page, 3)).to_contain_text("Ahoy, Ada!")

        retype(page, "Ahoy,", "Not saved,")
        page.keyboard.press("Control+/")
        for _ in range(2):
            with page.expect_download() as download:
                page.get_by_role("link", name="Download").click()
            assert "Not saved," in download.value.path().read_text()
        address, context = page.url, page.context
        page.close()
        with context.new_page() as later:
            later.goto(address)
            expect(later.locator("#editor textarea[name=code]")).to_have_value(re.compile("# .*Not saved,"))

    with library.connect([sys.executable, "-c", ONLY_THE_SDK, str(path)]) as server:
        assert server.call("wizard").accept(name="Bo").accept(age=7).text == "Ahoy, Bo! You are 7."


def test_watch_files_runs_the_open_conversation_again(page, at_server_form, tmp_path):
    code = lesson_named("one-question").code
    (path := tmp_path / "server.py").write_text(code)
    add_server(page, " ".join(warm.python(path)))
    call(page, "greet")
    answer(page, name="Ada")
    from_more(page, "Watch files", "button")
    path.write_text(code.replace("Hello,", "Ahoy,"))
    expect(card(page, 2).locator("ins")).to_have_text("Ahoy, Ada!")

    page.get_by_role("link", name="Traffic").click()
    path.write_text(code.replace("Hello,", "Moin,"))
    expect(page.locator(".frames")).to_be_visible()
    page.go_back()
    expect(card(page, 2).locator("ins")).to_have_text("Moin, Ada!")
    press(page, "Stop watching")
