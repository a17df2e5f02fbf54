"""Conversations as Markdown, to paste into an issue or a pull request."""

import re
import shlex
from collections.abc import Iterator, Sequence

from inspector.files.outline import Step, outline
from inspector.files.transcript import round_details
from inspector.protocol.model import Conversation, RecordedFault
from inspector.protocol.reading import sent
from inspector.protocol.summary import badge, clip

# The file's first line, by which an import recognises it. Rendered Markdown does not show it.
_SIGNATURE = "<!-- Exported by MRTR Inspector -->"
_LONGEST_SPAN = 200
_BACKGROUND = (
    "In MCP, a tool that needs input returns `inputRequests` and perhaps a `requestState`. The client then "
    "calls it again, with `inputResponses` and that state. Each such round is a request of its own, so the "
    "tool's code runs from its top every time."
)


def write_markdown(conversations: Sequence[Conversation]) -> bytes:
    """All outside text stands in code spans and code blocks, so it never becomes a link or HTML."""
    blocks = (block for conversation in conversations for block in _blocks(conversation))
    return ("\n\n".join((_SIGNATURE, *blocks)) + "\n").encode(errors="backslashreplace")


def _blocks(conversation: Conversation) -> Iterator[str]:
    yield f"# {span(clip(conversation.name, _LONGEST_SPAN) or 'Call')}"
    servers = dict.fromkeys(
        (used.server_name, used.address, used.revision) for used in conversation.connections
    )
    yield "\n".join("- Server {} at {}, on {}".format(*map(span, server)) for server in servers)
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
    """Tells all that it takes to fix a bug. A file may say anything here, so all of it is in code spans."""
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
        "to check a fix, add the server to",
        command if fault.seed is None else f"{command} --try explore --seed {fault.seed}",
    )
    yield _BACKGROUND


def _branch_heading(step: Step) -> str:
    fork = f", after round {step.number - 1} of branch {step.parent_branch}" if step.parent_branch else ""
    return f"Branch {step.branch}{fork}"


def labelled(label: str, text: str) -> str:
    """Gives outside text under a label of ours: in a code span, or in a block if it is long."""
    if len(text) <= _LONGEST_SPAN and text.isprintable():
        return f"**{label.capitalize()}:** {span(text)}"
    fence = _backticks(text, 3)
    return "\n".join(
        (f"**{label.capitalize()}:**\n", f"{fence}text", *map(_printable, text.splitlines()), fence)
    )


def span(text: str) -> str:
    """Gives outside text as a code span, which it cannot close."""
    ticks, padding = _backticks(text, 1), " " if "`" in text or not text else ""
    return f"{ticks}{padding}{_printable(text)}{padding}{ticks}"


def _backticks(text: str, fewest: int) -> str:
    """Returns a run of backticks that is longer than any in the text, so that the text cannot close it."""
    return "`" * max([fewest, *(len(run) + 1 for run in re.findall("`+", text))])


def _printable(line: str) -> str:
    return "".join(letter if letter.isprintable() or letter == "\t" else "\ufffd" for letter in line)
