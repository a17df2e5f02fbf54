"""`mrtr` as a real process, also on a terminal."""

import os
import pty
import subprocess
import sys
from contextlib import contextmanager

from tests.support.processes import start

MRTR = (sys.executable, "-m", "inspector")


@contextmanager
def started(*args, **streams):
    with start([*MRTR, *args], stdout=subprocess.PIPE, text=True, **streams) as process:
        try:
            yield process
        finally:
            process.kill()


@contextmanager
def on_a_terminal(*args):
    """Gives the process, and a function that waits for a prompt and then types."""
    ours, theirs = pty.openpty()
    with (
        os.fdopen(ours, "r+b", buffering=0) as terminal,
        started(*args, stdin=theirs, stderr=theirs) as process,
    ):
        os.close(theirs)

        def reply(prompt, text):
            seen = b""
            while prompt.encode() not in seen:
                seen += terminal.read(1)
            terminal.write(text.encode())

        yield process, reply
