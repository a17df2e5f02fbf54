"""The table of clients in a check's report: running it, and its Markdown."""

from collections.abc import Iterable
from dataclasses import replace

from fastapi import Response

from inspector.app.client_table import add_clients, chosen_clients, refuse_if_acting
from inspector.check.clients.cells import Cell
from inspector.check.clients.markdown import clients_markdown
from inspector.check.report import Report
from inspector.check.stored import stored_report
from inspector.client.profiles.files import ALL, Profiles
from inspector.client.recording import Watcher
from inspector.errors import InputError, NotFoundError
from inspector.web import urls
from inspector.web.rendering import see
from inspector.web.routing import Router
from inspector.web.workbench import Bench, Workbench

router = Router(prefix="/checks")
_WORST_FIRST = ("fails", "degraded", "unknown", "works")


@router.post("/{check_id}/clients")
async def run(bench: Bench, check_id: str) -> Response:
    # The stored report is shared, so the table goes into a copy.
    report = replace(_report(bench, check_id))
    if not report.had_good_run:
        raise InputError("The check had no good run to compare with.")
    connection = bench.store.conversations.branch(check_id, report.results[0].evidence).connection
    server, chosen = bench.store.servers.get(connection.server_id), chosen_clients([ALL], bench.store.folder)
    refuse_if_acting(connection.profile, chosen)

    async def work(watcher: Watcher) -> None:
        await add_clients(bench, server, report, chosen, watcher=watcher)

    await bench.jobs.begin(check_id, work).first_recorded()
    return see(urls.check(check_id))


@router.get("/{check_id}/clients.md")
async def markdown(bench: Bench, check_id: str) -> Response:
    if not (report := _report(bench, check_id)).clients:
        raise NotFoundError("This check has no table of clients.")
    headers = {"Content-Disposition": 'attachment; filename="clients.md"'}
    return Response(clients_markdown([report]), headers=headers, media_type="text/markdown")


def worst_first(cells: Iterable[Cell]) -> list[Cell]:
    return sorted(cells, key=lambda cell: _WORST_FIRST.index(cell.status))


def most_runs(bench: Workbench) -> int:
    return len(Profiles(bench.store.folder).names) + 1


def _report(bench: Workbench, check_id: str) -> Report:
    if report := stored_report(bench.store, check_id):
        return report
    raise NotFoundError("No report of that check is stored.")
