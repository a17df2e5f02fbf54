"""Real processes on one store: killed at random moments, and all writing at once."""

import json
import random
import sqlite3
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from itertools import count, pairwise
from threading import Event

import httpx
import pytest

from inspector.protocol.reading import outcome
from inspector.store import Store
from tests.support import warm
from tests.support.certificates import PLAIN_HTTP
from tests.support.commands import MRTR
from tests.support.inspector import inspector_on, signed_in
from tests.support.processes import running, start
from tests.support.scripted import asks, done, form, scripted

WRITERS = "SELECT name FROM rounds JOIN conversations ON conversations.seq = conversation ORDER BY rounds.seq"


def next_question(request):
    return asks(str(int(request.params.get("requestState", 0)) + 1), name=form("Name?", name="string"))


def assert_sound(folder):
    with closing(sqlite3.connect(folder / "inspector.db")) as db:
        assert db.execute("PRAGMA integrity_check").fetchall() == [("ok",)]


@pytest.mark.parametrize("seed", range(3))
def test_sigkill_loses_no_round_that_was_shown(mrtr, isolated_data_dir, seed):
    chance = random.Random(seed)
    with scripted() as server:
        server.on("tools/call", lambda request: [request.progress(1), next_question(request)])
        command = (*MRTR, "call", "echo", "--auto", "--max-rounds", "100000", "-t", server.url)
        with start(command, stderr=subprocess.PIPE, text=True) as caller:
            try:
                server.received("tools/call", at_least=chance.randint(3, 20))
                time.sleep(chance.uniform(0, 0.02))
            finally:
                caller.kill()
            shown = sum(line.startswith("Round ") for line in caller.stderr)
        sent = len(server.received("tools/call"))

    (listed,) = json.loads(mrtr("history", "--json").stdout)["conversations"]
    with Store(isolated_data_dir) as store:
        *earlier, last = rounds = store.conversations.get(listed["id"]).rounds
    finished = rounds if outcome(last).waiting else earlier
    assert [outcome(each).state for each in finished] == [str(n + 1) for n in range(len(finished))]
    assert len(finished) >= shown >= 2
    assert len(rounds) >= sent
    assert not last.live
    assert outcome(last).waiting or outcome(last).failure == "interrupted"
    assert_sound(isolated_data_dir)


def test_page_proxy_and_command_write_at_once_and_then_the_page_is_killed(mrtr, isolated_data_dir):
    others_write, command_ended = Event(), Event()

    def reply(request):
        if request.params["name"] != "from-command":
            return done("Finished")
        others_write.set()
        return done("Finished") if request.params.get("requestState") == "60" else next_question(request)

    def repeat(send):
        assert others_write.wait(60)
        for number in count(1):
            assert send(number).status_code == 200
            if command_ended.is_set() and number >= 5:
                break
        return number

    with (
        scripted(tools=["from-page", "from-command"]) as server,
        inspector_on(isolated_data_dir, server.url) as page,
        running(*MRTR, "proxy", "-t", server.url) as proxy,
        signed_in(page) as user,
        httpx.Client(**PLAIN_HTTP, timeout=60) as client,
        Store(isolated_data_dir) as store,
        ThreadPoolExecutor() as pool,
    ):
        server.on("tools/call", reply)
        url = f"/servers/{store.settings.get('server')}/call?kind=tool&name=from-page"
        user.get(url)
        call = {"jsonrpc": "2.0", "method": "tools/call", "params": {"name": "from-proxy"}}
        by_page = pool.submit(repeat, lambda n: user.post(url, data={"do": "send", "draft": f"{n:010}"}))
        by_proxy = pool.submit(repeat, lambda n: client.post(proxy.url, json=call | {"id": n}))
        ran = subprocess.run(
            warm.mrtr("call", "from-command", "--auto", "-t", server.url), capture_output=True
        )
        others_write.set()
        command_ended.set()
        assert ran.returncode == 0, ran.stderr
        expected = (
            [("from-command", 61)]
            + [("from-page", 1)] * by_page.result()
            + [("from-proxy", 1)] * by_proxy.result()
        )

        deadline = time.monotonic() + 60
        while True:
            listed = store.history.page(size=100_000).conversations
            complete = sorted((each.name, each.rounds) for each in listed if each.status == "complete")
            if complete == expected or time.monotonic() > deadline:
                break
            time.sleep(0.02)
        assert (complete, len(listed), proxy.stderr()) == (expected, len(expected), "")
        with store.database.reading() as db:
            writers = [name for (name,) in db.execute(WRITERS)]
        assert sum(one != other for one, other in pairwise(writers)) > 5, "they did not overlap"

        server.on("tools/call", [Event()])
        user.post(url, data={"do": "send", "draft": "f" * 10})
        page.running.process.kill()
        page.running.process.wait()

    newest, *rest = json.loads(mrtr("history", "--json").stdout)["conversations"]
    assert [each["status"] for each in rest] == ["complete"] * len(expected)
    with Store(isolated_data_dir) as store:
        assert outcome(store.conversations.get(newest["id"]).rounds[0]).failure == "interrupted"
    assert_sound(isolated_data_dir)
