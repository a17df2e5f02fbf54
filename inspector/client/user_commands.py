"""Runs a command that the user gave, such as the one that resets a server's data. None comes from a trace."""

import asyncio
import os
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path
from typing import IO

from inspector.client.scratch import shell_command_in
from inspector.errors import InputError
from inspector.limits import MIB
from inspector.protocol.summary import clip
from inspector.secrets.masking import Masker

_MOST_READ = 8 * MIB
_TAIL_BYTES = 2000
_LONG_WAIT_SECONDS = 3.0
_POLL_SECONDS = 0.2

# A front end sets this to show progress. It gets a sentence when a wait grows long, and "" when that ends.
on_long_wait: ContextVar[Callable[[str], None]] = ContextVar("on_long_wait", default=lambda _: None)


@contextmanager
def waiting_for(subject: str, seconds: float) -> Iterator[None]:
    """Tells the front end what the run waits for, if the block takes more than a moment."""
    tell, told = on_long_wait.get(), False

    def announce() -> None:
        nonlocal told
        told = True
        tell(f"Waiting for {subject}, for at most {seconds:g} s.")

    timer = asyncio.get_running_loop().call_later(_LONG_WAIT_SECONDS, announce)
    try:
        yield
    finally:
        timer.cancel()
        if told:
            tell("")


async def run_setup(line: str, seconds: float, masker: Masker, folder: Path | None = None) -> None:
    """Runs the command that resets a server's data. What it prints is dropped, unless it fails.

    `folder` is the server's scratch copy, if it has one.
    """
    await _run(line, "setup", seconds, masker, folder, keeps_output=False)


async def read_command(line: str, seconds: float, masker: Masker, folder: Path | None = None) -> str:
    """Runs the command that reads a server's data, and gives its output without the server's credentials."""
    return await _run(line, "effects", seconds, masker, folder, keeps_output=True)


async def _run(
    line: str, purpose: str, seconds: float, masker: Masker, folder: Path | None, keeps_output: bool
) -> str:
    """Runs a command line in a shell, within the limits on time and output.

    Errors name it by its `purpose`.
    """
    named = f"The {purpose} command"
    line, env = shell_command_in(folder, line)
    # Files and not pipes, which a process that it leaves running would keep open.
    with tempfile.TemporaryFile("a+b") as out, tempfile.TemporaryFile("a+b") as errors:
        process = await asyncio.create_subprocess_shell(
            line, stdin=subprocess.DEVNULL, stdout=out, stderr=errors, cwd=folder, env=env
        )
        try:
            with waiting_for(f"the {purpose} command", seconds):
                async with asyncio.timeout(seconds):
                    while not await _has_ended(process) and not (keeps_output and _size(out) > _MOST_READ):
                        for unused in (errors,) if keeps_output else (out, errors):
                            _drop_all_but_tail(unused)
        except TimeoutError:
            raise InputError(f"{named} did not end within {seconds:g} s.") from None
        finally:
            if process.returncode is None:
                _kill_with_children(process.pid)
                await process.wait()
        if keeps_output and _size(out) > _MOST_READ:
            raise InputError(f"{named} printed more than the limit of {_MOST_READ // MIB} MiB.")
        if process.returncode:
            tails = (masker.hide(_tail(file), cut=True).decode(errors="replace") for file in (errors, out))
            said = clip(next(filter(None, map(str.strip, tails)), ""), _TAIL_BYTES)
            raise InputError(
                f"{named} failed with exit code {process.returncode}{': ' if said else '.'}{said}"
            )
        out.seek(0)
        return masker.hide(out.read()).decode(errors="replace") if keeps_output else ""


async def _has_ended(process: asyncio.subprocess.Process) -> bool:
    with suppress(TimeoutError):
        await asyncio.wait_for(process.wait(), _POLL_SECONDS)
    return process.returncode is not None


def _size(file: IO[bytes]) -> int:
    return os.fstat(file.fileno()).st_size


def _tail(file: IO[bytes]) -> bytes:
    file.seek(max(_size(file) - _TAIL_BYTES, 0))
    return file.read(_TAIL_BYTES)


def _drop_all_but_tail(file: IO[bytes]) -> None:
    """Keeps a command that prints without end from filling the disk."""
    if _size(file) > _MOST_READ:
        tail = _tail(file)
        file.truncate(0)
        file.write(tail)
        file.flush()


def _kill_with_children(pid: int) -> None:
    import psutil  # Only a command that hangs needs it.

    with suppress(psutil.Error):
        for process in (*psutil.Process(pid).children(recursive=True), psutil.Process(pid)):
            with suppress(psutil.Error):
                process.kill()
