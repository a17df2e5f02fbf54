"""The Traffic page: one line for each frame, and a frame in full once it is opened."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple

from inspector.client.switchboard import Traffic
from inspector.protocol.curl import curl_command
from inspector.protocol.model import Frame, Headers
from inspector.protocol.reading import is_noise, is_response
from inspector.protocol.stderr import uncoloured
from inspector.protocol.summary import clip, clip_json
from inspector.protocol.wire.jsontext import Invalid, as_list, as_object, as_text, dump
from inspector.web.json_tree import SHOWN_BYTES, JsonTree, Line, frame_title
from inspector.web.wording import duration

_ROWS_PER_PAGE = 100
_EXCERPT_BYTES = 200


def is_stray_output(frame: Frame) -> bool:
    """Returns whether a frame is output on stdout that is neither a message nor a batch of them."""
    return is_noise(frame) and not _is_batch(frame)


def _is_batch(frame: Frame) -> bool:
    messages = [] if frame.stderr else as_list(frame.json)
    return bool(messages) and all("jsonrpc" in as_object(message) for message in messages)


def _is_problem(frame: Frame) -> bool:
    refused = frame.http is not None and frame.http.status >= 400
    return bool(frame.failure) or refused or "error" in frame.message or is_stray_output(frame)


FILTERS: dict[str, tuple[str, Callable[[Frame], bool]]] = {
    "": ("All", lambda _: True),
    "sent": ("Sent", lambda frame: frame.sender == "client"),
    "received": ("Received", lambda frame: frame.sender == "server" and not frame.stderr),
    "requests": ("Requests", lambda frame: "method" in frame.message and "id" in frame.message),
    "responses": ("Responses", lambda frame: is_response(frame.message)),
    "notifications": ("Notifications", lambda frame: "method" in frame.message and "id" not in frame.message),
    "stderr": ("stderr", lambda frame: frame.stderr),
    "problems": ("Problems", _is_problem),
}


class Row(NamedTuple):
    """A frame, in one line."""

    number: int
    # Numbers start again with the inspector, so an open page tells rows apart by their time too.
    key: str
    time: str
    sender: str
    title: str
    is_problem: bool
    subject: str
    excerpt: str
    took: str
    size: str


@dataclass(frozen=True)
class TrafficPage:
    """The newest frames that pass the filter."""

    rows: list[Row]
    has_older: bool
    kept: int
    count: int


class OpenFrame(NamedTuple):
    """A frame in full, once its row is opened."""

    start_line: str
    headers: Headers
    lines: list[Line]
    text: str
    cut: bool
    size: int
    url: str
    curl: str


def traffic_page(traffic: Traffic, query: str, kind: str, until: int | None) -> TrafficPage:
    """Returns the frames of this kind that hold every word of the query, newest first.

    With `until`, it starts at the frame with that number.
    """
    words, wanted = query.encode(errors="replace").lower().split(), FILTERS[kind][1]
    oauth = dict(_oauth_requests(traffic))
    matching = (
        _oauth_row(number, frame, oauth[number]) if number in oauth else _row(number, frame, request)
        for number, frame, request in reversed(list(_with_requests(traffic)))
        if (until is None or number <= until) and wanted(frame) and _holds(frame, request, words)
    )
    rows = list(islice(matching, _ROWS_PER_PAGE + 1))
    return TrafficPage(rows[:_ROWS_PER_PAGE], len(rows) > _ROWS_PER_PAGE, len(traffic.frames), traffic.count)


def open_frame(frame: Frame, url: str) -> OpenFrame:
    is_text = frame.stderr or bool(frame.failure) or isinstance(frame.json, Invalid)
    return OpenFrame(
        _start_line(frame),
        _fields(frame),
        [] if is_text else JsonTree(f"{url}/json").whole(frame.json),
        uncoloured(frame.body[:SHOWN_BYTES].decode(errors="backslashreplace")) if is_text else "",
        is_text and len(frame.body) > SHOWN_BYTES,
        len(frame.body),
        url,
        curl_command(frame),
    )


def _with_requests(traffic: Traffic) -> Iterator[tuple[int, Frame, Frame | None]]:
    """Yields each frame with its number and, if it is a response, the request that it answers."""
    requests: dict[tuple[bool, str], Frame] = {}
    for number, frame in traffic.frames:
        message, ours = frame.message, frame.sender == "client"
        if "method" in message and "id" in message:
            requests[ours, repr(message["id"])] = frame
        yield (
            number,
            frame,
            requests.get((not ours, repr(message.get("id")))) if is_response(message) else None,
        )


def _oauth_requests(traffic: Traffic) -> Iterator[tuple[int, Frame]]:
    """Yields the number of each frame of an OAuth exchange, with that exchange's request.

    Such frames are recognised by the inspector's note before them, which names the step.
    """
    synced_with_project, request = False, None
    for number, frame in traffic.frames:
        if frame.sender == "inspector" and frame.body.startswith(b"OAuth"):
            synced_with_project, request = not frame.failure, None
            yield number, frame
        elif synced_with_project and frame.http and "jsonrpc" not in frame.message:
            if frame.sender == "client" and "event-stream" not in frame.http.header("accept"):
                request = frame
            if request:
                yield number, request
            request = request if frame is request else None
        elif frame.sender == "client":
            synced_with_project = False


def _oauth_row(number: int, frame: Frame, request: Frame) -> Row:
    row = _row(number, frame, None if frame is request else request)
    if frame.sender == "inspector":
        return row._replace(title="OAuth step", excerpt=row.excerpt.removeprefix("OAuth: "), size="")
    title = "OAuth request" if frame is request else "OAuth response"
    return row._replace(
        title=title, subject=clip(_start_line(frame), 100), excerpt=row.excerpt if frame.body else ""
    )


def _holds(frame: Frame, request: Frame | None, words: list[bytes]) -> bool:
    """Returns whether every word occurs in the frame's body, its headers or its request's method and name."""
    if not words:
        return True
    head = " ".join((_subject(request or frame), _start_line(frame), *map(": ".join, _fields(frame))))
    places = (head.encode(errors="replace").lower(), frame.body.lower())
    return all(any(word in place for place in places) for word in words)


def _row(number: int, frame: Frame, request: Frame | None) -> Row:
    bodiless = frame.sender == "client" and not frame.body
    return Row(
        number,
        f"{number}-{frame.at:%H%M%S%f}",
        frame.at.strftime("%H:%M:%S.%f")[:-3],
        frame.sender,
        "Batch" if _is_batch(frame) else "HTTP request" if bodiless else frame_title(frame),
        _is_problem(frame),
        _subject(request or frame),
        _excerpt(frame),
        duration(max((frame.at - request.at).total_seconds(), 0)) if request else "",
        _size(len(frame.body)),
    )


def _subject(frame: Frame) -> str:
    params = as_object(frame.message.get("params"))
    named = (frame.message.get("method"), params.get("name", params.get("uri")))
    return clip(" ".join(as_text(part)[:100] for part in named), 100)


def _excerpt(frame: Frame) -> str:
    if error := as_object(frame.message.get("error")):
        return f"{clip_json(error.get('code'), 20)} {as_text(error.get('message'))[:_EXCERPT_BYTES]}"
    if not frame.body:
        return _start_line(frame)
    payload = frame.message.get("result", frame.message.get("params"))
    # Serialising a large message would be slow, so the start of its bytes is shown instead.
    if isinstance(payload, dict) and len(frame.body) < 20_000:
        shown = {key: value for key, value in payload.items() if key != "_meta"}
        return dump(shown)[:_EXCERPT_BYTES] if shown else ""
    return uncoloured(frame.body[:_EXCERPT_BYTES].decode(errors="replace"))


def _start_line(frame: Frame) -> str:
    if not frame.http:
        return "" if frame.event is None else "SSE event"
    return f"{frame.http.method} {frame.http.url}" if frame.http.method else f"HTTP {frame.http.status}"


def _fields(frame: Frame) -> Headers:
    return (*(frame.http.headers if frame.http else ()), *(frame.event or ()))


def _size(count: int) -> str:
    if count < 1000:
        return f"{count} B"
    return f"{count / 1e3:.1f} kB" if count < 1e6 else f"{count / 1e6:.1f} MB"
