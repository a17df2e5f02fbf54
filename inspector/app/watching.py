"""Restarts a stdio server whenever its code is saved."""

import asyncio
import os
import re
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from inspector.app.workspace import Workspace
from inspector.client.configs.resolving import resolve
from inspector.errors import InputError, InspectorError
from inspector.protocol.model import Server

# Only code counts. A server that writes its data beside its code would else be called without end.
_CODE = re.compile(r"\.(py|[mc]?[jt]s|[jt]sx|cs|fs|dll|go|rs|java|kt|jar|rb|php|swift|sh)$")


@dataclass
class Watch:
    """The watch on one server's files."""

    folder: Path
    # How many saves have ended in a server that works.
    restarts: int = 0
    # Why it has ended by itself.
    problem: str = ""


class Watches:
    """The servers whose files are watched, by id."""

    def __init__(self, workspace: Workspace) -> None:
        self.running: dict[str, Watch] = {}
        self.version = 0
        self._workspace = workspace
        self._tasks: dict[str, asyncio.Task[None]] = {}

    async def start(self, server: Server) -> None:
        if not server.command:
            raise InputError(
                "Only a server that the inspector starts can be restarted when its files change."
            )
        if server.id not in self.running:
            watch = self.running[server.id] = Watch(_folder_of(resolve(server)))
            self._tasks[server.id] = asyncio.create_task(self._follow(server.id, watch))
            self.version += 1
            await asyncio.sleep(0)

    async def stop(self, server_id: str) -> None:
        if self.running.pop(server_id, None):
            self.version += 1
            await _cancel(self._tasks.pop(server_id))

    async def close(self) -> None:
        for server_id in list(self.running):
            await self.stop(server_id)

    async def _follow(self, server_id: str, watch: Watch) -> None:
        from watchfiles import DefaultFilter, awatch  # Not needed for the first page.

        usual, restarting = DefaultFilter(), None
        try:
            async for _ in awatch(
                watch.folder,
                watch_filter=lambda change, name: (
                    bool(_CODE.search(name)) and usual(change, os.path.relpath(name, watch.folder))
                ),
                recursive=not Path.home().is_relative_to(watch.folder),
                ignore_permission_denied=True,
            ):
                # The code before this save may never finish starting.
                await _cancel(restarting)
                restarting = asyncio.create_task(self._restart(server_id, watch))
        except OSError as error:
            watch.problem = f"{watch.folder} cannot be watched: {error}"
            self.version += 1
        finally:
            await _cancel(restarting)

    async def _restart(self, server_id: str, watch: Watch) -> None:
        # The page explains a failure to connect.
        with suppress(InspectorError):
            server = self._workspace.store.servers.get(server_id)
            await self._workspace.sessions.drop(server)
            await self._workspace.connect(server)
            watch.restarts += 1
        self.version += 1


def _folder_of(server: Server) -> Path:
    """That of the last script which the command names, or else the one that it runs in."""
    cwd = Path(os.path.expanduser(server.cwd)).absolute()  # noqa: PTH111 - Path raises for an unknown user
    scripts = (cwd / word for word in reversed(server.command) if _CODE.search(word))
    return next((each.parent for each in scripts if os.path.isfile(each)), cwd).resolve()  # noqa: PTH113


async def _cancel(task: asyncio.Task[None] | None) -> None:
    if task:
        task.cancel()
        await asyncio.wait([task])
