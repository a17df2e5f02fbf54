"""The first page."""

from fastapi import Request, Response

from inspector.web.rendering import page
from inspector.web.routing import Router
from inspector.web.servers.routes import overview
from inspector.web.workbench import Bench

router = Router()


@router.get("/")
async def home(request: Request, bench: Bench) -> Response:
    if (server := bench.last_server()) is None:
        return page(request, "shell/welcome.html")
    return await overview(request, bench, server.id)
