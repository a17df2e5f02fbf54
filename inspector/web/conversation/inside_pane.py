"""What a round did inside the server: in one line on a card, in full in the Inside pane."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import Literal, NamedTuple, TypeAlias

from inspector.client.changes.watch import is_watched
from inspector.lines import counted
from inspector.protocol.model import DataChange, Frame, ReplyEdit, Round, Server
from inspector.protocol.stderr import lines_of, unpadded
from inspector.protocol.summary import Badge, clip
from inspector.protocol.tracebacks import raised_in
from inspector.web.conversation.results import log_line
from inspector.web.wording import duration
from inspector.web.workbench import Workbench

# `off`: the server is not watched. `missed`: it is, but this round was not. `foreign`: the round is not ours.
Status: TypeAlias = Literal["seen", "reading", "off", "missed", "foreign"]

_SHOWN_LOGS = 200
_TONES: dict[str, Literal["ok", "ask", "bad", ""]] = {"read": "", "raised": "bad", "failed": ""}
_SOURCES = {"reader": "its read-only tools and resources", "probe": "your probe", "file": "its files"}


class ChangesLine(NamedTuple):
    """The changes of a card's rounds, in one line."""

    text: str
    has_changes: bool = False


class Happening(NamedTuple):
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
    """All that is known of a round's inside."""

    status: Status
    timed: list[Happening]
    untimed: list[Happening]
    earlier_logs: int
    watched: list[str]


def being_read(bench: Workbench, server: Server | None, rounds: Sequence[Round]) -> set[str]:
    """Gives the ids of the rounds whose changes are still to come."""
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
    """Gives None for rounds that nothing watches. A line that is to come has its place already."""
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
    """`server` is the saved server that the inspector sent this round to, if there is one."""
    logs = [frame for frame in round.frames if frame.stderr or _is_log(frame)]
    seen = [_of_change(change) for change in round.observed.seen] if round.observed else []
    timed: list[Happening | Frame] = [*logs[-_SHOWN_LOGS:]]
    timed += [happening for happening in seen if happening.milliseconds is not None]
    timed.sort(key=lambda item: _time_of(item, round) if isinstance(item, Frame) else item.milliseconds or 0)
    return InsidePane(
        _status(round, server, awaited),
        [*_in_paragraphs(timed, round), *_root_exception(round)],
        [happening for happening in seen if happening.milliseconds is None],
        len(logs[:-_SHOWN_LOGS]),
        [_SOURCES.get(kind, "spans") for kind in round.observed.watchers] if round.observed else [],
    )


def _status(round: Round, server: Server | None, awaited: set[str]) -> Status:
    if round.observed or round.id in awaited:
        return "seen" if round.observed else "reading"
    if not server or round.edit(ReplyEdit):
        return "foreign"
    return "missed" if is_watched(server) else "off"


def _of_change(change: DataChange) -> Happening:
    badge = Badge(change.kind, _TONES.get(change.kind, "ask"))
    summary = change.summary.removeprefix(f"{change.kind} ")
    return Happening(change.milliseconds, badge, clip(change.target, 200), summary)


def _in_paragraphs(timed: Sequence[Happening | Frame], round: Round) -> Iterator[Happening]:
    """Joins the lines of stderr between which nothing else happened, so that a traceback stays whole."""
    for is_stderr, items in groupby(timed, lambda item: isinstance(item, Frame) and item.stderr):
        if is_stderr:
            frames = [item for item in items if isinstance(item, Frame)]
            text = "\n".join(unpadded(lines_of(frames)))
            yield Happening(_time_of(frames[0], round), Badge("stderr", ""), "", text)
        else:
            yield from (_of_log(item, round) if isinstance(item, Frame) else item for item in items)


def _of_log(frame: Frame, round: Round) -> Happening:
    line = log_line(frame.message.get("params"))
    return Happening(_time_of(frame, round), Badge(line.level or "log", ""), "", line.text)


def _root_exception(round: Round) -> Iterator[Happening]:
    if raised := raised_in(round.frames):
        place = str(raised.place or raised.innermost)
        yield Happening(None, Badge("root exception", "bad"), raised.exception, place)


def _is_log(frame: Frame) -> bool:
    return frame.sender == "server" and frame.message.get("method") == "notifications/message"


def _time_of(frame: Frame, round: Round) -> float:
    return (frame.at - round.frames[0].at).total_seconds() * 1000
