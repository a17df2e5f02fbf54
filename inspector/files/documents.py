"""Writes conversations for people to read: as HTML, as Markdown and as a Mermaid diagram."""

import re
import shlex
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING

from inspector import __version__
from inspector.assets import asset_folder
from inspector.client.profiles.wording import caveat, round_notes
from inspector.files.transcript import round_details
from inspector.protocol.model import ArgumentsEdit, Conversation, Frame, RecordedFault, Round, StateEdit
from inspector.protocol.reading import outcome, seconds, sent
from inspector.protocol.state import decode
from inspector.protocol.summary import (
    Badge,
    badge,
    branch_label,
    branch_numbers,
    clip,
    edit_label,
    error_text,
    observed_lines,
    question,
    reply_text,
    request_text,
    short_ending,
    task_line,
)
from inspector.protocol.wire.jsontext import ABSENT, Invalid, Json, as_object, dump

if TYPE_CHECKING:
    from jinja2 import Template

# The order in which all three formats show a conversation's rounds.


@dataclass(frozen=True)
class Step:
    """A round at its place in the outline."""

    round: Round
    # Counted from the first round of its branch.
    number: int
    branch: int
    # The branch of its parent, which differs where a new one begins; 0 for a first round.
    parent_branch: int


def outline(conversation: Conversation) -> Iterator[Step]:
    """Yields each round once, in reading order: a branch to its end, then the next from where it forks."""
    pending = [(root, 1, 0) for root in reversed(conversation.children(None))]
    numbers = branch_numbers(conversation)
    while pending:
        round, number, parent_branch = pending.pop()
        branch = numbers[round.id]
        yield Step(round, number, branch, parent_branch)
        children = conversation.children(round.id)
        pending += [(child, number + 1, branch) for child in reversed(children)]


# HTML: one file that needs no script and no network.

_LONGEST_FACT = 4000


@dataclass(frozen=True)
class Inset:
    """A report to show inside the HTML export, with the template that shows it."""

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
    """Returns the conversations as one HTML page.

    Each of `reports` goes above the rounds of the conversation whose id is its key.
    """
    shown = [
        (
            conversation,
            _subtitles(conversation),
            [_card(conversation, step) for step in outline(conversation)],
        )
        for conversation in conversations
    ]
    connections = {
        used.id: used for conversation in conversations for used in conversation.connections
    }.values()
    html = export_template("share/report.html").render(
        reports=reports or {},
        conversations=shown,
        connections=[(connection, list(map(_message, connection.frames))) for connection in connections],
        version=__version__,
    )
    return html.encode(errors="backslashreplace")


@cache
def export_template(name: str) -> "Template":
    """Loads a template for an export, without the web app."""
    from jinja2 import Environment, FileSystemLoader, StrictUndefined  # Slow, and only these formats need it.

    loader = FileSystemLoader([asset_folder("templates"), asset_folder("static")])
    templates = Environment(
        loader=loader, autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    return templates.get_template(name)


def _subtitles(conversation: Conversation) -> list[str]:
    revisions: dict[str, dict[str, None]] = {}
    for connection in conversation.connections:
        revisions.setdefault(f"{connection.server_name} · {connection.transport}", {})[
            connection.revision
        ] = None
    lines = [f"{server} · {', '.join(spoken)}" for server, spoken in revisions.items()]
    models = {used.profile.label: used.profile for used in conversation.connections if used.profile}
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
    """Yields what a round's card shows: a label, a text, and whether the text is code."""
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


# Markdown, to paste into an issue or a pull request.

# The file's first line, by which an import recognises it. Rendered Markdown does not show it.
_SIGNATURE = "<!-- Exported by MRTR Inspector -->"
_LONGEST_SPAN = 200
# Words and the punctuation between them. No markup, address or mention fits.
_PLAIN_WORDS = re.compile(r"[A-Za-z](?:[A-Za-z0-9 ,;'()-]|[.:](?= |\Z))*")
_BACKGROUND = (
    "In MCP, a tool that needs input returns `inputRequests` and perhaps a `requestState`. The client then "
    "calls it again, with `inputResponses` and that state. Each such round is a request of its own, so the "
    "tool's code runs from its top every time."
)


def write_markdown(conversations: Sequence[Conversation]) -> bytes:
    """Returns the conversations as Markdown.

    Text from a server or a file stands only in code spans and code blocks, so it never becomes a link or
    HTML.
    """
    blocks = (block for conversation in conversations for block in _blocks(conversation))
    return ("\n\n".join((_SIGNATURE, *blocks)) + "\n").encode(errors="backslashreplace")


def _blocks(conversation: Conversation) -> Iterator[str]:
    yield f"# {span(clip(conversation.name, _LONGEST_SPAN) or 'Call')}"
    servers = dict.fromkeys(
        (used.server_name, used.address, used.revision) for used in conversation.connections
    )
    yield "\n".join(
        f"- Server {span(name)}{'' if address == name else f' at {span(address)}'}, on {span(revision)}"
        for name, address, revision in servers
    )
    if conversation.notes:
        yield labelled("notes", conversation.notes)
    for fault in conversation.faults:
        yield from _fault_blocks(conversation, fault)
    forks = len(conversation.leaves()) > 1
    for step in outline(conversation):
        if forks and step.branch != step.parent_branch:
            yield f"## {_branch_heading(step)}"
        yield f"{'###' if forks else '##'} Round {step.number}: {badge(step.round).text}"
        yield from (labelled(label, text) for label, text in round_details(conversation, step.round))


def _fault_blocks(conversation: Conversation, fault: RecordedFault) -> Iterator[str]:
    """Yields all that it takes to fix a bug. A file may say anything here, so it goes in code spans."""
    finding, tool = fault.finding, sent(conversation.path(conversation.round(fault.leaves[0]))[0]).call.target
    yield f"## {finding.severity.capitalize()} in {span(tool)}: {span(fault.title)}"
    yield labelled("what happened", finding.message)
    yield labelled("the rounds, in order", "\n".join(fault.story))
    for label, text in (
        ("why it matters", fault.why),
        ("how to fix it", finding.remedy),
        ("arguments", "\n".join(fault.origins)),
    ):
        yield from [labelled(label, text)] if text else ()
    rule, found_by, clause = map(span, (finding.rule, fault.try_name, finding.clause))
    yield f"**Rule:** {rule}, found by the try {found_by}. See {clause}."
    command = shlex.join(("mrtr", "check", tool, *fault.helpers, "--try", fault.try_name))
    yield labelled(
        "to check a fix, run this on your server",
        command if fault.seed is None else f"{command} --try explore --seed {fault.seed}",
    )
    yield _BACKGROUND


def _branch_heading(step: Step) -> str:
    fork = f", after round {step.number - 1} of branch {step.parent_branch}" if step.parent_branch else ""
    return f"Branch {step.branch}{fork}"


def labelled(label: str, text: str) -> str:
    """Returns untrusted text under a label: in a code span, or in a code block if it is long."""
    if len(text) <= _LONGEST_SPAN and text.isprintable():
        return f"**{label.capitalize()}:** {span(text)}"
    fence = _backticks(text, 3)
    return "\n".join(
        (f"**{label.capitalize()}:**\n", f"{fence}text", *map(_printable, text.splitlines()), fence)
    )


def span(text: str) -> str:
    """Returns untrusted text as a code span, which the text cannot close."""
    ticks, padding = _backticks(text, 1), " " if "`" in text or not text else ""
    return f"{ticks}{padding}{_printable(text)}{padding}{ticks}"


def prose(text: str) -> str:
    """Returns a sentence as it is if Markdown can make nothing else of it, and otherwise as a code span."""
    return text if _PLAIN_WORDS.fullmatch(text) else span(text)


def _backticks(text: str, fewest: int) -> str:
    """Returns a run of backticks that is longer than any in the text, so that the text cannot close it."""
    return "`" * max([fewest, *(len(run) + 1 for run in re.findall("`+", text))])


def _printable(line: str) -> str:
    return "".join(letter if letter.isprintable() or letter == "\t" else "\ufffd" for letter in line)


# A Mermaid sequence diagram.

_LINE = 90


def write_mermaid(conversations: Sequence[Conversation]) -> bytes:
    names = dict.fromkeys(
        used.server_name for conversation in conversations for used in conversation.connections
    )
    actors = {name: f"S{number}" for number, name in enumerate(names, 1)}
    lines = ["participant C as Client"]
    lines += [
        f"participant {actor} as {mermaid_text(name.strip() or 'Server')}" for name, actor in actors.items()
    ]
    for conversation in conversations:
        servers = {used.id: actors[used.server_name] for used in conversation.connections}
        forks = len(conversation.leaves()) > 1
        for step in outline(conversation):
            server = servers[step.round.connection_id]
            if step.branch != step.parent_branch:
                lines.append(f"Note over C,{server}: {_heading(conversation.name, step, forks)}")
            lines += _arrows(step, server)
    return "".join(("sequenceDiagram\n", *(f"    {line}\n" for line in lines))).encode()


def _heading(name: str, step: Step, forks: bool) -> str:
    if step.parent_branch:
        return f"Branch {step.branch}, after round {step.number - 1} of branch {step.parent_branch}"
    return mermaid_text(f"{clip(name, 60) or 'Call'}{f', branch {step.branch}' if forks else ''}")


def _arrows(step: Step, server: str) -> Iterator[str]:
    round, call = step.round, sent(step.round).call
    words = request_text(round) if round.parent_id else f"{call.method} {call.target} {request_text(round)}"
    yield f"C->>{server}: {step.number}. {mermaid_text(words)}"
    got = outcome(round)
    if got.task:
        yield f"Note over C,{server}: {mermaid_text(f'task {task_line(round)}')}"
    arrow = "-->>" if got.status in ("complete", "input_required", "running") else "--x"
    lead = "error" if got.status == "error" else badge(round).text
    yield f"{server}{arrow}C: {mermaid_text(f'{lead} · {reply_text(round)}')}"


def mermaid_text(text: str) -> str:
    """Shortens and escapes text for a Mermaid diagram.

    Only characters that are known to be harmless stay. The rest become entity codes, which show as
    themselves.
    """
    printable = (letter if letter.isprintable() else "\ufffd" for letter in clip(text, _LINE))
    return "".join(
        letter if letter.isalnum() or letter in " .,?!/“”…·" else f"#{ord(letter)};" for letter in printable
    )
