"""Tells whether two conversations are the same, however their files were formatted."""

from dataclasses import replace
from hashlib import sha256
from weakref import WeakKeyDictionary

from inspector.model import Connection, Conversation
from inspector.traces.conversations import CONVERSATION
from inspector.traces.frames import FRAME
from inspector.wire.jsontext import Json, dump

# The conversations of a recording share their connection, whose lists may be long.
_OF_LISTS: WeakKeyDictionary[Connection, str] = WeakKeyDictionary()


def fingerprint(conversation: Conversation) -> str:
    used = dict.fromkeys(map(conversation.connection, conversation.rounds))
    bare = replace(conversation, connections=tuple(replace(each, frames=()) for each in used))
    return _digest([CONVERSATION.write(bare), [_of_lists(each) for each in used]])


def _of_lists(connection: Connection) -> str:
    if connection not in _OF_LISTS:
        _OF_LISTS[connection] = _digest([FRAME.write(frame) for frame in connection.frames])
    return _OF_LISTS[connection]


def _digest(value: Json) -> str:
    return sha256(dump(_canonical(value)).encode()).hexdigest()


def _canonical(value: Json) -> Json:
    """Formatters sort keys, and write 1.0 as 1 and 1.50 as 1.5."""
    if isinstance(value, dict):
        return {key: _canonical(value[key]) for key in sorted(value)}
    if isinstance(value, list | tuple):
        return [_canonical(each) for each in value]
    if isinstance(value, float):
        return int(value) if value.is_integer() else float(value)
    return value
