"""`mrtr diff`."""

import click

from inspector.app.comparing import WithoutSecrets
from inspector.app.replaying import check_pointers
from inspector.app.sources import load_trace
from inspector.cli.exits import Exit
from inspector.cli.files import history_store
from inspector.cli.options import data_dir_option, json_option
from inspector.cli.replay.verdicts import difference_json, ignore_option
from inspector.cli.terminal import say, say_json
from inspector.protocol.summary import branch_label
from inspector.protocol.wire.jsontext import JsonObject
from inspector.replay.comparison import Comparison
from inspector.replay.lines import difference_lines
from inspector.replay.pairing import compare


@click.command()
@click.argument("first", metavar="TRACE")
@click.argument("second", metavar="TRACE")
@ignore_option
@json_option
@data_dir_option
def diff(first: str, second: str, ignored: tuple[str, ...], as_json: bool) -> None:
    """Compare two recordings. It sends nothing, and hides the secrets that an export hides.

    TRACE is a file or a stored conversation's id. TRACE:ROUND is the branch through the round with that id,
    which `mrtr show` prints.
    """
    check_pointers(ignored)
    before, after = load_trace(first, history_store), load_trace(second, history_store)
    comparisons = list(map(WithoutSecrets([*before, *after]).comparison, compare(before, after, ignored)))
    differing = sum(bool(each.differences) for each in comparisons)
    if as_json:
        branches = list(map(_as_json, comparisons))
        found = [each | {"branch": branch["branch"]} for branch in branches for each in branch["differences"]]
        say_json({"differences": found, "branches": branches})
    else:
        say((f"- {first}", "bad"), "\n", (f"+ {second}", "ok"))
        for each in comparisons:
            say(("differs  ", "bad") if each.differences else ("same     ", "ok"), _label(each))
            for line in difference_lines(each.differences, each.notes):
                say(*line)
        say(
            (
                f"Branches that differ: {differing} of {len(comparisons)}."
                if differing
                else "No differences.",
                "strong",
            )
        )
    click.get_current_context().exit(Exit.NOT_COMPLETE if differing else Exit.OK)


def _label(comparison: Comparison) -> str:
    return next(branch_label(each) for each in (comparison.before, comparison.after) if each)


def _as_json(comparison: Comparison) -> JsonObject:
    return {
        "branch": _label(comparison),
        "status": "differs" if comparison.differences else "same",
        "message": comparison.verdict,
        "differences": list(map(difference_json, comparison.differences)),
        "notes": comparison.notes,
    }
