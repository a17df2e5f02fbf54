"""Stands in front of every route. Whoever can drive the inspector can use its saved credentials."""

import hmac
import ipaddress
import re
import socket
from urllib.parse import quote, urlencode

from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.responses import PlainTextResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from inspector.client.auth import CALLBACK_PATH
from inspector.web.rendering import toast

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
_CALLBACK = re.compile(CALLBACK_PATH.format(issuer_hash=r"[\w-]+"))
_COOKIE_SECONDS = 90 * 24 * 3600
_SIGN_IN = "To sign in, open the URL with ?token= that `mrtr` printed when it started."


class Guard:
    """Lets only the signed-in user's own page reach the routes, and adds the security headers."""

    def __init__(self, app: ASGIApp, token: str, host: str) -> None:
        self._app = app
        self._token = token
        # A server under test on another port is sent the cookie too. So it only lets its holder read.
        self._to_read, self._to_act = (
            hmac.new(token.encode(), use, "sha256").hexdigest() for use in (b"read", b"act")
        )
        self._names = {"localhost", host.lower()}
        if host in ("0.0.0.0", "::"):
            self._names.add(socket.gethostname().lower())

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_guarded(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                headers.update(_HEADERS)
                headers.setdefault("Cache-Control", "no-store")
            await send(message)

        if scope["type"] == "lifespan":
            await self._app(scope, receive, send)
        elif scope["type"] == "http":
            await (self._instead(Request(scope)) or self._app)(scope, receive, send_guarded)

    def _instead(self, request: Request) -> Response | None:
        """The response for a request that must not reach its route."""
        host = request.headers.get("host", "")
        if not self._is_ours(host):
            return PlainTextResponse("The inspector does not answer to this host name. Use 127.0.0.1.", 403)
        if _is_cross_origin(request, host):
            return PlainTextResponse("The inspector refuses requests from other sites.", 403)
        # It comes from an authorization server, perhaps with no cookie. Its one-time state authenticates it.
        if request.method == "GET" and _CALLBACK.fullmatch(request.scope["path"]):
            return None
        # Cookies ignore ports, so each inspector on this machine needs its own name.
        cookie = f"mrtr-{request.scope['server'][1]}"
        if request.method == "GET" and _equals(request.query_params.get("token", ""), self._token):
            rest = urlencode([pair for pair in request.query_params.multi_items() if pair[0] != "token"])
            path = "/" + quote(request.scope["path"].lstrip("/"))
            response = RedirectResponse(f"{path}{'?' if rest else ''}{rest}#key={self._to_act}", 303)
            response.set_cookie(cookie, self._to_read, _COOKIE_SECONDS, httponly=True, samesite="lax")
            return response
        may_read = _equals(request.cookies.get(cookie, ""), self._to_read)
        may_act = _equals(request.headers.get("x-inspector-key", ""), self._to_act)
        if may_read and (may_act or request.method in ("GET", "HEAD")):
            return None
        return toast(_SIGN_IN, 401) if "hx-request" in request.headers else PlainTextResponse(_SIGN_IN, 401)

    def _is_ours(self, host: str) -> bool:
        """DNS rebinding needs a name, so any plain address is safe."""
        name = host[1:].partition("]")[0] if host.startswith("[") else host.partition(":")[0]
        try:
            ipaddress.ip_address(name)
        except ValueError:
            return name.lower() in self._names
        return True


def _equals(given: str, secret: str) -> bool:
    return hmac.compare_digest(given.encode(errors="replace"), secret.encode())


def _is_cross_origin(request: Request, host: str) -> bool:
    """Another site may link to a page, as GET has no effects, and do nothing else."""
    headers = request.headers
    if request.method == "GET" and headers.get("sec-fetch-dest") == "document":
        return False
    if headers.get("sec-fetch-site", "none") not in ("same-origin", "none"):
        return True
    return headers.get("origin", f"http://{host}") != f"http://{host}"
