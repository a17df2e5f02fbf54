"""Reads and writes the files that a user names."""

import os
import shutil
import sys
from contextlib import nullcontext
from pathlib import Path

from inspector.errors import InputError
from inspector.limits import IMPORT_BYTES
from inspector.protocol.model import new_id


def read_file(name: str) -> bytes:
    """Returns a file's bytes. `-` is standard input.

    Of a file that is too large, it reads just enough for the trace reader to refuse it.
    """
    try:
        with nullcontext(sys.stdin.buffer) if name == "-" else Path(name).open("rb") as file:
            data: bytes = file.read(IMPORT_BYTES + 1)
    except OSError as error:
        raise InputError(f"{name} cannot be read: {error.strerror}.") from error
    return data


def make_folder_for(name: str) -> None:
    try:
        Path(name).parent.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"{name} cannot be written: {Path(name).parent}: {error.strerror}.") from error


def write_file(name: str, data: bytes) -> None:
    """Writes a file, and makes its folder. An existing file is replaced only once the new one is whole."""
    make_folder_for(name)
    try:
        if Path(name).exists() and not Path(name).is_file():
            Path(name).write_bytes(data)
        else:
            _replace(Path(name).resolve(), data)
    except OSError as error:
        raise InputError(f"{name} cannot be written: {error.strerror}.") from error


def create_file(name: str, data: bytes) -> None:
    """Writes a new file, and refuses to replace one."""
    if os.path.lexists(name):
        raise InputError(f"{name} exists already, and was left as it is.")
    write_file(name, data)


def _replace(path: Path, data: bytes) -> None:
    draft = path.with_name(f".mrtr-{new_id()}.tmp")
    try:
        draft.write_bytes(data)
        if path.exists():
            shutil.copymode(path, draft)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
