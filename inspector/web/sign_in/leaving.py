"""Sends the browser to the authorization server."""

import re

from fastapi import Request, Response

from inspector.errors import SignInError
from inspector.protocol.model import Server
from inspector.web.sign_in.waiting import Waiting
from inspector.web.workbench import Workbench

# Printable ASCII only, as it goes into a header.
_WEB_ADDRESS = re.compile(r"https?://[!-~]+", re.IGNORECASE)


async def go_to_sign_in(request: Request, bench: Workbench, server: Server, waiting: Waiting) -> Response:
    """Answers a click. htmx leaves the page, as the content security policy lets no form do that."""
    bench.sign_in_failures.pop(server.id, None)
    here = f"http://{request.headers['host']}"
    url = await bench.sessions.sign_ins.start(server, here, bench.keep_waiting(waiting))
    if not _WEB_ADDRESS.fullmatch(url):
        raise SignInError("authorization", "The authorization endpoint is not an http or https URL.")
    return Response(headers={"HX-Redirect": url})
