"""Turns what a user says of a server into its settings, and signs in to it."""

import os
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Any

from inspector.app.workspace import Workspace
from inspector.client.auth import SignIns, Status
from inspector.client.auth.known import check_oauth, has_own_authorization
from inspector.client.configs.resolving import default_name
from inspector.client.configs.variables import has_variable
from inspector.client.profiles.files import NONE, Profiles
from inspector.client.transports.addresses import checked_url, trust
from inspector.errors import InputError, Setting, SignInRequiredError
from inspector.limits import Limits
from inspector.protocol.model import BUILT_IN_MODES, Headers, OAuth, Server
from inspector.protocol.wire.headers import overlay
from inspector.protocol.wire.jsontext import JsonObject
from inspector.secrets.credentials import hidden_settings
from inspector.store import Store
from inspector.store.servers import Servers

_SECRET_VARIABLES = {"client_secret": "MRTR_CLIENT_SECRET", "private_key": "MRTR_PRIVATE_KEY"}


@dataclass(frozen=True)
class ServerOptions:
    """A URL, a saved name or a command, with settings on top. Flags or keywords fill it."""

    target: str | None = None
    command: tuple[str, ...] | None = None
    headers: Headers = ()
    ca_file: str | None = None
    env: Mapping[str, str] = field(default_factory=dict)
    cwd: str | None = None
    not_secret: tuple[str, ...] = ()
    protocol: str | None = None
    capabilities: JsonObject | None = None
    # The name or the file of a client's profile.
    as_client: str | None = None
    timeout: float = Limits.silence_seconds
    max_time: float = Limits.request_seconds
    client_id: str | None = None
    client_secret: str | None = None
    private_key: str | None = None
    issuer: str | None = None
    scopes: tuple[str, ...] = ()
    client_metadata_url: str | None = None
    client_credentials: bool = False
    start: tuple[str, ...] = ()
    copy: bool = False
    changes: bool = False
    spans: bool = False
    effects: str | None = None
    effects_command: str | None = None
    state_key: str | None = None
    ignored_changes: tuple[str, ...] = ()
    # Only a project file fills these. `Server` describes them.
    project: str = ""
    from_config: bool = False
    env_file: str | None = None
    secret_variables: tuple[str, ...] = ()

    @property
    def names_a_server(self) -> bool:
        """Whether a server is named, or an option is given that makes no sense without one."""
        single = (self.target, self.command, self.ca_file, self.cwd, self.protocol, self.capabilities)
        inside = (self.start, self.copy, self.changes, self.spans, self.state_key)
        return any((self._oauth, self.headers, self.env, self.as_client, *inside)) or any(
            setting is not None for setting in single
        )

    @property
    def names_a_saved_server(self) -> bool:
        return bool(self.target and "://" not in self.target and not (self.command or self._is_url_variable))

    @property
    def _is_url_variable(self) -> bool:
        return self.from_config and has_variable(self.target or "")

    def limits(self, max_rounds: int = Limits.unattended_rounds) -> Limits:
        return Limits(max_rounds, silence_seconds=self.timeout, request_seconds=self.max_time)

    def server(self, saved: Servers | None, data_folder: Path | None = None) -> Server:
        """Returns the server that these options describe, or raises `InputError` if they do not fit together.

        The saved servers are needed only for a name, and the folder only for the user's own profiles.
        """
        server = self._with_watching(self._with_profile(self._named(saved), data_folder))
        if server.command and (self.headers or self.ca_file):
            advice = ("To give a command a secret, use ", Setting.ENV, ".")
            raise InputError(Setting.HEADERS, " and ", Setting.CA_FILE, " are for a URL. ", *advice)
        if not server.program and (self.env or self.cwd):
            advice = ("To give a URL a secret, use ", Setting.HEADERS, ".")
            raise InputError(Setting.ENV, " and ", Setting.CWD, " are for a command. ", *advice)
        env = tuple({**dict(server.env), **self.env}.items())
        server = replace(server, env=env, protocol=self.protocol or server.protocol)
        if self.project:
            server = replace(
                server,
                project=self.project,
                from_config=server.from_config or self.from_config,
                env_file=self.env_file or server.env_file,
                secret_variables=self.secret_variables,
            )
        if self.cwd:
            server = replace(server, cwd=str(Path(self.cwd).absolute()))
        if self.ca_file:
            trust(self.ca_file)
            server = replace(server, ca_file=str(Path(self.ca_file).expanduser().absolute()))
        if self.capabilities is not None:
            server = replace(server, capabilities=self.capabilities)
        server = replace(server, headers=overlay(server.headers, dict(self.headers)))
        if unknown := set(self.not_secret) - hidden_settings(server).keys():
            raise InputError(
                Setting.NOT_SECRET, f" names no header or variable of this server: {min(unknown)}."
            )
        server = replace(server, not_secret=tuple(sorted({*server.not_secret, *self.not_secret})))
        if self._oauth and (server.command or has_own_authorization(server)):
            raise InputError("The OAuth options are for a URL that has no Authorization header.")
        return replace(server, oauth=self._oauth_over(server.oauth)) if self._oauth else server

    def _with_watching(self, server: Server) -> Server:
        """Adds the settings that show what a server does inside."""
        if self.start:
            if not server.url:
                raise InputError(Setting.START, " is for a URL: it starts the server that listens there.")
            server = replace(server, start=self.start, cwd=server.cwd or str(Path.cwd()))
        if self.copy and not server.program:
            advice = ("Name the server by its command, or add ", Setting.START, ".")
            raise InputError(Setting.COPY, " is for a server that the inspector starts. ", *advice)
        return replace(
            server,
            copy=server.copy or self.copy,
            changes=server.changes or self.changes,
            spans=server.spans or self.spans,
            effects=self.effects or server.effects,
            effects_command=self.effects_command or server.effects_command,
            state_key=self.state_key or server.state_key,
            ignored_changes=self.ignored_changes or server.ignored_changes,
        )

    @property
    def _oauth(self) -> dict[str, Any]:
        """The OAuth settings that were given."""
        given = {field.name: getattr(self, field.name) for field in fields(OAuth)}
        return {name: value for name, value in (given | {"scopes": " ".join(self.scopes)}).items() if value}

    def _oauth_over(self, saved: OAuth) -> OAuth:
        given = self._oauth
        if self.private_key and is_key_file(self.private_key):
            given["private_key"] = str(Path(os.path.expanduser(self.private_key)).absolute())  # noqa: PTH111
        if self.client_id and not (self.client_secret or self.private_key):
            # By name, so that the secret is not saved with the server.
            given |= {
                name: f"${{{variable}}}"
                for name, variable in _SECRET_VARIABLES.items()
                if os.environ.get(variable)
            }
        check_oauth(oauth := replace(saved, **given))
        return oauth

    def _with_profile(self, server: Server, data_folder: Path | None) -> Server:
        if self.as_client is None:
            return replace(server, profile=server.profile and Profiles(data_folder).renewed(server.profile))
        if self.as_client == NONE:
            return replace(server, profile=None)
        # What is saved with the server gives way to the profile, and that to the other options.
        profile = Profiles(data_folder).named(self.as_client)
        return replace(server, profile=profile, protocol="auto", capabilities=None)

    def _named(self, saved: Servers | None) -> Server:
        """Returns the server that the command, the saved name or the URL stands for, without the other
        options.
        """
        if self.command:
            # The folder is kept, as a saved command is later started from anywhere.
            server = Server("", command=self.command, cwd=str(Path.cwd()))
        elif saved and self.target and self.names_a_saved_server:
            return saved.named(self.target)
        elif self._is_url_variable:
            return Server(Path(self.project).name, self.target or "")
        else:
            checked_url(self.target or "")
            server = Server("", self.target or "")
        return replace(server, name=default_name(server))


def is_key_file(private_key: str) -> bool:
    """Says whether the setting names a file. It may also be the key itself, or a `${VARIABLE}`."""
    return "-----BEGIN" not in private_key and not private_key.startswith("${")


def signed_in_at(folder: Path, server: Server) -> bool:
    """Says whether that data folder holds a person's tokens for this server."""
    return not server.oauth.client_credentials and SignIns(folder, lambda *_: None).has_tokens(server)


async def save_once(store: Store, server: Server) -> Server:
    """Saves a server, unless one with its settings is saved already. It changes none of the user's own."""
    if server.id in BUILT_IN_MODES:
        return await store.servers.save(server)
    for saved in store.servers.all():
        if replace(server, id=saved.id, name=saved.name) == saved:
            return saved
    return await store.servers.save(replace(server, id="", name=store.servers.free_name(server.name)))


async def sign_in(workspace: Workspace, server: Server, show: Callable[[str], None], port: int = 0) -> Status:
    """Signs in ahead of any call, with a browser that comes back to a port on loopback.

    `show` is given the URL that a person has to open.
    """
    signing = workspace.sessions.sign_ins.required(server)
    if (await signing.status()).state == "none":
        # The refusal says where to sign in, and for which scopes.
        with suppress(SignInRequiredError):
            await workspace.sessions.get(server)
    await signing.on_loopback(show, port)
    return await signing.status()
