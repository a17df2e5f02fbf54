"""Asks the client: only for what it declared, and before 2026-07-28 with requests of the server's own."""

import asyncio
import uuid
from collections.abc import Iterable, Mapping
from typing import Any

import mcp_types as types
from mcp.server.context import ServerRequestContext
from mcp.shared.exceptions import MCPError
from mcp.shared.message import ServerMessageMetadata
from pydantic import ValidationError

from inspector.playground.revisions import is_modern


async def ask_client(
    context: ServerRequestContext[Any], requests: Mapping[str, types.InputRequest]
) -> types.InputResponses:
    """Sends them all at once and waits. If one fails, the others are cancelled."""
    require_declared(context, requests.values())
    try:
        async with asyncio.TaskGroup() as group:
            asked = {key: group.create_task(_ask(context, request)) for key, request in requests.items()}
    except ExceptionGroup as failures:
        raise failures.exceptions[0] from None
    return {key: task.result() for key, task in asked.items()}


async def _ask(context: ServerRequestContext[Any], request: types.InputRequest) -> types.InputResponse:
    if isinstance(request.params, types.ElicitRequestURLParams) and not is_modern(context):
        params = request.params.model_copy(update={"elicitation_id": str(uuid.uuid4())})
        request = types.ElicitRequest(params=params)
    # This puts the request on the call's own stream, so the client needs no GET stream.
    related = ServerMessageMetadata(related_request_id=context.request_id)
    try:
        return await context.session.send_request(request, _result_type(request), metadata=related)
    except MCPError as error:
        problem = f"The client answered {request.method} with error {error.code}: {error.message}"
        raise MCPError(types.INTERNAL_ERROR, problem) from None
    except ValidationError:
        problem = f"The client's answer to {request.method} is not a valid result"
        raise MCPError(types.INVALID_PARAMS, problem) from None


def _result_type(request: types.InputRequest) -> type[types.InputResponse]:
    if isinstance(request, types.ElicitRequest):
        return types.ElicitResult
    if isinstance(request, types.CreateMessageRequest):
        return types.CreateMessageResultWithTools
    return types.ListRootsResult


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
