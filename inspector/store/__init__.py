"""Everything that is kept between runs, in one SQLite file."""

from pathlib import Path
from types import TracebackType
from typing import Self

from platformdirs import user_data_path

from inspector.store.conversations import Conversations
from inspector.store.database import Database
from inspector.store.history import History
from inspector.store.recorder import Recorder
from inspector.store.servers import Servers
from inspector.store.settings import Settings


class Store:
    def __init__(self, folder: Path | None = None) -> None:
        """Without a folder it uses the platform's."""
        self.folder = folder or user_data_path("mrtr-inspector", appauthor=False)
        self.database = Database(self.folder / "inspector.db")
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
