"""Opens the state that an SDK has sealed, with the user's own key, and seals an edit again.

State is opened only to be shown or edited. What is recorded stays sealed, and Check never gets a key.
"""

import hmac
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime

from inspector.client.configs.resolving import resolve
from inspector.client.session import Session
from inspector.client.sessions import Sessions
from inspector.errors import InputError
from inspector.protocol.diff import Change, changes
from inspector.protocol.model import BUILT_IN_MODES, Server, now
from inspector.protocol.state import PYTHON, TYPESCRIPT, Decoded, decode, sealed_by, to_base64url, with_tag_of
from inspector.protocol.wire.jsontext import (
    Json,
    JsonObject,
    as_object,
    dump,
    is_number,
    parse,
    spelled,
)
from inspector.secrets.credentials import masker_for
from inspector.secrets.judging import names_a_secret
from inspector.secrets.marks import PLAIN_MARK, mark
from inspector.secrets.masking import Masker
from inspector.secrets.names import without_named
from inspector.strings import decode_base64

# Both SDKs refuse a key with fewer bytes.
_SHORTEST_KEY = 32
_FIXED_KEY = {
    PYTHON: "RequestStateSecurity(keys=[KEY])",
    TYPESCRIPT: "createRequestStateCodec({ key: KEY })",
}
_WHERE_TO_GIVE = "on the server's page, with --state-key or state_key=, or in MRTR_STATE_KEY"
_BUILT_IN = "The playground's key never leaves its process, so this state cannot be opened."
_CLAIMS = {
    "exp": "expires",
    "iat": "issued",
    "m": "method",
    "t": "name or URI",
    "a": "arguments' digest",
    "aud": "audience",
    "p": "user's digest",
    "b": "binding's digest",
    "v": "version",
}
# The mark of a secret in an opened payload ends in a digest, so that a change of the secret shows.
_PAYLOAD_MARK = re.compile(r"\[secret:[\w.-]+\.x[0-9a-f]{8}\]")


class StateKey:
    """Decodes state for a person. With the server's key it also opens what the SDKs have sealed.

    `masker` knows the server's credentials. `problem` says why there is no key that can be used.
    """

    def __init__(self, text: str = "", masker: Masker | None = None, problem: str = "") -> None:
        self._given = bool(text)
        self._keys = [key for key in dict.fromkeys(_readings_of(text)) if len(key) >= _SHORTEST_KEY]
        self._masker = masker or Masker()
        self._problem = problem
        self._hidden: dict[str, Json] = {}

    def decode(self, state: Json, seal: bool = True) -> Decoded:
        """Gives the server's own state as the value, and the SDK's envelope apart.

        Encoding an edit keeps the envelope. It makes a new seal, or keeps the old one if `seal` is false.
        """
        if (sdk := sealed_by(state)) == PYTHON:
            return self._decrypted(state, seal)
        return self._verified(state, seal) if sdk == TYPESCRIPT else decode(state)

    def changes(self, before: Json, after: Json) -> list[Change]:
        """Gives what differs between the payloads of two states, if both can be read."""
        old, new = self.decode(before), self.decode(after)
        return changes(old.value, new.value) if old.readable and new.readable else []

    def _decrypted(self, state: str, seal: bool) -> Decoded:
        """Opens state that the Python SDK has encrypted, if one of the keys fits."""
        for key in self._keys:
            # The SDK takes about a second to load, so that waits until there is something to open.
            from mcp.server.request_state import AESGCMRequestStateCodec, InvalidRequestState

            codec = AESGCMRequestStateCodec([key])
            with suppress(InvalidRequestState):
                text = codec.unseal(state).decode(errors="replace")
                break
        else:
            locked = replace(decode(state), encoding=f"sealed by the {PYTHON}")
            return replace(locked, sdk=PYTHON, locked=self._why_locked(PYTHON))
        # A server that calls the codec itself has no envelope of the SDK's.
        claims = as_object(parse(text))
        enveloped = isinstance(claims.get("s"), str) and "exp" in claims
        own = decode(claims["s"] if enveloped else text)

        def write(value: Json) -> str:
            edited = spelled(own.encode(self._restored(value)))
            token = codec.seal(
                (dump(claims | {"s": edited}) if enveloped else edited).encode(errors="backslashreplace")
            )
            return token if seal else with_tag_of(state, token)

        return Decoded(
            state,
            f"sealed by the {PYTHON}",
            self._shown(own.value, "", key),
            sdk=PYTHON,
            opened=True,
            envelope={name: claim for name, claim in claims.items() if enveloped and name != "s"},
            _write=write,
        )

    def _verified(self, state: str, seal: bool) -> Decoded:
        """Decodes state that the TypeScript SDK has signed, and checks the signature if there is a key.

        The payload is readable without one. It is recorded masked, but was signed as it was sent.
        """
        whole = decode(state)
        sent = self._masker.restore_text(state)
        key = next((key for key in self._keys if _signed(sent, key) == sent), None)

        def write(value: Json) -> Json:
            edited = whole.encode(whole.value | {"p": value})
            if key is None or not seal:
                return edited
            signature = _signed(self._masker.restore_text(edited), key).rpartition(".")[2]
            return f"{edited.rpartition('.')[0]}.{signature}"

        return Decoded(
            state,
            f"signed by the {TYPESCRIPT}",
            whole.value["p"],
            signed=True,
            sdk=TYPESCRIPT,
            opened=key is not None,
            locked="" if key else self._why_locked(TYPESCRIPT),
            envelope={name: claim for name, claim in whole.value.items() if name != "p"},
            _write=write,
        )

    def _why_locked(self, sdk: str) -> str:
        if self._problem:
            return self._problem
        if not self._given:
            goal = "open and edit it" if sdk == PYTHON else "check its signature and sign an edit"
            return (
                f"To {goal}, give the server a fixed key, as in {_FIXED_KEY[sdk]}. "
                f"Give the inspector the same key {_WHERE_TO_GIVE}."
            )
        if not self._keys:
            return f"The state key is too short: the {sdk} takes only keys of {_SHORTEST_KEY} bytes or more."
        return (
            "The state key does not fit this state. Either the state was altered, or the server used "
            f"another key than the one given here. Its key is the one in {_FIXED_KEY[sdk]}."
        )

    def _shown(self, value: Json, name: str, key: bytes) -> Json:
        """Puts marks in place of the server's credentials, and of other values that look secret."""
        if isinstance(value, dict):
            return {member: self._shown(item, member, key) for member, item in value.items()}
        if isinstance(value, list):
            return [self._shown(item, name, key) for item in value]
        if not ((isinstance(value, str) and value) or is_number(value)):
            return value
        text = self._masker.hide_text(value) if isinstance(value, str) else dump(value)
        named = names_a_secret(name)
        if PLAIN_MARK.fullmatch(text) or not (named or without_named(text) != text):
            return text if isinstance(value, str) else value
        digest = hmac.digest(key, b"mark:" + dump(value).encode(), "sha256")[:4].hex()
        hidden = mark(f"{name if named else 'value'}.x{digest}")
        self._hidden[hidden] = value
        return hidden

    def _restored(self, value: Json) -> Json:
        """Puts back the values whose marks an edit has left in place."""
        if isinstance(value, dict):
            return {member: self._restored(item) for member, item in value.items()}
        if isinstance(value, list):
            return [self._restored(item) for item in value]
        if not isinstance(value, str):
            return value
        if value in self._hidden:
            return self._hidden[value]
        if unknown := _PAYLOAD_MARK.search(value):
            raise InputError(f"{unknown[0]} cannot be put back here. Type the whole value in its place.")
        return self._masker.restore_text(value)


def session_key(session: Session) -> StateKey:
    """Gives the key of a connected server. Its masker also knows the tokens of a sign-in."""
    if session.server.id in BUILT_IN_MODES:
        return StateKey(problem=_BUILT_IN)
    return StateKey(session.server.state_key, session.masker)


def state_key(server: Server | None, sessions: Sessions | None = None, given: str | None = None) -> StateKey:
    """Gives the key for a server's state: the given one, else the server's own, else the environment's."""
    if server and sessions and not given and (session := sessions.latest(server)):
        return session_key(session)
    server = server or Server("")
    if server.id in BUILT_IN_MODES:
        return StateKey(problem=_BUILT_IN)
    try:
        ready = resolve(replace(server, state_key=given or server.state_key))
    except InputError as error:
        return StateKey(given or "", problem="" if given else str(error))
    return StateKey(ready.state_key, masker_for(ready) if ready.state_key else None)


def envelope_facts(envelope: JsonObject) -> list[tuple[str, str]]:
    """Gives the claims of an SDK's envelope, each with a label in plain words."""
    facts = []
    for name in dict.fromkeys((*(known for known in _CLAIMS if known in envelope), *envelope)):
        text = spelled(envelope[name])
        if name in ("exp", "iat") and is_number(envelope[name]):
            with suppress(OverflowError, OSError, ValueError):
                moment = datetime.fromtimestamp(float(text), UTC)
                passed = ", which has passed" if name == "exp" and moment < now() else ""
                text = f"{moment:%Y-%m-%d %H:%M:%S} UTC{passed}"
        facts.append((_CLAIMS.get(name, name), text))
    return facts


def _readings_of(text: str) -> Iterator[bytes]:
    """Yields the bytes that a server may have made of this text, or of each key in a list.

    A seal fits only one key, so trying them all cannot open state in the wrong way.
    """
    for key in (text, *re.split(r"[,\s]+", text)) if text else ():
        yield key.encode(errors="surrogateescape")
        # A server that reads its key from a file often keeps the end of the line.
        yield key.encode(errors="surrogateescape") + b"\n"
        for decoder in (bytes.fromhex, decode_base64):
            with suppress(ValueError):
                yield decoder(key)


def _signed(token: str, key: bytes) -> str:
    """Gives the token with the signature that the TypeScript SDK would make for it."""
    body = token.rpartition(".")[0]
    return f"{body}.{to_base64url(hmac.digest(key, body.encode(), 'sha256'))}"
