"""Finds the servers in a config. It runs nothing, reads no other file and expands nothing."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from inspector.client.configs.entries import (
    CONFIG_BYTES,
    CONTINUE,
    URL_KEYS,
    EntryReader,
    by_name,
    common_entry,
    continue_variables,
    decode,
    is_server,
    is_toml,
    is_yaml,
    opencode_variables,
    parse,
    usable_text,
)
from inspector.client.configs.variables import literal, variables_of
from inspector.errors import InputError
from inspector.protocol.model import TRACE_FORMAT, Input, Server
from inspector.protocol.summary import clip
from inspector.protocol.wire import jsontext
from inspector.protocol.wire.jsontext import as_object, as_text

_ROOTS = ("mcpServers", "servers", "mcp_servers", "context_servers")
_ROOT_IN_TEXT = re.compile(r"""["'\s{](mcpServers|servers|context_servers|mcp)["']?\s*:\s*\{""")
_ENTRY_IN_TEXT = re.compile(r"""\b(command|url|httpUrl|serverUrl)["']?\s*:""")
_BROKEN_ENTRY = re.compile(r"""[{,]\s*["'“”](command|mcpServers)["'“”]\s*:""")
_MESSAGE_IN_TEXT = re.compile(r'"jsonrpc\\?"\s*:')
_GEMINI_KEYS = {"httpUrl", "trust", "includeTools", "excludeTools"}
_BARE = re.compile(r"\$([A-Za-z_]\w*)", re.ASCII)
_BARE_ALONE = re.compile(r"((?i:bearer|basic|token) )?\$[A-Z_][A-Z0-9_]*")


@dataclass(frozen=True)
class Found:
    """A server, or why its entry cannot be used."""

    file: str
    name: str
    server: Server | None = None
    error: str = ""
    notes: tuple[str, ...] = ()
    switched_off: bool = False


def is_config(name: str, data: bytes) -> bool:
    """Says whether a file is meant as a config. A broken one counts, so that its errors speak of configs."""
    text = jsontext.text_of(data[:CONFIG_BYTES], "replace")
    if f'"{TRACE_FORMAT}"' in text[:1000]:
        return False
    if not name.lower().endswith(".toml") and _MESSAGE_IN_TEXT.search(text):
        # Recorded messages may quote a config, and a config's history may quote a message.
        return any(_groups(as_object(jsontext.parse(text))))
    if is_toml(name, text) or is_yaml(text):
        return True
    has_root = _ROOT_IN_TEXT.search(text) is not None
    if has_root or _ENTRY_IN_TEXT.search(text):
        with suppress(InputError):
            return any(_groups(as_object(parse(name, text))))
    return has_root or _BROKEN_ENTRY.search(text[:4096]) is not None


def read_config(name: str, data: bytes) -> list[Found]:
    """Returns each server of a config, or why its entry cannot be used. `name` is what errors call the file.

    Raises `InputError` only when the file as a whole is of no use.
    """
    document = as_object(parse(name, decode(name, data)))
    groups = list(_groups(document))
    # Gemini CLI's file has this name. So has VS Code's, with another root.
    gemini = "mcpServers" in document and re.search(r"(^|[/\\])settings\.json$", name) is not None
    entries = (
        as_object(entry) for root, _, group in groups if root in _ROOTS[:3] for entry in group.values()
    )
    gemini |= any(_GEMINI_KEYS & entry.keys() for entry in entries)
    inputs = _inputs(document.get("inputs") or as_object(document.get("mcp")).get("inputs"))
    found = []
    for root, project, group in groups:
        for key, entry in group.items():
            if not is_server(root, entry):
                continue
            one = _read_entry(Found(name, key), entry, "gemini" if gemini else root, project, inputs)
            if key in getattr(group, "repeated", ()):
                one = replace(one, notes=(*one.notes, "The config has this name twice. The last one counts."))
            found.append(one)
    if not found:
        raise InputError(f"{name} lists no servers under “mcpServers”, “servers” or [mcp_servers.NAME].")
    return found


def _groups(document: dict[str, Any]) -> Iterator[tuple[str, str, dict[str, Any]]]:
    """Yields each object of servers, with its key and the folder of the project that it belongs to."""
    projects = [(path, as_object(project)) for path, project in as_object(document.get("projects")).items()]
    rooted = [
        (root, path, holder[root])
        for path, holder in (("", document), ("", as_object(document.get("mcp"))), *projects)
        for root in _ROOTS
        if isinstance(holder.get(root), dict)
    ]
    if isinstance(listed := document.get("mcpServers"), list):
        rooted.append((CONTINUE, "", by_name(listed)))
    for root in ("mcp", "extensions"):
        entries = as_object(document.get(root))
        if not rooted and any(
            "type" in as_object(entry) or "config" in as_object(entry) for entry in entries.values()
        ):
            rooted.append((root, "", entries))
    if rooted:
        yield from rooted
    elif all(isinstance(value, dict) for value in document.values()) and any(
        map(_is_entry, document.values())
    ):
        yield "mcpServers", "", document


def _is_entry(members: dict[str, Any]) -> bool:
    return any(key in members for key in ("command", *URL_KEYS))


def _read_entry(found: Found, entry: Any, dialect: str, project: str, inputs: list[Input]) -> Found:
    """Makes a server of one entry. `dialect` says how the entry's client writes variables."""
    kept: list[str] = []

    def respell(text: str) -> str:
        if dialect == "mcp_servers":
            return literal(text)
        if dialect == CONTINUE:
            return continue_variables(text)
        if dialect == "mcp":
            return opencode_variables(text)
        # Pasted text may not show that it is Gemini's. Elsewhere `$` is common in passwords and scripts.
        if dialect == "gemini" or (dialect == "mcpServers" and _BARE_ALONE.fullmatch(text)):
            return _BARE.sub(r"${\1}", text)
        kept.extend(_BARE.findall(text))
        return text

    try:
        if not isinstance(entry, dict):
            raise InputError("Its entry must be an object with a “command” or a “url”.")
        if not (name := " ".join(usable_text("Its name", found.name).split())) or "://" in name:
            raise InputError("Its name must be neither blank nor a URL.")
        reader = EntryReader(common_entry(dialect, entry), respell)
        switched_off, server = reader.switched_off(), reader.server(name)
        if project and server.command and not server.cwd:
            server = replace(server, cwd=literal(usable_text("Its project's path", project)))
    except InputError as error:
        return replace(found, error=str(error))
    used = {variable.name for variable in variables_of(server)}
    notes = reader.notes
    if kept:
        notes.append("A “$” with no braces stays as it is. If you mean a variable, write ${NAME}.")
    if project:
        notes.append(f"From the project {clip(project, 200)}.")
    if switched_off:
        notes.append("The config has it switched off.")
    server = replace(server, inputs=tuple(pair for pair in inputs if pair[0] in used))
    return Found(found.file, name, server, notes=tuple(notes), switched_off=switched_off)


def _inputs(declared: Any) -> list[Input]:
    """Reads VS Code's `inputs`, which declare the values that a person is asked for."""
    return [
        (
            f"input:{as_text(item.get('id'))}",
            as_text(item.get("description")),
            str(item["default"]) if isinstance(item.get("default"), str) else None,
            item.get("password") is True,
        )
        for item in map(as_object, declared if isinstance(declared, list) else ())
    ]
