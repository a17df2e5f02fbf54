"""HTTP header text: what people type, and MCP's encoding for values that HTTP cannot carry."""

import base64
import re
from collections.abc import Iterable, Mapping
from contextlib import suppress

from inspector.errors import InputError

_TOKEN = re.compile(r"[!#$%&'*+\-.^_`|~0-9A-Za-z]+")
_PLAIN = re.compile(r"(?![ \t])[\x20-\x7e\t]*(?<![ \t])")
_CONTROL = re.compile("[\x00-\x08\x0a-\x1f\x7f\ud800-\udfff]")


def is_token(name: str) -> bool:
    """Says whether a name is valid for an HTTP header."""
    return _TOKEN.fullmatch(name) is not None


def encode_value(value: str) -> str:
    """Returns a value as an MCP header carries it: as it is, or in base64 if HTTP cannot carry it."""
    looks_encoded = value.startswith("=?base64?") and value.endswith("?=")
    if _PLAIN.fullmatch(value) and not looks_encoded:
        return value
    return f"=?base64?{base64.b64encode(value.encode(errors='surrogatepass')).decode()}?="


def decode_value(value: str) -> str:
    with suppress(ValueError):
        if value.startswith("=?base64?") and value.endswith("?="):
            return base64.b64decode(value[len("=?base64?") : -2]).decode(errors="surrogatepass")
    return value


def from_bytes(raw: Iterable[tuple[bytes, bytes]]) -> tuple[tuple[str, str], ...]:
    return tuple((name.decode("latin-1"), value.decode(errors="backslashreplace")) for name, value in raw)


def check_header(name: str, value: str) -> None:
    if not is_token(name):
        raise InputError(f"{name!r} is not a valid header name.")
    if _CONTROL.search(value):
        raise InputError(f"The value of the header {name} holds a control character.")


def parse_lines(lines: Iterable[str]) -> tuple[tuple[str, str], ...]:
    """Reads `Name: value` lines. Errors give the line's number, as its text may be a secret."""
    headers = []
    for number, line in enumerate(lines, 1):
        if not line.strip():
            continue
        name, colon, value = (part.strip() for part in line.partition(":"))
        if not colon or not is_token(name):
            raise InputError(f"Header {number} is not of the form “Name: value”.")
        check_header(name, value)
        headers.append((name, value))
    return tuple(headers)


def overlay(
    headers: Iterable[tuple[str, str]], changes: Mapping[str, str | None]
) -> tuple[tuple[str, str], ...]:
    """Replaces or adds headers, whatever their case. None removes one."""
    changed = {name.lower() for name in changes}
    kept = [(name, value) for name, value in headers if name.lower() not in changed]
    return (*kept, *((name, value) for name, value in changes.items() if value is not None))
