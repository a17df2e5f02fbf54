"""The stdio transport: a child process, and one message on each line."""

import asyncio
import os
import shutil
import signal
import subprocess
import sys
from collections import deque
from collections.abc import AsyncGenerator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from inspector.client.command_line import batch_line
from inspector.client.folders import folder_of
from inspector.client.transports import Listener
from inspector.limits import MESSAGE_BYTES, MIB
from inspector.protocol.messages import Outgoing
from inspector.protocol.model import Frame, Server, failure_frame
from inspector.protocol.revisions import INTERNAL_ERROR
from inspector.protocol.stderr import Crash, uncoloured
from inspector.protocol.tracebacks import last_stack_trace
from inspector.protocol.wire.jsontext import as_object
from inspector.protocol.wire.streams import LineReader

# Starting and ending processes


def locate(program: str, env: Mapping[str, str], cwd: Path) -> str:
    """Returns the path to start for a program.

    Windows does not find `npx.cmd` for `npx` by itself, nor look for a relative path in `cwd`.
    """
    if Path(program).name != program or program.startswith("~"):
        path = str(cwd / os.path.expanduser(program))  # noqa: PTH111 - Path raises for an unknown user
        return shutil.which(path) or path
    return shutil.which(program, path=env.get("PATH")) or program


def own_group() -> dict[str, Any]:
    """Returns the options that start a process in its own group, so that it can be ended with its children.

    That also keeps the terminal's Ctrl+C from the server, so that the inspector ends it in order.
    """
    if sys.platform == "win32":
        return {"creationflags": subprocess.CREATE_NEW_PROCESS_GROUP}
    return {"start_new_session": True}


class ProcessTree:
    """A server's process and those that it started, so that all can be ended together."""

    def __init__(self, pid: int) -> None:
        self._pid = pid
        self._descendants: list[Any] = []

    def remember_descendants(self) -> None:
        """Lists the processes to kill later. Call it while the root process is alive.

        Windows has no group to signal, and elsewhere a child may leave the group.
        """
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


# The transport

_STDOUT = 1
_STDERR_LINE_BYTES = 64 * 1024
_TAIL_LINES = 12
_TRACE_LINES = 200
_TAIL_SECONDS = 0.3
# .NET and others log from a thread of their own, so the cause of a crash comes just after its reply.
_LOG_SECONDS = 0.04
_GRACE_SECONDS = 1.0
_LIST_CHILDREN_SECONDS = 2.0


class Stdio(asyncio.SubprocessProtocol):
    """The transport for a command: starts it, speaks over its pipes, and reports how it ended."""

    name = "stdio"
    shared = True
    takes_responses = True
    waits_for_logs = True
    # If this is false, stdout is a log like stderr, and closing stdin does not ask the process to stop.
    speaks_on_pipes = True

    def __init__(self, server: Server) -> None:
        self._server = server
        self._process: asyncio.SubprocessTransport | None = None
        self._stdout, self._stderr = LineReader(), LineReader()
        self._log_lines: deque[bytes] = deque(maxlen=_TRACE_LINES)
        self._exited, self._drained = asyncio.Event(), asyncio.Event()
        self._ending = asyncio.Event()
        self._watching: asyncio.Task[None] | None = None
        self._tree: ProcessTree | None = None
        self._failure: Frame | None = None
        self._asked_to_stop = False
        # A reply that waits for the log of its crash, and whatever came after it.
        self._held: list[Frame] = []

    async def open(self, listener: Listener) -> list[Frame]:
        self._listener = listener
        program, *arguments = self._server.program
        env = {**os.environ, **dict(self._server.env)}
        folder = folder_of(self._server)
        try:
            if not folder.is_dir():
                return [failure_frame("unreachable", f"The folder {folder} does not exist.")]
            loop, words = asyncio.get_running_loop(), (locate(program, env, folder), *arguments)
            options: dict[str, Any] = own_group() | {"env": env, "cwd": folder}
            if line := batch_line(words):
                self._process, _ = await loop.subprocess_shell(lambda: self, line, **options)
            else:
                self._process, _ = await loop.subprocess_exec(lambda: self, *words, **options)
        except (OSError, ValueError) as error:
            reason = str(error.strerror if isinstance(error, OSError) else error).lower()
            return [failure_frame("unreachable", f"Could not start “{program}”: {reason}.")]
        self._watching = asyncio.create_task(self._watch(self._process))
        return []

    async def close(self) -> None:
        self._asked_to_stop = self._asked_to_stop or not self._ending.is_set()
        self._ending.set()
        if self._watching:
            await asyncio.shield(self._watching)

    async def exchange(self, outgoing: Outgoing) -> AsyncGenerator[Frame, None]:
        # A raw message may be indented. In JSON a line break can only be white space.
        line = outgoing.body.replace(b"\r", b"").replace(b"\n", b"")
        yield Frame("client", line)
        if self._failure:
            yield self._failure
        else:
            self.write(line + b"\n")

    def write(self, data: bytes) -> None:
        stdin = self._process and self._process.get_pipe_transport(0)
        if isinstance(stdin, asyncio.WriteTransport) and not stdin.is_closing():
            stdin.write(data)

    def end_input(self) -> None:
        """Closes the server's stdin. It may exit at once, so its children are noted first."""
        if self._tree and not self._exited.is_set():
            self._tree.remember_descendants()
        if stdin := self._process and self._process.get_pipe_transport(0):
            stdin.close()

    @property
    def exit_code(self) -> int:
        return (self._process and self._process.get_returncode()) or 0

    @property
    def log_tail(self) -> str:
        return _log_excerpt([line[-1000:].decode(errors="replace") for line in self._log_lines])

    def pipe_data_received(self, fd: int, data: bytes) -> None:
        if fd != _STDOUT or not self.speaks_on_pipes:
            log = self._stdout if fd == _STDOUT else self._stderr
            lines = log.feed(data)
            self._report_stderr([*lines, log.flush()] if log.held > _STDERR_LINE_BYTES else lines)
        elif not self._failure:
            lines = self._stdout.feed(data)
            if max(self._stdout.held, 0, *map(len, lines)) > MESSAGE_BYTES:
                self._stdout.flush()
                self.line_too_long()
                return
            self._report_stdout(lines)

    def line_too_long(self) -> None:
        limit = f"the limit of {MESSAGE_BYTES // MIB} MiB"
        self._fail(failure_frame("limit", f"The server wrote a line of more than {limit}."))

    def pipe_connection_lost(self, fd: int, exc: Exception | None) -> None:
        if fd == _STDOUT and self.speaks_on_pipes:
            self._report_stdout([self._stdout.flush()])
            self._ending.set()
        elif fd == _STDOUT:
            self._report_stderr([self._stdout.flush()])

    def process_exited(self) -> None:
        self._exited.set()
        self._ending.set()

    def connection_lost(self, exc: Exception | None) -> None:
        self._drained.set()

    def _report_stdout(self, lines: list[bytes]) -> None:
        for line in filter(bytes.strip, lines):
            frame = Frame("server", line)
            if self._held:
                self._held.append(frame)
            elif self.waits_for_logs and _may_be_crash(frame):
                self._held.append(frame)
                asyncio.get_running_loop().call_later(_LOG_SECONDS, self._release)
            else:
                self._listener(frame)

    def _release(self) -> None:
        """Passes on the frames that were held back to wait for the log of a crash."""
        held, self._held = self._held, []
        for frame in held:
            self._listener(frame)

    def _report_stderr(self, lines: list[bytes]) -> None:
        if any(lines):
            self._log_lines.extend(lines)
            self._listener(Frame("server", b"\n".join(lines), stderr=True))

    def _fail(self, failure: Frame) -> None:
        self._release()
        if not self._failure:
            self._failure = failure
            self._listener(failure)
        self._ending.set()

    async def _watch(self, process: asyncio.SubprocessTransport) -> None:
        """Waits until the process ends or is to end, cleans up after it, and reports how it ended.

        However the end begins, it closes stdin, then terminates, then kills the whole tree.
        """
        tree = self._tree = ProcessTree(process.get_pid())
        try:
            # After a crash, nothing says any more which processes were the server's.
            while not await _wait(self._ending, _LIST_CHILDREN_SECONDS):
                tree.remember_descendants()
            self.end_input()
            await _wait(self._exited, _GRACE_SECONDS if self.speaks_on_pipes else 0)
            by_itself = self._exited.is_set()
            await _wait(self._drained, _TAIL_SECONDS if by_itself else 0)
            tree.end(forcibly=False)
            await _wait(self._drained, _GRACE_SECONDS)
        finally:
            tree.end(forcibly=True)
            await _wait(self._exited, _GRACE_SECONDS)
            process.close()
        self._report_stderr([self._stderr.flush()])
        if self._asked_to_stop:
            self._fail(failure_frame("interrupted", "The inspector stopped the server."))
            return
        ended = describe_exit(self.exit_code) if by_itself else "closed its output and was stopped"
        sentence, words = f"The server process {ended}.", self.log_tail
        silent = failure_frame("closed", f"{sentence} It wrote nothing to stderr.")
        self._fail(Crash(sentence, words).frame if words else silent)


def _log_excerpt(lines: list[str]) -> str:
    """Returns a log's last lines. If the error is named further up, as most runtimes do, that comes first."""
    earlier, last = lines[:-_TAIL_LINES], lines[-_TAIL_LINES:]
    if raised := last_stack_trace([uncoloured(line).rstrip() for line in lines]):
        words = raised.exception.removeprefix("panic: ")[:40]
        at = max((at for at, line in enumerate(lines) if words in line), default=len(lines))
        if first := earlier[at : at + _TAIL_LINES // 2]:
            last = [*first, *(["…"] if at + len(first) < len(earlier) else []), *last]
    return "\n".join(last).strip("\r\n")


async def wait_for_log_of(frame: Frame) -> None:
    """Gives the server a moment to log the cause, if this frame of its response may tell of a crash."""
    if _may_be_crash(frame) or (frame.http and frame.http.status >= 500):
        await asyncio.sleep(_LOG_SECONDS)


def _may_be_crash(frame: Frame) -> bool:
    if len(frame.body) > _STDERR_LINE_BYTES:
        return False
    result, error = (as_object(frame.message.get(name)) for name in ("result", "error"))
    return result.get("isError") is True or error.get("code") == INTERNAL_ERROR


async def _wait(event: asyncio.Event, seconds: float) -> bool:
    """Waits up to that many seconds for an event, and says whether it is set."""
    with suppress(TimeoutError):
        await asyncio.wait_for(event.wait(), seconds)
    return event.is_set()
