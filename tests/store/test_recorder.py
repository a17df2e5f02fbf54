import gc
import sys
from dataclasses import replace
from threading import Event

import pytest

from inspector.client.runner import Runner
from inspector.protocol.drafts import retry
from inspector.protocol.model import Draft, Frame, Http, RawEdit, StateEdit, failure_frame
from inspector.protocol.reading import outcome
from inspector.protocol.wire.jsontext import ABSENT
from inspector.store import Store
from tests.support.processes import running
from tests.support.records import accept, conversation_of, tool_call
from tests.support.scripted import asks, done, form, scripted

pytestmark = pytest.mark.anyio

CALLER = """
import asyncio, pathlib, sys
from tests.support.records import recording

async def main():
    async with recording(pathlib.Path(sys.argv[1]), sys.argv[2]) as client:
        print("connected", flush=True)
        await client.call()

asyncio.run(main())
"""


async def test_everything_comes_back_as_it_was(store, tmp_path):
    conversation = conversation_of(done())
    frames = (
        Frame("client", b"\xff\0", http=Http("POST", "http://127.0.0.1/", headers=(("A", "é"), ("A", "2")))),
        Frame("server", event=()),
        Frame("server", b"x", event=(("id", "7"),)),
        failure_frame("closed", "Gone."),
    )
    edits = (StateEdit(ABSENT), StateEdit(None), RawEdit("\ud800"))
    round = replace(conversation.rounds[0], frames=frames, edits=edits)
    await store.recorder.add([(replace(conversation, rounds=(round,)), "print")])
    with Store(tmp_path) as reopened:
        stored = reopened.conversations.get(conversation.id)
    assert vars(stored.rounds[0]) == vars(round)
    assert vars(stored.connections[0]) == vars(conversation.connections[0])


async def test_a_round_that_was_just_written_is_not_parsed_again_and_equals_what_is_stored(
    server, client, tmp_path
):
    server.on("tools/call", asks("s", name=form("Name?", name="string")), done())
    runner = Runner(client.store, client.session)
    first = (await runner.run(Draft(tool_call()))).last
    second_id = (await runner.run(retry(first, {"name": accept(name="Ada")}))).last.id
    gc.collect()
    held = client.conversation(first)
    assert held.rounds[0].frames is first.frames and held.rounds[1].id == second_id
    with Store(tmp_path) as reopened:
        stored = reopened.conversations.get(held.id)
    assert list(map(vars, stored.rounds)) == list(map(vars, held.rounds))


async def test_branches_are_counted(store):
    conversation = conversation_of(asks(state="s"), done())
    rounds = (*conversation.rounds, replace(conversation.rounds[1], id="sibling"))
    await store.recorder.add([(replace(conversation, rounds=rounds), "print")])
    (listed,) = store.history.page().conversations
    assert (listed.rounds, listed.branches, listed.status) == (3, 2, "complete")


async def test_an_import_neither_repeats_nor_overwrites(store):
    conversation = conversation_of(done())
    added = await store.recorder.add(
        [(conversation, "a"), (conversation, "a"), (replace(conversation, name="new"), "b")]
    )
    assert added[:2] == [(conversation.id, True), (conversation.id, False)]
    assert [store.conversations.get(each).name for each, _ in added] == ["echo", "echo", "new"]


async def test_an_import_does_not_inherit_a_saved_server_through_its_connection_id(store):
    from_file = conversation_of(done())
    own = replace(from_file, connections=(replace(from_file.connections[0], server_id="saved"),))
    added = await store.recorder.add([(own, "a"), (from_file, "b")])
    stored = [store.conversations.get(each) for each, _ in added]
    assert [each.connection(each.rounds[0]).server_id for each in stored] == ["saved", ""]


async def test_a_round_is_interrupted_only_once_its_process_is_gone(store, tmp_path):
    with scripted() as server:
        server.on("tools/call", [Event()])
        with running(sys.executable, "-c", CALLER, tmp_path, server.url) as caller:
            server.received("tools/call", at_least=1)
            await store.recorder.close_abandoned()
            (listed,) = store.history.page().conversations
            assert store.conversations.get(listed.id).rounds[0].live
            caller.process.kill()
            caller.process.wait()
    await store.recorder.close_abandoned()
    (round,) = store.conversations.get(listed.id).rounds
    assert (round.live, outcome(round).failure) == (False, "interrupted")
    assert (listed.status, store.history.page().conversations[0].status) == ("running", "failed")
