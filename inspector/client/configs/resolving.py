"""Gives a server's variables their values, and a name to a server that has none."""

import io
import os
import re
import shlex
from dataclasses import replace
from pathlib import Path
from urllib.parse import urlsplit

from inspector.client.configs.entries import is_http_url
from inspector.client.configs.variables import (
    HOME,
    SEPARATOR,
    WORKSPACE,
    WORKSPACE_NAME,
    Variable,
    substitute,
    variables_of,
)
from inspector.errors import InputError, Setting, Words
from inspector.protocol.model import Live, Server
from inspector.protocol.summary import clip
from inspector.protocol.wire.headers import check_header
from inspector.protocol.wire.jsontext import text_of
from inspector.secrets.credentials import address_of, secret_label
from inspector.secrets.echoes import DISTINCTIVE
from inspector.secrets.judging import looks_secret, names_a_secret


def resolve(server: Server) -> Server:
    """Returns the server to connect to, with its variables filled in. It holds secrets, so never save it."""
    if server.live.locked:
        raise InputError(server.live.locked)
    server = replace(server, state_key=_state_key(server.state_key))
    values = {name: value for name in server.secret_variables if (value := os.environ.get(name))}
    values |= inherited_secrets() if server.program else {}
    secrets = {(secret_label(name, value, is_password=True), value): None for name, value in values.items()}
    if not server.from_config:
        return replace(
            server, live=replace(server.live, secrets=tuple(dict.fromkeys((*server.live.secrets, *secrets))))
        )
    if unset := [variable for variable in variables_of(server) if _value(server, variable) is None]:
        if server.project and not server.id:
            names = ", ".join(variable.environment_name for variable in unset)
            raise InputError(f"The project's server needs environment variables that are not set: {names}.")
        advice = (word for variable in unset for word in _how_to_set(variable))
        raise InputError(f"“{server.name}” needs a value to connect.", *advice)
    passwords = {name for name, *_, is_password in server.inputs if is_password}

    def value_of(variable: Variable) -> str:
        value = _value(server, variable) or ""
        is_public = value == variable.default and not (
            variable.name in passwords or looks_secret(variable.name)
        )
        if variable.name not in (SEPARATOR, WORKSPACE, WORKSPACE_NAME, HOME) and not is_public:
            secrets[secret_label(variable.name, value, variable.name in passwords), value] = None
        return value

    filled = substitute(server, value_of)
    if not filled.command and not is_http_url(filled.url):
        raise InputError(f"With its variables filled in, {address_of(server)} is not an http(s) URL.")
    headers = tuple((name, value.strip()) for name, value in filled.headers)
    for name, value in headers:
        check_header(name, value)
    workspace = _value(server, Variable(WORKSPACE)) or ""
    in_file = _read_env_file(_inside(workspace, filled.env_file)) if filled.env_file else {}
    return replace(
        filled,
        headers=headers,
        env=tuple((in_file | dict(filled.env)).items()),
        cwd=str(_inside(workspace, filled.cwd)) if workspace else filled.cwd,
        from_config=False,
        live=Live(tuple(secrets), address_of(server)),
    )


def inherited_secrets() -> dict[str, str]:
    """Gives the secrets in the environment that a command inherits. A path or a short word is no secret."""
    return {
        name: value
        for name, value in os.environ.items()
        if names_a_secret(name) and len(value) >= DISTINCTIVE and not Path(value).is_absolute()
    }


def _state_key(setting: str) -> str:
    """Returns the key that a setting names.

    It is read only now, so a key in the environment is never saved.
    """
    if not (variable := re.fullmatch(r"\$\{(\w+)\}", setting)):
        return setting or os.environ.get("MRTR_STATE_KEY", "")
    if key := os.environ.get(variable[1]):
        return key
    raise InputError(f"The state key needs the environment variable {variable[1]}, which is not set.")


def _value(server: Server, variable: Variable) -> str | None:
    if variable.name == WORKSPACE_NAME:
        return Path(_value(server, Variable(WORKSPACE)) or "").name
    if variable.kind == "machine":
        return str(_inside("", "~")) if variable.name == HOME else os.sep
    value = dict(server.supplied).get(variable.name, os.environ.get(variable.environment_name))
    if value and variable.kind == "workspace":
        return str(_inside("", value).absolute())
    return value if value or variable.default is None else variable.default


def _how_to_set(variable: Variable) -> Words:
    is_workspace = variable.kind == "workspace"
    return (
        f"\n${{{variable.name}}} is not set. Enter it under Variables on the server's page, or set "
        f"{variable.environment_name} before you start mrtr, or ",
        *((Setting.WORKSPACE, " FOLDER") if is_workspace else (Setting.VARIABLE, f" {variable.name}=VALUE")),
    )


def _inside(folder: str, path: str) -> Path:
    return Path(folder, os.path.expanduser(path))  # noqa: PTH111 - pathlib's raises for an unknown user


def _read_env_file(path: Path) -> dict[str, str]:
    try:
        if not path.is_file():
            raise InputError(f"The envFile {path} does not exist, or is not a file.")
        text = text_of(path.read_bytes())
    except (OSError, ValueError) as error:
        reason = error.strerror if isinstance(error, OSError) else "it is not UTF-8 text"
        raise InputError(f"The envFile {path} cannot be read: {reason}.") from None
    from dotenv import dotenv_values  # Few servers have an env file.

    values = dotenv_values(stream=io.StringIO(text, newline=None), interpolate=False)
    return {name: value for name, value in values.items() if value is not None}


def default_name(server: Server) -> str:
    """Returns a name for a server: its host and port, or its command without folders and options."""
    if not server.command:
        return urlsplit(server.url).netloc.rpartition("@")[2]
    address = address_of(replace(server, live=Live(tuple(inherited_secrets().items()))))
    words = (word for word in shlex.split(address) if not word.startswith(("-", "[secret:")))
    return clip(" ".join(re.split(r"[/\\]", word.rstrip("/\\"))[-1] for word in words), 40) or "stdio"
