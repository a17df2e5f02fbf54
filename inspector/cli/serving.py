"""`mrtr mock` and `mrtr proxy`, which serve other clients."""

import asyncio
import sys
from contextlib import suppress
from dataclasses import replace

import click

from inspector.app.servers import ServerOptions
from inspector.app.sources import load_sources
from inspector.cli.files import history_store
from inspector.cli.options import data_dir, data_dir_option
from inspector.cli.server import named_server, proxy_options
from inspector.client.sessions import Sessions
from inspector.errors import InputError
from inspector.protocol.model import Server
from inspector.serve.mock_replies.mock import Mock
from inspector.serve.proxy_key import proxy_key
from inspector.store import Store

# `mrtr mock`.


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
    served = Mock(
        [
            conversation
            for source in load_sources(traces, history_store)
            for conversation in source.conversations
        ]
    )

    async def over_http() -> None:
        async with serving(mock_app(lambda: served), port or 0) as url:
            print(url, flush=True)
            await asyncio.Event().wait()

    with suppress(KeyboardInterrupt, BrokenPipeError):
        if stdio:
            mock_on_stdio(served, sys.stdin.buffer, sys.stdout.buffer)
        else:
            asyncio.run(over_http())


# `mrtr proxy`.


@click.command()
@proxy_options
@click.option("--port", type=click.IntRange(0, 65535), help="Listen at /mcp. Default for a URL: a free port.")
@data_dir_option
def proxy(options: ServerOptions, port: int | None) -> None:
    """Record another client's calls on their way to a server.

    Around a command with no --port, it speaks stdio. It uses the sign-in that `mrtr login` saved.
    """
    from inspector.serve.proxy import (  # Slow to import.
        on_port,
        on_stdio,
    )

    if options.copy:
        _complain("It makes no scratch copy, so the server works on the data in its own folder.")
        options = replace(options, copy=False)
    server, folder = _named(options), data_dir()
    if server.copy:
        raise InputError(f"“{server.name}” is set to run in a scratch copy, which the proxy does not make.")

    async def run() -> int:
        async with Sessions(options.limits(), folder) as sessions:
            located = await sessions.locate(server)
            if located.command and port is None:
                return await on_stdio(located, folder, _complain)
            key = proxy_key(server, sessions.sign_ins, folder)
            async with on_port(located, port or 0, folder, _complain, key) as url:
                print(url, flush=True)
                await asyncio.Event().wait()
        return 0

    with suppress(KeyboardInterrupt):
        click.get_current_context().exit(asyncio.run(run()))


def _named(options: ServerOptions) -> Server:
    """Returns the server to forward to.

    It opens the database only for a saved name, so that a damaged database does not stop the traffic.
    """
    if not options.names_a_saved_server:
        return named_server(options, None)
    with Store(data_dir()) as store:
        return named_server(options, store)


def _complain(sentence: str) -> None:
    print(f"mrtr proxy: {sentence}", file=sys.stderr, flush=True)
