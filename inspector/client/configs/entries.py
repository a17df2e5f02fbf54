"""Reads a config's text, and one server's entry in it, whichever client wrote it."""

import json
import re
import tomllib
from collections import Counter
from collections.abc import Callable, Iterable
from typing import Any
from urllib.parse import urlsplit

from inspector.client.configs.variables import has_variable
from inspector.errors import InputError
from inspector.limits import MIB
from inspector.protocol.model import Server
from inspector.protocol.revisions import LEGACY, MODERN
from inspector.protocol.summary import clip
from inspector.protocol.wire.headers import check_header, overlay
from inspector.protocol.wire.jsontext import as_list, as_object, as_text, text_of
from inspector.protocol.wire.pasted import odd_character, unfenced

# Parsing a config's text

CONFIG_BYTES = 32 * MIB
# The reader that takes comments needs seconds for more.
COMMENTED_CHARACTERS = MIB // 4

_TOML = re.compile(r"^[^\S\n]*+(\[[^\S\n]*+mcp_servers[\s.\]]|mcp_servers[^\S\n]*+[.=])", re.MULTILINE)
_YAML = re.compile(r"(?<![^\r\n])(extensions|mcpServers):[^\S\r\n]*+[#\r\n]")
# A comment or string that is never closed matches too, or the search would begin again inside it.
_COMMENT = r"//[^\n]*+|/\*.*?(?:\*/|\Z)"
_FRAGMENT = re.compile(rf"""(?:\s|{_COMMENT})*+("[^"\n]*"|'[^'\n]*')\s*:""", re.DOTALL)
_COMMENT_OR_STRING = re.compile(rf"""{_COMMENT}|("(?:[^"\\\n]|\\.)*+"?|'(?:[^'\\\n]|\\.)*+'?)""", re.DOTALL)


class Members(dict[str, Any]):
    """An object that knows which keys it was given more than once."""

    def __init__(self, pairs: Iterable[tuple[str, Any]]) -> None:
        super().__init__(given := list(pairs))
        self.repeated = {key for key, times in Counter(key for key, _ in given).items() if times > 1}


class Number(str):
    """A number in a config. It keeps its spelling, since it ends up as an argument or a header."""

    def __new__(cls, text: str, **_base: int) -> "Number":
        return super().__new__(cls, text)


_HOOKS: dict[str, Any] = {"object_pairs_hook": Members, "parse_int": Number, "parse_float": Number}


def is_toml(name: str, text: str) -> bool:
    return name.lower().endswith(".toml") or _TOML.search(text) is not None


def is_yaml(text: str) -> bool:
    return _YAML.search(text) is not None


def decode(name: str, data: bytes) -> str:
    if len(data) > CONFIG_BYTES:
        raise InputError(f"{name} is larger than the limit of {CONFIG_BYTES // MIB} MiB for a config.")
    try:
        return text_of(data).replace("\r\n", "\n").replace("\r", "\n")
    except UnicodeDecodeError as error:
        raise InputError(
            f"{name} is not {error.encoding.upper()} text at byte {error.start}. Save it as UTF-8."
        ) from None


def parse(name: str, text: str) -> Any:
    """Parses a config as plain data. It may be JSON as editors allow it, TOML or YAML."""
    text = unfenced(text)
    if not text.strip():
        raise InputError(f"{name} is empty.")
    try:
        if is_toml(name, text):
            return tomllib.loads(text, parse_float=Number)
        return _yaml(name, text) if is_yaml(text) else _json(name, text)
    except RecursionError:
        raise InputError(f"{name} is nested too deeply to be a config.") from None
    except ValueError as error:
        language = "TOML" if isinstance(error, tomllib.TOMLDecodeError) else "JSON"
        problem = re.sub(r"^<string>:(\d+) U", r"on line \1, u", str(error))
        cause = odd_character(text) or f"is cut off or is not {language}: {problem}."
        raise InputError(f"{name} {cause}") from None


def _yaml(name: str, text: str) -> Any:
    import yaml  # Only a config in YAML needs it.

    if len(text) > COMMENTED_CHARACTERS:
        raise InputError(f"{name} is larger than the limit of {COMMENTED_CHARACTERS // 1024} KiB for YAML.")
    if cause := odd_character("\n".join(re.findall(r"(?m)^[^\S\n]*", text))):
        raise InputError(f"{name} {cause}")
    try:
        # This loader leaves every scalar as text, so `1.10` and `no` stay what they were.
        return yaml.load(text, yaml.BaseLoader)
    except yaml.YAMLError as error:
        place = getattr(error, "problem_mark", None)
        problem = f"{getattr(error, 'problem', '')} on line {place.line + 1}" if place else str(error)
        cause = odd_character(text) or f"is cut off or is not YAML: {problem}."
        raise InputError(f"{name} {cause}") from None


def _json(name: str, text: str) -> Any:
    """Parses JSON, which may have comments and trailing commas, or be a fragment without its outer braces."""
    if _FRAGMENT.match(text):
        # A piece that was copied from a config often brings the braces that closed it.
        code = _COMMENT_OR_STRING.sub(lambda found: " " * len(found[0]), text)
        for _ in range(code.count("}") - code.count("{")):
            code = code.rstrip(", \t\n").removesuffix("}")
            text = text[: len(code)]
        text = f"{{{text}\n}}"
    try:
        return json.loads(text, **_HOOKS)
    except ValueError as error:
        if len(text) > COMMENTED_CHARACTERS:
            limit = f"{COMMENTED_CHARACTERS // 1024} KiB"
            raise ValueError(f"{error}. Comments and trailing commas are read only up to {limit}") from None
    _refuse_lone_backslashes(name, text)
    import json5  # Only a config that is not plain JSON needs it.

    return json5.loads(text, **_HOOKS)


def _refuse_lone_backslashes(name: str, text: str) -> None:
    """Refuses a backslash that escapes nothing, as JSON5 would drop it from a Windows path."""
    for found in _COMMENT_OR_STRING.finditer(text):
        if set(re.findall(r"\\(.)", found[1] or "")) - set("\"'\\/bfnrtu"):
            line = text.count("\n", 0, found.start()) + 1
            raise InputError(f"{name} has a single backslash in a string on line {line}. Write it as \\\\.")


# The entries of Zed, OpenCode, Goose and Continue

# A made-up root key for servers that come as a list, each with its name inside, as Continue writes them.
CONTINUE = "continue"

_GOOSE_OWN = ("builtin", "platform", "frontend", "inline_python")
_GOOSE_KEYS = {"cmd": "command", "envs": "env", "uri": "url"}
_GOOSE_ONLY = ("name", "display_name", "description", "bundled", "available_tools", "env_keys", "config")


def is_server(root: str, entry: Any) -> bool:
    """Says whether an entry is a server. Goose lists its own built-in parts beside the servers."""
    return root != "extensions" or _flat(entry).get("type") not in _GOOSE_OWN


def common_entry(root: str, entry: dict[str, Any]) -> dict[str, Any]:
    """Rewrites an entry in the shape that most clients share. `root` is the key that it stands under."""
    if root == "extensions":
        return _from_goose(_flat(entry))
    if root == CONTINUE:
        return _from_continue(entry)
    entry = dict(entry)
    if root == "context_servers":
        entry.pop("source", None)
    if root == "mcp" and "environment" in entry:
        entry["env"] = entry.pop("environment")
    match entry.get("command"):
        case {"path": program, **rest}:
            entry.update({str(key): value for key, value in rest.items()}, command=program)
        case [program, *arguments] if "args" not in entry:
            entry |= {"command": program, "args": arguments}
    return entry


def opencode_variables(text: str) -> str:
    """Rewrites OpenCode's `{env:NAME}` as `${env:NAME}`."""
    return re.sub(r"(?<!\$)\{env:(\w+)\}", r"${env:\1}", text)


def by_name(listed: list[Any]) -> Members:
    """Returns a list of entries as an object, with each under its name."""
    names = (as_text(entry.get("name") or entry.get("uses")) for entry in map(as_object, listed))
    return Members((name or f"Server {at + 1}", listed[at]) for at, name in enumerate(names))


def continue_variables(text: str) -> str:
    """Rewrites Continue's `${{ secrets.NAME }}` and `${{ inputs.NAME }}` as our variables."""
    text = re.sub(r"\$\{\{\s*secrets\.(\w+)\s*\}\}", r"${env:\1}", text)
    return re.sub(r"\$\{\{\s*((?:inputs|secrets)\.)([\w./-]+)\s*\}\}", r"${input:\2}", text)


def _from_continue(entry: dict[str, Any]) -> dict[str, Any]:
    if "uses" in entry:
        raise InputError(
            "With “uses” it refers to a block that is kept elsewhere. Import that block's own file."
        )
    common = {key: value for key, value in entry.items() if key not in ("name", "apiKey", "requestOptions")}
    options = dict(as_object(entry.get("requestOptions")))
    bearer = {"Authorization": f"Bearer {entry['apiKey']}"} if entry.get("apiKey") else {}
    if headers := bearer | as_object(options.pop("headers", None)):
        common["headers"] = headers | as_object(common.get("headers"))
    return common | {f"requestOptions.{key}": value for key, value in options.items()}


def _flat(entry: Any) -> dict[str, Any]:
    return as_object(entry) | as_object(as_object(entry).get("config"))


def _from_goose(entry: dict[str, Any]) -> dict[str, Any]:
    kept = {
        key: value for key, value in entry.items() if key not in _GOOSE_ONLY and value not in ("", "null")
    }
    common = {_GOOSE_KEYS.get(key, key): value for key, value in kept.items()}
    # Goose keeps these values in its keyring; here they come from the environment.
    if names := [as_text(name) for name in as_list(entry.get("env_keys"))]:
        common["env"] = {name: f"${{env:{name}}}" for name in names} | as_object(common.get("env"))
    return common | {"enabled": as_text(entry.get("enabled")).lower() != "false"}


# Making a server of an entry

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
        listed = (_scalar(f"Entry {at} of “args”", argument) for at, argument in enumerate(arguments, 1))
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
        """Takes a string member out of those that are left to read."""
        value = self._left.pop(key, "")
        if not isinstance(value, str) or isinstance(value, Number):
            raise InputError(f"“{key}” must be a string.")
        return usable_text(f"“{key}”", value)

    def _value(self, key: str) -> str:
        return self._respell(self._text(key))

    def _pairs(self, key: str) -> list[tuple[str, str]]:
        """Takes an object of names and values out of the members that are left to read."""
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
    """Returns text that is fit for a command or a header, or raises an error that calls it `what`."""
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
    """Returns the `${env:NAME}` that stands for an environment variable."""
    if not re.fullmatch(r"[A-Za-z_]\w*", variable, re.ASCII):
        raise InputError(
            "“bearer_token_env_var” and “env_http_headers” take an environment variable's name, not a value."
        )
    return f"${{env:{variable}}}"
