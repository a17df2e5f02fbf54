"""What an example sees of one round, and how it asks for another."""

import asyncio
import uuid
from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Generic, TypeVar

import mcp_types as types
from mcp.server.context import ServerRequestContext
from mcp.shared.exceptions import MCPError
from mcp.shared.message import ServerMessageMetadata
from mcp_types.version import HANDSHAKE_PROTOCOL_VERSIONS, MODERN_PROTOCOL_VERSIONS
from pydantic import ValidationError

from inspector.playground import schemas

# Protocol revisions.


def is_modern(context: ServerRequestContext[Any]) -> bool:
    return context.protocol_version in MODERN_PROTOCOL_VERSIONS


def only_legacy(requested: str) -> types.ErrorData:
    """Returns the error with which the stateful mode refuses a revision."""
    return types.ErrorData(
        code=types.UNSUPPORTED_PROTOCOL_VERSION,
        message="Unsupported protocol version: this server is stateful, so start with initialize",
        data={"supported": sorted(HANDSHAKE_PROTOCOL_VERSIONS, reverse=True), "requested": requested},
    )


# Asking the client.


async def ask_client(
    context: ServerRequestContext[Any], requests: Mapping[str, types.InputRequest]
) -> types.InputResponses:
    """Asks a legacy client with requests of the server's own, all at once, and returns its answers.

    If one request fails, the others are cancelled.
    """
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
    """Raises the protocol's error if the client has not declared what these requests need."""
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
    """Returns the capabilities that these requests need and the client lacks."""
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


# What an example works with.

Listing = TypeVar("Listing")
Result = TypeVar("Result")


class InputRequired(Exception):
    """Ends this round. The client retries with its answers and the same state."""

    def __init__(
        self, requests: Mapping[str, types.InputRequest] | None = None, state: str | None = None
    ) -> None:
        super().__init__()
        self.requests = dict(requests or {})
        self.state = state


class Verbatim(Exception):
    """Ends this round with exactly this result, past the checks of the playground and of the SDK."""

    def __init__(self, result: dict[str, Any]) -> None:
        super().__init__()
        self.result = result


class Refused(Exception):
    """The user declined or cancelled a question."""


@dataclass(frozen=True)
class Call:
    """One round as an example sees it. Its methods return None for a missing or invalid answer: ask again."""

    context: ServerRequestContext[Any]
    origin: str
    arguments: dict[str, Any]
    state: str | None
    responses: types.InputResponses

    @property
    def stateful(self) -> bool:
        """Whether the client can be sent a request, and its answer come back."""
        return self.context.session.can_send_request

    @property
    def mrtr_supported(self) -> bool:
        """Whether raising InputRequired works: natively, or through the resolver."""
        return is_modern(self.context) or self.stateful

    def accepted(self, key: str, request: types.ElicitRequest) -> dict[str, Any] | None:
        """Returns the fields of an accepted elicitation. Raises Refused on decline or cancel."""
        response = self.responses.get(key)
        if not isinstance(response, types.ElicitResult):
            return None
        if response.action != "accept":
            raise Refused
        if isinstance(request.params, types.ElicitRequestURLParams):
            return {}
        schema, content = request.params.requested_schema, response.content or {}
        return None if schemas.problem(schema, content) else schemas.with_defaults(schema, content)

    def sampled(self, key: str) -> list[types.SamplingMessageContentBlock] | None:
        """Returns the content of the model's reply under that key."""
        response = self.responses.get(key)
        if not isinstance(response, types.CreateMessageResult | types.CreateMessageResultWithTools):
            return None
        return response.content if isinstance(response.content, list) else [response.content]

    def roots(self, key: str) -> list[str] | None:
        """Returns the URIs of the roots under that key."""
        response = self.responses.get(key)
        if not isinstance(response, types.ListRootsResult):
            return None
        return [str(root.uri) for root in response.roots]


@dataclass(frozen=True)
class Example(Generic[Listing, Result]):
    """A tool, prompt or resource: its entry in the list, its handler, and what it says to a refusal."""

    listing: Listing
    run: Callable[[Call], Awaitable[Result]]
    refusal: str
    completions: Mapping[str, Sequence[str]] = field(default_factory=dict)
    offered: Callable[[], bool] = lambda: True


Tool = Example[types.Tool, str | types.CallToolResult]
Prompt = Example[types.Prompt, str]
Resource = Example[types.Resource, str]
Template = Example[types.ResourceTemplate, str]


def failure(text: str) -> types.CallToolResult:
    return types.CallToolResult(content=[types.TextContent(text=text)], is_error=True)


def tool(
    description: str,
    arguments: dict[str, Any] | None = None,
    *,
    required: list[str] | None = None,
    refusal: str = "Stopped.",
    destructive: bool = False,
    output: dict[str, Any] | None = None,
) -> Callable[[Callable[[Call], Awaitable[str | types.CallToolResult]]], Tool]:
    """Turn a handler into a tool of the same name."""
    schema: dict[str, Any] = {"type": "object", "properties": arguments or {}}
    if required:
        schema["required"] = required

    def describe(run: Callable[[Call], Awaitable[str | types.CallToolResult]]) -> Tool:
        listing = types.Tool(
            name=run.__name__,
            description=description,
            input_schema=schema,
            output_schema=output,
            annotations=types.ToolAnnotations(destructive_hint=destructive, open_world_hint=False),
        )
        return Example(listing, run, refusal)

    return describe
