"""Prints to the terminal. All output passes through here, so that a server's text cannot control it."""

import io
import sys
import textwrap
from collections.abc import Iterable, Sequence
from typing import TextIO

import click
from rich.cells import cell_len
from rich.console import Console
from rich.segment import Segment, Segments
from rich.style import Style

from inspector.lines import Line, Part, inert, plain
from inspector.protocol.wire.jsontext import JsonObject, dump

WIDTH = 100
_TONES = {"ok": "green", "ask": "yellow", "bad": "red", "faint": "dim", "strong": "bold"}


def say(*parts: Part) -> None:
    """Prints a line of the command's result, on stdout."""
    _write(sys.stdout, (*parts, "\n"))


def note(*parts: Part, end: str = "\n") -> None:
    """Prints a line of progress or diagnosis, on stderr."""
    _write(sys.stderr, (*parts, end))


def say_wrapped(text: str, indent: int = 0) -> None:
    say(*wrapped((" " * indent + text,)))


def say_json(value: JsonObject) -> None:
    click.echo(inert(dump(value, indent=2)).encode())


def say_columns(rows: Sequence[Sequence[Part]]) -> None:
    """Prints rows as aligned columns. No cell is cut or wrapped, so that names and ids can be copied."""
    widths = [max(map(_width, column)) for column in zip(*rows, strict=True)]
    for *cells, last in rows:
        padded = (
            (cell, " " * (width - _width(cell) + 2)) for cell, width in zip(cells, widths, strict=False)
        )
        say(*(part for pair in padded for part in pair), last)


def wrapped(line: Line) -> Line:
    """Breaks a line that is too long, and indents what follows. A broken line keeps only its last tone."""
    text = plain([line])
    if len(text) <= WIDTH and "\n" not in text:
        return line
    margin = " " * (len(text) - len(text.lstrip(" ")) + 2)
    filled = textwrap.fill(text, WIDTH, subsequent_indent=margin, break_on_hyphens=False)
    return (filled if isinstance(line[-1], str) else (filled, line[-1][1]),)


def _split(part: Part) -> tuple[str, str]:
    """Returns a part's text, with control characters made harmless, and its tone."""
    text, tone = (part, "") if isinstance(part, str) else part
    return inert(text.replace("\r\n", "\n")), tone


def _width(part: Part) -> int:
    return cell_len(_split(part)[0])


def _write(stream: TextIO, parts: Iterable[Part]) -> None:
    if isinstance(stream, io.TextIOWrapper) and stream.errors != "backslashreplace":
        stream.reconfigure(errors="backslashreplace")
    # Segments are printed as they are: no markup, emoji codes, highlighting or wrapping.
    segments = [Segment(text, Style.parse(_TONES.get(tone, "none"))) for text, tone in map(_split, parts)]
    Console(file=stream).print(Segments(segments), crop=False)
