"""All output passes through here, so that text from servers and files never acts on the terminal."""

import io
import sys
from collections.abc import Iterable, Sequence
from typing import TextIO

import click
from rich.cells import cell_len
from rich.console import Console
from rich.segment import Segment, Segments
from rich.style import Style

from inspector.lines import Part, inert
from inspector.protocol.wire.jsontext import JsonObject, dump

_TONES = {"ok": "green", "ask": "yellow", "bad": "red", "faint": "dim", "strong": "bold"}


def say(*parts: Part) -> None:
    """A line of the command's result."""
    _write(sys.stdout, (*parts, "\n"))


def note(*parts: Part, end: str = "\n") -> None:
    """A line of progress or diagnosis."""
    _write(sys.stderr, (*parts, end))


def say_json(value: JsonObject) -> None:
    click.echo(inert(dump(value, indent=2)).encode())


def say_columns(rows: Sequence[Sequence[Part]]) -> None:
    """Never cuts or wraps a cell, so that names and ids can be copied."""
    widths = [max(map(_width, column)) for column in zip(*rows, strict=True)]
    for *cells, last in rows:
        padded = (
            (cell, " " * (width - _width(cell) + 2)) for cell, width in zip(cells, widths, strict=False)
        )
        say(*(part for pair in padded for part in pair), last)


def _split(part: Part) -> tuple[str, str]:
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
