"""Finds and reads `mrtr.toml`, the file in which a project keeps its server and its check.

Reading it runs nothing. `project_settings` and `plan_for`, in `checking.py`, turn a project into a check.
"""

import math
import os
import stat
import sys
import tomllib
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field, replace
from difflib import get_close_matches
from pathlib import Path
from typing import Any, NamedTuple

from inspector.answers.source import ACTIONS, Action, FieldText, Given
from inspector.app.servers import ServerOptions, is_key_file
from inspector.client import command_line
from inspector.client.configs.variables import Variable, fill, literal, variables_in
from inspector.errors import InputError
from inspector.files.disk import read_file
from inspector.files.traces.files import SUFFIX
from inspector.protocol.model import Headers
from inspector.protocol.revisions import REVISIONS
from inspector.protocol.wire.headers import check_header, overlay
from inspector.protocol.wire.jsontext import Json, JsonObject, is_number, text_of

FILE_NAME = "mrtr.toml"
# It names the file to use wherever the command runs, or is `none`.
FILE_VARIABLE = "MRTR_PROJECT"


class Kind(NamedTuple):
    """A type of value: how an error describes it, which values fit, and what they become."""

    description: str
    fits: Callable[[Any], object]
    convert: Callable[[Any], Any] = lambda value: value


def _is_text(value: object) -> bool:
    return isinstance(value, str) and bool(value) and "\0" not in value


def _is_texts(value: object) -> bool:
    return _is_text(value) or (isinstance(value, list) and all(map(_is_text, value)))


def is_plain_json(value: object) -> bool:
    """Says whether both JSON and TOML can hold a value. That leaves out null, dates and infinities."""
    if isinstance(value, dict | list):
        return all(map(is_plain_json, value.values() if isinstance(value, dict) else value))
    return isinstance(value, str | int) or (isinstance(value, float) and math.isfinite(value))


def _is_table_of(fits: Callable[[Any], object]) -> Callable[[Any], bool]:
    return lambda value: isinstance(value, dict) and all(map(fits, value.values()))


def _header_pairs(table: dict[str, str]) -> Headers:
    for name, value in table.items():
        check_header(name, value)
    return tuple(table.items())


_TEXT = Kind("text", _is_text)
_SWITCH = Kind("true or false", lambda value: isinstance(value, bool))
_INTEGER = Kind("a whole number", lambda value: type(value) is int)
_COUNT = Kind("a whole number above 0", lambda value: type(value) is int and value > 0)
_SECONDS = Kind("seconds, above 0", lambda value: is_number(value) and 0 < value < math.inf)
_TEXTS = Kind("a list of texts", _is_texts, lambda value: (value,) if _is_text(value) else tuple(value))
_COMMAND = Kind(
    "a command line, or a list of its words",
    lambda value: (
        (_is_text(value) and value.strip())
        or (isinstance(value, list) and value and all(word == "" or _is_text(word) for word in value))
    ),
    lambda value: tuple(command_line.split(value) if isinstance(value, str) else value),
)
_STRINGS = Kind("a table of texts", _is_table_of(lambda value: value == "" or _is_text(value)))
_HEADERS = _STRINGS._replace(convert=_header_pairs)
_REVISION = Kind("`auto` or a revision", lambda value: value in ("auto", *REVISIONS))
_OBJECT = Kind("a table of JSON values", _is_table_of(is_plain_json))
_LISTS = Kind(
    "a table of lists", _is_table_of(lambda value: isinstance(value, list) and is_plain_json(value))
)
_ANSWERS = Kind(
    "a table of answers: `accept`, `decline`, `cancel` or a whole response",
    _is_table_of(lambda value: value in ACTIONS or _OBJECT.fits(value)),
)

# Each key, with the member that it fills and its type. These fill `ServerOptions`, and `RUN_KEYS` fill
# `Project`.
SERVER_KEYS = {
    "command": ("command", _COMMAND),
    "target": ("target", _TEXT),
    "start": ("start", _COMMAND),
    "cwd": ("cwd", _TEXT),
    "env": ("env", _STRINGS),
    "env-file": ("env_file", _TEXT),
    "header": ("headers", _HEADERS),
    "not-secret": ("not_secret", _TEXTS),
    "ca-file": ("ca_file", _TEXT),
    "copy": ("copy", _SWITCH),
    "changes": ("changes", _SWITCH),
    "ignore-change": ("ignored_changes", _TEXTS),
    "effects": ("effects", _TEXT),
    "effects-command": ("effects_command", _TEXT),
    "spans": ("spans", _SWITCH),
    "state-key": ("state_key", _TEXT),
    "as": ("as_client", _TEXT),
    "protocol": ("protocol", _REVISION),
    "capabilities": ("capabilities", _OBJECT),
    "timeout": ("timeout", _SECONDS),
    "max-time": ("max_time", _SECONDS),
    "client-id": ("client_id", _TEXT),
    "client-secret": ("client_secret", _TEXT),
    "private-key": ("private_key", _TEXT),
    "client-metadata-url": ("client_metadata_url", _TEXT),
    "client-credentials": ("client_credentials", _SWITCH),
    "issuer": ("issuer", _TEXT),
    "scope": ("scopes", _TEXTS),
}
RUN_KEYS = {
    "traces": ("traces", _TEXT),
    "setup": ("setup", _TEXT),
    "ignore": ("ignored", _TEXTS),
    "max-rounds": ("max_rounds", _COUNT),
    "budget": ("budget", _COUNT),
    "seed": ("seed", _INTEGER),
    "workers": ("workers", _COUNT),
    "strict": ("strict", _SWITCH),
    "skip-tool": ("skipped_tools", _TEXTS),
    "try": ("tries", _TEXTS),
    "skip-try": ("skipped_tries", _TEXTS),
    "state-lifetime": ("lifetime", _SECONDS),
    "second": ("second", _TEXT),
    "as-header": ("identity_headers", _HEADERS),
    "as-server": ("identity_server", _TEXT),
    "clients": ("client_names", _TEXTS),
}
# These stand at the top for every tool, or under `[tools.NAME]` for one.
ANSWER_KEYS = {"set": ("fields", _OBJECT), "then": ("then", _LISTS), "answer": ("answers", _ANSWERS)}
TOOL_KEYS = {"args": ("arguments", _OBJECT), **ANSWER_KEYS}
ACCEPT_KEYS = {"id": ("id", _TEXT), "reason": ("reason", _TEXT)}
_SECTIONS = {
    "tools": (
        "tools",
        Kind("a table for each tool, as in [tools.NAME]", _is_table_of(_is_table_of(lambda _: True))),
    ),
    "accept": (
        "accept",
        Kind(
            "a table for each finding, under [[accept]]",
            lambda value: isinstance(value, list) and all(isinstance(entry, dict) for entry in value),
        ),
    ),
}


@dataclass(frozen=True)
class ToolValues:
    """The arguments and answers for one tool, or the answers for all. Variables are as they were written."""

    arguments: JsonObject = field(default_factory=dict)
    fields: JsonObject = field(default_factory=dict)
    then: JsonObject = field(default_factory=dict)
    answers: JsonObject = field(default_factory=dict)

    @property
    def variables(self) -> list[str]:
        return [variable.name for variable in variables_in(repr(self))]


@dataclass(frozen=True)
class Project:
    """What a project file says. `Project()` stands for no file, and changes nothing."""

    file: Path | None = None
    server: ServerOptions = field(default_factory=ServerOptions)
    # False once the user has named another server than the file's.
    is_own_server: bool = True
    # The folder of traces, as it was written.
    traces: str = "traces"
    setup: str = ""
    # The JSON pointers that a replay leaves out.
    ignored: tuple[str, ...] = ()
    max_rounds: int | None = None
    budget: int | None = None
    seed: int | None = None
    workers: int | None = None
    strict: bool = False
    skipped_tools: tuple[str, ...] = ()
    tries: tuple[str, ...] = ()
    skipped_tries: tuple[str, ...] = ()
    lifetime: float | None = None
    second: str | None = None
    identity_headers: Headers = ()
    identity_server: str | None = None
    client_names: tuple[str, ...] = ()
    every_tool: ToolValues = field(default_factory=ToolValues)
    tools: Mapping[str, ToolValues] = field(default_factory=dict)
    # The reason for each accepted finding, by its id.
    accepted: Mapping[str, str] = field(default_factory=dict)

    @property
    def folder(self) -> Path:
        return self.file.parent if self.file else Path.cwd()

    @property
    def name(self) -> str:
        """Names the file by its path from the current folder."""
        return relative_path(self.file, Path.cwd()) if self.file else FILE_NAME

    @property
    def traces_folder(self) -> Path:
        return self.folder / self.traces

    def read_again(self) -> "Project":
        return read_project(self.file) if self.file else self

    def trace_files(self) -> list[str]:
        """Gives the project's traces, by their paths from the current folder."""
        if self.traces != Project.traces and not self.traces_folder.is_dir():
            raise InputError(f"{self.name}: The folder of traces, {self.traces_folder}, does not exist.")
        found = sorted(self.traces_folder.rglob(f"*{SUFFIX}")) if self.file else []
        return [relative_path(path, Path.cwd()) for path in found if not path.is_dir()]

    def traces_to_replay(self) -> list[str]:
        """Gives the project's traces, for a replay that names none. It is an error if there are none."""
        if not self.file:
            raise InputError(
                f"Name a trace to replay. With a {FILE_NAME}, the project's traces are replayed."
            )
        if not (traces := self.trace_files()):
            raise InputError(f"The project has no trace: {self.traces_folder} holds no *{SUFFIX} file.")
        return traces

    def with_flags(self, flags: Mapping[str, Any]) -> "Project":
        """Lays the members of `ServerOptions` that the user gave over the file's.

        Another server than the file's gets none of its server's settings, commands or variables.
        """
        named = ServerOptions(**flags)
        if not self.file:
            return replace(self, server=named)
        if (named.target is not None or named.command is not None) and not self._is_own(named):
            return Project(
                self.file,
                replace(named, ignored_changes=named.ignored_changes or self.server.ignored_changes),
                is_own_server=False,
                tools={name: values for name, values in self.tools.items() if not values.variables},
                every_tool=ToolValues() if self.every_tool.variables else self.every_tool,
                **{name: getattr(self, name) for name in _FOR_ANY_SERVER},
            )
        # The shell has filled in a flag's variables already.
        plain = literal if self.server.from_config else str
        merged: dict[str, Any] = {
            name: value for name, value in flags.items() if name not in ("target", "command")
        } | {
            "headers": overlay(self.server.headers, {name: plain(text) for name, text in named.headers}),
            "env": {**self.server.env, **{name: plain(text) for name, text in named.env.items()}},
        }
        if named.effects or named.effects_command:
            merged |= {"effects": named.effects, "effects_command": named.effects_command}
        return replace(self, server=replace(self.server, **merged))

    def _is_own(self, named: ServerOptions) -> bool:
        """Says whether the user's flags name the same server as the file does."""
        if named.command:
            is_same_folder = Path(named.cwd or "").resolve() == Path(self.server.cwd or "").resolve()
            return named.command == self.server.command and is_same_folder and not named.target
        return named.target == self.server.target

    def arguments(self, tool: str) -> JsonObject:
        """Gives the file's arguments for that tool, with their variables filled in."""
        return dict(self.filled(self.tools.get(tool, ToolValues()).arguments))

    def given(self, tool: str | None = None) -> Given:
        """Gives the file's answers for every tool, with those for that tool on top."""
        shared, own = self.every_tool, self.tools.get(tool or "", ToolValues())
        answers, values = shared.answers | own.answers, shared.fields | own.fields
        return Given(
            {key: Action(said) if said in ACTIONS else self.filled(said) for key, said in answers.items()},
            {name: self._field_value(value) for name, value in values.items()},
            {name: list(map(self._field_value, later)) for name, later in (shared.then | own.then).items()},
        )

    def secret_fields(self, tool: str, redacted: Collection[str]) -> Given:
        """Gives the values for those of a tool's fields and arguments that a recording has redacted."""
        own = self.tools.get(tool, ToolValues())
        values = own.arguments | self.every_tool.fields | own.fields
        return Given(
            fields={name: self._field_value(value) for name, value in values.items() if name in redacted}
        )

    def _field_value(self, value: Json) -> Json:
        """Returns the file's value for a form field, with its `${VARIABLES}` taken from the environment.

        A variable is always text, so such a value is a `FieldText`, which the field's schema converts later.
        """
        return (
            FieldText(self.filled(value))
            if isinstance(value, str) and variables_in(value)
            else self.filled(value)
        )

    def filled(self, value: Json) -> Json:
        """Gives the value with its `${VARIABLES}` taken from the environment."""
        if isinstance(value, dict):
            return {name: self.filled(item) for name, item in value.items()}
        if isinstance(value, list):
            return list(map(self.filled, value))
        return fill(value, self._value_of) if isinstance(value, str) else value

    def _value_of(self, variable: Variable) -> str:
        if (value := os.environ.get(variable.name) or variable.default) is None:
            raise InputError(f"{self.name} needs the environment variable {variable.name}, which is not set.")
        return value


_FOR_ANY_SERVER = (
    *("traces", "ignored", "max_rounds", "budget", "seed", "workers", "strict", "lifetime"),
    *("skipped_tools", "tries", "skipped_tries", "client_names", "accepted"),
)


def find_project(start: Path | None = None) -> Project:
    """Reads the project file in that folder, or the nearest above it. Without one, its `file` is None."""
    if chosen := os.environ.get(FILE_VARIABLE):
        return Project() if chosen == "none" else read_project(Path(chosen))
    here = (start or Path.cwd()).absolute()
    for file in (folder / FILE_NAME for folder in (here, *here.parents)):
        if os.path.lexists(file):
            _refuse_if_foreign(file)
            return read_project(file)
    return Project()


def _refuse_if_foreign(file: Path) -> None:
    """Refuses a project file that someone else may have written, as it names commands to run.

    Only this user and the administrator are trusted.
    """
    if sys.platform == "win32" or not file.exists():
        return
    facts = file.stat()
    if {facts.st_uid, file.lstat().st_uid} - {os.geteuid(), 0}:
        reason = "another user owns it"
    elif facts.st_mode & stat.S_IWOTH or (facts.st_mode & stat.S_IWGRP and not _is_own_group(facts.st_gid)):
        reason = "other users can write to it (chmod go-w mends that)"
    else:
        return
    raise InputError(
        f"{file} is not used, as it can name commands to run and {reason}. "
        f"If you trust it, set {FILE_VARIABLE} to its path. To go without it, set {FILE_VARIABLE}=none."
    )


def _is_own_group(group_id: int) -> bool:
    """Says whether a group holds only this user. Many systems let such a group write to every new file."""
    import grp  # Windows has neither module.
    import pwd

    try:
        group, user = grp.getgrgid(group_id), pwd.getpwuid(os.geteuid()).pw_name
    except KeyError:
        return False
    return group.gr_name == user and set(group.gr_mem) <= {user}


def read_project(file: Path) -> Project:
    """Reads that project file. An error names the file and the key."""
    file = file.absolute()
    return parse_project(file, project_text(file))


def project_text(file: Path) -> str:
    """Returns the text of a project file, or raises an error that says why it cannot be read."""
    if not file.is_file():
        raise InputError(f"{file} does not exist, or is not a file.")
    try:
        return text_of(read_file(str(file)))
    except ValueError:
        raise InputError(f"{file} cannot be read: it is not UTF-8 text.") from None


def parse_project(file: Path, text: str) -> Project:
    """Returns the project that this text of its file describes. An error names the file and the key."""
    try:
        return _project(file, tomllib.loads(text))
    except tomllib.TOMLDecodeError as error:
        problem = f"It is not valid TOML: {error}."
    except (RecursionError, ValueError):
        problem = "A value is too large, or nested too deeply."
    except InputError as error:
        problem = str(error)
    raise InputError(f"{relative_path(file, Path.cwd())}: {problem}")


def _project(file: Path, table: dict[str, Any]) -> Project:
    members = _members(table, SERVER_KEYS | RUN_KEYS | ANSWER_KEYS | _SECTIONS)
    server, run, answers = (
        {member: members[member] for member, _ in keys.values() if member in members}
        for keys in (SERVER_KEYS, RUN_KEYS, ANSWER_KEYS)
    )
    if ("command" in server) == ("target" in server):
        raise InputError("Name the server once: with “command”, or with “target” for a URL.")
    tools = {
        name: ToolValues(**_members(values, TOOL_KEYS, f" under [tools.{name}]"))
        for name, values in members.get("tools", {}).items()
    }
    accepted = [_members(entry, ACCEPT_KEYS, " under [[accept]]") for entry in members.get("accept", ())]
    if not all(entry.get("id") and entry.get("reason", "").strip() for entry in accepted):
        raise InputError("Each [[accept]] needs the “id” of a finding, and a “reason”.")
    every_tool = ToolValues(**answers)
    secrets = sorted({name for values in (every_tool, *tools.values()) for name in values.variables})
    return Project(
        file,
        _with_absolute_paths(ServerOptions(**server, secret_variables=tuple(secrets)), file.parent),
        every_tool=every_tool,
        tools=tools,
        accepted={entry["id"]: entry["reason"] for entry in accepted},
        **run,
    )


def _members(table: dict[str, Any], keys: Mapping[str, tuple[str, Kind]], place: str = "") -> dict[str, Any]:
    """Checks a table's keys and types, and returns its converted values by the members that they fill.

    An error leaves the value out, as it may be a secret.
    """
    members = {}
    for key, value in table.items():
        if key not in keys:
            (nearest,) = get_close_matches(key, keys, 1, 0)
            is_misplaced = place and key in SERVER_KEYS | RUN_KEYS
            advice = "It belongs above the first [table]." if is_misplaced else f"Did you mean “{nearest}”?"
            raise InputError(f"There is no key “{key}”{place}. {advice}")
        member, kind = keys[key]
        if not kind.fits(value):
            raise InputError(f"“{key}”{place} takes {kind.description}.")
        members[member] = kind.convert(value)
    return members


def _with_absolute_paths(options: ServerOptions, folder: Path) -> ServerOptions:
    """Makes the server's paths start from the file's folder."""

    def inside(path: str) -> str:
        return os.path.normpath(folder / os.path.expanduser(path))  # noqa: PTH111 - pathlib's may raise

    texts = (options.target, options.command, options.start, options.headers, options.env, options.cwd)
    from_config = "${" in repr(texts) or bool(options.env_file)
    key = options.private_key
    is_profile_file = options.as_client and ".toml" in options.as_client.lower()
    return replace(
        options,
        project=str(folder),
        from_config=from_config,
        cwd=inside(options.cwd or "") if options.command or options.start or options.cwd else None,
        env_file=options.env_file and inside(options.env_file),
        ca_file=options.ca_file and inside(options.ca_file),
        private_key=inside(key) if key and is_key_file(key) else key,
        as_client=inside(options.as_client or "") if is_profile_file else options.as_client,
    )


def relative_path(path: Path, folder: Path) -> str:
    """Returns a path as seen from a folder, with forward slashes."""
    try:
        return Path(os.path.relpath(path, folder)).as_posix()
    except ValueError:  # It is on another drive.
        return str(path)
