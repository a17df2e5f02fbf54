"""The traces of a server's project: listing, opening and replaying them."""

import asyncio
import os
from pathlib import Path
from typing import NamedTuple

from fastapi import APIRouter, Request, Response

from inspector.app.project import Project
from inspector.app.replaying import ReplayRequest
from inspector.app.sharing import import_files
from inspector.app.sources import load_sources
from inspector.client.recording import RoundListener
from inspector.errors import InputError, InspectorError, NotFoundError
from inspector.files.disk import read_file
from inspector.protocol.summary import Badge
from inspector.web import urls
from inspector.web.posted import Posted
from inspector.web.project.servers import as_tested, project_of, project_view, synced_with_project
from inspector.web.rendering import page, see
from inspector.web.replay.results import Results, replay_into
from inspector.web.workbench import Bench

router = APIRouter(prefix="/servers/{server_id}/traces")


class TraceRow(NamedTuple):
    """One trace file, with the results of its latest replay."""

    name: str
    results: Results | None
    badge: Badge


@router.get("")
async def traces(request: Request, bench: Bench, server_id: str) -> Response:
    server = bench.store.servers.get(server_id)
    if not (view := project_view(bench.store, server)):
        raise NotFoundError("A lesson's server has no project.")
    rows = []
    for name, file in _files(view.project).items():
        results = bench.results.get(f"{server.id}/{file}")
        rows.append(TraceRow(name, results, results.badge(bench) if results else Badge("not run", "")))
    running = bench.jobs.is_replaying_or_checking(_job_id(server.id))
    return page(request, "project/traces.html", server=server, project=view, rows=rows, running=running)


@router.post("/replay")
async def replay(bench: Bench, posted: Posted, server_id: str) -> Response:
    """Replays the file that is named, or all of them."""
    saved, job_id = bench.store.servers.get(server_id), _job_id(server_id)
    project = project_of(bench.store, saved)
    files = [_file(project, posted["file"])] if "file" in posted else list(_files(project).values())
    if bench.jobs.is_replaying_or_checking(job_id):
        raise InputError("Traces are being replayed already. Wait for that, or stop it.")
    await bench.use_current_code(saved)
    server = as_tested(bench.store, await synced_with_project(bench.store, saved, project), project)
    due = {file: Results(job_id) for file in files}
    bench.results |= {f"{server.id}/{file}": results for file, results in due.items()}

    async def work(on_round: RoundListener) -> None:
        for file, results in due.items():
            try:
                sources = await asyncio.to_thread(load_sources, [file])
                wanted = ReplayRequest(server, sources, project=project)
            except InspectorError as error:
                results.problem, results.has_ended = error, True
                continue
            if server.copy:
                # As in a terminal, each trace starts from the same data.
                await bench.sessions.forget(server)
            await replay_into(results, bench, wanted, on_round)

    bench.jobs.begin(job_id, work)
    return see(urls.traces(server.id))


@router.post("/stop")
async def stop(bench: Bench, server_id: str) -> Response:
    await bench.jobs.stop(_job_id(server_id))
    return see(urls.traces(server_id))


@router.post("/open")
async def open_trace(bench: Bench, posted: Posted, server_id: str) -> Response:
    file = _file(project_of(bench.store, bench.store.servers.get(server_id)), posted.get("file", ""))
    imported = await import_files(bench.store, [(file, read_file(file))])
    return see(urls.conversation(imported[0].id) if len(imported) == 1 else "/history")


def _files(project: Project) -> dict[str, str]:
    """Returns the path of each trace, by its name inside the folder of traces."""
    return {
        Path(os.path.relpath(file, project.traces_folder)).as_posix(): file for file in project.trace_files()
    }


def _file(project: Project, name: str) -> str:
    if not (file := _files(project).get(name)):
        raise NotFoundError(f"The project has no trace “{name}”.")
    return file


def _job_id(server_id: str) -> str:
    return f"traces-{server_id}"
