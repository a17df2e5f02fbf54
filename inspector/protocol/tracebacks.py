"""Reads the root exception out of a Python traceback: plain, wrapped by a logger, or drawn in a box."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby, takewhile

from inspector.protocol.model import DataChange, Frame, Round
from inspector.protocol.raised import COPY_PREFIX, Place, Raised
from inspector.protocol.stack_traces import last_stack_trace
from inspector.protocol.stderr import in_columns, lines_of
from inspector.protocol.summary import clip

_HEAD = re.compile(r"^(?:╭─* | *\+ )?(?:Exception Group )?Traceback \(most.*", re.MULTILINE)
_GROUP_MARGIN = re.compile(r"^ {2,}\|(?: |$)")
_CUT_WORD = re.compile(r"[^\s^~╭╰]*[^\s^~╭╰:]")
_FRAME = re.compile(
    r'^ +File\s"(?P<path>[^"]{1,999})",\s?line\s(?P<line>\d+)(?:,\sin\s(?P<name>\S+))?'
    r"|^│ (?P<boxed>[^\s❱].{0,999}):(?P<at>\d+)(?: |\n│ )?in(?: |\n│ )(?P<within>\S+)",
    re.MULTILINE,
)
# Wrapped source text also starts at the margin, so a name alone must look like an exception's.
_EXCEPTION = re.compile(
    r"^(?!None:|True:|False:)(?:[\w<>]+\.)*_?(?=[A-Z])(?:\w+:(?:\s|$)|\w*(?:Error|Exception|Interrupt)$)",
    re.MULTILINE,
)
_LIBRARY = re.compile(r"^<|[/\\](?:site-packages|dist-packages|lib(?:64)?[/\\]python[\d.]+t?)[/\\]|\\Lib\\")
# Pydantic puts each field on a line below the exception, and its reason on the next.
_INVALID_FIELD = re.compile(r"\n+(?:(\S.*)\n+)?  (\S.*?) \[type=.*(?:\n    \S.*)?")
# These come with no heading when they are in the file that was started.
_UNPARSED = ("SyntaxError", "IndentationError", "TabError")
_IN_COPY = re.compile(rf"^.*/{COPY_PREFIX}\w+/run(?=/)")
# The end of a summary that `raised_change` wrote.
_PLACE = re.compile(r' — (?:File "(?P<path>[^"]*)", line (?P<line>\d+)(?:, in |$)|In )(?P<name>[^—]*)$')


def raised_by(round: Round) -> Raised | None:
    """Gives a round's root exception: from the server's stderr, or else the last that its spans show."""
    if raised := raised_in(round.frames):
        return raised
    for change in reversed(round.observed.seen if round.observed else ()):
        if change.kind == "raised" and (found := _PLACE.search(change.summary)):
            place = Place(*found.groups(""))
            return Raised(f"{change.target}: {change.summary[: found.start()]}", place, place, False)
    return None


def raised_change(exception: str, place: Place | None) -> DataChange:
    """Gives an exception as it is kept among a round's changes. Its type is the target."""
    kind, _, message = exception.partition(":")
    summary = (message.strip() or "no message") + (f" — {place}" if place else "")
    return DataChange("span", kind, summary, "raised")


def raised_in(frames: Sequence[Frame]) -> Raised | None:
    return root_exception(lines_of([frame for frame in frames if frame.stderr]))


def root_exception(lines: Sequence[str]) -> Raised | None:
    """Of the last traceback or stack trace: the exception that the others in its chain only wrap."""
    raised = _of_python(lines) or last_stack_trace(lines)
    if raised and raised.place:
        # A scratch copy is soon gone, and it is the original that the user has to mend.
        return replace(raised, place=replace(raised.place, path=_IN_COPY.sub("", raised.place.path)))
    return raised


def _of_python(lines: Sequence[str]) -> Raised | None:
    headless, *parts = _HEAD.split("\n".join(_unfolded(lines)))
    if not parts:
        found = _read(headless)
        return found if found and found.exception.startswith(_UNPARSED) else None
    if not (last := _read(parts.pop())):
        return None
    root = last
    for part in reversed(parts):
        link = " ".join(part[-200:].split())
        caused = link.endswith("direct cause of the following exception:")
        # An exception in the user's own handler is a bug of its own.
        if not (caused or (link.endswith("another exception occurred:") and not root.place)):
            break
        if (earlier := _read(part)) and (earlier.place or not root.place):
            root = earlier
    return replace(root, followed=last.followed)


def _read(text: str) -> Raised | None:
    places, found = list[Place](), None
    for frame in _FRAME.finditer(text):
        if found and frame.start() > found.start():
            break
        path, line, name = (each or "" for each in frame.groups()[: 3 if frame["path"] else 6][-3:])
        places.append(Place(path.replace("\n", " "), line, name))
        if not (found := found or _EXCEPTION.search(text, frame.end())):
            return None
    if not found:
        return None
    first, *rest = text[found.start() :].split("\n")
    more = list(takewhile(str.strip, rest))
    invalid = "; ".join(_invalid_fields(text, found.start() + len(first))) if not more else ""
    message = f"{first}: {invalid}" if invalid else " ".join((first, *more))
    own = [place for place in places if not _LIBRARY.search(place.path)]
    followed = any(map(str.strip, rest[len(more) :]))
    return Raised(clip(message, 400), own[-1] if own else None, places[-1], followed)


def _invalid_fields(text: str, start: int) -> Iterator[str]:
    while field := _INVALID_FIELD.match(text, start):
        yield ": ".join(filter(None, field.groups()))
        start = field.end()


def _unfolded(lines: Sequence[str]) -> Iterator[str]:
    """Joins words that were cut at a column's edge. A blank line marks where a message has to end."""
    for wrapped, group in groupby(in_columns(lines), lambda each: each[1]):
        block = [line for line, _ in group]
        width, held = max(map(len, block)), ""
        for line in block:
            if boxed := line.startswith("│ ") and line.endswith(" │"):
                cut, line = " " not in line[2:-2], line[2 if held else 0 : -2].rstrip()
            else:
                cut = wrapped and len(line) == width and bool(_CUT_WORD.fullmatch(line))
            if cut:
                held += line
                continue
            line, held = held + (line if wrapped or boxed else _GROUP_MARGIN.sub("", line)), ""
            yield line if wrapped or not _EXCEPTION.match(line) else f"{line}\n"
        yield f"{held}\n"
