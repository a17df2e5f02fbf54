"""Builds the web application: its static files, its background work and its error pages."""

import asyncio
import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from pathlib import PurePath

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.staticfiles import StaticFiles
from starlette.exceptions import HTTPException
from starlette.types import Receive, Scope, Send

from inspector.assets import asset_folder
from inspector.client.transports.addresses import is_loopback
from inspector.errors import InputError, InspectorError, NotFoundError, StoreError
from inspector.flags import with_flags
from inspector.web.conversation.resuming import resume_tasks
from inspector.web.guard import Guard
from inspector.web.rendering import fragment, toast
from inspector.web.shell import home
from inspector.web.workbench import Workbench

# Static files.

_TYPES = {".js": "text/javascript; charset=utf-8", ".css": "text/css; charset=utf-8", ".svg": "image/svg+xml"}
# The bundles that every page loads, each with its files in order. Separate requests for them would take a
# fifth of the launch time.
_JOINED = {
    "all.css": ("base", "layout", "conversation", "forms", "compare", "lessons", "map", "report", "check"),
    "first.js": ("key", "theme"),
    "all.js": (
        "vendor/htmx.min",
        "presses",
        "page",
        "shortcuts",
        "forms",
        "live",
        "servers",
        "completion",
        "saves",
    ),
}


class OwnFiles(StaticFiles):
    """Serves the static files, and the bundles in `_JOINED`.

    It sets each content type itself, as Windows may call `.js` plain text, which a browser would not run.
    """

    async def get_response(self, path: str, scope: Scope) -> Response:
        suffix = PurePath(path).suffix
        if path in _JOINED and scope["method"] == "GET":
            files = (asset_folder("static") / f"{name}{suffix}" for name in _JOINED[path])
            response = Response(b"\n".join(file.read_bytes() for file in files))
        else:
            response = await super().get_response(path, scope)
        if response.status_code == 200:
            response.headers["Content-Type"] = _TYPES.get(suffix, "text/plain; charset=utf-8")
        return response


# The application.

_SWEEP_SECONDS = 2


def create_app(bench: Workbench, token: str, host: str, allow_code: bool = False) -> FastAPI:
    """Returns the application for a page that listens on `host` and requires `token`.

    The page runs code, such as a lesson's, only on loopback or with `allow_code`.
    """
    bench.runs_code = allow_code or is_loopback(host)
    app = FastAPI(lifespan=_lifespan, openapi_url=None)
    app.state.workbench = bench
    app.mount("/static", OwnFiles(directory=asset_folder("static")))
    app.router.routes += home.router.routes
    app.router.default = _features
    for kind in (InspectorError, HTTPException, RequestValidationError):
        app.add_exception_handler(kind, _explain)
    app.add_middleware(Guard, token=token, host=host)
    return app


async def _features(scope: Scope, receive: Receive, send: Send) -> None:
    """Handles every request but the first page's, importing those routes at the first such request.

    They import most of the program, which the first page does not need. That page's event stream comes here
    at once, so the routes are loaded before anyone can click.
    """
    from inspector.web.features import router

    await router(scope, receive, send)


@asynccontextmanager
async def _lifespan(app: FastAPI) -> AsyncIterator[None]:
    bench: Workbench = app.state.workbench
    sweeping = asyncio.create_task(_sweep(bench))
    async with bench.sessions:
        yield
        # The sweep is stopped first, or it would resume the tasks that shutting down interrupts.
        sweeping.cancel()
        with suppress(asyncio.CancelledError):
            await sweeping
        await bench.watches.close()
        await bench.jobs.close()
        await bench.warm.stop()
        await bench.mocks.close()


async def _sweep(bench: Workbench) -> None:
    """Tidies up after other processes every few seconds, for as long as the page is served.

    Any process that shares the store may die in the middle of a round or a task, or delete a conversation
    that a mock is serving.
    """
    while True:
        try:
            await bench.mocks.stop_deleted()
            await bench.store.recorder.close_abandoned()
            await resume_tasks(bench)
        except InspectorError as error:
            logging.getLogger(__name__).debug("Could not close abandoned rounds: %s", error)
        await asyncio.sleep(_SWEEP_SECONDS)


async def _explain(request: Request, error: Exception) -> Response:
    """Turns an error into a response with a fitting status: a toast for htmx, and otherwise a whole page."""
    if isinstance(error, HTTPException):
        status = error.status_code
        message = "There is no page at this address." if status == 404 else str(error.detail)
    elif isinstance(error, RequestValidationError):
        names = ", ".join(str(problem["loc"][-1]) for problem in error.errors())
        status, message = 400, f"This address has a missing or unusable value for: {names}."
    else:
        kinds = ((NotFoundError, 404), (InputError, 400), (StoreError, 507))
        status, message = (
            next((code for kind, code in kinds if isinstance(error, kind)), 424),
            with_flags(error),
        )
    if "hx-request" not in request.headers:
        return fragment("shell/error.html", status, message=message)
    return toast(message, status)
