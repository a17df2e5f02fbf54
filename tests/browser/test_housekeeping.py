"""Servers, history and files."""

from uuid import uuid4

from playwright.sync_api import expect

from tests.support.inspector import add_server, answer, call, card, press, signed_in
from tests.support.scripted import done, http


def test_a_failed_connection_is_explained_then_mended_and_removed(page, at_server_form, server):
    server.on("/wrong", http("<h1>No such page</h1>", 404, "text/html"))
    name = add_server(page, f"{server.origin}/wrong", Headers="Authorization: Bearer open-sesame")
    for text in (f"{server.origin}/wrong", "HTTP 404", "<h1>No such page</h1>", "usually end in /mcp"):
        expect(page.locator("#failure")).to_contain_text(text)

    press(page, "Edit", "link")
    assert "open-sesame" not in page.content()
    page.locator("#server-url").fill("localhost")
    press(page, "Save and connect")
    expect(page.locator("#server-url")).to_have_attribute("aria-invalid", "true")
    page.locator("#server-url").fill(server.url)
    press(page, "Save and connect")
    expect(page.locator("nav")).to_contain_text("echo")
    assert server.received("tools/list")[0].headers["Authorization"] == "Bearer open-sesame"

    page.on("dialog", lambda dialog: dialog.accept())
    press(page, "Remove")
    expect(page.locator("#server-menu")).not_to_contain_text(name)


def test_rename_search_and_delete(playground):
    word = uuid4().hex
    call(playground, "wizard")
    answer(playground, name=f"Ada{word}")
    for key in ("Escape", "m", "ArrowUp", "ArrowUp", "Enter"):
        playground.keyboard.press(key)
    playground.get_by_label("Conversation name").fill("Sign-up flow")
    playground.get_by_label("Notes").fill("Asks twice")
    playground.keyboard.press("ArrowUp")
    expect(playground.get_by_label("Notes")).to_be_focused()
    press(playground, "Save")
    expect(playground.locator("h1")).to_have_text("Sign-up flow")

    playground.locator("h1").click()
    playground.keyboard.press("/")
    playground.keyboard.type(word)
    expect(playground.get_by_text(f"matching “{word}”")).to_be_visible()
    expect(playground.locator("tbody tr")).to_have_count(1)
    expect(playground.locator("tbody")).to_contain_text("Asks twice")
    playground.on("dialog", lambda dialog: dialog.accept())
    press(playground, "Delete")
    expect(playground.get_by_text("No conversation matches.")).to_be_visible()


def test_a_dropped_file_is_imported_and_a_bad_one_is_named(page, connect, server, console, inspector):
    server.on("tools/call", done("Kept in a file"))
    connect(server.url)
    call(page, "echo")
    with signed_in(inspector) as user:
        trace = user.get(page.url.partition("/rounds")[0] + "/export").text
    press(page, "History", "link")

    def drop(name, text):
        script = "([n, text]) => { const d = new DataTransfer(); d.items.add(new File([text], n)); return d }"
        page.dispatch_event("main", "drop", {"dataTransfer": page.evaluate_handle(script, [name, text])})

    drop("cut.mrtr.json", trace[:200])
    expect(page.locator("#toast")).to_contain_text("cut.mrtr.json")
    expect(page.locator("h1")).to_have_text("History")
    console[:] = [message for message in console if "400" not in message]
    drop("whole.mrtr.json", trace)
    expect(card(page, 1)).to_contain_text("Kept in a file")
