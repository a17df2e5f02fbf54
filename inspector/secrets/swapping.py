"""Replaces byte strings in a message, also inside base64, and leaves every other byte as it was."""

import base64
import re
from collections.abc import Callable

from inspector.protocol.wire.jsontext import Invalid, parse

_STRING_OR_NUMBER = re.compile(rb'"[^"\\]*(?:\\.[^"\\]*)*"|-?\d[\d.eE+-]*', re.DOTALL)
_BASE64_RUN = re.compile(rb"[A-Za-z0-9+/_-]{8,}={0,2}")
SHORT = 12


class Swap:
    """Replaces byte strings, also inside base64."""

    def __init__(self, replacements: dict[bytes, bytes], in_base64: dict[bytes, bytes]) -> None:
        self._replacements = replacements
        self._in_plain = _replacer(replacements)
        self._in_decoded = _replacer(in_base64)
        self._encoded = {core for old in in_base64 for core in _base64_cores(old)}

    def in_body(self, body: bytes) -> bytes:
        """Keeps JSON valid: a number that is a secret becomes a string."""
        if not any(needle in body for needle in (*self._replacements, *self._encoded)):
            return body
        if isinstance(parse(body), Invalid):
            return self.anywhere(body)
        return _STRING_OR_NUMBER.sub(self._in_token, body)

    def anywhere(self, text: bytes) -> bytes:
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
        """Rewrites only the characters that change, so that the rest keeps its alphabet and padding."""
        bare = run.rstrip(b"=")
        plain = base64.urlsafe_b64decode((bare[:-1] if len(bare) % 4 == 1 else bare) + b"==")
        swapped = self._in_decoded(plain)
        if swapped == plain:
            return run
        encode = base64.urlsafe_b64encode if b"-" in run or b"_" in run else base64.b64encode
        old, new = encode(plain).rstrip(b"="), encode(swapped).rstrip(b"=")
        head = _shared_start(old, new)
        tail = _shared_start(old[head:][::-1], new[head:][::-1])
        return run[:head] + new[head : len(new) - tail] + run[len(old) - tail :]


def _shared_start(left: bytes, right: bytes) -> int:
    length = min(len(left), len(right))
    return next((at for at in range(length) if left[at] != right[at]), length)


def _replacer(replacements: dict[bytes, bytes]) -> Callable[[bytes], bytes]:
    # A short value counts only as a whole word, or it would turn up inside innocent ones.
    pattern = re.compile(
        b"|".join(
            re.escape(old) if len(old) >= SHORT or old.startswith(b"[") else _whole_word(old)
            for old in sorted(replacements, key=len, reverse=True)
        )
    )
    return lambda text: pattern.sub(lambda found: replacements[found[0]], text)


def _whole_word(value: bytes) -> bytes:
    return rb"(?:(?<![A-Za-z0-9_])|(?<=\\[nrt]))" + re.escape(value) + rb"(?![A-Za-z0-9_])"


def _base64_cores(value: bytes) -> set[bytes]:
    """The characters that encoding this value gives, whatever surrounds it, at each of three offsets."""
    aligned = (value[skip : skip + (len(value) - skip) // 3 * 3] for skip in range(3))
    encoders = (base64.b64encode, base64.urlsafe_b64encode)
    return {encode(part) for part in aligned if len(part) >= 6 for encode in encoders}
