"""Explore in the page: consent, the map while it grows, its links and its downloads."""

import re
import threading
from html import unescape

import pytest

from inspector.files.foreign.reading import read_recording
from inspector.protocol.model import Server, new_id
from tests.support.pages import Driver, page_once, words
from tests.support.scripted import asks, done, error, form, scripted

pytestmark = pytest.mark.anyio


@pytest.fixture
def server():
    def handle(request):
        action = request.params.get("inputResponses", {}).get("go", {}).get("action")
        return started.replies[action] if action else asks(go=form("<b>Go?</b>"))

    with scripted(["echo"]) as started:
        started.replies = {"accept": done(), "decline": error(-32603, "Internal error"), "cancel": done("No")}
        started.on("tools/call", handle)
        yield started


@pytest.fixture
async def driver(bench, user, server):
    saved = await bench.store.servers.save(Server("mine", server.url))
    await bench.sessions.get(saved)
    return Driver(bench, user, saved)


async def start(driver, **typed):
    url = f"/servers/{driver.saved.id}/call?kind=tool&name=echo"
    step = await driver.user.post(url, data={"do": "explore", "draft": new_id()})
    action = unescape(re.search(r'id="form-explore"[^>]*hx-post="([^"]*)"', step.text)[1])
    fields = await driver.fields(step.url) | typed
    return fields["draft"], await driver.user.post(action, data=fields)


async def test_bad_settings_are_explained_and_nothing_is_called(driver, server):
    _, page = await start(driver, budget="0", effects="nothing", covered_by="no/such.file")
    for problem in ("a whole number from 1", "lists no tool “nothing”", "no/such.file"):
        assert problem in words(page)
    assert server.received("tools/call") == []


async def test_each_arrow_opens_its_branch_and_the_map_is_exported(driver):
    made, _ = await start(driver, setup="true")
    await driver.idle()
    page = await driver.user.get(f"/explorations/{made}")
    assert "1 error" in words(page) and "<b>Go?" not in page.text
    links = dict(re.findall(r'class="flow-answer([^"]*)" href="([^"]*)"', page.text))
    faulty = next(url for looks, url in links.items() if "flow-faulty" in looks)
    assert "Internal error" in words(await driver.user.get(faulty))
    suite = await driver.user.get(f"/explorations/{made}/suite")
    assert len(read_recording("suite", suite.content)[0].branches()) == 3
    assert "<svg" in (await driver.user.get(f"/conversations/{made}/export?format=svg")).text
    assert f'href="/explorations/{made}"' in (await driver.user.get("/history")).text
    assert driver.store.settings.get(f"setup/{driver.saved.id}") == "true"


async def test_the_map_shows_while_it_runs_and_stays_when_it_is_stopped(driver, server):
    server.replies["decline"] = [threading.Event()]
    made, _ = await start(driver)
    assert "Exploring…" in await page_once(driver.user, f"/explorations/{made}", "flow-step")
    page = await driver.user.post(f"/explorations/{made}/stop")
    assert "stopped before its end" in words(page) and "flow-step" in page.text
