"""The SERVER options. To add one, put it in `_OPTIONS` and give `ServerOptions` a field of its name."""

import math
import re
from collections.abc import Callable
from dataclasses import dataclass, fields, replace
from functools import wraps
from pathlib import Path
from typing import Any

import click

from inspector.cli.options import SERVER_COMMAND, json_object
from inspector.cli.signals import stopping_like_ctrl_c
from inspector.errors import InputError
from inspector.limits import Limits
from inspector.model import Server
from inspector.protocol.naming import default_name
from inspector.protocol.revisions import REVISIONS
from inspector.store import Store
from inspector.transports.http_client import checked_url, trust
from inspector.wire.headers import overlay, parse_lines
from inspector.wire.jsontext import JsonObject


@dataclass(frozen=True)
class ServerOptions:
    target: str | None
    headers: tuple[str, ...]
    ca_file: str | None
    env: tuple[str, ...]
    cwd: str | None
    protocol: str | None
    capabilities: JsonObject | None
    timeout: float
    max_time: float
    # What follows `--`; None when there is no `--`.
    command: tuple[str, ...] | None

    @property
    def names_a_server(self) -> bool:
        """True also for options that make no sense without one."""
        single = (self.target, self.command, self.ca_file, self.cwd, self.protocol, self.capabilities)
        return any(each is not None for each in (*single, *self.headers, *self.env))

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
        return replace(server, headers=overlay(server.headers, dict(parse_lines(self.headers))))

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


def _seconds_option(name: str, default: float, help: str) -> Callable[[Any], Any]:
    return click.option(
        name, type=float, default=default, metavar="SECONDS", callback=_seconds, show_default=True, help=help
    )


_OPTIONS = (
    click.option(
        "-t", "--target", metavar="URL|NAME", help="A URL or a saved name. For stdio, end with -- COMMAND."
    ),
    click.option("-H", "--header", "headers", metavar="'NAME: VALUE'", multiple=True, help="Add a header."),
    click.option("--ca-file", metavar="FILE", help="Also trust the certificates in this PEM file."),
    click.option("--env", metavar="NAME=VALUE", multiple=True, help="Add to a command's environment."),
    click.option("--cwd", metavar="FOLDER", help="Where a command runs."),
    click.option("--protocol", type=click.Choice(["auto", *REVISIONS]), help="Pin the revision."),
    click.option(
        "--capabilities", metavar="JSON", callback=json_object, help="The client capabilities to declare."
    ),
    _seconds_option("--timeout", Limits.silence_seconds, "How long the server may stay silent."),
    _seconds_option("--max-time", Limits.request_seconds, "How long one request may take in all."),
)


def server_options(command: Callable[..., None]) -> Callable[..., None]:
    """Adds the options, and passes them to the command as its first argument."""

    @wraps(command)
    def bundled(**values: Any) -> None:
        values["command"] = click.get_current_context().meta.get(SERVER_COMMAND)
        chosen = ServerOptions(**{field.name: values.pop(field.name) for field in fields(ServerOptions)})
        with stopping_like_ctrl_c():
            command(chosen, **values)

    decorated: Callable[..., None] = bundled
    for option in reversed(_OPTIONS):
        decorated = option(decorated)
    return decorated
