"""Starts a command so that it can be ended whole, with whatever it started in turn."""

import os
import shutil
import signal
import subprocess
import sys
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any


def locate(program: str, env: Mapping[str, str], cwd: Path) -> str:
    """Windows does not find `npx.cmd` for `npx` by itself, nor look for a relative path in `cwd`."""
    if Path(program).name != program or program.startswith("~"):
        path = str(cwd / os.path.expanduser(program))  # noqa: PTH111 - Path raises for an unknown user
        return shutil.which(path) or path
    return shutil.which(program, path=env.get("PATH")) or program


def own_group() -> dict[str, Any]:
    """It also keeps the terminal's Ctrl+C from the server, so that the inspector ends it in order."""
    if sys.platform == "win32":
        return {"creationflags": subprocess.CREATE_NEW_PROCESS_GROUP}
    return {"start_new_session": True}


class ProcessTree:
    """A server's process and those that it started, so that all can be ended together."""

    def __init__(self, pid: int) -> None:
        self._pid = pid
        self._descendants: list[Any] = []

    def remember_descendants(self) -> None:
        """Call it while the root lives. Windows has no group to signal, and a child may leave the group."""
        import psutil  # Slow to import, and not needed for the first page.

        with suppress(psutil.Error):
            root = psutil.Process(self._pid)
            self._descendants = [
                *{root, *root.children(recursive=True), *filter(psutil.Process.is_running, self._descendants)}
            ]

    def end(self, forcibly: bool) -> None:
        import psutil

        if sys.platform != "win32":
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(self._pid, signal.SIGKILL if forcibly else signal.SIGTERM)
        if forcibly:
            for process in self._descendants:
                with suppress(psutil.Error):
                    process.kill()


def describe_exit(code: int) -> str:
    with suppress(ValueError):
        if code < 0:
            return f"was ended by {signal.Signals(-code).name}"
    return f"exited with code {code}"
