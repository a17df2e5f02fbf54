"""The recordings that a command is given: files, folders and stored ids."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from inspector.cli.files import read_file
from inspector.cli.loading import load_trace
from inspector.errors import InputError
from inspector.files.traces.files import SUFFIX
from inspector.limits import JSON_DEPTH
from inspector.protocol.model import TRACE_FORMAT, Conversation
from inspector.protocol.wire.jsontext import as_object, parse, text_of


@dataclass(frozen=True, eq=False)
class Source:
    name: str
    conversations: list[Conversation]

    @property
    def is_file(self) -> bool:
        return self.name != "-" and Path(self.name).is_file()

    @property
    def is_trace_file(self) -> bool:
        """False for a stored id, standard input and another tool's file."""
        if not self.is_file:
            return False
        data = read_file(self.name)
        document = parse(text_of(data, "replace"), 2 * JSON_DEPTH)
        return bool(as_object(document).get("format") == TRACE_FORMAT)

    def reread(self) -> "Source":
        return Source(self.name, load_trace(self.name)) if self.is_file else self


def load_sources(traces: Sequence[str]) -> list[Source]:
    """A file that is named twice is read once."""
    names: dict[Path, str] = {}
    for trace in traces:
        for name in _in_folder(trace) if trace and Path(trace).is_dir() else [trace]:
            names.setdefault(Path(name).absolute(), name)
    return [Source(name, load_trace(name)) for name in names.values()]


def _in_folder(folder: str) -> list[str]:
    if found := sorted(str(path) for path in Path(folder).rglob(f"*{SUFFIX}") if not path.is_dir()):
        return found
    raise InputError(f"The folder {folder} holds no *{SUFFIX} file.")
