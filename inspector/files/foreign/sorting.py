"""Sorts a log's messages by server, and drops those that it tells twice."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from itertools import zip_longest

from inspector.files.foreign.senders import sender_by_method
from inspector.protocol.frames import is_response
from inspector.protocol.revisions import META_SERVER
from inspector.protocol.wire.jsontext import JsonObject, as_object, as_text, canonical, dump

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
