"""What is known of each server's sign-in. Reading it needs no OAuth library."""

import hashlib
import json
import os
import shutil
import tempfile
from collections import defaultdict
from collections.abc import Callable
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

from inspector.errors import StoreError
from inspector.protocol.model import Server

_NOTE = "note.json"


@dataclass(frozen=True)
class Note:
    """What is remembered about a server's sign-in, apart from its tokens."""

    has_tokens: bool = False
    # The refusal that no sign-in has answered yet: its status and its WWW-Authenticate header.
    refused_with: int = 0
    challenge: str = ""
    # Where a pre-registered client was first used. Its secret goes to no other issuer.
    client_id: str = ""
    issuer: str = ""


@dataclass
class Secrets:
    """The tokens and codes that this process has seen, to be masked. An old one stays: it may be echoed."""

    access_tokens: dict[tuple[str, str], None] = field(default_factory=dict)
    others: dict[tuple[str, str], None] = field(default_factory=dict)

    def add_access_token(self, token: str) -> None:
        # Each token has a mark of its own, the same in every process, so that the right one is put back.
        self.access_tokens[f"access_token.{_digest(token)[:6]}", token] = None


class Known:
    """Keeps each server's note and token store: in a folder, or in memory when there is none."""

    def __init__(self, folder: Path | None) -> None:
        self.folder = folder
        self.secrets: defaultdict[str, Secrets] = defaultdict(Secrets)
        self._in_memory: dict[str, Note] = {}
        self._stores: dict[str, Any] = {}

    def token_store(self, server: Server, make: Callable[[Path | None], Any]) -> Any:
        """Each server has its own, so that `forget` needs neither the library nor the client's settings."""
        if (name := _name(server)) not in self._stores:
            self._stores[name] = make(self.folder and self.folder / name)
        return self._stores[name]

    def forget(self, server: Server) -> None:
        self._in_memory.pop(name := _name(server), None)
        self._stores.pop(name, None)
        if self.folder and (self.folder / name).exists():
            try:
                shutil.rmtree(self.folder / name)
            except OSError as error:
                raise StoreError(f"The tokens in {self.folder / name} remain: {error.strerror}.") from error

    def note(self, server: Server) -> Note:
        """Read each time, as another process may sign in or out."""
        if self.folder is None:
            return self._in_memory.get(_name(server), Note())
        try:
            note = Note(**json.loads((self.folder / _name(server) / _NOTE).read_bytes()))
        except (OSError, ValueError, TypeError, RecursionError):
            return Note()
        well_typed = all(type(value) is type(getattr(Note, name)) for name, value in vars(note).items())
        return note if well_typed else Note()

    def change(self, server: Server, **changes: Any) -> None:
        before = self.note(server)
        if (note := replace(before, **changes)) == before:
            return
        if self.folder is None:
            self._in_memory[_name(server)] = note
            return
        own = self.folder / _name(server)
        try:
            self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            own.mkdir(mode=0o700, exist_ok=True)
            descriptor, name = tempfile.mkstemp(dir=own)
            with os.fdopen(descriptor, "w") as file:
                json.dump(asdict(note), file)
            Path(name).replace(own / _NOTE)
        except OSError as error:
            raise StoreError(f"Sign-ins cannot be kept in {self.folder}: {error.strerror}.") from error


def _name(server: Server) -> str:
    return _digest(f"{server.url} {server.account}")


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="backslashreplace")).hexdigest()
