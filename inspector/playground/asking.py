"""Puts input requests to the client as server requests, the way it was done before 2026-07-28."""

import asyncio
import uuid
from collections.abc import Mapping
from typing import Any

import mcp_types as types
from mcp.server.context import ServerRequestContext
from mcp.shared.exceptions import MCPError
from mcp.shared.message import ServerMessageMetadata
from pydantic import ValidationError

from inspector.playground.capabilities import require_declared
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
