"""The three kinds of proxy, each with its recording."""

import asyncio
import os
from collections.abc import AsyncIterator, Callable
from contextlib import aclosing, asynccontextmanager
from pathlib import Path

from starlette.requests import ClientDisconnect, Request
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from inspector.errors import InputError
from inspector.protocol.model import Server
from inspector.secrets.credentials import masker_for
from inspector.secrets.judging import looks_secret
from inspector.secrets.masking import Masker
from inspector.secrets.names import secrets_in_url
from inspector.serve.bridge import Bridge
from inspector.serve.http_tap import tapped
from inspector.serve.listening import Service, serving, whole_body
from inspector.serve.reverse import Reverse
from inspector.serve.tap import tapping
from inspector.serve.wrapper import wrap


@asynccontextmanager
async def on_port(
    server: Server, port: int, folder: Path | None, complain: Callable[[str], None]
) -> AsyncIterator[str]:
    """Gives the URL for the client. The server's variables must have been filled in."""
    async with (
        tapping(folder, server, "http", _masker(server), complain) as tap,
        aclosing(Bridge(server) if server.command else Reverse(server)) as behind,
        serving(
            Service(tapped(_until_the_client_leaves(behind), tap, _masker(server), server.bearer)), port
        ) as url,
    ):
        yield url


async def on_stdio(server: Server, folder: Path | None, complain: Callable[[str], None]) -> int:
    async with tapping(folder, server, "stdio", _masker(server), complain) as tap:
        return await wrap(server, tap, _masker(server))


def _masker(server: Server) -> Masker:
    # A client's config puts the server's credentials into the proxy's own environment.
    inherited = os.environ.items() if server.command else ()
    named = (each for each in inherited if looks_secret(each[0]) and each[0] not in ("PWD", "OLDPWD"))
    in_urls = (secret for _, value in inherited for secret in secrets_in_url(value))
    return Masker((*masker_for(server).secrets, *named, *in_urls))


def _until_the_client_leaves(behind: Bridge | Reverse) -> ASGIApp:
    async def app(scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope, receive)
        try:
            body = await whole_body(request)
        except (InputError, ClientDisconnect) as error:
            await PlainTextResponse(str(error), 413)(scope, receive, send)
            return
        handling = asyncio.create_task(behind.handle(request, body, send))
        leaving = asyncio.ensure_future(receive())
        try:
            await asyncio.wait([handling, leaving], return_when=asyncio.FIRST_COMPLETED)
        finally:
            handling.cancel()
            leaving.cancel()
            await asyncio.gather(handling, leaving, return_exceptions=True)

    return app
