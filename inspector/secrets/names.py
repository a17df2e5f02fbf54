"""Finds the values that go under secret names in headers, URLs and running text."""

import base64
import re
from collections.abc import Iterator
from contextlib import suppress
from urllib.parse import unquote, unquote_plus, urlsplit

from inspector.protocol.model import Headers
from inspector.secrets.judging import JWT, credentials_in, looks_secret, names_a_secret
from inspector.secrets.marks import ANY_MARK, mark
from inspector.secrets.prose import told_in

SCHEME = re.compile(r"(?i)(bearer|basic|token) +")
SESSION_NAME = re.compile(r"(?i)(mcp.)?session.?id")
# The key of an issue in a tracker.
TICKET = re.compile(r"[A-Z]{2,10}-\d{1,7}")

_PUBLIC_HEADERS = {"accept", "content-type", "host", "origin", "user-agent", "mcp-protocol-version"}
# Markdown's bold, and a terminal's colours.
_STYLE = r"(?:\*\*|\x1b\[[\d;]{0,20}m){0,3}"
_NAME = re.compile(
    rf"""(?:(?<![\w.-])|(?<=[\[;]\dm)|(?<=[\[;]\d\dm))(?:--([\w-]{{1,60}}) (?!-)|([\w.-]{{1,100}}){_STYLE}"""
    rf"""(\\?["']?\s{{0,3}}[:=]{_STYLE}(?: {{4,40}}|\s{{0,3}})){_STYLE}(?!//))"""
)
_STYLED = re.compile(_STYLE)
_VALUE = re.compile(
    r""""((?:[^"\\]|\\.){0,8192})|b?'([^'\n]{0,8192})|\\"([^"\\]{0,8192})"""
    r"""|`?(?:(?i:bearer|basic|token|apikey) +)?([^\s\x1b"'&,;<>(){}\[\]\\#]{1,8192})"""
)
_BEARER = re.compile(r"\b[Bb]earer +(?=[\w.~+/-]{0,40}\d)([\w.~+/-]{8,}=*)")
_USERINFO = re.compile(r"://(?:[^\s/?#:@\"]{0,200}:)?([^\s/?#\"]{1,2000})@")
# OAuth's own signed parameters let nobody in.
_JWT = re.compile(rf"(?<![\w-])(?<![?&#]state=)(?<![?&#]request=){JWT.pattern}")
# A tracker's key, and a count of tests that passed.
_EVERYDAY_PAIR = re.compile(rf"(?i:key) {TICKET.pattern}|(?i:pass) \d{{1,3}}")
# One of these stands between any name and its value.
_SEPARATOR = re.compile(r"[\s:=<|│,]")
_LONGEST_WORD = 23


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
                secrets.append((f"{name}.password", login.partition(":")[2]))
        if name.lower() == "cookie":
            pairs = (part.strip().partition("=") for part in value.split(";"))
            secrets.extend((f"Cookie.{key}", crumb) for key, _, crumb in pairs if len(crumb) >= 8)
    return secrets


def url_secrets(url: str) -> list[tuple[str, str]]:
    """Labels and values to hide; none when it is no valid URL."""
    try:
        parts = urlsplit(url)
    except ValueError:
        return []
    pairs = (part.partition("=") for part in parts.query.split("&"))
    found = [(name, unquote_plus(value)) for name, _, value in pairs if looks_secret(name)]
    if in_userinfo := parts.password or parts.username:
        found.append(("password", unquote(in_userinfo)))
    return found


def secrets_in_url(text: str) -> list[tuple[str, str]]:
    """For an argument or a variable, which may be anything else.

    Under a field's own label, such as `password`, it would be sent in place of that field's redacted value.
    """
    return [(f"url.{label}", value) for label, value in url_secrets(text)] if "://" in text else []


def mask_url(url: str) -> str:
    """Hides the password and the query values that have secret-looking names."""
    url = re.sub(r"(?<=//)([^/?#:@]*:)?[^/?#]*@", lambda found: f"{found[1] or ''}{mark('password')}@", url)
    return re.sub(
        r"(?<=[?&])([^=&#]+)=[^&#]+",
        lambda found: f"{found[1]}={mark(found[1])}" if looks_secret(found[1]) else found[0],
        url,
    )


def named_in(text: str) -> Iterator[tuple[str, int, int]]:
    """Names, each with the span of its value: `token=…`, `"pin": …`, `--password …`, `//user:…@`."""
    if not _SEPARATOR.search(text):
        yield from _by_their_form(text)
        return
    done = 0
    for found in _NAME.finditer(text):
        name, sign = (found[1] or found[2]).lstrip("-"), found[3] or "="
        sign = _STYLED.sub("", sign) if len(sign) > 2 else sign
        is_secret = names_a_secret(name) or (sign == "=" and SESSION_NAME.fullmatch(name))
        if not is_secret or found.start() < done or text.startswith("[secret:", max(found.start() - 1, 0)):
            continue
        if (value := _VALUE.match(text, found.end())) and value.lastindex:
            start, end = value.span(value.lastindex)
            bare = value[4] or ""
            if _EVERYDAY_PAIR.fullmatch(f"{name} {bare.rstrip('.`')}"):
                continue
            # “Password: required” is a sentence.
            if not bare or sign == "=" or re.search(r"\d", bare) or len(bare) > _LONGEST_WORD:
                done = start + len(bare.rstrip(".`")) if bare else end
                yield name, start, done
    yield from _by_their_form(text)
    yield from told_in(text)
    for name, pattern in (("token", _BEARER), ("password", _USERINFO)):
        for found in pattern.finditer(text):
            if not ANY_MARK.search(found[0]):
                yield name, found.start(1), found.start(1) + len(found[1].rstrip("."))


def _by_their_form(text: str) -> Iterator[tuple[str, int, int]]:
    for found in credentials_in(text):
        yield "credential", *found.span()
    for found in _JWT.finditer(text):
        yield "token", *found.span()


def without_named(text: str) -> str:
    """With a mark for each value that `named_in` finds."""
    parts, done = [], 0
    for name, start, end in sorted(named_in(text), key=lambda named: named[1]):
        if start >= done:
            parts += [text[done:start], mark(name)]
        done = max(done, end)
    return "".join(parts) + text[done:]
