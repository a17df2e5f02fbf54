"""Holds the open sessions of one process, at most one for each server, and starts the
playground on demand.
"""

import asyncio
import subprocess
import sys
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from types import TracebackType
from typing import Self

from inspector.client.auth import SignIns
from inspector.client.changes.watch import own_watch
from inspector.client.configs.resolving import resolve
from inspector.client.connecting import connect
from inspector.client.hosts import Host
from inspector.client.lists import keep_lists_current
from inspector.client.session import Session
from inspector.client.switchboard import Traffic
from inspector.client.transports.stdio import own_group
from inspector.errors import UnreachableError
from inspector.limits import Limits
from inspector.protocol.model import BUILT_IN_MODES, Server, failure_frame

_START_SECONDS = 60


class PlaygroundProcess:
    """The process behind a built-in server. Asking for its URL starts it, also after it has died."""

    def __init__(self, mode: str) -> None:
        self._mode = mode
        self._process: asyncio.subprocess.Process | None = None
        self._url = ""

    @property
    def running(self) -> bool:
        return bool(self._url and self._process and self._process.returncode is None)

    async def url(self) -> str:
        if not self.running:
            await self.stop()
            # It watches its stdin, so it also ends when this process is killed. -P keeps a folder named
            # `inspector` in the user's project from being imported.
            self._process = await asyncio.create_subprocess_exec(
                *(sys.executable, "-P", "-m", "inspector.playground", "--port", "0", "--exit-with-parent"),
                *("--mode", self._mode),
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                **own_group(),
            )
            assert self._process.stdout
            with suppress(TimeoutError):
                self._url = (
                    (await asyncio.wait_for(self._process.stdout.readline(), _START_SECONDS)).decode().strip()
                )
            if not self._url:
                raise UnreachableError("The playground did not start. Run `mrtr playground` to see why.")
        return self._url

    async def stop(self) -> None:
        process, self._process, self._url = self._process, None, ""
        if process:
            with suppress(ProcessLookupError):
                process.kill()
            await process.communicate()


@dataclass
class _Slot:
    """What is kept for one server: its session, and the traffic and host that outlast it."""

    lock: asyncio.Lock = field(default_factory=asyncio.Lock)
    traffic: Traffic = field(default_factory=Traffic)
    host: Host = field(default_factory=Host)
    # The folder that the host copies, if it does.
    copied: str | None = None
    opened_for: Server | None = None
    session: Session | None = None
    watching: asyncio.Task[None] | None = None


class Sessions:
    """Opens a session with a server when one is needed, and keeps it."""

    def __init__(self, limits: Limits, folder: Path | None = None, *, watch_lists: bool = False) -> None:
        """`folder` is the data folder. Without it, sign-ins are neither read nor kept."""
        self.sign_ins = SignIns(folder, lambda server, frame: self.traffic(server).add(frame))
        self._limits = limits
        self._watch_lists = watch_lists
        self._slots: defaultdict[str, _Slot] = defaultdict(_Slot)
        self._playgrounds = {name: PlaygroundProcess(mode) for name, mode in BUILT_IN_MODES.items()}

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(
        self, kind: type[BaseException] | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        try:
            await asyncio.gather(*map(_close, self._slots.values()))
        finally:
            await asyncio.gather(*(slot.host.close() for slot in self._slots.values()))
        await asyncio.gather(*(playground.stop() for playground in self._playgrounds.values()))

    @property
    def version(self) -> str:
        """A value that changes with every frame, and whenever a server's lists are read again."""
        slots = self._slots.values()
        lists = hash(tuple(slot.session.connection.id for slot in slots if slot.session))
        return f"{sum(slot.traffic.count for slot in slots)}-{lists:x}"

    def traffic(self, server: Server) -> Traffic:
        return self._slot(server).traffic

    def latest(self, server: Server) -> Session | None:
        """Returns the last session that was opened with these settings, even if it has failed."""
        slot = self._slot(server)
        return slot.session if slot.opened_for == server else None

    def current(self, server: Server) -> Session | None:
        """Returns the server's session if it works, and the settings have not changed since it opened."""
        session = self.latest(server)
        gone = server.id in self._playgrounds and not self._playgrounds[server.id].running
        return None if gone or (session and session.failure) else session

    def holding(self, round_id: str) -> Session | None:
        """Returns the session on which this round's call waits for answers to the server's own requests."""
        sessions = (slot.session for slot in self._slots.values() if slot.session)
        return next((session for session in sessions if round_id in session.held), None)

    async def get(self, server: Server) -> Session:
        """Returns the server's session, and connects if need be. That restarts a program which has ended."""
        slot = self._slot(server)
        async with slot.lock:
            if session := self.current(server):
                return session
            await _close(slot)
            session = await connect(await self._hosted(server), self._limits, slot.traffic)
            slot.opened_for, slot.session = server, session
            if self._watch_lists and (watch := own_watch(session)):
                # In a page, the wait for clocks to tick then passes before the first call.
                watch.prepare(session)
            if self._watch_lists:
                slot.watching = asyncio.create_task(keep_lists_current(session))
            return session

    async def locate(self, server: Server) -> Server:
        """Returns the server with its variables filled in.

        A built-in one is started, which gives it a URL.
        """
        playground = self._playgrounds.get(server.id)
        if playground:
            return resolve(replace(server, url=await playground.url()))
        return resolve(server).signed_in_by(self.sign_ins)

    async def drop(self, server: Server) -> None:
        """Ends the session, with its calls and its process. A scratch copy keeps its data."""
        async with self._slot(server).lock:
            await _close(self._slot(server))

    async def forget(self, server: Server) -> None:
        """Ends the session, and removes the scratch copy too."""
        async with (slot := self._slot(server)).lock:
            await _close(slot)
            await slot.host.close()

    async def copy_of(self, server: Server) -> Path | None:
        """Gives the folder of the server's scratch copy, which it makes if need be. None without `copy`."""
        async with (slot := self._slot(server)).lock:
            return await slot.host.folder(await self._hosted(server)) if server.copy else None

    async def _hosted(self, server: Server) -> Server:
        """Returns the located server tied to its host. A copy of another folder is removed first."""
        slot, located = self._slot(server), await self.locate(server)
        if (copied := located.cwd if located.copy else None) != slot.copied:
            await slot.host.close()
            slot.copied = copied
        return slot.host.hosting(located)

    def _slot(self, server: Server) -> _Slot:
        return self._slots[server.id or server.name]


async def _close(slot: _Slot) -> None:
    session, watching = slot.session, slot.watching
    slot.session = slot.watching = None
    if watching:
        watching.cancel()
        await asyncio.wait([watching])
    if session:
        await session.close()
    if await slot.host.stop():
        # As on stdio, this marks where one process's output ends.
        slot.traffic.add(failure_frame("interrupted", "The inspector stopped the server."))
