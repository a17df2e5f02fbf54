"""Double clicks. Those on Replay and Check are tested beside their routes."""

import asyncio
from threading import Event

import pytest

from inspector.answers.source import state_only_retries
from inspector.protocol.model import Draft
from tests.support.records import tool_call
from tests.support.scripted import asks, done, form, scripted

pytestmark = pytest.mark.anyio


@pytest.fixture
def server():
    with scripted() as started:
        started.on("tools/call", asks("s", ok=form("Sure?")))
        yield started


@pytest.mark.parametrize(
    ("form_at", "action", "more"),
    [
        ("{server}/call?kind=tool&name=echo", "{server}/call?kind=tool&name=echo", {}),
        ("{server}/call?kind=tool&name=echo", "{server}/request", {"method": "tools/call"}),
        ("{round}", "{round}/send", {}),
        ("{round}/edit", "{round}/send", {}),
        ("{round}", "{round}/rerun", {}),
    ],
)
async def test_a_form_is_sent_once_before_while_and_after_it_runs(
    driver, server, user, form_at, action, more
):
    first = (await driver.record()).id
    places = {"server": f"/servers/{driver.saved.id}", "round": f"/conversations/{first}/rounds/{first}"}
    url, fields = action.format(**places), await driver.fields(form_at.format(**places)) | more
    server.on("tools/call", [gate := Event(), done()])
    # Each post then has to wait for the connection, between looking and sending.
    await driver.bench.sessions.drop(driver.saved)
    responses = await asyncio.gather(*(user.post(url, data=fields) for _ in range(3)))
    responses.append(await user.post(url, data=fields))
    gate.set()
    await driver.settled(first)
    responses.append(await user.post(url, data=fields))
    assert [each.status_code for each in responses] == [200] * 5
    assert len(server.received("tools/call")) == 2
    assert sum(each.rounds for each in driver.store.history.page().conversations) == 2


async def test_a_click_that_is_overtaken_by_its_twin_shows_the_twins_round(bench, driver, server):
    draft = Draft(tool_call())
    for _ in range(2):
        assert (await bench.jobs.start(driver.saved, draft, state_only_retries).settle()).id == draft.id
        await driver.settled(draft.id)
    assert len(server.received("tools/call")) == 1
