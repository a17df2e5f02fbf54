"""Consenting to an exploration, its map, and stopping it."""

import asyncio

from fastapi import Request, Response

from inspector.app.exploring import Explorations, suite_of
from inspector.app.exporting import file_name, prepared, stored_for_export, write_short_trace
from inspector.client.recording import Watcher
from inspector.errors import InputError, InspectorError, NotFoundError
from inspector.explore.drawing import drawing
from inspector.explore.report import Map
from inspector.explore.stored import stored_map
from inspector.explore.walking import Plan
from inspector.lines import counted
from inspector.protocol.model import Server
from inspector.web import urls
from inspector.web.check.form import Pressed
from inspector.web.check.routes import pressed_on
from inspector.web.explore.form import ExploreForm
from inspector.web.jobs import watching
from inspector.web.posted import Posted
from inspector.web.rendering import page, see
from inspector.web.routing import Router
from inspector.web.workbench import Bench, Workbench

router = Router(prefix="/explorations")


@router.get("/new")
async def consent(request: Request, bench: Bench, of: str, server: str = "") -> Response:
    subject = pressed_on(bench, of)
    chosen = bench.store.servers.find(server or subject.server_id)
    session = bench.sessions.latest(chosen) if chosen else None
    form = ExploreForm(subject, session, bench.store) if session else None
    return _consent_page(request, of, subject, chosen, form)


@router.post("/connect")
async def connect(bench: Bench, posted: Posted, of: str) -> Response:
    """The consent step shows what this server says of the tool, so it has to be asked first."""
    if not (server := bench.store.servers.find(posted.get("server", ""))):
        raise InputError("Choose the server to explore.")
    await bench.connect(server)
    return see(urls.with_query("/explorations/new", of=of, server=server.id))


@router.post("/new")
async def start(request: Request, bench: Bench, posted: Posted, of: str, server: str) -> Response:
    subject, chosen = pressed_on(bench, of), bench.store.servers.get(server)
    form = ExploreForm(subject, await bench.connect(chosen), bench.store)
    try:
        if plan := form.read(posted):
            await form.data.remember()
            await _start(bench, chosen, plan, form.id)
            return see(urls.exploration(form.id))
    except InspectorError as error:
        form.problems["all"] = error
    return _consent_page(request, of, subject, chosen, form)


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


async def _start(bench: Workbench, server: Server, plan: Plan, conversation_id: str) -> None:
    """Returns once there is a run to show. An exploration that has begun is not begun again."""

    async def work(watcher: Watcher) -> None:
        await Explorations(bench, server, [plan], conversation_id).run(watching(watcher))

    if not bench.store.conversations.exists(conversation_id):
        await bench.jobs.begin(conversation_id, work).first_recorded()


def _map(bench: Workbench, conversation_id: str) -> Map:
    if not (found := stored_map(bench.store, conversation_id)):
        raise NotFoundError(f"No exploration has the id “{conversation_id}”. It may have been deleted.")
    return found


def headline(found: Map, running: bool) -> str:
    faults = " and ".join(counted(count, severity) for severity, count in sorted(found.tally.items()))
    if running:
        return f"Exploring: {faults} so far" if faults else "Exploring…"
    return faults or ("No faults found" if found.complete else "No faults found so far")


def _consent_page(
    request: Request, of: str, subject: Pressed, server: Server | None, form: ExploreForm | None
) -> Response:
    return page(
        request, "explore/consent.html", server=server, chosen=server, of=of, subject=subject, form=form
    )
