"""Starts the playground on demand, in a process of its own."""

import asyncio
import subprocess
import sys
from contextlib import suppress

from inspector.client.transports.process_tree import own_group
from inspector.errors import UnreachableError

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
