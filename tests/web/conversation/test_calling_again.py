"""The call's form after a call, and a call that was paused in mid-request."""

from threading import Event

import anyio
import pytest

from tests.support.pages import FIRST, ROUND, page_once
from tests.support.scripted import asks, done

pytestmark = pytest.mark.anyio


async def test_the_form_starts_from_the_last_arguments_until_they_are_cleared(playground):
    await playground.pick("answer")
    await playground.type("question", "Why?").press("Call")
    await playground.pick("answer")
    assert playground.control("question")["value"] == "Why?"
    await playground.press("Clear")
    assert playground.control("question")["value"] == "What are you building?"
    await playground.pick("answer")
    assert playground.control("question")["value"] == "What are you building?"


async def test_a_slow_retry_keeps_the_card_and_can_be_continued(tab, server):
    server.on("tools/call", asks("one"), lambda _: [Event()], done("Finished"))
    user = tab.driver.user
    await user.post(
        f"/servers/{tab.driver.saved.id}/call?kind=tool&name=echo", data={"do": "send", "draft": FIRST}
    )
    running = await page_once(user, f"{ROUND}?follow=1", 'aria-label="Rounds 1–2"')
    assert ">Pause</button>" in running
    await anyio.to_thread.run_sync(server.received, "tools/call", 2)
    await user.post(f"{ROUND}/cancel")
    await tab._open(f"/conversations/{FIRST}")
    await tab.press("Continue")
    assert "Finished" in tab.result(2)
    assert [each.params.get("requestState") for each in server.received("tools/call")] == [None, "one", "one"]
