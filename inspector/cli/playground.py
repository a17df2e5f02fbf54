"""`mrtr playground`."""

import os

import click

from inspector.cli.options import data_dir_option
from inspector.errors import InputError


@click.command()
@click.option("--port", type=click.IntRange(0, 65535), default=0, help="Default: a free port.")
@data_dir_option
def playground(port: int) -> None:
    """Run the example server, and print its URL."""
    from inspector.playground.serve import serve  # Slow to import, and `mrtr --help` loads every command.

    try:
        serve(port)
    except OSError as error:
        reason = os.strerror(error.errno) if error.errno else error
        raise InputError(f"Cannot listen on port {port}: {reason}. Pick another with --port.") from error
