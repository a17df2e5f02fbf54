"""One server's entry in a config, whichever client wrote it."""

import re
from collections.abc import Callable
from typing import Any
from urllib.parse import urlsplit

from inspector.client.configs.documents import Number
from inspector.client.configs.variables import has_variable
from inspector.errors import InputError
from inspector.protocol.model import Server
from inspector.protocol.revisions import LEGACY, MODERN
from inspector.protocol.summary import clip
from inspector.protocol.wire.headers import check_header, overlay

URL_KEYS = ("httpUrl", "url", "serverUrl")
_REMOTE_TYPES = ("http", "streamablehttp", "sse", "remote")
_ERAS = {"modern": MODERN, "legacy": LEGACY[0], "auto": "auto"}


class EntryReader:
    """Makes a `Server` of one entry of a config, and notes what it had to ignore."""

    def __init__(self, members: dict[str, Any], respell: Callable[[str], str]) -> None:
        """`respell` rewrites a value from the client's way of writing variables to ours."""
        self.notes: list[str] = []
        self._left = {key: value for key, value in members.items() if value is not None}
        self._respell = respell

    def server(self, name: str) -> Server:
        protocol = _ERAS.get(str(self._left.get("protocolEra")).lower())
        if protocol:
            del self._left["protocolEra"]
        settings = self._local() if self._is_local() else self._remote()
        if self._left:
            self.notes.append(f"Ignored: {clip(', '.join(self._left), 300)}.")
        return Server(name, protocol=protocol or "auto", from_config=True, **settings)

    def switched_off(self) -> bool:
        flags = (self._left.pop("disabled", None) is True, self._left.pop("enabled", None) is False)
        return any(flags)

    def _is_local(self) -> bool:
        written = self._text("type")
        kind = re.sub("[^a-z]", "", written.lower()).replace("local", "stdio")
        has_command, has_url = bool(self._left.get("command")), any(map(self._left.get, URL_KEYS))
        if written and kind not in ("stdio", *_REMOTE_TYPES):
            raise InputError(f"The type “{clip(written, 40)}” is not supported. Use stdio, http or sse.")
        if not has_command and not has_url:
            raise InputError("It has neither a “command” nor a “url”.")
        if has_command and has_url and not kind:
            raise InputError("It has both a “command” and a URL. Remove one, or add a “type”.")
        if kind and not (has_command if kind == "stdio" else has_url):
            raise InputError(f"Its type is {written}, but it has no “{'url' if has_command else 'command'}”.")
        return kind == "stdio" if kind else has_command

    def _local(self) -> dict[str, Any]:
        program, arguments = self._value("command"), self._left.pop("args", [])
        if not isinstance(arguments, list):
            raise InputError('“args” must be a list, such as ["server.py", "--stdio"]. No shell splits it.')
        if not program.strip():
            raise InputError("“command” is blank.")
        if re.match(r"[\w.-]+ +\S", program):
            self.notes.append("“command” is run as one program, spaces and all. Arguments belong in “args”.")
        listed = (_scalar(f"Entry {at} of “args”", each) for at, each in enumerate(arguments, 1))
        env = tuple((name, self._respell(value)) for name, value in self._pairs("env"))
        if any(not name or "=" in name for name, _ in env):
            raise InputError("A name in “env” is empty or holds “=”.")
        return {
            "command": (program, *map(self._respell, listed)),
            "env": env,
            "cwd": self._value("cwd"),
            "env_file": self._value("envFile"),
        }

    def _remote(self) -> dict[str, Any]:
        key = next(key for key in URL_KEYS if self._left.get(key))
        url = self._value(key).strip()
        if not has_variable(url) and not is_http_url(url):
            raise InputError(f"“{key}” must look like http://localhost:8000/mcp or https://example.com/mcp.")
        given = (*self._pairs("headers"), *self._pairs("http_headers"))
        by_name = {name: _reference(variable) for name, variable in self._pairs("env_http_headers")}
        if variable := self._text("bearer_token_env_var"):
            by_name["Authorization"] = f"Bearer {_reference(variable)}"
        headers = overlay(((name, self._respell(value).strip()) for name, value in given), by_name)
        for name, value in headers:
            check_header(name, value)
        return {"url": url, "headers": headers}

    def _text(self, key: str) -> str:
        value = self._left.pop(key, "")
        if not isinstance(value, str) or isinstance(value, Number):
            raise InputError(f"“{key}” must be a string.")
        return usable_text(f"“{key}”", value)

    def _value(self, key: str) -> str:
        return self._respell(self._text(key))

    def _pairs(self, key: str) -> list[tuple[str, str]]:
        members = self._left.pop(key, None) or {}
        if not isinstance(members, dict):
            raise InputError(f"“{key}” must be an object of names and values.")
        self.notes += [f"Ignored: {key}.{name}, which is null." for name in members if members[name] is None]
        return [
            (usable_text(f"A name in “{key}”", name), _scalar(f"“{key}.{clip(name, 60)}”", value))
            for name, value in members.items()
            if value is not None
        ]


def is_http_url(text: str) -> bool:
    try:
        parts = urlsplit(text)
        usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        return False
    return bool(usable) and not re.search(r"\s", text)


def usable_text(what: str, text: str) -> str:
    try:
        # It also joins the halves of a pair, which JSON5 leaves apart.
        whole = text.encode("utf-16", "surrogatepass").decode("utf-16")
    except UnicodeDecodeError:
        raise InputError(f"{what} holds half of a Unicode character.") from None
    if "\0" in whole:
        raise InputError(f"{what} holds a NUL character.")
    return whole


def _scalar(what: str, value: Any) -> str:
    if isinstance(value, int):
        return str(value).lower()
    if not isinstance(value, str):
        raise InputError(f"{what} must be a string.")
    return usable_text(what, value)


def _reference(variable: str) -> str:
    if not re.fullmatch(r"[A-Za-z_]\w*", variable, re.ASCII):
        raise InputError(
            "“bearer_token_env_var” and “env_http_headers” take an environment variable's name, not a value."
        )
    return f"${{env:{variable}}}"
