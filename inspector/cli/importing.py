"""`mrtr import`."""

import asyncio

import click

from inspector.app.importing import import_files, read_configs
from inspector.cli.configs import describe, say_servers, with_values
from inspector.cli.exits import Exit
from inspector.cli.options import data_dir, data_dir_option, json_option
from inspector.cli.terminal import say_columns, say_json
from inspector.client.configs.saving import save
from inspector.files.disk import read_file
from inspector.protocol.summary import clip
from inspector.store import Store


def _assignments(_ctx: click.Context, _option: click.Parameter, given: tuple[str, ...]) -> dict[str, str]:
    if not all("=" in each for each in given):
        raise click.BadParameter("write it like input:api-key=VALUE.")
    return {name.removeprefix("env:"): value for name, _, value in (each.partition("=") for each in given)}


@click.command("import")
@click.argument("files", metavar="FILE...", nargs=-1, required=True)
@click.option(
    "--set",
    "values",
    metavar="NAME=VALUE",
    multiple=True,
    callback=_assignments,
    help="Save a value for a config's variable, such as input:api-key. An empty value forgets it.",
)
@click.option(
    "--workspace",
    metavar="FOLDER",
    type=click.Path(exists=True, file_okay=False, resolve_path=True),
    help="A config's ${workspaceFolder}, and where its commands run.",
)
@click.option("--replace", is_flag=True, help="Replace a different saved server of the same name.")
@json_option
@data_dir_option
def import_traces(
    files: tuple[str, ...], values: dict[str, str], workspace: str | None, replace: bool, as_json: bool
) -> None:
    """Add recordings, and the servers in clients' configs. It contacts no server."""
    found, traces = read_configs([(name, read_file(name)) for name in files])
    wanted = [(server, replace) for server in with_values(found, values, workspace)]
    with Store(data_dir()) as store:
        imported = asyncio.run(import_files(store, traces))
        servers = describe(found, asyncio.run(save(store, wanted)))
    if as_json:
        say_json({"conversations": [vars(each) for each in imported], "servers": servers})
    else:
        say_columns(
            [(each.id, "imported" if each.new else "already here", clip(each.name, 80)) for each in imported]
        )
        say_servers(servers)
    if any(each.error for each in found):
        click.get_current_context().exit(Exit.NOT_COMPLETE)
