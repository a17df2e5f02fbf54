"""A server that hangs, dies mid-stream or never stops streaming."""

import sys
from itertools import chain, count, repeat
from threading import Event

import httpx
import pytest

from inspector.client import switchboard
from inspector.limits import Limits
from inspector.protocol.model import Server
from inspector.protocol.reading import outcome
from inspector.serve import tap
from inspector.serve.proxy import on_port
from inspector.store import Store
from tests.support.certificates import PLAIN_HTTP
from tests.support.processes import ROOT, has_ended
from tests.support.records import recording
from tests.support.scripted import SSE_HEAD, done, notification, scripted

pytestmark = pytest.mark.anyio

LOG = notification("notifications/message", level="info", data="Working")
STDIO = """
import os, sys, time
sys.path.insert(0, sys.argv.pop())
from raw_stdio import Server, write

def log():
    write(method="notifications/message", params={"level": "info", "data": "Working"})

class Bad(Server):
    def tool_hangs(self):
        log()
        time.sleep(600)

    def tool_dies(self):
        log()
        print('{"jsonrpc": "2.0", "resu', end="", flush=True)
        os._exit(9)

    def tool_streams(self):
        while True:
            log()
            time.sleep(0.001)

print(os.getpid(), file=open(sys.argv.pop(), "w"), flush=True)
Bad().serve()
"""


async def assert_ends(client, name, failure, words):
    if failure == "timeout":
        client.session.limits = Limits(silence_seconds=0.3)
    round = await client.call(name)
    assert (outcome(round).failure, round.live) == (failure, False)
    assert words in outcome(round).problem
    assert failure == "timeout" or any(frame.message == LOG for frame in round.frames)
    assert len(round.frames) < 60
    return round


@pytest.fixture(autouse=True)
def short_rounds(monkeypatch):
    monkeypatch.setattr(switchboard, "ROUND_FRAMES", 50)


@pytest.mark.parametrize(
    ("steps", "failure", "words"),
    [
        ([LOG, Event()], "timeout", "silent"),
        (chain([LOG], repeat(b": keep-alive\n\n")), "timeout", "silent"),
        ([LOG, b'data: {"jsonrpc": "2.0", "resu'], "closed", '{"jsonrpc": "2.0", "resu'),
        ([LOG], "closed", "ended with no response"),
        (repeat(LOG), "limit", "limit of 50 messages"),
    ],
)
async def test_over_http_the_round_ends_and_the_next_call_works(tmp_path, steps, failure, words):
    with scripted() as server:
        server.on("tools/call", steps, done())
        async with recording(tmp_path, server.url) as client:
            await assert_ends(client, "echo", failure, words)
            client.session.limits = Limits()
            assert outcome(await client.call()).status == "complete"


@pytest.mark.parametrize(
    ("name", "failure", "words"),
    [
        ("hangs", "timeout", "silent"),
        ("dies", "closed", "code 9"),
        ("streams", "limit", "limit of 50 messages"),
    ],
)
async def test_over_stdio_the_round_ends_and_no_process_stays(tmp_path, monkeypatch, name, failure, words):
    monkeypatch.setattr("inspector.client.transports.stdio._GRACE_SECONDS", 1.0 if name == "dies" else 0.1)
    command = (sys.executable, "-c", STDIO, "modern", str(tmp_path / "pid"), str(ROOT / "tests/servers"))
    async with recording(tmp_path, command=command) as client:
        round = await assert_ends(client, name, failure, words)
    assert (b'{"jsonrpc": "2.0", "resu' in [frame.body for frame in round.frames]) == (name == "dies")
    assert has_ended(int((tmp_path / "pid").read_text()))


@pytest.mark.parametrize(("limit", "value"), [("ROUND_FRAMES", 50), ("ROUND_BYTES", 5000)])
async def test_the_proxy_passes_an_endless_stream_on_and_stops_recording(tmp_path, monkeypatch, limit, value):
    monkeypatch.setattr(tap, limit, value)
    call = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "echo"}}
    with scripted() as server:
        server.on("tools/call", chain([SSE_HEAD], (LOG | {"n": n} for n in count())))
        async with (
            on_port(Server("mine", server.url), 0, tmp_path, pytest.fail) as url,
            httpx.AsyncClient(**PLAIN_HTTP) as client,
            client.stream("POST", url, json=call) as response,
        ):
            async for line in response.aiter_lines():
                if line.endswith('"n": 500}'):
                    break
            else:
                pytest.fail("the stream was cut off")
    with Store(tmp_path) as store:
        (round,) = store.conversations.get(store.history.page().conversations[0].id).rounds
    numbers = [frame.message["n"] for frame in round.frames[2:-1]]
    assert (outcome(round).failure, numbers) == ("limit", list(range(len(numbers))))
    assert 30 < len(numbers) < 50
