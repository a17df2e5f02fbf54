"""What is easier to provoke without a browser."""

import asyncio
import re

import pytest

from tests.support.pages import FIRST, ROUND, page_once
from tests.support.scripted import asks, done, form, http, raw_result

pytestmark = pytest.mark.anyio


@pytest.mark.parametrize(
    "reply",
    [
        http("<html>Bad gateway</html>", 502, "text/html"),
        http(b"\xff\xfe"),
        http("[" * 5000),
        http([]),
        raw_result("7"),
        {"resultType": {"odd": 1}},
        {"resultType": "input_required", "inputRequests": [1]},
        {
            "resultType": "input_required",
            "inputRequests": {"a": None, "b": {"method": "roots/list", "params": 1}},
        },
        {"content": [None, 1, {"type": []}, {"type": "image", "data": 5}], "messages": [3], "contents": [{}]},
        lambda request: http(
            {"jsonrpc": "2.0", "id": request.message["id"], "error": {"code": [], "message": {}}}
        ),
    ],
)
async def test_nonsense_from_a_server_is_shown_on_every_view(user, server, call, reply):
    server.on("tools/call", reply)
    assert "Round 1" in (await call()).text
    for view in ("?pane=raw", "?pane=state", "?pane=findings", "/edit"):
        assert "Round 1" in (await user.get(ROUND + view)).text


@pytest.mark.parametrize(
    ("url", "status", "cause"),
    [
        ("/nowhere", 404, "no page at this address"),
        ("/conversations/gone", 404, "No stored conversation"),
        ("/servers/gone", 404, "not saved here"),
        ("/servers/playground/edit", 400, "built in"),
        ("/history?before=x", 400, "before"),
        (f"/conversations/{FIRST}/rounds/gone", 404, "has no round"),
        (f"{ROUND}/frames/9", 404, "no such message"),
        (f"{ROUND}/frames/0/json?place=9.x", 404, "no such part"),
        (f"{ROUND}/edit-state", 400, "does not need input"),
    ],
)
async def test_a_bad_address_names_its_cause(user, server, call, url, status, cause):
    server.on("tools/call", done())
    await call()
    response = await user.get(url)
    assert (response.status_code, cause in response.text) == (status, True)


async def test_posting_a_form_twice_sends_once(user, server, call):
    server.on("tools/call", asks("s", ok=form("Sure?")), done())
    await asyncio.gather(call(), call())
    await call()
    answer = {"do": "send", "draft": "b" * 10}
    await asyncio.gather(user.post(f"{ROUND}/send", data=answer), user.post(f"{ROUND}/send", data=answer))
    assert len(server.received("tools/call")) == 2


async def test_two_tabs_answering_at_once_send_once(user, server, call):
    server.on("tools/call", asks("s", ok=form("Sure?")), done())
    await call()
    tabs = [user.post(f"{ROUND}/send", data={"do": "send", "draft": letter * 10}) for letter in "bc"]
    pages = [response.text for response in await asyncio.gather(*tabs)]
    assert sum("answered meanwhile" in page for page in pages) == 1
    assert len(server.received("tools/call")) == 2


async def test_the_round_limit_offers_continue(user, server, call):
    server.on("tools/call", *[asks("again")] * 4, done("Finished at last"))
    await call()
    page = await page_once(user, ROUND, "Paused at the limit")
    assert len(server.received("tools/call")) == 3
    await user.post(re.search(r'hx-post="([^"]+/send)"', page)[1], data={"do": "continue"})
    await page_once(user, ROUND, "Finished at last")


async def test_history_pages_through_everything(user, server, call):
    server.on("tools/call", done())
    for number in range(51):
        await call(f"{number:010}")
    first = (await user.get("/history")).text
    older = (await user.get(re.search(r'href="([^"]+)">Older', first)[1])).text
    assert (first.count(">Delete<"), older.count(">Delete<"), "Older" in older) == (50, 1, False)


async def test_two_unnamed_servers_on_one_host_get_different_names(bench, user, server):
    for url in (server.origin, server.url):
        await user.post("/servers/new", data={"url": url})
    first, second = bench.store.servers.all()[2:]
    assert second.name == f"{first.name} (2)"


async def test_a_server_form_that_is_posted_twice_adds_one(bench, user, server):
    before, posted = len(bench.store.servers.all()), {"url": server.url, "draft": "b" * 10}
    await asyncio.gather(*(user.post("/servers/new", data=posted) for _ in range(2)))
    await user.post("/servers/new", data=posted)
    assert (len(bench.store.servers.all()), len(server.received("server/discover"))) == (before + 1, 1)
