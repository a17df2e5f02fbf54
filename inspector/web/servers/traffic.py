"""The routes of the Traffic page, which lists every frame of a server's connections."""

from fastapi import APIRouter, Request, Response

from inspector.errors import InputError, NotFoundError
from inspector.protocol.model import Frame
from inspector.web import urls
from inspector.web.json_tree import as_download, json_part
from inspector.web.rendering import fragment, page
from inspector.web.servers.traffic_view import FILTERS, open_frame, traffic_page
from inspector.web.workbench import Bench, Workbench

router = APIRouter(prefix="/servers/{server_id}/traffic")


@router.get("")
async def frames(
    request: Request, bench: Bench, server_id: str, q: str = "", kind: str = "", until: int | None = None
) -> Response:
    if kind not in FILTERS:
        raise InputError(f"The kind must be one of: {', '.join(filter(None, FILTERS))}.")
    server = bench.store.servers.get(server_id)
    response = page(
        request,
        "servers/traffic.html",
        server=server,
        tab="traffic",
        traffic=traffic_page(bench.sessions.traffic(server), q, kind, until),
        filters=[(name, label) for name, (label, _) in FILTERS.items()],
        words=q,
        kind=kind,
        paused=until is not None,
    )
    # Typing a filter must not leave a history entry for each letter.
    if request.headers.get("hx-source") == "form#traffic-filter" and "HX-Push-Url" in response.headers:
        del response.headers["HX-Push-Url"]
        response.headers["HX-Replace-Url"] = urls.with_query(request.url.path, q=q, kind=kind)
    return response


@router.get("/{number}/view")
async def opened(bench: Bench, server_id: str, number: int) -> Response:
    view = open_frame(_frame(bench, server_id, number), _url(server_id, number))
    return fragment("servers/frame.html", view=view)


@router.get("/{number}/json")
async def part(
    bench: Bench, server_id: str, number: int, place: str = "", start: int | None = None
) -> Response:
    return json_part(_frame(bench, server_id, number), _url(server_id, number), place, start)


@router.get("/{number}")
async def download(bench: Bench, server_id: str, number: int) -> Response:
    return as_download(_frame(bench, server_id, number))


def _url(server_id: str, number: int) -> str:
    return f"{urls.server(server_id)}/traffic/{number}"


def _frame(bench: Workbench, server_id: str, number: int) -> Frame:
    kept = bench.sessions.traffic(bench.store.servers.get(server_id)).frames
    if frame := next((frame for kept_number, frame in kept if kept_number == number), None):
        return frame
    raise NotFoundError("That frame is no longer kept: newer ones have taken its place.")
