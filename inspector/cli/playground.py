"""`mrtr playground`, which runs the example server."""

import os

import click

from inspector.cli.options import data_dir_option
from inspector.errors import InputError
from inspector.playground.options import Mode, mode_option, port_option, refuse_port_with_stdio, stdio_option


@click.command()
@port_option
@stdio_option
@mode_option
@data_dir_option
def playground(port: int, stdio: bool, mode: Mode) -> None:
    """Run the example server, and print its URL."""
    refuse_port_with_stdio()
    # Slow to import.
    from inspector.playground.serve import serve, serve_stdio

    if stdio:
        return serve_stdio(mode)
    try:
        serve(port, mode)
    except OSError as error:
        reason = os.strerror(error.errno) if error.errno else error
        raise InputError(f"Cannot listen on port {port}: {reason}. Pick another with --port.") from error
