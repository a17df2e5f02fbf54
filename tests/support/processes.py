"""Runs a server as a real process for the length of a `with` block."""

import os
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

from tests.support import warm

ROOT = Path(__file__).resolve().parents[2]
START_SECONDS = 60
STOP_SECONDS = 10


@dataclass
class Running:
    url: str
    process: subprocess.Popen
    stderr_path: Path

    def stderr(self):
        return self.stderr_path.read_text(encoding="utf-8", errors="replace")

    def stop(self):
        """End the process if it still runs, and return its exit code."""
        self.process.terminate()
        try:
            return self.process.wait(STOP_SECONDS)
        except subprocess.TimeoutExpired:
            self.process.kill()
            return self.process.wait()


def start(argv, cold=False, **options):
    """A `Popen`. Under pytest, `python SCRIPT` and `python -m MODULE` are forked, unless `cold`."""
    program, *arguments = argv = [str(part) for part in argv]
    can_fork = program == sys.executable and (arguments[0] == "-m" or arguments[0].endswith(".py"))
    if can_fork and warm.is_available() and not cold:
        return warm.Forked(arguments, **options)
    return subprocess.Popen(argv, **options)


@contextmanager
def running(*argv, env=None, cwd=ROOT, cold=False):
    """Start `argv` with `env` added to the environment. The first line it prints is the URL."""
    with tempfile.TemporaryDirectory() as folder:
        stderr_path = Path(folder, "stderr")
        with (
            stderr_path.open("wb") as stderr,
            start(
                argv,
                cold,
                cwd=cwd,
                env={**os.environ, **{name: str(value) for name, value in (env or {}).items()}},
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=stderr,
                encoding="utf-8",
            ) as process,
        ):
            server = Running("", process, stderr_path)
            try:
                server.url = _first_line(process)
                if not server.url:
                    code = server.stop()
                    raise RuntimeError(f"{argv} printed no URL (exit code {code}):\n{server.stderr()}")
                yield server
            finally:
                server.stop()


def _first_line(process):
    watchdog = threading.Timer(START_SECONDS, process.kill)
    watchdog.start()
    try:
        return process.stdout.readline().strip()
    finally:
        watchdog.cancel()


def raw_stdio(manner="modern"):
    """The command of tests/servers/raw_stdio.py."""
    return (sys.executable, str(ROOT / "tests/servers/raw_stdio.py"), manner)


def has_ended(pid):
    """Waits for a process that is not our child. An orphan may stay a zombie in a container."""
    deadline = time.monotonic() + STOP_SECONDS
    with suppress(psutil.NoSuchProcess):
        while psutil.Process(pid).status() != psutil.STATUS_ZOMBIE:
            if time.monotonic() > deadline:
                return False
            time.sleep(0.01)
    return True
