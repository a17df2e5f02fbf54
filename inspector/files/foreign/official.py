"""The Protocol and Network exports of the official MCP Inspector."""

from datetime import datetime

from inspector.files.foreign.exchanges import (
    HttpExchange,
    body_of,
    headers_of,
    http_recordings,
    matters,
    status_of,
)
from inspector.files.foreign.ordering import may_ask_first
from inspector.files.foreign.recordings import Capture
from inspector.files.foreign.senders import sender_by_method
from inspector.files.foreign.times import NO_TIME, later, number_in, time_in
from inspector.files.traces.misfits import an_object, inside, unexpected
from inspector.protocol.model import Frame, Http, Sender
from inspector.protocol.observing.linker import Sighting
from inspector.protocol.wire.jsontext import ABSENT, Json, JsonObject, as_list, as_object, as_text, dump


def is_network_export(document: Json) -> bool:
    return any({"url", "requestHeaders"} <= as_object(each).keys() for each in as_list(document))


def is_protocol_export(document: Json) -> bool:
    return any(
        "message" in each and each.get("direction") in ("request", "notification")
        for each in map(as_object, as_list(document))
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
        if matters(request, answer):
            end = later(start, entry["duration"])
            exchanges.append(HttpExchange(request, answer, body_of(entry.get("responseBody")), end))
    return http_recordings(exchanges)


def protocol_export(document: Json) -> list[Capture]:
    """An entry holds a message and, for a request, its response."""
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
    return [Capture([sighting for _, sighting in sorted(placed, key=lambda each: each[0])])]


def _timed(document: Json, needed: str, kind: type, wanted: str) -> list[tuple[datetime, JsonObject]]:
    """The entries in the order of time. Each must have the `needed` member, of this kind."""
    timed, time = [], NO_TIME
    for index, entry in enumerate(document):
        with inside(index):
            if not isinstance(found := an_object(entry).get(needed, ABSENT), kind):
                raise unexpected(wanted, found, needed)
            time = time_in(entry, "timestamp") or time
            timed.append(
                (time, entry | {key: number_in(entry, key) for key in ("duration", "responseStatus")})
            )
    return sorted(timed, key=lambda each: each[0])
