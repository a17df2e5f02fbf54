"""The warm process, which loads the SDK once and then forks for each lesson that is started.

A lesson's command (`stand_in.py`) asks for a fork on a Unix socket. The process ends when its stdin closes.
"""

import asyncio
import atexit
import gc
import logging
import marshal
import os
import select
import signal
import socket
import sys
import threading
from contextlib import suppress
from pathlib import Path
from typing import NoReturn

from inspector.lessons.running import run
from inspector.lessons.stand_in import SOCKET


def main() -> None:
    # It listens first, so that an early caller waits for the SDK instead of loading it a second time.
    Path(SOCKET).unlink(missing_ok=True)
    with socket.create_server(SOCKET, family=socket.AF_UNIX) as listener:
        print("listening", flush=True)
        gc.disable()
        asyncio.run(rehearse())
        logging.getLogger().handlers.clear()
        # A collection would touch, and so copy, all the memory that a fork shares.
        gc.freeze()
        gc.enable()
        signal.signal(signal.SIGCHLD, signal.SIG_IGN)
        while sys.stdin not in select.select([listener, sys.stdin], [], [])[0]:
            with listener.accept()[0] as caller:
                if os.fork() == 0:
                    listener.close()
                    try:
                        _supervise(caller)
                    finally:
                        os._exit(0)


async def rehearse() -> None:
    """Makes one call, as the SDK builds much of itself at its first. Nothing here may start a thread."""
    import anyio.to_thread  # noqa: F401
    from mcp import Client, types
    from mcp.server.mcpserver import Context, MCPServer

    server = MCPServer("rehearsal", log_level="ERROR")

    async def tool(ctx: Context) -> str | types.InputRequiredResult:
        return "done" if ctx.request_state else types.InputRequiredResult(request_state="state")

    server.add_tool(tool)
    async with Client(server) as client:
        await client.list_tools()
        await client.list_prompts()
        await client.list_resources()
        await client.list_resource_templates()
        await client.call_tool("tool")


def _supervise(caller: socket.socket) -> None:
    """Forks a lesson, tells the caller its exit code, and ends it when the caller is gone."""
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    # The warm process's own pipes must close when it ends.
    with Path(os.devnull).open("r+b") as nothing:
        os.dup2(nothing.fileno(), 0)
        os.dup2(nothing.fileno(), 1)
    streams = socket.recv_fds(caller, 1, 3)[1]
    with caller.makefile("rb") as reader:
        arguments, environment = marshal.load(reader)
    caller.sendall(b".")
    if (pid := os.fork()) == 0:
        caller.close()
        _run_lesson(streams, arguments, environment)
    with suppress(OSError):
        os.setpgid(pid, pid)
    for stream in streams:
        os.close(stream)

    def end_fork() -> None:
        with suppress(OSError):
            os.killpg(pid, signal.SIGKILL)

    def end_with_caller() -> None:
        with suppress(OSError):
            caller.recv(1)
        end_fork()

    threading.Thread(target=end_with_caller, daemon=True).start()
    code = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
    end_fork()  # Whatever it started.
    caller.sendall(bytes([code if code >= 0 else 128 - code]))


def _run_lesson(streams: list[int], arguments: tuple[str, ...], environment: dict[str, str]) -> NoReturn:
    """Takes over the caller's streams and environment, runs the lesson, and exits."""
    code = 1
    try:
        os.setpgid(0, 0)
        for number, stream in enumerate(streams):
            os.dup2(stream, number)
            os.close(stream)
        os.environ.clear()
        os.environ.update(environment)
        code = run(*arguments)
        atexit._run_exitfuncs()
        sys.stdout.flush()
    finally:
        # Taking the SDK apart in order would hold up every restart.
        os._exit(code)


if __name__ == "__main__":
    main()
