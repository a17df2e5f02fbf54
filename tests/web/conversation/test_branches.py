"""How the pages name a conversation's branches, and what they offer for each."""

import re
from dataclasses import replace
from html import unescape

import pytest

from inspector.protocol.model import Frame, failure_frame
from inspector.protocol.summary import branch_label, branches_in_order, short_ending
from inspector.protocol.wire.jsontext import dump
from inspector.replay.updating import updated
from inspector.replay.verdicts import Replayed, Verdict
from inspector.web.conversation.branch_map import branch_map
from tests.support.pages import words
from tests.support.records import conversation_of
from tests.support.scripted import asks, done, error, form

pytestmark = pytest.mark.anyio

NAME, AGE = form("Name?", name="string"), form("Age?", age="integer")


@pytest.fixture
async def forked(client, server):
    """Its last round is on the second of three branches, and its state was refused."""
    replies = (asks("1", name=NAME), asks("2", age=AGE), done("Hi"), done("Bye"), error(-32602, "Bad state"))
    server.on("tools/call", *replies)
    first = await client.call()
    second = await client.answer(first, name="Ada")
    await client.answer(second, age=36)
    await client.answer(first, name="Bob")
    return client.conversation(await client.answer(second, age=41))


async def test_every_page_numbers_branches_alike(driver, user, forked):
    stored = await driver.imported(forked)
    page = await driver.page(stored)
    assert page.count("branch 2 of 3") == 2
    assert "age: 41 · branch 1 sent age: 36" in page
    choices = (
        "Branch 1 (complete): echo → “Ada” → 36 Branch 2 (−32602): echo → “Ada” → 41 "
        "Branch 3 (complete): echo → “Bob”"
    )
    for url in (f"/compare?a={stored.id}", f"/export?id={stored.id}"):
        assert choices in words(await user.get(url))
    replay = words(await user.get(f"/conversations/{stored.id}/replay"))
    assert "“Ada” branches 1–2" in replay
    assert replay.index("41 branch 2 (−32602)") < replay.index("“Bob” branch 3")


async def test_verdicts_have_the_originals_numbers(driver, server, forked):
    stored = await driver.imported(forked)
    server.on("tools/call", done("Hi"))
    page = await driver.page(await driver.replay(stored, {"server": driver.saved.id}))
    assert re.findall(r"differs (\d) echo → (\S+)", page) == [("1", "“Ada”"), ("3", "“Bob”")]


async def test_an_update_keeps_the_order_of_branches(forked):
    before, (live,) = branches_in_order(forked), conversation_of(done("New"), name="new").branches()
    live = replace(
        live,
        conversation=replace(
            live.conversation, connections=(replace(live.connection, revision="2025-11-25"),)
        ),
    )
    result = Replayed(Verdict(before[1].leaf.id, status="differs"), before[1], live)
    after = branches_in_order(updated(forked, [result]))
    assert list(map(branch_label, after)) == ["echo → “Ada” → 36", "new", "echo → “Bob”"]


def test_a_crash_is_short_beside_a_label():
    (round,) = conversation_of(done("Hi")).rounds
    crash = failure_frame("closed", "The server process exited with code 3. Its last stderr:\noven log")
    ending = short_ending(replace(round, frames=(round.frames[0], crash)))
    assert ending == "The server process exited with code 3."


async def test_replay_leaves_dead_state_unticked_and_says_why(driver, user, forked):
    stored = await driver.imported(forked)
    url = f"/conversations/{stored.id}/replay"
    fields = await driver.fields(url)
    assert [f"branch-{leaf.id}" in fields for leaf in stored.leaves()] == [True, True, False]
    assert words(await user.get(url)).count("the server refused its unedited state") == 1


async def test_an_imported_address_is_only_a_hint(driver, user, server):
    recorded = conversation_of(asks("1", name=NAME))
    connection = replace(recorded.connections[0], transport="stdio", address="run <b>it</b>")
    stored = await driver.imported(replace(recorded, connections=(connection,)))
    here = f"/conversations/{stored.id}"
    for url in (here, f"{here}/replay", f"/checks/new?of={stored.id}:{stored.rounds[0].id}"):
        html = (await user.get(url)).text
        hint = "Recorded on <code>run &lt;b&gt;it&lt;/b&gt;</code>. "
        link = unescape(re.search(hint + '<a href="([^"]*)">Add a', html)[1])
        assert hint in (await user.get(link)).text
        assert not (await driver.fields(link))["url"].strip()
        saved = await user.post(link, data={"url": server.url}, follow_redirects=False)
        back = url if url.endswith("/replay") else f"{here}/rounds/{stored.rounds[0].id}"
        assert saved.headers["location"] == back
    assert "Recorded on" not in (await user.get("/servers/new?of=gone:gone")).text


@pytest.mark.parametrize(
    ("end", "label"), [((), "waiting for your answer"), ((failure_frame("interrupted", "Gone."),), "Gone.")]
)
def test_the_map_says_waiting_only_while_a_legacy_call_is_open(end, label):
    recorded = conversation_of(done())
    asked = Frame("server", dump({"jsonrpc": "2.0", "id": 7} | NAME).encode())
    round = replace(recorded.rounds[0], frames=(recorded.rounds[0].frames[0], asked, *end))
    assert branch_map(replace(recorded, rounds=(round,)), round, round, {}).nodes[0].leaf_label == label


async def test_traffic_says_what_it_leaves_out(driver, user):
    page = words(await user.get(f"/servers/{driver.saved.id}/traffic"))
    assert "opens sessions of its own, which are not listed here" in page
    assert "every frame" not in page


async def test_a_page_stays_on_an_older_branch(tab, server):
    server.on("tools/call", asks("s", who=form("Who?", name="string")), done("First"), done("Second"))
    await tab.connect(server.url)
    await tab.call("echo")
    await tab.press("Send")
    first = re.search(r'href="([^"]*)">Round 2<', tab.html)[1]
    await tab.edit(2)
    await tab.press("Send")
    await tab._open(first)
    for link, within in (("Round 1", 1), ("State", None), ("Edit & resend", 1), ("Close", 1)):
        await tab.follow(link, within and tab.card(within))
        assert "First" in tab.result(2)
    describe, user = first.partition("/rounds")[0] + "/describe", tab.driver.user
    saved = await user.post(describe, data={"name": "Mine"}, headers={"HX-Current-URL": first})
    assert saved.url.path == first
