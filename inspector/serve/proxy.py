"""The three kinds of proxy, each with its recording."""

import asyncio
import hmac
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
from inspector.serve.http_tap import tapped, target_of
from inspector.serve.listening import Service, serving, whole_body
from inspector.serve.proxy_key import KEY_PARAMETER, with_key
from inspector.serve.reverse import Reverse
from inspector.serve.tap import tapping
from inspector.serve.wrapper import wrap

_NO_KEY = (
    "This proxy adds credentials, so it serves only the whole URL that `mrtr proxy` printed, with its key."
)


@asynccontextmanager
async def on_port(
    server: Server, port: int, folder: Path | None, complain: Callable[[str], None], key: str = ""
) -> AsyncIterator[str]:
    """Serves the proxy, and gives the URL for the client. The server's variables must have been filled in.

    With a `key`, only requests that carry it are served. Without one, the saved sign-in is not used.
    """
    server = server if key else server.signed_in_by(None)
    # The addresses that HTTP+SSE streams have given their clients for posting.
    endpoints: set[str] = set()
    async with (
        tapping(folder, server, "http", _masker(server), complain) as tap,
        aclosing(Bridge(server) if server.command else Reverse(server)) as behind,
    ):
        app = tapped(_until_the_client_leaves(behind), tap, _masker(server), endpoints, server.bearer)
        async with serving(Service(_needing_key(app, key, endpoints)), port) as url:
            yield with_key(url, key)


async def on_stdio(server: Server, folder: Path | None, complain: Callable[[str], None]) -> int:
    async with tapping(folder, server, "stdio", _masker(server), complain) as tap:
        return await wrap(server, tap, _masker(server))


def _masker(server: Server) -> Masker:
    # A client's config puts the server's credentials into the proxy's own environment.
    inherited = os.environ.items() if server.command else ()
    named = (each for each in inherited if looks_secret(each[0]) and each[0] not in ("PWD", "OLDPWD"))
    in_urls = (secret for _, value in inherited for secret in secrets_in_url(value))
    return Masker((*masker_for(server).secrets, *named, *in_urls))


def _needing_key(app: ASGIApp, key: str, endpoints: set[str]) -> ASGIApp:
    """Refuses a request that lacks the key, and takes the key out of one that has it."""

    async def guarded(scope: Scope, receive: Receive, send: Send) -> None:
        pairs = scope["query_string"].split(b"&")
        ours = [pair for pair in pairs if pair.startswith(f"{KEY_PARAMETER}=".encode())]
        scope["query_string"] = b"&".join(pair for pair in pairs if pair not in ours)
        has_key = any(hmac.compare_digest(pair.partition(b"=")[2], key.encode()) for pair in ours)
        if not key or has_key or target_of(scope) in endpoints:
            await app(scope, receive, send)
        else:
            await PlainTextResponse(_NO_KEY, 403)(scope, receive, send)

    return guarded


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
