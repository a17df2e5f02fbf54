"""The table of clients in `mrtr check`: its flags, its text, its JSON and its JUnit cases."""

from collections.abc import Iterator, Sequence

import click

from inspector.app.client_table import ChosenClients
from inspector.check.clients.cells import Cell, ClientStatus
from inspector.check.report import Report
from inspector.cli.check.text import say_wrapped
from inspector.cli.junit import Case, Outcome
from inspector.cli.terminal import say, say_columns
from inspector.client.profiles.files import ALL
from inspector.client.profiles.wording import CAVEAT
from inspector.lines import Line, Part, counted
from inspector.protocol.summary import clip
from inspector.protocol.wire.jsontext import JsonObject

_TOOLS_PER_TABLE = 4
_OUTCOMES: dict[ClientStatus, Outcome] = {"works": "passed", "degraded": "passed"}


def _names(_ctx: click.Context, _option: click.Parameter, text: str | None) -> list[str]:
    return [] if text is None else [name.strip() for name in text.split(",") if name.strip()] or [ALL]


clients_option = click.option(
    "--clients",
    "client_names",
    metavar="[NAME,...]",
    is_flag=False,
    flag_value=ALL,
    callback=_names,
    help="Also run as each client, or as these. A failure in one that you name is an error.",
)
markdown_option = click.option(
    "--markdown",
    metavar="FILE",
    type=click.Path(dir_okay=False),
    help="Write the table of clients for a README.",
)


def also_run_as(chosen: ChosenClients) -> Iterator[Line]:
    if chosen.profiles:
        clients = counted(len(chosen.profiles), "client")
        yield (f"  Besides, the table of {clients} takes up to {chosen.most_runs} more runs of each.",)


def say_clients(reports: Sequence[Report]) -> None:
    if not (tabled := [report for report in reports if report.clients]):
        return
    for start in range(0, len(tabled), _TOOLS_PER_TABLE):
        some = tabled[start : start + _TOOLS_PER_TABLE]
        rows: list[list[Part]] = [
            [(clip(each, 30), "strong") for each in ("Client", *(r.target for r in some))]
        ]
        for cells in zip(*(report.clients for report in some), strict=True):
            rows.append([clip(cells[0].label, 40), *((cell.status, cell.badge.tone) for cell in cells)])
        say()
        say_columns(rows)
    say((f"{CAVEAT} See: mrtr clients NAME", "faint"))
    for report in tabled:
        _say_reasons(report)
    if failed := dict.fromkeys(cell.name for report in tabled for cell in report.clients if cell.is_error):
        say()
        say((f"Error: it fails in a client that you named: {', '.join(failed)}.", "bad"))


def _say_reasons(report: Report) -> None:
    """Clients that shared a run, and came out alike, are told together."""
    alike: dict[tuple[str, ...], list[Cell]] = {}
    for cell in (each for each in report.clients if each.status != "works"):
        alike.setdefault((cell.status, cell.evidence, cell.remedy, cell.ending), []).append(cell)
    for cells in alike.values():
        first, names = cells[0], ", ".join(cell.name for cell in cells)
        say()
        say((first.status, first.badge.tone), "  ", (f"{clip(report.target, 60)} as {names}", "strong"))
        for text in dict.fromkeys(
            filter(None, (*(cell.reason for cell in cells), first.ending, first.remedy))
        ):
            say_wrapped(text, 2, 2)
        if evidence := report.evidence(first.evidence):
            say((f"  mrtr show {evidence}", "faint"))


def clients_json(report: Report) -> JsonObject:
    return {
        cell.name: {"status": cell.status, "model": cell.label, "named": cell.named}
        | {"message": cell.message, "remedy": cell.remedy, "evidence": report.evidence(cell.evidence)}
        | {"facts": list(cell.facts), "sources": list(cell.sources)}
        for cell in report.clients
    }


def client_cases(report: Report) -> Iterator[Case]:
    """A failure in a client that was not named is skipped, as it does not change the exit code."""
    for cell in report.clients:
        message, evidence = f"{cell.status}: {cell.message}", report.evidence(cell.evidence)
        lines = (message, cell.remedy, *cell.sources, evidence and f"mrtr show {evidence}", CAVEAT)
        outcome = "failure" if cell.is_error else _OUTCOMES.get(cell.status, "skipped")
        yield Case(report.target, f"client {cell.name}", outcome, message, "\n".join(filter(None, lines)))
