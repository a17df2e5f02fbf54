"""Carries the OAuth library's requests, and shows them in Traffic without their secrets."""

import re
from collections.abc import Callable
from contextlib import aclosing
from urllib.parse import unquote_plus

import httpx2

from inspector import __version__
from inspector.client.auth.known import Secrets
from inspector.client.transports.addresses import is_loopback, trust
from inspector.protocol.model import Frame, Http, Server
from inspector.protocol.wire.headers import from_bytes
from inspector.protocol.wire.jsontext import as_text, parse
from inspector.secrets.credentials import masker_for
from inspector.secrets.marks import mark
from inspector.secrets.masking import Masker
from inspector.secrets.names import header_secrets

_BODY_BYTES = 256 * 1024
# By pattern and not by parsing, so that a malformed or nested answer is masked too.
_IN_JSON = re.compile(r'"(?P<name>\w*(?:token|secret))"\s*:\s*"(?P<value>(?:[^"\\]|\\.)+)', re.IGNORECASE)
_IN_FORM = re.compile(r"(?:^|[&?])(?P<name>\w*(?:token|secret|assertion|verifier)|code)=(?P<value>[^&\s]+)")
_LABELS = {"code": "authorization_code"}


class OAuthWire:
    """Sends the OAuth library's requests, logs them masked, and learns the secrets in them."""

    def __init__(self, server: Server, secrets: Secrets, log: Callable[[Frame], None]) -> None:
        self._server = server
        self._secrets = secrets
        self._log = log

    def client(self) -> httpx2.AsyncClient:
        headers = {"User-Agent": f"mrtr-inspector/{__version__}"}
        return httpx2.AsyncClient(
            transport=httpx2.MockTransport(self._send), headers=headers, trust_env=False
        )

    def hide(self, text: str) -> str:
        text = self._without_fields(text)
        return self._masker().hide_text(text)

    def log(self, frame: Frame) -> None:
        body = self._without_fields(frame.text).encode()
        self._log(
            self._masker().hide_frame(Frame(frame.sender, body, http=frame.http, failure=frame.failure))
        )

    async def _send(self, request: httpx2.Request) -> httpx2.Response:
        """A client for each request, because only the URL says whether a proxy applies."""
        head = Http(request.method, str(request.url), headers=from_bytes(request.headers.raw))
        if login := head.header("authorization"):
            self._secrets.others |= dict.fromkeys(header_secrets((("client_credentials", login),)))
        self.log(Frame("client", request.content, http=head))
        body, direct = bytearray(), is_loopback(request.url.host)
        try:
            client = httpx2.AsyncClient(verify=trust(self._server.ca_file), trust_env=not direct)
        except (ImportError, ValueError) as error:
            raise httpx2.ProxyError(f"the proxy that the environment names is unusable: {error}") from None
        async with client, aclosing(await client.send(request, stream=True)) as response:
            head = Http(status=response.status_code, headers=from_bytes(response.headers.raw))
            if not head.is_event_stream:
                async for chunk in response.aiter_bytes():
                    body += chunk
                    if len(body) > _BODY_BYTES:
                        break
        self.log(Frame("server", bytes(body), http=head))
        response.headers.pop("Content-Encoding", None)
        return httpx2.Response(response.status_code, headers=response.headers, content=bytes(body))

    def _without_fields(self, text: str) -> str:
        """Also learns the values, to hide them wherever they are echoed."""

        def hidden(found: re.Match[str]) -> str:
            label, written = _LABELS.get(found["name"], found["name"]), found["value"]
            if written.startswith("[secret:"):
                return found[0]
            value = as_text(parse(f'"{written}"')) if found.re is _IN_JSON else unquote_plus(written)
            self._secrets.others[label, value or written] = None
            return found[0].removesuffix(written) + mark(label)

        return _IN_FORM.sub(hidden, _IN_JSON.sub(hidden, text))

    def _masker(self) -> Masker:
        return masker_for(self._server).plus(self._secrets.access_tokens, self._secrets.others)
