"""The mocks that run inside the page's process, one for each conversation."""

import asyncio
import logging
from collections.abc import Iterator
from contextlib import AsyncExitStack, contextmanager
from functools import lru_cache
from typing import NamedTuple
from urllib.parse import urlsplit

from inspector.serve.listening import serving
from inspector.store import Store


class RunningMock(NamedTuple):
    """A mock that is listening, and what stops it."""

    conversation_id: str
    url: str
    resources: AsyncExitStack

    @property
    def port(self) -> int:
        return urlsplit(self.url).port or 0


class Mocks:
    """Starts and stops the page's mocks."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._lock = asyncio.Lock()
        # By conversation id.
        self.running: dict[str, RunningMock] = {}
        self.version = 0

    async def start(self, conversation_id: str, port: int) -> None:
        """Port 0 takes a free one. A mock that already runs stays as it is."""
        # Kept off the way to the first page.
        from inspector.serve.mock import mock_app
        from inspector.serve.mock_replies.mock import Mock
        from inspector.serve.mock_replies.tasks import MockTasks

        # The store gives the same object for as long as a conversation is unchanged.
        built, begun = lru_cache(maxsize=1)(Mock), MockTasks()

        def current() -> Mock:
            return built((self._store.conversations.get(conversation_id),), begun)

        async with self._lock:
            if conversation_id in self.running:
                return
            current()
            resources = AsyncExitStack()
            with _own_log_level():
                url = await resources.enter_async_context(serving(mock_app(current), port))
            self.running[conversation_id] = RunningMock(conversation_id, url, resources)
            self.version += 1

    async def stop(self, conversation_id: str) -> None:
        async with self._lock:
            if mock := self.running.pop(conversation_id, None):
                self.version += 1
                with _own_log_level():
                    await mock.resources.aclose()

    async def stop_deleted(self) -> None:
        """Another process may have deleted a conversation."""
        for conversation_id in list(self.running):
            if not self._store.conversations.find(conversation_id):
                await self.stop(conversation_id)

    async def close(self) -> None:
        for conversation_id in list(self.running):
            await self.stop(conversation_id)


@contextmanager
def _own_log_level() -> Iterator[None]:
    """All uvicorn servers share one logger. A mock starts and stops quietly; the page's errors still show."""
    logger = logging.getLogger("uvicorn.error")
    level = logger.level
    logger.setLevel(logging.CRITICAL)
    try:
        yield
    finally:
        logger.setLevel(level)
