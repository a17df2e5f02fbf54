"""The recordings that a command reads, and the files that it will write."""

import asyncio
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from inspector.cli.options import data_dir
from inspector.errors import InputError
from inspector.files.disk import make_folder_for
from inspector.files.traces.files import SUFFIX
from inspector.store import Store


@contextmanager
def history_store() -> Iterator[Store]:
    """Opens the store for reading, after marking as interrupted the rounds whose process is gone."""
    with Store(data_dir()) as store:
        asyncio.run(store.recorder.close_abandoned())
        yield store


def prepare_outputs(outputs: Mapping[str, str | None], inputs: Iterable[str] = ()) -> None:
    """Checks the names of the files to write, and creates their folders. `outputs` maps flags to names.

    Commands do this first, so that a bad name is refused before any call is made. An output may not be an
    input or another output.
    """
    taken = [Path(name).absolute() for name in inputs]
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
        make_folder_for(name)
