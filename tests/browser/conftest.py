import pytest
from playwright.sync_api import expect, sync_playwright

from tests.support.chromium import launch
from tests.support.inspector import MARK_REDRAWS, inspector_on, new_name, signed_in

expect.set_options(timeout=15_000)


# Playwright's loop would get in the way of other packages' async tests if it outlived this package.
@pytest.fixture(scope="package")
def browser():
    with sync_playwright() as playwright:
        launched = launch(playwright)
        yield launched
        launched.close()


@pytest.fixture(scope="session")
def inspector(tmp_path_factory):
    with inspector_on(tmp_path_factory.mktemp("inspector")) as shared:
        yield shared


@pytest.fixture
def console():
    """Errors and warnings from the browser. A test that expects some takes them out."""
    messages = []
    yield messages
    assert messages == []


@pytest.fixture
def context(browser, console):
    with browser.new_context(
        viewport={"width": 1440, "height": 900},
        permissions=["clipboard-read", "clipboard-write"],
        reduced_motion="reduce",  # A turning spinner keeps a core busy.
    ) as opened:
        opened.add_init_script(MARK_REDRAWS)
        opened.set_default_timeout(15_000)
        opened.on("console", lambda said: said.type in ("error", "warning") and console.append(said.text))
        opened.on("weberror", lambda thrown: console.append(str(thrown.error)))
        yield opened


@pytest.fixture
def page(context):
    return context.new_page()


@pytest.fixture
def at_server_form(page, inspector):
    page.goto(inspector.signing_in("/servers/new"))


@pytest.fixture
def connect(page, inspector):
    """Saves a server and opens its page, without the cost of drawing the form. Gives the server's name."""

    def to(url):
        name = new_name()
        with signed_in(inspector) as user:
            saved = user.post("/servers/new", data={"url": url, "name": name}, follow_redirects=False)
        assert saved.is_redirect, saved.text
        page.goto(inspector.signing_in(saved.next_request.url.path))
        return name

    return to


@pytest.fixture
def playground(page, connect, playground_url):
    """The page, connected to the playground."""
    connect(playground_url)
    return page
