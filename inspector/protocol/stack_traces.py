"""Reads the cause out of what .NET, Node, Go and Rust print when they crash: the error first, then frames."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from inspector.protocol.raised import Place, Raised
from inspector.protocol.summary import clip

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
    found = [*_rust_panics(lines), *(each for runtime in _RUNTIMES for each in _traces(runtime, lines))]
    return max(found, key=lambda each: each[0])[1] if found else None


def _traces(runtime: _Runtime, lines: Sequence[str]) -> Iterator[tuple[int, Raised]]:
    """Each with the number of its first line."""
    at = 0
    while at < len(lines):
        head = runtime.head.match(lines[at])
        raised, end = _trace(runtime, head["error"], lines, at + 1) if head else (None, at)
        if raised:
            yield at, raised
        at = end if raised else at + 1


def _trace(runtime: _Runtime, error: str, lines: Sequence[str], start: int) -> tuple[Raised | None, int]:
    """The innermost error, with its first frame in the server's own code. And where the trace ends."""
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
            followed = any(each.strip() and not _RUST_FILLER.match(each) for each in rest)
            yield at, Raised(clip(f"panic: {lines[at + 1]}", 400), place, place, followed)
