"""`mrtr export` and `mrtr import`."""

import asyncio

import click

from inspector.cli.files import read_file, write_file
from inspector.cli.options import data_dir, data_dir_option, json_option
from inspector.cli.terminal import note, say_columns, say_json
from inspector.protocol.summary import clip
from inspector.sharing import export_trace, import_files
from inspector.store import Store


@click.command()
@click.argument("ids", metavar="ID...", nargs=-1, required=True)
@click.option("-o", "--output", metavar="FILE", default="-", help="Default: standard output.")
@click.option("--format", type=click.Choice(["trace"]), expose_value=False, help="The kind of file.")
@click.option("--no-redact", is_flag=True, help="Keep the answers and arguments that look secret.")
@data_dir_option
def export(ids: tuple[str, ...], output: str, no_redact: bool) -> None:
    """Write stored conversations to a trace file."""
    with Store(data_dir()) as store:
        conversations = [store.conversations.get(each) for each in ids]
    write_file(output, export_trace(conversations, redact=not no_redact))
    if output != "-":
        note(f"Wrote {output}")


@click.command("import")
@click.argument("files", metavar="FILE...", nargs=-1, required=True)
@json_option
@data_dir_option
def import_traces(files: tuple[str, ...], as_json: bool) -> None:
    """Add trace files to the history. It contacts no server."""
    contents = [(name, read_file(name)) for name in files]
    with Store(data_dir()) as store:
        imported = asyncio.run(import_files(store, contents))
    if as_json:
        say_json({"conversations": [vars(each) for each in imported]})
    else:
        say_columns(
            [(each.id, "imported" if each.new else "already here", clip(each.name, 80)) for each in imported]
        )
