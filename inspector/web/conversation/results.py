"""What a round brought back: its result or error, and the progress and logs before it."""

from typing import Any, NamedTuple

from inspector.protocol import revisions
from inspector.protocol.model import Round
from inspector.protocol.reading import is_noise, notifications, outcome, sent
from inspector.protocol.summary import clip
from inspector.protocol.tracebacks import Raised, raised_by
from inspector.protocol.wire.jsontext import (
    ABSENT,
    Json,
    as_list,
    as_object,
    as_text,
    dump,
    dump_start,
    is_number,
)
from inspector.web.content import ContentView, content_views
from inspector.web.stderr import Stderr, last_lines, stderr_view

_SHOWN_BLOCKS = 50
_SHOWN_LOGS = 8
_SHOWN_CHARACTERS = 10_000
_HINTS = {
    revisions.MISSING_CAPABILITY: "Switch it on, on the server's page, then send this round again.",
}


class Part(NamedTuple):
    """A result's content, or one message of a prompt."""

    role: str
    blocks: list[Any]


class ResultView(NamedTuple):
    """A complete result, as far as a card shows it."""

    parts: list[Part]
    left_out: int
    structured: str


class ErrorView(NamedTuple):
    """The server's error, or why there was no reply."""

    message: str
    data: str
    hint: str


class Progress(NamedTuple):
    """A round's latest progress notification."""

    done: str
    total: str
    message: str


class LogLine(NamedTuple):
    """One log notification."""

    level: str
    text: str


class Updates(NamedTuple):
    """All that the server said in a round besides its reply."""

    progress: Progress | None
    logs: list[LogLine]
    earlier_logs: int
    stderr: Stderr | None
    # A crash report already quotes its last lines.
    stderr_quoted: bool
    noise: str
    # The cause of a failure, where only spans show it.
    raised: Raised | None


def result_view(round: Round) -> ResultView | None:
    got = outcome(round)
    if got.status != "complete":
        return None
    blocks = [*as_list(got.result.get("content")), *as_list(got.result.get("contents"))]
    messages = [as_object(message) for message in as_list(got.result.get("messages"))]
    parts = [Part("", content_views(blocks[:_SHOWN_BLOCKS]))] if blocks else []
    parts += [
        Part(as_text(message.get("role")), content_views(message.get("content")))
        for message in messages[:_SHOWN_BLOCKS]
    ]
    if not parts and sent(round).call.method not in ("", *revisions.CALL_METHODS):
        return ResultView([Part("Result", [ContentView("code", body=_pretty(got.result))])], 0, "")
    left_out = sum(len(items[_SHOWN_BLOCKS:]) for items in (blocks, messages))
    return ResultView(parts, left_out, _pretty(got.result.get("structuredContent", ABSENT)))


def error_view(round: Round) -> ErrorView | None:
    got = outcome(round)
    if got.status == "error":
        code = got.error.get("code")
        message = clip(as_text(got.error.get("message")), 2000) or "The error has no message."
        hint = _HINTS.get(code, "") if isinstance(code, int) else ""
        return ErrorView(message, _pretty(got.error.get("data", ABSENT)), hint)
    return ErrorView(got.problem, "", "") if got.problem else None


def updates(round: Round) -> Updates:
    """Returns the progress, the logs and the process's output that came with a round."""
    logs = notifications(round, "notifications/message")
    progress = None
    if reports := notifications(round, "notifications/progress"):
        done, total = (dump(n) if is_number(n) else "" for n in map(reports[-1].get, ("progress", "total")))
        progress = Progress(done, total, clip(as_text(reports[-1].get("message")), 200))
    lines = [log_line(log) for log in logs[-_SHOWN_LOGS:]]
    noise = last_lines([frame for frame in round.frames if is_noise(frame)])
    got, stderr = outcome(round), stderr_view(round.frames)
    raised = (
        raised_by(round) if not stderr and (got.tool_failed or got.status in ("error", "failed")) else None
    )
    return Updates(progress, lines, len(logs) - len(lines), stderr, got.crash is not None, noise, raised)


def log_line(params: Json) -> LogLine:
    level, data = map(as_object(params).get, ("level", "data"))
    return LogLine(clip(as_text(level), 12), clip(as_text(data) or dump(data), 400))


def _pretty(value: Json) -> str:
    text = "" if value is ABSENT else dump_start(value, _SHOWN_CHARACTERS + 1, 2)
    return (
        text
        if len(text) <= _SHOWN_CHARACTERS
        else f"{text[:_SHOWN_CHARACTERS]}\n… the Wire pane has all of it"
    )
