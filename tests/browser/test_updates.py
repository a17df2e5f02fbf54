"""An answer replaces only its card, and the rest of the page follows."""

import re

from playwright.sync_api import expect

from tests.support.inspector import call, card, field, press, settled
from tests.support.scripted import asks, form


def test_an_answer_keeps_the_rest_and_folded_json_loads_when_opened(playground):
    page = playground
    call(page, "wizard")
    header = page.locator("header").element_handle()
    field(page, "name").fill("Ada")
    held, first_id = [], page.url.rpartition("/")[2]
    stream_of_round_2 = re.compile(rf"/events\?.*rounds%2F(?!{first_id})")
    page.route(stream_of_round_2, lambda route: held.append(route), times=1)
    with page.expect_request(stream_of_round_2):
        page.locator("#send").click()
    page.keyboard.type("3")
    place = card(page, 2).bounding_box()
    expect(page.locator("aside")).to_contain_text("Round 1")
    held[0].continue_()
    expect(page.locator("aside")).to_contain_text("Round 2")
    expect(page.locator("#map .node")).to_have_count(2)
    page.keyboard.type("6")
    expect(page.locator("main :focus")).to_have_value("36")
    assert card(page, 2).bounding_box() == place
    assert header.evaluate("header => header.isConnected")

    expect(page.locator("aside")).not_to_contain_text("clientCapabilities")
    page.locator("aside summary", has_text="_meta").first.click()
    expect(page.locator("aside")).to_contain_text("clientCapabilities")
    settled(page)

    page.locator("#server-menu summary").click()
    press(page, "Add a server…", "link")
    expect(page.locator("#server-menu")).not_to_have_attribute("open", "")
    page.go_back()
    expect(card(page, 2)).to_be_visible()


def test_the_map_scrolls_to_a_new_round(page, connect, server):
    server.on("tools/call", asks("1", sure=form("Sure?")))
    page.set_viewport_size({"width": 700, "height": 900})
    connect(server.url)
    call(page, "echo")
    for _ in range(4):
        press(page, "Send")
    frame, node = (page.locator(part).bounding_box() for part in ("#map", "#map [aria-current]"))
    assert page.locator("#map").evaluate("map => map.scrollLeft") > 0
    assert frame["x"] < node["x"] <= frame["x"] + frame["width"] - node["width"] + 1


def test_a_slow_answer_does_not_replace_the_page_of_a_later_click(playground):
    page, held = playground, []
    call(page, "wizard")
    page.route("**/send", lambda route: held.append(route))
    with page.expect_request("**/send"):
        page.locator("#send").click()
    expect(page.locator("form.slow")).to_be_visible()
    page.get_by_role("link", name="History", exact=True).click()
    expect(page.get_by_role("heading", name="History")).to_be_visible()
    # The page listens again once its last action is over.
    with page.expect_request("**/events?*"):
        held[0].continue_()
    expect(page.get_by_role("heading", name="History")).to_be_visible()
