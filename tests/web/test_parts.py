"""A reply and an event carry only the parts that the browser does not hold."""

import re

import pytest

from tests.support.inspector import inspector_on, signed_in
from tests.support.pages import FIRST, ROUND
from tests.support.scripted import asks, done, form


def held_by(page):
    return ".".join(re.findall(r'data-(?:part|held)="(\w+)"', page))


def sent_in(page):
    return set(re.findall(r'data-part="\w+"[^>]* id="([\w-]+)"', page))


@pytest.mark.anyio
async def test_the_reply_to_an_answer_leaves_out_what_stays(user, server, call):
    server.on("tools/call", asks("1", a=form("First?")), asks("2", b=form("Second?")), done("<part 0>"))
    await call()
    before = await user.post(f"{ROUND}/send", data={"do": "send", "draft": "b" * 10})
    reply = await user.post(
        f"/conversations/{FIRST}/rounds/{'b' * 10}/send",
        data={"do": "send", "draft": "c" * 10},
        headers={"HX-Request": "true", "X-Held-Parts": held_by(before.text)},
    )
    assert {f"round-{'c' * 10}", "map-row-22"} <= sent_in(reply.text)
    assert {"header", "entries", f"round-{FIRST}"} <= sent_in(before.text) - sent_in(reply.text)
    assert "First?" not in reply.text.partition("<section")[2]
    assert "&lt;part 0&gt;" in reply.text


def test_an_event_names_and_carries_only_what_changed(tmp_path, server):
    server.on("tools/call", done("Mine"), done("Another's"))
    with inspector_on(tmp_path) as inspector, signed_in(inspector) as user:
        call = f"{user.post('/servers/new', data={'url': server.url}).url.path}/call?kind=tool&name=echo"
        user.post(call, data={"do": "send", "draft": FIRST})
        page = user.get(ROUND)
        user.post(call, data={"do": "send", "draft": "b" * 10})
        query = {"page": ROUND, "stamp": page.headers["X-Stamp"], "held": held_by(page.text)}
        with user.stream("GET", "/events", params=query) as stream:
            names, *lines = [
                line[6:] for line in iter(stream.iter_lines().__next__, "") if line[:5] == "data:"
            ]
        assert names.split() == ["app", "nav", f"recent-{'b' * 10}"]
        assert "Mine" not in "".join(lines)
        for no_page in ("/events?page=/", "//[", ""):
            assert user.get("/events", params={"page": no_page}).status_code == 400
