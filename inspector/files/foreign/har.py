"""HTTP archives, as browsers and proxies save them.

A redirect that was followed, and entries that are not MCP, are left out. A stream's events have no times, so
a server's question is placed just before its answer, and questions that came together show as one round each.
"""

import base64
import re
from datetime import datetime

from inspector.files.foreign.exchanges import (
    HttpExchange,
    body_of,
    headers_of,
    http_recordings,
    matters,
    status_of,
)
from inspector.files.foreign.recordings import Capture
from inspector.files.foreign.times import NO_TIME, later, number_in, time_in
from inspector.files.traces.misfits import MisfitError, an_object, inside, unexpected
from inspector.protocol.model import Frame, Headers, Http
from inspector.protocol.wire.jsontext import ABSENT, Json, JsonObject, as_list, as_object, as_text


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
    if not matters(asked, answer):
        return None
    body = _content(as_object(response.get("content")), "response", "content")
    return HttpExchange(asked, answer, body, later(start, number_in(entry, "time")))


def _headers(holder: JsonObject) -> Headers:
    listed = map(as_object, as_list(holder.get("headers")))
    return headers_of((as_text(each.get("name")), each.get("value")) for each in listed)


def _response_headers(response: JsonObject) -> Headers:
    """Some tools give these two only in members of their own."""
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
