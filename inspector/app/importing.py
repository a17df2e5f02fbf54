"""Files into the store."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass, replace

from inspector.client.configs.reading import Found, is_config, read_config
from inspector.files.foreign.reading import read_recording, refuse_what_is_for_reading
from inspector.files.traces.fingerprints import fingerprint
from inspector.protocol.model import Conversation
from inspector.secrets.redaction import redacted
from inspector.store import Store


@dataclass(frozen=True)
class Imported:
    """A conversation from a file, under its id in the store."""

    id: str
    name: str
    # False when the store already had it.
    new: bool


def read_configs(files: Sequence[tuple[str, bytes]]) -> tuple[list[Found], list[tuple[str, bytes]]]:
    """The servers in those files that are configs, and the other files, which are for `import_files`."""
    found, others = [], []
    for name, data in files:
        refuse_what_is_for_reading(name, data)
        if is_config(name, data):
            found += read_config(name, data)
        else:
            others.append((name, data))
    return found, others


async def import_files(store: Store, files: Sequence[tuple[str, bytes]]) -> list[Imported]:
    """Takes names and contents. One unusable file raises InputError, and then nothing is stored."""
    found = await asyncio.to_thread(_read_all, files)
    at_home = [_was_exported_from(store, conversation) for conversation, _ in found]
    added = iter(
        await store.recorder.add([each for each, known in zip(found, at_home, strict=True) if not known])
    )
    imported = []
    for (conversation, _), known in zip(found, at_home, strict=True):
        stored_id, new = (conversation.id, False) if known else next(added)
        imported.append(Imported(stored_id, conversation.name, new))
    return imported


def _read_all(files: Sequence[tuple[str, bytes]]) -> list[tuple[Conversation, str]]:
    return [(each, fingerprint(each)) for name, data in files for each in read_recording(name, data)]


def _was_exported_from(store: Store, conversation: Conversation) -> bool:
    """The lists do not count, as an export shortens them."""

    def content(one: Conversation) -> str:
        return fingerprint(
            replace(one, connections=tuple(replace(each, frames=()) for each in one.connections))
        )

    stored = store.conversations.find(conversation.id)
    return stored is not None and content(conversation) in map(content, {stored, redacted(stored)})
