"""A scratch copy of a server's folder, so that its program leaves the user's data alone."""

import os
import re
import shutil
import sqlite3
import stat
import tempfile
import threading
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Literal, NamedTuple
from weakref import WeakValueDictionary

from inspector.client.folders import code_folder, folder_of, is_environment, typed_path, walk
from inspector.errors import InputError, Setting
from inspector.limits import COPY_BYTES, COPY_FILES, MIB
from inspector.protocol.model import Server
from inspector.protocol.tracebacks import COPY_PREFIX

# Node and uv look for these in the folders above, too.
_FOUND_ABOVE = ("node_modules", "package.json", "tsconfig.json", ".venv", "pyproject.toml", ".python-version")
_SQLITE_LOGS = ("-wal", "-journal")
_SQLITE_COMPANIONS = (*_SQLITE_LOGS, "-shm")
_LOCK_SECONDS = 2
_NAME_THE_FOLDER = ("Name the server's own folder with ", Setting.CWD, ".")


class _Item(NamedTuple):
    """One thing to put in a copy."""

    kind: Literal["folder", "file", "link"]
    # The file to read, or where the link leads.
    source: str = ""
    # A file's size and the time of its last change.
    stamp: tuple[int, int] = (0, 0)


class Scratch:
    """A private copy of a server's folder. Its methods block, and may be called from any thread."""

    def __init__(self, server: Server, restorable: bool) -> None:
        """Copies nothing yet. Only a `restorable` one keeps a snapshot to go back to."""
        self._written = folder_of(server)
        self._original = self._written.resolve()
        _refuse_if_unfit(server, self._original)
        self._temporary = tempfile.TemporaryDirectory(prefix=COPY_PREFIX, ignore_cleanup_errors=True)
        root = Path(self._temporary.name).resolve()
        self.folder = root / "run" / self._original.relative_to(self._original.anchor)
        self._snapshot = root / "snapshot" if restorable else None
        # What the user's folder held when it was last copied, by relative path.
        self._copied: dict[str, _Item] | None = None
        self._lock, self._removed = threading.Lock(), False
        _COPIES[self.folder] = self

    def fill(self) -> None:
        """Makes the copy. Later calls bring over the user's edits, unless it is restorable."""
        with self._working():
            if self._copied is None:
                items = _items_to_copy(self._original)
                self._put(items, self._snapshot or self.folder)
                if self._snapshot:
                    self._match(self._snapshot)
                self._link_what_is_above()
                self._copied = items
            elif not self._snapshot:
                self._take_edits(self._copied, items := _items_to_copy(self._original))
                self._copied = items

    def restore(self) -> None:
        """Puts back the files that differ from the snapshot."""
        with self._working():
            if self._snapshot and self._copied is not None:
                self._match(self._snapshot)

    def remove(self) -> None:
        # Set first, so that copying in another thread ends early.
        self._removed = True
        with self._lock:
            self._temporary.cleanup()

    def moved(self, server: Server) -> Server:
        """Gives the server with its folder, its arguments and its environment leading into the copy."""
        inherited = {name: self._with_copy_as_folder(value) for name, value in os.environ.items()}
        env = {name: value for name, value in inherited.items() if value != os.environ[name]}
        env |= {name: self._moved_word(value) for name, value in server.env} | {"PWD": str(self.folder)}
        env |= self._python_variables(server, {**os.environ, **env})
        command, start = (tuple(map(self._moved_word, words)) for words in (server.command, server.start))
        return replace(server, command=command, start=start, env=tuple(env.items()), cwd=str(self.folder))

    @contextmanager
    def _working(self) -> Iterator[None]:
        """Holds the lock, and turns an error of the file system into an `InputError`."""
        with self._lock:
            try:
                yield
            except OSError as error:
                reason = f"{error.strerror}: {error.filename}" if error.filename else error
                raise InputError(f"The folder {self._original} could not be copied. {reason}") from None

    def _put(self, items: Mapping[str, _Item], folder: Path) -> None:
        for name, item in {"": _Item("folder"), **items}.items():
            if self._removed:
                raise InputError("The scratch copy has been removed.")
            if item.kind == "folder":
                (folder / name).mkdir(parents=True, exist_ok=True)
                continue
            _delete(folder / name)
            if item.kind == "link":
                (folder / name).symlink_to(item.source, (folder / name).parent.joinpath(item.source).is_dir())
            elif not _is_companion(name, items):
                # A file that went away since it was listed is no longer data.
                with suppress(FileNotFoundError):
                    _copy_file(item, folder / name)

    def _match(self, snapshot: Path) -> None:
        """Makes the copy equal to the snapshot, touching only what differs."""
        wanted, found = _items_in_copy(snapshot), _items_in_copy(self.folder)
        differing = {name for name in wanted.keys() | found.keys() if not _same(wanted, found, name)}
        for name in sorted(differing & found.keys(), reverse=True):
            _delete(self.folder / name)
        self.folder.mkdir(parents=True, exist_ok=True)
        for name in sorted(differing & wanted.keys()):
            if wanted[name].kind == "folder":
                (self.folder / name).mkdir()
            else:
                shutil.copy2(snapshot / name, self.folder / name, follow_symlinks=False)

    def _take_edits(self, before: Mapping[str, _Item], now: Mapping[str, _Item]) -> None:
        """Brings what the user has edited in the original folder into the copy.

        A file that the server has changed in the copy is its data, and stays. So does a database.
        """
        found = _items_in_copy(self.folder)
        edited = {
            name
            for name in before.keys() | now.keys()
            if not _same(before, now, name) and _same(before, found, name)
            if not (_is_companion(name, now) or (name in found and _is_sqlite(self.folder / name)))
        }
        for name in edited & found.keys():
            if found[name].kind != "folder":
                _delete(self.folder / name)
        self._put({name: item for name, item in now.items() if name in edited}, self.folder)

    def _link_what_is_above(self) -> None:
        for original, copy in zip(self._original.parents, self.folder.parents, strict=False):
            for name in _FOUND_ABOVE:
                if os.path.exists(original / name):  # noqa: PTH110 - Path raises where access is denied
                    (copy / name).symlink_to(original / name, (original / name).is_dir())

    def _moved_word(self, word: str) -> str:
        """Returns an argument or a variable's value with its path, alone or after `=`, leading
        into the copy.
        """
        head, text = re.fullmatch(r"([\w.-]+=)?(.*)", word, re.DOTALL).groups("")  # type: ignore[union-attr]
        path = typed_path(text)
        if "\0" in text or not (path.is_absolute() or ".." in path.parts):
            return self._with_copy_as_folder(word)
        whole = self._original / path
        for real in (Path(os.path.realpath(whole.parent), whole.name), Path(os.path.realpath(whole))):
            if real.is_relative_to(self._original) and ".." not in real.parts and os.pathsep not in text[2:]:
                return (
                    f"{head}{self.folder / real.relative_to(self._original)}{text[len(text.rstrip('/')) :]}"
                )
        if not path.is_absolute() and os.path.exists(whole.parent):  # noqa: PTH110
            # What lies beside the folder is not beside the copy.
            return f"{head}{os.path.normpath(whole)}"
        return self._with_copy_as_folder(word)

    def _with_copy_as_folder(self, text: str) -> str:
        """Replaces the folder's path wherever it stands, as in a database URL or a list of paths."""
        spellings = "|".join(re.escape(str(folder)) for folder in (self._original, self._written))
        return re.sub(
            rf"(?<![\w.-])(?<!:/)(?:{spellings})(?=$|[/\\:;,?'\"\s&|)>`])", lambda _: str(self.folder), text
        )

    def _python_variables(self, server: Server, env: Mapping[str, str]) -> dict[str, str]:
        """Returns the variables that keep an editable Python package from running out of the
        user's folder.
        """
        program = shutil.which(server.program[0]) or self._original / typed_path(server.program[0])
        linked = (item.source for item in (self._copied or {}).values() if item.kind == "link")
        above = (folder / ".venv" for folder in self._original.parents)
        candidates = (*map(Path, linked), *above, Path(program).parent.parent)
        environments = [path for path in candidates if path.is_absolute() and is_environment(path)]
        sources = [
            str(self.folder / source.relative_to(self._original))
            for environment in environments
            for source in _editable_sources(environment)
            if source.is_relative_to(self._original)
        ]
        paths = os.pathsep.join(dict.fromkeys(filter(None, (env.get("PYTHONPATH"), *sources))))
        variables = {"PYTHONPATH": paths} if sources else {}
        # Or else `uv run` would install the copy into the user's environment.
        is_shared = any((folder / ".venv").is_symlink() for folder in (self.folder, *self.folder.parents))
        return variables | ({"UV_NO_SYNC": "1"} if is_shared else {})


_COPIES = WeakValueDictionary[Path, Scratch]()


def shell_command_in(folder: Path | None, line: str) -> tuple[str, dict[str, str] | None]:
    """Gives a command line and its environment. If `folder` is a copy, paths of the original lead there."""
    if not (folder and (copy := _COPIES.get(folder))):
        return line, None
    moved = copy._with_copy_as_folder
    return moved(line), {name: moved(value) for name, value in os.environ.items()} | {"PWD": str(folder)}


def _refuse_if_unfit(server: Server, folder: Path) -> None:
    """Refuses a folder that is missing, is as wide as the home folder, or does not hold the server's code."""
    if not folder.is_dir():
        raise InputError(f"The folder {folder} does not exist.")
    if any(wide.resolve().is_relative_to(folder) for wide in (Path.home(), Path(tempfile.gettempdir()))):
        raise InputError(
            f"The folder {folder} holds too much besides the server to be copied. ", *_NAME_THE_FOLDER
        )
    if not (code := code_folder(server).resolve()).is_relative_to(folder):
        raise InputError(
            f"The server's code is in {code}, outside the folder that would be copied, {folder}. "
            "Data beside that code would not be isolated. ",
            *_NAME_THE_FOLDER,
        )


def _items_to_copy(original: Path) -> dict[str, _Item]:
    """Lists what a copy needs, by relative path. What a link leads to outside the folder is copied too."""
    items: dict[str, _Item] = {}
    # Each real folder or file that is copied, with its place in the copy.
    places, waiting, size = {original: Path()}, [original], 0
    while waiting:
        for entry in walk(root := waiting.pop()):
            name, real = places[root] / os.path.relpath(entry.path, root), Path(entry.path)
            real = Path(os.path.realpath(real)) if entry.is_symlink() else real
            known = entry.is_symlink() and next(filter(real.is_relative_to, places), None)
            if known:
                item = _Item("link", os.path.relpath(places[known] / real.relative_to(known), name.parent))
            elif _stays_in_place(entry):
                item = _Item("link", str(real))
            elif entry.is_dir():
                item = _Item("folder")
            else:
                item = _Item("file", str(real), _stamp(real))
            if entry.is_symlink() and item.kind != "link":
                if original.is_relative_to(real):
                    raise InputError(
                        f"The link {entry.path} leads to {real}, which holds the folder to be copied."
                    )
                places[real] = name
                waiting += [real] if item.kind == "folder" else []
            items[str(name)] = item
            if (size := size + item.stamp[0]) > COPY_BYTES or len(items) > COPY_FILES:
                limit = f"{COPY_FILES:,} files or {COPY_BYTES // MIB:,} MiB"
                raise InputError(
                    f"The folder {original} is past a copy's limit of {limit}. ", *_NAME_THE_FOLDER
                )
    return items


def _stays_in_place(entry: os.DirEntry[str]) -> bool:
    """Tells whether it is linked to and not copied: an environment, a linked program, or no regular file."""
    try:
        mode = entry.stat().st_mode
    except OSError:
        return True
    if stat.S_ISDIR(mode):
        return is_environment(Path(entry.path))
    return not stat.S_ISREG(mode) or (entry.is_symlink() and bool(mode & stat.S_IXUSR))


def _items_in_copy(folder: Path) -> dict[str, _Item]:
    """Lists a copy, and follows no link."""
    return {
        os.path.relpath(entry.path, folder): (
            _Item("link", os.readlink(entry.path))  # noqa: PTH115 - Path would respell it
            if entry.is_symlink()
            else _Item("folder")
            if entry.is_dir()
            else _Item("file", entry.path, _stamp(entry.path))
        )
        for entry in walk(folder)
    }


def _same(left: Mapping[str, _Item], right: Mapping[str, _Item], name: str) -> bool:
    one, other = left.get(name), right.get(name)
    if one and other and one.kind == other.kind == "file":
        return one.stamp == other.stamp
    return one == other


def _stamp(path: str | Path) -> tuple[int, int]:
    with suppress(FileNotFoundError):
        status = Path(path).stat()
        return status.st_size, status.st_mtime_ns
    return 0, 0


def _delete(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


def _is_companion(name: str, items: Mapping[str, _Item]) -> bool:
    """Tells whether it is a file that SQLite keeps beside a database. `_copy_file` takes care of those."""
    database = items.get(name.rpartition("-")[0])
    return name.endswith(_SQLITE_COMPANIONS) and database is not None and database.kind == "file"


def _is_sqlite(path: Path) -> bool:
    if path.is_symlink() or not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(16) == b"SQLite format 3\0"


def _copy_file(item: _Item, target: Path) -> None:
    """Copies a file. A database that is in use is copied by SQLite, so that the copy is consistent.

    An idle one is copied as bytes, as opening it would leave files beside it.
    """
    logs = [suffix for suffix in _SQLITE_LOGS if Path(item.source + suffix).exists()]
    if not logs:
        shutil.copy2(item.source, target)
        if _stamp(item.source) == item.stamp or not _is_sqlite(target):
            return
        target.unlink()
    try:
        uri = f"{Path(item.source).as_uri()}?mode=ro"
        with closing(sqlite3.connect(uri, _LOCK_SECONDS, uri=True)) as source:
            # Takes the read lock now, as a backup would wait for it without end.
            source.executescript("BEGIN; SELECT count(*) FROM sqlite_master;")
            with closing(sqlite3.connect(target)) as copy:
                source.backup(copy)
        shutil.copystat(item.source, target)
    except sqlite3.Error:
        # It is locked or encrypted. With its log, it is as consistent as after a crash.
        for suffix in ("", *logs):
            shutil.copy2(item.source + suffix, f"{target}{suffix}")


def _editable_sources(environment: Path) -> Iterator[Path]:
    """Yields the folders from which a Python environment imports in place."""
    for packages in (*environment.glob("lib/*/site-packages"), environment / "Lib/site-packages"):
        for file in (*packages.glob("*.pth"), *packages.glob("__editable__*.py")):
            text = file.read_text(errors="replace") if file.is_file() else ""
            if file.suffix == ".pth":
                yield from filter(Path.is_absolute, map(Path, text.splitlines()))
            elif mapping := re.search(r"^MAPPING\b.*", text, re.MULTILINE):
                yield from (Path(package).parent for package in re.findall(r": '([^']+)'", mapping[0]))
