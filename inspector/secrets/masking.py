"""Keeps credentials out of recordings: the one exception to exact bytes.

A credential is replaced by a mark such as `[secret:Authorization]`, in its header and wherever it is
echoed. Sending puts it back, so state that holds a credential is still echoed exactly.
"""

import re
from collections.abc import Iterable
from dataclasses import replace

from inspector.protocol.model import Frame
from inspector.secrets.echoes import DISTINCTIVE, Swap, spellings
from inspector.secrets.marks import PLAIN_MARK, mark, numbered_marks
from inspector.secrets.names import SCHEME, looks_secret, mask_url

# Hiding these everywhere would make the protocol itself unreadable.
_HARMLESS = re.compile(r"\d{4}-\d\d-\d\d|true|false|null|none|complete|required|text|form|name|type|tools?")
# Such as `production` or `us-east-1`, which also turn up in tool names and choices.
_PLAIN_WORDS = re.compile(r"[A-Za-z]+([-_.][A-Za-z]+)?(-\d)?")


class Masker:
    """Swaps known credentials for marks in whatever is recorded, and back in whatever is sent."""

    def __init__(
        self, secrets: Iterable[tuple[str, str]] = (), withheld: Iterable[tuple[str, str]] = ()
    ) -> None:
        """Takes labels and values. A header that is named like a label is hidden however short it is.

        The withheld ones are never put back, or a server could get one by putting its mark in its state.
        """
        self.secrets, self._withheld = tuple(secrets), tuple(withheld)
        self._labels = {label.lower() for label, _ in self.secrets}
        marks: dict[bytes, bytes] = {}
        for label, value in self.secrets:
            # Each spelling has its own mark, so that the same bytes can be put back.
            for spelling in _to_hide(label, value):
                taken = set(marks.values())
                marks.setdefault(
                    spelling,
                    next(each for each in map(str.encode, numbered_marks(label)) if each not in taken),
                )
        aligned = {old: _mark_in_base64(old, new) for old, new in marks.items()}
        self._restore = Swap(_inverse(marks), _inverse(aligned))
        one_way = {
            spelling: mark(label).encode()
            for label, value in self._withheld
            for spelling in _to_hide(label, value)
        }
        one_way_aligned = {old: _mark_in_base64(old, new) for old, new in one_way.items()}
        self._hide = Swap(one_way | marks, one_way_aligned | aligned)

    def plus(self, secrets: Iterable[tuple[str, str]], withheld: Iterable[tuple[str, str]] = ()) -> "Masker":
        """The marks that are in use keep their meaning."""
        return Masker(dict.fromkeys((*self.secrets, *secrets)), dict.fromkeys((*self._withheld, *withheld)))

    def hide(self, body: bytes) -> bytes:
        return self._hide.in_body(body)

    def restore(self, body: bytes) -> bytes:
        return self._restore.in_body(body)

    def hide_text(self, text: str) -> str:
        return self._hide.anywhere(text.encode(errors="backslashreplace")).decode()

    def restore_text(self, text: str) -> str:
        return self._restore.anywhere(text.encode(errors="backslashreplace")).decode()

    def hide_header(self, name: str, value: str) -> str:
        if name.lower() not in self._labels and not looks_secret(name):
            return self.hide_text(value)
        scheme = SCHEME.match(value)
        lead = scheme[0] if scheme else ""
        # One header may have had several values, and each needs its own mark to be sent again.
        own_mark = self.hide_text(value.removeprefix(lead))
        return lead + (own_mark if PLAIN_MARK.fullmatch(own_mark) else mark(name))

    def hide_frame(self, frame: Frame) -> Frame:
        http = frame.http and replace(
            frame.http,
            url=self.hide_text(mask_url(frame.http.url)),
            headers=tuple((name, self.hide_header(name, value)) for name, value in frame.http.headers),
        )
        event = frame.event and tuple((name, self.hide_text(value)) for name, value in frame.event)
        hidden = replace(frame, body=self.hide(frame.body), http=http, event=event)
        return frame if hidden == frame else hidden


def _to_hide(label: str, value: str) -> list[bytes]:
    """The spellings of the value; none when hiding it would garble innocent text."""
    is_setting = len(value) < 8 or (len(value) < DISTINCTIVE and _PLAIN_WORDS.fullmatch(value))
    if len(value) < 4 or _HARMLESS.fullmatch(value) or (is_setting and not looks_secret(label)):
        return []
    return [spelling.encode(errors="backslashreplace") for spelling in spellings(value)]


def _mark_in_base64(secret: bytes, plain_mark: bytes) -> bytes:
    """As long as the secret, modulo 3, so that the characters around it stay as they were.

    Where the secret may be all that shows which base64 alphabet is in use, the tildes go on showing it.
    """
    tildes = b"~~~" if re.search(rb"[>?~-\xff]", secret) else b""
    return plain_mark[:-1] + tildes + b" " * ((len(secret) - len(plain_mark)) % 3) + b"]"


def _inverse(mapping: dict[bytes, bytes]) -> dict[bytes, bytes]:
    return {new: old for old, new in mapping.items()}
