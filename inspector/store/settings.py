"""Small preferences of the page. `server/ID` and `conversation/ID` are deleted with what they name."""

from inspector.store.database import Database


class Settings:
    def __init__(self, database: Database) -> None:
        self._database = database

    def get(self, name: str) -> str:
        with self._database.reading() as db:
            row = db.execute("SELECT value FROM settings WHERE name = ?", (name,)).fetchone()
        return str(row["value"]) if row else ""

    async def set(self, name: str, value: str) -> None:
        if self.get(name) != value:
            await self._database.write(
                lambda db: db.execute("REPLACE INTO settings VALUES (?, ?)", (name, value))
            )
