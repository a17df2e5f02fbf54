"""Reports a call on stderr while it runs."""

from inspector.cli.terminal import note
from inspector.protocol.frames import is_noise, server_request
from inspector.protocol.model import Frame, Round
from inspector.protocol.reading import outcome, seconds
from inspector.protocol.summary import badge, clip, reply_text
from inspector.protocol.wire.jsontext import as_object, as_text, dump


class LiveReport:
    """A watcher for the runner."""

    def __init__(self) -> None:
        # Empty until the first round is stored.
        self.conversation_id = ""
        self.latest: Round | None = None
        self._task_status = ""
        self._reported: set[str] = set()

    def __call__(self, round: Round, frames: list[Frame]) -> None:
        self.conversation_id, self.latest = round.conversation_id, round
        for frame in frames:
            if frame.stderr or is_noise(frame):
                for text in frame.text.split("\n"):
                    note((f"  {'stderr' if frame.stderr else 'stdout noise'}: {text[:500]}", "faint"))
            elif frame.sender == "server" and (line := _notification(frame)):
                note((f"  {clip(line, 500)}", "faint"))
        if (task := outcome(round).task) and task.status:
            status = f"task {clip(task.id, 100)}: {clip(task.status, 40)}  {clip(task.message, 300)}".strip()
            if status != self._task_status:
                note((f"  {status}", "faint"))
            self._task_status = status
        settled = not round.live or any(map(server_request, frames))
        if settled and round.id not in self._reported:
            self._reported.add(round.id)
            shown = badge(round)
            asked = f"  {clip(reply_text(round), 100)}" if outcome(round).waiting else ""
            took = (f"  {seconds(round) * 1000:,.0f} ms", "faint")
            note(f"Round {len(self._reported)}  ", (shown.text, shown.tone), took, asked)


def _notification(frame: Frame) -> str:
    method, params = frame.message.get("method"), as_object(frame.message.get("params"))
    if method == "notifications/progress":
        amount = "/".join(dump(params[key]) for key in ("progress", "total") if key in params)
        return f"progress {amount} {as_text(params.get('message'))}"
    if method == "notifications/message":
        data = params.get("data")
        return f"{as_text(params.get('level')) or 'log'}: {as_text(data) or dump(data)}"
    return ""
