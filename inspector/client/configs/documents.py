"""A config's bytes as plain data: JSON as editors allow it, TOML or YAML."""

import json
import re
import tomllib
from collections import Counter
from collections.abc import Iterable
from typing import Any

from inspector.errors import InputError
from inspector.limits import MIB
from inspector.protocol.wire.jsontext import text_of
from inspector.protocol.wire.pasted import odd_character, unfenced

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
    """JSON5 would read the path C:\\Users as C:Users."""
    for found in _COMMENT_OR_STRING.finditer(text):
        if set(re.findall(r"\\(.)", found[1] or "")) - set("\"'\\/bfnrtu"):
            line = text.count("\n", 0, found.start()) + 1
            raise InputError(f"{name} has a single backslash in a string on line {line}. Write it as \\\\.")
