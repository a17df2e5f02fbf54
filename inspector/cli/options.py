"""Options and value types that several commands share."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

import click

from inspector.limits import Limits
from inspector.protocol.wire.jsontext import Invalid, JsonObject, parse

if TYPE_CHECKING:
    from inspector.protocol.catalog import Kind

_DATA_DIR = "mrtr.data_dir"
SERVER_COMMAND = "mrtr.server_command"


def data_dir() -> Path:
    """Returns the folder that `--data-dir` names, or the default one."""
    from inspector.store import data_folder  # `mrtr --help` does not need the store.

    return data_folder(click.get_current_context().meta.get(_DATA_DIR))


def _remember_data_dir(ctx: click.Context, _option: click.Parameter, folder: str | None) -> None:
    if folder:
        ctx.meta[_DATA_DIR] = folder


def json_object(_ctx: click.Context, _option: click.Parameter, text: str | None) -> JsonObject | None:
    """Parses an option's value as a JSON object. Errors do not quote the text, as it may hold a secret."""
    if text is None:
        return None
    value: Any = parse(text)
    if isinstance(value, dict):
        return value
    problem = f"it is not JSON: {value.problem}" if isinstance(value, Invalid) else "it is not an object"
    raise click.BadParameter(f"""{problem}. Write it like '{{"name": "value"}}'.""")


def kind_of(prompt: bool, resource: bool) -> "Kind":
    if prompt and resource:
        raise click.UsageError("Use --prompt or --resource, not both.")
    return "prompt" if prompt else "resource" if resource else "tool"


data_dir_option = click.option(
    "--data-dir",
    metavar="FOLDER",
    expose_value=False,
    callback=_remember_data_dir,
    help="Where history and saved servers are kept. Default: MRTR_DATA_DIR, else the platform's folder.",
)
json_option = click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
max_rounds_option = click.option(
    "--max-rounds",
    type=click.IntRange(1),
    default=Limits.unattended_rounds,
    show_default=True,
    help="Stop after this many rounds in a row.",
)


Command: TypeAlias = Callable[..., None]


def with_options(command: Command, options: Sequence[Callable[[Command], Command]]) -> Command:
    """Adds the options to the command, as if they were its decorators in this order."""
    for option in reversed(options):
        command = option(command)
    return command
