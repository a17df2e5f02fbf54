"""Reads files of whole HTTP exchanges: HAR, and the exports of the official MCP Inspector."""

import base64
import re
from collections import defaultdict, deque
from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cached_property
from itertools import accumulate
from typing import TypeAlias
from urllib.parse import urljoin

from inspector.files.foreign.recordings import NO_TIME, Capture, later, number_in, sender_by_method, time_in
from inspector.files.traces.misfits import MisfitError, an_object, inside, unexpected
from inspector.protocol.model import Frame, Headers, Http, Sender
from inspector.protocol.observing import Sighting
from inspector.protocol.reading import is_response, server_request, unbatched
from inspector.protocol.revisions import CALL_METHODS
from inspector.protocol.tasks import RESULT
from inspector.protocol.wire.headers import is_token
from inspector.protocol.wire.jsontext import ABSENT, Json, JsonObject, as_list, as_object, as_text, dump
from inspector.protocol.wire.streams import EventReader

# Putting the frames of HTTP exchanges in order.
#
# Files give no time for a stream's events, but cause comes before effect: a server's question precedes the
# request that answers it, and a response follows its request.

# A time, the number of a request, and whether it is just before (-1), at (0) or after (1) that request.
_Place: TypeAlias = tuple[datetime, int, int]
# The places of the messages that the client posted, by `_key`.
_Posted: TypeAlias = dict[Hashable, deque[_Place]]


@dataclass(frozen=True)
class Stream:
    """A request and the frames that came back on it, to be placed among those of other requests."""

    request: Frame
    answers: Sequence[Frame]
    session: Hashable


def may_ask_first(request: Frame, reply: Frame) -> bool:
    """Says whether the server's own requests may lie between a request and this reply.

    Any other reply can be placed right after its request.
    """
    needs_input = as_object(reply.message.get("result")).get("resultType") == "input_required"
    return request.message.get("method") in (*CALL_METHODS, RESULT) and not needs_input


def in_order(streams: Sequence[Stream]) -> list[Sighting]:
    """Returns the frames of all the streams in one order. The streams come sorted by their start."""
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
    return [sighting for _, sighting in sorted(placed, key=lambda pair: pair[0])]


def _latest_places(stream: Stream, start: _Place, posted: _Posted) -> Iterator[_Place]:
    """Yields the latest place that each frame of a stream can have, given what the client posted."""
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
    """Returns what ties a request to its response. `answer` is for the client's response to the server."""
    return stream.session, answer, dump(frame.message.get("id"))


def _take(posted: _Posted, key: Hashable, after: _Place) -> _Place | None:
    """Removes and returns the first place after `after` at which a message with this key was posted."""
    places = posted[key]
    while places:
        if (place := places.popleft()) > after:
            return place
    return None


def _beside(place: _Place, side: int) -> _Place:
    return place[0], place[1], side


# Whole HTTP exchanges, as files hold them: which are MCP, with which server, and in which session.

_SESSION = "mcp-session-id"


@dataclass(frozen=True, eq=False)
class HttpExchange:
    """One HTTP request and its whole response, as a file holds them."""

    request: Frame
    # Its status is 0 when no response came.
    response: Http
    body: bytes
    end: datetime

    @property
    def head(self) -> Http:
        return self.request.http or Http()

    @cached_property
    def answers(self) -> list[Frame]:
        """The frames of the response. Where the file lacks it, a failure stands in its place."""
        if not self.response.status:
            return [Frame("inspector", b"No response was recorded.", self.end, failure="closed")]
        if self.response.is_event_stream:
            # Some tools trim the blank line that ends the last event.
            events = EventReader().feed(self.body + b"\n\n")
            frames = (Frame("server", event.data, self.end, event=event.fields) for event in events)
            head = Frame("server", b"", self.request.at, self.response)
            return [head, *(single for frame in frames for single in unbatched(frame))]
        frames_of_body = unbatched(Frame("server", self.body, self.end, self.response))
        if self.response.status == 200 and not self.body:
            why = b"The file does not hold the body of the response."
            return [*frames_of_body, Frame("inspector", why, self.end, failure="closed")]
        return frames_of_body


def may_be_mcp(request: Frame, response: Http) -> bool:
    """Says whether an exchange posts a JSON-RPC message, or opens a stream that may carry some."""
    return "jsonrpc" in unbatched(request)[0].message or (not request.body and response.is_event_stream)


def headers_of(pairs: Iterable[tuple[str, Json]]) -> Headers:
    """Returns the headers without the pseudo-headers of HTTP/2, which only repeat the URL."""
    return tuple((name, as_text(value)) for name, value in pairs if is_token(name))


def body_of(text: Json) -> bytes:
    return (dump(text) if isinstance(text, dict | list) else as_text(text)).encode(errors="backslashreplace")


def status_of(number: float) -> int:
    return int(number) if 0 < number < 1000 else 0


def http_recordings(exchanges: Sequence[HttpExchange]) -> list[Capture]:
    """Sorts HTTP exchanges into one capture for each endpoint."""
    servers: dict[tuple[str, str], list[Stream]] = {}
    # In the transport of 2024-11-05, a stream names the URL that its session posts to.
    streams_by_url: dict[str, str] = {}
    for exchange in _without_followed_redirects(sorted(exchanges, key=lambda exchange: exchange.request.at)):
        url, transport = exchange.head.url, "http"
        session = exchange.head.header(_SESSION) or exchange.response.header(_SESSION)
        if named := next((f for f in exchange.answers[:3] if ("event", "endpoint") in (f.event or ())), None):
            session, transport = _joined(url, named.text), "sse"
            streams_by_url[session] = url
        elif url in streams_by_url:
            session, url, transport = url, streams_by_url[url], "sse"
        stream = Stream(exchange.request, exchange.answers, session or None)
        servers.setdefault((url.partition("?")[0], transport), []).append(stream)
    return [Capture(in_order(streams), transport) for (_, transport), streams in servers.items()]


def _without_followed_redirects(exchanges: Sequence[HttpExchange]) -> list[HttpExchange]:
    """Drops each redirect that was followed, and gives its start time to the next request.

    A redirect that was not followed stays, as it is how its call ended.
    """
    kept: dict[int, HttpExchange] = {}
    moved: dict[tuple[str, bytes], list[int]] = {}
    for index, exchange in enumerate(exchanges):
        url, body = exchange.head.url, exchange.request.body
        if redirects := moved.get((url, body)):
            exchange = replace(
                exchange, request=replace(exchange.request, at=kept.pop(redirects.pop()).request.at)
            )
        kept[index] = exchange
        if 300 <= exchange.response.status < 400:
            moved.setdefault((_joined(url, exchange.response.header("location")), body), []).append(index)
    return sorted(kept.values(), key=lambda exchange: exchange.request.at)


def _joined(base: str, url: str) -> str:
    try:
        return urljoin(base, url)
    except ValueError:
        return url


# HTTP archives (HAR), as browsers and proxies save them.
#
# A redirect that was followed, and entries that are not MCP, are left out. A stream's events have no times,
# so a server's question is placed just before its answer, and questions that came together show as one round
# each.


def is_har(document: Json) -> bool:
    return "entries" in as_object(as_object(document).get("log"))


def har_recordings(document: JsonObject) -> list[Capture]:
    log = document["log"]
    if re.match(r"[2-9]|1\d", as_text(log.get("version"))):
        raise MisfitError(
            "this version of HAR is newer than 1.x, which the inspector reads", "log", "version"
        )
    if not isinstance(log["entries"], list):
        raise unexpected("an array", log["entries"], "log", "entries")
    exchanges, start = [], NO_TIME
    for index, entry in enumerate(log["entries"]):
        with inside("log", "entries", index):
            start = time_in(an_object(entry), "startedDateTime") or start
            if exchange := _exchange(entry, start):
                exchanges.append(exchange)
    return http_recordings(exchanges)


def _exchange(entry: JsonObject, start: datetime) -> HttpExchange | None:
    request = an_object(entry.get("request", ABSENT), "request")
    response = as_object(entry.get("response"))
    head = Http(as_text(request.get("method")), as_text(request.get("url")), headers=_headers(request))
    asked = Frame("client", _content(as_object(request.get("postData")), "request", "postData"), start, head)
    with inside("response"):
        answer = Http(status=status_of(number_in(response, "status")), headers=_response_headers(response))
    if not may_be_mcp(asked, answer):
        return None
    body = _content(as_object(response.get("content")), "response", "content")
    return HttpExchange(asked, answer, body, later(start, number_in(entry, "time")))


def _headers(holder: JsonObject) -> Headers:
    listed = map(as_object, as_list(holder.get("headers")))
    return headers_of((as_text(header.get("name")), header.get("value")) for header in listed)


def _response_headers(response: JsonObject) -> Headers:
    """Returns a response's headers, with the two that some tools give only in members of their own."""
    headers = _headers(response)
    named = {name.lower() for name, _ in headers}
    elsewhere = (
        ("content-type", as_object(response.get("content")).get("mimeType")),
        ("location", response.get("redirectURL")),
    )
    return headers + headers_of((name, value) for name, value in elsewhere if value and name not in named)


def _content(content: JsonObject, *path: str) -> bytes:
    if content.get("encoding", content.get("_encoding")) != "base64":
        return body_of(content.get("text"))
    try:
        return base64.b64decode("".join(as_text(content.get("text")).split()), validate=True)
    except ValueError:
        raise MisfitError("the text is cut off or is not base64", *path, "text") from None


# The Protocol and Network exports of the official MCP Inspector.


def is_network_export(document: Json) -> bool:
    return any({"url", "requestHeaders"} <= as_object(entry).keys() for entry in as_list(document))


def is_protocol_export(document: Json) -> bool:
    return any(
        "message" in entry and entry.get("direction") in ("request", "notification")
        for entry in map(as_object, as_list(document))
    )


def network_export(document: Json) -> list[Capture]:
    exchanges = []
    for start, entry in _timed(document, "url", str, "a string"):
        sent, got = (
            headers_of(sorted(as_object(entry.get(key)).items()))
            for key in ("requestHeaders", "responseHeaders")
        )
        head = Http(as_text(entry.get("method")), entry["url"], headers=sent)
        request = Frame("client", body_of(entry.get("requestBody")), start, head)
        answer = Http(status=status_of(entry["responseStatus"]), headers=got)
        if may_be_mcp(request, answer):
            end = later(start, entry["duration"])
            exchanges.append(HttpExchange(request, answer, body_of(entry.get("responseBody")), end))
    return http_recordings(exchanges)


def protocol_export(document: Json) -> list[Capture]:
    """Reads a Protocol export, in which an entry holds a message and, for a request, its response."""
    placed: list[tuple[datetime, Sighting]] = []
    for index, (start, entry) in enumerate(_timed(document, "message", dict, "an object")):
        by_client = (entry.get("origin") or sender_by_method(entry["message"])) == "client"
        sender: Sender = "client" if by_client else "server"
        exchange = index if by_client else None
        first = Frame(sender, dump(entry["message"]).encode(), start)
        placed.append((start, Sighting(first, exchange)))
        if isinstance(entry.get("response"), dict):
            end = later(start, entry["duration"])
            reply = Frame("server" if by_client else "client", dump(entry["response"]).encode(), end)
            takes_time = not by_client or may_ask_first(first, reply)
            placed.append((end if takes_time else start, Sighting(reply, exchange)))
    return [Capture([sighting for _, sighting in sorted(placed, key=lambda pair: pair[0])])]


def _timed(document: Json, needed: str, kind: type, wanted: str) -> list[tuple[datetime, JsonObject]]:
    """Returns an export's entries with their times, in order. Each must have the member `needed`, of this
    kind.
    """
    timed, time = [], NO_TIME
    for index, entry in enumerate(document):
        with inside(index):
            if not isinstance(found := an_object(entry).get(needed, ABSENT), kind):
                raise unexpected(wanted, found, needed)
            time = time_in(entry, "timestamp") or time
            timed.append(
                (time, entry | {key: number_in(entry, key) for key in ("duration", "responseStatus")})
            )
    return sorted(timed, key=lambda pair: pair[0])
