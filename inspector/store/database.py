"""The SQLite file, which several processes share: each reads in place, and has one writer thread."""

import asyncio
import logging
import re
import sqlite3
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any, TypeVar

from inspector.errors import Setting, StoreError, Words
from inspector.store.migrations import APPLICATION_ID, MIGRATIONS, Migration

Result = TypeVar("Result")

_BUSY_SECONDS = 15.0
# Checkpoints wait for the disk, so only the writer thread makes them. It gets a turn this often.
_WRITES_IN_PLACE = 50
_CHECKPOINT_PAGES = 1000
# RETURNING came with this version, and the trigram tokenizer just before it.
_OLDEST_SQLITE = (3, 35)
_BACKED_UP = "Upgrading %s. A copy for the earlier release is beside it, as %s, until you delete something."
# The copy that an upgrade makes, and the files that SQLite may put beside it.
_BACKUP_SUFFIX = r"\.format-\d+\.(db|partial)(-wal|-shm|-journal)?"
# This setting is stored with a deletion, and stays until no byte of what was deleted is left.
_UNSCRUBBED = "unscrubbed"
_ANOTHER: Words = (" another ", Setting.DATA_DIR, ".")
_DAMAGED = ("It is damaged, and was left as it is. Move it away, or choose", *_ANOTHER)
_NOT_WRITABLE = ("You must be allowed to write to it and to its folder. Or choose", *_ANOTHER)
_ADVICE: dict[int, Words] = {
    sqlite3.SQLITE_NOTADB: _DAMAGED,
    sqlite3.SQLITE_CORRUPT: _DAMAGED,
    sqlite3.SQLITE_FULL: ("Free some disk space. What was recorded before is safe.",),
    sqlite3.SQLITE_IOERR: ("The disk is full or failing, or a quota or a limit on file size was reached.",),
    sqlite3.SQLITE_READONLY: _NOT_WRITABLE,
    sqlite3.SQLITE_CANTOPEN: _NOT_WRITABLE,
    sqlite3.SQLITE_BUSY: ("Another program is holding it locked.",),
}


class _LockedError(StoreError):
    """Another process is writing."""


def _refuse_unfit_sqlite() -> None:
    try:
        with closing(sqlite3.connect(":memory:")) as db:
            db.execute("CREATE VIRTUAL TABLE words USING fts5(text, tokenize = 'trigram')")
            db.execute("SELECT json_valid('1')")
        lack = "is too old" if sqlite3.sqlite_version_info < _OLDEST_SQLITE else ""
    except sqlite3.OperationalError as error:
        lack = f"says “{error}”"
    if lack:
        raise StoreError(
            f"This Python's SQLite, {sqlite3.sqlite_version}, {lack}. MRTR Inspector needs 3.35 or later, "
            "with FTS5 and JSON. Use a newer build of Python."
        )


class Database:
    """One SQLite database, upgraded when it is opened. Without a path it is in memory."""

    def __init__(self, path: Path | None, upgrade: bool = True) -> None:
        self.path = path
        self._upgrade = upgrade
        self._may_wait = True
        self._written = asyncio.Event()
        # Once SQLite has found damage, nothing more is written: that could spoil what can be rescued.
        self._damage: Words = ()
        _refuse_unfit_sqlite()
        with self._explained():
            if path and not path.exists():
                path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
                path.touch(mode=0o600)
            self._writer = self._connect()
            try:
                self._prepare()
            except BaseException:
                self._writer.close()
                raise
            # Memory has no second connection, and no disk to wait for in a thread.
            self._reader = self._connect() if path else self._writer
        self._thread = ThreadPoolExecutor(1, "store-writer")
        self._last_handed: Future[Any] | None = None
        self._in_place = 0

    def close(self) -> None:
        self._thread.shutdown()
        self._reader.close()
        self._writer.close()

    @contextmanager
    def reading(self) -> Iterator[sqlite3.Connection]:
        """Opens a read transaction, which sees one consistent state and never waits for a writer."""
        with self._explained():
            self._reader.execute("BEGIN")
            try:
                yield self._reader
            except (LookupError, TypeError, ValueError, AttributeError) as error:
                # SQLite has no checksums, so damage inside a value shows only when that is decoded.
                raise StoreError(*self._sentence("a record cannot be read", _DAMAGED)) from error
            finally:
                self._reader.rollback()

    async def write(self, change: Callable[[sqlite3.Connection], Result], small: bool = False) -> Result:
        """Runs one transaction, which completes even if the caller is cancelled.

        A `small` one takes less time than handing it to the writer thread, so it runs in place unless it
        would have to wait.
        """
        if self.path is None:
            return self._transact(change)
        idle = self._last_handed is None or self._last_handed.done()
        if small and idle and self._in_place < _WRITES_IN_PLACE:
            with suppress(_LockedError):
                result = self._transact(change, may_wait=False)
                self._in_place += 1
                self._announce(None)
                return result
        done = asyncio.wrap_future(self._hand_over(change))
        done.add_done_callback(self._announce)
        return await asyncio.shield(done)

    async def erase(self, change: Callable[[sqlite3.Connection], object]) -> None:
        """Runs a transaction that deletes or replaces secrets, and removes their bytes from the folder."""

        def marked(db: sqlite3.Connection) -> None:
            change(db)
            db.execute("REPLACE INTO settings VALUES (?, '')", (_UNSCRUBBED,))

        await self.write(marked)
        await asyncio.shield(asyncio.wrap_future(self._run_in_thread(self._scrub)))

    def _scrub(self) -> None:
        """Removes what SQLite keeps of deleted rows: in the search index, in free space and in the log.

        If that fails, as on a full disk, or the process is killed, the next start tries again.
        """
        if not self.path:
            return
        with suppress(sqlite3.OperationalError, OSError):
            self._allow_waiting(True)
            if not self._writer.execute("SELECT 1 FROM settings WHERE name = ?", (_UNSCRUBBED,)).fetchall():
                return
            for backup in self.path.parent.glob(f"{self.path.stem}.format-*"):
                if re.fullmatch(_BACKUP_SUFFIX, backup.name.removeprefix(self.path.stem)):
                    backup.unlink()
            self._writer.execute("INSERT INTO search (search) VALUES ('optimize')")
            self._writer.execute("VACUUM")
            ((busy, *_),) = self._writer.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchall()
            if not busy:
                self._writer.execute("DELETE FROM settings WHERE name = ?", (_UNSCRUBBED,))

    def write_soon(self, change: Callable[[sqlite3.Connection], object]) -> None:
        """Queues a write of data that can be worked out again. Nobody waits for it or hears of a failure."""
        if self.path is None:
            self._transact(change)
        else:
            self._hand_over(change)

    def _hand_over(self, change: Callable[[sqlite3.Connection], Result]) -> Future[Result]:
        return self._run_in_thread(lambda: self._transact(change))

    def _run_in_thread(self, work: Callable[[], Result]) -> Future[Result]:
        self._in_place = 0
        self._last_handed = handed = self._thread.submit(work)
        return handed

    def _allow_waiting(self, may_wait: bool) -> None:
        """Sets whether the writer may wait: for another process's lock, and for the disk in a checkpoint."""
        if may_wait != self._may_wait:
            self._writer.execute(f"PRAGMA busy_timeout = {may_wait * _BUSY_SECONDS * 1000:.0f}")
            self._writer.execute(f"PRAGMA wal_autocheckpoint = {may_wait * _CHECKPOINT_PAGES}")
            self._may_wait = may_wait

    def version(self) -> int:
        """Returns a number that changes with every write by any process, or -1 if it cannot be read."""
        with suppress(StoreError), self._explained():
            return int(self._reader.execute("PRAGMA data_version").fetchone()[0])
        return -1

    async def written(self) -> None:
        """Waits for this process's next write."""
        await self._written.wait()

    def _announce(self, _: object) -> None:
        """Wakes the tasks that wait in `written`."""
        self._written.set()
        self._written = asyncio.Event()

    def _connect(self) -> sqlite3.Connection:
        db = sqlite3.connect(
            self.path or ":memory:", timeout=_BUSY_SECONDS, isolation_level=None, check_same_thread=False
        )
        db.row_factory = sqlite3.Row
        # The built-in decoding would quote a damaged value, which may be a credential, in its error.
        db.text_factory = bytes.decode
        return db

    def _prepare(self) -> None:
        """Sets up the writer's connection, upgrades the file, and finishes an interrupted scrub."""
        # This is checked before anything is written, so that another program's file is left alone.
        outdated = self._pending_migrations(self._writer)
        self._switch_to_wal()
        self._writer.execute("PRAGMA foreign_keys = ON")
        self._writer.execute("PRAGMA synchronous = NORMAL")
        self._writer.execute("PRAGMA secure_delete = ON")
        if outdated and self._upgrade:
            self._transact(self._migrate)
        if self._upgrade:
            self._scrub()

    def _pending_migrations(self, db: sqlite3.Connection) -> tuple[Migration, ...]:
        version, owner, tables = db.execute(
            "SELECT user_version, application_id, (SELECT count(*) FROM sqlite_master)"
            " FROM pragma_user_version, pragma_application_id"
        ).fetchone()
        if tables and owner != APPLICATION_ID:
            raise StoreError(f"{self.path} belongs to another program. Choose", *_ANOTHER)
        self._refuse_newer(version)
        return MIGRATIONS[version:]

    def _refuse_newer(self, version: int) -> None:
        if version > len(MIGRATIONS):
            raise StoreError(
                f"{self.path} has format {version}, from a newer MRTR Inspector; this one reads up to "
                f"format {len(MIGRATIONS)}. Upgrade, or choose",
                *_ANOTHER,
            )

    def _migrate(self, db: sqlite3.Connection) -> None:
        pending = self._pending_migrations(db)
        if self.path and 0 < len(pending) < len(MIGRATIONS):
            self._back_up(self.path.with_suffix(f".format-{len(MIGRATIONS) - len(pending)}.db"))
        for migration in pending:
            for statement in migration:
                statement(db) if callable(statement) else db.execute(statement)
        db.execute(f"PRAGMA application_id = {APPLICATION_ID}")
        db.execute(f"PRAGMA user_version = {len(MIGRATIONS)}")

    def _back_up(self, backup: Path) -> None:
        """Copies the database before an upgrade.

        The write lock is held, so the copy lacks nothing. It gets its name only once it is whole.
        """
        partial = backup.with_suffix(".partial")
        partial.unlink(missing_ok=True)
        partial.touch(mode=0o600)
        try:
            with closing(self._connect()) as source, closing(sqlite3.connect(partial)) as copy:
                source.backup(copy)
            partial.replace(backup)
            logging.getLogger(__name__).warning(_BACKED_UP, self.path, backup.name)
        finally:
            partial.unlink(missing_ok=True)

    def _switch_to_wal(self) -> None:
        # The switch ignores the busy timeout when two processes race for it.
        deadline = time.monotonic() + _BUSY_SECONDS
        while True:
            try:
                self._writer.execute("PRAGMA journal_mode = WAL")
                return
            except sqlite3.OperationalError as error:
                if error.sqlite_errorcode & 0xFF != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                    raise
                time.sleep(0.02)

    def _transact(self, change: Callable[[sqlite3.Connection], Result], may_wait: bool = True) -> Result:
        if self._damage:
            raise StoreError(*self._damage)
        with self._explained():
            self._allow_waiting(may_wait)
            self._writer.execute("BEGIN IMMEDIATE")
            with self._writer:
                # A newer inspector may have upgraded the file since this one opened it.
                self._refuse_newer(self._writer.execute("PRAGMA user_version").fetchone()[0])
                return change(self._writer)

    @contextmanager
    def _explained(self) -> Iterator[None]:
        """Turns the errors of SQLite and the file system into a `StoreError` with advice."""
        try:
            yield
        except OSError as error:
            raise StoreError(f"Cannot use {self.path}: {error.strerror}. Choose", *_ANOTHER) from error
        except UnicodeDecodeError as error:
            raise StoreError(*self._sentence("some text in it cannot be read", _DAMAGED)) from error
        except sqlite3.DatabaseError as error:
            code = getattr(error, "sqlite_errorcode", 0) & 0xFF
            sentence = self._sentence(str(error), _ADVICE.get(code, ()))
            if _ADVICE.get(code) == _DAMAGED:
                self._damage = sentence
            raise (_LockedError if code == sqlite3.SQLITE_BUSY else StoreError)(*sentence) from error

    def _sentence(self, problem: str, advice: Words) -> Words:
        return (f"Cannot use the database {self.path}: {problem}.{' ' if advice else ''}", *advice)
