"""A frame in a trace file. A new optional field of `Frame` is one more `Member` of FRAME."""

import base64
from datetime import UTC, datetime
from typing import Any, get_args

from inspector.files.traces.codecs import (
    ANYTHING,
    BOOLEAN,
    TEXT,
    Codec,
    Member,
    MisfitError,
    list_of,
    one_of,
    record,
    unexpected,
    whole_number,
)
from inspector.protocol.model import Failure, Frame, Http, Sender
from inspector.protocol.wire.jsontext import ABSENT, Invalid, Json, RepeatedKeys, as_text, dump

_BODY_KEYS = ("json", "text", "base64")


def _read_time(value: Json) -> datetime:
    try:
        time = datetime.fromisoformat(as_text(value))
    except ValueError:
        raise unexpected("a time such as 2026-07-28T09:30:00Z", value) from None
    if time.tzinfo is None:
        raise unexpected("a time with a zone, such as 2026-07-28T09:30:00Z", value)
    # Beyond these years, converting to local time fails on some systems.
    if not 1970 <= time.year < 3000:
        raise unexpected("a time in the years 1970 to 2999", value)
    return time.astimezone(UTC)


def _write_time(time: datetime) -> str:
    return time.astimezone(UTC).isoformat(timespec="microseconds").replace("+00:00", "Z")


def _read_header(value: Json) -> tuple[str, str]:
    name, colon, rest = as_text(value).partition(":")
    if not colon:
        raise unexpected("a string of the form “Name: value”", value)
    return name, rest.removeprefix(" ")


def _read_base64(value: Json) -> bytes:
    try:
        return base64.b64decode("".join(TEXT.read(value).split()), validate=True)
    except ValueError:
        raise unexpected("base64", value) from None


def _repeats_a_key(value: Json) -> bool:
    pending = [value]
    while pending:
        value = pending.pop()
        if isinstance(value, RepeatedKeys):
            return True
        if isinstance(value, dict | list):
            pending.extend(value.values() if isinstance(value, dict) else value)
    return False


def _body_member(frame: Frame) -> dict[str, Any]:
    # Editors and formatters drop a repeated key, so such a body is kept as text.
    if not (frame.failure or frame.stderr or isinstance(frame.json, Invalid) or _repeats_a_key(frame.json)):
        return {"json": frame.json}
    try:
        return {"text": frame.body.decode()}
    except UnicodeDecodeError:
        return {"base64": frame.body}


def _frame(**fields: Any) -> Frame:
    bodies = {key: body for key in _BODY_KEYS if (body := fields.pop(key)) is not ABSENT}
    if len(bodies) != 1:
        raise MisfitError("a frame needs exactly one of json, text and base64")
    ((key, body),) = bodies.items()
    if key != "base64":
        body = (dump(body) if key == "json" else body).encode(errors="backslashreplace")
    return Frame(body=body, **fields)


_TIME = Codec({"type": "string", "format": "date-time"}, _read_time, _write_time)
_HEADERS = list_of(Codec({"type": "string", "pattern": ":"}, _read_header, ": ".join))
_BASE64 = Codec(
    {"type": "string", "contentEncoding": "base64"},
    _read_base64,
    lambda body: base64.b64encode(body).decode(),
)
_HTTP = record(
    Http,
    Member("method", TEXT, ""),
    Member("url", TEXT, ""),
    Member("status", whole_number(0, 999), 0),
    Member("headers", _HEADERS, ()),
)
FRAME = record(
    _frame,
    Member("sender", one_of(get_args(Sender))),
    Member("at", _TIME),
    Member("http", _HTTP, None),
    Member("event", _HEADERS, None),
    Member("failure", one_of(get_args(Failure)), None),
    Member("stderr", BOOLEAN, False),
    Member("challenge", BOOLEAN, False),
    Member("json", ANYTHING, ABSENT),
    Member("text", TEXT, ABSENT),
    Member("base64", _BASE64, ABSENT),
    take_apart=lambda frame: vars(frame) | dict.fromkeys(_BODY_KEYS, ABSENT) | _body_member(frame),
    rules={"oneOf": [{"required": [key]} for key in _BODY_KEYS]},
)
