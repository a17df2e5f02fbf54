"""Conversations as a Mermaid sequence diagram."""

from collections.abc import Iterator, Sequence

from inspector.files.outline import Step, outline
from inspector.protocol.model import Conversation
from inspector.protocol.reading import outcome, sent
from inspector.protocol.summary import badge, clip, reply_text, request_text, task_line

_LINE = 90


def write_mermaid(conversations: Sequence[Conversation]) -> bytes:
    names = dict.fromkeys(each.server_name for one in conversations for each in one.connections)
    actors = {name: f"S{number}" for number, name in enumerate(names, 1)}
    lines = ["participant C as Client"]
    lines += [
        f"participant {actor} as {mermaid_text(name.strip() or 'Server')}" for name, actor in actors.items()
    ]
    for conversation in conversations:
        servers = {each.id: actors[each.server_name] for each in conversation.connections}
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
    """Only what is known to be inert stays. The rest becomes entity codes, which show as themselves."""
    printable = (each if each.isprintable() else "\ufffd" for each in clip(text, _LINE))
    return "".join(each if each.isalnum() or each in " .,?!/“”…·" else f"#{ord(each)};" for each in printable)
