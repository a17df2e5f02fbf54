"""A full disk, a damaged database and a read-only folder, on the page, in commands and in the proxy."""

import asyncio
import os
import random
import resource
import sqlite3
import subprocess
import sys
import tempfile
from contextlib import closing, contextmanager
from pathlib import Path
from threading import Event

import httpx
import pytest

from inspector.errors import StoreError
from inspector.protocol.model import Server
from inspector.protocol.reading import outcome
from inspector.serve import tap
from inspector.serve.proxy import on_port
from inspector.store import Store
from tests.support.certificates import PLAIN_HTTP
from tests.support.records import conversation_of
from tests.support.scripted import asks, done, form

pytestmark = pytest.mark.anyio

FIRST = "a" * 10
CUT_SHORT = "The rest of this round is missing, because the database could not be written."
NOBODY = 65534


@pytest.fixture
async def call(bench, user, server):
    saved = await bench.store.servers.save(Server("mine", server.url))
    await bench.connect(saved)
    url = f"/servers/{saved.id}/call?kind=tool&name=echo"
    return lambda draft=FIRST: user.post(url, data={"do": "send", "draft": draft})


def allow_pages(store, more):
    writer = store.database._writer
    writer.execute(f"PRAGMA max_page_count = {writer.execute('PRAGMA page_count').fetchone()[0] + more}")


@contextmanager
def no_room_at_all():
    """No file of this process can be written to."""
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (0, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


def run_sql(folder, statement):
    with closing(sqlite3.connect(folder / "inspector.db", isolation_level=None)) as db:
        return db.execute(statement).fetchall()


def break_table(folder, table):
    """Overwrites its first page, which opening the file does not read."""
    ((page,),) = run_sql(folder, f"SELECT rootpage FROM sqlite_master WHERE name = '{table}'")
    run_sql(folder, "PRAGMA wal_checkpoint(TRUNCATE)")
    with (folder / "inspector.db").open("r+b") as file:
        file.seek((page - 1) * 4096)
        file.write(b"\xff" * 4096)


def break_header(folder):
    run_sql(folder, "PRAGMA wal_checkpoint(TRUNCATE)")
    with (folder / "inspector.db").open("r+b") as file:
        file.write(b"\0" * 100)


def filled(folder):
    conversation = conversation_of(asks("s", name=form("Name?", name="string")), done())
    with Store(folder) as store:
        asyncio.run(store.recorder.add([(conversation, "print")]))
    return conversation.id


LATE_DAMAGE = {
    "a page": lambda folder: break_table(folder, "frames"),
    "JSON": lambda folder: run_sql(folder, "UPDATE frames SET facts = substr(facts, 2)"),
    "a member": lambda folder: run_sql(folder, "UPDATE connections SET facts = '{}'"),
    "text": lambda folder: run_sql(folder, "UPDATE rounds SET edits = CAST(x'ff' AS TEXT)"),
}
DAMAGE = {name: (spoil, "It is damaged") for name, spoil in LATE_DAMAGE.items()} | {
    "the header": (break_header, "It is damaged"),
    "newer": (lambda folder: run_sql(folder, "PRAGMA user_version = 99"), "format 99, from a newer"),
}


@pytest.mark.parametrize("kind", DAMAGE)
def test_commands_name_the_damage_and_leave_the_file_alone(mrtr, isolated_data_dir, kind):
    (spoil, words), path = DAMAGE[kind], isolated_data_dir / "inspector.db"
    stored = filled(isolated_data_dir)
    spoil(isolated_data_dir)
    before = path.read_bytes()
    for command in ("show", "export", "lint"):
        said = " ".join(mrtr(command, stored, code=2).stderr.split())
        assert words in said
        assert "inspector.db" in said
    assert path.read_bytes() == before


@pytest.mark.parametrize("kind", LATE_DAMAGE)
async def test_the_page_names_damage_that_shows_late(user, tmp_path, kind):
    stored = await asyncio.to_thread(filled, tmp_path)
    LATE_DAMAGE[kind](tmp_path)
    for headers in ({}, {"HX-Request": "true"}):
        response = await user.get(f"/conversations/{stored}", headers=headers)
        assert (response.status_code, "It is damaged" in response.text) == (507, True)


async def test_nothing_is_written_once_damage_has_shown(tmp_path):
    stored = await asyncio.to_thread(filled, tmp_path)
    break_table(tmp_path, "frames")
    before = (tmp_path / "inspector.db").read_bytes()
    with Store(tmp_path) as store:
        with pytest.raises(StoreError, match="damaged"):
            store.conversations.get(stored)
        with pytest.raises(StoreError, match="damaged"):
            await store.settings.set("step", "on")
    assert (tmp_path / "inspector.db").read_bytes() == before


def test_seeded_damage_anywhere_is_named_or_harmless(tmp_path):
    stored, path, chance = filled(tmp_path), tmp_path / "inspector.db", random.Random(8)
    sound, named = path.read_bytes(), 0
    places = [place for place, byte in enumerate(sound) if byte]
    for _ in range(150):
        spoiled = bytearray(sound)
        spoiled[chance.choice(places)] ^= 1 << chance.randrange(8)
        path.write_bytes(spoiled)
        try:
            with Store(tmp_path) as store:
                store.servers.all(), store.history.page("echo"), store.conversations.find(stored)
        except StoreError:
            named += 1
    assert named > 20


async def test_a_file_that_a_newer_inspector_upgrades_meanwhile_is_not_written(call, server, tmp_path):
    run_sql(tmp_path, "PRAGMA user_version = 99")
    assert "format 99, from a newer" in (await call()).text
    assert (server.received("tools/call"), run_sql(tmp_path, "SELECT * FROM rounds")) == ([], [])


def test_a_read_only_folder(mrtr):
    with tempfile.TemporaryDirectory() as name:
        filled(folder := Path(name))
        mrtr("show", "nothing", "--data-dir", folder, code=2)
        mrtr("history", "--data-dir", folder)
        before, me = (folder / "inspector.db").read_bytes(), os.geteuid()
        (folder / "inspector.db").chmod(0o444)
        folder.chmod(0o555)
        # Permissions do not bind root.
        os.seteuid(me or NOBODY)
        try:
            said = mrtr("history", "--data-dir", folder, code=2).stderr
        finally:
            os.seteuid(me)
        assert "allowed to write to it and to its folder" in " ".join(said.split())
        assert [each.read_bytes() for each in folder.iterdir()] == [before]


async def test_a_request_that_cannot_be_recorded_is_not_sent(call, server):
    server.on("tools/call", done("Room again"))
    with no_room_at_all():
        response = await call()
    assert response.status_code == 507
    assert "The request was not sent" in response.text
    assert "The disk is full" in response.text
    assert server.received("tools/call") == []
    assert "Room again" in (await call()).text


async def test_a_reply_that_does_not_fit_ends_its_round_and_says_so(bench, user, call, server):
    server.on("tools/call", done("x" * 500_000))
    allow_pages(bench.store, 10)
    await call()
    await asyncio.gather(*(job.task for job in bench.jobs._running.values()), return_exceptions=True)
    page = (await user.get(f"/conversations/{FIRST}")).text
    for words in ("what came back was not recorded", "Free some disk space", CUT_SHORT):
        assert words in page
    assert bench.store.history.page().conversations[0].status == "failed"


async def test_with_no_room_for_a_note_the_round_is_ended_later(bench, user, call, server):
    server.on("tools/call", [gate := Event(), done()])
    await call()
    with no_room_at_all():
        gate.set()
        await asyncio.wait([bench.jobs.at(FIRST).task])
        await bench.store.recorder.close_abandoned()
    assert "what came back was not recorded" in (await user.get(f"/conversations/{FIRST}")).text
    await bench.store.recorder.close_abandoned()
    (round,) = bench.store.conversations.get(FIRST).rounds
    assert (round.live, round.frames[-1].text) == (False, CUT_SHORT)


def test_a_command_on_a_full_disk(server, isolated_data_dir):
    earlier = filled(isolated_data_dir)
    server.on("tools/call", done("x" * 2_000_000))
    limited = (
        "import resource as r; r.setrlimit(r.RLIMIT_FSIZE, (10**6,) * 2); import inspector.cli as c; c.main()"
    )
    command = (sys.executable, "-c", limited, "call", "echo", "-t", server.url)
    ran = subprocess.run(command, capture_output=True, text=True)
    said = " ".join(ran.stderr.split())
    assert (ran.returncode, ran.stdout, "Traceback" in said) == (2, "", False)
    assert "The request was sent, but what came back was not recorded." in said
    assert "The disk is full" in said
    assert run_sql(isolated_data_dir, "PRAGMA integrity_check") == [("ok",)]
    with Store(isolated_data_dir) as store:
        assert outcome(store.conversations.get(earlier).rounds[-1]).status == "complete"


async def test_the_proxy_passes_on_what_it_cannot_record(server, tmp_path, monkeypatch):
    """Round 2 does not fit. Round 3 does, and must not be stored without its parent."""
    opened, complaints = [], []
    monkeypatch.setattr(tap, "Store", lambda folder: opened.append(Store(folder)) or opened[0])
    question = form("Name?", name="string")
    replies = [asks("one", name=question), asks("two", name=question), done()]
    server.on("tools/call", *replies)
    retries = [
        {"requestState": state, "inputResponses": {"name": {"action": "accept", "content": {"name": name}}}}
        for state, name in (("one", "x" * 500_000), ("two", "Ada"))
    ]
    async with (
        on_port(Server("mine", server.url), 0, tmp_path, complaints.append) as url,
        httpx.AsyncClient(**PLAIN_HTTP) as client,
    ):
        allow_pages(opened[0], 10)
        for number, (more, reply) in enumerate(zip([{}, *retries], replies, strict=True)):
            message = {
                "jsonrpc": "2.0",
                "id": number,
                "method": "tools/call",
                "params": {"name": "echo"} | more,
            }
            assert (await client.post(url, json=message)).json()["result"] == reply
    assert "Some traffic is not recorded" in complaints[0]
    assert "Free some disk space" in complaints[0]
    assert run_sql(tmp_path, "SELECT parent_id, owner FROM rounds") == [(None, None)]
