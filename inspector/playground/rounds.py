"""What an example sees of one round, and how it asks for another."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Generic, TypeVar

import mcp_types as types
from mcp.server.context import ServerRequestContext

from inspector.playground import schemas
from inspector.playground.revisions import is_modern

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
    """One round. The readers give None for an answer that is missing or invalid: ask again."""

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
        """The fields of an accepted elicitation. Raises Refused on decline or cancel."""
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
        response = self.responses.get(key)
        if not isinstance(response, types.CreateMessageResult | types.CreateMessageResultWithTools):
            return None
        return response.content if isinstance(response.content, list) else [response.content]

    def roots(self, key: str) -> list[str] | None:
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
