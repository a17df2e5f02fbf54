"""Keeps the playground from asking for what the client did not declare."""

from collections.abc import Iterable
from typing import Any

import mcp_types as types
from mcp.server.context import ServerRequestContext
from mcp.shared.exceptions import MCPError

from inspector.playground.revisions import is_modern


def require_declared(context: ServerRequestContext[Any], requests: Iterable[types.InputRequest]) -> None:
    declared = context.session.client_capabilities or types.ClientCapabilities()
    if missing := _undeclared(requests, declared):
        names = [".".join([name, *features]) for name, features in missing.items()]
        raise MCPError(
            # The legacy revisions have no code for this.
            types.MISSING_REQUIRED_CLIENT_CAPABILITY if is_modern(context) else types.INVALID_REQUEST,
            f"The client did not declare a capability that this needs: {', '.join(names)}",
            {"requiredCapabilities": missing},
        )


def _undeclared(
    requests: Iterable[types.InputRequest], capabilities: types.ClientCapabilities
) -> dict[str, dict[str, Any]]:
    declared = capabilities.model_dump(exclude_none=True)
    if declared.get("elicitation") == {}:
        # An empty object is the older way to say "forms only".
        declared["elicitation"] = {"form": {}}
    missing: dict[str, dict[str, Any]] = {}
    for request in requests:
        name, features = _capability(request)
        if name not in declared or not features <= declared[name].keys():
            missing.setdefault(name, {}).update({feature: {} for feature in features})
    return missing


def _capability(request: types.InputRequest) -> tuple[str, set[str]]:
    if isinstance(request, types.ElicitRequest):
        return "elicitation", {request.params.mode}
    if isinstance(request, types.CreateMessageRequest):
        return "sampling", {"tools"} if request.params.tools else set()
    return "roots", set()
