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
    """Reads an ISO time, or seconds or milliseconds since 1970. It returns None for anything else."""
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
    """Adds a duration to a time, unless the duration is implausible."""
    return time + timedelta(milliseconds=milliseconds) if 0 < milliseconds < _YEAR_OF_MILLISECONDS else time


def time_in(entry: JsonObject, key: str) -> datetime | None:
    """Returns the time in a member, or None if it is missing.

    A time that cannot be read is refused, as the order of the traffic depends on it.
    """
    value = entry.get(key)
    if (time := time_of(value)) is None and value not in (None, ""):
        raise unexpected("a time such as 2026-07-28T09:30:00Z", value, key)
    return time


def number_in(entry: JsonObject, key: str) -> float:
    """Returns the number in a member, which may be written as a string. It is 0 when missing."""
    value = entry.get(key)
    number: Json = parse(value) if isinstance(value, str) else value
    if not is_number(number) and value not in (None, ""):
        raise unexpected("a number", value, key)
    return number if is_number(number) else 0


# Working out who sent each message of a log.
#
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
    """Returns the side that usually sends a message. A response counts as the server's."""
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
        """Returns who sent the next message. `marker` is the text that the log puts before it.

        It returns None for a ping and its response: either side sends those, and they are part of no round.
        """
        key, method = dump(message.get("id")), message.get("method")
        if method == "ping":
            self._pings.add(key)
            return None
        if method == "notifications/cancelled":
            key = dump(as_object(message.get("params")).get("requestId"))
            by_client = self._sender_for_id(key, marker, otherwise="server") == "client"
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
            by_client = key in self._by_server and self._sender_for_id(key, marker, "client") == "client"
        (self._by_server if by_client else self._by_client).pop(key, None)
        return "client" if by_client else "server"

    def _sender_for_id(self, key: str, marker: str, otherwise: Sender) -> Sender:
        """Returns who sent a message that refers to the open request with this id.

        If the server has such a request open, and the marker does not tell, it returns `otherwise`.
        """
        if key not in self._by_server:
            return "client"
        clients, servers = self._by_client.get(key), self._by_server[key]
        if clients is not None and clients != servers and marker in (clients, servers):
            return "client" if marker == clients else "server"
        return otherwise


# Sorting a log's messages by server, and dropping those that were logged twice.

# How many other messages may lie between a message and its duplicate.
_NEAR = 4
_MOST_WORDS = 12


@dataclass(frozen=True)
class Entry:
    """One message of a log."""

    message: JsonObject
    text: str
    line: int
    time: datetime
    # The words that the log puts beside it, without the time. One of these may be its server's name.
    words: tuple[str, ...]
    # Whether the log shortened it. Then `message` has only what its ends show.
    shortened: bool = False

    @property
    def id(self) -> str:
        return dump(self.message.get("id"))

    @property
    def is_client_request(self) -> bool:
        return "id" in self.message and sender_by_method(self.message) == "client"


def by_server(entries: Sequence[Entry]) -> list[list[Entry]]:
    """Splits a log's entries by the word that names their server, if one does, and drops duplicates."""
    # Two servers get the same greeting, on lines that differ in one word. A duplicate's line differs in more.
    entries = _without_duplicates(entries, least_difference=2)
    for place in range(min(max(len(entry.words) for entry in entries), _MOST_WORDS)):
        groups: dict[tuple[str, ...], list[Entry]] = {}
        for entry in entries:
            groups.setdefault(entry.words[place : place + 1], []).append(entry)
        if len(groups) > 1 and _are_servers(list(groups.values()), entries):
            return [_without_duplicates(group, least_difference=1) for group in groups.values()]
    return [_without_duplicates(entries, least_difference=1)]


def ambiguous_responses(entries: Sequence[Entry]) -> Iterator[Entry]:
    """Yields the responses that may be for either of two requests that were open with one id."""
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
    """Says whether these groups of a log's entries belong to different servers.

    A level, a direction or a thread's name also splits a log, so it takes evidence: different server names,
    or responses that are ambiguous only when the groups are mixed.
    """
    if sum(map(_unasked, groups)) > _unasked(entries):
        return False
    names = [{server_name(entry.message) for entry in group} - {""} for group in groups]
    if len(set().union(*names)) > 1:
        return all(len(in_group) <= 1 for in_group in names)
    return any(ambiguous_responses(entries)) and not any(any(ambiguous_responses(group)) for group in groups)


def _unasked(entries: Sequence[Entry]) -> int:
    """Counts the responses that have no request before them."""
    asked, count = set(), 0
    for entry in entries:
        if is_response(entry.message):
            count += entry.id not in asked
        else:
            asked.add(entry.id)
    return count


def _without_duplicates(entries: Sequence[Entry], least_difference: int) -> list[Entry]:
    """Drops the messages that were logged twice. Of the two, the line with more words stays."""
    kept: list[Entry] = []
    places: dict[str, int] = {}
    for entry in entries:
        at = places.get(content := canonical(entry.message))
        if at is None or not _is_duplicate(entry, kept[at : at + _NEAR + 2], least_difference):
            places[content] = len(kept)
            kept.append(entry)
        elif len(entry.words) > len(kept[at].words):
            kept[at] = entry
    return kept


def _is_duplicate(entry: Entry, since: Sequence[Entry], least_difference: int) -> bool:
    """Says whether an entry logs the first of `since` again, and is not a new message with equal content."""
    first, *between = since
    # Once a request has its response, its id may be used again, and so may the response.
    anew = any(
        other.id == entry.id and is_response(other.message) != is_response(entry.message) for other in between
    )
    words = zip_longest(*(map(_without_digits, side.words) for side in (first, entry)))
    difference = sum(ours != theirs for ours, theirs in words)
    return len(between) <= _NEAR and not anew and difference >= least_difference


def _without_digits(word: str) -> str:
    """Drops a word's digits, so that a line number or a time of day makes no difference."""
    return "".join(letter for letter in word if not letter.isdigit())


# Making the conversations, with ids that depend only on their content.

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
    """Masks the captures and rebuilds their calls, in the order in which they began."""
    found = []
    for recording in recordings:
        frames = masked([sighting.frame for sighting in recording.sightings])
        sightings = [
            replace(sighting, frame=frame)
            for sighting, frame in zip(recording.sightings, frames, strict=True)
        ]
        found += [
            _with_notes(conversation, recording)
            for conversation in conversations_in(sightings, _template(frames, recording))
        ]
    found.sort(key=lambda conversation: conversation.rounds[0].frames[0].at)
    if found and (note := recordings[-1].last_note):
        # Only the last call gets it, so that the others keep their ids when the whole log is imported later.
        found[-1] = replace(found[-1], notes=f"{found[-1].notes}\n\n{note}".lstrip())
    taken: Counter[str] = Counter()
    return [_named_by_content(conversation, taken) for conversation in found]


def _template(frames: Sequence[Frame], recording: Capture) -> Connection:
    """Returns the connection to assume where the traffic itself does not say otherwise."""
    url = mask_url(next((frame.http.url for frame in frames if frame.http and frame.http.url), ""))
    host = url.partition("//")[2].partition("/")[0].partition("?")[0].rpartition("@")[2]
    name = next(filter(None, (server_name(frame.message) for frame in frames)), host or "imported")
    # For requests that name no revision, in a log that begins after the handshake.
    typed = any("resultType" in as_object(frame.message.get("result")) for frame in frames)
    revision = MODERN if typed and not any(map(server_request, frames)) else LEGACY[0]
    return Connection("", name, recording.transport, url or name, revision, {})


def _with_notes(conversation: Conversation, recording: Capture) -> Conversation:
    """Adds the reader's latest notes up to the conversation's end."""
    end = conversation.rounds[-1].frames[-1].at
    notes = [note for time, note in recording.notes if time <= end][-_MOST_NOTES:]
    return replace(conversation, notes="\n\n".join(notes)) if notes else conversation


def _named_by_content(conversation: Conversation, taken: Counter[str]) -> Conversation:
    """Gives a conversation ids made from its own content, so it keeps them when the log around it grows."""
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
        replace(round, id=ids[round.id], conversation_id=own, parent_id=ids.get(round.parent_id or ""))
        for round in conversation.rounds
    )
    return replace(conversation, id=own, rounds=tuple(rounds))
