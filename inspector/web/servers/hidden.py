"""The page of a server's settings that recordings hide, where one can be revealed or declared no secret."""

from dataclasses import replace

from fastapi import APIRouter, Request, Response

from inspector.errors import NotFoundError
from inspector.protocol.model import Server
from inspector.secrets.credentials import hidden_settings
from inspector.web import urls
from inspector.web.posted import Posted
from inspector.web.rendering import page, see
from inspector.web.workbench import Bench

router = APIRouter(prefix="/servers/{server_id}/hidden")


@router.get("")
async def hidden_values(request: Request, bench: Bench, server_id: str) -> Response:
    return _page(request, bench.store.servers.get(server_id), {})


@router.post("")
async def change(request: Request, bench: Bench, posted: Posted, server_id: str) -> Response:
    """Reveals a value, or changes whether it is secret. Revealing takes a POST, so that no link can do it."""
    server = bench.store.servers.get(server_id)
    if name := posted.get("reveal"):
        # An imported server's values may be variables, which only connecting fills in.
        values = hidden_settings(await bench.sessions.locate(server))
        if name not in values:
            raise NotFoundError(f"This server has no hidden value named “{name}”.")
        return _page(request, server, {name: values[name]})
    shown = ({*server.not_secret, posted.get("show", "")} & hidden_settings(server).keys()) - {
        posted.get("hide")
    }
    await bench.store.servers.save(replace(server, not_secret=tuple(sorted(shown))))
    return see(urls.hidden(server.id))


def _page(request: Request, server: Server, revealed: dict[str, str]) -> Response:
    return page(
        request, "servers/hidden.html", server=server, names=list(hidden_settings(server)), revealed=revealed
    )
