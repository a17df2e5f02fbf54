"""`mrtr export`, and `mrtr import`, which takes recordings and the servers in clients' configs."""

import asyncio
from collections.abc import Mapping, Sequence
from pathlib import Path

import click

from inspector.app.reports import reports_of, written
from inspector.app.sharing import EXPORTS, format_of, import_files, prepared, read_configs
from inspector.app.sources import load_for_export
from inspector.cli.exits import Exit
from inspector.cli.files import prepare_outputs
from inspector.cli.options import data_dir, data_dir_option, json_option
from inspector.cli.terminal import note, say, say_columns, say_json
from inspector.client.configs.reading import Found
from inspector.client.configs.saving import Placed, save
from inspector.client.configs.variables import WORKSPACE, supplying, variables_of
from inspector.errors import InputError
from inspector.files.disk import read_file, write_file
from inspector.files.traces.files import write_trace
from inspector.protocol.model import Server
from inspector.protocol.summary import clip
from inspector.protocol.wire.jsontext import JsonObject
from inspector.secrets.credentials import address_of
from inspector.store import Store

# `mrtr export`.


@click.command()
@click.argument("ids", metavar="TRACE...", nargs=-1, required=True)
@click.option("-o", "--output", metavar="FILE", default="-", help="Default: standard output.")
@click.option(
    "--format",
    type=click.Choice(list(EXPORTS)),
    help="Default: by the file's suffix, or trace for .json or none.",
)
@click.option(
    "--redact", "terms", metavar="TEXT_OR_FIELD", multiple=True, help="Also hide this text, or this field."
)
@click.option("--no-redact", is_flag=True, help="Keep the values that look secret.")
@click.option(
    "--whole-lists", is_flag=True, help="In a trace, keep the server's whole lists, not only what was called."
)
@data_dir_option
def export(
    ids: tuple[str, ...],
    output: str,
    format: str | None,
    terms: tuple[str, ...],
    no_redact: bool,
    whole_lists: bool,
) -> None:
    """Write conversations to a file, with their secrets hidden.

    TRACE is a stored conversation's id or a file. TRACE:ROUND takes only the branch through that round.
    """
    if terms and no_redact:
        raise InputError("--redact and --no-redact cannot be used together.")
    format = format or format_of(output)
    with Store(data_dir()) as store:
        conversations = load_for_export(store, ids)
        ready, reports = prepared(conversations, not no_redact, terms=terms), reports_of(store, conversations)
    data = (
        write_trace(ready.conversations)
        if whole_lists and format == "trace"
        else written(format, ready, reports)
    )
    if output == "-":
        click.echo(data, nl=False)
    else:
        prepare_outputs({"--output": output})
        write_file(output, data)
    for term in ready.unmatched:
        note(f"--redact number {terms.index(term) + 1} matches no field and no text.")
    if output != "-":
        marks = list(dict.fromkeys(secret.mark for secret in ready.hidden))
        hid = f", hiding {', '.join(marks[:10])}{' and more' if marks[10:] else ''}" if marks else ""
        note(f"Wrote {output}{hid}")


# Importing servers from configs.

_OUTCOMES = {
    "new": ("imported", "ok"),
    "renamed": ("imported; its own name was taken (see --replace)", "ask"),
    "replaced": ("replaced", "ok"),
    "known": ("already here", "faint"),
    "error": ("not imported", "bad"),
}


def with_values(found: Sequence[Found], values: Mapping[str, str], workspace: str | None) -> list[Server]:
    """Returns the configs' usable servers, with the values of `--set` and the workspace folder filled in."""
    usable = [(entry.file, entry.server) for entry in found if entry.server]
    names = {variable.name for _, server in usable for variable in variables_of(server)}
    if unknown := values.keys() - names:
        raise InputError(
            f"--set names {', '.join(sorted(unknown))}, which no server here uses. "
            f"Their variables: {', '.join(sorted(names)) or 'none'}."
        )
    folders = ((workspace or _project_of(file), server) for file, server in usable)
    return [supplying(server, {WORKSPACE: at, **values} if at else values) for at, server in folders]


def _project_of(file: str) -> str:
    """Returns the folder of the project that a config file is for, going by its path, or an empty string."""
    path = Path(file).absolute()
    if path.parent.name in (".vscode", ".cursor"):
        return str(path.parent.parent)
    return str(path.parent) if path.name == ".mcp.json" else ""


def describe(found: Sequence[Found], saved: Sequence[Placed]) -> list[JsonObject]:
    """Returns what became of each server in the configs, as JSON.

    `saved` has an entry for each of `found` that has a server, in the same order.
    """
    described, remaining = [], iter(saved)
    for entry in found:
        placed = next(remaining) if entry.server else None
        server = placed.server if placed else Server(entry.name)
        given = dict(server.supplied)
        described.append(
            {
                "id": server.id or None,
                "name": server.name,
                "file": entry.file,
                "status": placed.outcome if placed else "error",
                "address": address_of(server),
                "variables": [
                    {
                        "name": variable.name,
                        "source": "the value saved with the server"
                        if variable.name in given
                        else variable.source,
                    }
                    for variable in variables_of(server)
                ],
                "envFile": server.env_file or None,
                "workspace": given.get(WORKSPACE),
                "notes": list(entry.notes),
            }
            | ({"error": {"message": entry.error}} if entry.error else {})
        )
    return described


def say_servers(servers: Sequence[JsonObject]) -> None:
    for server in servers:
        say((server["name"], "strong"), "  ", _OUTCOMES[server["status"]])
        say(f"  {server['error']['message'] if 'error' in server else server['address']}")
        if server["workspace"]:
            say(f"  Workspace folder: {server['workspace']}")
        for variable in server["variables"]:
            say(f"  On connect, ${{{variable['name']}}} is read from {variable['source']}.")
        if server["envFile"]:
            say(f"  On connect, the file {server['envFile']} is read.")
        for text in server["notes"]:
            say((f"  {text}", "faint"))


# `mrtr import`.


def _assignments(_ctx: click.Context, _option: click.Parameter, given: tuple[str, ...]) -> dict[str, str]:
    """Parses the `NAME=VALUE` values of `--set`."""
    if not all("=" in pair for pair in given):
        raise click.BadParameter("write it like input:api-key=VALUE.")
    return {name.removeprefix("env:"): value for name, _, value in (pair.partition("=") for pair in given)}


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
        say_json({"conversations": [vars(conversation) for conversation in imported], "servers": servers})
    else:
        say_columns(
            [(call.id, "imported" if call.new else "already here", clip(call.name, 80)) for call in imported]
        )
        say_servers(servers)
    if any(entry.error for entry in found):
        click.get_current_context().exit(Exit.NOT_COMPLETE)
