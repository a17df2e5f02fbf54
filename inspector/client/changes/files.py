"""Watches the files of a server that we have started: SQLite by row, JSON by path, others as a whole.

It takes no lock, so it cannot block the server: a database is copied as bytes, and only the copy is opened.
A file whose size and times are the same is not read at all, so a round that changes nothing costs little.
"""

import asyncio
import os
import re
import shutil
import sqlite3
import time
from collections.abc import Iterator
from contextlib import closing, suppress
from dataclasses import dataclass
from hashlib import blake2s
from itertools import count, islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TypeAlias

from inspector.answers.varying.wording import without_varying
from inspector.client.changes.readings import MOST_CHANGES, Comparer, Difference, differences
from inspector.client.folders import data_files
from inspector.client.session import Session
from inspector.limits import MIB
from inspector.protocol.model import DataChange, Round
from inspector.protocol.model.changes import ChangeKind, WatcherKind
from inspector.protocol.wire.jsontext import ABSENT, Json, parse
from inspector.secrets.judging import looks_secret

MOST_FILES = 5000
# Larger ones are only seen as changed.
LARGEST_DATABASE = 512 * MIB
LARGEST_READ = 16 * MIB
_MOST_KEPT = 128 * MIB
_SQLITE_HEADER = b"SQLite format 3\0"
_JOURNALS = ("-wal", "-journal")
# SQLite puts these beside a database.
_HELPERS = (*_JOURNALS, "-shm")
# The inspector's own files, which may lie in the same folder.
_OWN_FILE = re.compile(r"^inspector\.(format-\d+\.)?db|\.mrtr\.json$|\.mrtr-notes$")
_COPY_ATTEMPTS = 3
_GAINED_BYTES = 1000

# The inode, size and times of a file, and then of its journals.
Signature: TypeAlias = tuple[int, ...]


@dataclass(frozen=True)
class _Snapshot:
    """One file as it was last seen."""

    signature: Signature
    # It was written so shortly before that another write may leave its times as they are.
    is_recent: bool
    digest: str
    # For JSON: its bytes. For a database: the copy.
    content: bytes | Path | None = None
    # For a file that is new or has only grown: the start of what it has gained.
    gained: str = ""


class Files:
    """The watcher of one server's folder."""

    kind: WatcherKind = "file"
    name = "its files"

    def __init__(self) -> None:
        self.note = ""
        self._folder: Path | None = None
        self._known: dict[str, _Snapshot] = {}
        self._comparers: dict[str, Comparer] = {}
        # The targets of whole files that change by themselves.
        self._noise = set[str]()
        # It is removed with this object, or when the program ends.
        self._copies = TemporaryDirectory(prefix="mrtr-watch-")
        self._numbers = count()
        # How many bytes of JSON the snapshots hold.
        self._kept = 0

    async def begin(self, session: Session) -> None:
        await asyncio.to_thread(self._look, session.folder, compare=False)

    async def learn_noise(self, session: Session) -> None:
        await asyncio.to_thread(self._look, session.folder, learn=True)

    async def changes(self, session: Session, round: Round) -> list[DataChange]:
        return await asyncio.to_thread(self._look, session.folder)

    def _look(self, folder: Path | None, compare: bool = True, learn: bool = False) -> list[DataChange]:
        """Brings the snapshots up to date, and returns what has changed. With `learn`, that is taken as
        noise.
        """
        if folder is None or (self.note and folder == self._folder):
            return []
        self._folder, signatures = folder, _signatures(folder)
        if signatures is None:
            self.note = (
                f"The server's folder holds more than {MOST_FILES:,} files, so none is watched. "
                "Start the server in a smaller folder."
            )
            return []
        changes: list[DataChange] = []
        for name in sorted(signatures.keys() | self._known.keys()):
            old, signature = self._known.get(name), signatures.get(name)
            if old and old.signature == signature and not old.is_recent:
                continue
            new = self._snapshot(folder / name, signature, old) if signature else None
            if compare and (old and old.digest) != (new and new.digest):
                changes += self._compare(name, old, new, learn)
            if old and isinstance(old.content, Path):
                shutil.rmtree(old.content.parent, ignore_errors=True)
            elif old and isinstance(old.content, bytes):
                self._kept -= len(old.content)
            self._known.pop(name, None)
            self._known |= {name: new} if new else {}
        return changes[:MOST_CHANGES]

    def _snapshot(self, path: Path, signature: Signature, old: _Snapshot | None) -> _Snapshot | None:
        """Reads a file into a snapshot. Returns None if the file has gone."""
        size, written = signature[1], max(signature[2::4])
        # Some file systems count whole seconds.
        is_recent = time.time_ns() - written < (2e9 if written % 10**9 == 0 else 2e7)
        unread = _Snapshot(signature, False, _digest(ascii(signature).encode()))
        try:
            with path.open("rb") as file:
                is_database = (start := file.read(len(_SQLITE_HEADER))) == _SQLITE_HEADER
                if is_database and size <= LARGEST_DATABASE:
                    return _Snapshot(signature, is_recent, str(next(self._numbers)), self._copy(path))
                if is_database or size > LARGEST_READ:
                    return unread
                data = start + file.read(LARGEST_READ)
        except FileNotFoundError:
            return None
        except OSError:
            return unread
        is_json = path.suffix == ".json" and self._kept + len(data) <= _MOST_KEPT
        self._kept += len(data) * is_json
        start_of_new = old.signature[1] if old else 0
        has_grown = old is None or _digest(data[:start_of_new]) == old.digest
        gained = data[start_of_new:][:_GAINED_BYTES].decode(errors="replace") if has_grown else ""
        return _Snapshot(signature, is_recent, _digest(data), data if is_json else None, gained)

    def _copy(self, path: Path) -> Path:
        """Copies a database with its journals, again if the server wrote meanwhile."""
        copy = Path(self._copies.name, str(next(self._numbers)), "data")
        for _ in range(_COPY_ATTEMPTS):
            shutil.rmtree(copy.parent, ignore_errors=True)
            copy.parent.mkdir()
            before = _signature(os.fspath(path))
            shutil.copyfile(path, copy)
            for journal in _JOURNALS:
                with suppress(FileNotFoundError):
                    shutil.copyfile(f"{path}{journal}", f"{copy}{journal}")
            if _signature(os.fspath(path)) == before:
                break
        return copy

    def _compare(
        self, name: str, old: _Snapshot | None, new: _Snapshot | None, learn: bool
    ) -> list[DataChange]:
        """Returns the changes to one file: by row or value where it can, and else for the file as a whole."""
        target = without_varying(name)
        # The content of a file of secrets is never shown.
        found = None if any(map(looks_secret, name.split("/"))) else _differences_inside(old, new)
        if found is not None:
            comparer = self._comparers.setdefault(target, Comparer(self.kind, target))
            if learn:
                comparer.learn_from(found)
            return comparer.changes_in(found)
        self._noise |= {target} if learn else set()
        if target in self._noise:
            return []
        gained = new.gained if new else ""
        kind: ChangeKind = "removed" if not new else "changed" if old and not gained else "added"
        before, after = (snapshot.digest if snapshot else "" for snapshot in (old, new))
        grown = new.signature[1] - (old.signature[1] if old else 0) if new else 0
        summary = f"added {grown} bytes" if kind == "added" else f"{kind} the file"
        summary += f" ({name})" if name != target else ""
        if old and gained:
            # Each addition stands by itself, as a new row does.
            before = ""
        return [DataChange(self.kind, target, summary, kind, None, before, after, gained)]


def _signatures(folder: Path) -> dict[str, Signature] | None:
    """Gives each file's signature by its path in the folder, or None if there are too many."""
    entries = list(islice(data_files(folder), MOST_FILES + 1))
    if len(entries) > MOST_FILES:
        return None
    paths, own_output = {entry.path for entry in entries}, _own_output()
    helpers = {path for path in paths if path.endswith(_HELPERS) and path.rpartition("-")[0] in paths}
    with_helpers = {path.rpartition("-")[0] for path in helpers}
    found, start = {}, len(os.fspath(folder)) + 1
    for entry in entries:
        if (path := entry.path) in helpers or _OWN_FILE.search(entry.name):
            continue
        journals = (
            [journal for journal in _JOURNALS if path + journal in paths] if path in with_helpers else ()
        )
        if (signature := _signature(path, journals)) and signature[0] not in own_output:
            found[path[start:].replace(os.sep, "/")] = signature
    return found


def _signature(path: str, journals: tuple[str, ...] | list[str] = _JOURNALS) -> Signature:
    """Returns the inode, size and times of a file and of its journals. It is empty if none exists."""
    numbers: Signature = ()
    for ending in ("", *journals):
        try:
            facts = os.stat(path + ending)  # noqa: PTH116 - a Path for each file would double the cost of a look
        except OSError:
            continue
        numbers += (facts.st_ino, facts.st_size, facts.st_mtime_ns, facts.st_ctime_ns)
    return numbers


def _own_output() -> set[int]:
    """Gives the inodes of the inspector's own output, which may have been sent to a file in the folder."""
    inodes = set[int]()
    for descriptor in (1, 2):
        with suppress(OSError):
            inodes.add(os.fstat(descriptor).st_ino)
    return inodes - {0}


def _digest(data: bytes) -> str:
    return blake2s(data, digest_size=8).hexdigest()


def _differences_inside(old: _Snapshot | None, new: _Snapshot | None) -> list[Difference] | None:
    """Gives the rows or values that differ. It is None for a file that can only be compared as a whole."""
    before, after = (snapshot.content if snapshot else ABSENT for snapshot in (old, new))
    if isinstance(after, Path) and (old is None or isinstance(before, Path)):
        with suppress(sqlite3.Error):
            return list(_rows_that_differ(before if isinstance(before, Path) else None, after))
    elif all(side is ABSENT or isinstance(side, bytes) for side in (before, after)):
        values = [parse(side) if isinstance(side, bytes) else ABSENT for side in (before, after)]
        if all(value is ABSENT or isinstance(value, dict | list) for value in values):
            return list(islice(differences(values[0], values[1]), 10 * MOST_CHANGES))
    return None


def _rows_that_differ(old: Path | None, new: Path) -> Iterator[Difference]:
    """Yields the differences between two copies of a SQLite database."""
    with closing(sqlite3.connect(new)) as db:
        db.text_factory = lambda data: data.decode(errors="replace")
        db.execute("ATTACH ? AS old", (os.fspath(old) if old else ":memory:",))
        before, after = _tables(db, "old"), _tables(db, "main")
        for table in dict.fromkeys((*after, *before)):
            if table in before and table in after and before[table] == after[table]:
                yield from _changed_rows(db, table, after[table])
            elif table in before:
                yield Difference(
                    table, {"columns": before[table]}, {"columns": after[table]} if table in after else ABSENT
                )
            else:
                names = ", ".join(map(_quoted, after[table]))
                query = f"SELECT {names} FROM main.{_quoted(table)} LIMIT {MOST_CHANGES}"
                yield from (Difference(table, ABSENT, _row(after[table], row)) for row in db.execute(query))


def _tables(db: sqlite3.Connection, schema: str) -> dict[str, list[str]]:
    """Gives the columns of each table. SQLite's own tables and those behind a search index are left out."""
    listed = db.execute(f"SELECT name, rootpage FROM {schema}.sqlite_master WHERE type = 'table'").fetchall()
    internal = ("sqlite_", *(f"{name}_" for name, page in listed if not page))
    return {
        name: [column for (column,) in db.execute("SELECT name FROM pragma_table_info(?, ?)", (name, schema))]
        for name, page in listed
        if page and not name.startswith(internal)
    }


def _changed_rows(db: sqlite3.Connection, table: str, columns: list[str]) -> Iterator[Difference]:
    """Yields the rows of a table that differ.

    Rows are paired by their primary key, or else by their rowid.
    """
    declared = db.execute("SELECT name FROM pragma_table_info(?, 'main') WHERE pk ORDER BY pk", (table,))
    keys, names = [_quoted(name) for (name,) in declared] or ["rowid"], list(map(_quoted, columns))
    ours, theirs = (", ".join(f"{side}.{name}" for name in names) for side in "ab")
    paired = " AND ".join(f"a.{key} IS b.{key}" for key in keys)
    for one, other in (("main", "old"), ("old", "main")):
        lacking = f"b.{keys[0]} IS NULL"
        differs = f"{lacking} OR ({ours}) IS NOT ({theirs})" if one == "main" else lacking
        query = (
            f"SELECT {lacking}, {ours}, {theirs} FROM {one}.{_quoted(table)} AS a"
            f" LEFT JOIN {other}.{_quoted(table)} AS b ON {paired} WHERE {differs} LIMIT {MOST_CHANGES}"
        )
        for is_alone, *values in db.execute(query):
            own, twin = _row(columns, values[: len(columns)]), _row(columns, values[len(columns) :])
            sides = (ABSENT if is_alone else twin, own) if one == "main" else (own, ABSENT)
            yield Difference(table, *sides)


def _row(columns: list[str], values: list[Json] | tuple[Json, ...]) -> Json:
    """Returns a row as a JSON object, with each blob given as its size and a digest."""
    return {
        column: f"{len(value):,} bytes, {_digest(value)[:4]}" if isinstance(value, bytes) else value
        for column, value in zip(columns, values, strict=True)
    }


def _quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'
