"""Signs in with the SDK's OAuth client, and shows its steps in Traffic."""

import logging
import os
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import aclosing, contextmanager
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from urllib.parse import unquote_plus

import httpx2
from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives.asymmetric import ec, ed25519, rsa
from cryptography.hazmat.primitives.serialization import load_pem_private_key
from mcp.client.auth.extensions.client_credentials import SignedJWTParameters
from mcp.client.oauth import (
    AssertionProvider,
    AuthorizationRequiredError,
    Challenge,
    Discovery,
    FileOAuthStore,
    InMemoryOAuthStore,
    OAuthApp,
    OAuthError,
    OAuthSteps,
    PendingAuthorization,
    PreRegistrationRequiredError,
    RegisteredClient,
    ServerSettings,
    StepContext,
    Tokens,
    UserAuth,
    authorize_in_browser,
    client_credentials,
)

from inspector import __version__
from inspector.client.auth.known import Secrets, SignInStore, check_oauth
from inspector.client.auth.sign_in import CALLBACK_PATH, Status
from inspector.client.transports.addresses import is_loopback, trust
from inspector.client.transports.http_client import innermost_reason, tls_problem
from inspector.errors import InputError, SignInError, SignInRequiredError
from inspector.protocol.model import Frame, Http, OAuth, Server, failure_frame
from inspector.protocol.summary import clip
from inspector.protocol.wire.headers import from_bytes
from inspector.protocol.wire.jsontext import as_text, parse
from inspector.secrets.credentials import masker_for
from inspector.secrets.marks import mark
from inspector.secrets.masking import Masker
from inspector.secrets.names import header_secrets

# Signing with a client's private key

_BY_CURVE = {"secp256r1": "ES256", "secp384r1": "ES384", "secp521r1": "ES512"}


def signer(client_id: str, pem_or_file: str) -> AssertionProvider:
    """Returns what signs a client's assertions with its private key, given as PEM text or a file's name.

    Errors do not quote that text, as what was meant as a file's name may be the key.
    """
    try:
        pem = pem_or_file if "-----BEGIN" in pem_or_file else Path(pem_or_file).expanduser().read_text()
        key = load_pem_private_key(pem.encode(), None)
    except OSError as error:
        raise InputError(f"The private key's file cannot be read: {error.strerror}.") from None
    except (ValueError, TypeError, RuntimeError, UnsupportedAlgorithm):
        raise InputError("The private key must be in PEM form, with no passphrase.") from None
    if isinstance(key, rsa.RSAPrivateKey):
        algorithm = "RS256"
    elif isinstance(key, ed25519.Ed25519PrivateKey):
        algorithm = "EdDSA"
    elif isinstance(key, ec.EllipticCurvePrivateKey) and key.curve.name in _BY_CURVE:
        algorithm = _BY_CURVE[key.curve.name]
    else:
        raise InputError("The private key must be RSA, Ed25519, P-256, P-384 or P-521.")
    return SignedJWTParameters(
        issuer=client_id, subject=client_id, signing_key=pem, signing_algorithm=algorithm
    ).create_assertion_provider()


# The OAuth library's HTTP requests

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
        """Sends and logs one request. It makes a client each time, as the URL decides whether a proxy
        applies.
        """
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
        """Masks the secret fields of JSON or a form, and remembers their values to hide any echo of them."""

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


# The OAuth library's steps

# These replace the library's advice, which speaks of its own arguments.
_ADVICE = {
    "issuer_not_listed": "If the client is registered there, sign out first, or give that issuer.",
    "insecure_server_url": "OAuth needs https, except on loopback.",
    "resource_mismatch": "Its resource must be the server's URL.",
}
# An error in a callback may be shown only once its issuer is checked, so these values are all that is logged.
_UNLOGGED_VALUE = re.compile(r"(^|&)(?!(?:code|state|iss)=)([^&=]*)=[^&]*")


class NamedSteps(OAuthSteps):
    """Runs the SDK's OAuth steps, so that Traffic and errors can name each one."""

    def __init__(self, wire: OAuthWire) -> None:
        self._wire = wire
        self._failed: SignInError | None = None
        self._failed_with = ""
        self.on_authorization_url: Callable[[str], None] | None = None
        # Why tokens were not revoked. The library tells only whether they were.
        self.unrevoked: list[str] = []

    def explain(self, error: OAuthError, step: str) -> SignInError:
        """Turns an error of the library into a `SignInError` that names the step and gives our own advice.

        The library stores a failure and raises it anew, so the latest one is recognised by its text.
        """
        if self._failed and self._failed_with == str(error):
            return SignInError(self._failed.step, self._failed.problem, self._failed.tls)
        problem = f"{str(error).rstrip('.')}."
        if isinstance(error, PreRegistrationRequiredError):
            problem = f"{error.issuer} does not register clients by itself. Register one, and give its id."
        elif error.reason in ("scope_excluded", "scope_not_granted"):
            problem = (
                "The server wants more scopes. Client credentials ask only for the scopes that you give."
            )
        elif error.reason == "settings_changed" and step == "revocation":
            problem = "Revoking needs the registered client's id, and its secret or key."
        elif error.reason in _ADVICE:
            problem = f"{problem.partition('. ')[0].rstrip('.')}. {_ADVICE[error.reason]}"
        elif error.reason == "network_error" and error.__cause__:
            problem = f"{error}: {innermost_reason(error.__cause__)}."
        if error.description:
            problem += f" It says: “{clip(self._wire.hide(error.description), 300)}”"
        return SignInError(step, self._wire.hide(problem), tls_problem(error))

    @contextmanager
    def _step(self, name: str, detail: str = "") -> Iterator[None]:
        """Logs the start of a step in Traffic, and its failure if it fails."""
        self._wire.log(Frame("inspector", f"OAuth: {name}{detail}".encode(errors="backslashreplace")))
        try:
            yield
        except OAuthError as error:
            self._failed = None
            self._failed, self._failed_with = self.explain(error, name), str(error)
            self._wire.log(failure_frame("unreachable", str(self._failed)))
            raise

    async def discover(self, ctx: StepContext, /) -> Discovery:
        with self._step("discovery"):
            # With a grant, the library would refuse a resource that is the server's origin.
            return await super().discover(replace(ctx, settings=replace(ctx.settings, grant=None)))

    async def get_client(
        self, ctx: StepContext, discovery: Discovery, scopes: Sequence[str], /
    ) -> RegisteredClient:
        # A server may bind its state to the client, so a step-up has to keep the client. It can if that is
        # registered for every scope. Registering grants nothing: each sign-in still asks for its own.
        offered = (*scopes, *discovery.scopes, *discovery.authorization_server.scopes_supported)
        with self._step("client registration"):
            if scopes and set(offered) != set(scopes):
                try:
                    return await super().get_client(ctx, discovery, list(dict.fromkeys(offered)))
                except OAuthError as error:
                    if error.response is None or not error.response.is_client_error:
                        raise
            return await super().get_client(ctx, discovery, scopes)

    async def start_authorization(
        self,
        ctx: StepContext,
        discovery: Discovery,
        client: RegisteredClient,
        scopes: Sequence[str],
        /,
        **params: str | None,
    ) -> PendingAuthorization:
        with self._step(
            "authorization", f", as the {client.kind.replace('_', ' ')} client {client.client_id}"
        ):
            pending = await super().start_authorization(ctx, discovery, client, scopes, **params)
        # Until it is used, the state is all that a callback needs.
        shown = pending.url.replace(pending.state, "[secret:state]")
        self._wire.log(Frame("inspector", f"OAuth: the browser goes to {shown}".encode()))
        if self.on_authorization_url:
            self.on_authorization_url(pending.url)
        return pending

    async def finish_authorization(
        self, ctx: StepContext, pending: PendingAuthorization, callback_url: str, /, **params: str | None
    ) -> Tokens:
        query = callback_url.partition("?")[2].replace(pending.state, "[secret:state]")
        query = _UNLOGGED_VALUE.sub(r"\1\2=…", query)
        step = "code exchange" if "&code=" in f"&{query}" else "authorization"
        with self._step(step, f", after the callback with ?{query}"):
            return await super().finish_authorization(ctx, pending, callback_url, **params)

    async def refresh(self, ctx: StepContext, tokens: Tokens, /, **params: str | None) -> Tokens:
        with self._step("refresh"):
            return await super().refresh(ctx, tokens, **params)

    async def request_tokens(
        self,
        ctx: StepContext,
        discovery: Discovery,
        client: RegisteredClient | None,
        scopes: Sequence[str],
        /,
        **params: str | None,
    ) -> Tokens:
        with self._step("client credentials"):
            return await super().request_tokens(ctx, discovery, client, scopes, **params)

    async def revoke(self, ctx: StepContext, tokens: Tokens, /) -> bool:
        """Revokes both tokens, and says whether that worked.

        The library revokes only the refresh token, and an issuer need not end the access token with it.
        """
        before = len(self.unrevoked)
        access_only = [tokens.model_copy(update={"refresh_token": None})] if tokens.refresh_token else []
        for revoked in (tokens, *access_only):
            try:
                with self._step("revocation"):
                    if not await super().revoke(ctx, revoked):
                        self.unrevoked.append("The issuer offers no revocation.")
            except OAuthError as error:
                self.unrevoked.append(str(self.explain(error, "revocation")))
        return len(self.unrevoked) == before


# The OAuth client

# The data folder belongs to one person, and a callback is authenticated by its state.
_USER = _SESSION = "local"
_VARIABLE = re.compile(r"\$\{(?:env:)?(\w+)\}")
_NOT_A_FAILED_STEP = ("no_tokens", "no_refresh_token", "insufficient_scope", "token_rejected")

# The library's warnings would reach stderr unmasked. Traffic has the same, masked.
logging.getLogger("mcp.client.oauth").addHandler(logging.NullHandler())


class OAuthClient:
    """Gets, renews and revokes one server's tokens with the SDK's OAuth client."""

    def __init__(self, server: Server, store: SignInStore, log: Callable[[Frame], None]) -> None:
        check_oauth(server.oauth)
        trust(server.ca_file)
        self._server, self._store = server, store
        self._url, self._oauth = server.url, server.oauth
        self._secret = _from_environment(server.oauth.client_secret)
        if self._secret:
            store.secrets[server.url].others["client_secret", self._secret] = None
        self._signer: AssertionProvider | None = None
        if key := _from_environment(server.oauth.private_key):
            self._signer = signer(server.oauth.client_id or server.oauth.client_metadata_url, key)
        self._wire = OAuthWire(server, store.secrets[server.url], log)
        self._steps = NamedSteps(self._wire)

    async def access_token(self, rejected: str | None = None) -> str:
        """Returns an access token, renewed if need be.

        Raises `SignInRequiredError` if that takes a person.
        """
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
        """Refuses to renew a token if its client needs a secret or a key, and none was given.

        The library pauses after a failed renewal, which would hold up a later command that has the secret.
        """
        if self._secret or self._signer or not (client_id := self._store.note(self._server).client_id):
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
        """Returns the stored access token without renewing it, or an empty string."""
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
        """Signs in with a listener on loopback for the callback. `show` gets the URL to open."""
        urls: list[str] = []

        async def open_url(_local_redirect: str) -> None:
            show(urls[-1])

        self._steps.on_authorization_url = urls.append
        with self._failing_at("authorization"):
            auth = await self._auth(f"http://127.0.0.1:{port}", discover=True)
            await authorize_in_browser(auth, self._whole_challenge(), open_url=open_url)

    async def with_client_credentials(self) -> None:
        """Gets a new token even if there is one already, as the old one would hide a wrong secret."""
        with self._failing_at("client credentials"):
            await (await self._auth(discover=True)).refresh()

    async def revoke(self) -> tuple[str, ...]:
        """Revokes a person's tokens and those from client credentials. Gives the reasons why some remain."""
        self._steps.unrevoked.clear()
        grants = [line.partition(" ") for line in self._store.note(self._server).grants.splitlines()]
        grant_settings = [
            replace(self._oauth, client_credentials=False),
            *(replace(self._oauth, client_credentials=True, issuer=at, scopes=got) for at, _, got in grants),
            self._oauth,
        ]
        with self._failing_at("revocation"):
            for oauth in dict.fromkeys(grant_settings):
                await (await self._auth(oauth=oauth)).delete_tokens()
        return tuple(self._steps.unrevoked)

    async def _auth(
        self, redirect_base: str = "", discover: bool = False, oauth: OAuth | None = None
    ) -> UserAuth:
        """Returns the library's object for this sign-in. With `discover`, it may ask the server for its
        issuer.
        """
        oauth, note = oauth or self._oauth, self._store.note(self._server)
        issuer = oauth.issuer or (note.issuer if oauth.client_id == note.client_id else "")
        if oauth.client_id and not issuer and discover:
            context = StepContext(
                server_url=self._url, challenge=self._challenge(), http_client_factory=self._wire.client
            )
            issuer = (await self._steps.discover(context)).authorization_server.issuer
            self._store.change(self._server, client_id=oauth.client_id, issuer=issuer)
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
                    self._store.change(self._server, client_id=oauth.client_id, grants="\n".join(grants))
        fixed = bool(oauth.client_id or oauth.client_metadata_url)
        redirect_uri = redirect_base + path if redirect_base else None
        return self._auth_with(replace(settings, redirect_uri=redirect_uri, allow_fixed_redirect_uri=fixed))

    def _auth_with(self, settings: ServerSettings) -> UserAuth:
        document = self._oauth.client_metadata_url or None
        return OAuthApp(
            "MRTR Inspector",
            store=self._store.token_store(self._server, _token_store),
            client_metadata_url=document,
            assertion_provider=self._signer if document else None,
            server_settings={self._url: settings},
            steps=self._steps,
            http_client_factory=self._wire.client,
        ).auth(self._url, user_id=_USER, account=self._server.account or None)

    def _challenge(self) -> Challenge | None:
        """Returns the server's last refusal, as the library's type."""
        note = self._store.note(self._server)
        headers = {b"WWW-Authenticate": note.challenge.encode(errors="replace")}
        return Challenge.from_response(httpx2.Response(note.refused_with, headers=headers), self._url)

    def _whole_challenge(self) -> Challenge | None:
        """Returns the server's last refusal, with the scopes that earlier ones asked for added."""
        last, wanted = self._challenge(), self._store.note(self._server).scopes_wanted.split()
        if not wanted:
            return last
        scopes = " ".join(dict.fromkeys([*(last.scopes if last else ()), *wanted]))
        params = (last.params if last else {}) | {"error": "insufficient_scope", "scope": scopes}
        return Challenge(server_url=self._url, params=params)

    @contextmanager
    def _failing_at(self, step: str) -> Iterator[None]:
        """Turns the library's errors into ours. `step` is blamed unless one of the library's steps failed."""
        try:
            yield
        except OAuthError as error:
            raise self._steps.explain(error, step) from None
        except ValueError as error:
            raise InputError(f"The OAuth settings cannot be used: {self._wire.hide(str(error))}") from None


def _token_store(folder: Path | None, key: str | None) -> FileOAuthStore | InMemoryOAuthStore:
    return FileOAuthStore(folder, encryption_key=key) if folder else InMemoryOAuthStore()


def _from_environment(setting: str) -> str:
    """Returns a setting's value, which is read from the environment if it is written as `${NAME}`."""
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
