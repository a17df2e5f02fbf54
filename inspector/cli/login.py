"""`mrtr login` and `mrtr logout`."""

import asyncio
from functools import partial

import click

from inspector.app.servers import ServerOptions, sign_in
from inspector.app.workspace import Workspace
from inspector.cli.options import data_dir, data_dir_option
from inspector.cli.prompts import show_url
from inspector.cli.server import login_options, logout_options
from inspector.cli.terminal import note, say
from inspector.client.auth import Status
from inspector.client.sessions import Sessions
from inspector.protocol.model import Server
from inspector.store import Store


@click.command()
@click.argument("server", required=False)
@click.option("--no-browser", is_flag=True, help="Only print the URL to open.")
@click.option(
    "--callback-port",
    type=click.IntRange(0, 65535),
    default=0,
    help="The callback's port. Default: a free one.",
)
@login_options
@data_dir_option
def login(options: ServerOptions, no_browser: bool, callback_port: int) -> None:
    """Sign in to a server with OAuth. SERVER is a URL or a saved name. It waits five minutes for you."""
    named = _named(options)

    async def run(store: Store) -> Status:
        async with Workspace(store, options.limits()) as workspace:
            return await sign_in(workspace, named, partial(show_url, browser=not no_browser), callback_port)

    with Store(data_dir()) as store:
        status = asyncio.run(run(store))
    scopes = f" Scopes: {' '.join(status.scopes)}" if status.scopes else ""
    say(("Signed in", "ok"), f" to {named.name} at {status.issuer}.{scopes}")
    if options.client_credentials:
        note(("Client credentials are not saved: give other commands the same options.", "faint"))


@click.command()
@click.argument("server", required=False)
@logout_options
@data_dir_option
def logout(options: ServerOptions) -> None:
    """Forget a server's OAuth tokens, and revoke them.

    SERVER is a URL or a saved name. To revoke a registered client's tokens, name that client too.
    """
    named = _named(options)
    how = asyncio.run(Sessions(options.limits(), data_dir()).sign_ins.sign_out(named))
    say(f"Signed out of {named.name}." if how.had_tokens else f"You were not signed in to {named.name}.")
    if how.warning:
        note((how.warning, "ask"))


def _named(options: ServerOptions) -> Server:
    """Returns the HTTP server that the command names."""
    if options.command is not None or not options.target:
        raise click.UsageError("Give a URL or a saved server's name. A stdio server has no sign-in.")
    with Store(data_dir()) as store:
        return options.server(store.servers)
