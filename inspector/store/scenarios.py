"""Calls that are replayed together, in the order in which they were made."""

from dataclasses import dataclass

from inspector.errors import NotFoundError
from inspector.store.database import Database
from inspector.store.rows import from_text, storable, to_text


@dataclass(frozen=True)
class Outcome:
    """How one call came out in a scenario's latest replay."""

    call: str
    # The replay's id. It is empty when nothing was sent, and then `status` and `sentence` say why.
    replay: str = ""
    status: str = ""
    sentence: str = ""


@dataclass(frozen=True)
class Scenario:
    """A named list of stored conversations."""

    id: str
    name: str
    calls: tuple[str, ...]
    latest: tuple[Outcome, ...] = ()
    # Why the latest replay ended early.
    problem: str = ""


class Scenarios:
    """The saved scenarios. Deleting one leaves its conversations alone."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def all(self) -> list[Scenario]:
        """Returns the saved scenarios, newest first."""
        with self._database.reading() as db:
            return [
                from_text(Scenario, text)
                for (text,) in db.execute("SELECT scenario FROM scenarios ORDER BY rowid DESC")
            ]

    def get(self, scenario_id: str) -> Scenario:
        with self._database.reading() as db:
            query = "SELECT scenario FROM scenarios WHERE id = ?"
            if row := db.execute(query, (storable(scenario_id),)).fetchone():
                return from_text(Scenario, row[0])
        raise NotFoundError(f"No scenario has the id “{scenario_id}”. It may have been deleted.")

    async def save(self, scenario: Scenario) -> None:
        query = (
            "INSERT INTO scenarios VALUES (?, ?) ON CONFLICT (id) DO UPDATE SET scenario = excluded.scenario"
        )
        await self._database.write(lambda db: db.execute(query, (scenario.id, to_text(scenario))))

    async def delete(self, scenario_id: str) -> None:
        await self._database.write(
            lambda db: db.execute("DELETE FROM scenarios WHERE id = ?", (scenario_id,))
        )
