"""`mrtr export`."""

import re
from collections.abc import Sequence

import click

from inspector.cli.files import prepare_outputs, write_file
from inspector.cli.options import data_dir, data_dir_option
from inspector.cli.show import is_file, load_trace
from inspector.cli.terminal import note
from inspector.errors import InputError
from inspector.model import Conversation
from inspector.sharing.exporting import FORMATS, branches_through, format_of, prepared, stored_for_export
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


def _names_a_file(trace: str) -> bool:
    return trace == "-" or not re.fullmatch(r"[\w-]+(:[\w-]*)?", trace) or is_file(trace.partition(":")[0])


def _chosen(store: Store, ids: Sequence[str]) -> list[Conversation]:
    files = [each for each in ids if _names_a_file(each)]
    rounds: dict[str, list[str]] = {}
    for conversation_id, colon, round_id in (each.partition(":") for each in ids if each not in files):
        if colon and not round_id:
            raise InputError(f"A round's id is missing after “{conversation_id}:”. `mrtr show` prints them.")
        rounds.setdefault(conversation_id, []).append(round_id)
    stored = ((stored_for_export(store, each), through) for each, through in rounds.items())
    chosen = [branches_through(each, through) if all(through) else each for each, through in stored]
    return chosen + [each for name in files for each in load_trace(name)]
