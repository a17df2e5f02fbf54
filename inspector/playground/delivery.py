"""Turns an InputRequired exception into the reply that this client can take."""

from collections.abc import Iterable
from typing import Any

import mcp_types as types
from mcp.server.context import ServerRequestContext
from mcp.shared.exceptions import MCPError
from mcp_types.version import MODERN_PROTOCOL_VERSIONS

from inspector.playground.rounds import InputRequired


def deliver(context: ServerRequestContext[Any], needed: InputRequired) -> types.InputRequiredResult:
    if context.protocol_version not in MODERN_PROTOCOL_VERSIONS:
        raise MCPError(
            types.INVALID_REQUEST,
            f"This needs another round, which takes protocol revision 2026-07-28; "
            f"the client speaks {context.protocol_version}.",
        )
    declared = context.session.client_capabilities or types.ClientCapabilities()
    if missing := _undeclared(needed.requests.values(), declared):
        names = [".".join([name, *features]) for name, features in missing.items()]
        raise MCPError(
            types.MISSING_REQUIRED_CLIENT_CAPABILITY,
            f"The client did not declare a capability that this needs: {', '.join(names)}",
            {"requiredCapabilities": missing},
        )
    return types.InputRequiredResult(input_requests=needed.requests or None, request_state=needed.state)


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
