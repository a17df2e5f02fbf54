"""Runs a command that the user gave, such as the one that resets a server's data. None comes from a trace."""

import asyncio
import subprocess
import tempfile
from contextlib import suppress

from inspector.errors import InputError
from inspector.limits import MIB
from inspector.protocol.summary import clip
from inspector.secrets.masking import Masker

_MOST_READ = 8 * MIB


async def run_command(line: str, purpose: str, seconds: float, masker: Masker) -> str:
    """Runs it in the system's shell, and gives what it printed, without the server's credentials.

    `purpose` names it in errors: "setup".
    """
    named = f"The {purpose} command"
    # Files and not pipes, which a process that it leaves running would keep open.
    with tempfile.TemporaryFile() as out, tempfile.TemporaryFile() as errors:
        process = await asyncio.create_subprocess_shell(
            line, stdin=subprocess.DEVNULL, stdout=out, stderr=errors
        )
        try:
            await asyncio.wait_for(process.wait(), seconds)
        except TimeoutError:
            raise InputError(f"{named} did not end within {seconds:g} s.") from None
        finally:
            if process.returncode is None:
                _kill_with_children(process.pid)
                await process.wait()
        if out.tell() > _MOST_READ:
            raise InputError(f"{named} printed more than the limit of {_MOST_READ // MIB} MiB.")
        out.seek(0)
        errors.seek(max(errors.tell() - 2000, 0))
        printed, complaint = (
            masker.hide(file.read(), cut=file is errors).decode(errors="replace") for file in (out, errors)
        )
    if process.returncode:
        said = clip(complaint.strip() or printed.strip(), 2000)
        raise InputError(f"{named} failed with exit code {process.returncode}{': ' if said else '.'}{said}")
    return printed


def _kill_with_children(pid: int) -> None:
    import psutil  # Only a command that hangs needs it.

    with suppress(psutil.Error):
        for process in (*psutil.Process(pid).children(recursive=True), psutil.Process(pid)):
            with suppress(psutil.Error):
                process.kill()
