"""How the pages name a conversation's branches, and what they offer for each."""

from dataclasses import replace

import pytest

from inspector.model import Frame, failure_frame
from inspector.web.views.branch_map import branch_map
from inspector.wire.jsontext import dump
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
    assert "41 branch 2 (−32602)" in replay


async def test_replay_leaves_dead_state_unticked_and_says_why(driver, user, forked):
    stored = await driver.imported(forked)
    url = f"/conversations/{stored.id}/replay"
    fields = await driver.fields(url)
    assert [f"branch-{leaf.id}" in fields for leaf in stored.leaves()] == [True, True, False]
    assert words(await user.get(url)).count("the server refused its unedited state") == 1


async def test_an_imported_address_is_only_a_hint(driver, user):
    recorded = conversation_of(asks("1", name=NAME))
    connection = replace(recorded.connections[0], transport="stdio", address="run <b>it</b>")
    stored = await driver.imported(replace(recorded, connections=(connection,)))
    here = f"/conversations/{stored.id}"
    for url in (here, f"{here}/replay", f"/checks/new?of={stored.id}:{stored.rounds[0].id}"):
        html = (await user.get(url)).text
        assert 'Recorded on <code>run &lt;b&gt;it&lt;/b&gt;</code>. <a href="/servers/new">Add a' in html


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
    assert "Check opens sessions of its own, which are not listed here" in page
    assert "every frame" not in page
