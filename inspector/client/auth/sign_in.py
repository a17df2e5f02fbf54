"""One server's sign-in, as transports and people use it."""

import asyncio
import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from importlib import import_module
from typing import TYPE_CHECKING, Literal, TypeAlias

from inspector.client.auth.known import Known
from inspector.errors import InspectorError, SignInError, SignInRequiredError, StoreError
from inspector.protocol.model import Frame, Http, Server, failure_frame
from inspector.protocol.summary import clip

if TYPE_CHECKING:
    from inspector.client.auth.oauth import OAuthClient

# The middle part tells issuers apart, so that one cannot pass for another.
CALLBACK_PATH = "/oauth/{issuer_hash}/callback"
# None when there were no tokens.
SignedOut: TypeAlias = Literal["revoked", "forgotten"] | None


@dataclass(frozen=True)
class Status:
    """Where a server's sign-in stands, for showing to a person."""

    # "none": there is no sign-in and none was asked for. "needed": a person has to sign in, perhaps again.
    state: Literal["none", "needed", "signed_in"]
    issuer: str = ""
    scopes: tuple[str, ...] = ()
    # When the access token expires. It is renewed without a person if `renews` is set.
    expires: datetime | None = None
    renews: bool = False
    # Why a sign-in is needed, in a sentence.
    reason: str = ""


class SignIn:
    """One server's sign-in: the `Bearer` of its requests, and the steps that a person takes."""

    def __init__(self, server: Server, known: Known, log: Callable[[Frame], None]) -> None:
        """Takes the server with its variables filled in."""
        self._server = server
        self._known = known
        self._log = log
        self._secrets = known.secrets[server.url]
        self._client: OAuthClient | None = None

    def secrets(self) -> tuple[tuple[tuple[str, str], ...], tuple[tuple[str, str], ...]]:
        return tuple(self._secrets.access_tokens), tuple(self._secrets.others)

    async def token(self) -> str:
        if not self._has_tokens:
            return ""
        token = ""
        # What goes wrong here goes wrong again in `renew`, and is told there, after the server's refusal.
        with suppress(InspectorError):
            client = await self._loaded()
            try:
                token = await client.access_token()
                self._known.change(self._server, has_tokens=True)
            except (SignInError, SignInRequiredError):
                # Without it, a server that also takes anonymous calls would quietly see another identity.
                token = await client.stored_token()
        return self._learnt(token)

    async def renew(self, rejected: str, refusal: Http, again: bool) -> str | Frame:
        challenge = refusal.header("www-authenticate")
        with suppress(StoreError):
            self._known.change(self._server, refused_with=refusal.status, challenge=challenge)
        reason = _reason(refusal.status, challenge, bool(rejected))
        if again and self._has_tokens:
            try:
                token = self._learnt(await (await self._loaded()).access_token(rejected))
                if token != rejected:
                    self._answered()
                    return token
            except SignInRequiredError as error:
                reason = str(error) or reason
            except InspectorError as error:
                tls = error.tls if isinstance(error, SignInError) else None
                return failure_frame("unreachable", f"{error} {_scopes_wanted(challenge)}".strip(), tls)
        if self._server.oauth.client_credentials:
            return failure_frame("unreachable", f"{reason} The token came from the client credentials.")
        return failure_frame("sign_in", reason)

    async def status(self) -> Status:
        note = self._known.note(self._server)
        status = Status("none")
        if self._has_tokens:
            try:
                status = await (await self._loaded()).status()
            except InspectorError as error:
                return Status("needed", reason=str(error))
        if note.refused_with and not (status.reason or self._server.oauth.client_credentials):
            reason = _reason(note.refused_with, note.challenge, status.state == "signed_in")
            return Status("needed", status.issuer, status.scopes, status.expires, status.renews, reason)
        return status

    async def start(self, redirect_base: str) -> tuple[str, str]:
        """Gives the authorization URL and its state."""
        return await (await self._loaded()).start(redirect_base.rstrip("/"))

    async def finish(self, callback_url: str) -> None:
        await (await self._loaded()).finish(callback_url)
        self._answered()

    async def on_loopback(self, show: Callable[[str], None], port: int = 0) -> None:
        """The whole sign-in, with a listener of its own for the callback. `show` gets the URL to open."""
        client = await self._loaded()
        if self._server.oauth.client_credentials:
            await client.with_client_credentials()
        else:
            await client.on_loopback(show, port)
        self._answered()

    async def sign_out(self) -> SignedOut:
        """The tokens go even when they cannot be revoked, as when the client's secret is not at hand."""
        how: SignedOut = None
        if self._known.note(self._server).has_tokens:
            how = "forgotten"
            with suppress(InspectorError):
                how = "revoked" if await (await self._loaded()).revoke() else how
        self._known.forget(self._server)
        return how

    @property
    def _has_tokens(self) -> bool:
        return self._server.oauth.client_credentials or self._known.note(self._server).has_tokens

    def _answered(self) -> None:
        self._known.change(self._server, has_tokens=True, refused_with=0, challenge="")

    def _learnt(self, token: str) -> str:
        if token:
            self._secrets.add_access_token(token)
        return token

    async def _loaded(self) -> "OAuthClient":
        if self._client is None:
            # In a thread, so that the page goes on answering meanwhile.
            module = await asyncio.to_thread(import_module, "inspector.client.auth.oauth")
            self._client = self._client or module.OAuthClient(self._server, self._known, self._log)
        return self._client


def _scopes_wanted(challenge: str) -> str:
    found = re.search(r'\bscope="([^"]+)"', challenge) if "insufficient_scope" in challenge else None
    return f"It asks for: {clip(found[1], 200)}." if found else ""


def _reason(status: int, challenge: str, had_token: bool) -> str:
    if status == 403:
        return f"The server wants more scopes than the sign-in has. {_scopes_wanted(challenge)}".strip()
    return "The server refused the sign-in's token." if had_token else "The server wants a sign-in."
