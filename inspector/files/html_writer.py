"""Conversations as one HTML file that needs no script and no network."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING

from inspector import __version__
from inspector.assets import asset_folder
from inspector.client.profiles.notes import round_notes
from inspector.client.profiles.wording import caveat
from inspector.files.outline import Step, outline
from inspector.protocol.model import ArgumentsEdit, Conversation, Frame, StateEdit
from inspector.protocol.reading import outcome, seconds, sent
from inspector.protocol.state import decode
from inspector.protocol.summary import (
    Badge,
    badge,
    branch_label,
    edit_label,
    error_text,
    observed_lines,
    question,
    reply_text,
    short_ending,
    task_line,
)
from inspector.protocol.wire.jsontext import ABSENT, Invalid, Json, as_object, dump

if TYPE_CHECKING:
    from jinja2 import Template
_LONGEST_FACT = 4000


@dataclass(frozen=True)
class Inset:
    """A report, with the template that shows it."""

    template: str
    report: object
    drawn: object = None


@dataclass(frozen=True)
class _Message:
    title: str
    head: str
    body: str


@dataclass(frozen=True)
class _Card:
    step: Step
    badge: Badge
    edits: list[str]
    milliseconds: str
    # Label, text, and whether it is code.
    facts: list[tuple[str, str, bool]]
    wire: list[_Message]
    # On a last round only: what the client did along its branch, and how that ends.
    path: str
    ending: str


def write_html(conversations: Sequence[Conversation], reports: Mapping[str, Inset] | None = None) -> bytes:
    """`reports` go above the rounds of the conversations with these ids."""
    shown = [
        (each, _subtitles(each), [_card(each, step) for step in outline(each)]) for each in conversations
    ]
    connections = {each.id: each for one in conversations for each in one.connections}.values()
    html = export_template("share/report.html").render(
        reports=reports or {},
        conversations=shown,
        connections=[(each, list(map(_message, each.frames))) for each in connections],
        version=__version__,
    )
    return html.encode(errors="backslashreplace")


@cache
def export_template(name: str) -> "Template":
    from jinja2 import Environment, FileSystemLoader, StrictUndefined  # Slow, and only these formats need it.

    loader = FileSystemLoader([asset_folder("templates"), asset_folder("static")])
    templates = Environment(
        loader=loader, autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    return templates.get_template(name)


def _subtitles(conversation: Conversation) -> list[str]:
    revisions: dict[str, dict[str, None]] = {}
    for each in conversation.connections:
        revisions.setdefault(f"{each.server_name} · {each.transport}", {})[each.revision] = None
    lines = [f"{server} · {', '.join(spoken)}" for server, spoken in revisions.items()]
    models = {each.profile.label: each.profile for each in conversation.connections if each.profile}
    if len(models) > 1:
        return [*lines, f"Branches ran as models of these clients, not as the clients: {', '.join(models)}."]
    return [*lines, *map(caveat, models.values())]


def _card(conversation: Conversation, step: Step) -> _Card:
    round = step.round
    is_leaf = not conversation.children(round.id)
    conduct = [("Client", note.sentence, False) for note in round_notes(conversation, round)]
    conduct += [(label.capitalize(), text, False) for label, text in observed_lines(round.observed)]
    conduct += [
        (fault.finding.severity.capitalize(), f"{fault.finding.message} {fault.finding.remedy}", False)
        for fault in conversation.faults_at(round)
    ]
    return _Card(
        step,
        badge(round),
        [edit_label(edit) for edit in round.edits] + ["link guessed"] * round.guessed,
        f"{seconds(round) * 1000:,.0f}",
        [(label, _shortened(text), is_code) for label, text, is_code in (*_facts(step), *conduct)],
        list(map(_message, round.frames)),
        branch_label(conversation.branch(round)) if is_leaf else "",
        short_ending(round) if is_leaf else "",
    )


def _facts(step: Step) -> Iterator[tuple[str, str, bool]]:
    round, request, got = step.round, sent(step.round), outcome(step.round)
    if round.parent_id is None or round.edit(ArgumentsEdit):
        arguments = "" if request.call.arguments is ABSENT else dump(request.call.arguments)
        yield "Call", f"{request.call.method} {request.call.target} {arguments}", True
    for key, response in as_object(request.responses).items():
        accepted = as_object(response).get("action") == "accept"
        yield "Answer", f"{key}: {dump(response.get('content', 'accept') if accepted else response)}", True
    for key, error in request.errors.items():
        yield "Refused", f"{key}: {error_text(error)}", False
    if round.edit(StateEdit) and request.state is not ABSENT:
        yield "Sent state", _state(request.state), True
    if got.task:
        yield "Task", task_line(round), False
    for ask in got.asks:
        yield "Asks", question(ask), False
    if got.state is not ABSENT:
        yield "State", _state(got.state), True
    if not got.waiting:
        yield "Result" if got.status == "complete" else "Problem", reply_text(round), False


def _state(state: Json) -> str:
    decoded = decode(state)
    return f"{dump(decoded.value)}  ({decoded.encoding})"


def _shortened(text: str) -> str:
    return text if len(text) <= _LONGEST_FACT else f"{text[:_LONGEST_FACT]}… (the rest is under Wire)"


def _message(frame: Frame) -> _Message:
    who = {"client": "→ Client", "server": "← Server", "inspector": "Inspector"}[frame.sender]
    kind = "stderr" if frame.stderr else "event" if frame.event is not None else frame.failure
    head = [f"{name}: {value}" for name, value in frame.event or ()]
    if http := frame.http:
        start = f"{http.method} {http.url}" if http.method else f"HTTP {http.status}"
        head = [start, *(f"{name}: {value}" for name, value in http.headers), *head]
    is_text = frame.stderr or isinstance(frame.json, Invalid)
    title = " · ".join(filter(None, (who, kind, frame.at.isoformat(" ", "milliseconds"))))
    return _Message(title, "\n".join(head), frame.text if is_text else dump(frame.json, indent=2))
