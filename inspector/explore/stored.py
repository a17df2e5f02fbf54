"""An exploration's map in the store."""

from functools import lru_cache

from inspector.explore.report import Map
from inspector.store import Store
from inspector.store.rows import from_text, to_text


async def save_map(store: Store, found: Map) -> None:
    await store.reports.save_exploration(found.conversation_id, to_text(found))


def stored_map(store: Store, conversation_id: str) -> Map | None:
    """None when that conversation is no exploration. Callers share the map, so they must not change it."""
    return _read(text) if (text := store.reports.exploration(conversation_id)) else None


@lru_cache(maxsize=64)
def _read(text: str) -> Map:
    return from_text(Map, text)
