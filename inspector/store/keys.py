"""The keys that encrypt saved credentials and tokens. They are in the system's keyring, where there is one.

The keyring holds a key and not the values, as some keyrings take no more than a short password.
"""

import base64
import secrets
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path

from inspector.errors import InputError

_SERVICE = "mrtr-inspector"
# This file holds the name of the data folder's key, so that the folder can be moved.
_NAME_FILE = "key-name"
# Why the keyring could not be used. A locked one prompts its user each time, so it is asked only once.
_refusals: list[str] = []


class _MissingKeyError(InputError):
    """The keyring works, but lacks the key."""


def ask_keyring_again() -> None:
    """Forgets that the keyring refused. Call it when the user does something that needs a key."""
    _refusals.clear()


def key_name(folder: Path | None) -> str:
    """Gives the name of the folder's key, which is made if need be. It is empty without a keyring.

    A keyring that is there but locked raises `InputError`, so that nothing is saved unencrypted by accident.
    """
    if folder is None:
        return ""
    try:
        with suppress(OSError, ValueError, _MissingKeyError):
            key_named(name := (folder / _NAME_FILE).read_text("ascii").strip())
            return name
        name = _new_key()
    except InputError as error:
        raise InputError(
            f"The credentials were not saved, as they could not be encrypted. {error} Unlock the keyring, "
            "or set PYTHON_KEYRING_BACKEND=keyring.backends.null.Keyring to save them unencrypted."
        ) from error
    if name:
        with suppress(OSError):
            (folder / _NAME_FILE).write_text(name, "ascii")
    return name


@cache
def key_named(name: str) -> str:
    """Returns the key that the system's keyring holds under a name."""
    import keyring  # Slow to import, and only a saved credential needs it.

    key = None
    with _using_keyring():
        key = keyring.get_password(_SERVICE, name)
    if not key:
        raise _MissingKeyError(f"The system's keyring has no key “{name}” for {_SERVICE}.")
    return key


@contextmanager
def _using_keyring() -> Iterator[None]:
    """Turns a keyring's refusal into `InputError`, and remembers it. Having no keyring is no refusal."""
    from keyring.errors import NoKeyringError

    if _refusals:
        raise InputError(_refusals[0])
    try:
        yield
    except NoKeyringError:
        pass
    # Each system's keyring fails with errors of its own.
    except Exception as error:
        _refusals.append(f"The system's keyring cannot be read ({type(error).__name__}).")
        raise InputError(_refusals[0]) from error


def encrypted(text: str, name: str) -> str:
    """Returns the text encrypted with the named key, prefixed with that name for `decrypted`."""
    from cryptography.fernet import Fernet

    return f"{name}:{Fernet(key_named(name)).encrypt(text.encode()).decode()}"


@cache
def decrypted(text: str) -> str:
    """Reverses `encrypted`, with the key that the text names."""
    from cryptography.fernet import Fernet, InvalidToken

    name, _, token = text.partition(":")
    try:
        return Fernet(key_named(name)).decrypt(token).decode()
    except (InvalidToken, ValueError) as error:
        raise InputError(
            f"The key “{name}” in the system's keyring cannot decrypt what was saved."
        ) from error


def _new_key() -> str:
    """Puts a new key in the keyring and returns its name, which is empty if there is no keyring."""
    import keyring

    name = secrets.token_hex(8)
    with _using_keyring():
        keyring.set_password(_SERVICE, name, base64.urlsafe_b64encode(secrets.token_bytes(32)).decode())
    # A keyring that is switched off takes a key and forgets it.
    with suppress(_MissingKeyError):
        key_named(name)
        return name
    return ""
