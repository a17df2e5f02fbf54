"""Watching resources and lists."""

import asyncio
from collections.abc import Callable, Coroutine
from typing import Any, Self

from inspector.client.subscription import Subscription
from inspector.errors import InspectorError, UnreachableError
from inspector.protocol.updates import Update


class _WatchFacts:
    """What the plain and the async form of a watch have in common."""

    def __init__(self, subscription: Subscription) -> None:
        self._subscription = subscription

    @property
    def refusals(self) -> tuple[str, ...]:
        """A sentence on each resource or list that the server would not watch."""
        return tuple(self._subscription.refusals)


class AsyncWatch(_WatchFacts):
    """A subscription, from `AsyncServer.watch`. Its methods are those of `Watch`, to be awaited."""

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def next(self, seconds: float | None = 30) -> Update:
        try:
            async with asyncio.timeout(seconds):
                update = await self._subscription.next()
        except TimeoutError:
            raise TimeoutError(f"No update came within {seconds:g} s.") from None
        if update is None:
            raise (UnreachableError if self._subscription.broke else InspectorError)(
                self._subscription.ending
            )
        return update

    async def close(self) -> None:
        await self._subscription.close()


class Watch(_WatchFacts):
    """A subscription, from `Server.watch`. Close it, or use it in `with`."""

    def __init__(self, wrapped: AsyncWatch, run: Callable[[Coroutine[Any, Any, Any]], Any]) -> None:
        super().__init__(wrapped._subscription)
        self._async, self._run = wrapped, run

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def next(self, seconds: float | None = 30) -> Update:
        """Returns the oldest update that has not been taken. It waits up to `seconds` for one."""
        __tracebackhide__ = True
        update: Update = self._run(self._async.next(seconds))
        return update

    def close(self) -> None:
        # Closing the server ends it too, and there is then no loop to run on.
        if not self._subscription.ending:
            self._run(self._async.close())
