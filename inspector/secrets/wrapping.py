"""Finds a known value that was wrapped over several lines, as loggers do with long ones, or shortened."""

import re
from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from typing import NamedTuple

from inspector.secrets.echoes import DISTINCTIVE, any_of
from inspector.strings import shared_length

_SEED = 6
# A pattern for more seeds takes longer to compile than it takes to look every place up.
_MOST_IN_PATTERN = 5000
# A piece that may go on in the previous or the next frame has to be this long to count alone.
_LONE_PIECE = 8
# How far a piece may be from a line's end or start: a gutter, padding, a column for the source file.
_MARGIN = 300
# A newline, also as JSON writes it.
_BREAK = re.compile(r"\r?\n|(?:\\r)?\\n")
_GAP = re.compile(rf"\s|{_BREAK.pattern}")
# The last is how the masker, which goes by bytes, reads the one before.
_DOTS = ("...", "…", "…".encode().decode("latin-1"))
_WORD_START = re.compile(r"(?:(?<![A-Za-z0-9])|(?<=\dm))\S")


class Piece(NamedTuple):
    """`text[start:end]` is `value[first:last]`."""

    start: int
    end: int
    value: str
    first: int
    last: int

    def mark(self, of_value: str) -> str:
        """It says which piece this is, so that it is never taken for the whole value."""
        return f"{of_value[:-1]}.{self.first}-{self.last}]"


class Wrapped:
    """Looks for pieces of values that add up, line after line, to a whole one or a shortened one."""

    def __init__(self, values: Iterable[str]) -> None:
        self._values = [value for value in values if len(value) >= DISTINCTIVE]

    def replaced(self, text: str, mark_for: Callable[[Piece], str], cut: bool = False) -> str:
        """When the text is `cut` from a stream, a value may begin before it or end after it."""
        if not self._values or not (cut or _BREAK.search(text) or any(each in text for each in _DOTS)):
            return text
        parts, done = [], 0
        for piece in sorted(set(self._pieces(text, cut))):
            if piece.start >= done:
                parts += [text[done : piece.start], mark_for(piece)]
                done = piece.end
        return "".join(parts) + text[done:]

    @cached_property
    def _seeds(self) -> dict[str, list[tuple[str, int]]]:
        seeds: dict[str, list[tuple[str, int]]] = {}
        for value in self._values:
            for at in (*range(0, len(value) - _SEED, _SEED), len(value) - _SEED):
                seeds.setdefault(value[at : at + _SEED], []).append((value, at))
        return seeds

    @cached_property
    def _pattern(self) -> re.Pattern[str]:
        seed = any_of(sorted(self._seeds)) if len(self._seeds) <= _MOST_IN_PATTERN else "." * _SEED
        return re.compile(f"(?=({seed}))", re.DOTALL)

    def _pieces(self, text: str, cut: bool) -> Iterator[Piece]:
        lines, reached = None, dict[tuple[str, int], int]()
        for found in self._pattern.finditer(text):
            for value, at in self._seeds.get(found[1], ()):
                # Seeds of one piece lie at the same distance from its start.
                if reached.get((value, found.start() - at), -1) > found.start():
                    continue
                piece = _grown(text, found.start(), value, at)
                reached[value, found.start() - at] = piece.end
                lines = lines or _Lines(text)
                yield from _chain(lines, piece, cut)


class _Lines:
    def __init__(self, text: str) -> None:
        self.text = text
        breaks = [found.span() for found in _BREAK.finditer(text)]
        self.starts = [0, *(end for _, end in breaks)]
        self.ends = [*(start for start, _ in breaks), len(text)]
        # What follows a last line break is in the next frame.
        if breaks and self.starts[-1] == len(text):
            del self.starts[-1], self.ends[-1]

    def number(self, at: int) -> int:
        return bisect_right(self.starts, at) - 1


def _grown(text: str, start: int, value: str, at: int) -> Piece:
    before = shared_length(text[max(start - at, 0) : start][::-1], value[:at][::-1])
    after = shared_length(text[start : start + len(value) - at], value[at:])
    return Piece(start - before, start + after, value, at - before, at + after)


def _chain(lines: _Lines, seed: Piece, cut: bool) -> list[Piece]:
    """The pieces of the value that this one is part of; none unless they are all of it that can be here."""
    chain, whole, shortened = [seed], True, False
    for step, neighbour in ((1, _next_piece), (-1, _previous_piece)):
        piece = seed
        while (piece.value[piece.last :] if step > 0 else piece.value[: piece.first]).strip():
            if _is_at_dots(lines.text, piece, step):
                shortened = True
                break
            number = lines.number(piece.end - 1 if step > 0 else piece.start) + step
            if not _is_at_a_break(lines, piece, step):
                return []
            if not 0 <= number < len(lines.starts):
                whole = False
                break
            if (found := neighbour(lines, piece, number)) is None:
                return []
            chain.append(piece := found)
    length = sum(piece.last - piece.first for piece in chain)
    if not whole:
        return chain if cut and length >= _LONE_PIECE else []
    return chain if (length >= DISTINCTIVE if shortened else len(chain) > 1) else []


def _is_at_dots(text: str, piece: Piece, step: int) -> bool:
    """Pydantic, for one, quotes a long value as its start, three dots and its end."""
    if step > 0:
        return _GAP.sub("", text[piece.end : piece.end + _MARGIN]).startswith(_DOTS)
    return _GAP.sub("", text[max(piece.start - _MARGIN, 0) : piece.start]).endswith(_DOTS)


def _is_at_a_break(lines: _Lines, piece: Piece, step: int) -> bool:
    text = lines.text
    if step > 0:
        rest = text[piece.end : lines.ends[lines.number(piece.end - 1)]][: _MARGIN + 1]
        return len(rest) <= _MARGIN and not (rest[:1].isalnum() and not text[piece.end - 1].isspace())
    line_start = lines.starts[lines.number(piece.start)]
    at_word = piece.start == line_start or text[piece.start].isspace() or _WORD_START.match(text, piece.start)
    return piece.start - line_start <= _MARGIN and bool(at_word)


def _next_piece(lines: _Lines, piece: Piece, number: int) -> Piece | None:
    rest = piece.value[piece.last :].lstrip()
    start, end = lines.starts[number], lines.ends[number]
    line = lines.text[start : min(end, start + _MARGIN + len(rest))]
    starts = (found.start() for found in _WORD_START.finditer(line, 0, _MARGIN))
    size, at = max(((shared_length(line[at:], rest), -at) for at in starts), default=(0, 0))
    first = len(piece.value) - len(rest)
    return Piece(start - at, start - at + size, piece.value, first, first + size) if size else None


def _previous_piece(lines: _Lines, piece: Piece, number: int) -> Piece | None:
    rest, end = piece.value[: piece.first].rstrip(), lines.ends[number]
    backwards = lines.text[max(lines.starts[number], end - _MARGIN - len(rest)) : end][::-1]
    ends = (found.start() for found in _WORD_START.finditer(backwards, 0, _MARGIN))
    size, at = max(((shared_length(backwards[at:], rest[::-1]), -at) for at in ends), default=(0, 0))
    return Piece(end + at - size, end + at, piece.value, len(rest) - size, len(rest)) if size else None
