"""Puts a server's settings to the SDK's OAuth client, and its errors into the inspector's words."""

import logging
import os
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

import httpx2
from mcp.client.oauth import (
    AssertionProvider,
    AuthorizationRequiredError,
    Challenge,
    FileOAuthStore,
    InMemoryOAuthStore,
    OAuthApp,
    OAuthError,
    RegisteredClient,
    ServerSettings,
    StepContext,
    UserAuth,
    authorize_in_browser,
    client_credentials,
)

from inspector.client.auth.keys import signer
from inspector.client.auth.known import Known
from inspector.client.auth.settings import check_oauth
from inspector.client.auth.sign_in import CALLBACK_PATH, Status
from inspector.client.auth.steps import NamedSteps
from inspector.client.auth.wire import OAuthWire
from inspector.client.transports.addresses import trust
from inspector.errors import InputError, SignInRequiredError
from inspector.protocol.model import Frame, OAuth, Server

# The data folder belongs to one person, and a callback is authenticated by its state.
_USER = _SESSION = "local"
_VARIABLE = re.compile(r"\$\{(?:env:)?(\w+)\}")
_NOT_A_FAILED_STEP = ("no_tokens", "no_refresh_token", "insufficient_scope", "token_rejected")

# Its warnings would reach stderr unmasked. Traffic has the same, masked.
logging.getLogger("mcp.client.oauth").addHandler(logging.NullHandler())


class OAuthClient:
    """Gets, renews and revokes one server's tokens with the SDK's OAuth client."""

    def __init__(self, server: Server, known: Known, log: Callable[[Frame], None]) -> None:
        check_oauth(server.oauth)
        trust(server.ca_file)
        self._server, self._known = server, known
        self._url, self._oauth = server.url, server.oauth
        self._secret = _from_environment(server.oauth.client_secret)
        if self._secret:
            known.secrets[server.url].others["client_secret", self._secret] = None
        self._signer: AssertionProvider | None = None
        if key := _from_environment(server.oauth.private_key):
            self._signer = signer(server.oauth.client_id or server.oauth.client_metadata_url, key)
        self._wire = OAuthWire(server, known.secrets[server.url], log)
        self._steps = NamedSteps(self._wire)

    async def access_token(self, rejected: str | None = None) -> str:
        """Renews it if need be. Raises `SignInRequiredError` when only a person can."""
        with self._failing_at("client credentials" if self._oauth.client_credentials else "refresh"):
            auth = await self._auth(discover=self._oauth.client_credentials)
            challenge = None if rejected is None else self._challenge()
            await self._require_secret(auth)
            try:
                if (rejected is not None or self._oauth.client_credentials) and await self._has_failed(auth):
                    # The library would wait out a pause, though the settings may just have been mended.
                    return (await auth.refresh()).access_token
                return await auth.get_access_token(rejected_token=rejected, challenge=challenge)
            except AuthorizationRequiredError as error:
                is_plain = error.reason in _NOT_A_FAILED_STEP
                reason = "" if is_plain else str(self._steps.explain(error, "refresh"))
                raise SignInRequiredError(reason) from None
            except OAuthError as error:
                if error.reason == "too_many_authorizations":
                    raise SignInRequiredError("") from None
                raise

    async def _require_secret(self, auth: UserAuth) -> None:
        """A renewal that fails for want of it would hold up the next one, by a command that has it."""
        if self._secret or self._signer or not (client_id := self._known.note(self._server).client_id):
            return
        client = tokens.client if (tokens := await auth.get_tokens()) else None
        if client and client.token_endpoint_auth_method != "none" and not client.client_secret:
            raise SignInRequiredError(
                f"Renewing the token takes the secret or key of the client {client_id}."
            )

    async def _has_failed(self, auth: UserAuth) -> bool:
        failure = (await auth.status()).failure
        return failure is not None and failure.kind != "authorization_required"

    async def stored_token(self) -> str:
        with self._failing_at("reading the tokens"):
            tokens = await (await self._auth()).get_tokens()
        return tokens.access_token if tokens else ""

    async def status(self) -> Status:
        with self._failing_at("reading the tokens"):
            auth = await self._auth()
            status, tokens = await auth.status(), await auth.get_tokens()
        if tokens is None:
            return Status("none")
        expired = status.state == "expired"
        return Status(
            "needed" if expired else "signed_in",
            tokens.authorization_server.issuer,
            tokens.scopes,
            _time(tokens.expires_at),
            not expired and (bool(tokens.refresh_token) or self._oauth.client_credentials),
            "The sign-in has expired." if expired else "",
        )

    async def start(self, redirect_base: str) -> tuple[str, str]:
        if self._oauth.client_credentials:
            raise InputError("This server uses client credentials, so nobody has to sign in.")
        with self._failing_at("authorization"):
            auth = await self._auth(redirect_base, discover=True)
            request = await auth.start_authorization(self._whole_challenge(), session_id=_SESSION)
        return request.url, request.state

    async def finish(self, callback_url: str) -> None:
        with self._failing_at("callback"):
            await (await self._auth()).finish_authorization(callback_url, session_id=_SESSION)

    async def on_loopback(self, show: Callable[[str], None], port: int) -> None:
        urls: list[str] = []

        async def open_url(_local_redirect: str) -> None:
            show(urls[-1])

        self._steps.on_authorization_url = urls.append
        with self._failing_at("authorization"):
            auth = await self._auth(f"http://127.0.0.1:{port}", discover=True)
            await authorize_in_browser(auth, self._whole_challenge(), open_url=open_url)

    async def with_client_credentials(self) -> None:
        """Asks anew even when there is a token, which would hide a wrong secret."""
        with self._failing_at("client credentials"):
            await (await self._auth(discover=True)).refresh()

    async def revoke(self) -> tuple[str, ...]:
        """Revokes a person's tokens and those from client credentials. Gives the reasons why some remain."""
        self._steps.unrevoked.clear()
        grants = [line.partition(" ") for line in self._known.note(self._server).grants.splitlines()]
        each_kind = [
            replace(self._oauth, client_credentials=False),
            *(replace(self._oauth, client_credentials=True, issuer=at, scopes=got) for at, _, got in grants),
            self._oauth,
        ]
        with self._failing_at("revocation"):
            for oauth in dict.fromkeys(each_kind):
                await (await self._auth(oauth=oauth)).delete_tokens()
        return tuple(self._steps.unrevoked)

    async def _auth(
        self, redirect_base: str = "", discover: bool = False, oauth: OAuth | None = None
    ) -> UserAuth:
        oauth, note = oauth or self._oauth, self._known.note(self._server)
        issuer = oauth.issuer or (note.issuer if oauth.client_id == note.client_id else "")
        if oauth.client_id and not issuer and discover:
            context = StepContext(
                server_url=self._url, challenge=self._challenge(), http_client_factory=self._wire.client
            )
            issuer = (await self._steps.discover(context)).authorization_server.issuer
            self._known.change(self._server, client_id=oauth.client_id, issuer=issuer)
        scopes = oauth.scopes.split()
        settings = ServerSettings(issuer=oauth.issuer or None, scopes=scopes or None)
        path = CALLBACK_PATH
        if oauth.client_id and issuer:
            client = RegisteredClient(
                issuer=issuer,
                client_id=oauth.client_id,
                client_secret=self._secret or None,
                assertion_provider=self._signer,
            )
            # It has one issuer, so its redirect URI can be one that is known beforehand.
            path = CALLBACK_PATH.format(issuer_hash="client")
            settings = replace(settings, client=client)
            if oauth.client_credentials:
                settings = replace(settings, grant=client_credentials, scopes=scopes)
                if discover:
                    grants = dict.fromkeys([*note.grants.splitlines(), " ".join((issuer, *scopes))])
                    self._known.change(self._server, client_id=oauth.client_id, grants="\n".join(grants))
        fixed = bool(oauth.client_id or oauth.client_metadata_url)
        redirect_uri = redirect_base + path if redirect_base else None
        return self._with(replace(settings, redirect_uri=redirect_uri, allow_fixed_redirect_uri=fixed))

    def _with(self, settings: ServerSettings) -> UserAuth:
        document = self._oauth.client_metadata_url or None
        return OAuthApp(
            "MRTR Inspector",
            store=self._known.token_store(self._server, _token_store),
            client_metadata_url=document,
            assertion_provider=self._signer if document else None,
            server_settings={self._url: settings},
            steps=self._steps,
            http_client_factory=self._wire.client,
        ).auth(self._url, user_id=_USER, account=self._server.account or None)

    def _challenge(self) -> Challenge | None:
        note = self._known.note(self._server)
        headers = {b"WWW-Authenticate": note.challenge.encode(errors="replace")}
        return Challenge.from_response(httpx2.Response(note.refused_with, headers=headers), self._url)

    def _whole_challenge(self) -> Challenge | None:
        """The last refusal, with the scopes that earlier ones asked for."""
        last, wanted = self._challenge(), self._known.note(self._server).scopes_wanted.split()
        if not wanted:
            return last
        scopes = " ".join(dict.fromkeys([*(last.scopes if last else ()), *wanted]))
        params = (last.params if last else {}) | {"error": "insufficient_scope", "scope": scopes}
        return Challenge(server_url=self._url, params=params)

    @contextmanager
    def _failing_at(self, step: str) -> Iterator[None]:
        """`step` is for a failure that none of the library's steps has claimed."""
        try:
            yield
        except OAuthError as error:
            raise self._steps.explain(error, step) from None
        except ValueError as error:
            raise InputError(f"The OAuth settings cannot be used: {self._wire.hide(str(error))}") from None


def _token_store(folder: Path | None, key: str | None) -> FileOAuthStore | InMemoryOAuthStore:
    return FileOAuthStore(folder, encryption_key=key) if folder else InMemoryOAuthStore()


def _from_environment(setting: str) -> str:
    if not (variable := _VARIABLE.fullmatch(setting)):
        return setting
    if value := os.environ.get(variable[1]):
        return value
    raise InputError(f"The OAuth settings need the environment variable {variable[1]}, which is not set.")


def _time(timestamp: float | None) -> datetime | None:
    try:
        return None if timestamp is None else datetime.fromtimestamp(timestamp, UTC)
    except (OverflowError, OSError, ValueError):
        return None
