"""Rewrites the entries of Zed, OpenCode, Goose and Continue in the shape that the other clients share."""

import re
from typing import Any

from inspector.client.configs.documents import Members
from inspector.errors import InputError
from inspector.protocol.wire.jsontext import as_list, as_object, as_text

# It stands for the root of servers that are listed, each with its name inside, as Continue writes them.
CONTINUE = "continue"

_GOOSE_OWN = ("builtin", "platform", "frontend", "inline_python")
_GOOSE_KEYS = {"cmd": "command", "envs": "env", "uri": "url"}
_GOOSE_ONLY = ("name", "display_name", "description", "bundled", "available_tools", "env_keys", "config")


def is_server(root: str, entry: Any) -> bool:
    """Goose lists its own parts beside the servers."""
    return root != "extensions" or _flat(entry).get("type") not in _GOOSE_OWN


def common_entry(root: str, entry: dict[str, Any]) -> dict[str, Any]:
    """`root` is the key that the entry stands under."""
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
    return re.sub(r"(?<!\$)\{env:(\w+)\}", r"${env:\1}", text)


def by_name(listed: list[Any]) -> Members:
    """Returns a list of entries as an object, with each under its name."""
    names = (as_text(entry.get("name") or entry.get("uses")) for entry in map(as_object, listed))
    return Members((name or f"Server {at + 1}", listed[at]) for at, name in enumerate(names))


def continue_variables(text: str) -> str:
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
