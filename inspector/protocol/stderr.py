"""The lines of a stdio server's stderr, without colours and padding."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Self

from inspector.protocol.model import Frame, failure_frame

# Part of the stored form of a `Crash`, so it must never be reworded.
_LAST_STDERR = " Its last stderr:"
_MOST_LINES = 1000
_LINE_CHARACTERS = 400
_COLOUR = re.compile(r"\x1b\[[0-9;]*m")
# The SDKs log in columns: time, level, and the message, whose further lines are padded to stay in its own.
_LOG_COLUMNS = re.compile(r"(\[[^\]]+\]| {10,}) (DEBUG|INFO|WARNING|ERROR|CRITICAL) +")


@dataclass(frozen=True)
class Crash:
    """The end of a server's process, with the last lines of its stderr. It is stored as a failure frame."""

    sentence: str
    last_stderr: str

    @property
    def frame(self) -> Frame:
        return failure_frame("closed", f"{self.sentence}{_LAST_STDERR}\n{self.last_stderr}")

    @classmethod
    def in_frame(cls, frame: Frame) -> Self | None:
        sentence, quotes, lines = frame.text.partition(_LAST_STDERR)
        return cls(sentence, lines.removeprefix("\n")) if quotes else None


def lines_of(frames: Sequence[Frame], count: int = _MOST_LINES) -> list[str]:
    """Returns the last `count` lines of stderr frames, without colours, and with long lines cut."""
    lines: list[bytes] = []
    for frame in reversed(frames):
        if (room := count - len(lines)) <= 0:
            break
        lines += frame.body.rsplit(b"\n", room)[: -room - 1 : -1]
    return [_tidied(line) for line in reversed(lines)]


def uncoloured(text: str) -> str:
    return _COLOUR.sub("", text)


def unpadded(lines: Sequence[str]) -> list[str]:
    return [line for line, _ in in_columns(lines)]


def in_columns(lines: Sequence[str]) -> Iterator[tuple[str, bool]]:
    """Yields each line without a logger's padding, and whether it continues a message that was wrapped."""
    margin = ""
    for line in lines:
        if columns := _LOG_COLUMNS.match(line):
            margin = " " * columns.end()
        elif line.strip() and not line.startswith(margin):
            margin = ""
        yield line.removeprefix(margin).rstrip(), bool(margin) and not columns


def _tidied(line: bytes) -> str:
    text = uncoloured(line[: _LINE_CHARACTERS * 10].decode(errors="backslashreplace")).rstrip()
    return text if len(text) <= _LINE_CHARACTERS else f"{text[:_LINE_CHARACTERS]}…"
