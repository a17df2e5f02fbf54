"""Serves both protocol eras over stdio. The SDK's own loop has no modes, and no stateful 2026-07-28."""

from collections.abc import Mapping
from typing import Any

import mcp_types as types
from mcp.server.connection import Connection, NotifyOnlyOutbound
from mcp.server.lowlevel import Server
from mcp.server.runner import ServerRunner, serve_one
from mcp.server.stdio import stdio_server
from mcp.shared.dispatcher import DispatchContext
from mcp.shared.exceptions import MCPError
from mcp.shared.inbound import InboundLadderRejection, classify_inbound_request
from mcp.shared.jsonrpc_dispatcher import JSONRPCDispatcher
from mcp.shared.transport_context import TransportContext

from inspector.playground.options import Mode
from inspector.playground.revisions import only_legacy


async def run_stdio(server: Server[Any], mode: Mode) -> None:
    """Returns when standard input closes."""
    transport = TransportContext(kind="stdio", can_send_request=mode != "stateless")
    async with stdio_server() as (reader, writer):
        dispatcher: JSONRPCDispatcher[TransportContext] = JSONRPCDispatcher(
            reader, writer, inline_methods=frozenset({"initialize"}), transport_builder=lambda _: transport
        )
        legacy: ServerRunner[Any] = ServerRunner(server, Connection.for_loop(dispatcher), {})

        async def on_request(
            context: DispatchContext[TransportContext], method: str, params: Mapping[str, Any] | None
        ) -> dict[str, Any]:
            meta = (params or {}).get("_meta")
            revision = meta.get(types.PROTOCOL_VERSION_META_KEY) if isinstance(meta, dict) else None
            if method == "initialize" or revision is None:
                return await legacy.on_request(context, method, params)
            if mode == "stateful":
                raise MCPError.from_error_data(only_legacy(str(revision)))
            route = classify_inbound_request({"method": method, "params": params})
            if isinstance(route, InboundLadderRejection):
                raise MCPError(route.code, route.message, route.data)
            connection = Connection.from_envelope(
                route.protocol_version,
                route.client_info,
                route.client_capabilities,
                outbound=NotifyOnlyOutbound(dispatcher),
            )
            return await serve_one(server, context, method, params, connection=connection, lifespan_state={})

        await dispatcher.run(on_request, legacy.on_notify)
