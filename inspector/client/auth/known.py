"""Checks a server's OAuth settings, and stores what is known of its sign-in. It needs no OAuth library."""

import hashlib
import json
import os
import re
import shutil
import tempfile
from collections import defaultdict
from collections.abc import Callable
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

from inspector.errors import InputError, StoreError
from inspector.protocol.model import OAuth, Server
from inspector.store.keys import key_name, key_named


def has_own_authorization(server: Server) -> bool:
    """Says whether a server has an Authorization header, or a login in its URL.

    OAuth leaves it alone then.
    """
    in_url = re.match(r"[^/]*//[^/?#]*@", server.url)
    return bool(in_url) or any(name.lower() == "authorization" for name, _ in server.headers)


def check_oauth(oauth: OAuth) -> None:
    """Raises `InputError` if the OAuth settings do not fit together."""
    if oauth.client_id and oauth.client_metadata_url:
        raise InputError("Give a client id or a client metadata URL, not both.")
    if oauth.client_secret and oauth.private_key:
        raise InputError("Give a client secret or a private key, not both.")
    if not oauth.client_id and (oauth.client_secret or (oauth.private_key and not oauth.client_metadata_url)):
        raise InputError("A client secret or a private key needs its client id.")
    if oauth.client_credentials and not (oauth.client_id and (oauth.client_secret or oauth.private_key)):
        raise InputError("Client credentials need a client id, and a client secret or a private key.")
    if oauth.client_metadata_url and not re.fullmatch(
        r"https://[^/\s@#]+/[^\s#]+", oauth.client_metadata_url
    ):
        raise InputError("The client metadata URL must look like https://example.com/client.json.")
    if oauth.issuer and not re.fullmatch(r"https?://[^\s?#]+", oauth.issuer):
        raise InputError("The issuer must be a URL, such as https://login.example.com.")


_NOTE = "note.json"


@dataclass(frozen=True)
class SignInNote:
    """What is remembered about a server's sign-in, apart from its tokens."""

    has_tokens: bool = False
    # The refusal that no sign-in has answered yet: its status and its WWW-Authenticate header.
    refused_with: int = 0
    challenge: str = ""
    # The fingerprint of the token that was refused.
    rejected: str = ""
    # The scopes that refusals have asked for since the last sign-in. Renewing a token does not grant them.
    scopes_wanted: str = ""
    # Where a pre-registered client was first used. Its secret goes to no other issuer.
    client_id: str = ""
    issuer: str = ""
    # A person has signed in, or has begun to.
    by_person: bool = False
    # A line of issuer and scopes for each token from client credentials: the library files them by those.
    grants: str = ""
    # Whose sign-in this is, so that it can be ended after the server's settings have changed.
    url: str = ""
    account: str = ""
    client_metadata_url: str = ""
    server_id: str = ""
    # The name of the key in the system's keyring that encrypts its tokens; empty when they are not encrypted.
    key_name: str = ""


@dataclass
class Secrets:
    """The tokens and codes that this process has seen, to be masked. An old one stays: it may be echoed."""

    access_tokens: dict[tuple[str, str], None] = field(default_factory=dict)
    others: dict[tuple[str, str], None] = field(default_factory=dict)

    def add_access_token(self, token: str) -> None:
        # Each token has a mark of its own, the same in every process, so that the right one is put back.
        self.access_tokens[f"access_token.{fingerprint(token)}", token] = None


class SignInStore:
    """Keeps a note and a token store for each URL, account and client: in a folder, or else in memory."""

    def __init__(self, folder: Path | None) -> None:
        self.folder = folder
        self.secrets: defaultdict[str, Secrets] = defaultdict(Secrets)
        self._in_memory: dict[str, SignInNote] = {}
        self._stores: dict[str, Any] = {}

    def token_store(self, server: Server, make: Callable[[Path | None, str | None], Any]) -> Any:
        """Returns a sign-in's token store. The first call makes it, with `make(folder, encryption key)`.

        Each sign-in has its own, so that `forget` needs neither the library nor the client's secret.
        """
        if (name := self._name_in_use(server)) not in self._stores:
            note = self._read(name)
            # Tokens that were stored with no key stay as they are, until their sign-in ends.
            if self.folder and not (note.key_name or any((self.folder / name).glob("*.sqlite3"))):
                self._change(name, key_name=key_name(self.folder.parent))
            key = key_named(named) if (named := self._read(name).key_name) else None
            self._stores[name] = make(self.folder and self.folder / name, key)
        return self._stores[name]

    def forget(self, server: Server) -> None:
        self._in_memory.pop(name := self._name_in_use(server), None)
        self._stores.pop(name, None)
        if self.folder and (self.folder / name).exists():
            try:
                shutil.rmtree(self.folder / name)
            except OSError as error:
                raise StoreError(f"The tokens in {self.folder / name} remain: {error.strerror}.") from error

    def note(self, server: Server) -> SignInNote:
        """Returns a sign-in's note. It is read each time, as another process may sign in or out."""
        return self._read(self._name_in_use(server))

    def change(self, server: Server, **changes: Any) -> None:
        """Sets fields of a sign-in's note."""
        self._change(self._name_in_use(server), **changes)

    def got_tokens(self, server: Server) -> None:
        """Notes that a sign-in has tokens, and whose they are. The note of a borrowed one is left alone."""
        if _client(server) or self._name_in_use(server) == _name(server):
            client = {
                name: value
                for name in ("client_id", "client_metadata_url", "issuer")
                if (value := getattr(server.oauth, name))
            }
            server_id = server.id or self.note(server).server_id
            self.change(
                server, has_tokens=True, url=server.url, account=server.account, server_id=server_id, **client
            )

    def stop_borrowing(self, server: Server) -> None:
        """Gives a server that uses a named client's sign-in a note of its own.

        Call it before a sign-in, which must not replace the tokens of that other client.
        """
        if not _client(server) and self._name_in_use(server) != _name(server):
            lent = self.note(server)
            refusal = {name: getattr(lent, name) for name in ("refused_with", "challenge", "scopes_wanted")}
            self._change(_name(server), by_person=True, **refusal)

    def clients_at(self, server: Server) -> list[Server]:
        """Returns this server once for each named client that has a sign-in at its URL."""
        return [_as_noted(server, self._read(name)) for name in self._names(f"{_name(server)}-")]

    def made_for(self, server: Server) -> list[Server]:
        """Returns this saved server once for each URL and client with which it has a sign-in."""
        notes = (note for note in map(self._read, self._names("")) if note.server_id == server.id)
        return [_as_noted(replace(server, url=note.url, account=note.account), note) for note in notes]

    def _name_in_use(self, server: Server) -> str:
        """Returns the name under which a server's sign-in is kept, which is also that of its folder."""
        plain = self._read(name := _name(server))
        if client := _client(server):
            # Earlier releases kept every client's sign-in under the plain name.
            return name if plain.client_id == client else f"{name}-{_digest(client)[:16]}"
        if plain.has_tokens or plain.by_person:
            return name
        # After `login --client-id`, commands that name no client borrow that sign-in.
        lenders = [other for other in self._names(f"{name}-") if self._read(other).by_person]
        return lenders[0] if len(lenders) == 1 else name

    def _names(self, start: str) -> list[str]:
        names = (path.name for path in self.folder.glob("*/")) if self.folder else self._in_memory
        return sorted(name for name in names if name.startswith(start))

    def _read(self, name: str) -> SignInNote:
        """Returns the note of that name, or an empty one if it is missing or damaged."""
        if self.folder is None:
            return self._in_memory.get(name, SignInNote())
        try:
            note = SignInNote(**json.loads((self.folder / name / _NOTE).read_bytes()))
        except (OSError, ValueError, TypeError, RecursionError):
            return SignInNote()
        well_typed = all(type(value) is type(getattr(SignInNote, key)) for key, value in vars(note).items())
        return note if well_typed else SignInNote()

    def _change(self, name: str, **changes: Any) -> None:
        before = self._read(name)
        if (note := replace(before, **changes)) == before:
            return
        if self.folder is None:
            self._in_memory[name] = note
            return
        own = self.folder / name
        try:
            self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            own.mkdir(mode=0o700, exist_ok=True)
            descriptor, written = tempfile.mkstemp(dir=own)
            with os.fdopen(descriptor, "w") as file:
                json.dump(asdict(note), file)
            Path(written).replace(own / _NOTE)
        except OSError as error:
            raise StoreError(f"Sign-ins cannot be kept in {self.folder}: {error.strerror}.") from error


def fingerprint(token: str) -> str:
    """Returns a short digest that identifies a token without giving it away."""
    return _digest(token)[:6]


def sign_in_key(server: Server) -> tuple[str, str]:
    """Returns a key that is equal for servers that share a sign-in."""
    return _name(server), _client(server)


def _as_noted(server: Server, note: SignInNote) -> Server:
    """Returns the server with the OAuth client that a note names.

    A client's secret goes to no other client, and to no issuer but the one that it was used at.
    """
    noted = OAuth(client_id=note.client_id, client_metadata_url=note.client_metadata_url)
    if _client(replace(server, oauth=noted)) == _client(server):
        noted = replace(server.oauth, issuer="")
    return replace(server, oauth=noted)


def _client(server: Server) -> str:
    return server.oauth.client_id or server.oauth.client_metadata_url


def _name(server: Server) -> str:
    return _digest(f"{server.url} {server.account}")


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="backslashreplace")).hexdigest()
