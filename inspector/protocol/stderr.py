"""The lines of a stdio server's stderr, without colours and padding."""

import re
from collections.abc import Iterator, Sequence

from inspector.protocol.model import Frame

# In the report of a crash, between its sentence and the lines that it quotes.
LAST_STDERR = " Its last stderr:"
_MOST_LINES = 1000
_LINE_CHARACTERS = 400
_COLOUR = re.compile(r"\x1b\[[0-9;]*m")
# The SDKs log in columns: time, level, and the message, whose further lines are padded to stay in its own.
_LOG_COLUMNS = re.compile(r"(\[[^\]]+\]| {10,}) (DEBUG|INFO|WARNING|ERROR|CRITICAL) +")


def lines_of(frames: Sequence[Frame], count: int = _MOST_LINES) -> list[str]:
    """The last `count` of them, each of bounded length."""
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
    """Each line without its padding, and whether it had some: a logger has then wrapped it, too."""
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
