"""Model types as database rows, and back."""

from dataclasses import fields
from datetime import datetime
from functools import cache

from inspector.limits import JSON_DEPTH
from inspector.protocol.model import Connection, Edit, Frame, Headers, Http, edit_from_json, edit_to_json
from inspector.protocol.wire.jsontext import Invalid, Json, JsonObject, dump, parse

_CONNECTION_FACTS = (
    "server_name",
    "transport",
    "address",
    "revision",
    "capabilities",
    "server_id",
    "reason",
    "client",
)


def storable(text: str) -> str:
    """SQLite takes neither lone surrogates nor, in searches, NUL."""
    return text.encode(errors="replace").decode().replace("\0", " ")


def load(text: str) -> Json:
    """Rows wrap outside values in a few levels of their own."""
    if isinstance(value := parse(text, JSON_DEPTH + 10), Invalid):
        raise ValueError(value.problem)
    return value


def known_to(kind: type, stored: JsonObject) -> JsonObject:
    """The members that this dataclass has. A later release may have stored more."""
    names = _field_names(kind)
    return {name: value for name, value in stored.items() if name in names}


@cache
def _field_names(kind: type) -> frozenset[str]:
    return frozenset(each.name for each in fields(kind))


def as_headers(pairs: Json) -> Headers:
    return tuple((name, value) for name, value in pairs)


def frame_facts(frame: Frame) -> str:
    facts: dict[str, Json] = {"sender": frame.sender, "at": frame.at.isoformat()}
    if frame.http:
        facts["http"] = vars(frame.http)
    if frame.event is not None:
        facts["event"] = frame.event
    if frame.failure:
        facts["failure"] = frame.failure
    if frame.stderr:
        facts["stderr"] = True
    if frame.challenge:
        facts["challenge"] = True
    return dump(facts)


def frame_from(facts_text: str, body: bytes) -> Frame:
    facts = known_to(Frame, load(facts_text))
    facts["at"] = datetime.fromisoformat(facts["at"])
    if http := facts.get("http"):
        facts["http"] = Http(**known_to(Http, http | {"headers": as_headers(http["headers"])}))
    if "event" in facts:
        facts["event"] = as_headers(facts["event"])
    return Frame(body=body, **facts)


def connection_facts(connection: Connection) -> str:
    return dump({name: getattr(connection, name) for name in _CONNECTION_FACTS})


def connection_from(connection_id: str, facts_text: str, frames: tuple[Frame, ...]) -> Connection:
    return Connection(connection_id, frames=frames, **known_to(Connection, load(facts_text)))


def edits_text(edits: tuple[Edit, ...]) -> str:
    return dump([edit_to_json(edit) for edit in edits])


def edits_from(text: str) -> tuple[Edit, ...]:
    return tuple(map(edit_from_json, load(text)))
