"""The form that adds or edits a server, and the sentences about how its credentials are stored."""

import re
import shlex
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

from inspector.client import command_line
from inspector.client.auth.known import check_oauth
from inspector.client.configs.resolving import default_name
from inspector.client.transports.addresses import checked_url, trust
from inspector.errors import InputError
from inspector.protocol.model import Headers, OAuth, Server
from inspector.protocol.revisions import REVISIONS
from inspector.protocol.wire.headers import parse_lines
from inspector.schema.fields import typed_text
from inspector.secrets.credentials import address_of, start_of
from inspector.secrets.marks import KeptSecrets
from inspector.secrets.names import mask_url
from inspector.store.servers import has_credentials
from inspector.web.workbench import Workbench

# The form.

Value = TypeVar("Value")

# static/servers.js makes the same choice while the user types.
_URL = re.compile(r"[A-Za-z][A-Za-z0-9+.-]*://")
_URL_WITH_NO_SCHEME = re.compile(r"(localhost|[\d.]{7,}|[\w.-]+:\d+)(/\S*)?|[\w-]+(\.[\w-]+)+/(mcp|sse)/?")
_OAUTH_TEXTS = ("client_id", "issuer", "scopes", "client_metadata_url")
_OAUTH_SECRETS = ("client_secret", "private_key")


class ServerForm:
    """The form for a server's settings. A saved secret shows as a mark, and is kept if the mark is left."""

    revisions = REVISIONS

    def __init__(self, saved: Server, posted: Mapping[str, str] | None = None) -> None:
        self.saved = saved
        self.problems: dict[str, str] = {}
        self._kept = kept = KeptSecrets()
        self._drawn = {
            "name": saved.name,
            "headers": "\n".join(f"{name}: {kept.hide(name, value)}" for name, value in saved.headers),
            "env": "\n".join(f"{name}={kept.hide(name, value)}" for name, value in saved.env),
            "url": self._address(),
            "start": self._line(saved.start, start_of(saved)),
            "copy": "on" if saved.copy else "",
            "state_key": kept.hide("state_key", saved.state_key),
            "ca_file": saved.ca_file,
            "cwd": saved.cwd,
            "protocol": saved.protocol,
            **{name: getattr(saved.oauth, name) for name in _OAUTH_TEXTS},
            **{name: kept.hide(name, getattr(saved.oauth, name)) for name in _OAUTH_SECRETS},
            "client_credentials": "on" if saved.oauth.client_credentials else "",
        }
        self.typed = (
            self._drawn
            if posted is None
            else {name: typed_text(posted, name).strip() for name in self._drawn}
        )

    @property
    def kind(self) -> str:
        """Returns "url" or "command", going by the typed address, or an empty string if there is none."""
        address = self.typed["url"]
        is_url = _URL.match(address) or (self.saved.url and address.startswith("${"))
        return address and ("url" if is_url else "command")

    @property
    def has_oauth(self) -> bool:
        return any(self.typed[name] for name in (*_OAUTH_TEXTS, *_OAUTH_SECRETS, "client_credentials"))

    @property
    def own_folder(self) -> str:
        return str(Path.cwd())

    def server(self) -> Server | None:
        """Returns the server as it was typed, or None if there are problems, which go into `problems`."""
        protocol = self.typed["protocol"] or "auto"
        if protocol not in ("auto", *REVISIONS):
            self.problems["protocol"] = "Choose one of these revisions, or auto."
        server = self._over_http() if self.kind == "url" else self._over_stdio()
        state_key = self._checked("state_key", self._kept.restore) or ""
        if self.problems:
            return None
        name = self.typed["name"] or default_name(server)
        return replace(server, name=name, protocol=protocol, state_key=state_key)

    def _over_http(self) -> Server:
        self._checked("ca_file", trust)
        assigned, start = self._checked("start", self._start) or ({}, ())
        server = replace(
            self.saved,
            url=self._checked("url", self._url) or "",
            headers=self._checked("headers", self._headers) or (),
            ca_file=self.typed["ca_file"],
            oauth=self._oauth(),
            command=(),
            start=start,
        )
        return self._with_process(server, assigned) if start else replace(server, env=(), cwd="", copy=False)

    def _oauth(self) -> OAuth:
        texts = {name: self.typed[name] for name in _OAUTH_TEXTS}
        texts |= {name: self._checked(name, self._kept.restore) or "" for name in _OAUTH_SECRETS}
        oauth = OAuth(client_credentials=bool(self.typed["client_credentials"]), **texts)
        try:
            check_oauth(oauth)
        except InputError as error:
            self.problems["oauth"] = str(error)
        return oauth

    def _over_stdio(self) -> Server:
        assigned, command = self._checked("url", self._command) or ({}, ())
        without_url = replace(self.saved, url="", headers=(), ca_file="", oauth=OAuth(), start=())
        return self._with_process(replace(without_url, command=command), assigned)

    def _with_process(self, server: Server, assigned: dict[str, str]) -> Server:
        """Adds the settings of a program. `assigned` has the variables that were typed in front of it."""
        env = (self._checked("env", self._environment) or {}) | assigned
        folder = self.typed["cwd"]
        # The command must go on working when the inspector is started from somewhere else.
        as_saved = self.saved.from_config or (self.saved.program and folder == self.saved.cwd)
        if not (as_saved or folder.startswith("~")):
            folder = str(Path(folder).absolute())
        return replace(server, env=tuple(env.items()), cwd=folder, copy=bool(self.typed["copy"]))

    def _address(self) -> str:
        """Returns the saved URL or command line, with marks in place of its secrets."""
        if not self.saved.command:
            return self._kept.hide_like(mask_url(self.saved.url), self.saved.url)
        return self._line(self.saved.command, address_of(self.saved))

    def _line(self, words: tuple[str, ...], masked: str) -> str:
        """Returns the words as a command line, with marks wherever `masked` has them."""
        hidden = self._kept.hide_like("\0".join(_masked_words(masked)), "\0".join(words))
        return command_line.join(hidden.split("\0")) if words else ""

    def _url(self, text: str) -> str:
        url = self._kept.restore(text)
        # An imported URL may hold variables, and is not a URL until they are filled in.
        if not (self.saved.from_config and "${" in url):
            checked_url(url)
        return url

    def _headers(self, text: str) -> Headers:
        return tuple((name, self._kept.restore(value)) for name, value in parse_lines(text.split("\n")))

    def _command(self, text: str) -> tuple[dict[str, str], tuple[str, ...]]:
        if self.saved.command and text == self._drawn["url"]:
            return {}, self.saved.command
        if _URL_WITH_NO_SCHEME.fullmatch(text):
            raise InputError("If this is a URL, put http:// or https:// in front of it.")
        return self._words(text, "Give the server's URL, or the command that starts it.")

    def _start(self, text: str) -> tuple[dict[str, str], tuple[str, ...]]:
        if text == self._drawn["start"]:
            return {}, self.saved.start
        return self._words(text, "Give the command that starts the server.") if text else ({}, ())

    def _words(self, text: str, if_missing: str) -> tuple[dict[str, str], tuple[str, ...]]:
        """Splits a command line into the `NAME=value` assignments at its front, and the command."""
        env, command = command_line.leading_assignments([*map(self._kept.restore, command_line.split(text))])
        if not (command and command[0]):
            raise InputError(if_missing)
        return env, command

    def _environment(self, text: str) -> dict[str, str]:
        env = {}
        for number, line in enumerate(map(str.strip, text.split("\n")), 1):
            if not line or line.startswith("#"):
                continue
            name, equals, value = map(str.strip, line.removeprefix("export ").partition("="))
            if not (name and equals) or " " in name or "\0" in line:
                raise InputError(f"Line {number} is not of the form “NAME=value”.")
            quoted = re.fullmatch(r"""(["'])(.*)\1""", value)
            env[name] = self._kept.restore(quoted[2] if quoted else value)
        return env

    def _checked(self, name: str, read: Callable[[str], Value]) -> Value | None:
        """Returns the named field as `read` parses it. On an error, it notes the problem and returns None."""
        try:
            return read(self.typed[name])
        except InputError as error:
            self.problems[name] = str(error)
            return None


def _masked_words(line: str) -> list[str]:
    try:
        return shlex.split(line)
    except ValueError:
        # Masking a secret removed one quote of a pair. With no words to match, the whole command is hidden.
        return []


# How credentials and tokens are stored.

_WAYS = {
    True: "encrypted, with a key in the system's keyring",
    False: "unencrypted, in files that only you can read",
}


def how_kept(bench: Workbench, server: Server) -> list[str]:
    """Returns sentences that say whether the server's credentials and tokens are stored encrypted."""
    said, sign_ins = [], bench.sessions.sign_ins
    if has_credentials(server):
        said.append(f"Its saved credentials are kept {_WAYS[bench.store.servers.is_encrypted(server.id)]}.")
    with suppress(InputError):
        if sign_ins.has_tokens(server):
            said.append(f"Its tokens are kept {_WAYS[sign_ins.is_encrypted(server)]}.")
    return said
