"""An authorization server and the wizards that it protects, on the official SDK's auth support.

/mcp binds `requestState` to the user, as the SDK does by default; /unbound/mcp does not. Both have
`wizard`, and `admin_wizard`, whose retries need the scope `admin`. The consent page has a button for each
user, and Deny. `tests/support/oauth.py` calls the hooks under /test.
"""

import json
import secrets
import socket
import time
from contextlib import asynccontextmanager

import mcp_types as types
import sdk_wizard
import uvicorn
from mcp.server.auth.handlers.metadata import MetadataHandler
from mcp.server.auth.handlers.token import TokenHandler
from mcp.server.auth.middleware.client_auth import AuthenticationError, ClientAuthenticator
from mcp.server.auth.provider import (
    AccessToken,
    AuthorizationCode,
    ProviderTokenVerifier,
    RefreshToken,
    construct_redirect_uri,
)
from mcp.server.auth.routes import build_metadata, create_auth_routes
from mcp.server.auth.settings import AuthSettings, ClientRegistrationOptions, RevocationOptions
from mcp.server.mcpserver import Context, MCPServer
from mcp.server.request_state import RequestStateSecurity, authenticated_principal
from mcp.shared.auth import OAuthClientInformationFull, OAuthToken
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import HTMLResponse, JSONResponse, RedirectResponse
from starlette.routing import Route

USERS = ("alice", "bob")
SCOPES = ["wizard", "admin"]
LIFETIME = 3600
REGISTRATION = ClientRegistrationOptions(enabled=True, valid_scopes=SCOPES, default_scopes=SCOPES)
METADATA_PATH = "/.well-known/oauth-protected-resource"


class LoopbackClient(OAuthClientInformationFull):
    """Registered in advance, for any loopback address."""

    def validate_redirect_uri(self, redirect_uri):
        if redirect_uri is not None and redirect_uri.host in ("127.0.0.1", "localhost"):
            return redirect_uri
        return super().validate_redirect_uri(redirect_uri)


def registered(name, grants):
    return LoopbackClient(
        client_id=name,
        client_secret=f"{name}-secret",
        redirect_uris=["http://127.0.0.1/"],
        grant_types=grants,
        scope=" ".join(SCOPES),
        token_endpoint_auth_method="client_secret_basic",
    )


class Provider:
    def __init__(self):
        self.clients = {
            "registered": registered("registered", ["authorization_code", "refresh_token"]),
            "machine": registered("machine", ["client_credentials"]),
        }
        self.consents, self.codes, self.access, self.refresh = {}, {}, {}, {}
        self.secrets = ["registered-secret", "machine-secret"]
        self.grants = []

    def secret(self):
        self.secrets.append(secrets.token_urlsafe(24))
        return self.secrets[-1]

    def issue(self, grant, client_id, subject, scopes, refreshable=True):
        self.grants.append(grant)
        held = {"client_id": client_id, "subject": subject, "scopes": scopes}
        access, refresh = self.secret(), self.secret() if refreshable else None
        self.access[access] = AccessToken(token=access, expires_at=int(time.time()) + LIFETIME, **held)
        if refresh:
            self.refresh[refresh] = RefreshToken(token=refresh, **held)
        return OAuthToken(
            access_token=access, refresh_token=refresh, expires_in=LIFETIME, scope=" ".join(scopes)
        )

    async def get_client(self, client_id):
        return self.clients.get(client_id)

    async def register_client(self, client_info):
        # With fewer, a step-up would need a new client, which cannot use the state of the old one.
        client_info.scope = " ".join(SCOPES)
        self.clients[client_info.client_id] = client_info
        self.secrets += filter(None, [client_info.client_secret])

    async def authorize(self, client, params):
        ticket = secrets.token_urlsafe()
        self.consents[ticket] = client, params
        return f"/consent/{ticket}"

    async def load_authorization_code(self, client, authorization_code):
        return self.codes.pop(authorization_code, None)

    async def exchange_authorization_code(self, client, code):
        return self.issue("authorization_code", client.client_id, code.subject, code.scopes)

    async def load_refresh_token(self, client, refresh_token):
        return self.refresh.get(refresh_token)

    async def exchange_refresh_token(self, client, refresh_token, scopes):
        del self.refresh[refresh_token.token]
        return self.issue("refresh_token", client.client_id, refresh_token.subject, scopes)

    async def load_access_token(self, token):
        return self.access.get(token)

    async def revoke_token(self, token):
        self.access.pop(token.token, None)
        self.refresh.pop(token.token, None)
        self.grants.append("revoked")


provider = Provider()


async def consent(request):
    ticket = request.path_params["ticket"]
    client, params = provider.consents[ticket]
    scopes = params.scopes or ["wizard"]
    if request.method == "GET":
        buttons = "".join(f'<button name="user" value="{user}">Continue as {user}</button>' for user in USERS)
        return HTMLResponse(
            '<!doctype html><title>Consent</title><link rel="icon" href="data:,">'
            f'<p>Allow {" ".join(scopes)}?</p><form method="post">{buttons}<button>Deny</button></form>'
        )
    del provider.consents[ticket]
    answer = {"error": "access_denied"}
    if user := (await request.form()).get("user"):
        answer = {"code": provider.secret()}
        provider.codes[answer["code"]] = AuthorizationCode(
            **answer,
            **params.model_dump(exclude={"state", "scopes"}),
            scopes=scopes,
            expires_at=time.time() + LIFETIME,
            client_id=client.client_id,
            subject=user,
        )
    return RedirectResponse(
        construct_redirect_uri(str(params.redirect_uri), state=params.state, **answer), 303
    )


async def token(request):
    """The SDK's endpoint, and the client credentials grant, which it lacks."""
    authenticator, form = ClientAuthenticator(provider), await request.form()
    if form.get("grant_type") != "client_credentials":
        return await TokenHandler(provider, authenticator).handle(request)
    try:
        client = await authenticator.authenticate_request(request)
    except AuthenticationError as error:
        return JSONResponse({"error": "invalid_client", "error_description": error.message}, 401)
    if "client_credentials" not in client.grant_types:
        return JSONResponse({"error": "unauthorized_client"}, 400)
    scopes = form.get("scope", "wizard").split()
    issued = provider.issue("client_credentials", client.client_id, None, scopes, refreshable=False)
    return JSONResponse(issued.model_dump(exclude_none=True))


async def expire(request):
    provider.access.clear()
    if "refresh" in request.query_params:
        provider.refresh.clear()
    return JSONResponse({})


async def token_of(request):
    issued = provider.issue("test", "registered", request.path_params["user"], SCOPES, refreshable=False)
    return JSONResponse(issued.access_token)


async def history(request):
    return JSONResponse({"secrets": provider.secrets, "grants": provider.grants})


def admin_wizard(ctx: Context) -> str | types.InputRequiredResult:
    """The wizard, whose retries need the scope `admin`."""
    return sdk_wizard.wizard(ctx)


def protected(origin, path, bind_principal):
    auth = AuthSettings(
        issuer_url=origin,
        resource_server_url=origin + path,
        required_scopes=["wizard"],
        validate_token_resource=False,
    )
    server = MCPServer(
        "oauth-wizard",
        log_level="ERROR",
        auth=auth,
        token_verifier=ProviderTokenVerifier(provider),
        request_state_security=RequestStateSecurity(
            keys=[secrets.token_bytes(32)], bind_principal=bind_principal
        ),
    )
    server.tool()(sdk_wizard.wizard)
    server.tool()(admin_wizard)
    return server.streamable_http_app(streamable_http_path=path)


class StepUp:
    """Refuses a retry of `admin_wizard` whose token lacks the scope."""

    def __init__(self, app, metadata_url):
        self.app, self.metadata_url = app, metadata_url

    async def __call__(self, scope, receive, send):
        request = Request(scope, receive)
        body = await request.body()
        held = provider.access.get(request.headers.get("authorization", "").removeprefix("Bearer "))
        if held and "admin" not in held.scopes and is_admin_retry(body):
            challenge = (
                f'Bearer error="insufficient_scope", scope="admin", resource_metadata="{self.metadata_url}"'
            )
            refusal = JSONResponse({"error": "insufficient_scope"}, 403, {"WWW-Authenticate": challenge})
            return await refusal(scope, receive, send)
        unread = [{"type": "http.request", "body": body}]

        async def receive_again():
            return unread.pop() if unread else await receive()

        return await self.app(scope, receive_again, send)


def is_admin_retry(body):
    try:
        params = json.loads(body)["params"]
        return params["name"] == "admin_wizard" and "requestState" in params
    except (ValueError, KeyError, TypeError):
        return False


def application(origin):
    bindings = {"/mcp": authenticated_principal, "/unbound/mcp": None}
    apps = {path: protected(origin, path, binding) for path, binding in bindings.items()}
    issuer = AuthSettings(issuer_url=origin, resource_server_url=None).issuer_url
    revocation = RevocationOptions(enabled=True)
    metadata = build_metadata(issuer, None, REGISTRATION, revocation)
    metadata.grant_types_supported.append("client_credentials")
    metadata.token_endpoint_auth_methods_supported = ["client_secret_basic", "none"]

    @asynccontextmanager
    async def lifespan(_):
        bound, unbound = apps.values()
        async with bound.router.lifespan_context(bound), unbound.router.lifespan_context(unbound):
            yield

    routes = [
        Route("/.well-known/oauth-authorization-server", MetadataHandler(metadata).handle),
        Route("/token", token, methods=["POST"]),
        *create_auth_routes(
            provider, issuer, client_registration_options=REGISTRATION, revocation_options=revocation
        ),
        Route("/consent/{ticket}", consent, methods=["GET", "POST"]),
        Route("/test/expire", expire, methods=["POST"]),
        Route("/test/token/{user}", token_of, methods=["POST"]),
        Route("/test/history", history),
        *(Route(path, StepUp(app, origin + METADATA_PATH + path)) for path, app in apps.items()),
        *(Route(METADATA_PATH + path, app) for path, app in apps.items()),
    ]
    return Starlette(routes=routes, lifespan=lifespan)


if __name__ == "__main__":
    listener = socket.create_server(("127.0.0.1", 0))
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    origin = f"http://127.0.0.1:{listener.getsockname()[1]}"
    config = uvicorn.Config(application(origin), log_level="error", timeout_graceful_shutdown=1)
    print(f"{origin}/mcp", flush=True)
    uvicorn.Server(config).run([listener])
