"""The playground's modes, and the options of both ways to start it. Quick to import, for `--help`."""

from typing import Literal, get_args

import click
from click.core import ParameterSource

Mode = Literal["dual", "stateless", "stateful", "broken"]
MODES: tuple[Mode, ...] = get_args(Mode)
port_option = click.option("--port", type=click.IntRange(0, 65535), default=0, help="Default: a free port.")
stdio_option = click.option("--stdio", is_flag=True, help="Speak over standard input and output.")
mode_option = click.option(
    "--mode",
    type=click.Choice(MODES),
    default="dual",
    show_default=True,
    help="dual takes every revision; stateless keeps no sessions; stateful refuses 2026-07-28; "
    "broken has one tool for each typical mistake.",
)


def refuse_port_with_stdio() -> None:
    context = click.get_current_context()
    if context.params["stdio"] and context.get_parameter_source("port") is not ParameterSource.DEFAULT:
        raise click.UsageError("Give --port or --stdio, not both.")
