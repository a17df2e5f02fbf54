"""Whether a server's settings leave room for OAuth, and fit together."""

import re

from inspector.errors import InputError
from inspector.protocol.model import OAuth, Server


def has_own_authorization(server: Server) -> bool:
    """As a header, or as a name and password in the URL. OAuth leaves such a server alone."""
    in_url = re.match(r"[^/]*//[^/?#]*@", server.url)
    return bool(in_url) or any(name.lower() == "authorization" for name, _ in server.headers)


def check_oauth(oauth: OAuth) -> None:
    if oauth.client_id and oauth.client_metadata_url:
        raise InputError("Give a client id or a client metadata URL, not both.")
    if oauth.client_secret and oauth.private_key:
        raise InputError("Give a client secret or a private key, not both.")
    if not oauth.client_id and (oauth.client_secret or (oauth.private_key and not oauth.client_metadata_url)):
        raise InputError("A client secret or a private key needs its client id.")
    if oauth.client_credentials and not (oauth.client_id and (oauth.client_secret or oauth.private_key)):
        raise InputError("Client credentials need a client id, and a client secret or a private key.")
    if oauth.client_metadata_url and not re.fullmatch(
        r"https://[^/\s@#]+/[^\s#]+", oauth.client_metadata_url
    ):
        raise InputError("The client metadata URL must look like https://example.com/client.json.")
    if oauth.issuer and not re.fullmatch(r"https?://[^\s?#]+", oauth.issuer):
        raise InputError("The issuer must be a URL, such as https://login.example.com.")
