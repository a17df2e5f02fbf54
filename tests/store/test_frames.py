"""Large bodies are stored once, and come back byte for byte."""

import pytest

from inspector.protocol.model import Connection, Conversation, Frame, Round
from inspector.store import Store

pytestmark = pytest.mark.anyio

RESULT = b'"result":{"id":"inner","text":"' + b"x" * 5000 + b'"}'
LAYOUTS = {
    "id first": b'{"jsonrpc":"2.0","id":%d,' + RESULT + b"}",
    "id last": b"{" + RESULT + b',"jsonrpc":"2.0","id": %d}',
    "id as text": b'{"id":"r-%d",' + RESULT + b"}",
}


def conversation(name, bodies):
    rounds = (
        Round(f"r{at}", name, None, "c", (Frame("client", b"{}"), Frame("server", body)))
        for at, body in enumerate(bodies)
    )
    return Conversation(name, name, tuple(rounds), (Connection("c", "s", "stdio", "", "2026-07-28", {}),))


def stored_bytes(store):
    query = "SELECT (SELECT total(length(body)) FROM frames) + (SELECT total(length(body)) FROM bodies)"
    with store.database.reading() as db:
        return db.execute(query).fetchone()[0]


@pytest.mark.parametrize("layout", LAYOUTS)
async def test_replies_that_differ_in_their_id_share_a_body_until_the_last_is_deleted(layout):
    bodies = [LAYOUTS[layout] % number for number in (1, 22, 333)]
    with Store(None) as store:
        await store.recorder.add([(conversation(name, bodies), name) for name in "ab"])
        assert len(RESULT) < stored_bytes(store) < 1.1 * len(RESULT)
        await store.history.delete("a")
        assert [each.frames[1].body for each in store.conversations.get("b").rounds] == bodies
        await store.history.delete("b")
        assert stored_bytes(store) == 0


async def test_bodies_that_are_no_messages_come_back_as_they_were():
    bodies = [b"\xff\x00" * 400, b'"id":1' + b" " * 600, b" " * 600 + b'"id":1', b'"id":' + b"7" * 600]
    with Store(None) as store:
        await store.recorder.add([(conversation("a", bodies), "a")])
        assert [each.frames[1].body for each in store.conversations.get("a").rounds] == bodies
