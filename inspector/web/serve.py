"""Serves the page until it is told to stop."""

import asyncio
import socket
from contextlib import suppress

import uvicorn
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from inspector.errors import InspectorError
from inspector.protocol.model import Server
from inspector.web.rendering import toast
from inspector.web.workbench import Workbench


async def serve(app: ASGIApp, bench: Workbench, listener: socket.socket, server: Server | None) -> None:
    """Serves the application on the socket until it is stopped, and meanwhile connects to `server`."""
    config = uvicorn.Config(
        _ending_quietly(app), log_level="warning", ws="none", proxy_headers=False, timeout_graceful_shutdown=2
    )
    connecting = asyncio.create_task(_connect(bench, server))
    await uvicorn.Server(config).serve([listener])
    connecting.cancel()


def _ending_quietly(app: ASGIApp) -> ASGIApp:
    """Wraps the application so that requests that are cancelled at shutdown end with a message.

    uvicorn cancels the requests that still wait, and would print a traceback for each.
    """

    async def quiet(scope: Scope, receive: Receive, send: Send) -> None:
        answering = False

        async def watched(message: Message) -> None:
            nonlocal answering
            answering = True
            await send(message)

        try:
            await app(scope, receive, watched)
        except asyncio.CancelledError:
            if scope["type"] != "http":
                raise
            if not answering:
                await toast("The inspector was stopped before it had done that.", 503)(scope, receive, send)

    return quiet


async def _connect(bench: Workbench, server: Server | None) -> None:
    # The server's page explains a failure.
    with suppress(InspectorError):
        if server:
            await bench.connect(server)
