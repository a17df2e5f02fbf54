"""Writes a new `mrtr.toml`, and edits one while keeping its comments. No secret is ever written to it."""

import os
import re
import shlex
import shutil
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import fields
from pathlib import Path
from typing import Any

from inspector.app.project import (
    FILE_NAME,
    Project,
    is_plain_json,
    parse_project,
    project_text,
    relative_path,
)
from inspector.app.servers import ServerOptions, is_key_file
from inspector.client.configs.variables import WORKSPACE, literal, variables_in
from inspector.errors import InputError
from inspector.files.disk import write_file
from inspector.limits import Limits
from inspector.protocol.model import Server
from inspector.protocol.wire.jsontext import Json, JsonObject
from inspector.secrets.credentials import address_of, hidden_settings, start_of
from inspector.secrets.judging import looks_secret
from inspector.secrets.marks import PLAIN_MARK, has_mark
from inspector.secrets.names import SCHEME, without_named

_HEAD = "# The settings of MRTR Inspector. Commit this file. Its keys are the names of mrtr's flags.\n"
_COMMENTS = {
    "copy": "The server runs in a scratch copy of its folder, so your data there stays as it is.",
    "header": "A secret comes from an environment variable.",
    "env": "A secret comes from an environment variable.",
}
_TAIL = """
# `mrtr check` replays the traces in this folder, and then checks every tool.
traces = "traces"

# skip-tool = ["send_invoice"]
# ignore-change = ["*.log"]

# [tools.refund]
# args = { order_id = "A-1" }
# set = { reason = "damaged" }

# [[accept]]
# id = "7c1e90"
# reason = "The audit log is meant to record every round."
"""


def create_project(folder: Path, server: Server, limits: Limits | None = None) -> Project:
    """Writes a new project file for a server, with a `${VARIABLE}` in place of each secret."""
    import tomlkit  # Only writing needs it.

    file = folder.absolute() / FILE_NAME
    refuse_to_overwrite(file)
    lines = [_HEAD]
    for key, value in _PortableSettings(server, file.parent).keys(limits or Limits()).items():
        lines += [f"# {_COMMENTS[key]}"] if key in _COMMENTS else []
        lines.append(tomlkit.dumps({key: _toml_value(value)}).rstrip())
    project = parse_project(file, text := "\n".join((*lines, _TAIL)))
    write_file(str(file), text.encode())
    file.chmod(file.stat().st_mode & ~(stat.S_IWGRP | stat.S_IWOTH))
    return project


def refuse_to_overwrite(file: Path) -> None:
    if os.path.lexists(file):
        raise InputError(f"{file} exists already, and was left as it is. Edit it, or delete it first.")


def needed_variables(project: Project) -> list[str]:
    """Names the environment variables that the project's server needs."""
    written = repr([getattr(project.server, member.name) for member in fields(ServerOptions)])
    return list(
        dict.fromkeys(found.environment_name for found in variables_in(written) if found.default is None)
    )


class _PortableSettings:
    """Turns a server's settings into a project file's keys, which hold no secret and work in any clone."""

    def __init__(self, server: Server, folder: Path) -> None:
        self._server, self._folder = server, folder
        self._workspace = dict(server.supplied).get(WORKSPACE, str(folder))
        self._cwd = folder / self._without_workspace(server.cwd)
        # The variables that were made up so far, with what each stands for.
        self._variables: dict[str, object] = {}

    def keys(self, limits: Limits) -> dict[str, Any]:
        server, oauth = self._server, self._server.oauth
        keys = {
            "command": server.command and self._command(address_of(server)),
            "target": not server.command and (self._text(address_of(server), "url") or server.name),
            "start": server.start and self._command(start_of(server)),
            "cwd": server.program and self._cwd != self._folder and relative_path(self._cwd, self._folder),
            "copy": server.copy,
            "env": {name: self._setting(name, value) for name, value in server.env},
            "env-file": self._path(server.env_file),
            "header": {name: self._setting(name, value) for name, value in server.headers},
            "not-secret": list(server.not_secret),
            "ca-file": self._path(server.ca_file),
            "changes": server.changes,
            "ignore-change": list(server.ignored_changes),
            "effects": self._text(server.effects, "effects"),
            "effects-command": self._marks_as_variables(without_named(server.effects_command), "probe"),
            "spans": server.spans,
            "state-key": self._secret("MRTR_STATE_KEY", server.state_key),
            "as": server.profile and server.profile.name,
            "protocol": server.protocol != "auto" and server.protocol,
            "timeout": limits.silence_seconds != Limits.silence_seconds and limits.silence_seconds,
            "max-time": limits.request_seconds != Limits.request_seconds and limits.request_seconds,
            "client-id": oauth.client_id,
            "client-secret": self._secret("MRTR_CLIENT_SECRET", oauth.client_secret),
            "private-key": self._path(oauth.private_key)
            if is_key_file(oauth.private_key)
            else self._secret("MRTR_PRIVATE_KEY", oauth.private_key),
            "client-metadata-url": oauth.client_metadata_url,
            "client-credentials": oauth.client_credentials,
            "issuer": oauth.issuer,
            "scope": oauth.scopes.split(),
        }
        declared = {} if server.capabilities is None else {"capabilities": server.capabilities}
        return {key: value for key, value in keys.items() if value} | declared

    def _command(self, masked: str) -> str | list[str]:
        """Returns a masked command with portable paths: as a line if it needs no quoting, else as words."""
        program, *arguments = shlex.split(masked)
        if (on_path := shutil.which(Path(program).name)) and Path(on_path) == Path(program):
            program = Path(program).name
        elif (shorter := self._shortened(program)) != program:
            program = shorter if "/" in shorter else f"./{shorter}"
        portable = [self._text(without_named(word), at) for at, word in enumerate((program, *arguments))]
        is_plain = all(re.fullmatch(r"[\w@%+=:,./${}-]+", word) for word in portable)
        return " ".join(portable) if is_plain else portable

    def _setting(self, name: str, value: str) -> str:
        """Returns a header's or a variable's value. It is a secret unless it is known not to be."""
        server = self._server
        if name in server.not_secret or name not in hidden_settings(server) or not value:
            return self._text(value, name)
        scheme = found[0] if (found := SCHEME.match(value)) else ""
        return scheme + self._secret(name, value.removeprefix(scheme))

    def _secret(self, label: str, value: str) -> str:
        """Returns a `${VARIABLE}` to stand for a secret, unless the value is one already."""
        is_variable = re.fullmatch(r"\$\{[\w:.-]+\}", value) and ":-" not in value
        return value if is_variable or not value else self._variable(label, value)

    def _text(self, masked: str, place: object) -> str:
        text = self._shortened(masked)
        return self._marks_as_variables(text if self._server.from_config else literal(text), place)

    def _marks_as_variables(self, masked: str, place: object) -> str:
        return PLAIN_MARK.sub(lambda found: self._variable(found[1], (place, found.start())), masked)

    def _variable(self, label: str, meaning: object) -> str:
        """Makes up a `${VARIABLE}` from a label. The same label gets a number if its `meaning` differs."""
        base = re.sub(r"^(?=\d)|\W", "_", label.upper(), flags=re.ASCII)
        names = (base, *(f"{base}_{number}" for number in range(2, len(self._variables) + 2)))
        name = next(name for name in names if self._variables.setdefault(name, meaning) == meaning)
        return f"${{{name}}}"

    def _shortened(self, text: str) -> str:
        """Makes an absolute path inside the project start from the server's folder, also after `=`."""
        text = self._without_workspace(text)
        before, path = re.fullmatch(r"(-[\w-]+=|)(.*)", text, re.DOTALL).groups()  # type: ignore[union-attr]
        is_inside = Path(path).is_absolute() and Path(path).is_relative_to(self._folder)
        return before + relative_path(Path(path), self._cwd) if is_inside else text

    def _path(self, path: str) -> str:
        return path and relative_path(self._folder / self._without_workspace(path), self._folder)

    def _without_workspace(self, text: str) -> str:
        return text.replace(f"${{{WORKSPACE}}}", self._workspace) if self._server.from_config else text


def accept_finding(project: Project, finding_id: str, reason: str) -> Project:
    """Writes that a finding is accepted, or changes its reason. Returns the edited project."""
    import tomlkit

    if not reason.strip():
        raise InputError("Say why the finding is accepted. The reason is shown wherever it is listed.")
    with _editing(project) as document:
        entries = document.setdefault("accept", tomlkit.aot())
        if entry := next((entry for entry in entries if entry["id"] == finding_id), None):
            entry["reason"] = reason.strip()
        else:
            entries.append({"id": finding_id, "reason": reason.strip()})
    return project.read_again()


def withdraw_acceptance(project: Project, finding_id: str) -> Project:
    """Removes a finding from the accepted ones. Returns the edited project."""
    with _editing(project) as document:
        entries = document.get("accept", [])
        for at in reversed([at for at, entry in enumerate(entries) if entry["id"] == finding_id]):
            del entries[at]
    return project.read_again()


def set_arguments(project: Project, tool: str, arguments: JsonObject) -> Project:
    """Writes a tool's arguments in place of those that it had. Returns the edited project.

    They are written as they are given, so `${NAME}` is a variable. One that looks secret must be a variable.
    """
    import tomlkit

    if not is_plain_json(arguments):
        raise InputError(f"{FILE_NAME} cannot hold null. Leave that argument out.")
    if name := next(_secrets_among(arguments), None):
        raise InputError(
            f"“{name}” looks like a secret, and {FILE_NAME} is meant to be committed. "
            "Give ${NAME} in its place, and set that environment variable."
        )
    with _editing(project) as document:
        tools = document.setdefault("tools", tomlkit.table(is_super_table=True))
        tools.setdefault(tool, {})["args"] = _toml_value(arguments)
    return project.read_again()


def _secrets_among(value: Json, name: str = "") -> Iterator[str]:
    """Yields the name of each value that looks secret and is not a variable."""
    if isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else ((name, item) for item in value):
            yield from _secrets_among(item, name if looks_secret(name) else key)
    elif not isinstance(value, bool) and not variables_in(text := str(value)):
        yield from [name] if looks_secret(name) or has_mark(without_named(text)) else []


@contextmanager
def _editing(project: Project) -> Iterator[Any]:
    """Yields the file as it is now, with its comments. It is written back only if it is still valid."""
    import tomlkit

    if not project.file:
        raise InputError(f"There is no {FILE_NAME} here. Make one with: mrtr init")
    parse_project(project.file, before := project_text(project.file))
    yield (document := tomlkit.parse(before.replace("\r\n", "\n")))
    after = tomlkit.dumps(document)
    parse_project(project.file, after)
    write_file(str(project.file), (after.replace("\n", "\r\n") if "\r\n" in before else after).encode())


def _toml_value(value: Any) -> Any:
    """Converts a value for tomlkit.

    A table is kept on one line, so that the keys below it stay outside it.
    """
    import tomlkit

    if isinstance(value, dict):
        table = tomlkit.inline_table()
        table.update({name: _toml_value(item) for name, item in value.items()})
        return table
    if isinstance(value, list):
        array = tomlkit.array()
        array.extend(map(_toml_value, value))
        return array
    return value
