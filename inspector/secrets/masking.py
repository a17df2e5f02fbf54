"""Keeps credentials out of recordings: the one exception to exact bytes.

A credential is replaced by a mark such as `[secret:Authorization]`, in its header and wherever it is
echoed. Sending puts it back, so state that holds a credential is still echoed exactly.
"""

import re
from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property

from inspector.protocol.model import Frame
from inspector.protocol.wire.jsontext import Invalid, parse
from inspector.secrets.echoes import DISTINCTIVE, Piece, Swap, Wrapped, spellings
from inspector.secrets.judging import looks_secret
from inspector.secrets.marks import PLAIN_MARK, mark, numbered_marks
from inspector.secrets.names import SCHEME, mask_url

_PIECE_MARK = re.compile(rb"(\[secret:[A-Za-z0-9_.-]+)\.(\d{1,6})-(\d{1,6})\]")
# Hiding these everywhere would make the protocol itself unreadable.
_HARMLESS = re.compile(r"\d{4}-\d\d-\d\d|true|false|null|none|complete|required|text|form|name|type|tools?")
# Such as `production` or `us-east-1`, which also turn up in tool names and choices.
_PLAIN_WORDS = re.compile(r"[A-Za-z]+([-_.][A-Za-z]+)?(-\d)?")


class Masker:
    """Swaps known credentials for marks in whatever is recorded, and back in whatever is sent."""

    def __init__(
        self,
        secrets: Iterable[tuple[str, str]] = (),
        withheld: Iterable[tuple[str, str]] = (),
        shown: Iterable[str] = (),
    ) -> None:
        """Takes labels and values. A header that is named like a label is hidden however short it is.

        The withheld ones are never put back, or a server could get one by putting its mark in its state.
        The values with `shown` labels are no longer hidden, but the marks that they once got are put back.
        """
        self.secrets, self._withheld = tuple(secrets), tuple(withheld)
        self._shown = frozenset(shown)
        self._labels = {label.lower() for label, _ in self.secrets if label not in self._shown}
        marks: dict[bytes, bytes] = {}
        for label, value in self.secrets:
            # Each spelling has its own mark, so that the same bytes can be put back.
            for spelling in _to_hide(label, value):
                taken = set(marks.values())
                marks.setdefault(
                    spelling,
                    next(free for free in map(str.encode, numbered_marks(label)) if free not in taken),
                )
        aligned = {old: _mark_in_base64(old, new) for old, new in marks.items()}
        self._restore = Swap(_inverse(marks), _inverse(aligned))
        one_way = {
            spelling: mark(label).encode()
            for label, value in self._withheld
            for spelling in _to_hide(label, value)
        }
        one_way_aligned = {old: _mark_in_base64(old, new) for old, new in one_way.items()}
        # A value that is no secret may also go under other labels, such as that of a config's variable.
        harmless = {value for label, value in self.secrets if label in self._shown}
        secret = {
            spelling
            for label, value in self.secrets
            if value not in harmless
            for spelling in _to_hide(label, value)
        }
        self._marks = one_way | {old: new for old, new in marks.items() if old in secret}
        self._hide = Swap(self._marks, {old: (one_way_aligned | aligned)[old] for old in self._marks})
        self._values = {new.decode(): old.decode("latin-1") for old, new in marks.items()}

    def plus(self, secrets: Iterable[tuple[str, str]], withheld: Iterable[tuple[str, str]] = ()) -> "Masker":
        """Returns a masker that also hides these secrets. The marks that are in use keep their meaning."""
        return Masker(
            dict.fromkeys((*self.secrets, *secrets)), dict.fromkeys((*self._withheld, *withheld)), self._shown
        )

    def hide(self, body: bytes, cut: bool = False) -> bytes:
        """Masks a message body. One that is `cut` from a stream may hold just the start or end of a value."""
        return self._hide_pieces(self._hide.in_body(body), cut)

    def restore(self, body: bytes) -> bytes:
        """Returns a message body with the credentials put back in place of their marks."""
        return self._restore_pieces(self._restore.in_body(body))

    def hide_text(self, text: str) -> str:
        if not self._marks and text.isascii():
            return text
        hidden = self._hide_pieces(self._hide.anywhere(text.encode(errors="backslashreplace")), False)
        return hidden.decode(errors="replace")

    def restore_text(self, text: str) -> str:
        if not self._values and text.isascii():
            return text
        restored = self._restore_pieces(self._restore.anywhere(text.encode(errors="backslashreplace")))
        return restored.decode(errors="replace")

    def hide_header(self, name: str, value: str) -> str:
        """Masks a header's value. A secret header becomes one mark, after a scheme such as `Bearer`."""
        if name in self._shown or (name.lower() not in self._labels and not looks_secret(name)):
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
        hidden = replace(frame, body=self.hide(frame.body, cut=frame.stderr), http=http, event=event)
        return frame if hidden == frame else hidden

    @cached_property
    def _wrapped(self) -> Wrapped:
        return Wrapped(spelling.decode("latin-1") for spelling in self._marks)

    def _hide_pieces(self, body: bytes, cut: bool) -> bytes:
        """Masks values that were wrapped over lines. Each mark names its piece, so it can be put back."""

        def mark_for(piece: Piece) -> str:
            return piece.mark(self._marks[piece.value.encode("latin-1")].decode())

        if not self._marks:
            return body
        hidden = self._wrapped.replaced(body.decode("latin-1"), mark_for, cut).encode("latin-1")
        # A piece that ends inside an escape would break the message around it.
        broken = (
            hidden != body and isinstance(parse(hidden), Invalid) and not isinstance(parse(body), Invalid)
        )
        return body if broken else hidden

    def _restore_pieces(self, body: bytes) -> bytes:
        def piece(found: re.Match[bytes]) -> bytes:
            value = self._values.get(f"{found[1].decode()}]")
            return value[int(found[2]) : int(found[3])].encode("latin-1") if value else found[0]

        return _PIECE_MARK.sub(piece, body) if self._values else body


def _to_hide(label: str, value: str) -> list[bytes]:
    """Returns the spellings of a value to hide, or none when hiding it would garble innocent text."""
    is_setting = len(value) < 8 or (len(value) < DISTINCTIVE and _PLAIN_WORDS.fullmatch(value))
    if len(value) < 4 or _HARMLESS.fullmatch(value) or (is_setting and not looks_secret(label)):
        return []
    return [spelling.encode(errors="backslashreplace") for spelling in spellings(value)]


def _mark_in_base64(secret: bytes, plain_mark: bytes) -> bytes:
    """Returns a mark that is padded to the secret's length modulo 3, for use inside base64.

    The characters around it then stay as they were. Where only the secret shows which base64 alphabet is in
    use, tildes go on showing it.
    """
    tildes = b"~~~" if re.search(rb"[>?~-\xff]", secret) else b""
    return plain_mark[:-1] + tildes + b" " * ((len(secret) - len(plain_mark)) % 3) + b"]"


def _inverse(mapping: dict[bytes, bytes]) -> dict[bytes, bytes]:
    return {new: old for old, new in mapping.items()}
