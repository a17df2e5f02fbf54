"""Finds the exception behind a crash in what a server printed, in any language."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby, takewhile

from inspector.protocol.model import DataChange, Frame, Round
from inspector.protocol.stderr import in_columns, lines_of
from inspector.protocol.summary import clip

# Starts the name of a scratch copy's temporary folder. The copied folder's own path follows below `run`.
COPY_PREFIX = "mrtr-copy-"


@dataclass(frozen=True)
class Place:
    """A line of the server's code that a traceback names."""

    path: str
    line: str
    function: str

    def __str__(self) -> str:
        # .NET names no file where it has no symbols.
        if not self.path:
            return f"In {self.function}"
        return f'File "{self.path}", line {self.line}' + (f", in {self.function}" if self.function else "")


@dataclass(frozen=True)
class Raised:
    """An exception that a server printed to its stderr, and where it was raised."""

    exception: str
    # The deepest frame outside the installed packages and the standard library.
    place: Place | None
    # The deepest frame of all.
    innermost: Place
    # Whether the server wrote more after the traceback.
    followed: bool

    @property
    def text(self) -> str:
        return f"{self.place or self.innermost}\n{self.exception}"

    @property
    def in_function(self) -> str:
        return f"{self.exception.partition(':')[0]} in {(self.place or self.innermost).function}"

    @property
    def brief(self) -> str:
        """The exception's type and place. The message is left out, as one bug may give several."""
        place = self.place or self.innermost
        file = re.split(r"[/\\]", place.path)[-1]
        where = f"{file}, line {place.line}" if file else place.function
        return clip(f"{self.exception.partition(':')[0]} in {where}", 160)


# The stack traces of .NET, Node, Go and Rust, which have the error first and then the frames.

# How many lines a message may have, before the first frame.
_MESSAGE_LINES = 12


@dataclass(frozen=True)
class _Runtime:
    """How one runtime writes a crash."""

    # The line with the error, and the line with an error that the one before it wraps.
    head: re.Pattern[str]
    cause: re.Pattern[str] | None
    frame: re.Pattern[str]
    # Finds, in a frame's line, that it is not in the server's own code.
    library: re.Pattern[str]
    # Other lines that belong to the trace.
    filler: re.Pattern[str]


_DOTNET_ERROR = r"(?P<error>(?:\w+\.)*\w*Exception(?:`\d\S*)?(?: \(\w+\))?(?::.*)?)$"
_NODE_ERROR = r"(?P<error>\w*(?:Error|Exception)(?: \[\w+\])?(?::.*)?)$"
_RUNTIMES = (
    _Runtime(
        re.compile(r"(?:\s*|Unhandled exception\. )" + _DOTNET_ERROR),
        re.compile(r"\s*---> (?:\(Inner Exception #\d+\) )?" + _DOTNET_ERROR),
        re.compile(r"\s+at (?P<name>[^\s(]+)\(.*?(?: in (?P<path>.+):line (?P<line>\d+))?$"),
        re.compile(
            r"^\s+at (?:System|Microsoft|ModelContextProtocol)\.|^\s+at (?:InvokeStub_|lambda_method)"
        ),
        re.compile(r"\s*--- End of "),
    ),
    _Runtime(
        re.compile(r"(?:.{0,120}?\s)??" + _NODE_ERROR),
        re.compile(r"\s*\[cause\]: " + _NODE_ERROR),
        re.compile(
            r"\s+at (?:async )?(?:(?P<name>[^(]+) \()?"
            r"(?:file://)?(?P<path>[^()]+?):(?P<line>\d+):\d+\)?(?: \{)?$"
        ),
        re.compile(r"[/\\]node_modules[/\\]|[ (]node:"),
        re.compile(r"\s+\S|[}\]]$|Node\.js v"),
    ),
    _Runtime(
        re.compile(r"(?:.{0,60}http: )?(?P<error>(?:panic(?: serving \S+)?|fatal error): .*)$"),
        None,
        re.compile(r"\t(?P<path>.+\.(?:go|s)):(?P<line>\d+)(?: \+0x.*)?$"),
        re.compile(
            r"/pkg/mod/|/src/(?:runtime|internal|net|reflect|sync|encoding|strconv)/|@v\d|^\t(?:runtime|net)/"
        ),
        re.compile(r"goroutine \d|created by |exit status |\[signal |\S+\(.*\)$"),
    ),
)
_RUST_PANIC = re.compile(r"thread '.*'(?: \(\d+\))? panicked at (?P<path>.+?):(?P<line>\d+):\d+:$")
_RUST_FILLER = re.compile(r"note: |stack backtrace:|\s+\d+: |\s+at ")


def last_stack_trace(lines: Sequence[str]) -> Raised | None:
    """Returns the exception in the last stack trace of .NET, Node, Go or Rust."""
    found = [*_rust_panics(lines), *(trace for runtime in _RUNTIMES for trace in _traces(runtime, lines))]
    return max(found, key=lambda trace: trace[0])[1] if found else None


def _traces(runtime: _Runtime, lines: Sequence[str]) -> Iterator[tuple[int, Raised]]:
    """Yields each exception that one runtime printed, with the number of its first line."""
    at = 0
    while at < len(lines):
        head = runtime.head.match(lines[at])
        raised, end = _trace(runtime, head["error"], lines, at + 1) if head else (None, at)
        if raised:
            yield at, raised
        at = end if raised else at + 1


def _trace(runtime: _Runtime, error: str, lines: Sequence[str], start: int) -> tuple[Raised | None, int]:
    """Reads one stack trace, and returns its innermost exception and the line at which it ends."""
    own: Place | None = None
    innermost: Place | None = None
    fresh, end = True, start
    for line in lines[start:]:
        if runtime.cause and (cause := runtime.cause.match(line)):
            error, fresh, start = cause["error"], True, end
        elif frame := runtime.frame.match(line):
            named = frame.groupdict("")
            place = Place(named["path"], named["line"], named.get("name", ""))
            innermost = innermost or place
            if fresh and place.path and not runtime.library.search(line):
                own, fresh = place, False
            elif not (own or place.path or runtime.library.search(line)):
                own = place
        elif runtime.head.match(line) or (
            _is_foreign(runtime, line) if innermost else end - start >= _MESSAGE_LINES
        ):
            break
        end += 1
    if innermost is None:
        return None, end
    return Raised(clip(error, 400), own, innermost, any(map(str.strip, lines[end:]))), end


def _is_foreign(runtime: _Runtime, line: str) -> bool:
    return bool(line.strip()) and not runtime.filler.match(line)


def _rust_panics(lines: Sequence[str]) -> Iterator[tuple[int, Raised]]:
    for at, line in enumerate(lines[:-1]):
        if panic := _RUST_PANIC.match(line):
            place, rest = Place(panic["path"], panic["line"], ""), lines[at + 2 :]
            followed = any(later.strip() and not _RUST_FILLER.match(later) for later in rest)
            yield at, Raised(clip(f"panic: {lines[at + 1]}", 400), place, place, followed)


# Python's tracebacks: plain, wrapped by a logger, or drawn in a box.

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
    """Returns a round's root exception: from the server's stderr, or else the last that its spans show."""
    if raised := raised_in(round.frames):
        return raised
    for change in reversed(round.observed.seen if round.observed else ()):
        if change.kind == "raised" and (found := _PLACE.search(change.summary)):
            place = Place(*found.groups(""))
            return Raised(f"{change.target}: {change.summary[: found.start()]}", place, place, False)
    return None


def raised_change(exception: str, place: Place | None) -> DataChange:
    """Returns an exception as it is kept among a round's changes. Its type is the target."""
    kind, _, message = exception.partition(":")
    summary = (message.strip() or "no message") + (f" — {place}" if place else "")
    return DataChange("span", kind, summary, "raised")


def raised_in(frames: Sequence[Frame]) -> Raised | None:
    return root_exception(lines_of([frame for frame in frames if frame.stderr]))


def root_exception(lines: Sequence[str]) -> Raised | None:
    """Returns the root cause in the last traceback or stack trace: the exception that the others wrap."""
    raised = _of_python(lines) or last_stack_trace(lines)
    if raised and raised.place:
        # A scratch copy is soon gone, and it is the original that the user has to mend.
        return replace(raised, place=replace(raised.place, path=_IN_COPY.sub("", raised.place.path)))
    return raised


def _of_python(lines: Sequence[str]) -> Raised | None:
    """Returns the root cause in the last chain of Python tracebacks."""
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
    """Reads the frames and the exception of one Python traceback, given without its heading."""
    places, found = list[Place](), None
    for frame in _FRAME.finditer(text):
        if found and frame.start() > found.start():
            break
        groups = ("path", "line", "name") if frame["path"] else ("boxed", "at", "within")
        path, line, name = (frame[group] or "" for group in groups)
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
    """Yields “field: reason” for each field that a Pydantic validation error lists."""
    while field := _INVALID_FIELD.match(text, start):
        yield ": ".join(filter(None, field.groups()))
        start = field.end()


def _unfolded(lines: Sequence[str]) -> Iterator[str]:
    """Joins words that were cut at a column's edge. A blank line marks where a message has to end."""
    for wrapped, group in groupby(in_columns(lines), lambda pair: pair[1]):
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
