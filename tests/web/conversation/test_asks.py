"""Every kind of ask, answered in the page."""

import re

import pytest

from inspector.limits import Limits
from tests.support.scripted import asks, form
from tests.support.tab import text_of

pytestmark = pytest.mark.anyio


async def send_examples(tab):
    await tab.press("Fill with examples")
    await tab.press("Send")


async def test_three_kinds_of_ask_are_answered_together(playground):
    await playground.call("plan_release")
    assert re.findall(r"<legend><code>(.*?)</code>", playground.card(1)) == ["version", "headline", "roots"]
    await send_examples(playground)
    assert playground.result(2)


async def test_every_field_type_is_accepted_by_the_server(playground):
    await playground.call("all_fields")
    await send_examples(playground)
    assert playground.result(2)


async def test_leave_out_then_decline(playground):
    await playground.pick("close_support_ticket")
    await playground.type("ticketId", "7").press("Call")
    assert playground.control("Close reason")["value"] == "completed"
    await playground.act("Leave out").press("Send")
    assert "left out" in text_of(playground.card(2))
    await playground.act("Decline").press("Send")
    assert "open" in text_of(playground.result(3))


async def test_a_prompt_a_resource_and_a_template(playground):
    for name in ("release_notes", "vault://report"):
        await playground.pick(name)
        if name == "release_notes":
            await playground.press("Fill with examples")
        await playground.press("Call")
        await send_examples(playground)
        assert playground.result(2)
    await playground.pick("greeting://people/{name}")
    await playground.type("name", "Zoë").press("Call")
    assert text_of(playground.part("h1")) == "greeting://people/Zo%C3%AB"
    assert '"uri": "greeting://people/Zo%C3%AB"' in text_of(playground.part("aside"))


@pytest.mark.parametrize("limits", [Limits()], ids=["usual limits"])
async def test_state_only_rounds_fold_into_one_card(playground):
    await playground.call("deferred")
    assert "state only" in text_of(playground.card("Rounds 1–3"))
    assert "complete" in text_of(playground.card(4))
    assert playground.html.count('class="card round ') == 2


async def test_an_answer_to_a_server_that_went_down_is_kept(tab, server):
    server.on("tools/call", asks("s", who=form("Who?", name="string")), [])
    await tab.connect(server.url)
    await tab.call("echo")
    await tab.type("name", "Ada").press("Send")
    assert "The connection broke" in text_of(tab.card(2))
    assert 'name: "Ada"' in text_of(tab.card(2))
