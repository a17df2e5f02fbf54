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
        """Serves the conversation as a mock, unless it is served already. Port 0 takes a free port."""
        # Imported here, as the first page does not need them.
        from inspector.serve.mock import mock_app
        from inspector.serve.mock_replies.mock import Mock
        from inspector.serve.mock_replies.tasks import MockTasks

        # The store returns the same object while a conversation is unchanged, so the cache rebuilds the mock
        # only after a change.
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
        """Stops the mocks whose conversations are gone, as another process may have deleted them."""
        for conversation_id in list(self.running):
            if not self._store.conversations.find(conversation_id):
                await self.stop(conversation_id)

    async def close(self) -> None:
        for conversation_id in list(self.running):
            await self.stop(conversation_id)


@contextmanager
def _own_log_level() -> Iterator[None]:
    """Silences uvicorn while a mock starts or stops.

    All uvicorn servers share one logger, so its level is restored afterwards for the page's own errors.
    """
    logger = logging.getLogger("uvicorn.error")
    level = logger.level
    logger.setLevel(logging.CRITICAL)
    try:
        yield
    finally:
        logger.setLevel(level)
