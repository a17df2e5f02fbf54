"""The SERVER options. To add one, put it in `_OPTIONS` and give `ServerOptions` a field of its name."""

import math
from collections.abc import Callable
from dataclasses import dataclass, fields, replace
from functools import wraps
from pathlib import Path
from typing import Any

import click

from inspector.cli.options import json_object
from inspector.errors import InputError
from inspector.limits import Limits
from inspector.model import Server
from inspector.store import Store
from inspector.transports.http_client import checked_url, trust
from inspector.wire.headers import overlay, parse_lines
from inspector.wire.jsontext import JsonObject


@dataclass(frozen=True)
class ServerOptions:
    target: str | None
    headers: tuple[str, ...]
    ca_file: str | None
    capabilities: JsonObject | None
    timeout: float
    max_time: float

    @property
    def names_a_server(self) -> bool:
        """True also for options that make no sense without one."""
        return any(each is not None for each in (self.target, self.ca_file, self.capabilities, *self.headers))

    def limits(self, max_rounds: int = Limits.unattended_rounds) -> Limits:
        return Limits(max_rounds, silence_seconds=self.timeout, request_seconds=self.max_time)

    def server(self, store: Store) -> Server:
        """The options apply on top of a saved server's settings."""
        if not self.target:
            raise InputError("Name a server with -t URL or -t SAVED_NAME. To try it out: -t playground")
        if "://" in self.target:
            server = Server(checked_url(self.target).netloc.decode(), self.target)
        else:
            server = store.servers.named(self.target)
        if self.ca_file:
            trust(self.ca_file)
            server = replace(server, ca_file=str(Path(self.ca_file).expanduser().absolute()))
        if self.capabilities is not None:
            server = replace(server, capabilities=self.capabilities)
        return replace(server, headers=overlay(server.headers, dict(parse_lines(self.headers))))


def _seconds(_ctx: click.Context, _option: click.Parameter, seconds: float) -> float:
    if not 0 < seconds < math.inf:
        raise click.BadParameter("it must be a number of seconds above 0.")
    return seconds


def _seconds_option(name: str, default: float, help: str) -> Callable[[Any], Any]:
    return click.option(
        name, type=float, default=default, metavar="SECONDS", callback=_seconds, show_default=True, help=help
    )


_OPTIONS = (
    click.option("-t", "--target", metavar="URL|NAME", help="The server: its URL, or its saved name."),
    click.option("-H", "--header", "headers", metavar="'NAME: VALUE'", multiple=True, help="Add a header."),
    click.option("--ca-file", metavar="FILE", help="Also trust the certificates in this PEM file."),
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
        chosen = ServerOptions(**{field.name: values.pop(field.name) for field in fields(ServerOptions)})
        command(chosen, **values)

    decorated: Callable[..., None] = bundled
    for option in reversed(_OPTIONS):
        decorated = option(decorated)
    return decorated
