"""Reports on stderr what a call is doing, and what a run is waiting for."""

import sys
import time

import click

from inspector.cli.terminal import note
from inspector.client.user_commands import on_long_wait
from inspector.protocol.model import Frame, Observation, Round
from inspector.protocol.reading import is_noise, is_response, outcome, seconds, server_request
from inspector.protocol.summary import badge, clip, clip_json, observed_lines, reply_text
from inspector.protocol.wire.jsontext import as_object, as_text, dump

# After this many lines in a round, only one a second is shown: a server can write faster than we can print.
_MOST_LINES = 200
_SECONDS_PER_LINE = 1.0


def show_long_waits() -> None:
    """Makes this command print a note whenever it waits long for a setup command or a probe."""

    def show(sentence: str) -> None:
        if sentence:
            # On a terminal, it takes the place of the line of progress.
            click.echo("\r\x1b[K" if sys.stderr.isatty() else "", nl=False, err=True)
            note((sentence, "faint"))

    on_long_wait.set(show)


class LiveReport:
    """A callback for the runner that prints each round's logs, progress and outcome as they arrive."""

    def __init__(self) -> None:
        # Empty until the first round is stored.
        self.conversation_id = ""
        self.latest: Round | None = None
        self._task_status = ""
        self._reported: set[str] = set()
        self._notes: set[str] = set()
        self._lines = self._left_out = 0
        self._quiet_until = 0.0

    def __call__(self, round: Round, frames: list[Frame]) -> None:
        self.conversation_id, self.latest = round.conversation_id, round
        if round.observed and not frames:
            self._say_changes(round.observed)
        for line in (line for frame in frames for line in _lines(frame, round)):
            self._lines += 1
            if self._lines <= _MOST_LINES:
                note((f"  {line}", "faint"))
            elif time.monotonic() >= self._quiet_until:
                self._say_count()
                note((f"  {line}", "faint"))
                self._quiet_until = time.monotonic() + _SECONDS_PER_LINE
            else:
                self._left_out += 1
        if (task := outcome(round).task) and task.status:
            status = f"task {clip(task.id, 100)}: {clip(task.status, 40)}  {clip(task.message, 300)}".strip()
            if status != self._task_status:
                note((f"  {status}", "faint"))
            self._task_status = status
        settled = not round.live or any(map(server_request, frames))
        if settled and round.id not in self._reported:
            self._reported.add(round.id)
            self._say_count()
            self._lines = 0
            shown = badge(round)
            asked = f"  {clip(reply_text(round), 100)}" if outcome(round).waiting else ""
            took = (f"  {seconds(round) * 1000:,.0f} ms", "faint")
            note(f"Round {len(self._reported)}  ", (shown.text, shown.tone), took, asked)

    def _say_changes(self, observed: Observation) -> None:
        for label, text in observed_lines(observed):
            if label != "note" or text not in self._notes:
                note((f"  {label}: {text}", "ask" if label == "changed" else "faint"))
        self._notes.update(observed.notes)

    def _say_count(self) -> None:
        if self._left_out:
            note((f"  … {self._left_out:,} more, recorded but not shown", "faint"))
        self._left_out = 0


def _lines(frame: Frame, round: Round) -> list[str]:
    """Returns the lines to print for a frame. Most frames have none."""
    if frame.stderr or is_noise(frame):
        source = "stderr" if frame.stderr else "stdout noise"
        return [f"{source}: {text[:500]}" for text in frame.text.split("\n")]
    if frame.sender != "server":
        return []
    # A response with the wrong id does not end the round, as the right one may still come.
    if is_response(frame.message) and outcome(round).status == "running" and not outcome(round).task:
        return [
            f"a response with the id {clip_json(frame.message.get('id'), 60)}, which is not the request's"
        ]
    return [clip(line, 500)] if (line := _notification(frame)) else []


def _notification(frame: Frame) -> str:
    """Returns a line for a progress or log notification, and an empty string for anything else."""
    method, params = frame.message.get("method"), as_object(frame.message.get("params"))
    if method == "notifications/progress":
        amount = "/".join(dump(params[key]) for key in ("progress", "total") if key in params)
        return f"progress {amount} {as_text(params.get('message'))}"
    if method == "notifications/message":
        data = params.get("data")
        return f"{as_text(params.get('level')) or 'log'}: {as_text(data) or dump(data)}"
    return ""
