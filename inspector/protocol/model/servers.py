"""A server's settings and credentials, which are never part of a recording."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Protocol, Self, TypeAlias

from inspector.protocol.model.profiles import Profile
from inspector.protocol.model.rounds import Frame, Headers, Http
from inspector.protocol.wire.jsontext import JsonObject

# What a config says of an `${input:id}`: its name, description, default, and whether it is a password.
Input: TypeAlias = tuple[str, str, str | None, bool]
PLAYGROUND_ID = "playground"
# The saved servers that every store has, with the playground's mode. They have no URL: they start on demand.
BUILT_IN_MODES = {PLAYGROUND_ID: "dual", "broken": "broken"}
# Starts the id of the saved server that runs the user's copy of a lesson.
LESSON_PREFIX = "lesson-"


@dataclass(frozen=True)
class OAuth:
    """A server's OAuth settings. With none, the inspector registers itself, and a person signs in."""

    # A pre-registered client. Its issuer is found by discovery unless it is given.
    client_id: str = ""
    # This and the private key may be `${NAME}`, for an environment variable.
    client_secret: str = field(default="", repr=False)
    issuer: str = ""
    # Separated by spaces. They replace those that the server suggests.
    scopes: str = ""
    client_metadata_url: str = ""
    # The client gets tokens for itself, with no person.
    client_credentials: bool = False
    # In place of a secret: PEM text, or the path of a PEM file.
    private_key: str = field(default="", repr=False)


class Bearer(Protocol):
    """Gives one server's requests their OAuth token."""

    async def token(self) -> str | Frame:
        """Returns the access token: empty if there is no sign-in, and a failure if none can be had."""

    async def renew(self, rejected: str, refusal: Http, again: bool) -> str | Frame:
        """Returns another token after one was rejected, if `again` allows it, or else a failure."""

    def secrets(self) -> tuple[Headers, Headers]:
        """Returns labels and values to hide: the access tokens, and those that the server must never get."""


class Bearers(Protocol):
    """Finds the sign-in of a server."""

    def of(self, server: "Server") -> Bearer | None: ...


@dataclass(frozen=True)
class Live:
    """What a server's settings gain when they are made ready to connect. It is never saved."""

    # The labels and values of the variables that were filled in, to be hidden.
    secrets: Headers = ()
    # The address before its variables were filled in, to be shown.
    written_address: str = ""
    # Why its saved credentials cannot be read.
    locked: str = ""
    bearers: Bearers | None = field(default=None, compare=False, repr=False)
    # Where its program runs: a `client.hosts.Host`.
    host: object = field(default=None, compare=False, repr=False)


@dataclass(frozen=True)
class Server:
    """How to reach a server. It holds credentials, so it is never exported."""

    name: str
    url: str = ""
    headers: Headers = ()
    ca_file: str = ""
    # None declares everything that the inspector can answer.
    capabilities: JsonObject | None = None
    # For stdio, in place of a URL: the program and its arguments, run with no shell.
    command: tuple[str, ...] = ()
    env: tuple[tuple[str, str], ...] = ()
    cwd: str = ""
    # A revision, or "auto" to find out.
    protocol: str = "auto"
    # Empty for a server that was named on the command line and not saved.
    id: str = ""
    # Only then is `${NAME}` in its settings a variable; `configs.resolving` fills them in on connect.
    from_config: bool = False
    env_file: str = ""
    inputs: tuple[Input, ...] = ()
    # The values that the user gave for variables, by name.
    supplied: tuple[tuple[str, str], ...] = ()
    oauth: OAuth = OAuth()
    # Names of headers and environment variables whose values are not to be hidden.
    not_secret: tuple[str, ...] = ()
    # Set by the store when a URL is saved a second time, so that another user can sign in there.
    account: str = field(default="", compare=False)
    live: Live = Live()
    # The real client to act as. `capabilities` and a pinned `protocol` hold over its own.
    profile: Profile | None = None
    # With a URL: the command that starts the server there. `env` and `cwd` apply to it.
    start: tuple[str, ...] = ()
    # Its program runs in a scratch copy of `cwd`.
    copy: bool = False
    # Each round records what the server changed.
    changes: bool = False
    # The probe that is watched in place of the server's readers: a tool or a resource, or a shell command.
    effects: str = ""
    effects_command: str = ""
    # The inspector receives the server's OpenTelemetry spans.
    spans: bool = False
    # The key that seals its request state. It may be `${NAME}`, which `configs.resolving` fills in.
    state_key: str = field(default="", repr=False)
    # Patterns for the targets of harmless changes, which are left out.
    ignored_changes: tuple[str, ...] = ()
    # For the server of a project file: that file's folder, and the variables in its arguments and answers.
    project: str = ""
    secret_variables: tuple[str, ...] = ()

    @property
    def program(self) -> tuple[str, ...]:
        """The command that the inspector runs, for stdio or HTTP. It is empty for any other server."""
        return self.command or self.start

    @property
    def project_folder(self) -> Path | None:
        return Path(self.project) if self.project else None

    @property
    def bearer(self) -> Bearer | None:
        return self.live.bearers.of(self) if self.live.bearers else None

    def at(self, url: str) -> Self:
        """Returns the settings of another instance of this server, which is already running at that URL."""
        live = replace(self.live, written_address="", host=None)
        return replace(self, url=url, start=(), copy=False, live=live)

    def signed_in_by(self, bearers: Bearers | None) -> Self:
        return replace(self, live=replace(self.live, bearers=bearers))
