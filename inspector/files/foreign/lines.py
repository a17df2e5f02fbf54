"""Logs of JSON-RPC messages: bare, after a prefix, or each wrapped in a log record.

A message needs its `jsonrpc` member. A time with no zone is UTC, and a message with no time takes that of the
one before, or 1 January 2000.

- Several servers are told apart by a word of the prefix, such as `[weather]`, or by a record's `server`.
  Without one, a log is refused if a response could be for either of two requests.
- A message that is logged twice counts once.
- A message that the log has shortened, or a last one that is cut off, goes into the conversation's notes. If
  the shortened one was a call's reply, that round has failed.
- With no handshake, a request that names no revision is read as 2025-11-25, unless a result has a
  `resultType`.
"""

import re
from collections.abc import Iterator
from dataclasses import replace

from inspector.errors import InputError
from inspector.files.foreign.exchanges import is_protocol_export
from inspector.files.foreign.recordings import (
    NO_TIME,
    Capture,
    Entry,
    Senders,
    ambiguous_responses,
    by_server,
    time_of,
)
from inspector.protocol.model import Frame
from inspector.protocol.observing import Sighting
from inspector.protocol.reading import is_response
from inspector.protocol.summary import clip
from inspector.protocol.wire.jsontext import Invalid, Json, JsonObject, as_object, as_text, dump, parse

_OPENING = re.compile(r'(?:\[\s*+)?\{\s*+(?="|\Z)')
_STRING = r'"(?:[^"\\\n]++|\\.)*+"?'
_TOKEN = re.compile(rf"{_STRING}|[][{{}}]")
_MEMBER = re.compile(r'\s*+"[^"]*+"\s*+:\s*+')
_OF_A_MESSAGE = re.compile(r'"(jsonrpc|method|result)\\?"\s*:')
_TIME = re.compile(r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d(?:[.,]\d+)?(?:Z|[+-]\d\d:?\d\d)?")
_COLOUR = re.compile(r"\x1b\[[\d;]*m")
_WRAPPED = ("message", "msg", "data", "payload", "body", "frame", "raw", "request", "response")
_DIRECTIONS = ("direction", "dir", "from", "sender", "origin", "type")
_SERVERS = ("server", "serverName", "server_name", "name", "logger", "session", "sessionId")
_SHORTENED = re.compile(
    r"\[\d+ (?:chars|characters|bytes) truncated\]|(?:\.\.\.|…) ?[\[(]truncated[^\])\n]{0,40}[\])]"
)
_ID_AT_AN_END = re.compile(
    r'(?:^\{(?:"jsonrpc": ?"2.0", ?)?|"jsonrpc": ?"2.0", ?)"id": ?(\d{1,18}|"[\w-]{1,80}")[,}]'
)
_RESPONSE_START = re.compile(r'\{(?:"(?:jsonrpc|id)": ?[^,]{1,90}, ?){0,2}"(result|error)"')
_MOST_NOTED = 2000
_TIMES = ("timestamp", "time", "ts", "at")


def line_recordings(name: str, text: str) -> list[Capture]:
    """Reads a log into one capture for each server. It returns none if the text is not such a log."""
    entries, cut_line = _entries(name, text.replace("\r\n", "\n").replace("\r", "\n").rstrip())
    captures = [_capture(name, of_server) for of_server in by_server(entries)] if entries else []
    note = f"The log is cut off in the message on line {cut_line}, so that message was left out."
    return [replace(capture, last_note=note) for capture in captures] if cut_line else captures


def _capture(name: str, entries: list[Entry]) -> Capture:
    """Turns one server's log entries into frames, each with its sender and its session."""
    if doubtful := next(ambiguous_responses(entries), None):
        raise InputError(
            f"{name}, line {doubtful.line}: two requests with the id {doubtful.id} are open, so this may be "
            "the response to either. The log seems to mix servers: make one file for each."
        )
    sightings, notes = [], []
    senders, session = Senders(), 0
    for entry in entries:
        if entry.message.get("method") == "initialize":
            senders, session = Senders(), session + 1
        marker = re.sub(r"\d+", "", " ".join(entry.words))
        sender = senders.of(entry.message, marker) if entry.message else None
        if entry.shortened:
            note = f"The log shortened the message on line {entry.line}: {clip(entry.text, _MOST_NOTED)}"
            notes.append((entry.time, note))
            if sender == "server":
                lost = Frame("inspector", note.encode(), entry.time, failure="limit")
                sightings.append(Sighting(lost, (session, entry.id), session))
        elif sender:
            exchange = (session, entry.id) if entry.is_client_request else None
            sightings.append(Sighting(Frame(sender, entry.text.encode(), entry.time), exchange, session))
    return Capture(sightings, notes=notes)


def _entries(name: str, text: str) -> tuple[list[Entry], int]:
    """Returns the messages, and the line of a last one that is cut off, or 0."""
    entries: list[Entry] = []
    time, line, counted = NO_TIME, 1, 0
    for prefix, start, end in _values(text):
        source = text[start:end]
        value = parse(source)
        line, counted = line + text.count("\n", counted, start), start
        if not entries and (_MEMBER.fullmatch(prefix) or is_protocol_export(value)):
            # This is the inside of one broken document.
            return [], 0
        stamp = _TIME.search(prefix)
        time, words = (
            time_of(stamp and stamp[0]) or time,
            tuple(_TIME.sub("", _COLOUR.sub("", prefix)).split()),
        )
        if isinstance(value, Invalid) and _SHORTENED.search(source) and _OF_A_MESSAGE.search(source):
            entries.append(Entry(_ends_of(source), source, line, time, words, shortened=True))
        elif isinstance(value, Invalid) and (end == len(text) or _OF_A_MESSAGE.search(source)):
            if not (entries or prefix.strip()):
                return [], 0
            if entries and end == len(text) and not _is_followed(source):
                return entries, line
            raise _broken(name, text, start, source)
        for record in map(as_object, value if isinstance(value, list) else [value]):
            time = time_of(_first(record, _TIMES)) or time
            told = (*words, *(as_text(_first(record, keys)) for keys in (_SERVERS, _DIRECTIONS)))
            for message in _messages(record):
                body = source if message is value else dump(message)
                entries.append(Entry(message, body, line, time, tuple(filter(None, told))))
    return entries, 0


def _is_followed(unclosed: str) -> bool:
    """Says whether a message that never closes has others after it. Then it is broken, not just cut off."""
    return unclosed.count('"jsonrpc"') > 1


def _ends_of(shortened: str) -> JsonObject:
    """Returns enough of a shortened response to tell its request. It is empty for any other message."""
    found, kind = _ID_AT_AN_END.search(shortened), _RESPONSE_START.match(shortened)
    return {"jsonrpc": "2.0", "id": parse(found[1]), kind[1]: {}} if found and kind else {}


def _values(text: str) -> Iterator[tuple[str, int, int]]:
    """Yields each stretch that opens like JSON: the text before it on its line, its start and its end."""
    at = line_end = 0
    while opening := _OPENING.search(text, at):
        start = opening.start()
        if line_end <= start and (line_end := text.find("\n", start)) < 0:
            line_end = len(text)
        # A value goes on past its line only if it is indented, which shows right after its opening.
        end = _end_of_value(text, start, len(text) if "\n" in opening[0] else line_end)
        # The brackets of a message that the log shortened may close too soon.
        if (
            end < line_end
            and _SHORTENED.search(text, start, end)
            and isinstance(parse(text[start:end]), Invalid)
        ):
            end = line_end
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
    """Returns the JSON-RPC messages in a log record: the record itself, or those that it wraps."""
    if _is_message(record):
        return [record]
    inside = (record[key] for key in _WRAPPED if key in record)
    values = (
        parse(member[max(member.find("{"), 0) :]) if isinstance(member, str) else member for member in inside
    )
    return [value for value in map(as_object, values) if _is_message(value)]


def _is_message(value: JsonObject) -> bool:
    return "jsonrpc" in value and (isinstance(value.get("method"), str) or is_response(value))


def _first(record: JsonObject, keys: tuple[str, ...]) -> Json:
    return next((record[key] for key in keys if key in record), None)


def _broken(name: str, text: str, start: int, source: str) -> InputError:
    """Returns the error for a message that is not JSON, with the position of the problem in the file."""
    # Blanks stand in for what comes before, so that the position is the one in the file.
    line_start = text.rfind("\n", 0, start) + 1
    problem = parse("\n" * text.count("\n", 0, start) + " " * (start - line_start) + source).problem
    line = text.count("\n", 0, start) + 1
    return InputError(f"{name}, line {line}: the message is cut off or is not JSON: {problem}.")
