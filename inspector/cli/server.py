"""The flags that name and configure a server.

To add one, put it in a group below and give `ServerOptions` a field of the same name.
"""

import math
import re
from collections.abc import Callable
from dataclasses import fields
from functools import wraps
from typing import Any

import click
from click.core import ParameterSource

from inspector.app.project import Project, find_project
from inspector.app.servers import ServerOptions
from inspector.cli.options import SERVER_COMMAND, Command, data_dir, json_object, with_options
from inspector.client import command_line
from inspector.errors import InputError
from inspector.limits import Limits
from inspector.protocol.model import Server
from inspector.protocol.revisions import REVISIONS
from inspector.protocol.wire.headers import parse_lines
from inspector.store import Store

_Option = Callable[[Any], Any]
_PROJECT = "mrtr.project"


def current_project() -> Project:
    """Returns the running command's project, with the server flags applied over its settings."""
    project: Project = click.get_current_context().meta[_PROJECT]
    if not project.is_own_server:
        _note(f"Using {project.name}, without the settings of its own server.")
    return project


def _note(text: str) -> None:
    # This loads rich, which is slow to import and which `ui` does not need.
    from inspector.cli.terminal import note

    note((text, "faint"))


def is_given(name: str) -> bool:
    """Returns whether the flag that fills this parameter is on the command line."""
    return click.get_current_context().get_parameter_source(name) not in (None, ParameterSource.DEFAULT)


def named_server(options: ServerOptions, store: Store | None) -> Server:
    """Returns the server that the options name. Raises InputError unless they name exactly one."""
    if options.command and options.target:
        raise InputError("Name the server once: with -t, or with a command after --.")
    if not (options.command or options.target):
        raise InputError(
            "Name a server with -t URL, -t SAVED_NAME or -- COMMAND, or keep one with mrtr init. "
            "To try it out: -t playground"
        )
    return options.server(store.servers if store else None, data_dir())


def _environment(pairs: tuple[str, ...]) -> dict[str, str]:
    if not all(re.match(r"[^=]+=", pair) for pair in pairs):
        raise InputError("--env takes NAME=VALUE.")
    return dict(pair.split("=", 1) for pair in pairs)


def _words(_ctx: click.Context, _option: click.Parameter, line: str | None) -> tuple[str, ...]:
    """Splits the value of `--start` into the words of a command."""
    if line is None:
        return ()
    if not (words := command_line.split(line)):
        raise click.BadParameter("it takes the command that starts the server.")
    return tuple(words)


def _seconds(_ctx: click.Context, _option: click.Parameter, seconds: float) -> float:
    if not 0 < seconds < math.inf:
        raise click.BadParameter("it must be a number of seconds above 0.")
    return seconds


def _seconds_option(name: str, default: float, help: str) -> _Option:
    return click.option(
        name, type=float, default=default, metavar="SECONDS", callback=_seconds, show_default=True, help=help
    )


def _target(help: str) -> _Option:
    return click.option("-t", "--target", metavar="URL|NAME", help=help)


_ANY_SERVER = _target("A URL or a saved name. For stdio, end with -- COMMAND.")
_HTTP_SERVER = _target("The same as SERVER.")
_HEADER = click.option(
    "-H", "--header", "headers", metavar="'NAME: VALUE'", multiple=True, help="Add a header."
)
_CA_FILE = click.option("--ca-file", metavar="FILE", help="Also trust the certificates in this PEM file.")
_PROCESS = (
    click.option("--env", metavar="NAME=VALUE", multiple=True, help="Add to a command's environment."),
    click.option("--cwd", metavar="FOLDER", help="Where a command runs."),
    click.option(
        "--not-secret", metavar="NAME", multiple=True, help="Do not hide this header's or variable's value."
    ),
)
_INSIDE = (
    click.option(
        "--start", metavar="CMD", callback=_words, help="Start the server at the URL with this command."
    ),
    click.option("--copy/--no-copy", help="Run the command in a scratch copy of its folder."),
    click.option("--changes", is_flag=True, help="Record what the server changes in each round."),
    click.option(
        "--ignore-change",
        "ignored_changes",
        metavar="PATTERN",
        multiple=True,
        help="Leave out the changes to this table, file or URL. * stands for any text.",
    ),
    click.option(
        "--effects",
        metavar="TOOL_OR_URI",
        help="Detect changes by reading this, in place of the read-only tools.",
    ),
    click.option(
        "--effects-command",
        metavar="CMD",
        help="Detect changes by running this command, which prints the data.",
    ),
    click.option("--spans", is_flag=True, help="Receive the server's OpenTelemetry spans."),
    click.option(
        "--state-key",
        metavar="KEY",
        help="The key that the server seals its state with. Default: MRTR_STATE_KEY.",
    ),
)
_HANDSHAKE = (
    click.option(
        "--as", "as_client", metavar="CLIENT", help="Act as a model of this client. See: mrtr clients"
    ),
    click.option(
        "--protocol",
        type=click.Choice(["auto", *REVISIONS]),
        help="The protocol revision to use. Default: auto.",
    ),
    click.option(
        "--capabilities",
        metavar="JSON",
        callback=json_object,
        help="The client capabilities to declare. Default: all that it can answer.",
    ),
)
_OAUTH_CLIENT = (
    click.option("--client-id", metavar="ID", help="OAuth: a pre-registered client."),
    click.option("--client-secret", metavar="SECRET", help="OAuth: its secret. Default: MRTR_CLIENT_SECRET."),
    click.option("--private-key", metavar="FILE", help="OAuth: its PEM key. Default: MRTR_PRIVATE_KEY."),
    click.option("--client-metadata-url", metavar="URL", help="OAuth: a client ID metadata document."),
    click.option("--client-credentials", is_flag=True, help="OAuth: the client acts for itself."),
    click.option("--issuer", metavar="URL", help="OAuth: the authorization server. Default: discovered."),
)
_SCOPE = click.option("--scope", "scopes", metavar="SCOPE", multiple=True, help="OAuth: ask for this scope.")
_TIME_LIMITS = (
    _seconds_option(
        "--timeout", Limits.silence_seconds, "How long the server may stay silent. Any message resets it."
    ),
    _seconds_option("--max-time", Limits.request_seconds, "How long one request may take in all."),
)


def _bundle(*options: _Option, reads_project: bool = True) -> Callable[[Command], Command]:
    """Returns a decorator that adds these options to a command.

    The command gets their values as one `ServerOptions`, its first argument. With `reads_project`, the
    project file supplies whatever the flags leave out.
    """

    def decorate(command: Command) -> Command:
        @wraps(command)
        def bundled(**values: Any) -> None:
            meta = click.get_current_context().meta
            values["headers"] = parse_lines(values.get("headers", ()))
            values["env"] = _environment(values.get("env", ()))
            members = {field.name: values.pop(field.name, None) for field in fields(ServerOptions)}
            flags = {name: value for name, value in members.items() if is_given(name)}
            flags |= {"command": meta[SERVER_COMMAND]} if SERVER_COMMAND in meta else {}
            # `login` and `logout` also take the target as an argument.
            if (server := values.pop("server", None)) and "target" in flags:
                raise click.UsageError("Name the server once: as SERVER or with -t.")
            flags |= {"target": server} if server else {}
            project = meta[_PROJECT] = (find_project() if reads_project else Project()).with_flags(flags)
            if project.file and project.is_own_server:
                _note(f"Using {project.name}.")
            command(project.server, **values)

        return with_options(bundled, options)

    return decorate


_ALL = (
    _ANY_SERVER,
    _HEADER,
    _CA_FILE,
    *_PROCESS,
    *_INSIDE,
    *_HANDSHAKE,
    *_TIME_LIMITS,
    *_OAUTH_CLIENT,
    _SCOPE,
)
server_options = _bundle(*_ALL)
# For the commands that do not read the project file: `init` has none yet, and `ui` starts a project's server
# only when the user asks.
flags_only_options = _bundle(*_ALL, reads_project=False)
proxy_options = _bundle(_ANY_SERVER, _HEADER, _CA_FILE, *_PROCESS)
login_options = _bundle(_HTTP_SERVER, _HEADER, _CA_FILE, *_TIME_LIMITS, *_OAUTH_CLIENT, _SCOPE)
logout_options = _bundle(_HTTP_SERVER, _CA_FILE, *_OAUTH_CLIENT)
