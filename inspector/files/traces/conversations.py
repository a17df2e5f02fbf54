"""A conversation in a trace file. A new optional field of the model is one more `Member` here."""

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import replace
from typing import Any, get_args

from inspector.files.traces.codecs import (
    ANYTHING,
    BOOLEAN,
    OBJECT,
    TEXT,
    Codec,
    Member,
    MisfitError,
    checked,
    list_of,
    matching,
    nullable,
    one_of,
    record,
    whole_number,
)
from inspector.files.traces.frames import FRAME
from inspector.protocol.model import (
    EDIT_KINDS,
    BranchId,
    Connection,
    Conversation,
    Edit,
    Precondition,
    Round,
    edit_from_json,
    edit_to_json,
    new_id,
)
from inspector.protocol.revisions import REVISIONS
from inspector.protocol.wire.jsontext import ABSENT, Json

# The kinds that are not named here take any value, or none.
_EDIT_VALUES: dict[str, Codec] = {
    "arguments": OBJECT,
    "answers": list_of(TEXT),
    "headers": checked(
        {"type": "object", "additionalProperties": {"type": ["string", "null"]}},
        "an object of header names to strings or null",
        lambda value: (
            isinstance(value, dict) and all(isinstance(each, str | None) for each in value.values())
        ),
    ),
    "server": TEXT,
    "raw": TEXT,
    "reply": TEXT,
    "capabilities": OBJECT,
    "revision": one_of(REVISIONS),
    "precondition": one_of(get_args(Precondition)),
}


def refuse_repeats(values: Iterable[Hashable], array: str, key: str) -> None:
    seen = set()
    for index, value in enumerate(values):
        if value in seen:
            raise MisfitError(f"the {key} “{value}” is used twice", array, index, key)
        seen.add(value)


def _edit(kind: str, value: Json) -> Edit:
    _EDIT_VALUES.get(kind, ANYTHING).read_at("value", value)
    return edit_from_json({"kind": kind, "value": value})


def _conversation(rounds: Sequence[Round], connections: Sequence[Connection], **fields: Any) -> Conversation:
    """Takes rounds and connections that still have the file's connection numbers as ids."""
    refuse_repeats((connection.id for connection in connections), "connections", "number")
    refuse_repeats((round.id for round in rounds), "rounds", "id")
    fresh, round_ids = {each.id: new_id() for each in connections}, {None, *(round.id for round in rounds)}
    for index, round in enumerate(rounds):
        if round.connection_id not in fresh:
            problem = f"no connection has the number {round.connection_id}"
            raise MisfitError(problem, "rounds", index, "connection")
        if round.parent_id not in round_ids:
            raise MisfitError(f"no round has the id “{round.parent_id}”", "rounds", index, "parent")
    used = {round.connection_id for round in rounds}
    return Conversation(
        rounds=tuple(
            replace(round, conversation_id=fields["id"], connection_id=fresh[round.connection_id])
            for round in _parents_first(rounds)
        ),
        connections=tuple(replace(each, id=fresh[each.id]) for each in connections if each.id in used),
        **fields,
    )


def _parents_first(rounds: Sequence[Round]) -> Iterable[Round]:
    """Keeps the file's order, but for moving a parent ahead of its children."""
    by_id = {round.id: round for round in rounds}
    placed: dict[str, Round] = {}
    for index, round in enumerate(rounds):
        chain: dict[str, Round] = {}
        step: str | None = round.id
        while step is not None and step not in placed:
            if step in chain:
                problem = f"the parents form a cycle through the round “{step}”"
                raise MisfitError(problem, "rounds", index, "parent")
            chain[step] = by_id[step]
            step = chain[step].parent_id
        placed.update(reversed(chain.items()))
    return placed.values()


def _with_numbered_connections(conversation: Conversation) -> dict[str, Any]:
    """Numbers follow first use, so they are the same in every store."""
    used = dict.fromkeys(map(conversation.connection, conversation.rounds))
    numbers = {connection.id: str(number) for number, connection in enumerate(used, 1)}
    return vars(conversation) | {
        "connections": [replace(each, id=numbers[each.id]) for each in used],
        "rounds": [replace(each, connection_id=numbers[each.connection_id]) for each in conversation.rounds],
    }


_ID = matching("[A-Za-z0-9_-]{1,64}", "an id of 1 to 64 letters, digits, hyphens or underscores")
_BRANCH = matching("([A-Za-z0-9_-]{1,64}/[A-Za-z0-9_-]{1,64})?", "two ids with a slash between")
_COUNT = whole_number(1, 1_000_000)
_NUMBER = Codec(_COUNT.schema, lambda value: str(_COUNT.read(value)), int)
_FRAME = replace(FRAME, schema={"$ref": "#/$defs/frame"})
_EDIT = record(
    _edit,
    Member("kind", one_of(list(EDIT_KINDS))),
    Member("value", ANYTHING, ABSENT),
    take_apart=edit_to_json,
    rules={
        "allOf": [
            {
                "if": {"properties": {"kind": {"const": kind}}},
                "then": {"properties": {"value": codec.schema}, "required": ["value"]},
            }
            for kind, codec in _EDIT_VALUES.items()
        ]
    },
)
_CONNECTION = record(
    Connection,
    Member("number", _NUMBER, attribute="id"),
    Member("server", TEXT, attribute="server_name"),
    Member("transport", TEXT),
    Member("address", TEXT),
    Member("revision", TEXT),
    Member("reason", TEXT, ""),
    Member("client", TEXT, ""),
    Member("capabilities", OBJECT),
    Member("frames", list_of(_FRAME), ()),
)
_ROUND = record(
    lambda **fields: Round(conversation_id="", **fields),
    Member("id", _ID),
    Member("parent", nullable(_ID), attribute="parent_id"),
    Member("connection", _NUMBER, attribute="connection_id"),
    Member("guessed", BOOLEAN, False),
    Member("replays", Codec(_BRANCH.schema, lambda text: BranchId.parse(_BRANCH.read(text)), str), None),
    Member("edits", list_of(_EDIT), ()),
    Member("frames", list_of(_FRAME, may_be_empty=False)),
)
CONVERSATION = record(
    _conversation,
    Member("id", _ID),
    Member("name", TEXT),
    Member("notes", TEXT, ""),
    Member("ignore", list_of(matching(r"/[\s\S]*", "a JSON pointer such as /result/content")), (), "ignored"),
    Member("rounds", list_of(_ROUND, may_be_empty=False)),
    Member("connections", list_of(_CONNECTION, may_be_empty=False)),
    take_apart=_with_numbered_connections,
)
