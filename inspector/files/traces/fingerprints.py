"""Tells whether two conversations are the same, however their files were formatted."""

from dataclasses import replace
from hashlib import sha256
from weakref import WeakKeyDictionary

from inspector.files.traces.writing import conversation_json, frame_json
from inspector.protocol.model import Connection, Conversation
from inspector.protocol.wire.jsontext import Json, canonical

# The conversations of a recording share their connection, whose lists may be long.
_OF_LISTS: WeakKeyDictionary[Connection, str] = WeakKeyDictionary()


def fingerprint(conversation: Conversation) -> str:
    used = dict.fromkeys(map(conversation.connection, conversation.rounds))
    bare = replace(conversation, connections=tuple(replace(each, frames=()) for each in used))
    return _digest([conversation_json(bare), [_of_lists(each) for each in used]])


def _of_lists(connection: Connection) -> str:
    if connection not in _OF_LISTS:
        _OF_LISTS[connection] = _digest([frame_json(frame) for frame in connection.frames])
    return _OF_LISTS[connection]


def _digest(value: Json) -> str:
    return sha256(canonical(value).encode()).hexdigest()
