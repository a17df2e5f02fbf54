"""`mrtr export`."""

import click

from inspector.app.exporting import EXPORTS, format_of, prepared
from inspector.app.report_files import reports_of, written
from inspector.app.sources import load_for_export
from inspector.cli.files import prepare_outputs
from inspector.cli.options import data_dir, data_dir_option
from inspector.cli.terminal import note
from inspector.errors import InputError
from inspector.files.disk import write_file
from inspector.files.traces.files import write_trace
from inspector.store import Store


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
@click.option("--whole-lists", is_flag=True, help="In a trace, keep the definitions of what was not called.")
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
        marks = list(dict.fromkeys(each.mark for each in ready.hidden))
        hid = f", hiding {', '.join(marks[:10])}{' and more' if marks[10:] else ''}" if marks else ""
        note(f"Wrote {output}{hid}")
