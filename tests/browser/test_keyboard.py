"""The page without a mouse."""

from uuid import uuid4

from playwright.sync_api import expect

from tests.support.inspector import answer, call, card, field, inspector_on, press, settled
from tests.support.scripted import asks, done, form


def keys(page, *pressed):
    for key in pressed:
        page.keyboard.press(key)
        settled(page)


def title(page, number):
    return card(page, number).get_by_role("link", name=f"Round {number}", exact=True)


def test_the_wizard_is_done_and_branched_from_the_first_page(context, tmp_path):
    with inspector_on(tmp_path) as inspector, context.new_page() as page:
        page.goto(inspector.sign_in_url)
        expect(page.get_by_role("link", name="Start the lessons")).to_be_focused()
        page.keyboard.press("Tab")
        page.keyboard.press("Tab")
        expect(page.get_by_role("button", name="Open the playground")).to_be_focused()
        keys(page, "Enter")
        expect(page.locator("main")).to_be_focused()
        keys(page, "j", "Enter")
        expect(page.get_by_role("button", name="Call")).to_be_focused()
        expect(page.locator("[data-settling]")).to_have_count(0)
        keys(page, "Enter")
        expect(field(page, "name")).to_be_focused()
        page.keyboard.type("Jake 1/2?\n")
        expect(field(page, "age")).to_be_focused()
        page.keyboard.type("36\n")
        expect(card(page, 3)).to_contain_text("Welcome, Jake 1/2?! You are 36 years old.")
        expect(title(page, 3)).to_be_focused()

        keys(page, "k")
        expect(title(page, 2)).to_be_focused()
        keys(page, "e")
        expect(field(page, "name")).to_be_focused()
        page.keyboard.type(" Jr\n")
        expect(field(page, "age")).to_be_focused()
        keys(page, "Escape", "K")
        expect(card(page, 3)).to_contain_text("Welcome, Jake")
        keys(page, "J")
        expect(card(page, 2)).to_contain_text("Hello, Jake 1/2? Jr.")
        expect(title(page, 2)).to_be_focused()
        keys(page, "f")
        expect(field(page, "age")).to_be_focused()

        keys(page, "Escape", "c")
        expect(page.get_by_role("button", name="Call")).to_be_focused()
        page.keyboard.type("/answer\n")
        expect(page.get_by_role("heading", name="answer", exact=True)).to_be_visible()
        expect(field(page, "question")).to_be_focused()
        keys(page, "Escape", "s", "ArrowDown")
        expect(page.get_by_role("button", name="broken")).to_be_focused()


def test_each_listed_shortcut_does_what_the_list_says(page, connect, server):
    word, tried = uuid4().hex, set()
    server.on("tools/call", asks("s", q=form("Who?", name="string")), done(word), done("Other"), done(word))
    connect(server.url)
    call(page, "echo")
    text, pane, rows = field(page, "name"), page.locator("aside .seg .on"), page.locator("tbody td > a")

    def after(key, found):
        tried.add(key)
        keys(page, key)
        return expect(found)

    after("Escape", title(page, 1)).to_be_focused()
    after("f", text).to_be_focused()
    page.keyboard.type("Ada")
    after("Shift+Enter", text).to_have_value("Ada\n")
    after("Control+Enter", card(page, 2)).to_contain_text(word)
    after("e", text).to_be_focused()
    text.fill("Bo")
    after("Enter", card(page, 2)).to_contain_text("Other")
    after("Shift+K", card(page, 2)).to_contain_text(word)
    after("k", title(page, 1)).to_be_focused()
    for key, name in (("2", "State"), ("3", "Findings"), ("4", "Inside"), ("1", "Wire")):
        after(key, pane).to_contain_text(name)
    after("j", title(page, 2)).to_be_focused()
    expect(card(page, 2)).to_contain_text(word)
    after("Shift+J", card(page, 2)).to_contain_text("Other")
    after("m", page.get_by_role("link", name="Compare")).to_be_focused()
    after("s", page.locator("#server-menu .item").first).to_be_focused()
    keys(page, "Escape")
    after("c", page.locator("#call-form")).to_be_visible()
    press(page, "Call")

    after("/", page.locator("#search")).to_be_focused()
    page.keyboard.type(word)
    expect(page.get_by_text(f"matching “{word}”")).to_be_visible()
    for key, row in (("ArrowDown", 0), ("j", 1), ("k", 0), ("ArrowDown", 1)):
        after(key, rows.nth(row)).to_be_focused()
    keys(page, "/")
    after("Enter", card(page, 1)).to_contain_text(word)

    after("?", page.locator("#shortcuts")).to_be_visible()
    listed = page.locator("#shortcuts kbd").all_inner_texts()
    in_a_lesson = {"Control+S", "Control+/"}  # The lesson's own test presses these.
    assert {key.replace("Ctrl", "Control").replace("Esc", "Escape") for key in listed} - tried == in_a_lesson


def test_a_half_typed_answer_does_not_undo_a_change_of_pane_or_round(page, connect, server):
    server.on("tools/call", *(asks(name, q=form("Who?", **{name: "string"})) for name in ("one", "two")))
    connect(server.url)
    call(page, "echo")
    answer(page, one="Ada")
    field(page, "two").fill("half")
    keys(page, "Escape")
    for key, number in (("2", 2), ("k", 1)):
        with page.expect_response("**/send"):
            page.keyboard.press(key)
        expect(field(page, "two")).to_have_value("half")
        expect(page.locator("aside .seg .on")).to_have_text("State")
        expect(page.locator("aside")).to_have_accessible_name(f"Details of round {number}")
    expect(title(page, 1)).to_be_focused()


def test_the_list_of_shortcuts_opens_and_can_switch_them_off(page, connect, server):
    server.on("tools/call", done())
    connect(server.url)
    call(page, "echo")
    shortcuts, here = page.get_by_role("dialog", name="Keyboard shortcuts"), page.url
    keys(page, "?")
    expect(shortcuts).to_contain_text("Edit & resend")
    keys(page, "e", "Escape")
    expect(shortcuts).to_be_hidden()
    expect(title(page, 1)).to_be_focused()

    press(page, "Keyboard shortcuts")
    shortcuts.get_by_label("Use single-key shortcuts").uncheck()
    press(shortcuts, "Close")
    keys(page, "e", "?")
    expect(shortcuts).to_be_hidden()
    assert page.url == here
