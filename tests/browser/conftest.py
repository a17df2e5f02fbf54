import pytest
from playwright.sync_api import expect, sync_playwright

from tests.support.chromium import launch
from tests.support.inspector import MARK_REDRAWS, add_server, inspector_on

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
def page(context, inspector):
    """Signed in, at the form for a new server, where nearly every test begins."""
    opened = context.new_page()
    opened.goto(inspector.sign_in_url.replace("/?", "/servers/new?"))
    return opened


@pytest.fixture
def playground(page, playground_url):
    """The page, connected to the playground."""
    add_server(page, playground_url)
    return page
