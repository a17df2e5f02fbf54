"""Restarts a server that the inspector starts whenever its code is saved."""

import asyncio
import os
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path

from inspector.app.workspace import Workspace
from inspector.client.configs.resolving import resolve
from inspector.client.folders import CODE, code_folder, folder_of, typed_path
from inspector.errors import InputError, InspectorError
from inspector.protocol.model import Server


@dataclass
class Watch:
    """The watch on one server's files."""

    folder: Path
    # Whether the user named the folder. Otherwise it follows the server's command.
    chosen: bool = False
    # How many saves have ended in a server that works, and when the last of them began to start it.
    restarts: int = 0
    restarted_at: datetime | None = None
    # Why it has ended by itself.
    problem: str = ""
    # For each conversation that a save made: the user's own one that it goes back to.
    origins: dict[str, str] = field(default_factory=dict)
    # By origin: the conversation that ran it again after the last save.
    reruns: dict[str, str] = field(default_factory=dict)

    def rerun_of(self, conversation_id: str, new_id: str) -> str:
        """Returns the id of the conversation that runs this one again after the last save.

        All open pages share that run, so the `new_id` of the first to ask is the one that counts.
        """
        origin = self.origins.get(conversation_id, conversation_id)
        run_id = self.reruns.setdefault(origin, new_id)
        self.origins[run_id] = origin
        return run_id


class Watches:
    """The servers whose files are watched, by id."""

    def __init__(self, workspace: Workspace) -> None:
        self.running: dict[str, Watch] = {}
        self.version = 0
        self._workspace = workspace
        self._tasks: dict[str, asyncio.Task[None]] = {}

    async def start(self, server: Server, folder: str = "") -> None:
        """Watches that folder, or else the one with the server's code. A running watch moves there."""
        if not server.program:
            raise InputError(
                "Only a server that the inspector starts can be restarted when its files change."
            )
        resolved = resolve(server)
        wanted = folder_of(resolved) / typed_path(folder) if folder else code_folder(resolved)
        if folder and not os.path.isdir(wanted):  # noqa: PTH112
            raise InputError(f"There is no folder {wanted} to watch.")
        wanted = wanted.resolve()
        watch = self.running.setdefault(server.id, Watch(wanted))
        earlier, watch.chosen = self._tasks.get(server.id), bool(folder)
        if earlier and wanted == watch.folder and not watch.problem:
            return
        watch.folder, watch.problem = wanted, ""
        self._tasks[server.id] = asyncio.create_task(self._follow(server.id, watch))
        self.version += 1
        await _cancel(earlier)
        await asyncio.sleep(0)

    async def follow_edit(self, server: Server) -> None:
        """Moves the watch to where an edited server has its code, or ends it if there is no such place."""
        if (watch := self.running.get(server.id)) and not (watch.chosen and server.program):
            try:
                await self.start(server)
            except InputError:
                await self.stop(server.id)

    async def stop(self, server_id: str) -> None:
        if self.running.pop(server_id, None):
            self.version += 1
            await _cancel(self._tasks.pop(server_id))

    async def close(self) -> None:
        for server_id in list(self.running):
            await self.stop(server_id)

    async def _follow(self, server_id: str, watch: Watch) -> None:
        """Restarts the server each time that a code file in the watched folder changes."""
        from watchfiles import DefaultFilter, awatch  # Not needed for the first page.

        usual, restarting = DefaultFilter(), None
        try:
            async for _ in awatch(
                watch.folder,
                # Only code counts, or a server that writes data beside it would be restarted without end.
                watch_filter=lambda change, name: (
                    bool(CODE.search(name)) and usual(change, os.path.relpath(name, watch.folder))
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
            dropped_at = datetime.now(UTC)
            await self._workspace.connect(server)
            watch.restarts, watch.restarted_at, watch.reruns = watch.restarts + 1, dropped_at, {}
        self.version += 1


async def _cancel(task: asyncio.Task[None] | None) -> None:
    if task:
        task.cancel()
        await asyncio.wait([task])
