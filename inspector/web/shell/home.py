"""The first page."""

from fastapi import APIRouter, Request, Response

from inspector.web.rendering import page
from inspector.web.servers.routes import overview
from inspector.web.workbench import Bench

router = APIRouter()


@router.get("/")
async def home(request: Request, bench: Bench) -> Response:
    if (server := bench.last_server()) is None:
        return page(request, "shell/welcome.html")
    return await overview(request, bench, server.id)
