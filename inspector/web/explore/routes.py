"""Consenting to an exploration, its map, and stopping it."""

import asyncio

from fastapi import Request, Response

from inspector.app.exploring import Explorations, suite_of
from inspector.app.exporting import file_name, prepared, stored_for_export, write_short_trace
from inspector.errors import NotFoundError
from inspector.explore.drawing import drawing
from inspector.explore.report import Map
from inspector.explore.stored import stored_map
from inspector.lines import counted
from inspector.web import urls
from inspector.web.check.consent import add_consent
from inspector.web.explore.form import ExploreForm
from inspector.web.rendering import page, see
from inspector.web.routing import Router
from inspector.web.workbench import Bench, Workbench

router = Router(prefix="/explorations")
add_consent(router, "explore", ExploreForm, Explorations, urls.exploration)


@router.get("/{conversation_id}")
async def report(request: Request, bench: Bench, conversation_id: str) -> Response:
    found, running = _map(bench, conversation_id), bench.jobs.runs_many(conversation_id)
    # Only the first run is read, as all of them together may be large.
    first = bench.store.conversations.branch(
        conversation_id, found.edges[0].evidence if found.edges else conversation_id
    )
    return page(
        request,
        "explore/report.html",
        server=bench.store.servers.find(first.connection.server_id),
        conversation_id=conversation_id,
        first=first,
        found=found,
        running=running,
        headline=headline(found, running),
        drawn=drawing(found),
    )


@router.get("/{conversation_id}/suite")
async def suite(bench: Bench, conversation_id: str) -> Response:
    found, runs = _map(bench, conversation_id), stored_for_export(bench.store, conversation_id)
    (safe,) = await asyncio.to_thread(lambda: prepared([suite_of(runs, found)]).conversations)
    headers = {"Content-Disposition": f'attachment; filename="{file_name(safe)}"'}
    return Response(write_short_trace([safe]), media_type="application/octet-stream", headers=headers)


@router.post("/{conversation_id}/stop")
async def stop(bench: Bench, conversation_id: str) -> Response:
    await bench.jobs.stop(conversation_id)
    return see(urls.exploration(conversation_id))


def _map(bench: Workbench, conversation_id: str) -> Map:
    if not (found := stored_map(bench.store, conversation_id)):
        raise NotFoundError(f"No exploration has the id “{conversation_id}”. It may have been deleted.")
    return found


def headline(found: Map, running: bool) -> str:
    faults = " and ".join(counted(count, severity) for severity, count in sorted(found.tally.items()))
    if running:
        return f"Exploring: {faults} so far" if faults else "Exploring…"
    return faults or ("No faults found" if found.complete else "No faults found so far")
