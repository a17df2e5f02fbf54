"""OAuth sign-in to HTTP servers. `Sessions.sign_ins` is the way in.

Requests get their token, and renew it, by themselves. One that needs a person never waits for one:

- A connect raises `SignInRequiredError`.
- A round ends with the server's 401 or 403 and the failure "sign_in"; ask `needs_sign_in`.

Then `start` gives the URL to open, the browser comes back to `CALLBACK_PATH`, and `finish` takes that URL.
After it, connect again or send the same draft again. Open sessions use the new token at once.

Importing `mcp` is slow, so `oauth` and what it imports are loaded only for a server that has a sign-in.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from urllib.parse import parse_qs

from inspector.client.auth.known import SignInStore, has_own_authorization, sign_in_key
from inspector.client.auth.sign_in import CALLBACK_PATH, SignedOut, SignIn, Status
from inspector.client.configs.resolving import resolve
from inspector.errors import InputError, SignInError
from inspector.protocol.model import Frame, Round, Server

__all__ = ["CALLBACK_PATH", "Finished", "SignIn", "SignIns", "SignedOut", "Status", "needs_sign_in"]

_MOST_PENDING = 50


def needs_sign_in(round: Round) -> bool:
    """Says whether the server refused this round, and may take it once a person has signed in."""
    return bool(round.frames) and round.frames[-1].failure == "sign_in"


@dataclass(frozen=True)
class Finished:
    """Whose sign-in a callback belongs to, and where to go on afterwards."""

    # Both as they were given to `start`.
    server: Server
    then: str


class SignIns:
    """Signs in to servers and out of them, and gives their requests tokens.

    Methods take a server as it is saved. Tokens are kept by its URL, its `account` and its client.
    """

    def __init__(self, folder: Path | None, log: Callable[[Server, Frame], None]) -> None:
        """Without a data folder, sign-ins last as long as this object. `log` gets masked frames."""
        self._store = SignInStore(folder and folder / "sign-ins")
        self._log = log
        self._by_server: dict[tuple[Server, str], SignIn] = {}
        self._pending: dict[str, tuple[SignIn, Finished]] = {}

    def of(self, server: Server) -> SignIn | None:
        """Returns a server's sign-in. It is None for a command, or if the server has its own Authorization
        header.
        """
        if server.command or not server.url:
            return None
        server = resolve(server)
        if has_own_authorization(server):
            return None
        key = replace(server, capabilities=None, protocol="auto", profile=None), server.account
        if key not in self._by_server:
            self._by_server[key] = SignIn(server, self._store, partial(self._log, server))
        return self._by_server[key]

    def has_tokens(self, server: Server) -> bool:
        """Says whether tokens are kept for a server. It writes nothing, and loads no OAuth library."""
        return not server.command and bool(server.url) and self._store.note(resolve(server)).has_tokens

    def is_encrypted(self, server: Server) -> bool:
        return bool(self._store.note(resolve(server)).key_name)

    async def status(self, server: Server) -> Status:
        """Returns where a server's sign-in stands, without contacting any server."""
        try:
            sign_in = self.of(server)
        except InputError:
            sign_in = None
        return await sign_in.status() if sign_in else Status("none")

    async def start(self, server: Server, redirect_base: str, then: str = "") -> str:
        """Gives the authorization URL, for the scopes that the server last asked for.

        `redirect_base` is like http://127.0.0.1:8000, and `CALLBACK_PATH` is added to it. `then` is kept
        here, and comes back from `finish`. Raises `SignInError`, which names the step, or `InputError`.
        """
        sign_in = self.required(server)
        url, state = await sign_in.start(redirect_base)
        self._pending[state] = (sign_in, Finished(server, then))
        if len(self._pending) > _MOST_PENDING:
            del self._pending[next(iter(self._pending))]
        return url

    def pending(self, callback_url: str) -> Finished | None:
        """Returns what `finish` would, without using up the `state`. It tells whose sign-in has failed."""
        found = self._pending.get(_state_in(callback_url))
        return found[1] if found else None

    async def finish(self, callback_url: str) -> Finished:
        """Completes a sign-in, given the URL that the browser came back to.

        The URL's `state` alone authenticates it, and only once. Raises `SignInError` for a state that is
        unknown or used, and when the sign-in was refused.
        """
        if (found := self._pending.pop(_state_in(callback_url), None)) is None:
            raise SignInError("callback", "This sign-in was not started here, or is over. Start it again.")
        await found[0].finish(callback_url)
        return found[1]

    async def sign_out(self, server: Server) -> SignedOut:
        """Forgets a server's tokens, and revokes them if the issuer can.

        If the server's settings name no client, it does so for every client that has signed in there.
        """
        return await self._end(self._sign_ins_at(server))

    async def sign_out_for_good(self, server: Server, others: Sequence[Server]) -> SignedOut:
        """Ends all the sign-ins of a saved server that is removed, also those made with its earlier settings.

        A sign-in that one of the `others` has taken over stays.
        """
        taken = {sign_in_key(_filled_in(other)) for other in others}
        earlier = [old for old in self._store.made_for(_filled_in(server)) if sign_in_key(old) not in taken]
        return await self._end([*earlier, *self._sign_ins_at(server)])

    def _sign_ins_at(self, server: Server) -> list[Server]:
        """Returns the server once for each client that a sign-out applies to."""
        if server.command or not server.url:
            return []
        server = _filled_in(server)
        names_client = server.oauth.client_id or server.oauth.client_metadata_url
        return [server] if names_client else [*self._store.clients_at(server), server]

    async def _end(self, servers: list[Server]) -> SignedOut:
        """Signs out of these servers, and drops their unfinished sign-ins."""
        keys = set(map(sign_in_key, servers))
        self._pending = {
            state: pending
            for state, pending in self._pending.items()
            if sign_in_key(_filled_in(pending[1].server)) not in keys
        }
        ended = [
            await SignIn(server, self._store, partial(self._log, server)).sign_out() for server in servers
        ]
        problems = tuple(problem for result in ended for problem in result.problems)
        return SignedOut(any(result.had_tokens for result in ended), problems)

    def required(self, server: Server) -> SignIn:
        """Returns a server's sign-in, or raises an error that says why it can have none."""
        if sign_in := self.of(server):
            return sign_in
        if server.command or not server.url:
            raise InputError(f"“{server.name}” runs on this machine, and has no sign-in.")
        raise InputError(f"“{server.name}” has an Authorization header of its own. Remove it to sign in.")


def _state_in(callback_url: str) -> str:
    return parse_qs(callback_url.partition("?")[2]).get("state", [""])[0]


def _filled_in(server: Server) -> Server:
    """Returns the server with its variables filled in, or as it is if one of them has no value."""
    try:
        return resolve(server)
    except InputError:
        # Its sign-in can still be found, unless the variable is in its URL.
        return server
