from dataclasses import replace

import pytest

from inspector.errors import InputError, NotFoundError
from inspector.protocol.model import Server

pytestmark = pytest.mark.anyio


async def test_save_edit_and_remove(store):
    saved = await store.servers.save(Server("mine", "http://127.0.0.1/mcp", (("A", "b"),), "ca.pem", {}))
    assert store.servers.named("mine") == saved
    await store.servers.save(replace(saved, name="renamed"))
    assert [server.name for server in store.servers.all()] == ["playground", "broken", "renamed"]
    await store.servers.remove(saved.id)
    with pytest.raises(NotFoundError, match=r"Saved: playground, broken\."):
        store.servers.named("renamed")


async def test_names_are_unique(store):
    with pytest.raises(InputError, match="already named"):
        await store.servers.save(Server("playground"))
