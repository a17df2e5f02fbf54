"""The Wire pane: a round's frames, as folded JSON or exact text."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from inspector.protocol.curl import curl_command
from inspector.protocol.model import Frame, Headers, ReplyEdit, Round
from inspector.protocol.stderr import uncoloured, unpadded
from inspector.protocol.wire.jsontext import Invalid
from inspector.web import urls
from inspector.web.frames import SHOWN_BYTES, frame_title
from inspector.web.json_tree import JsonTree, Line
from inspector.web.wording import duration

FRAMES_PER_PAGE = 20


class FrameView(NamedTuple):
    """One frame of a round, as folded JSON or as text."""

    title: str
    timing: str
    start_line: str
    headers: Headers
    lines: list[Line]
    text: str
    problem: str
    size: int
    cut: bool
    download_url: str
    curl: str
    stderr: bool


class WirePane(NamedTuple):
    """One page of a round's frames. The last frame is always on it."""

    first: list[FrameView]
    # Frames between `first` and `last` that are not shown, and where they start.
    skipped: int
    next_start: int
    last: list[FrameView]
    # Frames before `first`.
    earlier: int


def wire_pane(round: Round, raw: bool, start: int) -> WirePane:
    count = len(round.frames)
    start = max(0, min(start, count - 1))
    first, end = list[FrameView](), start
    while end < count and len(first) < FRAMES_PER_PAGE:
        frames = round.frames[end : end + 1] if raw else _block(round.frames, end)
        joined = (
            replace(frames[0], body=b"\n".join(each.body for each in frames)) if frames[1:] else frames[0]
        )
        view = _frame(round, end, raw, joined)
        first.append(_readable(view) if view.stderr and not raw else view)
        end += len(frames)
    tail = max(end, count - 1)
    last = [_frame(round, index, raw, round.frames[index]) for index in range(tail, count)]
    return WirePane(first, tail - end, end, last, start)


def _block(frames: Sequence[Frame], start: int) -> Sequence[Frame]:
    """One stream of stderr may arrive in many frames, which would push the response out of view."""
    end, size = start + 1, len(frames[start].body)
    while frames[start].stderr and end < len(frames) and frames[end].stderr:
        if (size := size + 1 + len(frames[end].body)) > SHOWN_BYTES:
            break
        end += 1
    return frames[start:end]


def _readable(view: FrameView) -> FrameView:
    return view._replace(text="\n".join(unpadded(uncoloured(view.text).split("\n"))))


def _frame(round: Round, index: int, raw: bool, frame: Frame) -> FrameView:
    url = urls.round(round, f"/frames/{index}")
    invalid = isinstance(frame.json, Invalid)
    as_text_only = raw or invalid or frame.stderr or bool(frame.failure)
    elapsed = (frame.at - round.frames[0].at).total_seconds()
    timing = f"+{duration(elapsed)}" if index else frame.at.strftime("%H:%M:%S UTC")
    written = round.edit(ReplyEdit)
    return FrameView(
        frame_title(frame),
        "" if written else timing,
        "" if written else _start_line(frame),
        frame.http.headers if frame.http else frame.event or (),
        [] if as_text_only else JsonTree(f"{url}/json").whole(frame.json),
        frame.body[:SHOWN_BYTES].decode(errors="backslashreplace") if as_text_only else "",
        frame.json.problem if invalid and frame.body and not (frame.failure or frame.stderr) else "",
        len(frame.body),
        as_text_only and len(frame.body) > SHOWN_BYTES,
        url,
        curl_command(frame),
        frame.stderr,
    )


def _start_line(frame: Frame) -> str:
    if not frame.http:
        return "" if frame.event is None else "SSE event"
    if frame.http.method:
        return f"{frame.http.method} {frame.http.url}"
    return f"{frame.http.status} {frame.http.header('content-type').partition(';')[0]}"
