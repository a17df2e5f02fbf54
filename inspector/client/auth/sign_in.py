"""One server's sign-in, as transports and people use it."""

import asyncio
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import datetime
from importlib import import_module
from typing import TYPE_CHECKING, Literal

from inspector.client.auth.known import SignInStore, fingerprint
from inspector.errors import InspectorError, SignInError, SignInRequiredError, StoreError
from inspector.protocol.model import Frame, Http, Server, failure_frame
from inspector.protocol.summary import clip

if TYPE_CHECKING:
    from inspector.client.auth.oauth import OAuthClient

# The middle part tells issuers apart, so that one cannot pass for another.
CALLBACK_PATH = "/oauth/{issuer_hash}/callback"


@dataclass(frozen=True)
class SignedOut:
    """How a sign-out went. The tokens are forgotten in any case."""

    had_tokens: bool = False
    # Why tokens could not be revoked, in sentences.
    problems: tuple[str, ...] = ()

    @property
    def warning(self) -> str:
        start = "The tokens are forgotten here, but not revoked, so they may work until they expire."
        return " ".join((start, *dict.fromkeys(self.problems))) if self.problems else ""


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

    def __init__(self, server: Server, store: SignInStore, log: Callable[[Frame], None]) -> None:
        """Takes the server with its variables filled in."""
        self._server = server
        self._store = store
        self._log = log
        self._secrets = store.secrets[server.url]
        self._client: OAuthClient | None = None

    def secrets(self) -> tuple[tuple[tuple[str, str], ...], tuple[tuple[str, str], ...]]:
        """Returns the access tokens and the other secrets seen so far, as labels and values to be masked."""
        return tuple(self._secrets.access_tokens), tuple(self._secrets.others)

    async def token(self) -> str | Frame:
        """Returns the token for a request, an empty string if there is none, or a failure frame.

        A server may also take anonymous calls, so a request never quietly goes without its token.
        """
        if not self._has_tokens:
            return ""
        try:
            client = await self._oauth_client()
            try:
                token = await client.access_token()
            except (SignInError, SignInRequiredError) as error:
                # If the server refuses the old token, `renew` tries again and tells what went wrong.
                if not (token := await client.stored_token()) and isinstance(error, SignInError):
                    raise
                return self._add_to_secrets(token)
        except InspectorError as error:
            return _failure(error)
        with suppress(StoreError):
            self._store.got_tokens(self._server)
            note = self._store.note(self._server)
            if note.refused_with == 401 and note.rejected != fingerprint(token):
                self._renewed()
        return self._add_to_secrets(token)

    async def renew(self, rejected: str, refusal: Http, again: bool) -> str | Frame:
        """Notes that the server refused a token, and returns a new one or a failure frame.

        It tries to get a new one only if `again` is true.
        """
        challenge = refusal.challenges
        wanted = f"{self._store.note(self._server).scopes_wanted} {_scopes_in(challenge)}".split()
        with suppress(StoreError):
            self._store.change(
                self._server,
                refused_with=refusal.status,
                challenge=challenge,
                rejected=fingerprint(rejected),
                scopes_wanted=" ".join(dict.fromkeys(wanted)),
            )
        reason = _reason(refusal.status, _scopes_in(challenge), bool(rejected))
        if again and self._has_tokens:
            try:
                token = self._add_to_secrets(await (await self._oauth_client()).access_token(rejected))
                if token != rejected:
                    self._renewed(granted=_scopes_in(challenge))
                    return token
            except SignInRequiredError as error:
                reason = str(error) or reason
            except InspectorError as error:
                return _failure(error, _asks_for(_scopes_in(challenge)))
        if self._server.oauth.client_credentials:
            return failure_frame("unreachable", f"{reason} The token came from the client credentials.")
        return failure_frame("sign_in", reason)

    async def status(self) -> Status:
        note = self._store.note(self._server)
        status = Status("none")
        if self._has_tokens:
            try:
                status = await (await self._oauth_client()).status()
            except InspectorError as error:
                return Status("needed", reason=str(error))
        refused_with = note.refused_with or (403 if note.scopes_wanted else 0)
        if refused_with and not (status.reason or self._server.oauth.client_credentials):
            reason = _reason(refused_with, note.scopes_wanted, status.state == "signed_in")
            return Status("needed", status.issuer, status.scopes, status.expires, status.renews, reason)
        return status

    async def start(self, redirect_base: str) -> tuple[str, str]:
        """Gives the authorization URL and its state."""
        self._store.stop_borrowing(self._server)
        return await (await self._oauth_client()).start(redirect_base.rstrip("/"))

    async def finish(self, callback_url: str) -> None:
        with self._signing_in():
            await (await self._oauth_client()).finish(callback_url)

    async def on_loopback(self, show: Callable[[str], None], port: int = 0) -> None:
        """Runs the whole sign-in, with its own listener for the callback. `show` gets the URL to open."""
        client = await self._oauth_client()
        self._store.stop_borrowing(self._server)
        with self._signing_in():
            if self._server.oauth.client_credentials:
                await client.with_client_credentials()
            else:
                await client.on_loopback(show, port)

    async def sign_out(self) -> SignedOut:
        """Revokes the tokens and forgets them. They are forgotten even if they cannot be revoked."""
        how = SignedOut()
        if self._store.note(self._server).has_tokens:
            try:
                how = SignedOut(True, await (await self._oauth_client()).revoke())
            except InspectorError as error:
                how = SignedOut(True, (str(error),))
        self._store.forget(self._server)
        return how

    @property
    def _has_tokens(self) -> bool:
        return self._server.oauth.client_credentials or self._store.note(self._server).has_tokens

    @contextmanager
    def _signing_in(self) -> Iterator[None]:
        """Updates the sign-in's note after the block, according to whether the sign-in worked."""
        try:
            yield
        except SignInError:
            # A scope that the issuer refuses must not spoil every later try.
            latest = _scopes_in(self._store.note(self._server).challenge)
            self._store.change(self._server, scopes_wanted=latest)
            raise
        self._renewed()
        self._store.change(self._server, scopes_wanted="")
        if not self._server.oauth.client_credentials:
            self._store.change(self._server, by_person=True)

    def _renewed(self, granted: str = "") -> None:
        """Notes that there are new tokens, which answer the last refusal and have the `granted` scopes."""
        wanted = self._store.note(self._server).scopes_wanted.split()
        left = " ".join(scope for scope in wanted if scope not in granted.split())
        self._store.got_tokens(self._server)
        self._store.change(self._server, refused_with=0, challenge="", rejected="", scopes_wanted=left)

    def _add_to_secrets(self, token: str) -> str:
        if token:
            self._secrets.add_access_token(token)
        return token

    async def _oauth_client(self) -> "OAuthClient":
        """Returns the OAuth client. The first call imports the library, which is slow."""
        if self._client is None:
            # In a thread, so that the page goes on answering meanwhile.
            module = await asyncio.to_thread(import_module, "inspector.client.auth.oauth")
            self._client = self._client or module.OAuthClient(self._server, self._store, self._log)
        return self._client


def _failure(error: InspectorError, more: str = "") -> Frame:
    tls = error.tls if isinstance(error, SignInError) else None
    return failure_frame("unreachable", f"{error} {more}".strip(), tls)


def _scopes_in(challenge: str) -> str:
    """Returns the scopes that an `insufficient_scope` challenge asks for."""
    found = re.search(r'\bscope\s*=\s*(?:"([^"]+)"|([^\s,"]+))', challenge)
    return found[1] or found[2] if found and "insufficient_scope" in challenge else ""


def _asks_for(scopes: str) -> str:
    return f"It asks for: {clip(scopes, 200)}." if scopes else ""


def _reason(status: int, scopes: str, had_token: bool) -> str:
    if status == 403:
        return f"The server wants more scopes than the sign-in has. {_asks_for(scopes)}".strip()
    return "The server refused the sign-in's token." if had_token else "The server wants a sign-in."
