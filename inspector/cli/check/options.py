"""The flags that `check` and `explore` share for how far they go, and how they report."""

from collections.abc import Callable

import click

from inspector.cli.options import Command, data_dir_option, json_option, max_rounds_option, with_options
from inspector.cli.server import server_options

_FILE = click.Path(dir_okay=False)


def running_options(saved: str) -> Callable[[Command], Command]:
    """`saved` says what the trace file holds."""
    options = (
        max_rounds_option,
        click.option("--yes", is_flag=True, help="Agree to the calls without being asked."),
        click.option("--strict", is_flag=True, help="Exit with 1 on warnings too."),
        click.option("--junit", metavar="FILE", type=_FILE, help="Also write a JUnit report."),
        click.option("--save", metavar="FILE", type=_FILE, help=f"Also write a trace file {saved}."),
        json_option,
        server_options,
        data_dir_option,
    )
    return lambda command: with_options(command, options)
