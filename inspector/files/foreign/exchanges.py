"""Whole HTTP exchanges, as files hold them: which are MCP, with which server, and in which session."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cached_property
from urllib.parse import urljoin

from inspector.files.foreign.ordering import Stream, in_order
from inspector.files.foreign.recordings import Capture
from inspector.protocol.frames import unbatched
from inspector.protocol.model import Frame, Headers, Http
from inspector.protocol.wire.headers import is_token
from inspector.protocol.wire.jsontext import Json, as_text, dump
from inspector.protocol.wire.sse import EventReader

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


def matters(request: Frame, response: Http) -> bool:
    """A message, or a stream that may carry some."""
    return "jsonrpc" in unbatched(request)[0].message or (not request.body and response.is_event_stream)


def headers_of(pairs: Iterable[tuple[str, Json]]) -> Headers:
    """Without the pseudo-headers of HTTP/2, which repeat the URL."""
    return tuple((name, as_text(value)) for name, value in pairs if is_token(name))


def body_of(text: Json) -> bytes:
    return (dump(text) if isinstance(text, dict | list) else as_text(text)).encode(errors="backslashreplace")


def status_of(number: float) -> int:
    return int(number) if 0 < number < 1000 else 0


def http_recordings(exchanges: Sequence[HttpExchange]) -> list[Capture]:
    """One for each endpoint."""
    servers: dict[tuple[str, str], list[Stream]] = {}
    # In the transport of 2024-11-05, a stream names the URL that its session posts to.
    streams_by_url: dict[str, str] = {}
    for exchange in _last_hops(sorted(exchanges, key=lambda each: each.request.at)):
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


def _last_hops(exchanges: Sequence[HttpExchange]) -> list[HttpExchange]:
    """A redirect that was followed is no call of its own. One that was not is how its call ended."""
    kept: dict[int, HttpExchange] = {}
    moved: dict[tuple[str, bytes], list[int]] = {}
    for index, exchange in enumerate(exchanges):
        url, body = exchange.head.url, exchange.request.body
        if hops := moved.get((url, body)):
            exchange = replace(
                exchange, request=replace(exchange.request, at=kept.pop(hops.pop()).request.at)
            )
        kept[index] = exchange
        if 300 <= exchange.response.status < 400:
            moved.setdefault((_joined(url, exchange.response.header("location")), body), []).append(index)
    return sorted(kept.values(), key=lambda each: each.request.at)


def _joined(base: str, url: str) -> str:
    try:
        return urljoin(base, url)
    except ValueError:
        return url
