"""`mrtr mock`."""

import asyncio
import sys
from contextlib import suppress

import click

from inspector.app.sources import load_sources
from inspector.cli.files import history_store
from inspector.cli.options import data_dir_option
from inspector.serve.mock_replies.mock import Mock


@click.command()
@click.argument("traces", metavar="TRACE...", nargs=-1, required=True)
@click.option("--port", type=click.IntRange(0, 65535), help="Default: a free port.")
@click.option("--stdio", is_flag=True, help="Speak on stdin and stdout.")
@data_dir_option
def mock(traces: tuple[str, ...], port: int | None, stdio: bool) -> None:
    """Serve recordings as an MCP server, and print its URL.

    TRACE is a file, a folder of *.mrtr.json files, or a stored conversation's id.
    """
    # Slow to import.
    from inspector.serve.listening import serving
    from inspector.serve.mock import mock_app, mock_on_stdio

    if stdio and (port is not None or "-" in traces):
        raise click.UsageError("--stdio goes with neither --port nor a trace on stdin.")
    served = Mock([each for source in load_sources(traces, history_store) for each in source.conversations])

    async def over_http() -> None:
        async with serving(mock_app(lambda: served), port or 0) as url:
            print(url, flush=True)
            await asyncio.Event().wait()

    with suppress(KeyboardInterrupt, BrokenPipeError):
        if stdio:
            mock_on_stdio(served, sys.stdin.buffer, sys.stdout.buffer)
        else:
            asyncio.run(over_http())
