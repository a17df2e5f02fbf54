"""`mrtr lint`."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

import click

from inspector.app.sources import Source, load_sources
from inspector.cli.exits import Exit
from inspector.cli.files import history_store
from inspector.cli.options import data_dir_option, json_option
from inspector.cli.reports import finding_json
from inspector.cli.terminal import say, say_json
from inspector.lines import SEVERITY_TONES, counted
from inspector.lint import connection_findings, round_findings
from inspector.lint.subjects import lineage
from inspector.protocol.model import Conversation, Finding, Severity
from inspector.protocol.summary import clip
from inspector.protocol.wire.jsontext import JsonObject

_FAULTS: tuple[Severity, ...] = ("error", "warning")


@dataclass(frozen=True)
class _Placed:
    trace: str
    conversation: Conversation
    finding: Finding
    # None for a finding on the server's lists.
    number: int | None = None


@click.command()
@click.argument("traces", metavar="TRACE...", nargs=-1, required=True)
@click.option("--strict", is_flag=True, help="Exit with 1 for warnings too.")
@json_option
@data_dir_option
def lint(traces: tuple[str, ...], strict: bool, as_json: bool) -> None:
    """Find a server's mistakes in recordings. It sends nothing.

    TRACE is a file, a folder of trace files, or a stored conversation's id.
    """
    sources = load_sources(traces, history_store)
    found = [each for source in sources for each in _findings(source)]
    counts = Counter(each.finding.severity for each in found)
    if as_json:
        say_json({"findings": list(map(_as_json, found))})
    else:
        _say_findings(found)
        rounds = sum(len(each.rounds) for source in sources for each in source.conversations)
        faults = ", ".join(counted(counts[severity], severity) for severity in _FAULTS)
        tally = f"{faults}, {counts['info']} info"
        say((f"{tally if found else 'No findings'} in {counted(rounds, 'round')}.", "strong"))
    failed = counts["error"] or (strict and counts["warning"])
    click.get_current_context().exit(Exit.NOT_COMPLETE if failed else Exit.OK)


def _findings(source: Source) -> Iterator[_Placed]:
    # The conversations of one file often ran on the same lists.
    told: set[tuple[str, Finding]] = set()
    for conversation in source.conversations:
        for connection in conversation.connections:
            for finding in connection_findings(connection):
                if (connection.address, finding) not in told:
                    told.add((connection.address, finding))
                    yield _Placed(source.name, conversation, finding)
        for round in conversation.rounds:
            for finding in round_findings(conversation, round):
                yield _Placed(source.name, conversation, finding, lineage(conversation, round).number)


def _say_findings(found: list[_Placed]) -> None:
    """A finding that several rounds repeat is given once."""
    groups: dict[tuple[str, Conversation], dict[tuple[str, str, str], list[_Placed]]] = {}
    for each in found:
        alike = (each.finding.rule, each.finding.message, each.finding.pointer)
        groups.setdefault((each.trace, each.conversation), {}).setdefault(alike, []).append(each)
    for (trace, conversation), repeats in groups.items():
        say((trace, "strong"), f"  {clip(conversation.name, 80)}")
        for first, *others in repeats.values():
            finding = first.finding
            place = f"round {first.number} ({finding.round_id})" if first.number else "lists"
            place += f" and {len(others):,} more" if others else ""
            say(
                "  ",
                (f"{finding.severity} {finding.rule}", SEVERITY_TONES[finding.severity]),
                f"  {place}  {clip(finding.pointer, 200)}".rstrip(),
            )
            say(f"    {finding.message}\n    {finding.remedy}\n    ", (finding.clause, "faint"))


def _as_json(placed: _Placed) -> JsonObject:
    return finding_json(placed.finding, placed.number) | {
        "conversation": placed.conversation.id,
        "trace": placed.trace,
    }
