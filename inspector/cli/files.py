"""Reads and writes the files that commands are given."""

import shutil
from collections.abc import Iterable, Mapping
from pathlib import Path

import click

from inspector.errors import InputError
from inspector.files.traces.files import SUFFIX
from inspector.limits import IMPORT_BYTES
from inspector.protocol.model import new_id


def read_file(name: str) -> bytes:
    """Reads just enough past the limit for the trace reader to refuse it. `-` is standard input."""
    try:
        with click.open_file(name, "rb") as file:
            data: bytes = file.read(IMPORT_BYTES + 1)
    except OSError as error:
        raise InputError(f"{name} cannot be read: {error.strerror}.") from error
    return data


def prepare_outputs(outputs: Mapping[str, str | None], inputs: Iterable[str] = ()) -> None:
    """Takes each flag's file. A name that cannot be used is refused before any call, not after."""
    taken = [Path(each).absolute() for each in inputs]
    wanted = {flag: name for flag, name in outputs.items() if name is not None}
    for flag, name in wanted.items():
        unfit = name in ("", "-") or Path(name).absolute() in taken
        if flag == "--junit" and (unfit or name.endswith(SUFFIX)):
            raise InputError(
                f"--junit takes the file to write the report to, such as report.xml, not “{name}”."
            )
        if unfit:
            raise InputError(f"{flag} takes a file of its own to write to, not “{name}”.")
        taken.append(Path(name).absolute())
    for name in wanted.values():
        try:
            Path(name).parent.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise InputError(f"{name} cannot be written: {Path(name).parent}: {error.strerror}.") from error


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
