"""The panes beside a round: State, Wire and Inside."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby
from typing import Literal, NamedTuple, TypeAlias

from inspector.client.changes.watch import is_watched
from inspector.client.sealing import StateKey, envelope_facts
from inspector.lines import counted
from inspector.protocol.curl import curl_command
from inspector.protocol.diff import Change
from inspector.protocol.model import DataChange, Frame, Headers, ReplyEdit, Round, Server
from inspector.protocol.reading import outcome, sent
from inspector.protocol.state import Decoded
from inspector.protocol.stderr import lines_of, uncoloured, unpadded
from inspector.protocol.summary import Badge, clip, clip_json
from inspector.protocol.tracebacks import raised_in
from inspector.protocol.wire.jsontext import ABSENT, Invalid, Json, dump, same
from inspector.web import urls
from inspector.web.conversation.results import log_line
from inspector.web.json_tree import SHOWN_BYTES, JsonTree, Line, frame_title
from inspector.web.wording import duration
from inspector.web.workbench import Workbench

# `requestState` for display: in brief on a card, in full in the State pane.

_SHOWN_CHARACTERS = 20_000
_SHOWN_CHANGES = 50


class StateBrief(NamedTuple):
    """State, in one line of a card."""

    text: str
    about: str


class StateView(NamedTuple):
    """State in full: as it was on the wire, and decoded."""

    exact: str
    about: str
    decoded: str
    envelope: list[tuple[str, str]]
    # What is known of its seal or signature.
    note: str


class StateChange(NamedTuple):
    """One difference between two states."""

    pointer: str
    before: str
    after: str


class StatePane(NamedTuple):
    """The state that a round sent and received, and how they differ."""

    sent: StateView | None
    received: StateView | None
    changes: list[StateChange]
    verdict: str


def state_brief(key: StateKey, state: Json, before: Json = ABSENT) -> StateBrief | None:
    """Returns a state in one line, or None if it is absent. It says whether it differs from `before`."""
    if state is ABSENT:
        return None
    text = state if isinstance(state, str) and state.strip() else dump(state)
    decoded = key.decode(state)
    if decoded.readable and (decoded.sdk or isinstance(decoded.value, dict | list)):
        text = clip_json(decoded.value, 70)
    elif len(text) > 32:
        text = f"{text[:16]}…{text[-3:]}"
    change = "" if before is ABSENT else ", unchanged" if same(before, state) else ", changed"
    return StateBrief(text, _about(decoded) + change)


def state_edits(key: StateKey, issued: Json, edited: Json) -> list[StateChange]:
    """Returns what an edit changed within the state's payload."""
    return _listed([change for change in key.changes(issued, edited) if change.path])


def state_pane(key: StateKey, round: Round) -> StatePane:
    before, after = sent(round).state, outcome(round).state
    found, verdict = [], ""
    if before is not ABSENT and after is not ABSENT:
        old, new = key.decode(before), key.decode(after)
        if same(before, after):
            verdict = "The server sent the same state back."
        elif old.readable and new.readable:
            found = key.changes(before, after)
            around = "seal" if new.sdk else "encoding or signature"
            verdict = "" if found else f"The payload is the same; only its {around} changed."
        elif old.sdk or new.sdk:
            verdict = "It changed. Sealed state does not show how until it is opened."
        else:
            verdict = "It changed. Opaque state does not show how."
    if len(found) > _SHOWN_CHANGES:
        verdict = f"The first {_SHOWN_CHANGES} of {len(found):,} changes."
    return StatePane(_view(key.decode(before)), _view(key.decode(after)), _listed(found), verdict)


def _listed(found: list[Change]) -> list[StateChange]:
    return [
        StateChange(change.pointer, _short(change.before), _short(change.after))
        for change in found[:_SHOWN_CHANGES]
    ]


def _about(decoded: Decoded) -> str:
    state = decoded.original
    length = f", {counted(len(state), 'character')}" if isinstance(state, str) else ""
    return decoded.encoding + length


def _view(decoded: Decoded) -> StateView | None:
    if (state := decoded.original) is ABSENT:
        return None
    exact = state if isinstance(state, str) and state else dump(state)
    payload = dump(decoded.value, 2) if decoded.readable and not same(decoded.value, state) else ""
    return StateView(
        _cut(exact),
        _about(decoded),
        _cut(payload),
        envelope_facts(decoded.envelope)[:_SHOWN_CHANGES],
        _seal_note(decoded),
    )


def _seal_note(decoded: Decoded) -> str:
    if decoded.opened:
        return "The signature fits your state key." if decoded.signed else "Opened with your state key."
    return decoded.locked or ("The inspector does not check this signature." if decoded.signed else "")


def _cut(text: str) -> str:
    return (
        text
        if len(text) <= _SHOWN_CHARACTERS
        else f"{text[:_SHOWN_CHARACTERS]}… (the Wire pane has all of it)"
    )


def _short(value: Json) -> str:
    return "" if value is ABSENT else clip_json(value, 200)


# The Wire pane: a round's frames, as folded JSON or exact text.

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
    """Returns a page of the round's frames, from the one at `start`. `raw` shows their exact text."""
    count = len(round.frames)
    start = max(0, min(start, count - 1))
    first, end = list[FrameView](), start
    while end < count and len(first) < FRAMES_PER_PAGE:
        frames = round.frames[end : end + 1] if raw else _block(round.frames, end)
        joined = (
            replace(frames[0], body=b"\n".join(frame.body for frame in frames)) if frames[1:] else frames[0]
        )
        view = _frame(round, end, raw, joined)
        first.append(_readable(view) if view.stderr and not raw else view)
        end += len(frames)
    tail = max(end, count - 1)
    last = [_frame(round, index, raw, round.frames[index]) for index in range(tail, count)]
    return WirePane(first, tail - end, end, last, start)


def _block(frames: Sequence[Frame], start: int) -> Sequence[Frame]:
    """Returns the frame at `start`, with the frames of stderr that directly follow if it is stderr itself.

    They are shown as one, as many small frames would push the response out of view.
    """
    end, size = start + 1, len(frames[start].body)
    while frames[start].stderr and end < len(frames) and frames[end].stderr:
        if (size := size + 1 + len(frames[end].body)) > SHOWN_BYTES:
            break
        end += 1
    return frames[start:end]


def _readable(view: FrameView) -> FrameView:
    """Strips the colour codes and the padding from a frame of stderr."""
    return view._replace(text="\n".join(unpadded(uncoloured(view.text).split("\n"))))


def _frame(round: Round, index: int, raw: bool, frame: Frame) -> FrameView:
    """Returns what the Wire pane shows of a round's frame at `index`. With `raw`, JSON is text, not a tree.

    A round whose reply the user rewrote never went over a wire, so it has no timing and no start line.
    """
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


# The Inside pane, and its one-line summary on a card.

# Whether a round's changes are known. `seen`: they are. `reading`: they will be soon. `off`: the server is
# not watched. `missed`: it is now, but was not in this round. `foreign`: the inspector did not send it.
Status: TypeAlias = Literal["seen", "reading", "off", "missed", "foreign"]

_SHOWN_LOGS = 200
_TONES: dict[str, Literal["ok", "ask", "bad", ""]] = {"read": "", "raised": "bad", "failed": ""}
_SOURCES = {"reader": "its read-only tools and resources", "probe": "your probe", "file": "its files"}


class ChangesLine(NamedTuple):
    """The changes of a card's rounds, in one line."""

    text: str
    has_changes: bool = False


class InsideEvent(NamedTuple):
    """One thing that the server did in a round: a change, a read, a log line or an exception."""

    # Counted from the round's request. None where only the outcome was seen, as for a row in a file.
    milliseconds: float | None
    badge: Badge
    subject: str
    text: str

    @property
    def time(self) -> str:
        return "" if self.milliseconds is None else duration(max(self.milliseconds, 0) / 1000)


class InsidePane(NamedTuple):
    """All that is known of what the server did during a round."""

    status: Status
    timed: list[InsideEvent]
    untimed: list[InsideEvent]
    earlier_logs: int
    watched: list[str]


def being_read(bench: Workbench, server: Server | None, rounds: Sequence[Round]) -> set[str]:
    """Returns the ids of the rounds whose changes the watchers have yet to report."""
    session = bench.sessions.current(server) if server and is_watched(server) else None
    if not (session and (watch := session.watch)):
        return set()
    ours = (round for round in rounds if not round.observed)
    return {
        round.id
        for round in ours
        if watch.is_reading(round) or (round.live and round.connection_id == session.connection.id)
    }


def changes_line(rounds: Sequence[Round], awaited: set[str]) -> ChangesLine | None:
    """Returns the card's line about what its rounds changed, or None if nothing watches them.

    For rounds in `awaited` it is a placeholder, so that the page does not jump when their changes arrive.
    """
    observations = [round.observed for round in rounds if round.observed]
    changes = [change for round in rounds for change in round.changes]
    if changes[1:]:
        targets = ", ".join(dict.fromkeys(change.target for change in changes))
        return ChangesLine(clip(f"{counted(len(changes), 'change')}: {targets}", 300), True)
    if changes:
        return ChangesLine(clip(str(changes[0]), 300), True)
    if any(round.id in awaited for round in rounds):
        return ChangesLine("Looking…")
    if any(observed.watchers for observed in observations):
        return ChangesLine("Changed nothing")
    notes = dict.fromkeys(note for observed in observations for note in observed.notes)
    return ChangesLine(" ".join(notes)) if notes else None


def inside_pane(round: Round, server: Server | None, awaited: set[str]) -> InsidePane:
    """Builds the Inside pane. `server` is the saved server that the inspector sent this round to, if any."""
    logs = [frame for frame in round.frames if frame.stderr or _is_log(frame)]
    seen = [_of_change(change) for change in round.observed.seen] if round.observed else []
    timed: list[InsideEvent | Frame] = [*logs[-_SHOWN_LOGS:]]
    timed += [event for event in seen if event.milliseconds is not None]
    timed.sort(key=lambda item: _time_of(item, round) if isinstance(item, Frame) else item.milliseconds or 0)
    return InsidePane(
        _status(round, server, awaited),
        [*_in_paragraphs(timed, round), *_root_exception(round)],
        [event for event in seen if event.milliseconds is None],
        len(logs[:-_SHOWN_LOGS]),
        [_SOURCES.get(kind, "spans") for kind in round.observed.watchers] if round.observed else [],
    )


def _status(round: Round, server: Server | None, awaited: set[str]) -> Status:
    if round.observed or round.id in awaited:
        return "seen" if round.observed else "reading"
    if not server or round.edit(ReplyEdit):
        return "foreign"
    return "missed" if is_watched(server) else "off"


def _of_change(change: DataChange) -> InsideEvent:
    badge = Badge(change.kind, _TONES.get(change.kind, "ask"))
    summary = change.summary.removeprefix(f"{change.kind} ")
    return InsideEvent(change.milliseconds, badge, clip(change.target, 200), summary)


def _in_paragraphs(timed: Sequence[InsideEvent | Frame], round: Round) -> Iterator[InsideEvent]:
    """Joins the lines of stderr between which nothing else happened, so that a traceback stays whole."""
    for is_stderr, items in groupby(timed, lambda item: isinstance(item, Frame) and item.stderr):
        if is_stderr:
            frames = [item for item in items if isinstance(item, Frame)]
            text = "\n".join(unpadded(lines_of(frames)))
            yield InsideEvent(_time_of(frames[0], round), Badge("stderr", ""), "", text)
        else:
            yield from (_of_log(item, round) if isinstance(item, Frame) else item for item in items)


def _of_log(frame: Frame, round: Round) -> InsideEvent:
    line = log_line(frame.message.get("params"))
    return InsideEvent(_time_of(frame, round), Badge(line.level or "log", ""), "", line.text)


def _root_exception(round: Round) -> Iterator[InsideEvent]:
    if raised := raised_in(round.frames):
        place = str(raised.place or raised.innermost)
        yield InsideEvent(None, Badge("root exception", "bad"), raised.exception, place)


def _is_log(frame: Frame) -> bool:
    return frame.sender == "server" and frame.message.get("method") == "notifications/message"


def _time_of(frame: Frame, round: Round) -> float:
    return (frame.at - round.frames[0].at).total_seconds() * 1000
