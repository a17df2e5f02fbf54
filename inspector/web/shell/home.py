"""The first page. It is the only route that is loaded at launch."""

from fastapi import APIRouter, Request, Response

from inspector.web.rendering import page
from inspector.web.workbench import Bench

router = APIRouter()


@router.get("/")
async def home(request: Request, bench: Bench) -> Response:
    if (server := bench.last_server()) is None:
        return page(request, "welcome.html")
    from inspector.web.servers.routes import overview

    return await overview(request, bench, server.id)
