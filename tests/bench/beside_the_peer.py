"""The measures that the official Inspector gets too."""

import json
import os
import socket
import subprocess
import sys
import time
from contextlib import contextmanager
from statistics import median

import psutil

from inspector.protocol.model import Server
from inspector.store import Store
from tests.bench.measuring import row, run, scratch, signed_in, timed_click
from tests.support.inspector import answer, call, field
from tests.support.processes import ROOT, running

CLICKS, LAUNCHES, IDLE_SECONDS = 25, 11, 3
# The control that connects to the saved server, once a script has brought it to life: ours, and the peer's.
_CONNECT = "main [hx-post$='/connect'][data-htmx-powered], #root [role=switch]"
_PEER = ROOT / "tests/bench/node_modules/@modelcontextprotocol/inspector/clients/launcher/build/index.js"


def click(setting):
    programs = [_our_clicks, _floor_clicks, *([_peer_clicks] if setting.peer else [])]
    # They take turns, as a machine's speed drifts.
    turns = list(zip(*(clicks(setting) for clicks in programs), strict=True))
    ours, floor, peer, *_ = *map(median, zip(*turns, strict=True)), None
    measure = f"Click to next form (a bare route with htmx takes {floor:.0f} ms)"
    yield row(measure, ours, "ms", ("for the peer", peer), 1 / 4)


def _our_clicks(setting):
    with scratch() as folder, signed_in(setting, folder, setting.url) as (page, _):
        for number in range(CLICKS):
            call(page, "wizard")
            field(page, "name").fill(f"Ada {number}")
            yield timed_click(page.locator("#send"), f"Hello, Ada {number}.")
            answer(page, age="36")


def _floor_clicks(setting):
    with running(sys.executable, "-m", "tests.bench.floor", setting.url) as floor, setting.page() as page:
        for number in range(CLICKS):
            page.goto(floor.url)
            field(page, "name").fill(f"Ada {number}")
            yield timed_click(page.locator("#send"), f"Hello, Ada {number}.")


def _peer_clicks(setting):
    with scratch() as folder, _launched(_peer, folder, setting.url) as (_, _, url), setting.page() as page:
        page.goto(url)
        page.get_by_role("switch").first.click(force=True)
        page.get_by_role("button", name="Close monitoring").click()
        page.get_by_text("Tools", exact=True).first.click()
        dialog = page.get_by_role("dialog")
        for number in range(CLICKS):
            for tool in ("resolve_wizard", "wizard"):
                page.get_by_role("button", name=tool, exact=True).click()
            page.get_by_role("button", name="Execute Tool").click()
            dialog.get_by_role("textbox", name="Name").fill(f"Ada {number}")
            yield timed_click(dialog.get_by_role("button", name="Submit"), f"Hello, Ada {number}.")
            dialog.get_by_role("button", name="Decline").click()
            page.get_by_role("button", name="Close results").click()


def launch(setting):
    times = {program: [] for program in ((_ours, _peer) if setting.peer else (_ours,))}
    with scratch() as folder:
        for program in [*times] * LAUNCHES:
            times[program].append(_until_usable(setting, program, folder))
    figures = {program: (median(taken), *_at_rest(setting, program)) for program, taken in times.items()}
    (took, memory, size), peer = figures[_ours], figures.get(_peer, [None] * 3)
    yield row("Command to usable page", took, "ms", ("for the peer", peer[0]), 0.5)
    yield row("Idle memory", memory, "MiB", ("for the peer", peer[1]), 0.55)
    yield row("Script and style on the first page", size, "kB", ("for the peer", peer[2]), 1 / 25)


def _until_usable(setting, program, folder):
    """A new window is opened when the program prints its URL, which is when it would open one itself."""
    with _launched(program, folder, setting.url) as (_, began, url), setting.page() as page:
        page.goto(url, wait_until="commit")
        page.wait_for_function("(control) => document.querySelector(control)", arg=_CONNECT)
        return (time.perf_counter() - began) * 1000


def _at_rest(setting, program):
    with (
        scratch() as folder,
        _launched(program, folder, setting.url) as (process, _, url),
        setting.page() as page,
    ):
        responses = []
        page.on("response", lambda response: responses.append(response))
        page.goto(url)
        page.wait_for_timeout(IDLE_SECONDS * 1000)
        assets = (each for each in responses if each.request.resource_type in ("script", "stylesheet"))
        size = sum(len(each.body()) for each in assets) / 1000
        tree = [psutil.Process(process.pid), *psutil.Process(process.pid).children(recursive=True)]
        return sum(each.memory_info().rss for each in tree) / 2**20, size


def _ours(folder, server_url, port):
    with Store(folder) as store:
        if not store.settings.get("server"):
            run(store.settings.set("server", run(store.servers.save(Server("bench", server_url))).id))
    command = [sys.executable, "-m", "inspector", "--no-browser", "--port", str(port), "--data-dir", folder]
    return command, {}


def _peer(folder, server_url, port):
    server = {"type": "streamable-http", "url": server_url, "protocolEra": "modern"}
    (folder / "catalog.json").write_text(json.dumps({"mcpServers": {"bench": server}}))
    settings = {
        "HOST": "127.0.0.1",
        "CLIENT_PORT": str(port),
        "MCP_AUTO_OPEN_ENABLED": "false",
        "HOME": str(folder),
    }
    secrets = {"MCP_INSPECTOR_SECRET_STORE": "memory", "MCP_INSPECTOR_API_TOKEN": "x"}
    command = [os.environ["MRTR_NODE"], _PEER, "--web", "--catalog", folder / "catalog.json"]
    return command, settings | secrets


@contextmanager
def _launched(program, folder, server_url):
    """Gives the process, when it was started, and the URL that it printed."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command, env = program(folder, server_url, port)
    began, streams = time.perf_counter(), {"stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(command, env=os.environ | env, cwd=ROOT, text=True, **streams) as process:
        try:
            url = next((line.strip() for line in process.stdout if f"http://127.0.0.1:{port}" in line), None)
            assert url, f"{command} ended"
            yield process, began, url
        finally:
            process.terminate()
