"""Checks an address and a CA file. httpx is slow to import, so it is loaded only once there is a URL."""

import ipaddress
import ssl
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from inspector.errors import InputError

if TYPE_CHECKING:
    from http.cookiejar import CookieJar

    import httpx


def checked_url(text: str) -> "httpx.URL":
    import httpx

    try:
        url = httpx.URL(text)
        # urlsplit is stricter about brackets and ports.
        usable = url.scheme in ("http", "https") and url.host and urlsplit(text).port != 0
    except (httpx.InvalidURL, ValueError) as error:
        raise InputError(f"The URL is not valid: {error}.") from error
    if not usable or any(character.isspace() for character in text):
        raise InputError("The URL must look like http://localhost:8000/mcp or https://example.com/mcp.")
    return url


def trust(ca_file: str) -> ssl.SSLContext:
    """Returns a TLS context that trusts the system's certificates, plus those in this file."""
    import truststore

    context = truststore.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    try:
        if ca_file:
            context.load_verify_locations(Path(ca_file).expanduser())
    except ssl.SSLError as error:
        raise InputError(f"The CA file {ca_file} holds no PEM certificate.") from error
    except (OSError, ValueError, RuntimeError) as error:
        reason = error.strerror if isinstance(error, OSError) else error
        raise InputError(f"The CA file {ca_file} cannot be read: {reason}.") from error
    return context


def client_for(
    url: "httpx.URL", ca_file: str = "", cookies: "CookieJar | None" = None
) -> "httpx.AsyncClient":
    """Makes an HTTP client that goes through the environment's proxy, unless the URL is on this machine."""
    import httpx

    try:
        return httpx.AsyncClient(
            verify=trust(ca_file),
            trust_env=not is_loopback(url.host),
            cookies=cookies,
            timeout=None,
            limits=httpx.Limits(max_connections=None, keepalive_expiry=2),
        )
    except (ImportError, ValueError, httpx.InvalidURL) as error:
        raise InputError(f"The proxy that the environment names cannot be used: {error}") from error


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost" or host.endswith(".localhost")
