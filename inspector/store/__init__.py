"""Everything that is kept between runs, in one SQLite file."""

import os
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from types import TracebackType
from typing import Self

from platformdirs import user_data_path

from inspector.store.conversations import Conversations
from inspector.store.database import Database
from inspector.store.history import History
from inspector.store.recorder import Recorder
from inspector.store.reports import Reports
from inspector.store.scenarios import Scenarios
from inspector.store.servers import Servers
from inspector.store.settings import Settings

DATABASE_FILE = "inspector.db"


def data_folder(chosen: str | os.PathLike[str] | None = None) -> Path:
    """Returns the data folder: the chosen one, else `MRTR_DATA_DIR`, else the platform's."""
    if chosen := chosen or os.environ.get("MRTR_DATA_DIR"):
        return Path(os.path.expanduser(chosen))  # noqa: PTH111 - pathlib's raises for ~nobody
    return user_data_path("mrtr-inspector", appauthor=False)


class Store:
    """Conversations, reports, saved servers and settings. Without a folder they are kept in memory."""

    def __init__(self, folder: Path | None) -> None:
        self.folder = folder
        self.database = Database(folder and folder / DATABASE_FILE)
        self.reports = Reports(self.database)
        self.scenarios = Scenarios(self.database)
        self.servers = Servers(self.database)
        self.settings = Settings(self.database)
        self.conversations = Conversations(self.database)
        self.history = History(self.database)
        self.recorder = Recorder(self.database, self.conversations)

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        self.database.close()


@contextmanager
def saved_servers(folder: Path) -> Iterator[Servers]:
    """Opens the saved servers for a look-up, without making or upgrading the database."""
    path = folder / DATABASE_FILE
    is_there = path.is_file() and path.stat().st_size > 0
    with closing(Database(path, upgrade=False) if is_there else Database(None)) as database:
        yield Servers(database)
