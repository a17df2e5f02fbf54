"""Starts and stops the warm process."""

import asyncio
import os
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

from inspector.client.transports.stdio import own_group


class WarmProcess:
    """A process that has the SDK loaded, so that a lesson starts as its fork. Windows has none."""

    def __init__(self) -> None:
        self._process: asyncio.subprocess.Process | None = None
        self._starting = asyncio.Lock()

    async def start(self, folder: Path) -> None:
        """Starts the process unless it is running. It runs no user code until a lesson is started."""
        async with self._starting:
            if hasattr(os, "fork") and not (self._process and self._process.returncode is None):
                self._process = await asyncio.create_subprocess_exec(
                    *(sys.executable, "-P", str(Path(__file__).with_name("forking.py"))),
                    stdin=subprocess.PIPE,
                    stdout=subprocess.PIPE,
                    stderr=subprocess.DEVNULL,
                    cwd=folder,
                    **own_group(),
                )
                assert self._process.stdout
                await self._process.stdout.readline()

    async def stop(self) -> None:
        if process := self._process:
            self._process = None
            with suppress(ProcessLookupError):
                process.kill()
            await process.communicate()
