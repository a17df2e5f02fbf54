"""Conversations as HAR 1.2. It holds the HTTP exchanges that were recorded, and makes none up.

An event stream is put together again without its comments and keep-alives. An event whose request was not
recorded goes into the entry's `comment`. Names, notes and the record of edits are left out.
"""

import base64
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from datetime import UTC
from urllib.parse import parse_qsl

from inspector import __version__
from inspector.errors import InputError
from inspector.protocol.model import Conversation, Frame, Headers, Http
from inspector.protocol.reading import sent
from inspector.protocol.summary import clip
from inspector.protocol.wire.jsontext import JsonObject, dump


@dataclass
class _Exchange:
    request: Frame
    head: Http
    response: Frame | None = None
    events: list[Frame] = field(default_factory=list)
    remarks: list[str] = field(default_factory=list)


def write_har(conversations: Sequence[Conversation]) -> bytes:
    """Returns the conversations as a HAR file. Raises InputError for a round that has no HTTP traffic."""
    exchanges: list[_Exchange] = []
    # For each connection, the GET stream on which HTTP+SSE delivers everything.
    listening: dict[str, _Exchange | None] = {}
    for conversation in conversations:
        for connection in conversation.connections:
            if connection.id not in listening:
                begun, _ = _sorted_into_exchanges(connection.frames, None)
                streams = (
                    exchange
                    for exchange in reversed(begun)
                    if exchange.head.method == "GET" and _streams(exchange)
                )
                listening[connection.id] = next(streams, None)
                exchanges += begun
        left_open: dict[str | None, _Exchange | None] = {}
        for round in conversation.rounds:
            stream = left_open.get(round.parent_id) if sent(round).replies else None
            begun, left_open[round.id] = _sorted_into_exchanges(
                round.frames, stream or listening[round.connection_id]
            )
            if not begun and any(frame.sender == "client" for frame in round.frames):
                raise InputError(
                    f"HAR holds HTTP traffic, and “{clip(conversation.name, 60)}” has rounds with none: they "
                    "ran over stdio, or were imported without it. Export it as a trace or as HTML."
                )
            exchanges += begun
    exchanges.sort(key=lambda exchange: exchange.request.at)
    creator = {"name": "MRTR Inspector", "version": __version__}
    log = {"version": "1.2", "creator": creator, "entries": [_entry(exchange) for exchange in exchanges]}
    return (dump({"log": log}, indent=2) + "\n").encode()


def _sorted_into_exchanges(
    frames: Iterable[Frame], stream: _Exchange | None
) -> tuple[list[_Exchange], _Exchange | None]:
    """Groups frames into HTTP exchanges, and returns them with the stream that is open at the end.

    Events go to `stream` until a response opens another.
    """
    begun: list[_Exchange] = []
    unanswered: list[_Exchange] = []
    for frame in frames:
        if frame.http and frame.sender == "client":
            begun.append(_Exchange(frame, frame.http))
            unanswered.append(begun[-1])
        elif frame.http and unanswered:
            answered = unanswered.pop()
            answered.response = frame
            stream = answered if _streams(answered) else stream
        elif frame.event is not None and stream:
            stream.events.append(frame)
        elif begun:
            lead = "" if frame.failure else "Seen on a stream whose request was not recorded: "
            begun[-1].remarks.append(lead + frame.text)
    return begun, stream


def _streams(exchange: _Exchange) -> bool:
    """Says whether an exchange's response is an event stream."""
    head = exchange.response.http if exchange.response else None
    return head is not None and "text/event-stream" in head.header("content-type").lower()


def _entry(exchange: _Exchange) -> JsonObject:
    request, head, response = exchange.request, exchange.head, exchange.response or exchange.request
    reply = (exchange.response and exchange.response.http) or Http()
    events = sorted(exchange.events, key=lambda frame: frame.at)
    wait, receive = _ms(request, response), _ms(response, events[-1] if events else response)
    body = (response.body if exchange.response else b"") + b"".join(map(_event, events))
    query = parse_qsl(head.url.partition("?")[2].partition("#")[0], keep_blank_values=True)
    # The HTTP version and the sizes on the wire are not recorded.
    unknown = {"httpVersion": "", "cookies": [], "headersSize": -1, "bodySize": -1}
    posted = {"postData": _content(head, request.body, "_encoding")} if request.body else {}
    return {
        "startedDateTime": request.at.astimezone(UTC).isoformat(timespec="microseconds"),
        "time": round(wait + receive, 3),
        "request": {"method": head.method, "url": head.url, "headers": _pairs(head.headers)}
        | {"queryString": _pairs(tuple(query))}
        | posted
        | unknown,
        "response": {"status": reply.status, "statusText": "", "headers": _pairs(reply.headers)}
        | {"content": {"size": len(body)} | _content(reply, body, "encoding")}
        | {"redirectURL": reply.header("location")}
        | unknown,
        "cache": {},
        "timings": {"send": 0, "wait": wait, "receive": receive},
    } | ({"comment": "\n".join(exchange.remarks)} if exchange.remarks else {})


def _content(head: Http, body: bytes, encoding_key: str) -> JsonObject:
    content = {"mimeType": head.header("content-type")}
    try:
        return content | {"text": body.decode()}
    except UnicodeDecodeError:
        return content | {"text": base64.b64encode(body).decode(), encoding_key: "base64"}


def _event(frame: Frame) -> bytes:
    fields = [f"{name}: {value}".encode(errors="backslashreplace") for name, value in frame.event or ()]
    return b"\n".join((*fields, *(b"data: " + line for line in frame.body.split(b"\n")))) + b"\n\n"


def _pairs(pairs: Headers) -> list[JsonObject]:
    return [{"name": name, "value": value} for name, value in pairs]


def _ms(start: Frame, end: Frame) -> float:
    return max(round((end.at - start.at).total_seconds() * 1000, 3), 0)
