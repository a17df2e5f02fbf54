"""Access control for every route. Whoever can drive the inspector can use its saved credentials."""

import hmac
import ipaddress
import re
import socket
from urllib.parse import urlencode

from starlette.datastructures import URL, MutableHeaders, QueryParams
from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from inspector.client.auth import CALLBACK_PATH
from inspector.web.rendering import fragment, toast

_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; img-src 'self' data:; "
        "media-src data:; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    ),
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
}
_KEY_HEADER = "x-inspector-key"
# These can be read without the token. Static files are the same for everyone. An icon's address and the
# OAuth callback's one-time state cannot be guessed, and neither request can carry a header of ours.
_OPEN_PATHS = re.compile(
    "|".join((r"/static/.+", r"/servers/[^/]+/icons/\w+", CALLBACK_PATH.format(issuer_hash=r"[\w-]+")))
)
_SIGN_IN = "To sign in, open the URL with ?token= that `mrtr` printed when it started."


class Guard:
    """Lets only the signed-in user's own page reach the routes, and adds the security headers.

    It sets no cookie, because a browser sends cookies to every port of a host, the server under test
    included. The page keeps the token in its own storage, and sends it with each request (`static/key.js`).
    """

    def __init__(self, app: ASGIApp, token: str, host: str) -> None:
        self._app = app
        self._token = token
        self._names = {"localhost", host.lower()}
        if host in ("0.0.0.0", "::"):
            self._names.add(socket.gethostname().lower())

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            await self._app(scope, receive, send)
            return
        if scope["type"] != "http":
            return
        token_in_url = self._move_token_to_header(scope)

        async def send_guarded(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                headers.update(_HEADERS)
                headers.setdefault("Cache-Control", "no-store")
                # A redirect to another of our pages must stay signed in.
                if token_in_url and re.match(r"/\w", location := headers.get("location", "")):
                    headers["location"] = str(URL(location).include_query_params(token=self._token))
            await send(message)

        await (self._instead(Request(scope)) or self._app)(scope, receive, send_guarded)

    def _move_token_to_header(self, scope: Scope) -> bool:
        """Moves a valid `?token=` into the request's headers, and returns whether there was one.

        Routes never see the token in the URL, so no page can put it into a link.
        """
        query = QueryParams(scope["query_string"])
        if scope["method"] != "GET" or not _equals(query.get("token", ""), self._token):
            return False
        scope["query_string"] = urlencode(
            [pair for pair in query.multi_items() if pair[0] != "token"]
        ).encode()
        MutableHeaders(scope=scope)[_KEY_HEADER] = self._token
        return True

    def _instead(self, request: Request) -> Response | None:
        """Returns the response for a request that must not reach its route, or None to let it through."""
        host = request.headers.get("host", "")
        if not self._is_ours(host):
            return PlainTextResponse("The inspector does not answer to this host name. Use 127.0.0.1.", 403)
        if _is_cross_origin(request, host):
            return PlainTextResponse("The inspector refuses requests from other sites.", 403)
        if _equals(request.headers.get(_KEY_HEADER, ""), self._token):
            return None
        if request.method == "GET" and _OPEN_PATHS.fullmatch(request.scope["path"]):
            return None
        if "hx-request" in request.headers:
            return toast(_SIGN_IN, 401)
        # A browser that opens an address cannot add the header, so it gets a script that asks again.
        if request.method == "GET" and "text/html" in request.headers.get("accept", ""):
            return fragment("shell/loader.html")
        return PlainTextResponse(_SIGN_IN, 401)

    def _is_ours(self, host: str) -> bool:
        """Returns whether the Host header names this machine.

        DNS rebinding needs a host name, so any IP address is safe.
        """
        name = host[1:].partition("]")[0] if host.startswith("[") else host.partition(":")[0]
        try:
            ipaddress.ip_address(name)
        except ValueError:
            return name.lower() in self._names
        return True


def _equals(given: str, secret: str) -> bool:
    return hmac.compare_digest(given.encode(errors="replace"), secret.encode())


def _is_cross_origin(request: Request, host: str) -> bool:
    """Returns whether another site made the request.

    Following a link to a page does not count, as a GET has no effects.
    """
    headers = request.headers
    if request.method == "GET" and headers.get("sec-fetch-dest") == "document":
        return False
    if headers.get("sec-fetch-site", "none") not in ("same-origin", "none"):
        return True
    return headers.get("origin", f"http://{host}") != f"http://{host}"
