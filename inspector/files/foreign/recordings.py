"""Turns the messages that a reader found into conversations that are the same on every reading."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from hashlib import sha256
from itertools import zip_longest

from inspector.files.traces.misfits import unexpected
from inspector.files.traces.writing import fingerprint
from inspector.protocol.model import Connection, Conversation, Frame, Sender
from inspector.protocol.observing import Sighting, conversations_in
from inspector.protocol.reading import is_response, server_request
from inspector.protocol.revisions import LEGACY, META_SERVER, MODERN
from inspector.protocol.wire.jsontext import (
    Json,
    JsonObject,
    as_object,
    as_text,
    canonical,
    dump,
    is_number,
    parse,
)
from inspector.secrets.credentials import masked
from inspector.secrets.names import mask_url

# Times as other tools write them. Nothing here looks at the clock, so a file always reads the same.

NO_TIME = datetime(2000, 1, 1, tzinfo=UTC)

_YEAR_OF_MILLISECONDS = 365 * 24 * 3600 * 1000
# Seconds since 1970 stay below this for the next thousand years, and milliseconds passed it in 1971.
_MILLISECONDS_FROM = 4e10


def time_of(value: Json) -> datetime | None:
    try:
        if is_number(value):
            time = datetime.fromtimestamp(value / 1000 if value > _MILLISECONDS_FROM else value, UTC)
        else:
            time = datetime.fromisoformat(as_text(value))
        time = time.astimezone(UTC) if time.tzinfo else time.replace(tzinfo=UTC)
    except (ValueError, OverflowError, OSError):
        return None
    return time if 1970 <= time.year < 2999 else None


def later(time: datetime, milliseconds: float) -> datetime:
    return time + timedelta(milliseconds=milliseconds) if 0 < milliseconds < _YEAR_OF_MILLISECONDS else time


def time_in(entry: JsonObject, key: str) -> datetime | None:
    """It may be missing. One that cannot be read is refused, as the order of the traffic depends on it."""
    value = entry.get(key)
    if (time := time_of(value)) is None and value not in (None, ""):
        raise unexpected("a time such as 2026-07-28T09:30:00Z", value, key)
    return time


def number_in(entry: JsonObject, key: str) -> float:
    """0 when it is missing."""
    value = entry.get(key)
    number: Json = parse(value) if isinstance(value, str) else value
    if not is_number(number) and value not in (None, ""):
        raise unexpected("a number", value, key)
    return number if is_number(number) else 0


# Works out who sent each message of a log.
# The messages decide. A marker such as `-->` or `sent` means the opposite in a server's log and in a
# client's, so it only breaks ties, by matching the marker of an earlier request.

_FROM_SERVERS = (
    "elicitation/",
    "sampling/",
    "roots/",
    "notifications/message",
    "notifications/progress",
    "notifications/tools/",
    "notifications/prompts/",
    "notifications/resources/",
    "notifications/elicitation/",
    "notifications/subscriptions/",
    "notifications/tasks",
)
_IN_ANSWERS = {"action", "model", "roots"}


def sender_by_method(message: JsonObject) -> Sender:
    method = as_text(message.get("method"))
    return "server" if not method or method.startswith(_FROM_SERVERS) else "client"


class Senders:
    """Tells who sent each message of one session. It must be given them in order."""

    def __init__(self) -> None:
        # The markers of the requests that have no response yet, by id. Each side counts its own ids.
        self._by_client: dict[str, str] = {}
        self._by_server: dict[str, str] = {}
        self._pings: set[str] = set()

    def of(self, message: JsonObject, marker: str) -> Sender | None:
        """None for a ping and its response: either side sends those, and they are part of no round."""
        key, method = dump(message.get("id")), message.get("method")
        if method == "ping":
            self._pings.add(key)
            return None
        if method == "notifications/cancelled":
            key = dump(as_object(message.get("params")).get("requestId"))
            by_client = self._speaker(key, marker, otherwise="server") == "client"
            (self._by_client if by_client else self._by_server).pop(key, None)
            return "client" if by_client else "server"
        if method is not None:
            sender = sender_by_method(message)
            if "id" in message:
                (self._by_client if sender == "client" else self._by_server)[key] = marker
            return sender
        if key in self._pings and message.get("result") == {}:
            self._pings.remove(key)
            return None
        if key in self._by_client and key in self._by_server and message.get("result"):
            by_client = bool(_IN_ANSWERS & as_object(message["result"]).keys())
        else:
            by_client = key in self._by_server and self._speaker(key, marker, "client") == "client"
        (self._by_server if by_client else self._by_client).pop(key, None)
        return "client" if by_client else "server"

    def _speaker(self, key: str, marker: str, otherwise: Sender) -> Sender:
        """Where both sides use the id and no marker helps, it is about the server's, which is the newer."""
        if key not in self._by_server:
            return "client"
        clients, servers = self._by_client.get(key), self._by_server[key]
        if clients is not None and clients != servers and marker in (clients, servers):
            return "client" if marker == clients else "server"
        return otherwise


# Sorts a log's messages by server, and drops those that it tells twice.

# How many messages may lie between one and its echo.
_NEAR = 4
_MOST_WORDS = 12


@dataclass(frozen=True)
class Entry:
    """One message of a log."""

    message: JsonObject
    text: str
    line: int
    time: datetime
    # What stands beside it, without the time. One of these may be its server's name.
    words: tuple[str, ...]
    # The log cut it. Then `message` has only what its ends show.
    shortened: bool = False

    @property
    def id(self) -> str:
        return dump(self.message.get("id"))

    @property
    def is_client_request(self) -> bool:
        return "id" in self.message and sender_by_method(self.message) == "client"


def by_server(entries: Sequence[Entry]) -> list[list[Entry]]:
    # Two servers get the same greeting, on lines that differ in one word. An echo's line differs in more.
    entries = _without_echoes(entries, least_difference=2)
    for place in range(min(max(len(entry.words) for entry in entries), _MOST_WORDS)):
        groups: dict[tuple[str, ...], list[Entry]] = {}
        for entry in entries:
            groups.setdefault(entry.words[place : place + 1], []).append(entry)
        if len(groups) > 1 and _are_servers(list(groups.values()), entries):
            return [_without_echoes(group, least_difference=1) for group in groups.values()]
    return [_without_echoes(entries, least_difference=1)]


def crossed(entries: Sequence[Entry]) -> Iterator[Entry]:
    """The responses that may be for either of two requests: both were open with one id, and both got one."""
    waiting, asked, doubtful = Counter[str](), set[str](), dict[str, Entry]()
    for entry in entries:
        if entry.is_client_request:
            doubtful.pop(entry.id, None)
            waiting[entry.id] += 1
        elif not is_response(entry.message):
            asked.add(entry.id)
        elif entry.id in asked:
            asked.remove(entry.id)
        elif entry.id in doubtful:
            if (first := doubtful.pop(entry.id)).message != entry.message:
                yield first
        elif waiting.pop(entry.id, 0) > 1:
            doubtful[entry.id] = entry


def server_name(message: JsonObject) -> str:
    result = as_object(message.get("result"))
    info = result.get("serverInfo", as_object(result.get("_meta")).get(META_SERVER))
    return as_text(as_object(info).get("name"))


def _are_servers(groups: list[list[Entry]], entries: Sequence[Entry]) -> bool:
    """A level, a direction or a thread's name also parts a log, so this takes evidence of two servers."""
    if sum(map(_unasked, groups)) > _unasked(entries):
        return False
    names = [{server_name(entry.message) for entry in group} - {""} for group in groups]
    if len(set().union(*names)) > 1:
        return all(len(each) <= 1 for each in names)
    return any(crossed(entries)) and not any(any(crossed(group)) for group in groups)


def _unasked(entries: Sequence[Entry]) -> int:
    """How many responses have no request before them."""
    asked, count = set(), 0
    for entry in entries:
        if is_response(entry.message):
            count += entry.id not in asked
        else:
            asked.add(entry.id)
    return count


def _without_echoes(entries: Sequence[Entry], least_difference: int) -> list[Entry]:
    """Of two lines with one message, the one that says more about it stays."""
    kept: list[Entry] = []
    places: dict[str, int] = {}
    for entry in entries:
        at = places.get(content := canonical(entry.message))
        if at is None or not _echoes(entry, kept[at : at + _NEAR + 2], least_difference):
            places[content] = len(kept)
            kept.append(entry)
        elif len(entry.words) > len(kept[at].words):
            kept[at] = entry
    return kept


def _echoes(entry: Entry, since: Sequence[Entry], least_difference: int) -> bool:
    first, *between = since
    # Once a request has its response, its id may be used again, and so may the response.
    anew = any(
        other.id == entry.id and is_response(other.message) != is_response(entry.message) for other in between
    )
    words = zip_longest(*(map(_without_digits, each.words) for each in (first, entry)))
    difference = sum(ours != theirs for ours, theirs in words)
    return len(between) <= _NEAR and not anew and difference >= least_difference


def _without_digits(word: str) -> str:
    """A line number or a time of day makes no difference."""
    return "".join(letter for letter in word if not letter.isdigit())


# From what a reader found to conversations that are the same on every reading.

_ID_LENGTH = 10
_MOST_NOTES = 3


@dataclass(frozen=True)
class Capture:
    """The traffic with one server, in the order in which it happened. Nothing is masked yet."""

    sightings: Sequence[Sighting]
    transport: str = "unknown"
    # What the reader has to say about the traffic up to that time.
    notes: Sequence[tuple[datetime, str]] = ()
    # What it has to say about the end of the file.
    last_note: str = ""


def conversations_of(recordings: Sequence[Capture]) -> list[Conversation]:
    found = []
    for recording in recordings:
        frames = masked([each.frame for each in recording.sightings])
        sightings = [
            replace(each, frame=frame) for each, frame in zip(recording.sightings, frames, strict=True)
        ]
        found += [
            _noted(each, recording) for each in conversations_in(sightings, _template(frames, recording))
        ]
    found.sort(key=lambda conversation: conversation.rounds[0].frames[0].at)
    if found and (note := recordings[-1].last_note):
        # Only the last call gets it, so that the others keep their ids when the whole log is imported later.
        found[-1] = replace(found[-1], notes=f"{found[-1].notes}\n\n{note}".lstrip())
    taken: Counter[str] = Counter()
    return [_named_by_content(conversation, taken) for conversation in found]


def _template(frames: Sequence[Frame], recording: Capture) -> Connection:
    url = mask_url(next((frame.http.url for frame in frames if frame.http and frame.http.url), ""))
    host = url.partition("//")[2].partition("/")[0].partition("?")[0].rpartition("@")[2]
    name = next(filter(None, (server_name(frame.message) for frame in frames)), host or "imported")
    # For requests that name no revision, in a log that begins after the handshake.
    typed = any("resultType" in as_object(frame.message.get("result")) for frame in frames)
    revision = MODERN if typed and not any(map(server_request, frames)) else LEGACY[0]
    return Connection("", name, recording.transport, url or name, revision, {})


def _noted(conversation: Conversation, recording: Capture) -> Conversation:
    end = conversation.rounds[-1].frames[-1].at
    notes = [note for time, note in recording.notes if time <= end][-_MOST_NOTES:]
    return replace(conversation, notes="\n\n".join(notes)) if notes else conversation


def _named_by_content(conversation: Conversation, taken: Counter[str]) -> Conversation:
    """Only its own content counts, so it keeps its id when the log around it grows."""
    content = fingerprint(_renamed(conversation, ""))
    taken[content] += 1
    return _renamed(conversation, f"{content}/{taken[content]}")


def _renamed(conversation: Conversation, seed: str) -> Conversation:
    ids = {
        round.id: sha256(f"{seed}/{number}".encode()).hexdigest()[:_ID_LENGTH]
        for number, round in enumerate(conversation.rounds)
    }
    own = ids[conversation.id]
    rounds = (
        replace(each, id=ids[each.id], conversation_id=own, parent_id=ids.get(each.parent_id or ""))
        for each in conversation.rounds
    )
    return replace(conversation, id=own, rounds=tuple(rounds))
