"""Makes the stored runs of a check or an exploration fit to be replayed."""

import asyncio

from inspector.replay.repeats import MOST_BYTES, with_what_varies
from inspector.store import Store


async def mark_what_varies(store: Store, conversation_id: str) -> None:
    """So that the branch of a finding replays clean, though ids and times are new."""
    # Runs that are too large to be looked at are not even read.
    if 0 < store.conversations.size(conversation_id) <= MOST_BYTES:
        runs = await asyncio.to_thread(with_what_varies, store.conversations.get(conversation_id))
        if runs.varies:
            await store.history.set_varies(conversation_id, runs.varies)
