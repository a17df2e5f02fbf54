"""Opens separate sessions for a check or a replay, such as with other capabilities or after a restart."""

import asyncio
from collections.abc import Sequence
from contextlib import AsyncExitStack
from dataclasses import replace
from types import TracebackType
from typing import Self

from inspector.client.connecting import connect
from inspector.client.hosts import Host
from inspector.client.profiles.conduct import declared_by, legacy_offered_by
from inspector.client.session import Session
from inspector.limits import Limits
from inspector.protocol.model import (
    CapabilitiesEdit,
    Connection,
    Edit,
    Precondition,
    Profile,
    RevisionEdit,
    Server,
)
from inspector.protocol.revisions import LEGACY

# The edits that choose the session on which a branch begins.
STARTING_EDITS = (CapabilitiesEdit, RevisionEdit)


class OwnSessions:
    """Opens the sessions that a check or a replay needs to itself, and closes them all at the end."""

    def __init__(
        self,
        server: Server,
        limits: Limits,
        second: Server | None = None,
        identity: Server | None = None,
        lifetime: float = 0,
        *,
        shares_data: bool = False,
    ) -> None:
        """Takes servers with their variables filled in. `lifetime` is that of the server's state, in seconds.

        These sessions get their own scratch copy and HTTP process, unless `shares_data` has them use the
        server's usual ones.
        """
        self._lifetime = lifetime
        self._server = server
        self._limits = limits
        self._second = second
        self._identity = identity
        self._open: dict[str, Session] = {}
        self._shares_data = shares_data
        self._host = Host.of(server)
        self._stack = AsyncExitStack()

    async def __aenter__(self) -> Self:
        if not self._shares_data:
            self._host = await self._stack.enter_async_context(self._host.apart(self._server))
        return self

    async def __aexit__(
        self, kind: type[BaseException] | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        async with self._stack:
            await self._close_all()

    async def reset(self) -> None:
        """Closes all its sessions. The next ones have a fresh process, and with `copy` the first data."""
        await self._close_all()
        await self._host.reset()

    async def _close_all(self) -> None:
        sessions, self._open = self._open.values(), {}
        await asyncio.gather(*(session.close() for session in sessions))

    async def start(self, edits: Sequence[Edit] = ()) -> Session:
        """Gives the session that these edits of a first round choose."""
        chosen = [edit for edit in edits if isinstance(edit, STARTING_EDITS)]
        if [type(edit) for edit in chosen] == [CapabilitiesEdit] and not self._server.profile:
            usual = await self.start()
            if usual.connection.revision not in LEGACY and isinstance(chosen[0], CapabilitiesEdit):
                return usual.declaring(chosen[0].declared)
        return await self._session(*self._chosen_by(edits))

    async def as_client(self, profile: Profile) -> Session:
        """Gives a session that acts as that client. Only the latest of these stays open."""
        if earlier := self._open.pop("client", None):
            await earlier.close()
        server = replace(self._server, profile=profile, protocol="auto", capabilities=None)
        return await self._session("client", server)

    def _chosen_by(self, edits: Sequence[Edit]) -> tuple[str, Server]:
        """Returns the settings that a first round's edits choose, with a key for their session."""
        server, chosen = self._server, [edit for edit in edits if isinstance(edit, STARTING_EDITS)]
        if chosen and server.profile:
            # Such a branch is that of another client, which differs only in what the edit says.
            offered = legacy_offered_by(server.profile) if server.protocol == "auto" else None
            protocol = offered or server.protocol
            server = replace(server, profile=None, capabilities=declared_by(server), protocol=protocol)
        for edit in chosen:
            if isinstance(edit, CapabilitiesEdit):
                server = replace(server, capabilities=edit.declared)
            else:
                server = replace(server, protocol=edit.revision)
        return repr(chosen), server

    def obstacle(self, precondition: Precondition, connection: Connection) -> str:
        """Returns why a precondition cannot be met, or an empty string if it can."""
        if connection.revision in LEGACY:
            return f"{connection.revision} has no retries"
        if precondition == "restart" and not self._server.program:
            return "only a server that the inspector starts can be restarted"
        if precondition == "second instance" and not (self._server.command or self._second):
            return "it needs the URL of a second instance"
        if precondition == "second identity" and not self._identity:
            return "it needs a second identity"
        if precondition == "expiry" and not self._lifetime:
            return "it needs the state's lifetime"
        return ""

    async def move(self, session: Session, precondition: Precondition) -> Session:
        """Brings a precondition about, as by waiting or restarting, and returns the session to send on."""
        if precondition == "expiry":
            # A server may count in whole seconds.
            await asyncio.sleep(self._lifetime + 1)
            return session
        if precondition == "second instance":
            return await self._session(precondition, self._second or self._server)
        if precondition == "second identity":
            assert self._identity
            # It is another user of the same process, whatever its own settings start.
            ours = self._server
            identity = replace(self._identity, start=ours.start, env=ours.env, cwd=ours.cwd, copy=ours.copy)
            return await self._session(precondition, identity)
        key = next((key for key, opened in self._open.items() if opened is session), precondition)
        if self._open.pop(key, None):
            await session.close()
        if precondition == "restart":
            await self._host.stop()
        return await self._session(key, session.server)

    async def _session(self, key: str, server: Server) -> Session:
        if key in self._open and self._open[key].failure:
            await self._open.pop(key).close()
        if key not in self._open:
            self._open[key] = await connect(self._host.hosting(server), self._limits)
        return self._open[key]
