"""Most routes are added after the first page has been served, as loading them takes a tenth of a second.

That page opens its event stream at once, so they are there before anyone can click.
"""

from importlib import import_module

from fastapi import FastAPI
from starlette.types import ASGIApp, Receive, Scope, Send

_MODULES = (
    "servers",
    "sign_in",
    "sending",
    "completion",
    "raw_request",
    "traffic",
    "conversations",
    "replies",
    "other_clients",
    "replaying",
    "checking",
    "comparing",
    "history",
    "exporting",
    "importing",
    "configs",
    "events",
)


def add_late_routes(app: FastAPI) -> None:
    if not getattr(app.state, "has_every_route", False):
        app.state.has_every_route = True
        for name in _MODULES:
            app.include_router(import_module(f"inspector.web.routes.{name}").router)


def before_they_are_needed(app: ASGIApp) -> ASGIApp:
    async def loading(scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http" and scope["path"] != "/" and not scope["path"].startswith("/static/"):
            add_late_routes(scope["app"])
        await app(scope, receive, send)

    return loading
