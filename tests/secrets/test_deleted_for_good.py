"""What is deleted leaves no byte in the data folder, even while the inspector runs or after it is killed."""

import asyncio
import shutil
import sqlite3
import tempfile
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from inspector.app.sampling import save_model
from inspector.client.model import Model
from inspector.protocol.model import Server
from inspector.store import Store, database
from tests.support.processes import ROOT
from tests.support.records import recording
from tests.support.scripted import done, scripted

# The search index keeps three letters at a time. These letters occur in nothing else that is stored.
LETTERS = "абвгдежзиклмнопрстуфхцчшщ"
SECRET = "correct-horse-battery"


def on_disk(folder):
    return b"".join(path.read_bytes() for path in folder.rglob("*") if path.is_file())


@pytest.fixture(scope="module")
def server():
    with scripted() as started:
        started.on("tools/call", lambda request: done(str(request.params["arguments"])))
        yield started


@settings(max_examples=8)
@given(st.text(LETTERS, min_size=8, max_size=30), st.integers(0, 12), st.sampled_from([0, 700, 9000]))
def test_a_deleted_conversation_leaves_nothing(server, secret, neighbours, padding):
    def pieces_in(folder):
        data = on_disk(folder)
        return [at for at in range(len(secret) - 2) if secret[at : at + 3].encode() in data]

    async def record_and_delete(folder):
        async with recording(folder, server.url) as client:
            doomed = await client.call(password=secret, padding="x" * padding)
            for number in range(neighbours):
                kept = await client.call(text=f"kept {number} " * 20)
            assert pieces_in(folder)
            await client.store.history.delete(doomed.conversation_id)
            assert pieces_in(folder) == []
            assert len(client.store.history.page("kept").conversations) == neighbours
            assert not neighbours or client.conversation(kept).rounds == (kept,)

    with tempfile.TemporaryDirectory() as folder:
        asyncio.run(record_and_delete(Path(folder)))


@pytest.mark.anyio
@pytest.mark.parametrize("how", ["remove", "change", "forget the model"])
async def test_a_credential_that_is_removed_or_changed_leaves_nothing(store, tmp_path, how):
    if how == "forget the model":
        await save_model(store, Model("http://127.0.0.1:1", "tiny", SECRET))
    else:
        saved = await store.servers.save(Server("mine", "http://127.0.0.1:1", (("X-Key", SECRET),)))
    assert SECRET.encode() in on_disk(tmp_path)
    if how == "remove":
        await store.servers.remove(saved.id)
    elif how == "change":
        await store.servers.save(replace(saved, headers=(("X-Key", "another"),)))
    else:
        await save_model(store, None)
    assert SECRET.encode() not in on_disk(tmp_path)


@pytest.mark.anyio
async def test_the_next_start_finishes_a_deletion_and_removes_the_upgrades_backup(tmp_path, monkeypatch):
    shutil.copy(ROOT / "tests/fixtures/release-0.1.0/inspector.db", tmp_path)
    with closing(sqlite3.connect(tmp_path / "inspector.db")) as db, db:
        db.execute("INSERT INTO servers VALUES ('old', 'old', ?)", (f'{{"url": "http://a/?key={SECRET}"}}',))
    with Store(tmp_path) as store, monkeypatch.context() as killed:
        killed.setattr(database.Database, "_scrub", lambda _: None)
        await store.servers.remove("old")
    assert SECRET.encode() in on_disk(tmp_path)
    with Store(tmp_path):
        assert SECRET.encode() not in on_disk(tmp_path)


@pytest.mark.anyio
async def test_only_a_deletion_removes_the_upgrades_backup_and_no_other_file(tmp_path):
    shutil.copy(ROOT / "tests/fixtures/release-0.1.0/inspector.db", tmp_path)
    with Store(tmp_path) as store:
        (backup,) = tmp_path.glob("inspector.format-*")
        own_copy = Path(shutil.copy(backup, f"{backup}.keep"))
        saved = await store.servers.save(Server("remote", "http://127.0.0.1:1", (("X-Key", SECRET),)))
        more = (*saved.headers, ("X-Tenant", "north"))
        await store.servers.save(replace(saved, url="http://127.0.0.1:2", headers=more))
        local = await store.servers.save(Server("script", command=("python", "a.py")))
        await store.servers.save(replace(local, command=("python3", "a.py")))
        await store.history.discard(store.history.page().conversations[0].id)
        assert backup.exists()
        await store.servers.remove(saved.id)
        assert (backup.exists(), own_copy.exists()) == (False, True)


@pytest.mark.anyio
@pytest.mark.parametrize(
    "settings", [{"url": f"http://a/?key={SECRET}"}, {"command": ("serve", "--api-key", SECRET)}]
)
async def test_a_secret_that_is_taken_out_of_an_address_leaves_nothing(store, tmp_path, settings):
    saved = await store.servers.save(Server("mine", **settings))
    await store.servers.save(replace(saved, url="http://a/", command=()))
    assert SECRET.encode() not in on_disk(tmp_path)
