"""Most routes are added after the first page has been served, as loading them takes a tenth of a second.

That page opens its event stream at once, so they are there before anyone can click.
"""

from importlib import import_module

from fastapi import FastAPI
from starlette.types import ASGIApp, Receive, Scope, Send

_MODULES = (
    "servers.routes",
    "sign_in.routes",
    "conversation.sending",
    "servers.completion",
    "servers.raw_request",
    "servers.traffic",
    "conversation.routes",
    "conversation.replies",
    "clients.routes",
    "replay.routes",
    "check.routes",
    "compare.routes",
    "history.routes",
    "share.exporting",
    "share.importing",
    "configs.routes",
    "shell.events",
)


def add_late_routes(app: FastAPI) -> None:
    if not getattr(app.state, "has_every_route", False):
        app.state.has_every_route = True
        for name in _MODULES:
            app.include_router(import_module(f"inspector.web.{name}").router)


def before_they_are_needed(app: ASGIApp) -> ASGIApp:
    async def loading(scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http" and scope["path"] != "/" and not scope["path"].startswith("/static/"):
            add_late_routes(scope["app"])
        await app(scope, receive, send)

    return loading
