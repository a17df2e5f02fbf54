"""Rounds that answer a server's own requests."""

import asyncio
import json
from dataclasses import replace

import pytest

from inspector.answers.source import rerun
from inspector.client.runner import Runner, cancel_held
from inspector.errors import InputError
from inspector.protocol.drafts import resend, retry
from inspector.protocol.model import Draft, RawEdit, new_id
from inspector.protocol.reading import outcome, sent
from inspector.protocol.summary import reply_text
from tests.support.processes import raw_stdio
from tests.support.records import accept, recording, tool_call

pytestmark = pytest.mark.anyio


@pytest.fixture
async def client(tmp_path):
    async with recording(tmp_path, command=raw_stdio("legacy")) as client:
        yield client


async def test_requests_that_come_together_are_one_round_with_real_replies(client):
    first = await client.call("pair")
    form, roots = outcome(first).asks
    second = await client.send(retry(first, {form.key: accept(name="Ada"), roots.key: {"roots": []}}))
    assert json.loads(reply_text(second)) == [accept(name="Ada"), {"roots": []}]
    assert [frame.message for frame in second.frames if frame.sender == "client"] == [
        {"jsonrpc": "2.0", "id": 1, "result": accept(name="Ada")},
        {"jsonrpc": "2.0", "id": 2, "result": {"roots": []}},
    ]


async def test_an_answer_that_is_left_out_is_an_error_response(client):
    first = await client.call("pair")
    second = await client.send(retry(first, {outcome(first).asks[1].key: {"roots": []}}))
    assert json.loads(reply_text(second))[0]["code"] == -32603


async def test_a_request_is_answered_once_so_a_branch_runs_from_round_1(client):
    first = await client.call("wizard")
    second = await client.answer(first, name="Ada")
    third = await client.answer(second, age=36)
    with pytest.raises(InputError, match="no longer waits"):
        await client.answer(first, name="Grace")
    conversation = client.conversation(third)
    (key,) = sent(third).responses
    changed = replace(resend(conversation, third), responses={key: accept(age=41)}, id=new_id())
    last = (await Runner(client.store, client.session).run(*rerun(conversation, changed))).last
    assert reply_text(last) == "Welcome, Ada! You are 41 years old."
    assert len(client.conversation(last).children(None)) == 2


async def test_giving_up_cancels_the_call_and_leaves_the_server_waiting_for_nothing(client):
    first = await client.call("wizard")
    await cancel_held(client.session, first.id)
    assert outcome(client.conversation(first).round(first.id)).failure == "cancelled"
    assert json.loads(reply_text(await client.call("heard")))[-3:] == [
        "notifications/cancelled",
        None,
        "tools/call",
    ]


async def started(client, name):
    """The task of a call that has been sent."""
    begun = asyncio.Event()
    task = asyncio.create_task(client.send(Draft(tool_call(name)), lambda *_: begun.set()))
    await begun.wait()
    return task


async def test_a_late_answer_to_a_withdrawn_question_leaves_the_call_running(client):
    first = await client.call("withdraw")
    await client.call("where")
    held = client.session.held[first.id]
    while held.exchange.asks:
        await client.store.database.written()
    with pytest.raises(InputError, match="no longer waits"):
        await client.answer(first, name="Ada")
    assert "notifications/cancelled" not in reply_text(await client.call("heard"))
    await held.settled()
    assert outcome(held.round).status == "complete"


async def test_a_question_passes_on_when_the_call_that_got_it_ends(client):
    older = await started(client, "late")
    await client.call("where")
    assert json.loads(reply_text(await client.answer(await older, name="Ada"))) == accept(name="Ada")


async def test_a_broken_message_does_not_take_another_calls_result(client):
    older = await started(client, "patient")
    broken = asyncio.create_task(client.send(Draft(tool_call(), edits=(RawEdit('{"n":'),))))
    assert reply_text(await older) == '{"n":'
    broken.cancel()
    await asyncio.wait([broken])
