"""A press does one thing, on the page that it was meant for."""

from playwright.sync_api import expect

from tests.support.inspector import answer, call, card, edit, field, pick, press, settled
from tests.support.scripted import asks, done, form


def test_a_second_enter_or_click_does_not_answer_the_next_form(page, connect, server):
    server.on("tools/call", asks("1", sure=form("Sure?")), asks("2", really=form("Really?")), done("Sent"))
    connect(server.url)
    pick(page, "echo")
    page.clock.install()
    page.clock.pause_at(page.evaluate("Date.now()") / 1000 + 60)
    page.keyboard.press("Enter")
    expect(page.get_by_role("radio", name="Accept")).to_be_focused()
    for again in ("Enter", "Control+Enter", "Enter"):
        page.clock.run_for(300)
        page.keyboard.press(again)
        settled(page)
    assert len(server.received("tools/call")) == 1
    page.clock.run_for(600)
    page.keyboard.press("Enter")
    expect(page.get_by_text("Really?", exact=True)).to_be_visible()
    page.clock.resume()
    page.locator("#send").hover()
    page.mouse.down(click_count=2)
    page.mouse.up(click_count=2)
    settled(page)
    assert len(server.received("tools/call")) == 2
    press(page, "Send")
    expect(card(page, 3)).to_contain_text("Sent")


def test_the_last_click_wins_and_a_plain_error_leaves_the_page(playground, console):
    page, held = playground, []
    page.route("**/call?*", lambda route: held.append(route))
    for name in ("wizard", "answer"):
        with page.expect_request("**/call?*"):
            page.locator("nav a.item:not(.recent)").get_by_text(name, exact=True).click()
    page.unroute("**/call?*")
    expect(page.get_by_role("heading", name="answer", exact=True)).to_be_visible()

    def fail_the_post(route):
        """The page may fetch this address too, to keep itself current."""
        if route.request.method == "POST":
            route.fulfill(status=500, body="Internal Server Error")
        else:
            route.fallback()

    page.route("**/call?*", fail_the_post)
    field(page, "question").fill("Kept?")
    press(page, "Call")
    expect(page.locator("#toast")).to_contain_text("HTTP 500")
    expect(field(page, "question")).to_have_value("Kept?")
    assert "500" in console.pop()


def test_close_discards_an_edit(playground):
    call(playground, "wizard")
    answer(playground, name="Ada")
    edit(playground, 2)
    field(playground, "name").fill("Changed")
    press(playground, "Close", "link")
    edit(playground, 2)
    expect(field(playground, "name")).to_have_value("Ada")


def test_a_picked_image_survives_a_reload(page, connect, server):
    sampling = {"method": "sampling/createMessage", "params": {"messages": [], "maxTokens": 5}}
    server.on("tools/call", asks("s", draw=sampling))
    connect(server.url)
    call(page, "echo")
    page.get_by_label("content: send as").select_option(label="image")
    picture = {"name": "dot.gif", "mimeType": "image/gif", "buffer": b"GIF89a"}
    page.get_by_label("data: read from a file").set_input_files(picture)
    expect(field(page, "mimeType")).to_have_value("image/gif")
    page.reload()
    expect(field(page, "data")).to_have_value("R0lGODlh")


def test_no_form_loses_what_was_typed(page, connect, server):
    server.on("tools/call", asks("issued", who=form("Who?", name="string", city="string")))
    connect(server.url)
    call(page, "echo")
    state, held = page.locator("#state-editor"), []

    field(page, "name").fill("Ada")
    press(page, "State", "link")
    press(page, "Edit this state", "link")
    state.fill("mine")
    for leave in (page.reload, lambda: press(page, "Wire", "link")):
        with page.expect_response("**/send"):
            leave()
        expect(state).to_have_value("mine")
        expect(field(page, "name")).to_have_value("Ada")
        settled(page)

    page.route("**/send", lambda route: held.append(route), times=1)
    with page.expect_request("**/send"):
        page.get_by_label("name: send as").select_option(label="null")
    field(page, "city").press_sequentially("abch")
    page.keyboard.press("ArrowLeft")
    held[0].continue_()
    page.keyboard.type("de")
    expect(field(page, "name")).to_have_count(0)
    page.keyboard.type("fg")
    expect(field(page, "city")).to_have_value("abcdefgh")

    page.locator("#more > summary").click()
    page.get_by_text("Name & notes").click()
    page.get_by_label("Notes").fill("Not saved yet")
    press(page, "State", "link")
    expect(page.get_by_label("Notes")).to_have_value("Not saved yet")
    page.once("dialog", lambda question: question.dismiss())
    with page.expect_event("dialog"):
        page.evaluate("location.reload()")
    expect(page.get_by_label("Notes")).to_have_value("Not saved yet")
