"""What a stdio server wrote to stderr, made fit to read."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from textwrap import dedent

from inspector.protocol.model import Frame
from inspector.protocol.stderr import lines_of, unpadded
from inspector.protocol.tracebacks import Raised, root_exception

_TAIL_LINES = 12
_OTHER_PLACE = re.compile(r"[/\\][\w.-]+\.[a-z]{1,4}:\d+")


@dataclass(frozen=True)
class Stderr:
    """A round's stderr: its end or its exception first, and the whole on demand."""

    count: int
    # Empty when `raised` says it better.
    tail: str
    tail_count: int
    # Empty when the tail is all of it.
    whole: str
    whole_count: int
    raised: Raised | None


def stderr_view(frames: Sequence[Frame]) -> Stderr | None:
    if not (frames := [frame for frame in frames if frame.stderr]):
        return None
    count, lines = sum(frame.body.count(b"\n") + 1 for frame in frames), lines_of(frames)
    raised = root_exception(lines) if count > _TAIL_LINES else None
    lines = unpadded(lines)
    tail = [] if raised and not raised.followed else lines[-_TAIL_LINES:]
    whole = "\n".join(lines) if count > len(tail) else ""
    return Stderr(count, dedent("\n".join(tail)), len(tail), whole, len(lines), raised)


def last_lines(frames: Sequence[Frame], count: int = _TAIL_LINES) -> str:
    return "\n".join(lines_of(frames, count))


def last_error(lines: Sequence[str]) -> list[str]:
    """Returns the few lines of stderr that say where and how the process failed.

    Without a recognised exception, those are the first line that names a place in a file, and the last line.
    """
    if raised := root_exception(lines):
        return [*raised.text.split("\n"), *(lines[-1:] if raised.followed else ())]
    return [*[line for line in lines[-_TAIL_LINES:] if _OTHER_PLACE.search(line)][:1], *lines[-1:]]
