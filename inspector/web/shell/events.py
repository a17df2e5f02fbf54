"""One stream for each page, which says only that something changed."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import suppress

from fastapi import Response
from sse_starlette import EventSourceResponse

from inspector.web.routing import Router
from inspector.web.workbench import Bench, Workbench

router = Router()

# Other processes' writes are noticed by looking; a flood is announced no faster than a page redraws.
_LOOK_SECONDS = 0.3
_CALM_SECONDS = 0.08


@router.get("/events")
async def events(bench: Bench) -> Response:
    return EventSourceResponse(_stamps(bench))


async def _stamps(bench: Workbench) -> AsyncIterator[dict[str, str | int]]:
    announced = ""
    while True:
        if (stamp := bench.stamp()) != announced:
            announced = stamp
            yield {"data": stamp, "retry": 500}
        else:
            with suppress(TimeoutError):
                await asyncio.wait_for(bench.store.database.written(), _LOOK_SECONDS)
        await asyncio.sleep(_CALM_SECONDS)
