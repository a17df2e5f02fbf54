"""Puts the frames of HTTP exchanges in order.

Files give no time for a stream's events, but cause comes before effect: a server's question precedes
the request that answers it, and a response follows its request.
"""

from collections import defaultdict, deque
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from itertools import accumulate
from typing import TypeAlias

from inspector.protocol.frames import is_response, server_request, unbatched
from inspector.protocol.model import Frame
from inspector.protocol.observing.linker import Sighting
from inspector.protocol.revisions import CALL_METHODS
from inspector.protocol.tasks import RESULT
from inspector.protocol.wire.jsontext import as_object, dump

# A time, the number of a request, and whether it is just before (-1), at (0) or after (1) that request.
_Place: TypeAlias = tuple[datetime, int, int]
_Posted: TypeAlias = dict[Hashable, deque[_Place]]


@dataclass(frozen=True)
class Stream:
    """A request and the frames that came back on it, to be placed among those of other requests."""

    request: Frame
    answers: Sequence[Frame]
    session: Hashable


def may_ask_first(request: Frame, reply: Frame) -> bool:
    """Whether the server's own requests may lie between the two. Other replies can be placed at once."""
    needs_input = as_object(reply.message.get("result")).get("resultType") == "input_required"
    return request.message.get("method") in (*CALL_METHODS, RESULT) and not needs_input


def in_order(streams: Sequence[Stream]) -> list[Sighting]:
    """Takes them in the order in which they began."""
    posted: _Posted = defaultdict(deque)
    for index, stream in enumerate(streams):
        for frame in unbatched(stream.request):
            posted[_key(stream, frame, is_response(frame.message))].append((frame.at, index, 0))
    placed: list[tuple[_Place, Sighting]] = []
    for index, stream in enumerate(streams):
        start = (stream.request.at, index, 0)
        exchange = index if stream.request.body else None
        placed.append((start, Sighting(stream.request, exchange, stream.session)))
        latest = list(_latest_places(stream, start, posted))
        places = list(accumulate(reversed(latest), min))[::-1]
        for place, frame in zip(places, stream.answers, strict=True):
            is_last = exchange is not None and is_response(frame.message)
            timed = frame if frame.event is None or is_last else replace(frame, at=place[0])
            placed.append((place, Sighting(timed, exchange, stream.session)))
    return [sighting for _, sighting in sorted(placed, key=lambda each: each[0])]


def _latest_places(stream: Stream, start: _Place, posted: _Posted) -> Iterator[_Place]:
    shared, reached = not stream.request.body, _beside(start, 1)
    for frame in stream.answers:
        end = max(reached, (frame.at, start[1], 1))
        if server_request(frame) and (answer := _take(posted, _key(stream, frame, True), start)):
            reached = max(reached, _beside(answer, 1))
            yield _beside(answer, -1)
        elif shared and is_response(frame.message) and (asked := _take(posted, _key(stream, frame), start)):
            reached = max(reached, _beside(asked, 1))
            yield reached
        elif shared:
            yield reached if frame.http else end
        else:
            yield end if is_response(frame.message) and may_ask_first(stream.request, frame) else reached


def _key(stream: Stream, frame: Frame, answer: bool = False) -> Hashable:
    return stream.session, answer, dump(frame.message.get("id"))


def _take(posted: _Posted, key: Hashable, after: _Place) -> _Place | None:
    places = posted[key]
    while places:
        if (place := places.popleft()) > after:
            return place
    return None


def _beside(place: _Place, side: int) -> _Place:
    return place[0], place[1], side
