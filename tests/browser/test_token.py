from playwright.sync_api import expect

from tests.support.scripted import http


def test_another_port_gets_nothing_and_page_urls_work_once_signed_in(page, inspector, server, console):
    page.goto(f"{inspector.origin}/history")
    expect(page.locator("body")).to_contain_text("To sign in, open the URL")
    assert "401" in console.pop()
    page.goto(inspector.sign_in_url)
    assert "token" not in page.url

    seen = []
    server.on("GET", lambda request: seen.append(request) or http("<p>Another port", 200, "text/html"))
    page.goto(server.url)
    assert ("Cookie" in seen[0].headers, page.evaluate("localStorage.length")) == (False, 0)
    console.clear()

    page.goto(f"{inspector.origin}/history?q=word&token=wrong")
    page.reload()
    expect(page.get_by_role("heading", name="History")).to_be_visible()
    assert page.url == f"{inspector.origin}/history?q=word"


def test_a_link_opens_signed_in_in_a_new_tab(page, context, inspector):
    page.goto(inspector.signing_in("/profiles"))
    with context.expect_page() as opened:
        page.get_by_role("link", name="History", exact=True).click(modifiers=["ControlOrMeta"])
    expect(opened.value.get_by_role("heading", name="History")).to_be_visible()
    assert page.url == f"{inspector.origin}/profiles"
