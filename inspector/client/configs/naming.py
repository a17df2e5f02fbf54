"""A name for a server that was given none."""

import re
import shlex
from urllib.parse import urlsplit

from inspector.protocol.model import Server
from inspector.protocol.summary import clip
from inspector.secrets.credentials import address_of


def default_name(server: Server) -> str:
    """The host and port, or the command without its folders and options."""
    if not server.command:
        return urlsplit(server.url).netloc.rpartition("@")[2]
    words = (word for word in shlex.split(address_of(server)) if not word.startswith(("-", "[secret:")))
    return clip(" ".join(re.split(r"[/\\]", word.rstrip("/\\"))[-1] for word in words), 40) or "stdio"
