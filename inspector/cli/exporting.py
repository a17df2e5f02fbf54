"""`mrtr export`."""

from collections.abc import Sequence

import click

from inspector.cli.files import prepare_outputs, write_file
from inspector.cli.loading import is_stored, load_trace, only_through, split_trace
from inspector.cli.options import data_dir, data_dir_option
from inspector.cli.terminal import note
from inspector.errors import InputError
from inspector.files.exporting import FORMATS, format_of, prepared, stored_for_export
from inspector.files.traces.files import write_trace
from inspector.protocol.model import Conversation
from inspector.store import Store


@click.command()
@click.argument("ids", metavar="TRACE...", nargs=-1, required=True)
@click.option("-o", "--output", metavar="FILE", default="-", help="Default: standard output.")
@click.option("--format", type=click.Choice(list(FORMATS)), help="Default: by the file's suffix, else trace.")
@click.option(
    "--redact", "terms", metavar="TEXT_OR_FIELD", multiple=True, help="Also hide this text, or this field."
)
@click.option("--no-redact", is_flag=True, help="Keep the values that look secret.")
@data_dir_option
def export(
    ids: tuple[str, ...], output: str, format: str | None, terms: tuple[str, ...], no_redact: bool
) -> None:
    """Write conversations to a file, with their secrets hidden.

    TRACE is a stored conversation's id or a file. TRACE:ROUND takes only the branch through that round.
    """
    if terms and no_redact:
        raise InputError("--redact and --no-redact cannot be used together.")
    with Store(data_dir()) as store:
        ready = prepared(_chosen(store, ids), not no_redact, terms=terms)
    if output != "-":
        prepare_outputs({"--output": output})
    write_file(output, FORMATS[format or format_of(output)].write(ready.conversations))
    for term in ready.unmatched:
        note(f"--redact number {terms.index(term) + 1} matches no field and no text.")
    if output != "-":
        marks = list(dict.fromkeys(each.mark for each in ready.hidden))
        hid = f", hiding {', '.join(marks[:10])}{' and more' if marks[10:] else ''}" if marks else ""
        note(f"Wrote {output}{hid}")


def _chosen(store: Store, traces: Sequence[str]) -> list[Conversation]:
    rounds: dict[str, list[str]] = {}
    for whole, round_id in map(split_trace, traces):
        if whole.endswith(":") and is_stored(whole[:-1]):
            raise InputError(f"A round's id is missing after “{whole}”. `mrtr show` prints them.")
        rounds.setdefault(whole, []).append(round_id)
    chosen: dict[str, tuple[str, Conversation]] = {}
    for whole, through in rounds.items():
        loaded = [stored_for_export(store, whole)] if is_stored(whole) else load_trace(whole)
        for conversation in only_through(loaded, whole, through):
            source, kept = chosen.setdefault(conversation.id, (whole, conversation))
            if kept is not conversation and write_trace([kept]) != write_trace([conversation]):
                raise InputError(
                    f"{source} and {whole} hold different versions of conversation {kept.id}. "
                    "Export them one at a time, or import both, which gives each its own id."
                )
    return [conversation for _, conversation in chosen.values()]
