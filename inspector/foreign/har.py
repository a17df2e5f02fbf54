"""HTTP archives, as browsers and proxies save them."""

import base64
import re

from inspector.foreign.exchanges import Exchange, body_of, headers_of, http_recordings, matters, status_of
from inspector.foreign.recordings import Recording
from inspector.foreign.times import NO_TIME, later, time_of
from inspector.model import Frame, Headers, Http
from inspector.traces.codecs import OBJECT, MisfitError, list_of
from inspector.wire.jsontext import ABSENT, Json, JsonObject, as_list, as_object, as_text


def is_har(document: Json) -> bool:
    return "entries" in as_object(as_object(document).get("log"))


def har_recordings(document: JsonObject) -> list[Recording]:
    log = document["log"]
    if re.match(r"[2-9]|1\d", as_text(log.get("version"))):
        raise MisfitError(
            "this version of HAR is newer than 1.x, which the inspector reads", "log", "version"
        )
    exchanges, start = [], NO_TIME
    try:
        entries = list_of(OBJECT).read(log["entries"])
        for index, entry in enumerate(entries):
            start = time_of(entry.get("startedDateTime"), start)
            try:
                request = OBJECT.read_at("request", entry.get("request", ABSENT))
                response = as_object(entry.get("response"))
                head = Http(as_text(request.get("method")), as_text(request.get("url")), 0, _headers(request))
                asked = Frame("client", _posted(request), start, head)
                answer = Http(status=status_of(response.get("status")), headers=_response_headers(response))
                if matters(asked, answer):
                    body = _content(as_object(response.get("content")), "response", "content")
                    exchanges.append(Exchange(asked, answer, body, later(start, entry.get("time"))))
            except MisfitError as misfit:
                raise MisfitError(misfit.problem, index, *misfit.path) from None
    except MisfitError as misfit:
        raise MisfitError(misfit.problem, "log", "entries", *misfit.path) from None
    return http_recordings(exchanges)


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


def _posted(request: JsonObject) -> bytes:
    return _content(as_object(request.get("postData")), "request", "postData")


def _content(content: JsonObject, *path: str) -> bytes:
    if content.get("encoding", content.get("_encoding")) != "base64":
        return body_of(content.get("text"))
    try:
        return base64.b64decode("".join(as_text(content.get("text")).split()), validate=True)
    except ValueError:
        raise MisfitError("the text is cut off or is not base64", *path, "text") from None
