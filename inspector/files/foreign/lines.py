"""Logs of JSON-RPC messages: bare, after a prefix, or each wrapped in a log record."""

import re
from collections.abc import Iterator

from inspector.errors import InputError
from inspector.files.foreign.official import is_protocol_export
from inspector.files.foreign.recordings import Capture
from inspector.files.foreign.senders import Senders
from inspector.files.foreign.times import NO_TIME, time_of
from inspector.protocol.frames import is_response
from inspector.protocol.model import Frame
from inspector.protocol.observing.linker import Sighting
from inspector.protocol.wire.jsontext import Invalid, Json, JsonObject, as_object, as_text, dump, parse

_OPENING = re.compile(r'(?:\[\s*+)?\{\s*+(?="|\Z)')
_STRING = r'"(?:[^"\\\n]++|\\.)*+"?'
_TOKEN = re.compile(rf"{_STRING}|[][{{}}]")
_MEMBER = re.compile(r'\s*+"[^"]*+"\s*+:\s*+')
_OF_A_MESSAGE = re.compile(r'"(jsonrpc|method|result)\\?"\s*:')
_TIME = re.compile(r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d(?:[.,]\d+)?(?:Z|[+-]\d\d:?\d\d)?")
_WRAPPED = ("message", "msg", "data", "payload", "body", "frame", "raw", "request", "response")
_DIRECTIONS = ("direction", "dir", "from", "sender", "origin", "type")
_TIMES = ("timestamp", "time", "ts", "at")


def line_recordings(name: str, text: str) -> list[Capture]:
    """Empty when the text is not such a log."""
    sightings: list[Sighting] = []
    senders, time, session, is_log = Senders(), NO_TIME, 0, False
    text = text.replace("\r\n", "\n").replace("\r", "\n").rstrip()
    for prefix, start, end in _values(text):
        source = text[start:end]
        value = parse(source)
        if not is_log and (_MEMBER.fullmatch(prefix) or is_protocol_export(value)):
            # This is the inside of one broken document.
            return []
        if isinstance(value, Invalid) and (end == len(text) or _OF_A_MESSAGE.search(source)):
            if not (is_log or prefix.strip()):
                return []
            raise _broken(name, text, start, source)
        stamp = _TIME.search(prefix)
        time = time_of(stamp and stamp[0]) or time
        for record in map(as_object, value if isinstance(value, list) else [value]):
            time = time_of(_first(record, _TIMES)) or time
            marker = re.sub(r"\d+", "", prefix) + as_text(_first(record, _DIRECTIONS))
            for message in _messages(record):
                is_log = True
                if message.get("method") == "initialize":
                    senders, session = Senders(), session + 1
                if sender := senders.of(message, marker):
                    body = source if message is value else dump(message)
                    sightings.append(Sighting(Frame(sender, body.encode(), time), session=session))
    return [Capture(sightings)] if is_log else []


def _values(text: str) -> Iterator[tuple[str, int, int]]:
    """Each stretch that opens like JSON, with what precedes it on its line."""
    at = line_end = 0
    while opening := _OPENING.search(text, at):
        start = opening.start()
        if line_end <= start and (line_end := text.find("\n", start)) < 0:
            line_end = len(text)
        # A value goes on past its line only if it is indented, which shows right after its opening.
        end = _end_of_value(text, start, len(text) if "\n" in opening[0] else line_end)
        yield text[max(at, text.rfind("\n", at, start) + 1) : start], start, end
        at = end


def _end_of_value(text: str, start: int, limit: int) -> int:
    depth = 0
    for token in _TOKEN.finditer(text, start, limit):
        depth += (token[0] in ("{", "[")) - (token[0] in ("}", "]"))
        if not depth:
            return token.end()
    return limit


def _messages(record: JsonObject) -> list[JsonObject]:
    if _is_message(record):
        return [record]
    inside = (record[key] for key in _WRAPPED if key in record)
    values = (parse(each[max(each.find("{"), 0) :]) if isinstance(each, str) else each for each in inside)
    return [each for each in map(as_object, values) if _is_message(each)]


def _is_message(value: JsonObject) -> bool:
    return "jsonrpc" in value and (isinstance(value.get("method"), str) or is_response(value))


def _first(record: JsonObject, keys: tuple[str, ...]) -> Json:
    return next((record[key] for key in keys if key in record), None)


def _broken(name: str, text: str, start: int, source: str) -> InputError:
    # Blanks stand in for what comes before, so that the position is the one in the file.
    line_start = text.rfind("\n", 0, start) + 1
    problem = parse("\n" * text.count("\n", 0, start) + " " * (start - line_start) + source).problem
    line = text.count("\n", 0, start) + 1
    return InputError(f"{name}, line {line}: the message is cut off or is not JSON: {problem}.")
