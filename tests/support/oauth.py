"""The user and the test hooks of tests/servers/oauth_server.py.

Its clients are `registered` (authorization code) and `machine` (client credentials).
A client's secret is its id followed by `-secret`.
"""

from dataclasses import dataclass
from functools import partial

import httpx

from tests.support.certificates import PLAIN_HTTP

_get = partial(httpx.get, **PLAIN_HTTP)
_post = partial(httpx.post, **PLAIN_HTTP)


@dataclass
class OAuthServer:
    url: str

    @property
    def issuer(self):
        return self.url.removesuffix("/mcp")

    @property
    def unbound_url(self):
        """The same tools, with state that any user may present."""
        return f"{self.issuer}/unbound/mcp"

    def consent(self, authorization_url, user="alice"):
        """Agree as `user`, or deny with None. Returns the callback URL that the browser would visit next."""
        page = _get(authorization_url, follow_redirects=True).raise_for_status()
        return _post(page.url, data={"user": user} if user else {}).headers["location"]

    def expire(self, refresh_too=False):
        _post(f"{self.issuer}/test/expire", params={"refresh": 1} if refresh_too else {}).raise_for_status()

    def bearer(self, user):
        """The value of an Authorization header of `user`, with every scope."""
        return f"Bearer {_post(f'{self.issuer}/test/token/{user}').json()}"

    def secrets(self):
        """Every token, code and client secret so far."""
        return _get(f"{self.issuer}/test/history").json()["secrets"]

    def grants(self):
        """The grant type of each token issued so far, and "revoked" for each revocation."""
        return _get(f"{self.issuer}/test/history").json()["grants"]
