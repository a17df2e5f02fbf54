"""A name for a server that was given none."""

import re
import shlex
from dataclasses import replace
from urllib.parse import urlsplit

from inspector.client.configs.resolving import inherited_secrets
from inspector.protocol.model import Live, Server
from inspector.protocol.summary import clip
from inspector.secrets.credentials import address_of


def default_name(server: Server) -> str:
    """The host and port, or the command without its folders and options."""
    if not server.command:
        return urlsplit(server.url).netloc.rpartition("@")[2]
    address = address_of(replace(server, live=Live(tuple(inherited_secrets().items()))))
    words = (word for word in shlex.split(address) if not word.startswith(("-", "[secret:")))
    return clip(" ".join(re.split(r"[/\\]", word.rstrip("/\\"))[-1] for word in words), 40) or "stdio"
