"""The SERVER options. To add one, put it in a group below and give `ServerOptions` a field of its name."""

import math
import os
import re
from collections.abc import Callable
from dataclasses import dataclass, fields, replace
from functools import wraps
from pathlib import Path
from typing import Any

import click

from inspector.cli.options import SERVER_COMMAND, json_object
from inspector.client.auth.settings import check_oauth, has_own_authorization
from inspector.client.configs.naming import default_name
from inspector.client.transports.addresses import checked_url, trust
from inspector.errors import InputError
from inspector.limits import Limits
from inspector.protocol.model import OAuth, Server
from inspector.protocol.revisions import REVISIONS
from inspector.protocol.wire.headers import overlay, parse_lines
from inspector.protocol.wire.jsontext import JsonObject
from inspector.store import Store

_SECRET_VARIABLES = {"client_secret": "MRTR_CLIENT_SECRET", "private_key": "MRTR_PRIVATE_KEY"}

_Command = Callable[..., None]
_Option = Callable[[Any], Any]


@dataclass(frozen=True)
class ServerOptions:
    target: str | None = None
    headers: tuple[str, ...] = ()
    ca_file: str | None = None
    env: tuple[str, ...] = ()
    cwd: str | None = None
    protocol: str | None = None
    capabilities: JsonObject | None = None
    timeout: float = Limits.silence_seconds
    max_time: float = Limits.request_seconds
    client_id: str | None = None
    client_secret: str | None = None
    private_key: str | None = None
    issuer: str | None = None
    scopes: tuple[str, ...] = ()
    client_metadata_url: str | None = None
    client_credentials: bool = False
    # What follows `--`; None when there is no `--`.
    command: tuple[str, ...] | None = None

    @property
    def names_a_server(self) -> bool:
        """True also for options that make no sense without one."""
        single = (self.target, self.command, self.ca_file, self.cwd, self.protocol, self.capabilities)
        return bool(self._oauth) or any(each is not None for each in (*single, *self.headers, *self.env))

    def limits(self, max_rounds: int = Limits.unattended_rounds) -> Limits:
        return Limits(max_rounds, silence_seconds=self.timeout, request_seconds=self.max_time)

    def server(self, store: Store | None) -> Server:
        """The options apply on top of a saved server's settings."""
        server = self._named(store)
        if server.command and (self.headers or self.ca_file):
            raise InputError("-H and --ca-file are for a URL. To give a command a secret, use --env.")
        if not server.command and (self.env or self.cwd):
            raise InputError("--env and --cwd are for a command. To give a URL a secret, use -H.")
        if not all(re.match(r"[^=]+=", pair) for pair in self.env):
            raise InputError("--env takes NAME=VALUE.")
        env = dict(server.env) | dict(pair.split("=", 1) for pair in self.env)
        server = replace(server, env=tuple(env.items()), protocol=self.protocol or server.protocol)
        if self.cwd:
            server = replace(server, cwd=str(Path(self.cwd).absolute()))
        if self.ca_file:
            trust(self.ca_file)
            server = replace(server, ca_file=str(Path(self.ca_file).expanduser().absolute()))
        if self.capabilities is not None:
            server = replace(server, capabilities=self.capabilities)
        server = replace(server, headers=overlay(server.headers, dict(parse_lines(self.headers))))
        if self._oauth and (server.command or has_own_authorization(server)):
            raise InputError("The OAuth options are for a URL that has no Authorization header.")
        return replace(server, oauth=self._oauth_over(server.oauth)) if self._oauth else server

    @property
    def _oauth(self) -> dict[str, Any]:
        """The OAuth settings that were given."""
        given = {field.name: getattr(self, field.name) for field in fields(OAuth)}
        return {name: value for name, value in (given | {"scopes": " ".join(self.scopes)}).items() if value}

    def _oauth_over(self, saved: OAuth) -> OAuth:
        given = self._oauth
        if self.private_key and not re.search(r"-----BEGIN|^\$\{", self.private_key):
            given["private_key"] = str(Path(os.path.expanduser(self.private_key)).absolute())  # noqa: PTH111
        if self.client_id and not (self.client_secret or self.private_key):
            # By name, so that the secret is not saved with a server that `ui` saves.
            given |= {
                name: f"${{{each}}}" for name, each in _SECRET_VARIABLES.items() if os.environ.get(each)
            }
        check_oauth(oauth := replace(saved, **given))
        return oauth

    def _named(self, store: Store | None) -> Server:
        if self.command and self.target:
            raise InputError("Name the server once: with -t, or with a command after --.")
        if self.command:
            # The folder is kept, as a saved command is later started from anywhere.
            server = Server("", command=self.command, cwd=str(Path.cwd()))
        elif not self.target:
            raise InputError(
                "Name a server with -t URL, -t SAVED_NAME or -- COMMAND. To try it out: -t playground"
            )
        elif "://" in self.target or store is None:
            checked_url(self.target)
            server = Server("", self.target)
        else:
            return store.servers.named(self.target)
        return replace(server, name=default_name(server))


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
)
_GREETING = (
    click.option("--protocol", type=click.Choice(["auto", *REVISIONS]), help="Pin the revision."),
    click.option(
        "--capabilities", metavar="JSON", callback=json_object, help="The client capabilities to declare."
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
    _seconds_option("--timeout", Limits.silence_seconds, "How long the server may stay silent."),
    _seconds_option("--max-time", Limits.request_seconds, "How long one request may take in all."),
)


def _bundle(*options: _Option) -> Callable[[_Command], _Command]:
    """A decorator that adds the options, and passes them to the command as its first argument."""

    def decorate(command: _Command) -> _Command:
        @wraps(command)
        def bundled(**values: Any) -> None:
            values["command"] = click.get_current_context().meta.get(SERVER_COMMAND)
            given = {
                field.name: values.pop(field.name) for field in fields(ServerOptions) if field.name in values
            }
            command(ServerOptions(**given), **values)

        decorated: _Command = bundled
        for option in reversed(options):
            decorated = option(decorated)
        return decorated

    return decorate


server_options = _bundle(
    _ANY_SERVER, _HEADER, _CA_FILE, *_PROCESS, *_GREETING, *_TIME_LIMITS, *_OAUTH_CLIENT, _SCOPE
)
proxy_options = _bundle(_ANY_SERVER, _HEADER, _CA_FILE, *_PROCESS)
login_options = _bundle(_HTTP_SERVER, _HEADER, _CA_FILE, *_TIME_LIMITS, *_OAUTH_CLIENT, _SCOPE)
logout_options = _bundle(_HTTP_SERVER, _CA_FILE, *_OAUTH_CLIENT)
