"""The key in a proxy's URL, which keeps other local programs from using the user's credentials."""

import hmac
import secrets
from contextlib import suppress
from pathlib import Path

from inspector.client.auth import SignIns
from inspector.errors import StoreError
from inspector.protocol.model import Server
from inspector.secrets.credentials import masker_for
from inspector.secrets.names import secrets_in_url
from inspector.store.servers import has_credentials

KEY_PARAMETER = "mrtr-key"
_SECRET_FILE = "proxy-secret"


def proxy_key(server: Server, sign_ins: SignIns, folder: Path) -> str:
    """Returns the key for a proxy to this server. It is empty if the proxy adds no credential.

    The key stays the same from run to run, so that a client's config keeps working.
    """
    in_address = any(any(secrets_in_url(word)) or "${" in word for word in (server.url, *server.command))
    if not (
        has_credentials(server) or in_address or masker_for(server).secrets or sign_ins.has_tokens(server)
    ):
        return ""
    return hmac.new(_secret(folder), ascii(server.id or server.name).encode(), "sha256").hexdigest()[:32]


def with_key(url: str, key: str) -> str:
    return f"{url}?{KEY_PARAMETER}={key}" if key else url


def _secret(folder: Path) -> bytes:
    """Returns the secret that keys are made from. It has its own file, to survive a damaged database."""
    path = folder / _SECRET_FILE
    try:
        with suppress(FileNotFoundError):
            if secret := path.read_bytes():
                return secret
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        path.touch(mode=0o600)
        path.write_bytes(secret := secrets.token_bytes(32))
    except OSError as error:
        raise StoreError(f"The proxy's key cannot be kept in {path}: {error.strerror}.") from error
    return secret
