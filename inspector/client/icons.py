"""Fetches an icon, with none of the server's credentials."""

import asyncio

import httpx

from inspector.client.transports.addresses import client_for
from inspector.errors import InputError
from inspector.protocol.icons import ICON_BYTES, TOO_LARGE, Icon, Image

_SECONDS = 10


async def fetch_icon(icon: Icon, ca_file: str) -> Image | str:
    """Returns an icon's image, or why it cannot be shown.

    Each gets a new client, so that no cookie is kept.
    """
    try:
        async with (
            asyncio.timeout(_SECONDS),
            client_for(httpx.URL(icon.src), ca_file) as client,
            client.stream("GET", icon.src, headers={"Accept-Encoding": "identity"}) as response,
        ):
            if response.status_code != 200:
                more = ", and redirects are not followed" if response.is_redirect else ""
                return f"Its host answered HTTP {response.status_code}{more}."
            body = b""
            async for piece in response.aiter_raw():
                if len(body := body + piece) > ICON_BYTES:
                    return TOO_LARGE
            return icon.checked(body, response.headers.get("content-type", ""))
    except (httpx.HTTPError, httpx.InvalidURL, OSError, ValueError, InputError) as error:
        return f"It could not be fetched: {str(error) or type(error).__name__}"
