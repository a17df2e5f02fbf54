"""Secrets in running text: finding those that are named, and replacing those that are known."""

import base64
import html
import re
from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache
from itertools import groupby
from json.encoder import encode_basestring, encode_basestring_ascii
from urllib.parse import quote, quote_plus

from inspector.protocol.wire.jsontext import Invalid, Json, parse
from inspector.secrets.marks import ANY_MARK
from inspector.secrets.masking import looks_secret

BASE64_RUN = re.compile(r"[A-Za-z0-9+/_-]{6,}={0,2}")
SESSION_NAME = re.compile(r"(?i)(mcp.)?session.?id")
# A value this long does not turn up by chance.
DISTINCTIVE = 12
# How far to look into strings: JSON in base64 in JSON, and so on.
LAYERS = 4

_LAYER_DEPTH = 25
_START = 4
# Such as `token_type`: about a secret, and not one.
_ABOUT = re.compile(r"(?i)(type|count|limit|length|methods?|scheme|required|expir\w*)$|^access-control-")
_NAME = re.compile(
    r"""(?<![\w.-])(?:--([\w-]{1,60}) (?!-)|([\w.-]{1,100})(\\?["']?\s{0,3}[:=]\s{0,3})(?!//))"""
)
_VALUE = re.compile(
    r""""((?:[^"\\]|\\.){0,8192})|'([^'\n]{0,8192})|\\"([^"\\]{0,8192})"""
    r"""|(?:(?i:bearer|basic) +)?([^\s"'&,;<>(){}\[\]\\#]{1,8192})"""
)
_BEARER = re.compile(r"\b[Bb]earer +(?=[\w.~+/-]{0,40}\d)([\w.~+/-]{8,}=*)")
_USERINFO = re.compile(r"://(?:[^\s/?#:@\"]{0,200}:)?([^\s/?#\"]{1,2000})@")


@lru_cache(4096)
def names_a_secret(name: str) -> bool:
    return looks_secret(name) and not _ABOUT.search(name)


def named_in(text: str) -> Iterator[tuple[str, int, int]]:
    """Names, each with the span of its value: `token=…`, `"pin": …`, `--password …`, `//user:…@`."""
    done = 0
    for found in _NAME.finditer(text):
        name, sign = (found[1] or found[2]).lstrip("-"), found[3] or "="
        is_secret = names_a_secret(name) or (sign == "=" and SESSION_NAME.fullmatch(name))
        if not is_secret or found.start() < done or text.startswith("[secret:", max(found.start() - 1, 0)):
            continue
        if (value := _VALUE.match(text, found.end())) and value.lastindex:
            start, end = value.span(value.lastindex)
            bare = value[4] or ""
            # “Password: required” is a sentence.
            if not bare or sign == "=" or re.search(r"\d", bare) or len(bare) >= 2 * DISTINCTIVE:
                done = start + len(bare.rstrip(".")) if bare else end
                yield name, start, done
    for name, pattern in (("token", _BEARER), ("password", _USERINFO)):
        for found in pattern.finditer(text):
            if not ANY_MARK.search(found[0]):
                yield name, found.start(1), found.start(1) + len(found[1].rstrip("."))


def json_in(text: str) -> Json | None:
    inner = parse(text, _LAYER_DEPTH) if text.lstrip().startswith(("{", "[")) else None
    return None if isinstance(inner, Invalid) else inner


def text_in_base64(run: str) -> tuple[int, str] | None:
    """Where the encoded part begins, as a word may be joined to its front, and what it says."""
    if run.isalpha() and run[1:].islower():
        return None
    for start in dict.fromkeys((0, max(run.find("eyJ"), 0))):
        bare = run[start:].rstrip("=")
        try:
            return start, base64.urlsafe_b64decode(bare + "=" * (-len(bare) % 4)).decode()
        except ValueError:
            continue
    return None


class Echoes:
    """Finds any of many values, in any usual spelling, in time that does not grow with their number."""

    def __init__(self, values: Iterable[str], in_base64: bool = False) -> None:
        self._values = {
            spelling: value
            for value in values
            for spelling in (*_spellings(value), *(_base64_cores(value) if in_base64 else ()))
        }
        lengths: dict[str, set[int]] = {}
        for spelling in self._values:
            lengths.setdefault(spelling[:_START], set()).add(len(spelling))
        self._lengths = {start: sorted(each, reverse=True) for start, each in lengths.items()}
        self._starts = re.compile(f"({ANY_MARK.pattern})|{_any_of(sorted(lengths))}")

    def replaced(self, text: str, mark_for: Callable[[str], str]) -> str:
        parts, done, at = [], 0, 0
        while self._values and (found := self._starts.search(text, at)):
            at = found.end() if found[1] else found.start() + 1
            if not found[1] and (spelling := self._longest_at(text, found.start())):
                parts += [text[done : found.start()], mark_for(self._values[spelling])]
                at = done = found.start() + len(spelling)
        return "".join(parts) + text[done:]

    def _longest_at(self, text: str, at: int) -> str:
        for size in range(_START, 0, -1):
            for length in self._lengths.get(text[at : at + size], ()):
                spelling = text[at : at + length]
                if spelling in self._values and _stands_out(text, at, spelling):
                    return spelling
        return ""


def _stands_out(text: str, at: int, spelling: str) -> bool:
    """A short value counts only as a whole word, or it would turn up inside innocent ones."""
    if len(spelling) >= (DISTINCTIVE if spelling.isalpha() else 8) or not spelling.isascii():
        return True
    before, after = text[max(at - 3, 0) : at], text[at + len(spelling) : at + len(spelling) + 1]
    joined = re.search(r"[A-Za-z0-9]\Z", before) and not re.search(r"(\\[nrt]|%\w\w)\Z", before)
    return not (joined or re.match("[A-Za-z0-9]", after))


def _any_of(starts: list[str]) -> str:
    """A pattern shaped like a tree. Takes sorted strings, and matches the shortest that fits."""
    if not starts or not starts[0]:
        return ""
    groups = groupby(starts, lambda start: start[0])
    branches = (re.escape(first) + _any_of([each[1:] for each in group]) for first, group in groups)
    return f"(?:{'|'.join(branches)})"


def _spellings(value: str) -> set[str]:
    escaped, raw = encode_basestring(value)[1:-1], value.encode(errors="backslashreplace")
    return {
        value,
        escaped,
        escaped.replace("/", "\\/"),
        encode_basestring_ascii(value)[1:-1],
        encode_basestring(escaped)[1:-1],
        re.sub("[<>&]", lambda found: f"\\u{ord(found[0]):04x}", escaped),
        re.sub("[<>&+'`\x7f-\uffff]", lambda found: f"\\u{ord(found[0]):04X}", escaped),
        repr(value)[1:-1],
        html.escape(value),
        quote(raw),
        quote(raw, safe=""),
        quote_plus(raw),
    }


def _base64_cores(value: str) -> set[str]:
    """What base64 makes of it at each offset, for a run that cannot be decoded as text."""
    raw = value.encode(errors="backslashreplace")
    aligned = (raw[skip : skip + (len(raw) - skip) // 3 * 3] for skip in range(3))
    encoders = (base64.b64encode, base64.urlsafe_b64encode)
    return {encode(part).decode() for part in aligned if len(part) >= 6 for encode in encoders}
