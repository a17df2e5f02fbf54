"""What only a real process shows: signals, a terminal, and what gets imported."""

import json
import os
import shlex
import signal
import subprocess
import sys
from threading import Event

import httpx
import psutil
import pytest

from inspector.store import Store
from tests.support.certificates import PLAIN_HTTP
from tests.support.commands import MRTR, on_a_terminal, started
from tests.support.processes import ROOT, has_ended, raw_stdio, running
from tests.support.scripted import notification, scripted

TRACE = ROOT / "tests/fixtures/format-1/everything.mrtr.json"


def test_a_terminal_is_asked_for_what_the_flags_leave_open(playground_url):
    with on_a_terminal("call", "wizard", "-t", playground_url, "--set", "name=Ada") as (process, reply):
        reply("[accept]: ", "\n")
        reply("  age", "old\n")
        reply("takes a whole number", "36\n")
        assert process.stdout.read() == "Welcome, Ada! You are 36 years old.\n"
        assert process.wait() == 0


def test_ctrl_c_at_a_prompt_leaves_the_round_waiting(mrtr, playground_url):
    with on_a_terminal("call", "wizard", "-t", playground_url) as (process, reply):
        reply("[accept]: ", "")
        process.send_signal(signal.SIGINT)
        assert process.wait() == 130
    assert json.loads(mrtr("history", "--json").stdout)["conversations"][0]["status"] == "input_required"


def test_progress_is_live_and_ctrl_c_cancels_the_round(mrtr):
    with scripted() as server:
        server.on("tools/call", [notification("notifications/progress", progress=1, total=2), Event()])
        with started("call", "echo", "-t", server.url, stderr=subprocess.PIPE) as process:
            assert "native MRTR" in process.stderr.readline()
            assert "progress 1/2" in process.stderr.readline()
            process.send_signal(signal.SIGINT)
            assert "Traceback" not in process.stderr.read()
            assert process.wait() == 130
    assert "cancelled" in mrtr("history").stdout


def test_a_bare_url_serves_the_page_without_the_other_commands(playground_url, tmp_path):
    flags = ("--data-dir", tmp_path, playground_url, "--port", "0", "--no-browser")
    with running(*MRTR, *flags, env={"PYTHONVERBOSE": "1"}, cold=True) as page:
        assert httpx.get(page.url, follow_redirects=True, **PLAIN_HTTP).status_code == 200
        imports = page.stderr()
    assert "import 'inspector.cli.ui'" in imports
    assert not [name for name in ("mcp", "inspector.cli.call") if f"import '{name}'" in imports]
    with Store(tmp_path) as store:
        assert playground_url in [server.url for server in store.servers.all()]


def test_the_playground_command(mrtr):
    with running(*MRTR, "playground") as playground:
        assert "wizard" in mrtr("list", "-t", playground.url).stdout
        playground.process.send_signal(signal.SIGHUP)
        assert playground.process.wait() == 0


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_stopped_call_leaves_no_server_behind(number):
    with started("call", "hang", "--", *raw_stdio(), stderr=subprocess.PIPE) as process:
        assert any("hanging" in line for line in process.stderr)
        (server,) = psutil.Process(process.pid).children()
        process.send_signal(number)
        assert "Traceback" not in process.stderr.read()
        assert process.wait() == 130
    assert has_ended(server.pid)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGHUP])
def test_a_stopped_page_leaves_no_server_behind(number):
    deaf_to_eof = ("sh", "-c", f"{shlex.join(raw_stdio())}; sleep 600")
    with (
        running(*MRTR, "--port", "0", "--no-browser", "--", *deaf_to_eof) as page,
        httpx.Client(follow_redirects=True, **PLAIN_HTTP) as browser,
    ):
        while "native MRTR" not in browser.get(page.url).text:
            pass
        tree = psutil.Process(page.process.pid).children(recursive=True)
        page.process.send_signal(number)
        assert page.process.wait() == 0
        assert page.stderr() == ""
    assert len(tree) == 2
    assert all(has_ended(each.pid) for each in tree)


def test_a_check_that_is_stopped_while_it_connects_prints_its_json(tmp_path):
    os.mkfifo(pipe := tmp_path / "never")
    # Opening a pipe waits until the other end is opened too.
    with started("check", "t", "--json", "--", "cat", str(pipe)) as process, pipe.open("w"):
        process.send_signal(signal.SIGTERM)
        assert "stopped" in json.loads(process.stdout.read())["error"]["message"]
        assert process.wait() == 130


def test_a_command_without_a_server_is_stopped_alike(tmp_path):
    os.mkfifo(pipe := tmp_path / "t.mrtr.json")
    with started("lint", str(pipe)) as process, pipe.open("w"):
        process.send_signal(signal.SIGTERM)
        assert process.wait() == 130


def test_a_signal_is_the_normal_end_of_the_playground_on_stdio():
    with started("playground", "--stdio", stdin=subprocess.PIPE) as process:
        print('{"jsonrpc":"2.0","id":1,"method":"ping"}', file=process.stdin, flush=True)
        assert json.loads(process.stdout.readline())["id"] == 1
        process.send_signal(signal.SIGHUP)
        assert process.wait() == 0


def signal_past_the_main_thread(process, number):
    """Python notes the signal, but the main thread sleeps on, as when one comes just before it blocks."""
    running = psutil.Process(process.pid)
    while running.status() != psutil.STATUS_SLEEPING:
        pass
    # Linux hands a signal to the thread whose id it was sent to.
    other = next(each.id for each in running.threads() if each.id != process.pid)
    os.kill(other if sys.platform == "linux" else process.pid, number)


@pytest.mark.parametrize("command", [("playground",), ("mock", TRACE)], ids=lambda command: command[0])
def test_a_signal_that_does_not_wake_a_stdio_server_still_ends_it(command):
    with started(*command, "--stdio", stdin=subprocess.PIPE) as process:
        print('{"jsonrpc":"2.0","id":1,"method":"ping"}', file=process.stdin, flush=True)
        assert json.loads(process.stdout.readline())["id"] == 1
        signal_past_the_main_thread(process, signal.SIGTERM)
        assert process.wait() == 0
