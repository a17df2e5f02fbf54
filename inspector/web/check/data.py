"""The fields of a consent step that say how the server's data is read and reset."""

from collections.abc import Mapping

from inspector.app.probing import DataAccess
from inspector.client.session import Session
from inspector.protocol.catalog import catalog
from inspector.store.settings import Settings

_MOST_OFFERED = 200


class DataFields:
    """As drawn and as posted. They are remembered for each server."""

    def __init__(self, settings: Settings, session: Session) -> None:
        self._settings, self._server_id = settings, session.server.id
        entries = (each for each in catalog(session.connection).entries if each.kind in ("tool", "resource"))
        self.offered = [each.name for each in entries][:_MOST_OFFERED]
        self.values = {
            name: settings.get(self._setting(name)) for name in ("effects", "effects_command", "setup")
        }

    def read(self, posted: Mapping[str, str]) -> DataAccess:
        self.values = {name: posted.get(name, "").strip() for name in self.values}
        return DataAccess(**self.values)

    async def remember(self) -> None:
        for name, value in self.values.items():
            await self._settings.set(self._setting(name), value)

    def _setting(self, name: str) -> str:
        return f"{name}/{self._server_id}"
