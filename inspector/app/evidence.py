"""Makes the stored runs of a check or an exploration fit to be replayed."""

import asyncio

from inspector.replay.repeats import with_what_varies
from inspector.store import Store

# All the runs have to be read at once.
_MOST_BYTES = 5_000_000


async def mark_what_varies(store: Store, conversation_id: str) -> None:
    """So that the branch of a finding replays clean, though ids and times are new."""
    if 0 < store.conversations.size(conversation_id) <= _MOST_BYTES:
        runs = await asyncio.to_thread(with_what_varies, store.conversations.get(conversation_id))
        if runs.varies:
            await store.history.set_varies(conversation_id, runs.varies)
