"""`mrtr lint`, which lists the findings in recordings."""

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
class _Located:
    """A finding, with the trace, the conversation and the round that it is in."""

    trace: str
    conversation: Conversation
    finding: Finding
    # The round's number, or None for a finding on the server's lists.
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
    found = [located for source in sources for located in _findings(source)]
    counts = Counter(located.finding.severity for located in found)
    if as_json:
        say_json({"findings": list(map(_as_json, found))})
    else:
        _say_findings(found)
        rounds = sum(len(conversation.rounds) for source in sources for conversation in source.conversations)
        faults = ", ".join(counted(counts[severity], severity) for severity in _FAULTS)
        tally = f"{faults}, {counts['info']} info"
        say((f"{tally if found else 'No findings'} in {counted(rounds, 'round')}.", "strong"))
    failed = counts["error"] or (strict and counts["warning"])
    click.get_current_context().exit(Exit.NOT_COMPLETE if failed else Exit.OK)


def _findings(source: Source) -> Iterator[_Located]:
    # The conversations of one file often share the server's lists, whose findings are yielded only once.
    told: set[tuple[str, Finding]] = set()
    for conversation in source.conversations:
        for connection in conversation.connections:
            for finding in connection_findings(connection):
                if (connection.address, finding) not in told:
                    told.add((connection.address, finding))
                    yield _Located(source.name, conversation, finding)
        for round in conversation.rounds:
            for finding in round_findings(conversation, round):
                yield _Located(source.name, conversation, finding, lineage(conversation, round).number)


def _say_findings(found: list[_Located]) -> None:
    """Prints the findings by conversation. One that several rounds repeat is printed once."""
    groups: dict[tuple[str, Conversation], dict[tuple[str, str, str], list[_Located]]] = {}
    for located in found:
        alike = (located.finding.rule, located.finding.message, located.finding.pointer)
        groups.setdefault((located.trace, located.conversation), {}).setdefault(alike, []).append(located)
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


def _as_json(located: _Located) -> JsonObject:
    return finding_json(located.finding, located.number) | {
        "conversation": located.conversation.id,
        "trace": located.trace,
    }
