"""Keeps credentials out of recordings: the one exception to exact bytes.

A credential is replaced by a mark such as `[secret:Authorization]`, in its header and wherever it is
echoed. Sending puts it back, so state that holds a credential is still echoed exactly.
"""

import base64
import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from json.encoder import encode_basestring, encode_basestring_ascii
from urllib.parse import quote, quote_plus, unquote, unquote_plus, urlsplit

from inspector.protocol.model import Frame, Headers
from inspector.secrets.marks import PLAIN_MARK, mark
from inspector.secrets.swapping import SHORT, Swap

_SECRET_NAME = re.compile(
    r"secret|passw|passphrase|pwd|credential|authorization|cookie|(api|access|private).?key|signature"
    r"|(?<!progress)(?<!max)token(?!s)|(^|[^a-z])(key|auth|sig|pin|otp|cvv|cvc|jwt)($|[^a-z])",
    re.IGNORECASE,
)
_PUBLIC_HEADERS = {"accept", "content-type", "host", "origin", "user-agent", "mcp-protocol-version"}
SCHEME = re.compile(r"(?i)(bearer|basic|token) +")
# Hiding these everywhere would make the protocol itself unreadable.
_HARMLESS = re.compile(r"\d{4}-\d\d-\d\d|true|false|null|none|complete|required|text|form|name|type|tools?")
# Such as `production` or `us-east-1`, which also turn up in tool names and choices.
_PLAIN_WORDS = re.compile(r"[A-Za-z]+([-_.][A-Za-z]+)?(-\d)?")


def looks_secret(name: str) -> bool:
    return _SECRET_NAME.search(re.sub(r"(?<=[a-z])(?=Key|Auth|Pin)", "-", name)) is not None


def header_secrets(headers: Headers) -> list[tuple[str, str]]:
    """Labels and values to hide, from configured headers."""
    secrets = []
    for name, value in headers:
        if name.lower() in _PUBLIC_HEADERS:
            continue
        scheme = SCHEME.match(value)
        secrets.append((name, value[scheme.end() :] if scheme else value))
        if scheme and scheme[1].lower() == "basic":
            with suppress(ValueError):
                login = base64.b64decode(value[scheme.end() :]).decode()
                secrets.append(("password", login.partition(":")[2]))
        if name.lower() == "cookie":
            pairs = (part.strip().partition("=") for part in value.split(";"))
            secrets.extend((f"Cookie.{key}", crumb) for key, _, crumb in pairs if len(crumb) >= 8)
    return secrets


def url_secrets(url: str) -> list[tuple[str, str]]:
    parts = urlsplit(url)
    pairs = (part.partition("=") for part in parts.query.split("&"))
    found = [(name, unquote_plus(value)) for name, _, value in pairs if looks_secret(name)]
    if in_userinfo := parts.password or parts.username:
        found.append(("password", unquote(in_userinfo)))
    return found


def mask_url(url: str) -> str:
    """Hides the password and the query values that have secret-looking names."""
    url = re.sub(r"(?<=//)([^/?#:@]*:)?[^/?#]*@", lambda found: f"{found[1] or ''}{mark('password')}@", url)
    return re.sub(
        r"(?<=[?&])([^=&#]+)=[^&#]+",
        lambda found: f"{found[1]}={mark(found[1])}" if looks_secret(found[1]) else found[0],
        url,
    )


class Masker:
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
            if not _worth_hiding(label, value):
                continue
            # Each spelling has its own mark, so that the same bytes can be put back.
            for spelling in _spellings(value):
                marks.setdefault(spelling, _unused_mark(label, marks.values()))
        aligned = {old: _mark_in_base64(old, new) for old, new in marks.items()}
        self._restore = Swap(_inverse(marks), _inverse(aligned))
        one_way = {
            spelling: mark(label).encode()
            for label, value in self._withheld
            if _worth_hiding(label, value)
            for spelling in _spellings(value)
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


def _worth_hiding(label: str, value: str) -> bool:
    if looks_secret(label):
        return len(value) >= 4 and not _HARMLESS.fullmatch(value)
    is_setting = len(value) < SHORT and _PLAIN_WORDS.fullmatch(value)
    return len(value) >= 8 and not (is_setting or _HARMLESS.fullmatch(value))


def _spellings(value: str) -> list[bytes]:
    """The JSON spelling comes first: it gets the plain mark, as it is the one that bodies hold."""
    escaped = encode_basestring(value)[1:-1]
    spellings = (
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
    return [spelling.encode(errors="backslashreplace") for spelling in dict.fromkeys(spellings)]


def _mark_in_base64(secret: bytes, plain_mark: bytes) -> bytes:
    """As long as the secret, modulo 3, so that the characters around it stay as they were.

    Where the secret may be all that shows which base64 alphabet is in use, the tildes go on showing it.
    """
    tildes = b"~~~" if re.search(rb"[>?~-\xff]", secret) else b""
    return plain_mark[:-1] + tildes + b" " * ((len(secret) - len(plain_mark)) % 3) + b"]"


def _unused_mark(label: str, used: Iterable[bytes]) -> bytes:
    taken, candidate, number = set(used), mark(label).encode(), 1
    while candidate in taken:
        number += 1
        candidate = mark(f"{label}.{number}").encode()
    return candidate


def _inverse(mapping: dict[bytes, bytes]) -> dict[bytes, bytes]:
    return {new: old for old, new in mapping.items()}
