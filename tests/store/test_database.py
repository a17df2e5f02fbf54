import asyncio
import sqlite3
import stat
import sys
import threading
from contextlib import ExitStack, closing

import pytest

from inspector.errors import StoreError
from inspector.flags import with_flags
from inspector.store import Store
from tests.support.processes import running

WRITER = """
import asyncio, pathlib, sys
from inspector.store import Store
from tests.support.records import conversation_of

async def main():
    with Store(pathlib.Path(sys.argv[1])) as store:
        for _ in range(40):
            conversation = conversation_of({})
            await store.recorder.add([(conversation, conversation.id)])

print("ready", flush=True)
input()
asyncio.run(main())
"""


def test_only_the_user_can_read_the_files(tmp_path):
    with Store(tmp_path / "new"):
        modes = {path.name: stat.S_IMODE(path.stat().st_mode) for path in tmp_path.rglob("*")}
    assert modes == {
        "new": 0o700,
        "inspector.db": 0o600,
        "inspector.db-wal": 0o600,
        "inspector.db-shm": 0o600,
    }


def test_processes_create_and_fill_one_file_at_once(tmp_path):
    with ExitStack() as stack:
        writers = [stack.enter_context(running(sys.executable, "-c", WRITER, tmp_path)) for _ in range(2)]
        for writer in writers:
            print(file=writer.process.stdin, flush=True)
        assert [(writer.process.wait(), writer.stderr()) for writer in writers] == [(0, "")] * 2
    with Store(tmp_path) as store:
        assert len(store.history.page(size=100).conversations) == 80


@pytest.mark.anyio
async def test_a_write_by_another_store_is_noticed(store, tmp_path):
    before = store.database.version()
    with Store(tmp_path) as other:
        await other.settings.set("theme", "dark")
    assert store.database.version() != before
    assert store.settings.get("theme") == "dark"


def run_sql(path, statement):
    with closing(sqlite3.connect(path)) as db:
        db.execute(statement)


@pytest.mark.parametrize(
    ("spoil", "words"),
    [
        (lambda path: path.write_bytes(b"not a database" * 100), "damaged"),
        (lambda path: path.write_bytes(path.read_bytes()[:5000]), "damaged"),
        (lambda path: run_sql(path, "PRAGMA application_id = 7"), "another program"),
        (lambda path: run_sql(path, "PRAGMA user_version = 99"), "format 99, from a newer"),
    ],
)
def test_an_unusable_file_is_named_and_left_alone(tmp_path, spoil, words):
    with Store(tmp_path) as store:
        path = store.database.path
    spoil(path)
    before = path.read_bytes()
    with pytest.raises(StoreError, match=words) as refused:
        Store(tmp_path)
    assert str(path) in str(refused.value)
    assert path.read_bytes() == before


def test_a_file_in_place_of_the_folder(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(StoreError, check=lambda error: "--data-dir" in with_flags(error)):
        Store(tmp_path / "file")


@pytest.mark.anyio
async def test_a_small_write_waits_for_a_lock_in_the_thread_and_keeps_its_order(tmp_path):
    order = []
    with Store(tmp_path) as store, closing(sqlite3.connect(tmp_path / "inspector.db")) as other:
        await store.database.write(lambda _: order.append(threading.current_thread()), small=True)
        assert order.pop() is threading.current_thread()
        other.execute("BEGIN IMMEDIATE")
        first = asyncio.create_task(store.database.write(lambda _: order.append(1), small=True))
        await asyncio.sleep(0)
        assert (order, first.done()) == ([], False)
        other.rollback()
        await store.database.write(lambda _: order.append(2), small=True)
        await first
    assert order == [1, 2]
