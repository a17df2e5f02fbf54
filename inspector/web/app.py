"""The web application."""

import asyncio
import logging
import secrets
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.staticfiles import StaticFiles
from starlette.exceptions import HTTPException

from inspector.assets import asset_folder
from inspector.errors import InputError, InspectorError, NotFoundError, StoreError
from inspector.flags import with_flags
from inspector.store import Store
from inspector.web.check import routes as check
from inspector.web.clients import routes as clients
from inspector.web.compare import routes as compare
from inspector.web.configs import routes as configs
from inspector.web.conversation import replies, sending
from inspector.web.conversation import routes as conversation
from inspector.web.conversation.resuming import resume_tasks
from inspector.web.guard import Guard
from inspector.web.history import routes as history
from inspector.web.rendering import fragment, toast
from inspector.web.replay import routes as replay
from inspector.web.servers import completion, raw_request, traffic
from inspector.web.servers import routes as servers
from inspector.web.share import exporting, importing
from inspector.web.shell import routes as shell
from inspector.web.sign_in import routes as sign_in
from inspector.web.workbench import Workbench

_SWEEP_SECONDS = 2
_ROUTERS = (
    shell.router,
    servers.router,
    sign_in.router,
    sending.router,
    completion.router,
    raw_request.router,
    traffic.router,
    conversation.router,
    replies.router,
    clients.router,
    replay.router,
    check.router,
    compare.router,
    history.router,
    exporting.router,
    importing.router,
    configs.router,
)


async def access_token(store: Store) -> str:
    """It is kept, so that an open page goes on working after a restart."""
    if not store.settings.get("token"):
        await store.settings.set("token", secrets.token_urlsafe(24))
    return store.settings.get("token")


def create_app(bench: Workbench, token: str, host: str) -> FastAPI:
    app = FastAPI(lifespan=_lifespan, openapi_url=None)
    app.state.workbench = bench
    app.mount("/static", StaticFiles(directory=asset_folder("static")))
    app.router.routes += [route for router in _ROUTERS for route in router.routes]
    for kind in (InspectorError, HTTPException, RequestValidationError):
        app.add_exception_handler(kind, _explain)
    app.add_middleware(Guard, token=token, host=host)
    return app


@asynccontextmanager
async def _lifespan(app: FastAPI) -> AsyncIterator[None]:
    bench: Workbench = app.state.workbench
    sweeping = asyncio.create_task(_sweep(bench))
    async with bench.sessions:
        yield
        # It ends first, or it would take up the tasks that closing interrupts.
        sweeping.cancel()
        with suppress(asyncio.CancelledError):
            await sweeping
        await bench.jobs.close()
        await bench.mocks.close()


async def _sweep(bench: Workbench) -> None:
    """Any process that shares the store may die in the middle of a round, or delete a conversation."""
    while True:
        try:
            await bench.mocks.stop_deleted()
            await bench.store.recorder.close_abandoned()
            await resume_tasks(bench)
        except InspectorError as error:
            logging.getLogger(__name__).debug("Could not close abandoned rounds: %s", error)
        await asyncio.sleep(_SWEEP_SECONDS)


async def _explain(request: Request, error: Exception) -> Response:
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
