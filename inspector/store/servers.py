"""Saved servers."""

import sqlite3
from dataclasses import replace
from itertools import count
from pathlib import Path

from inspector.errors import InputError, NotFoundError, Setting
from inspector.protocol.model import Server, new_id
from inspector.protocol.model.servers import Live
from inspector.protocol.wire.jsontext import dump
from inspector.secrets.credentials import masker_for
from inspector.store.database import Database
from inspector.store.keys import ask_keyring_again, decrypted, encrypted, key_name
from inspector.store.rows import from_text, load, storable, to_text

# The member of a stored config that holds its encrypted credentials.
_ENCRYPTED = "sealed"
_CREDENTIALS = ("headers", "env", "supplied", "oauth", "state_key")


class Servers:
    """The saved servers, with their credentials."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def all(self) -> list[Server]:
        with self._database.reading() as db:
            return [_server(row) for row in db.execute("SELECT * FROM servers ORDER BY rowid")]

    def find(self, server_id: str) -> Server | None:
        return next((server for server in self.all() if server.id == server_id), None)

    def get(self, server_id: str) -> Server:
        if server := self.find(server_id):
            return server
        raise NotFoundError("That server is not saved here. It may have been removed.")

    def named(self, name: str) -> Server:
        servers = self.all()
        if server := next((server for server in servers if server.name == name), None):
            return server
        saved = ", ".join(server.name for server in servers)
        raise NotFoundError(
            f"“{name}” is neither an http(s) URL nor a saved server. Saved: {saved}. A command goes ",
            Setting.COMMAND,
            ".",
        )

    def free_name(self, name: str, own_id: str = "") -> str:
        """Returns the name, with a number after it if another server has it."""
        taken = {server.name for server in self.all() if server.id != own_id}
        names = (name if number == 1 else f"{name} ({number})" for number in count(1))
        return next(candidate for candidate in names if candidate not in taken)

    async def save(self, server: Server) -> Server:
        """Adds the server, or replaces the one that has its id."""
        saved = replace(server, id=server.id or new_id(), name=storable(server.name))
        saved = replace(saved, account=self._account_for(saved))
        ask_keyring_again()
        # Saving would lose what cannot be read just now.
        if (stored := self.find(saved.id)) and stored.live.locked:
            raise InputError(stored.live.locked)
        config = _config(saved, self._database.path and self._database.path.parent)

        def change(db: sqlite3.Connection) -> None:
            if db.execute(
                "SELECT 1 FROM servers WHERE name = ? AND id != ?", (saved.name, saved.id)
            ).fetchone():
                raise InputError(f"Another server is already named “{saved.name}”.")
            db.execute(
                "INSERT INTO servers VALUES (?, ?, ?)"
                " ON CONFLICT (id) DO UPDATE SET name = excluded.name, config = excluded.config",
                (saved.id, saved.name, config),
            )

        drops_secrets = stored and _secrets_of(stored) - _secrets_of(saved)
        was_plain = stored and has_credentials(stored) and not self.is_encrypted(saved.id)
        erases = drops_secrets or (was_plain and _ENCRYPTED in load(config))
        await (self._database.erase(change) if erases else self._database.write(change))
        return saved

    def is_encrypted(self, server_id: str) -> bool:
        with self._database.reading() as db:
            row = db.execute("SELECT config FROM servers WHERE id = ?", (server_id,)).fetchone()
            return bool(row) and _ENCRYPTED in load(row["config"])

    def _account_for(self, server: Server) -> str:
        """Returns the account under which a server's sign-in is kept.

        The first server at a URL shares the bare URL's account, which is empty. Later ones have their own.
        """
        accounts = {saved.id: saved.account for saved in self.all() if server.url and saved.url == server.url}
        return accounts.get(server.id, server.id if "" in accounts.values() else "")

    async def remove(self, server_id: str) -> None:
        def change(db: sqlite3.Connection) -> None:
            db.execute("DELETE FROM servers WHERE id = ?", (server_id,))
            db.execute("DELETE FROM settings WHERE name = 'server/' || ?", (server_id,))

        await self._database.erase(change)


def has_credentials(server: Server) -> bool:
    return any((server.headers, server.env, server.supplied, *_keys_of(server)))


def _keys_of(server: Server) -> tuple[str, ...]:
    return server.oauth.client_secret, server.oauth.private_key, server.state_key


def _secrets_of(server: Server) -> set[str]:
    """Returns the values in a server's settings that may be secret, also those in its URL or command."""
    named = (*masker_for(server).secrets, *server.supplied)
    return {*(value for _, value in named), *_keys_of(server)} - {""}


def _config(server: Server, folder: Path | None) -> str:
    """Returns a server's settings as JSON text, with the credentials encrypted if there is a keyring."""
    members = load(to_text(replace(server, live=Live()), "id", "name", "live"))
    if has_credentials(server) and (name := key_name(folder)):
        members[_ENCRYPTED] = encrypted(dump({field: members.pop(field) for field in _CREDENTIALS}), name)
    return dump(members)


def _server(row: sqlite3.Row) -> Server:
    """Reads a saved server. If its credentials cannot be decrypted, `live.locked` says why."""
    server = from_text(Server, row["config"], name=row["name"], id=row["id"])
    if _ENCRYPTED not in row["config"] or not (text := load(row["config"]).get(_ENCRYPTED)):
        return server
    try:
        return from_text(Server, row["config"], name=row["name"], id=row["id"], **load(decrypted(text)))
    except InputError as error:
        advice = "Unlock the keyring, or remove the server and add it again."
        return replace(
            server, live=Live(locked=f"The credentials of “{server.name}” are encrypted. {error} {advice}")
        )
