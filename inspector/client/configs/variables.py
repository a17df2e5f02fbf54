"""The variables in a server that came from a config: how they are written, and which ones it has.

`$V` is a variable in Gemini's files: those named `settings.json`, or with `httpUrl`, `trust`, `includeTools`
or `excludeTools`. Under any other `mcpServers` it is one only in capitals and as a whole value, as in `Bearer
$KEY`.
"""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Literal

from inspector.protocol.model import Server

WORKSPACE = "workspaceFolder"
HOME = "userHome"
SEPARATOR = "pathSeparator"
WORKSPACE_NAME = "workspaceFolderBasename"

# `$${` stands for a plain `${`. Other shell forms, such as `${1}` and `${V%x}`, are not variables.
_REFERENCE = re.compile(
    r"\$\$\{|\$\{(?P<name>/|[A-Za-z_]\w*(?::(?![-=?+\d])[^{}]+?)?)(?::-(?P<default>[^{}]*))?\}", re.ASCII
)
_ALIASES = {"/": SEPARATOR, "workspaceRoot": WORKSPACE}


@dataclass(frozen=True)
class Variable:
    """A `${NAME}` in a server's settings: of the environment, or such as `input:id` or `workspaceFolder`."""

    name: str
    default: str | None = None

    @property
    def kind(self) -> Literal["environment", "input", "workspace", "machine"]:
        if self.name in (HOME, SEPARATOR):
            return "machine"
        return "workspace" if self.name == WORKSPACE else "input" if ":" in self.name else "environment"

    @property
    def environment_name(self) -> str:
        """The environment variable that is read when the user has supplied no value."""
        if self.kind == "input":
            return "MRTR_" + re.sub("[^A-Z0-9]", "_", self.name.upper())
        return {"environment": self.name, "workspace": "MRTR_WORKSPACE"}.get(self.kind, "")

    @property
    def source(self) -> str:
        """Where its value comes from, in words."""
        if self.kind == "machine":
            return "your home folder" if self.name == HOME else "this system's path separator"
        read = f"the environment variable {self.environment_name}"
        source = read if self.kind == "environment" else f"a value that you supply, or {read}"
        return source if self.default is None else f"{source}, else the config's default"


def literal(text: str) -> str:
    """Writes text so that nothing in it is a variable."""
    return text.replace("${", "$${")


def has_variable(text: str) -> bool:
    return bool(variables_in(text))


def variables_in(text: str) -> list[Variable]:
    return [_variable(found) for found in _REFERENCE.finditer(text) if found["name"]]


def fill(text: str, value_of: Callable[[Variable], str]) -> str:
    """Fills in a text's variables in one pass, so a value that looks like a variable stays as it is."""
    return _REFERENCE.sub(lambda found: value_of(_variable(found)) if found["name"] else "${", text)


def _variable(found: re.Match[str]) -> Variable:
    return Variable(_ALIASES.get(found["name"], found["name"]).removeprefix("env:"), found["default"])


def substitute(server: Server, value_of: Callable[[Variable], str]) -> Server:
    """Fills in the variables in all of a server's settings."""
    defaults = {name: default for name, _, default, _ in server.inputs if default is not None}

    def filled(text: str) -> str:
        return fill(
            text, lambda found: value_of(Variable(found.name, defaults.get(found.name, found.default)))
        )

    return replace(
        server,
        url=filled(server.url),
        command=tuple(map(filled, server.command)),
        start=tuple(map(filled, server.start)),
        headers=tuple((name, filled(value)) for name, value in server.headers),
        env=tuple((name, filled(value)) for name, value in server.env),
        cwd=filled(server.cwd),
        env_file=filled(server.env_file),
    )


def variables_of(server: Server) -> list[Variable]:
    """Returns the variables that connecting will read.

    One has a default only if every use of it gives one.
    """
    found: dict[str, Variable] = {}

    def note(variable: Variable) -> str:
        variable = Variable(WORKSPACE) if variable.name == WORKSPACE_NAME else variable
        if variable.name not in found or variable.default is None:
            found[variable.name] = variable
        return ""

    if server.from_config:
        substitute(server, note)
    return list(found.values())


def supplying(server: Server, values: Mapping[str, str]) -> Server:
    """Returns the server with these values for its variables. Unused and empty values are dropped."""
    usable = {variable.name for variable in variables_of(server)} | ({WORKSPACE} if server.program else set())
    merged = dict(server.supplied) | dict(values)
    return replace(server, supplied=tuple(pair for pair in merged.items() if pair[1] and pair[0] in usable))
