"""The event stream of each open page. After any change, an event carries that page, rendered anew."""

import asyncio
import logging
import re
import time
from collections.abc import AsyncIterator
from contextlib import suppress
from urllib.parse import unquote, urlsplit

from fastapi import APIRouter, Request, Response
from sse_starlette import EventSourceResponse
from starlette.types import Message

from inspector.errors import InputError
from inspector.web.workbench import Bench, Workbench

router = APIRouter()

# Other processes' writes are noticed only by polling.
_POLL_SECONDS = 0.3
# The shortest pause between events, so that they come no faster than a browser can show them.
_SHORTEST_REST_SECONDS = 0.08
# A page that is slow to draw, such as a large report, must leave time for the work that it shows.
_REST_FACTOR = 4
_LONGEST_REST_SECONDS = 2
_SAME_FOR_THE_PAGE = ("type", "asgi", "http_version", "method", "scheme", "server", "client", "headers")


@router.get("/events")
async def events(request: Request, bench: Bench, page: str, stamp: str = "") -> Response:
    """Opens the stream. `page` is the open page's address, and `stamp` says when it was drawn."""
    if not re.match(r"/(?![/\s])", page) or unquote(urlsplit(page).path) == request.url.path:
        raise InputError("An event stream needs the path of one of the inspector's pages.")
    return EventSourceResponse(_changes(request, bench, page, stamp))


async def _changes(
    request: Request, bench: Workbench, page: str, drawn_at: str
) -> AsyncIterator[dict[str, str]]:
    """Yields the page's HTML each time the workbench's stamp has changed."""
    while True:
        if (stamp := bench.stamp()) != drawn_at:
            drawn_at, began = stamp, time.monotonic()
            html = await _drawn(request, page)
            rest_seconds = min((time.monotonic() - began) * _REST_FACTOR, _LONGEST_REST_SECONDS)
            if html:
                yield {"id": stamp, "data": html}
            await asyncio.sleep(max(_SHORTEST_REST_SECONDS, rest_seconds))
        else:
            with suppress(TimeoutError):
                await asyncio.wait_for(bench.store.database.written(), _POLL_SECONDS)
                # If the write is this page's own click, the browser closes the stream meanwhile.
                await asyncio.sleep(_SHORTEST_REST_SECONDS)


async def _drawn(request: Request, page: str, redirects: int = 3) -> str:
    """Returns the HTML that a GET of the page would give this browser.

    It is empty if the page is gone or fails, and the browser then keeps what it has.
    """
    address, messages = urlsplit(page), list[Message]()
    scope = {key: request.scope.get(key) for key in _SAME_FOR_THE_PAGE}
    scope.update(path=unquote(address.path), query_string=address.query.encode(), live=True)

    async def no_body() -> Message:
        return {"type": "http.disconnect"}

    async def keep(message: Message) -> None:
        messages.append(message)

    try:
        await request.app(scope, no_body, keep)
    except Exception:
        logging.getLogger(__name__).exception("Could not draw %s", address.path)
        return ""
    head, *body = messages
    if redirects and (location := dict(head["headers"]).get(b"location")):
        return await _drawn(request, location.decode(), redirects - 1)
    if head["status"] != 200:
        return ""
    return b"".join(message.get("body", b"") for message in body).decode()
