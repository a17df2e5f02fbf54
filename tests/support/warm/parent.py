"""Imports the SDK and the inspector once, and forks for each stand-in that calls, until stdin closes."""

import asyncio
import atexit
import gc
import logging
import marshal
import os
import pkgutil
import runpy
import select
import signal
import socket
import sys
import threading
from contextlib import suppress
from functools import cache
from importlib import import_module
from pathlib import Path

LIBRARIES = (
    "anyio._backends._asyncio",
    "anyio.to_thread",
    "httpcore",
    "jsonschema",
    "keyring",
    "mcp.server.mcpserver",
    "psutil",
    "pytest",
    "regex",
    "truststore",
    "uvicorn.lifespan.on",
    "uvicorn.protocols.http.auto",
)
# Each playground must make keys of its own, and the others are not for importing.
LEFT_OUT = ("playground", "pytest_plugin", "__main__")


@cache
def warm_up():
    gc.disable()
    for name in LIBRARIES:
        import_module(name)
    import_all(import_module("inspector"))
    with suppress(Exception):
        rehearse()
    # A collection would touch, and so copy, all the memory that a fork shares.
    gc.freeze()
    gc.enable()


def rehearse():
    """Does once what each fork would do at its first call."""
    asyncio.run(import_module("inspector.lessons.forking").rehearse())
    logging.getLogger().handlers.clear()
    logging.getLogger().setLevel(logging.WARNING)
    # As the fixture `no_rest` does in the tests' own process.
    import_module("inspector.client.changes.watch").REST_SECONDS = 0


def import_all(package):
    for found in pkgutil.iter_modules(package.__path__):
        if found.name not in LEFT_OUT:
            # A broken module fails the tests that need it, and not all the others.
            with suppress(Exception):
                module = import_module(f"{package.__name__}.{found.name}")
                if found.ispkg:
                    import_all(module)


def serve(listener):
    """Returns only in a keeper: a child that looks after one caller."""
    while listener in select.select([listener, sys.stdin], [], [])[0]:
        caller, _ = listener.accept()
        warm_up()
        if os.fork() == 0:
            listener.close()
            return caller
        caller.close()
        reap()
    reap()
    os._exit(0)


def reap():
    with suppress(ChildProcessError):
        while os.waitpid(-1, os.WNOHANG)[0]:
            pass


def keep(caller):
    """Returns only in the fork. The caller is told its id and exit code, and it ends with the caller."""
    streams = socket.recv_fds(caller, 1, 3)[1]
    with caller.makefile("rb") as reader:
        request = marshal.load(reader)
    if (pid := os.fork()) == 0:
        caller.close()
        return streams, *request

    def end_with_caller():
        with suppress(OSError):
            caller.recv(1)
        with suppress(ProcessLookupError):
            os.kill(pid, signal.SIGKILL)

    for stream in streams:
        os.close(stream)
    with suppress(OSError):
        caller.sendall(b"%d\n" % pid)
    threading.Thread(target=end_with_caller, daemon=True).start()
    code = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
    with suppress(OSError):
        caller.sendall(b"%d\n" % code)
    os._exit(0)


def become(streams, arguments, folder, environment):
    for number, stream in enumerate(streams):
        os.dup2(stream, number)
        os.close(stream)
    # Python chose how to buffer the old ones by what they were connected to.
    sys.stdin = sys.__stdin__ = os.fdopen(0, closefd=False)
    sys.stdout = sys.__stdout__ = os.fdopen(1, "w", closefd=False)
    sys.stderr = sys.__stderr__ = os.fdopen(2, "w", 1, errors="backslashreplace", closefd=False)
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(environment)
    # Otherwise the collections at exit touch, and so copy, all the memory that a fork shares.
    atexit.register(gc.freeze)
    if arguments[0] == "-P":
        arguments = arguments[1:]
    else:
        sys.path.insert(0, folder if arguments[0] == "-m" else str(Path(arguments[0]).resolve().parent))
    if arguments[0] == "-m":
        sys.argv = list(arguments[1:])
        runpy.run_module(arguments[1], run_name="__main__", alter_sys=True)
    else:
        sys.argv = list(arguments)
        runpy.run_path(arguments[0], run_name="__main__")


def end(code):
    """Ends as Python does, but without taking every module apart, which is most of a short fork's time."""
    threading._shutdown()
    atexit._run_exitfuncs()
    for stream in (sys.stdout, sys.stderr):
        with suppress(OSError, ValueError):
            stream.flush()
    os._exit(code)


if __name__ == "__main__":
    listener = socket.socket(fileno=int(sys.argv[1]))
    sys.executable = str(Path(listener.getsockname()).with_name("python"))
    try:
        become(*keep(serve(listener)))
    except SystemExit as stop:
        if not isinstance(stop.code, int | None):
            raise
        end(stop.code or 0)
    end(0)
