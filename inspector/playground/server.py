"""Puts the examples behind the SDK's low-level Server, which leaves `requestState` to them."""

import json
from collections.abc import Iterable
from dataclasses import replace
from typing import Any, get_args

import mcp_types as types
from mcp.server.caching import CacheableMethod, CacheHint
from mcp.server.context import CallNext, HandlerResult, ServerRequestContext
from mcp.server.lowlevel import NotificationOptions, Server
from mcp.server.models import InitializationOptions
from mcp.shared.exceptions import MCPError
from mcp.shared.uri_template import UriTemplate

from inspector import __version__
from inspector.playground import changes, schemas
from inspector.playground.broken import BROKEN
from inspector.playground.catalog import CATALOG, Catalog
from inspector.playground.examples import tasks
from inspector.playground.options import Mode
from inspector.playground.rounds import (
    Call,
    Example,
    InputRequired,
    Listing,
    Refused,
    Result,
    Verbatim,
    ask_client,
    failure,
    is_modern,
    require_declared,
)
from inspector.playground.state import invalid_state

MAX_LEGACY_ROUNDS = 10


async def run(example: Example[Any, Result], call: Call) -> Result | str | types.InputRequiredResult:
    """Runs an example for one request, and delivers its questions in the way that this connection allows.

    On 2026-07-28 they are returned, and the client retries. Before that revision, this asks the client and
    runs the example again with the answers.
    """
    resolved = 0
    while True:
        try:
            return await example.run(call)
        except Refused:
            return example.refusal
        except InputRequired as needed:
            requests, state = needed.requests, needed.state
        if is_modern(call.context):
            require_declared(call.context, requests.values())
            return types.InputRequiredResult(input_requests=requests or None, request_state=state)
        if not call.mrtr_supported:
            raise MCPError(
                types.INVALID_REQUEST,
                f"This needs another round, which a stateless connection on {call.context.protocol_version} "
                "cannot carry. Use protocol revision 2026-07-28, or a stateful connection.",
            )
        if resolved == MAX_LEGACY_ROUNDS:
            raise MCPError(
                types.INTERNAL_ERROR,
                f"Still not done after {MAX_LEGACY_ROUNDS} rounds, the most that the server runs "
                f"for a client on {call.context.protocol_version}. Revision 2026-07-28 has no such limit.",
            )
        call = replace(call, state=state, responses=await ask_client(call.context, requests))
        resolved += 1


Context = ServerRequestContext[Any]
RoundParams = types.CallToolRequestParams | types.GetPromptRequestParams | types.ReadResourceRequestParams

_LEGACY_RESOURCE_NOT_FOUND = -32002
_INSTRUCTIONS = "Examples of Multi Round-Trip Requests. Start with wizard. Nothing here is real."
_BROKEN_INSTRUCTIONS = "Each tool makes one typical mistake, and says how to see it. Nothing here is real."


def build_server(origin: str, mode: Mode, catalog: Catalog | None = None) -> Server[Any]:
    """Returns the playground's server in that mode. `origin` is where its own web pages are served."""
    broken = mode == "broken"
    handlers = _Handlers(origin, catalog or (BROKEN if broken else CATALOG))
    # What a read returns depends on the user's answers, so only the lists may be cached.
    hints = dict.fromkeys(get_args(CacheableMethod), CacheHint(60_000, "public"))
    del hints["resources/read"]
    server = _Server(
        "mrtr-playground",
        title="MRTR Playground (broken on purpose)" if broken else "MRTR Playground",
        version=__version__,
        instructions=_BROKEN_INSTRUCTIONS if broken else _INSTRUCTIONS,
        cache_hints=hints,
        on_list_tools=handlers.list_tools,
        on_call_tool=handlers.call_tool,
        on_list_prompts=handlers.list_prompts,
        on_get_prompt=handlers.get_prompt,
        on_list_resources=handlers.list_resources,
        on_list_resource_templates=handlers.list_templates,
        on_read_resource=handlers.read_resource,
        on_completion=handlers.complete,
        on_subscriptions_listen=changes.listen,
    )
    if mode != "stateless":
        server.add_notification_handler(
            "notifications/initialized", types.NotificationParams, changes.notify_legacy_session
        )
    # The SDK declares the logging capability only when this method has a handler.
    server.add_request_handler("logging/setLevel", types.SetLevelRequestParams, _acknowledge)
    if not broken:
        tasks.add_methods(server)
    server.middleware.extend([_reject_unusable_params, _send_verbatim])
    return server


class _Server(Server[Any]):
    def create_initialization_options(self, *_: Any, **__: Any) -> InitializationOptions:
        """Tells a legacy client whether it will hear of changes to the tools."""
        notifies = self.get_notification_handler("notifications/initialized") is not None
        return super().create_initialization_options(NotificationOptions(tools_changed=notifies))


class _Handlers:
    def __init__(self, origin: str, catalog: Catalog) -> None:
        self._origin = origin
        self._catalog = catalog

    async def list_tools(self, context: Context, params: object) -> types.ListToolsResult:
        return types.ListToolsResult(tools=_listings(self._catalog.tools))

    async def list_prompts(self, context: Context, params: object) -> types.ListPromptsResult:
        return types.ListPromptsResult(prompts=_listings(self._catalog.prompts))

    async def list_resources(self, context: Context, params: object) -> types.ListResourcesResult:
        return types.ListResourcesResult(resources=_listings(self._catalog.resources))

    async def list_templates(self, context: Context, params: object) -> types.ListResourceTemplatesResult:
        return types.ListResourceTemplatesResult(resource_templates=_listings(self._catalog.templates))

    async def call_tool(
        self, context: Context, params: types.CallToolRequestParams
    ) -> types.CallToolResult | types.InputRequiredResult:
        tool = next((tool for tool in self._catalog.tools if tool.listing.name == params.name), None)
        if tool is None or not tool.offered():
            raise MCPError(types.INVALID_PARAMS, f"Unknown tool: {params.name}")
        schema, arguments = tool.listing.input_schema, params.arguments or {}
        if problem := schemas.problem(schema, arguments):
            return failure(f"Invalid arguments: {problem}")
        result = await self._run(tool, context, params, schemas.with_defaults(schema, arguments))
        if isinstance(result, str):
            return types.CallToolResult(content=[types.TextContent(text=result)])
        return result

    async def get_prompt(
        self, context: Context, params: types.GetPromptRequestParams
    ) -> types.GetPromptResult | types.InputRequiredResult:
        prompt = self._find_prompt(params.name)
        result = await self._run(prompt, context, params, params.arguments or {})
        if isinstance(result, str):
            message = types.PromptMessage(role="user", content=types.TextContent(text=result))
            return types.GetPromptResult(messages=[message])
        return result

    async def read_resource(
        self, context: Context, params: types.ReadResourceRequestParams
    ) -> types.ReadResourceResult | types.InputRequiredResult:
        resource, variables = self._find_resource(context, params.uri)
        result = await self._run(resource, context, params, variables)
        if isinstance(result, str):
            contents = types.TextResourceContents(
                uri=params.uri, mime_type=resource.listing.mime_type, text=result
            )
            return types.ReadResourceResult(contents=[contents], ttl_ms=0, cache_scope="private")
        return result

    async def complete(self, context: Context, params: types.CompleteRequestParams) -> types.CompleteResult:
        if isinstance(params.ref, types.PromptReference):
            completions = self._find_prompt(params.ref.name).completions
        else:
            templates = {template.listing.uri_template: template for template in self._catalog.templates}
            if params.ref.uri not in templates:
                raise MCPError(types.INVALID_PARAMS, f"Unknown resource template: {params.ref.uri}")
            completions = templates[params.ref.uri].completions
        typed = params.argument.value.casefold()
        values = [
            value for value in completions.get(params.argument.name, ()) if value.casefold().startswith(typed)
        ]
        return types.CompleteResult(
            completion=types.Completion(values=values, total=len(values), has_more=False)
        )

    def _find_prompt(self, name: str) -> Example[Any, str]:
        for prompt in self._catalog.prompts:
            if prompt.listing.name == name:
                return prompt
        raise MCPError(types.INVALID_PARAMS, f"Unknown prompt: {name}")

    def _find_resource(self, context: Context, uri: str) -> tuple[Example[Any, str], dict[str, Any]]:
        for resource in self._catalog.resources:
            if resource.listing.uri == uri:
                return resource, {}
        for template in self._catalog.templates:
            if (variables := UriTemplate.parse(template.listing.uri_template).match(uri)) is not None:
                return template, variables
        code = types.INVALID_PARAMS if is_modern(context) else _LEGACY_RESOURCE_NOT_FOUND
        raise MCPError(code, f"Unknown resource: {uri}", {"uri": uri})

    async def _run(
        self, example: Example[Any, Result], context: Context, params: RoundParams, arguments: dict[str, Any]
    ) -> Result | str | types.InputRequiredResult:
        call = Call(context, self._origin, arguments, params.request_state, params.input_responses or {})
        return await run(example, call)


def _listings(examples: Iterable[Example[Listing, Any]]) -> list[Listing]:
    return [example.listing for example in examples if example.offered()]


async def _acknowledge(context: Context, params: object) -> types.EmptyResult:
    return types.EmptyResult()


async def _send_verbatim(ctx: Context, call_next: CallNext) -> HandlerResult:
    """Middleware that sends the result of a `Verbatim` as it is, past the SDK's checks."""
    try:
        return await call_next(ctx)
    except Verbatim as reply:
        return dict(reply.result)


async def _reject_unusable_params(ctx: Context, call_next: CallNext) -> HandlerResult:
    """Middleware that refuses state that is no string, and numbers that are not finite."""
    params = ctx.params or {}
    if not isinstance(params.get("requestState"), str | None):
        raise invalid_state()
    try:
        # The SDK reads NaN, which would slip past every minimum and maximum.
        json.dumps(params, allow_nan=False)
    except ValueError:
        raise MCPError(types.INVALID_PARAMS, "The params hold a number that is not finite") from None
    return await call_next(ctx)
