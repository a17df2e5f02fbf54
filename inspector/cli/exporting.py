"""`mrtr export`."""

import click

from inspector.cli.files import write_file
from inspector.cli.options import data_dir, data_dir_option
from inspector.cli.terminal import note
from inspector.sharing.exporting import export_trace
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
