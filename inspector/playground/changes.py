"""Tells every connected client when the list of tools changes."""

import asyncio
from typing import Any

from mcp.server.context import ServerRequestContext
from mcp.server.subscriptions import InMemorySubscriptionBus, ListenHandler, ToolsListChanged

_BUS = InMemorySubscriptionBus()

listen = ListenHandler(_BUS)


async def announce_tools() -> None:
    await _BUS.publish(ToolsListChanged())


async def notify_legacy_session(context: ServerRequestContext[Any], params: object) -> None:
    """Handles `notifications/initialized`, and runs until the session's end cancels it."""
    changed = asyncio.Event()
    unsubscribe = _BUS.subscribe(lambda event: changed.set())
    try:
        while await changed.wait():
            changed.clear()
            await context.session.send_tool_list_changed()
    finally:
        unsubscribe()
