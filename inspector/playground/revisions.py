"""What the playground needs to know about protocol revisions."""

from typing import Any

import mcp_types as types
from mcp.server.context import ServerRequestContext
from mcp_types.version import HANDSHAKE_PROTOCOL_VERSIONS, MODERN_PROTOCOL_VERSIONS


def is_modern(context: ServerRequestContext[Any]) -> bool:
    return context.protocol_version in MODERN_PROTOCOL_VERSIONS


def only_legacy(requested: str) -> types.ErrorData:
    """How the stateful mode refuses a revision."""
    return types.ErrorData(
        code=types.UNSUPPORTED_PROTOCOL_VERSION,
        message="Unsupported protocol version: this server is stateful, so start with initialize",
        data={"supported": sorted(HANDSHAKE_PROTOCOL_VERSIONS, reverse=True), "requested": requested},
    )
