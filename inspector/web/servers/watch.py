"""Watching a server's resources and lists, and listing its tasks."""

from typing import NamedTuple

from fastapi import APIRouter, Request, Response

from inspector.client.lists import lists_tasks, read_tasks
from inspector.client.subscription import subscribe
from inspector.errors import InspectorError
from inspector.protocol.catalog import catalog
from inspector.protocol.model import Server
from inspector.protocol.summary import clip
from inspector.protocol.tasks import LISTED
from inspector.protocol.updates import LISTS
from inspector.protocol.wire.jsontext import as_text
from inspector.web import urls
from inspector.web.posted import Posted
from inspector.web.rendering import fragment, page, see
from inspector.web.workbench import Bench, Workbench

router = APIRouter(prefix="/servers/{server_id}")
_SHOWN_UPDATES, _SHOWN_CHARACTERS, _OFFERED = 50, 5000, 200


class UpdateRow(NamedTuple):
    """One update, cut to fit the page."""

    number: int
    time: str
    subject: str
    text: str
    failed: bool


@router.get("/watch")
async def show(request: Request, bench: Bench, server_id: str) -> Response:
    server = bench.store.servers.get(server_id)
    watch = bench.subscriptions.get(server.id)
    return _page(
        request, bench, server, watch.resources if watch else [], watch.lists if watch else list(LISTS)
    )


@router.post("/watch")
async def start(request: Request, bench: Bench, posted: Posted, server_id: str) -> Response:
    server = bench.store.servers.get(server_id)
    ticked = [uri for name, uri in posted.items() if name.startswith("resource-")]
    resources, lists = ticked + posted.get("others", "").split(), [name for name in LISTS if name in posted]
    if not (resources or lists):
        return _page(request, bench, server, resources, lists, "Choose a list or a resource.")
    try:
        begun = await subscribe(await bench.connect(server), resources, lists)
    except InspectorError as error:
        return _page(request, bench, server, resources, lists, error)
    earlier, bench.subscriptions[server.id] = bench.subscriptions.get(server.id), begun
    if earlier:
        await earlier.close()
    return see(f"{urls.server(server.id)}/watch")


@router.post("/watch/stop")
async def stop(bench: Bench, server_id: str) -> Response:
    if watch := bench.subscriptions.get(server_id):
        await watch.close()
    return see(f"{urls.server(server_id)}/watch")


@router.post("/tasks")
async def list_tasks(bench: Bench, server_id: str) -> Response:
    found = await read_tasks(await bench.connect(bench.store.servers.get(server_id)))
    rows = [[clip(as_text(task.get(name)), 200) for name in LISTED] for task in found[:_OFFERED]]
    return fragment("servers/tasks.html", rows=rows, more=len(found) - len(rows))


def _page(
    request: Request,
    bench: Workbench,
    server: Server,
    resources: list[str],
    lists: list[str],
    problem: str | InspectorError = "",
) -> Response:
    session, watch = bench.sessions.current(server), bench.subscriptions.get(server.id)
    offered = catalog(session.connection) if session else None
    listed = [entry.name for entry in offered.of_kind("resource")[:_OFFERED]] if offered else []
    rows = [
        UpdateRow(
            number,
            f"{update.at:%H:%M:%S}",
            clip(update.uri or update.kind, 200),
            _start_of(update.text),
            bool(update.problem),
        )
        for number, update, _ in (list(watch.kept)[::-1][:_SHOWN_UPDATES] if watch else ())
    ]
    return page(
        request,
        "servers/watch.html",
        server=server,
        watch=watch,
        rows=rows,
        lists=[(name, name in lists) for name in LISTS if not offered or name in offered.capabilities],
        resources=[(uri, uri in resources) for uri in listed],
        others=" ".join(uri for uri in resources if uri not in listed),
        problem=problem,
        has_tasks=bool(session and lists_tasks(session.connection)),
    )


def _start_of(text: str) -> str:
    return text[:_SHOWN_CHARACTERS] + ("…" if len(text) > _SHOWN_CHARACTERS else "")
