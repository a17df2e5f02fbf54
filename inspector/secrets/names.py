"""Finds the values that go under secret names in headers, URLs and running text."""

import base64
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import TypeAlias
from urllib.parse import unquote, unquote_plus, urlsplit

from inspector.protocol.model import Headers
from inspector.secrets.judging import (
    JWT,
    PASSWORD,
    credentials_in,
    looks_secret,
    names_a_secret,
    surely_names_a_secret,
)
from inspector.secrets.marks import ANY_MARK, mark

# Secrets in sentences, in XML and in tables.
#
# Each finder yields the secret's name and the span of its value. Such text also speaks *about* secrets, as in
# “Your password is too short”, so a value in a sentence or a table counts only if it is no ordinary word.

Named: TypeAlias = tuple[str, int, int]

_LONGEST_SUBJECT = 80
_STATED_VALUE = r""":? +\**(?:["“'`](?P<quoted>[^"”'`\n]{4,200})["”'`]|(?P<bare>[^\s"“'`<]{4,2000}))"""
_STATEMENT = re.compile(
    rf" (?:(?:is |was |has been )?(?:set|reset|changed) to|is now|is|was|ist|lautet|es|est|é){_STATED_VALUE}"
)
# “Sign in with the password Tr0ub4dor” has no verb before its value.
_APPOSITION = re.compile(rf"(?i:\b(?P<name>{PASSWORD.pattern})){_STATED_VALUE}")
_OWNER = re.compile(r" (?:for|of|für|de|para|pour) (?!passe)\S+(?: \S+){0,2}$")
_ORDINARY = re.compile(
    r"\(?[^\W\d_][^\W\dA-Z_]*(?:[-_/’' ][^\W\d_][^\W\dA-Z_]*)*|[A-Z_ ]+|[\W_]*|\d{4}-\d\d-\d\d.*|\w+://.*"
    r"|\(?\d{1,3}(?:[-+ ][\w -]*)?"
)
_PASSPHRASE = re.compile(r"[^\W\d_]{3,}(?:-[^\W\d_]{3,}){3,}")
# A number that is followed by a unit measures the secret.
_MEASURE = re.compile(r"\d+ (?:char|digit|byte|bit|second|minute|hour|day)(?:acter)?s\b")
_ELEMENT = re.compile(
    r"<(?:[\w.-]{1,40}:)?(?P<tag>[\w.-]{1,60})(?P<attributes>\s[^<>]{0,300})?>"
    r"(?:\s*+(?:<!\[CDATA\[)?(?P<content>[^<>]{1,8192}?)(?:\]\]>)?\s{0,80}"
    r"</(?:[\w.-]{1,40}:)?(?P=tag)\b)?"
)
_NAME_ATTRIBUTE = re.compile(r"""\b(?:name|key)=["']([\w.-]{1,60})["']""")
_VALUE_ATTRIBUTE = re.compile(r"""\bvalue=(["'])(.+?)\1""")
_COLUMN_SEPARATORS = "|│\t,"
_QUOTED = re.compile('"[^"]*"')
_PADDING = " \r*`\"'"
_LONGEST_HEADING = 30


def _stated_in(text: str) -> Iterator[Named]:
    """Yields the secrets that a text states in a sentence, in XML or in a table."""
    for name, start, end in (*_in_sentences(text), *_in_xml(text), *_in_tables(text)):
        if not ANY_MARK.search(text, start, end + 1):
            yield name, start, end


def _in_sentences(text: str) -> Iterator[Named]:
    for found in (*_STATEMENT.finditer(text), *_APPOSITION.finditer(text)):
        start = found.start("quoted" if found["quoted"] else "bare")
        value = found["quoted"] or found["bare"].rstrip(".,;:?)*")
        if _is_ordinary(value.rstrip("!")) or len(value) < 4 or _MEASURE.match(text, start):
            continue
        before = text[max(found.start() - _LONGEST_SUBJECT, 0) : found.start()].rpartition("\n")[2]
        subject = [found["name"]] if found.re is _APPOSITION else _OWNER.sub("", before).split()[-3:]
        if subject and surely_names_a_secret(" ".join(subject).strip("*")):
            yield subject[-1].strip("*").lower(), start, start + len(value)


def _is_ordinary(value: str) -> bool:
    return bool(_ORDINARY.fullmatch(value)) and not _PASSPHRASE.fullmatch(value)


def _in_xml(text: str) -> Iterator[Named]:
    """Reads `<password>…</password>`, and `<property name="password" value="…"/>` and its like."""
    for found in _ELEMENT.finditer(text):
        attribute = _NAME_ATTRIBUTE.search(found["attributes"] or "")
        names = (found["tag"], attribute[1] if attribute else "")
        if not (name := next(filter(surely_names_a_secret, names), "")):
            continue
        if found["attributes"] and (value := _VALUE_ATTRIBUTE.search(text, *found.span("attributes"))):
            yield name, *value.span(2)
        elif found["content"] and found["content"].lower() not in ("true", "false", names[1].lower()):
            yield name, *found.span("content")


def _in_tables(text: str) -> Iterator[Named]:
    """Yields the secrets in tables, where a name heads a column or is the first of a row's two cells."""
    for separator in (separator for separator in _COLUMN_SEPARATORS if separator in text):
        headings: list[str] = []
        line_start = 0
        for line in text.split("\n"):
            cells = _cells(line, separator)
            if len(cells) > 1 and len(cells) != len(headings):
                headings = list(map(_secret_heading, cells))
                yield from _in_row(cells, _beside(cells), line_start)
            elif len(cells) > 1:
                yield from _in_row(cells, headings if any(headings) else _beside(cells), line_start)
            elif not line.strip() or any(map(str.isalnum, line)):
                # A rule such as +----+ does not end a table.
                headings = []
            line_start += len(line) + 1


def _cells(line: str, separator: str) -> list[str]:
    """Splits a row into cells. A separator inside double quotes splits nothing, and is blanked."""
    if '"' in line:
        line = _QUOTED.sub(lambda quoted: quoted[0].replace(separator, "\0"), line)
    return line.split(separator)


def _secret_heading(cell: str) -> str:
    name = cell.strip(_PADDING + ":")
    is_short = len(name) <= _LONGEST_HEADING and name.count(" ") < 3
    return name if is_short and surely_names_a_secret(name) else ""


def _beside(cells: list[str]) -> list[str]:
    """For a row of two cells, gives the second cell the first as its heading."""
    filled = [at for at, cell in enumerate(cells) if cell.strip()]
    return [""] * filled[1] + [_secret_heading(cells[filled[0]])] if len(filled) == 2 else []


def _in_row(cells: list[str], headings: list[str], start: int) -> Iterator[Named]:
    for cell, heading in zip(cells, headings, strict=False):
        value = cell.strip(_PADDING)
        if heading and len(value) >= 4 and " " not in value and not _is_ordinary(value):
            at = start + cell.index(value)
            yield heading, at, at + len(value)
        start += len(cell) + 1


# Secrets in headers, in URLs and in pairs such as `token=…`.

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
    """Returns the labels and values to hide for these headers, with the parts of logins and cookies."""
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
    """Returns the labels and values to hide in a URL's query and login. An invalid URL has none."""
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
    """Returns the secrets in an argument or a variable, if it is a URL.

    Their labels start with `url.`, or one such as `password` would be sent for a redacted field of that name.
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
    """Yields each secret's name and the span of its value: `token=…`, `"pin": …`, `--password …`."""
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
    yield from _stated_in(text)
    for name, pattern in (("token", _BEARER), ("password", _USERINFO)):
        for found in pattern.finditer(text):
            if not ANY_MARK.search(found[0]):
                yield name, found.start(1), found.start(1) + len(found[1].rstrip("."))


def _by_their_form(text: str) -> Iterator[tuple[str, int, int]]:
    """Yields the spans of the values that need no name to be known as secret: API keys and JWTs."""
    for found in credentials_in(text):
        yield "credential", *found.span()
    for found in _JWT.finditer(text):
        yield "token", *found.span()


def without_named(text: str) -> str:
    """Returns the text with a mark for each value that `named_in` finds."""
    parts, done = [], 0
    for name, start, end in sorted(named_in(text), key=lambda named: named[1]):
        if start >= done:
            parts += [text[done:start], mark(name)]
        done = max(done, end)
    return "".join(parts) + text[done:]
