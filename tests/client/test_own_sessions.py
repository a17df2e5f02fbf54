"""Processes that are started ahead are the ones that are then used, and a restart is never one of them."""

import sys

import pytest

from inspector.client.own_sessions import OwnSessions
from inspector.limits import Limits
from inspector.protocol.model import RevisionEdit, Server
from tests.support.checks import one_question

pytestmark = pytest.mark.anyio

# Notes each start in a file, and fails while another file is there.
COUNTING = """
import pathlib, runpy, sys
starts, sys.argv = pathlib.Path(sys.argv[1]), sys.argv[2:]
with starts.open("a") as file:
    print("started", file=file)
if starts.with_suffix(".broken").exists():
    sys.exit(1)
runpy.run_path(sys.argv[0], run_name="__main__")
"""
LEGACY = [RevisionEdit("2025-11-25")]


async def test_starting_ahead(tmp_path):
    log, broken = tmp_path / "starts", tmp_path / "starts.broken"
    command = (sys.executable, "-S", "-c", COUNTING, str(log), *one_question("legacy")[2:])

    def starts():
        return len(log.read_text().split())

    async with OwnSessions(Server("mine", command=command), Limits()) as sessions:
        await sessions.start_ahead([(), ()], second_instance=True)
        assert starts() == 2
        usual = await sessions.start()
        assert await sessions.move(usual, "second instance") is not usual
        assert starts() == 2
        await sessions.move(usual, "restart")
        assert starts() == 3

        broken.touch()
        await sessions.start_ahead([LEGACY], second_instance=False)
        broken.unlink()
        assert (await sessions.start(LEGACY)).connection.revision == "2025-11-25"
