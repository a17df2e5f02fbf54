"""`mrtr ui`."""

import asyncio
from dataclasses import replace

import click

from inspector.app.sampling import save_model
from inspector.app.servers import ServerOptions
from inspector.cli.model import model_option, model_url_option, named_model
from inspector.cli.options import data_dir, data_dir_option, max_rounds_option
from inspector.cli.server import flags_only_options, named_server
from inspector.cli.start import without_collections
from inspector.files.disk import read_file
from inspector.store import Store


@click.command()
@click.argument("url", required=False)
@click.option("--port", type=click.IntRange(0, 65535), help="The page's port. 0 picks a free one.")
@click.option("--host", default="127.0.0.1", show_default=True, help="The address to listen on.")
@click.option("--allow-code", is_flag=True, help="Let the lessons run code although --host is not loopback.")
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
    """Serve the page, and open it in the browser."""
    with without_collections():
        from inspector.web.serve import serve  # Slow to import, and `mrtr --help` loads every command.

    if url and options.target:
        raise click.UsageError("Name the server once: as URL or with -t.")
    options = replace(options, target=url or options.target)
    if model := named_model(model_url, model_name):
        with Store(data_dir()) as store:
            asyncio.run(save_model(store, replace(model, key="")))
    server = None
    if options.names_a_server:
        with Store(data_dir()) as store:
            server = named_server(options, store)
    serve(
        data_dir(),
        host,
        port,
        not no_browser,
        server,
        options.limits(max_rounds),
        _imported(trace) if trace else "",
        allow_code,
        model_url or "",
    )


def _imported(trace: str) -> str:
    """Gives the id of its last conversation, which in a test's trace is where it failed."""
    from inspector.app.importing import import_files  # Slow to import.

    with Store(data_dir()) as store:
        return asyncio.run(import_files(store, [(trace, read_file(trace))]))[-1].id
