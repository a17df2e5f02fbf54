"""The reply to an answer has only the cards that changed, and the event stream brings the whole page."""

import re

import pytest

from tests.support.inspector import inspector_on, signed_in
from tests.support.pages import FIRST, ROUND
from tests.support.scripted import asks, done, form

SECOND = f"/conversations/{FIRST}/rounds/{'b' * 10}"


@pytest.mark.anyio
async def test_an_answer_brings_two_cards_unless_more_must_change(user, server, call):
    async def answered(round_url, draft, shown, **more):
        headers = {"HX-Request": "true", "HX-Current-URL": shown}
        reply = await user.post(
            f"{round_url}/send", data={"do": "send", "draft": draft * 10} | more, headers=headers
        )
        assert reply.headers["HX-Push-Url"].endswith(draft * 10)
        return reply.text

    server.on("tools/call", asks("1", a=form("First?")), asks("2", b=form("Second?")), done("</hx-partial>"))
    await call()
    await answered(ROUND, "b", ROUND)
    cards = await answered(SECOND, "c", SECOND)
    assert re.findall(r'id="round-(\w)', cards) == ["b", "c"]
    assert f'hx-target="#round-{"b" * 10}"' in cards and "&lt;/hx-partial&gt;" in cards
    assert not re.search('<nav|<aside|id="map"', cards)
    assert "<nav" in await answered(SECOND, "d", SECOND, mode="edit"), "A new branch replaces later cards."


def test_an_event_carries_the_page_once_it_has_changed(tmp_path, server):
    server.on("tools/call", done("Mine"), done("Another's"))
    with inspector_on(tmp_path) as inspector, signed_in(inspector) as user:
        call = f"{user.post('/servers/new', data={'url': server.url}).url.path}/call?kind=tool&name=echo"
        user.post(call, data={"do": "send", "draft": FIRST})
        page = user.get(ROUND)
        user.post(call, data={"do": "send", "draft": "b" * 10})
        query = {"page": ROUND, "stamp": page.headers["X-Stamp"]}
        with user.stream("GET", "/events", params=query) as stream:
            event = "".join(iter(stream.iter_lines().__next__, ""))
        assert f"recent-{'b' * 10}" in event and f"recent-{'b' * 10}" not in page.text
        assert "Mine" in event and "<head>" not in event
        for no_page in ("/events?page=/", "//[", ""):
            assert user.get("/events", params={"page": no_page}).status_code == 400
