"""The measures that the official Inspector gets too."""

import json
import os
import socket
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from http.client import HTTPConnection
from statistics import median

import psutil

from inspector.protocol.model import Server
from inspector.store import Store
from inspector.web.app import access_token
from tests.bench.measuring import row, run, scratch, signed_in, timed_click
from tests.support.inspector import answer, call, field
from tests.support.processes import ROOT

CLICKS, LAUNCHES, IDLE_SECONDS = 25, 11, 3
_PEER = ROOT / "tests/bench/node_modules/@modelcontextprotocol/inspector/clients/launcher/build/index.js"


def click(setting):
    ours, theirs = median(_our_clicks(setting)), median(_peer_clicks(setting)) if setting.peer else None
    yield row("Click to next form", ours, "ms", ("for the peer", theirs), 1 / 4)


def _our_clicks(setting):
    with scratch() as folder, signed_in(setting, folder, setting.url) as (page, _):
        for number in range(CLICKS):
            call(page, "wizard")
            field(page, "name").fill(f"Ada {number}")
            yield timed_click(page.locator("#send"), f"Hello, Ada {number}.")
            answer(page, age="36")


def _peer_clicks(setting):
    with scratch() as folder, _launched(_peer, folder, setting.url) as (_, _, url), setting.page() as page:
        _open(page, url)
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
        # They take turns, as a machine's speed drifts.
        for program in [*times] * LAUNCHES:
            with _launched(program, folder, setting.url) as (_, took, _):
                times[program].append(took)
    figures = {program: (median(each), *_at_rest(setting, program)) for program, each in times.items()}
    (took, memory, size), peer = figures[_ours], figures.get(_peer, [None] * 3)
    yield row("Launch to first page", took, "ms", ("for the peer", peer[0]), 0.7)
    yield row("Idle memory", memory, "MiB", ("for the peer", peer[1]), 0.55)
    yield row("Script and style on the first page", size, "kB", ("for the peer", peer[2]), 1 / 25)


def _at_rest(setting, program):
    with (
        scratch() as folder,
        _launched(program, folder, setting.url) as (process, _, url),
        setting.page() as page,
    ):
        responses = []
        page.on("response", lambda response: responses.append(response))
        _open(page, url)
        page.wait_for_timeout(IDLE_SECONDS * 1000)
        assets = (each for each in responses if each.request.resource_type in ("script", "stylesheet"))
        size = sum(len(each.body()) for each in assets) / 1000
        tree = [psutil.Process(process.pid), *psutil.Process(process.pid).children(recursive=True)]
        return sum(each.memory_info().rss for each in tree) / 2**20, size


def _open(page, url):
    # The peer asks another host for a font.
    page.route(lambda address: not address.startswith("http://127.0.0.1:"), lambda route: route.abort())
    page.goto(url)


def _ours(folder, server_url, port):
    with Store(folder) as store:
        token = run(access_token(store))
        if not store.settings.get("server"):
            run(store.settings.set("server", run(store.servers.save(Server("bench", server_url))).id))
    command = [sys.executable, "-m", "inspector", "--no-browser", "--port", str(port), "--data-dir", folder]
    return command, {}, f"/?token={token}"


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
    return command, settings | secrets, "/?MCP_INSPECTOR_API_TOKEN=x"


@contextmanager
def _launched(program, folder, server_url):
    """Gives the process, the milliseconds until its first page had been read, and that page's URL."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command, env, path = program(folder, server_url, port)
    began, quiet = time.perf_counter(), subprocess.DEVNULL
    with subprocess.Popen(command, env=os.environ | env, cwd=ROOT, stdout=quiet, stderr=quiet) as process:
        try:
            while not _first_page(port, path):
                assert process.poll() is None, f"{command} ended"
                time.sleep(0.005)
            yield process, (time.perf_counter() - began) * 1000, f"http://127.0.0.1:{port}{path}"
        finally:
            process.terminate()


def _first_page(port, path):
    with suppress(ConnectionError):
        connection = HTTPConnection("127.0.0.1", port)
        connection.request("GET", path)
        response = connection.getresponse()
        response.read()
        connection.close()
        return response.status == 200
    return False
