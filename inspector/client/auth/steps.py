"""The library's steps, which say in Traffic which one runs and which one failed."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

from mcp.client.oauth import (
    Discovery,
    OAuthError,
    OAuthSteps,
    PendingAuthorization,
    PreRegistrationRequiredError,
    RegisteredClient,
    StepContext,
    Tokens,
)

from inspector.client.auth.wire import OAuthWire
from inspector.client.transports.http_client import innermost_reason, tls_problem
from inspector.errors import SignInError
from inspector.protocol.model import Frame, failure_frame
from inspector.protocol.summary import clip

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
        """The library stores a failure and raises it anew, so it is recognised by its text."""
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
            problem = "It takes the registered client's id, and its secret or key."
        elif error.reason in _ADVICE:
            problem = f"{problem.partition('. ')[0].rstrip('.')}. {_ADVICE[error.reason]}"
        elif error.reason == "network_error" and error.__cause__:
            problem = f"{error}: {innermost_reason(error.__cause__)}."
        if error.description:
            problem += f" It says: “{clip(self._wire.hide(error.description), 300)}”"
        return SignInError(step, self._wire.hide(problem), tls_problem(error))

    @contextmanager
    def _step(self, name: str, detail: str = "") -> Iterator[None]:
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
        """The library revokes only the refresh token, and an issuer need not end the access token with it."""
        before = len(self.unrevoked)
        access_only = [tokens.model_copy(update={"refresh_token": None})] if tokens.refresh_token else []
        for each in (tokens, *access_only):
            try:
                with self._step("revocation"):
                    if not await super().revoke(ctx, each):
                        self.unrevoked.append("The issuer offers no revocation.")
            except OAuthError as error:
                self.unrevoked.append(str(self.explain(error, "revocation")))
        return len(self.unrevoked) == before
