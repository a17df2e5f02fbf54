"""Reads and writes the files that commands are given."""

import shutil
from pathlib import Path

import click

from inspector.errors import InputError
from inspector.limits import IMPORT_BYTES
from inspector.model import new_id


def read_file(name: str) -> bytes:
    """Reads just enough past the limit for the trace reader to refuse it. `-` is standard input."""
    try:
        with click.open_file(name, "rb") as file:
            data: bytes = file.read(IMPORT_BYTES + 1)
    except OSError as error:
        raise InputError(f"{name} cannot be read: {error.strerror}.") from error
    return data


def write_file(name: str, data: bytes) -> None:
    """A file that exists is replaced only once the new one is whole. `-` is standard output."""
    if name == "-":
        click.echo(data, nl=False)
        return
    try:
        if Path(name).exists() and not Path(name).is_file():
            Path(name).write_bytes(data)
        else:
            _replace(Path(name).resolve(), data)
    except OSError as error:
        raise InputError(f"{name} cannot be written: {error.strerror}.") from error


def _replace(path: Path, data: bytes) -> None:
    draft = path.with_name(f".mrtr-{new_id()}.tmp")
    try:
        draft.write_bytes(data)
        if path.exists():
            shutil.copymode(path, draft)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
