"""Python processes that skip their slow imports, by being forked from one that has made them.

Each is a real process, with its own streams, folder, environment, signals and exit code. A test of what is
imported, or of how the program starts, uses `sys.executable` instead.
"""

import os
import shlex
import signal
import socket
import subprocess
import sys
import tempfile
from contextlib import contextmanager, suppress
from pathlib import Path

_HERE = Path(__file__).parent
_ADDRESS = "MRTR_TESTS_WARM_PARENT"


@contextmanager
def parent():
    """Keeps the process to fork from. xdist's workers inherit its address, and so share it."""
    if is_available():
        yield
        return
    with (
        tempfile.TemporaryDirectory() as folder,
        socket.create_server(f"{folder}/warm", family=socket.AF_UNIX) as listener,
        subprocess.Popen(
            [sys.executable, "-P", _HERE / "parent.py", str(listener.fileno())],
            stdin=subprocess.PIPE,
            pass_fds=[listener.fileno()],
            start_new_session=True,
        ),
    ):
        os.environ[_ADDRESS] = listener.getsockname()
        # A fork's `sys.executable`, so that a playground that it starts is forked too.
        Path(program()).write_text(f'#!/bin/sh\nexec {shlex.join(python())} "$@"\n')
        Path(program()).chmod(0o700)
        listener.close()  # If the parent dies, callers are refused and do not hang.
        try:
            yield
        finally:
            del os.environ[_ADDRESS]


def is_available():
    return _ADDRESS in os.environ


def python(*arguments):
    """The command `python SCRIPT ...` or `python -m MODULE ...`, for another program to start."""
    return (sys.executable, "-IS", str(_HERE / "stand_in.py"), os.environ[_ADDRESS], *map(str, arguments))


def program():
    """The path of a program that stands in for `sys.executable`."""
    return str(Path(os.environ[_ADDRESS]).with_name("python"))


def mrtr(*arguments):
    return python("-m", "inspector", *arguments)


class Forked:
    """A `Popen` of `python(*arguments)`, with the id and signals of the fork and not of its stand-in."""

    def __init__(self, arguments, env=None, **options):
        ours, theirs = os.pipe()
        with os.fdopen(ours) as told:
            with os.fdopen(theirs, "w"):
                env = {**(os.environ if env is None else env), "TELL_PID_TO": str(theirs)}
                self._stand_in = subprocess.Popen(python(*arguments), env=env, pass_fds=[theirs], **options)
            self.pid = int(told.readline())

    def __getattr__(self, name):
        return getattr(self._stand_in, name)

    def __enter__(self):
        return self

    def __exit__(self, *error):
        self._stand_in.__exit__(*error)

    def send_signal(self, number):
        if self.poll() is None:
            with suppress(ProcessLookupError):
                os.kill(self.pid, number)

    def terminate(self):
        self.send_signal(signal.SIGTERM)

    def kill(self):
        self.send_signal(signal.SIGKILL)
