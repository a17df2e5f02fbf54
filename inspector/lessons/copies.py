"""The lessons as they are shipped, and the user's own copies of them."""

import asyncio
import socket
import subprocess
import sys
import tomllib
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any, Literal, NamedTuple

from inspector.assets import asset_folder
from inspector.client.transports.stdio import own_group
from inspector.errors import InputError, NotFoundError, UnreachableError
from inspector.lessons.running import RETURNED_NONE, notes_file
from inspector.protocol.model import LESSON_PREFIX, Frame, Round, Server, new_id
from inspector.protocol.tracebacks import Raised, raised_in
from inspector.protocol.wire.jsontext import JsonObject

STARTER = "starter"


@dataclass(frozen=True, eq=False)
class Lesson:
    """One short server on the official SDK, with what to notice in it and one thing to try."""

    name: str
    title: str
    # The heading that it is listed under.
    part: str
    notice: str
    task: str
    arguments: JsonObject = field(default_factory=dict)
    # Where it starts broken: the rule that it breaks, and pairs of old and new text that mend it.
    fault: str = ""
    found_by: Literal["check", "explore"] = "check"
    fix: list[list[str]] = field(default_factory=list)
    # It keeps data, so its rounds are watched.
    has_data: bool = False
    # It offers to run the four cells of the compatibility table.
    table: bool = False

    @property
    def file_name(self) -> str:
        return f"{self.name.replace('-', '_')}.py"

    @property
    def code(self) -> str:
        return (asset_folder("templates") / "course" / self.file_name).read_text("utf-8")

    @property
    def mended(self) -> str:
        """The lesson's code with its fix applied."""
        code = self.code
        for old, new in self.fix:
            code = code.replace(old, new)
        return code


@cache
def lessons() -> tuple[Lesson, ...]:
    listed = tomllib.loads((asset_folder("templates") / "course" / "lessons.toml").read_text("utf-8"))
    return tuple(Lesson(name, **about) for name, about in listed.items())


def lesson_named(name: str) -> Lesson:
    for lesson in lessons():
        if lesson.name == name:
            return lesson
    names = ", ".join(lesson.name for lesson in lessons())
    raise NotFoundError(f"There is no lesson “{name}”. There are: {names}.")


# The user's copies

_MOST_BYTES = 200_000
_NOTES_BYTES = 64 * 1024
_START_SECONDS = 20


def copies_folder(data_folder: Path) -> Path:
    """Makes and returns the folder of the user's copies. It is private, as the warm process listens there."""
    try:
        (folder := data_folder.absolute() / "lessons").mkdir(0o700, exist_ok=True)
    except OSError as error:
        raise InputError(f"{error.filename} cannot be made: {error.strerror}.") from error
    return folder


class Note(NamedTuple):
    """A line of a lesson that returned to the SDK, or that has a mistake which Python lets pass."""

    line: int
    remark: str

    @property
    def is_mistake(self) -> bool:
        return self.remark not in ("", RETURNED_NONE)


class Copy:
    """The user's copy of a lesson. It reads as the shipped lesson until it is first saved."""

    def __init__(self, data_folder: Path, lesson: Lesson) -> None:
        self.lesson = lesson
        self.path = data_folder.absolute() / "lessons" / lesson.file_name
        self._aside = self.path.with_suffix(".before-reset")

    @property
    def code(self) -> str:
        return self._read(self.path)

    @property
    def before_reset(self) -> str:
        """The user's code that Reset took away, or else the lesson's own."""
        return self._read(self._aside)

    def _read(self, path: Path) -> str:
        try:
            return path.read_text("utf-8", "replace")
        except FileNotFoundError:
            return self.lesson.code
        except OSError as error:
            raise InputError(f"{path} cannot be read: {error.strerror}.") from error

    @property
    def server(self) -> Server:
        stand_in = str(Path(__file__).with_name("stand_in.py"))
        command = (sys.executable, "-P", stand_in, self.path.name)
        name = self.lesson.name
        return Server(f"lesson {name}", command=command, cwd=str(self.path.parent), id=LESSON_PREFIX + name)

    def save(self, code: str) -> bool:
        """Saves the code, and says whether that changed the file."""
        code = code.replace("\r\n", "\n")
        if code == self.code and self.path.exists():
            return False
        self._write(self.path, code)
        with suppress(OSError):
            notes_file(self.path).unlink()
        return True

    def set_aside(self, code: str) -> None:
        """Keeps code that is about to be replaced, unless it is the lesson's own."""
        if (code := code.replace("\r\n", "\n")) != self.lesson.code:
            self._write(self._aside, code)

    def _write(self, path: Path, code: str) -> None:
        if len(data := code.encode(errors="replace")) > _MOST_BYTES:
            raise InputError(f"A lesson's code may have {_MOST_BYTES:,} bytes at most. It was not saved.")
        draft = copies_folder(self.path.parent.parent) / f".{new_id()}.tmp"
        try:
            draft.write_bytes(data)
            draft.replace(path)
        except OSError as error:
            raise InputError(f"{path} cannot be written: {error.strerror}.") from error
        finally:
            draft.unlink(missing_ok=True)

    def raised(self, frames: Sequence[Frame]) -> tuple[int, Raised] | None:
        """Returns the line and the exception that these frames show, if the code as it is now raised it."""
        with suppress(OSError):
            if frames and frames[0].at.timestamp() >= self.path.stat().st_mtime:
                raised = raised_in(frames)
                if raised and raised.place and raised.place.path == self.path.name:
                    return int(raised.place.line), raised
        return None

    def notes_during(self, rounds: Sequence[Round]) -> dict[str, list[Note]]:
        """Gives what this very code noted while each round ran, by the round's id."""
        written = []
        with suppress(OSError, ValueError), notes_file(self.path).open("rb") as file:
            start = file.seek(max(0, file.seek(0, 2) - _NOTES_BYTES))
            rows = (row.decode().split(" ", 3) for row in file.read().splitlines()[bool(start) :])
            written = [(float(at), process, Note(int(line), remark)) for at, process, line, remark in rows]
        notes = {}
        for round in rounds:
            if round.live:
                continue
            first, last = round.frames[0].at.timestamp(), round.frames[-1].at.timestamp()
            during = [(process, note) for at, process, note in written if first <= at <= last]
            # With a second process at work, as in a check, nothing says whose line it is.
            if len({process for process, _ in during}) == 1:
                notes[round.id] = [note for _, note in during]
        return notes

    @asynccontextmanager
    async def over_http(self) -> AsyncIterator[str]:
        """Runs the lesson as an HTTP server, and gives its URL."""
        with socket.create_server(("127.0.0.1", 0)) as free:
            port = free.getsockname()[1]
        quiet: dict[str, Any] = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)
        process = await asyncio.create_subprocess_exec(
            *self.server.command, str(port), cwd=self.path.parent, **(quiet | own_group())
        )
        try:
            if not await _listens(process, port):
                raise UnreachableError(f"{self.path.name} does not serve HTTP when it is given a port.")
            yield f"http://127.0.0.1:{port}/mcp"
        finally:
            with suppress(ProcessLookupError):
                process.kill()
            await process.wait()


async def _listens(process: asyncio.subprocess.Process, port: int) -> bool:
    """Waits until the process listens on the port, and says whether it did so in time."""
    with suppress(TimeoutError):
        async with asyncio.timeout(_START_SECONDS):
            while process.returncode is None:
                with suppress(ConnectionError):
                    (await asyncio.open_connection("127.0.0.1", port))[1].close()
                    return True
                await asyncio.sleep(0.02)
    return False
