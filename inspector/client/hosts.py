"""Where a server's program runs: in which folder, with which environment, and for HTTP in which process."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import replace
from pathlib import Path

from inspector.client.folders import folder_of
from inspector.client.scratch import Scratch
from inspector.client.transports.http_process import HttpProcess
from inspector.errors import InputError
from inspector.protocol.model import Server


class Host:
    """Holds what outlasts a session with a server that the inspector starts: its copy, and its HTTP process.

    A stdio process is not among these, as it belongs to its session.
    """

    def __init__(self, restorable: bool = False) -> None:
        self._restorable = restorable
        self._scratch: Scratch | None = None
        self._process: HttpProcess | None = None
        # The host from `apart` that has the server's URL for now, and how many callers use that host.
        self._guest: Host | None = None
        self._borrowers = 0

    @staticmethod
    def of(server: Server) -> "Host":
        """Gives the host that `hosting` gave this server, or else a new one."""
        return server.live.host if isinstance(server.live.host, Host) else Host()

    def hosting(self, server: Server) -> Server:
        """Returns the server tied to this host, so that connecting to it uses this host's copy
        and process.
        """
        return replace(server, live=replace(server.live, host=self))

    async def place(self, server: Server) -> Server:
        """Gives the server as its program is to be started. With `copy`, that is in the copy."""
        added = _added_variables(server)
        if not server.program:
            return server
        server = replace(server, env=tuple((added | dict(server.env)).items()))
        if not server.copy:
            return server
        if self._guest:
            raise InputError(f"A check is using the address of “{server.name}”. Wait for it, or stop it.")
        scratch = self._scratch = self._scratch or Scratch(server, self._restorable)
        await asyncio.to_thread(scratch.fill)
        return scratch.moved(server)

    async def folder(self, server: Server) -> Path | None:
        """Gives the folder that the server's program runs in, or None if it has no program."""
        return folder_of(await self.place(server)) if server.program else None

    def process(self, placed: Server, seconds: float) -> HttpProcess:
        """Gives the one process behind the server's URL. If none runs, one begins to start."""
        if self._guest:
            return self._guest.process(placed, seconds)
        if not self._process or self._process.is_over:
            self._process = HttpProcess(placed, seconds, after=self._process)
        return self._process

    @asynccontextmanager
    async def apart(self, server: Server) -> AsyncIterator["Host"]:
        """Gives a host with data of its own, for a check or a replay.

        A URL has room for one process. So for a server with `start`, this host's process is stopped, and all
        callers share one other host.
        """
        guest = self._guest or Host(restorable=True)
        self._guest = guest if server.start else None
        guest._borrowers += 1
        try:
            await self.stop()
            yield guest
        finally:
            guest._borrowers -= 1
            if not guest._borrowers:
                try:
                    await guest.close()
                finally:
                    self._guest = None

    async def stop(self) -> bool:
        """Ends the HTTP process, and says whether one ran. The next session starts another."""
        if not self._process:
            return False
        ran = not self._process.is_over
        await self._process.close()
        return ran

    async def reset(self) -> None:
        """Ends the HTTP process, and gives a restorable copy its first data back."""
        await self.stop()
        if self._scratch:
            await asyncio.to_thread(self._scratch.restore)

    async def close(self) -> None:
        try:
            await self.stop()
        finally:
            scratch, self._scratch = self._scratch, None
            if scratch:
                await asyncio.to_thread(scratch.remove)


def _added_variables(server: Server) -> dict[str, str]:
    """Gives what the inspector adds to the environment of any program. The server's `env` holds over it."""
    # Python would hold back what it prints to a pipe, and the lines would miss their round.
    variables = {"PYTHONUNBUFFERED": "1"} if server.start else {}
    if server.spans:
        # Protobuf is slow to import.
        from inspector.client.changes.spans import expect_spans

        variables |= expect_spans(server)
    return variables
