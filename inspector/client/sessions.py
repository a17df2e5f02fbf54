"""The open sessions of one process, at most one for each server."""

import asyncio
from collections import defaultdict
from dataclasses import replace
from types import TracebackType
from typing import Self

from inspector.client.connecting import connect
from inspector.client.session import Session
from inspector.limits import Limits
from inspector.model import PLAYGROUND_ID, Server
from inspector.transports.playground_process import PlaygroundProcess


class Sessions:
    def __init__(self, limits: Limits) -> None:
        self._limits = limits
        self._open: dict[str, tuple[Server, Session]] = {}
        # Replaced sessions stay open, as calls may still be running on them.
        self._retired: list[Session] = []
        self._locks: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)
        self._playground = PlaygroundProcess()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(
        self, kind: type[BaseException] | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        for session in (*self._retired, *(session for _, session in self._open.values())):
            await session.close()
        await self._playground.stop()

    def current(self, server: Server) -> Session | None:
        """The open session, unless the server's settings have changed since."""
        opened_for, session = self._open.get(_key(server), (None, None))
        gone = server.id == PLAYGROUND_ID and not self._playground.running
        return session if opened_for == server and not gone else None

    async def get(self, server: Server) -> Session:
        """Connects if need be."""
        async with self._locks[_key(server)]:
            if session := self.current(server):
                return session
            self.drop(server)
            located = (
                replace(server, url=await self._playground.url()) if server.id == PLAYGROUND_ID else server
            )
            session = await connect(located, self._limits)
            self._open[_key(server)] = (server, session)
            return session

    def drop(self, server: Server) -> None:
        if entry := self._open.pop(_key(server), None):
            self._retired.append(entry[1])


def _key(server: Server) -> str:
    return server.id or server.name
