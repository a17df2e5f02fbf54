"""The keys that encrypt saved credentials and tokens. They are in the system's keyring, where there is one.

The keyring holds a key and not the values, as some keyrings take no more than a short password.
"""

import base64
import secrets
from contextlib import suppress
from functools import cache
from pathlib import Path

from inspector.errors import InputError

_SERVICE = "mrtr-inspector"
# Its text is the name of the data folder's key. So the folder can be moved.
_NAME_FILE = "key-name"


def key_name(folder: Path | None) -> str:
    """Of the folder's key, which is made if need be. Empty where no keyring works."""
    if folder is None:
        return ""
    with suppress(OSError, ValueError, InputError):
        key_named(name := (folder / _NAME_FILE).read_text("ascii").strip())
        return name
    if name := _new_key(folder):
        with suppress(OSError):
            (folder / _NAME_FILE).write_text(name, "ascii")
    return name


@cache
def key_named(name: str) -> str:
    import keyring  # Slow to import, and only a saved credential needs it.

    try:
        key = keyring.get_password(_SERVICE, name)
    # Each system's keyring fails with errors of its own.
    except Exception as error:
        raise InputError(f"The system's keyring cannot be read ({type(error).__name__}).") from error
    if not key:
        raise InputError(f"The system's keyring has no key “{name}” for {_SERVICE}.")
    return key


def sealed(text: str, name: str) -> str:
    from cryptography.fernet import Fernet

    return f"{name}:{Fernet(key_named(name)).encrypt(text.encode()).decode()}"


@cache
def unsealed(text: str) -> str:
    from cryptography.fernet import Fernet, InvalidToken

    name, _, token = text.partition(":")
    try:
        return Fernet(key_named(name)).decrypt(token).decode()
    except (InvalidToken, ValueError) as error:
        raise InputError(f"The key “{name}” in the system's keyring does not fit.") from error


@cache
def _new_key(folder: Path) -> str:
    """Tried once for a folder, as a locked keyring may ask its user each time."""
    import keyring

    name = secrets.token_hex(8)
    with suppress(Exception):
        keyring.set_password(_SERVICE, name, base64.urlsafe_b64encode(secrets.token_bytes(32)).decode())
        # One that is switched off takes a key and forgets it.
        key_named(name)
        return name
    return ""
