"""Finds and replaces a known value wherever it is echoed: in any usual spelling, in base64, or in pieces."""

import base64
import html
import re
from bisect import bisect_right
from collections.abc import Callable, Container, Iterable, Iterator
from functools import cached_property
from itertools import chain, groupby
from json.encoder import encode_basestring, encode_basestring_ascii
from math import inf
from typing import NamedTuple
from urllib.parse import quote, quote_plus

from inspector.protocol.wire.jsontext import Invalid, parse
from inspector.secrets.marks import ANY_MARK
from inspector.strings import decode_base64, shared_length

# Whole values: in any usual spelling, and inside base64.

# A value this long does not turn up by chance.
DISTINCTIVE = 12
_START = 4
# A pattern for more starts takes longer to compile than it saves, so they are cut shorter.
_MOST_STARTS = 20_000
# No language escapes these, and a URL escapes only the last.
_PLAIN = re.compile(r"[A-Za-z0-9_.~@-]*")
_STRING_OR_NUMBER = re.compile(rb'"[^"\\]*(?:\\.[^"\\]*)*"|-?\d[\d.eE+-]*', re.DOTALL)
_URL_SAFE = bytes.maketrans(b"+/", b"-_")
_BASE64_RUN = re.compile(rb"[A-Za-z0-9+/_-]{8,}={0,2}")


def spellings(value: str) -> list[str]:
    """Returns the usual ways to write a value: escaped for JSON, a URL or HTML, in hex, and as it is.

    The JSON spelling comes first, and so gets the plain mark, as it is the one that bodies hold.
    """
    raw = value.encode(errors="backslashreplace")
    in_hex = (raw.hex(), raw.hex().upper()) if len(value) >= 8 else ()
    if _PLAIN.fullmatch(value):
        return list(dict.fromkeys((value, value.replace("@", "%40"), *in_hex)))
    escaped = encode_basestring(value)[1:-1]
    found = (
        escaped,
        value,
        encode_basestring_ascii(value)[1:-1],
        escaped.replace("/", "\\/"),
        encode_basestring(escaped)[1:-1],
        quote(value, safe="", errors="replace"),
        quote_plus(value, errors="replace"),
        # As Go and .NET write JSON.
        re.sub("[<>&]", lambda found: f"\\u{ord(found[0]):04x}", escaped),
        re.sub("[<>&+'`\x7f-\uffff]", lambda found: f"\\u{ord(found[0]):04X}", escaped),
    )
    # As Python and HTML write it, alone and inside JSON.
    quoted = (repr(value)[1:-1], html.escape(value), html.escape(value, quote=False))
    in_json = (encode_basestring(spelling)[1:-1] for spelling in quoted)
    return list(dict.fromkeys((*found, quote(raw), *in_json, *quoted, *in_hex)))


class Swap:
    """Replaces a few byte strings in a message, and leaves every other byte, so that it can be undone."""

    def __init__(self, replacements: dict[bytes, bytes], in_base64: dict[bytes, bytes]) -> None:
        self._replacements = replacements
        self._in_plain = _replacer(replacements)
        self._in_decoded = _replacer(in_base64)
        self._encoded = {core for old in in_base64 for core in _base64_cores(old)}

    def in_body(self, body: bytes) -> bytes:
        """Replaces within a message body, and keeps JSON valid: a secret number becomes a string."""
        if not any(needle in body for needle in (*self._replacements, *self._encoded)):
            return body
        if isinstance(parse(body), Invalid):
            return self.anywhere(body)
        return _STRING_OR_NUMBER.sub(self._in_token, body)

    def anywhere(self, text: bytes) -> bytes:
        """Replaces within any bytes, also inside their runs of base64."""
        if not self._replacements:
            return text
        text = self._in_plain(text)
        return _BASE64_RUN.sub(self._in_base64, text) if any(core in text for core in self._encoded) else text

    def _in_token(self, found: re.Match[bytes]) -> bytes:
        token = found[0]
        if token.startswith(b'"'):
            return b'"' + self.anywhere(token[1:-1]) + b'"'
        is_secret = token in self._replacements and len(token) >= 8
        return b'"' + self._replacements[token] + b'"' if is_secret else token

    def _in_base64(self, found: re.Match[bytes]) -> bytes:
        run = found[0]
        if not any(core in run for core in self._encoded):
            return run
        # Other text may be joined to the front, as in `state_eyJ…`, so any offset may be the right one.
        for skip in range(4):
            run = run[:skip] + self._from_start(run[skip:])
        return run

    def _from_start(self, run: bytes) -> bytes:
        """Replaces within a run of base64 that is decoded from its first character.

        Only the characters that change are rewritten, so that the rest keeps its alphabet and padding.
        """
        bare = run.rstrip(b"=")
        plain = decode_base64((bare[:-1] if len(bare) % 4 == 1 else bare).decode())
        swapped = self._in_decoded(plain)
        if swapped == plain:
            return run
        encode = base64.urlsafe_b64encode if b"-" in run or b"_" in run else base64.b64encode
        old, new = encode(plain).rstrip(b"="), encode(swapped).rstrip(b"=")
        head = shared_length(old, new)
        tail = shared_length(old[head:][::-1], new[head:][::-1])
        return run[:head] + new[head : len(new) - tail] + run[len(old) - tail :]


def _replacer(replacements: dict[bytes, bytes]) -> Callable[[bytes], bytes]:
    """Returns a function that makes all the replacements in one pass, preferring the longest match."""
    # A short value counts only as a whole word, or it would turn up inside innocent ones.
    pattern = re.compile(
        b"|".join(
            re.escape(old) if len(old) >= DISTINCTIVE or old.startswith(b"[") else _whole_word(old)
            for old in sorted(replacements, key=len, reverse=True)
        )
    )
    return lambda text: pattern.sub(lambda found: replacements[found[0]], text)


def _whole_word(value: bytes) -> bytes:
    return rb"(?:(?<![A-Za-z0-9_])|(?<=\\[nrt]))" + re.escape(value) + rb"(?![A-Za-z0-9_])"


class Echoes:
    """Finds any of many values, in any usual spelling, in time that does not grow with their number."""

    def __init__(self, values: Iterable[str], kept: Iterable[str] = ()) -> None:
        """A value that is only a part of one of the `kept` names is left alone there.

        Of two values that share a spelling, the later one has it.
        """
        self._spelled: dict[str, str] = {}
        # These are for a run of base64 that cannot be decoded as text.
        self._encoded: dict[str, str] = {}
        for value in values:
            self._spelled |= dict.fromkeys(_echoes_of(value), value)
            cores = _base64_cores(value.encode(errors="backslashreplace"))
            self._encoded |= dict.fromkeys(map(bytes.decode, cores), value)
        self._kept = set(filter(None, kept))
        # By the start of a spelling: the lengths to try there, the longest first.
        self._lengths: dict[str, tuple[int, ...]] = {}
        for spelling in sorted(chain(self._spelled, self._encoded, self._kept), key=len):
            known = self._lengths.get(start := spelling[:_START], ())
            if not known or known[0] != len(spelling):
                self._lengths[start] = (len(spelling), *known)
        self._shortest = min(map(len, chain(self._spelled, self._encoded)), default=inf)
        size = _START if len(self._lengths) <= _MOST_STARTS else _START // 2
        starts = sorted({start[:size] for start in self._lengths})
        self._starts = re.compile(f"({ANY_MARK.pattern})|{_any_of(starts)}")

    def replaced(self, text: str, mark_for: Callable[[str], str], only: Container[str] | None = None) -> str:
        """Returns the text with a mark for each echo.

        With `only`, it looks for just those values, and not for their base64.
        """
        parts, done, at = [], 0, 0
        while len(text) - at >= self._shortest and (found := self._starts.search(text, at)):
            at = found.end() if found[1] else found.start() + 1
            if not found[1] and (echo := self._longest_at(text, found.start(), only)):
                spelling, value = echo
                parts += [text[done : found.start()], mark_for(value) if value else spelling]
                at = done = found.start() + len(spelling)
        return "".join(parts) + text[done:]

    def _longest_at(self, text: str, at: int, only: Container[str] | None) -> tuple[str, str] | None:
        """Returns the longest spelling that starts at a position, and its value. A kept name has none."""
        for size in range(_START, 0, -1):
            for length in self._lengths.get(text[at : at + size], ()):
                spelling = text[at : at + length]
                value = self._spelled.get(spelling) or (self._encoded.get(spelling) if only is None else None)
                if value and (only is None or value in only):
                    if _stands_out(text, at, spelling):
                        return spelling, value
                elif spelling in self._kept and not text[at + length : at + length + 1].isalnum():
                    return spelling, ""
        return None


def _stands_out(text: str, at: int, spelling: str) -> bool:
    """Says whether a match counts. A short one must be a whole word, and not part of an innocent one."""
    if len(spelling) >= (DISTINCTIVE if spelling.isalpha() else 8) or not spelling.isascii():
        return True
    before, after = text[max(at - 3, 0) : at], text[at + len(spelling) : at + len(spelling) + 1]
    joined = re.search(r"[A-Za-z0-9]\Z", before) and not re.search(r"(\\[nrt]|%\w\w)\Z", before)
    return not (joined or re.match("[A-Za-z0-9]", after))


def _any_of(starts: list[str]) -> str:
    """Returns a tree-shaped pattern that matches the shortest of these sorted strings that fits."""
    if not starts or not starts[0]:
        return ""
    groups = groupby(starts, lambda start: start[0])
    branches = (re.escape(first) + _any_of([start[1:] for start in group]) for first, group in groups)
    return f"(?:{'|'.join(branches)})"


def _echoes_of(value: str) -> list[str]:
    raw = value.encode(errors="backslashreplace")
    # Only a lone surrogate makes these differ from the other spellings.
    return spellings(value) + ([] if value.isascii() else [quote(raw, safe=""), quote_plus(raw)])


def _base64_cores(value: bytes) -> set[bytes]:
    """Returns the base64 that a value gives whatever surrounds it, at each of three offsets."""
    aligned = (value[skip : skip + (len(value) - skip) // 3 * 3] for skip in range(3))
    cores = [base64.b64encode(part) for part in aligned if len(part) >= 6]
    return {*cores, *(core.translate(_URL_SAFE) for core in cores)}


# Pieces of values: those that a logger wrapped over several lines, or shortened.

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
# Ways to write an ellipsis. The masker reads bytes as Latin-1, so it sees “…” as the last of these.
_DOTS = ("...", "…", "…".encode().decode("latin-1"))
_WORD_START = re.compile(r"(?:(?<![A-Za-z0-9])|(?<=\dm))\S")


class Piece(NamedTuple):
    """A part of a value that was found in a text: `text[start:end]` is `value[first:last]`."""

    start: int
    end: int
    value: str
    first: int
    last: int

    def mark(self, of_value: str) -> str:
        """Returns the value's mark with this piece's range, so that it is never taken for the whole."""
        return f"{of_value[:-1]}.{self.first}-{self.last}]"


class Wrapped:
    """Looks for pieces of values that add up, line after line, to a whole one or a shortened one."""

    def __init__(self, values: Iterable[str]) -> None:
        self._values = [value for value in values if len(value) >= DISTINCTIVE]

    def replaced(self, text: str, mark_for: Callable[[Piece], str], cut: bool = False) -> str:
        """Returns the text with a mark for each piece.

        When the text is `cut` from a stream, a value may begin before it or end after it.
        """
        if not self._values or not (cut or _BREAK.search(text) or any(dots in text for dots in _DOTS)):
            return text
        parts, done = [], 0
        for piece in sorted(set(self._pieces(text, cut))):
            if piece.start >= done:
                parts += [text[done : piece.start], mark_for(piece)]
                done = piece.end
        return "".join(parts) + text[done:]

    @cached_property
    def _seeds(self) -> dict[str, list[tuple[str, int]]]:
        """Short stretches of the values to search for, each with its value and its position there."""
        seeds: dict[str, list[tuple[str, int]]] = {}
        for value in self._values:
            for at in (*range(0, len(value) - _SEED, _SEED), len(value) - _SEED):
                seeds.setdefault(value[at : at + _SEED], []).append((value, at))
        return seeds

    @cached_property
    def _pattern(self) -> re.Pattern[str]:
        seed = _any_of(sorted(self._seeds)) if len(self._seeds) <= _MOST_IN_PATTERN else "." * _SEED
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
    """Where each line of a text starts and ends."""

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
    """Extends a seed that was found at `start` in both directions, as far as the text matches the value."""
    before = shared_length(text[max(start - at, 0) : start][::-1], value[:at][::-1])
    after = shared_length(text[start : start + len(value) - at], value[at:])
    return Piece(start - before, start + after, value, at - before, at + after)


def _chain(lines: _Lines, seed: Piece, cut: bool) -> list[Piece]:
    """Returns the pieces on adjacent lines that make up one value together with this piece.

    It returns none unless they are all of the value that this text can hold.
    """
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
    """Says whether an ellipsis follows the piece, or with a negative `step` precedes it.

    Pydantic, for one, quotes a long value as its start, three dots and its end.
    """
    if step > 0:
        return _GAP.sub("", text[piece.end : piece.end + _MARGIN]).startswith(_DOTS)
    return _GAP.sub("", text[max(piece.start - _MARGIN, 0) : piece.start]).endswith(_DOTS)


def _is_at_a_break(lines: _Lines, piece: Piece, step: int) -> bool:
    """Says whether the piece ends where a line could wrap, or with a negative `step` starts there."""
    text = lines.text
    if step > 0:
        rest = text[piece.end : lines.ends[lines.number(piece.end - 1)]][: _MARGIN + 1]
        return len(rest) <= _MARGIN and not (rest[:1].isalnum() and not text[piece.end - 1].isspace())
    line_start = lines.starts[lines.number(piece.start)]
    at_word = piece.start == line_start or text[piece.start].isspace() or _WORD_START.match(text, piece.start)
    return piece.start - line_start <= _MARGIN and bool(at_word)


def _next_piece(lines: _Lines, piece: Piece, number: int) -> Piece | None:
    """Finds the piece that continues the value near the start of line `number`."""
    rest = piece.value[piece.last :].lstrip()
    start, end = lines.starts[number], lines.ends[number]
    line = lines.text[start : min(end, start + _MARGIN + len(rest))]
    starts = (found.start() for found in _WORD_START.finditer(line, 0, _MARGIN))
    size, at = max(((shared_length(line[at:], rest), -at) for at in starts), default=(0, 0))
    first = len(piece.value) - len(rest)
    return Piece(start - at, start - at + size, piece.value, first, first + size) if size else None


def _previous_piece(lines: _Lines, piece: Piece, number: int) -> Piece | None:
    """Finds the piece that leads up to this one near the end of line `number`."""
    rest, end = piece.value[: piece.first].rstrip(), lines.ends[number]
    backwards = lines.text[max(lines.starts[number], end - _MARGIN - len(rest)) : end][::-1]
    ends = (found.start() for found in _WORD_START.finditer(backwards, 0, _MARGIN))
    size, at = max(((shared_length(backwards[at:], rest[::-1]), -at) for at in ends), default=(0, 0))
    return Piece(end + at - size, end + at, piece.value, len(rest) - size, len(rest)) if size else None
