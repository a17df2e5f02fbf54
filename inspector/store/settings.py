"""Small preferences of the page. The setting `server/ID` is deleted with its server."""

from inspector.store.database import Database


class Settings:
    """Text by name. A name that was never set reads as empty."""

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

    async def replace_secret(self, name: str, value: str) -> None:
        """Sets a value, and leaves no trace of the one before it."""
        await self._database.erase(
            lambda db: db.execute("REPLACE INTO settings VALUES (?, ?)", (name, value))
        )
