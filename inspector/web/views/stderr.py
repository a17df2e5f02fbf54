"""What a stdio server wrote to stderr, made fit to read."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from textwrap import dedent

from inspector.model import Frame

_TAIL_LINES = 12
_MOST_LINES = 1000
_LINE_CHARACTERS = 400
_COLOUR = re.compile(r"\x1b\[[0-9;]*m")
# The SDKs log in columns: time, level, and the message, whose further lines are padded to stay in its own.
_LOG_COLUMNS = re.compile(r"(\[[^\]]+\]| {10,}) (DEBUG|INFO|WARNING|ERROR|CRITICAL) +")
_PYTHON_PLACE = re.compile(r'File ".+", line \d+')
_OTHER_PLACE = re.compile(r"[/\\][\w.-]+\.[a-z]{1,4}:\d+")


@dataclass(frozen=True)
class Stderr:
    count: int
    tail: str
    tail_count: int
    # Empty when the tail is all of it.
    whole: str
    whole_count: int


def stderr_view(frames: Sequence[Frame]) -> Stderr | None:
    if not (frames := [frame for frame in frames if frame.stderr]):
        return None
    count, lines = sum(frame.body.count(b"\n") + 1 for frame in frames), _lines(frames, _MOST_LINES)
    lines = unpadded(lines)
    tail = lines[-_TAIL_LINES:]
    whole = "\n".join(lines) if count > len(tail) else ""
    return Stderr(count, dedent("\n".join(tail)), len(tail), whole, len(lines))


def last_lines(frames: Sequence[Frame], count: int = _TAIL_LINES) -> str:
    return "\n".join(_lines(frames, count))


def uncoloured(text: str) -> str:
    return _COLOUR.sub("", text)


def unpadded(lines: Sequence[str]) -> list[str]:
    margin, result = "", []
    for line in lines:
        if columns := _LOG_COLUMNS.match(line):
            margin = " " * columns.end()
        elif line.strip() and not line.startswith(margin):
            margin = ""
        result.append(line.removeprefix(margin).rstrip())
    return result


def error_place(lines: Sequence[str]) -> str:
    """The line of a stack trace that names where it broke: Python puts it last, most others first."""
    python, other = ([line for line in lines if each.search(line)] for each in (_PYTHON_PLACE, _OTHER_PLACE))
    return next(iter(python[-1:] or other), "").strip()


def _lines(frames: Sequence[Frame], count: int) -> list[str]:
    lines: list[bytes] = []
    for frame in reversed(frames):
        if (room := count - len(lines)) <= 0:
            break
        lines += frame.body.rsplit(b"\n", room)[: -room - 1 : -1]
    return [_tidied(line) for line in reversed(lines)]


def _tidied(line: bytes) -> str:
    text = uncoloured(line[: _LINE_CHARACTERS * 10].decode(errors="backslashreplace")).rstrip()
    return text if len(text) <= _LINE_CHARACTERS else f"{text[:_LINE_CHARACTERS]}…"
