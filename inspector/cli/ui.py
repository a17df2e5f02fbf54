"""`mrtr ui`, which serves the page."""

import asyncio
import secrets
import sys
import threading
import webbrowser
from contextlib import suppress
from dataclasses import replace

import click

from inspector.app.project import find_project
from inspector.app.sampling import save_model
from inspector.app.servers import ServerOptions, save_once
from inspector.cli.model import model_option, model_url_option, named_model
from inspector.cli.options import data_dir, data_dir_option, max_rounds_option
from inspector.cli.server import flags_only_options, named_server
from inspector.client.transports.addresses import is_loopback
from inspector.files.disk import read_file
from inspector.protocol.model import Server
from inspector.store import Store
from inspector.web import urls
from inspector.web.project.servers import server_of

DEFAULT_PORT = 6280
_PORTS_TO_TRY = 20


@click.command()
@click.argument("url", required=False)
@click.option(
    "--port",
    type=click.IntRange(0, 65535),
    help="The page's port. 0 picks a free one. Default: 6280, or the next free one.",
)
@click.option("--host", default="127.0.0.1", show_default=True, help="The address to listen on.")
@click.option(
    "--allow-code", is_flag=True, help="Allow the lessons and Watch files although --host is not loopback."
)
@click.option("--no-browser", is_flag=True, help="Only print the sign-in URL.")
@click.option("--open", "trace", metavar="FILE", help="Import this recording, and start at its page.")
@model_url_option
@model_option
@max_rounds_option
@flags_only_options
@data_dir_option
def ui(
    options: ServerOptions,
    url: str | None,
    port: int | None,
    host: str,
    allow_code: bool,
    no_browser: bool,
    trace: str | None,
    model_url: str | None,
    model_name: str | None,
    max_rounds: int,
) -> None:
    """Serve the page, and open it in the browser.

    `mrtr`, `mrtr URL` and `mrtr -- COMMAND` are short for this. A server that you name is saved and selected.
    Settings on top of a saved server make a copy of it.
    """
    if url and options.target:
        raise click.UsageError("Name the server once: as URL or with -t.")
    options = replace(options, target=url or options.target)
    from inspector.serve.listening import listen  # Slow to import, and `mrtr --help` loads every command.

    ports = range(DEFAULT_PORT, DEFAULT_PORT + _PORTS_TO_TRY) if port is None else [port]
    with Store(data_dir()) as store:
        if model := named_model(model_url, model_name):
            asyncio.run(save_model(store, replace(model, key="")))
        server = named_server(options, store) if options.names_a_server else None
        limits, path = options.limits(max_rounds), _imported(store, trace) if trace else "/"
        with listen(host, ports) as listener, suppress(KeyboardInterrupt):
            server, token = asyncio.run(_chosen(store, server)), asyncio.run(_access_token(store))
            _announce(host, listener.getsockname()[1], f"{path}?token={token}", not no_browser)
            # The browser starts during these slow imports, and its request waits on the socket.
            from inspector.web.app import create_app
            from inspector.web.serve import serve
            from inspector.web.workbench import Workbench

            bench = Workbench(store, limits)
            bench.model_url = model_url or ""
            asyncio.run(serve(create_app(bench, token, host, allow_code), bench, listener, server))


def _imported(store: Store, trace: str) -> str:
    """Imports a recording, and returns the path of the page of its last conversation.

    In the trace of a failed test, the last conversation is the one that failed.
    """
    from inspector.app.sharing import import_files  # Slow to import.

    return urls.conversation(asyncio.run(import_files(store, [(trace, read_file(trace))]))[-1].id)


async def _chosen(store: Store, named: Server | None) -> Server | None:
    """Selects the named server, or else the project's, for the first page. Returns the one to connect to."""
    if named:
        named = await save_once(store, named)
        await store.settings.set("server", named.id)
    elif (project := find_project()).file:
        # It is only shown. Nothing from the file runs until the user asks.
        await store.settings.set("server", (await server_of(store, project)).id)
    return named


async def _access_token(store: Store) -> str:
    """Returns the page's token. It is stored, so that an open page still works after a restart."""
    if not store.settings.get("token"):
        await store.settings.set("token", secrets.token_urlsafe(24))
    return store.settings.get("token")


def _announce(host: str, port: int, address: str, open_browser: bool) -> None:
    """Prints the page's URL, and opens it in the browser if that is wanted."""
    shown = {"0.0.0.0": "127.0.0.1", "::": "[::1]"}.get(host, f"[{host}]" if ":" in host else host)
    url = f"http://{shown}:{port}{address}"
    print(url, flush=True)
    if not is_loopback(host):
        print("Warning: other machines can reach this address, and it is not encrypted.", file=sys.stderr)
    if open_browser:
        threading.Thread(target=webbrowser.open, args=(url,), daemon=True).start()
