"""Starting and stopping the playground's process."""

import asyncio
import signal
import subprocess
import sys

import httpx
import pytest
from click.testing import CliRunner
from mcp import Client, MCPError

from inspector.cli.playground import playground
from inspector.playground.__main__ import main
from tests.support import warm
from tests.support.certificates import PLAIN_HTTP
from tests.support.processes import ROOT, running

COMMAND = (sys.executable, "-m", "inspector.playground")


@pytest.mark.anyio
@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM, "close stdin"])
async def test_stops_quietly_in_the_middle_of_a_call(stop):
    with running(*COMMAND, "--port", "0", "--exit-with-parent") as server:

        async def stop_server(done, total, message):
            if stop == "close stdin":
                server.process.stdin.close()
            else:
                server.process.send_signal(stop)

        async def never_reached(context, params):
            pytest.fail("It stops before it asks.")

        async with Client(server.url, elicitation_callback=never_reached) as client:
            with pytest.raises(MCPError):
                await client.call_tool("slow_report", {"delay": 60}, progress_callback=stop_server)
        assert await asyncio.to_thread(server.process.wait, 30) == 0
        assert (server.process.stdout.read(), server.stderr()) == ("", "")


def test_busy_port_is_named(playground_url):
    port = str(httpx.URL(playground_url).port)
    done = subprocess.run(
        warm.python(*COMMAND[1:], "--port", port), cwd=ROOT, capture_output=True, text=True, timeout=60
    )
    assert (done.returncode, done.stdout) == (1, "")
    assert done.stderr.startswith(f"Error: Cannot listen on port {port}: Address already in use")


@pytest.mark.parametrize("command", [main, playground])
def test_a_port_with_stdio_is_wrong_usage(command):
    done = CliRunner().invoke(command, ["--stdio", "--port", "0"])
    assert done.exit_code == 2
    assert "--port or --stdio, not both" in done.stderr


def test_foreign_origin_is_refused(playground_url):
    reply = httpx.post(playground_url, json={}, headers={"Origin": "https://example.com"}, **PLAIN_HTTP)
    assert reply.status_code == 403
