"""The rows of History."""

import re
from dataclasses import replace
from html import unescape

import pytest

from tests.support.pages import words
from tests.support.records import accept, conversation_of, exchange
from tests.support.scripted import asks, done, form

pytestmark = pytest.mark.anyio


async def test_a_row_shows_its_answers_and_the_match(driver, server):
    server.on("tools/call", asks("s", who=form("Who?", name="string")), done("Sent to <b>Øystein</b>"))
    await driver.record({"name": "Ada"})
    found = await driver.user.get("/history", params={"q": "echo ada øy"})
    assert 'answered name: "Ada"' in words(found)
    assert "Sent to &lt;b&gt;<mark>Øy</mark>stein" in found.text


async def test_delete_stays_on_its_page_while_that_has_rows(driver):
    made = [conversation_of(done(), arguments={"n": number}) for number in range(52)]
    await driver.store.recorder.add([(each, each.id) for each in made])
    older = re.search(r'href="([^"]*)">Older', (await driver.user.get("/history")).text)[1]
    page = await driver.user.get(unescape(older))
    for left in (["0"], [str(number) for number in range(51, 1, -1)]):
        action = re.search(r'hx-post="(/conversations/[^"]*/delete)"', page.text)[1]
        before = re.search(r'name="before" value="(\d+)"', page.text)[1]
        page = await driver.user.post(action, data={"q": "", "before": before})
        assert re.findall(r"echo n: (\d+)", words(page)) == left


async def test_a_save_of_name_and_notes_keeps_what_another_tab_saved(driver, server):
    server.on("tools/call", done())
    conversation = await driver.record()
    url = f"/conversations/{conversation.id}"
    drawn = await driver.fields(url)
    for typed in ({"notes": "First"}, {"name": "Renamed"}, {"notes": "Second"}):
        await driver.user.post(f"{url}/describe", data=drawn | typed)
    stored = driver.store.conversations.get(conversation.id)
    assert (stored.name, stored.notes) == ("Renamed", "First\n\nSecond")


async def test_search_looks_at_the_server_that_the_header_shows(driver, server, playground_url):
    server.on("tools/call", done())
    conversation = await driver.record()
    await driver.user.post("/servers/new", data={"url": playground_url, "name": "other"})
    html = (await driver.user.get(f"/conversations/{conversation.id}")).text
    shown = re.search(r'id="searched-server"[^>]* value="([^"]*)"', html)[1]
    found = await driver.user.get("/history", params={"q": "echo", "on": shown})
    assert f"On {driver.saved.name} echo" in words(found)


async def test_rows_and_comparisons_hide_what_an_export_hides(driver):
    question = asks(q=form("Enter your password", value="string"))

    def call(number):
        arguments = {
            "db": {"password": f"planted{number}nested", "cvv": 770 + number},
            "city": f"Oslo{number}",
        }
        made = conversation_of(question, done(), arguments=arguments)
        answer = {
            "name": "echo",
            "arguments": arguments,
            "inputResponses": {"q": accept(value=f"planted{number}typed")},
        }
        last = replace(
            made.rounds[1], frames=exchange("tools/call", answer, done(f"In with planted{number}typed"))
        )
        return replace(made, name=f"try planted{number}typed", rounds=(made.rounds[0], last))

    first, second = call(1), call(2)
    await driver.store.recorder.add([(made, made.id) for made in (first, second)])
    pages = [
        await driver.user.get("/history", params={"q": "with"}),
        await driver.user.get("/compare", params={"a": first.id, "b": second.id}),
    ]
    for page in pages:
        shown = page.text[page.text.index('id="main"') :]
        assert "Oslo1" in words(page) and "[secret:value]" in words(page)
        assert not re.search(r"planted\d|\b77[12]\b", shown)
