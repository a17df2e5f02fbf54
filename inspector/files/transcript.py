"""A conversation as lines of text: each round with what was sent and what came back."""

from collections.abc import Iterator

from inspector.client.profiles.wording import caveat, round_notes
from inspector.client.sealing import StateKey, envelope_facts
from inspector.lines import Line
from inspector.lint import round_findings
from inspector.protocol.model import ArgumentsEdit, Call, Conversation, Round, StateEdit
from inspector.protocol.reading import outcome, seconds, sent
from inspector.protocol.rejection import likely_cause
from inspector.protocol.summary import (
    badge,
    clip,
    clip_json,
    edit_label,
    ending_text,
    error_text,
    observed_lines,
    placeholder_text,
    question,
    task_line,
)
from inspector.protocol.wire.jsontext import ABSENT, Json, as_object, dump

_LABEL_WIDTH = 12
_VALUE_LENGTH = 500
_STATE_LENGTH = 100
_SHOWN_CHANGES = 20


def transcript(conversation: Conversation, key: StateKey | None = None) -> Iterator[Line]:
    """Yields the lines that show a conversation.

    With `key` they show what sealed state holds, and so are only for the screen.
    """
    connection = conversation.connection(conversation.rounds[0])
    facts = f"  {conversation.id}  {connection.address}  {connection.revision}"
    yield ((clip(conversation.name, 200), "strong"), (facts, "faint"))
    if conversation.notes:
        yield (conversation.notes,)
    for placeholder in conversation.varies:
        yield (
            (f"  {'varies':{_LABEL_WIDTH}}", "faint"),
            f"{placeholder.name}: {placeholder_text(placeholder)}",
        )
    for round, number, lead, margin in _tree(conversation):
        shown = badge(round)
        facts = f"  {seconds(round) * 1000:,.0f} ms  {round.id}"
        yield (lead, (f"Round {number}  ", "strong"), (shown.text, shown.tone), (facts, "faint"))
        for label, text in round_details(conversation, round, key):
            hanging = text.replace("\n", f"\n{margin}  {'':{_LABEL_WIDTH}}")
            yield (margin, (f"  {label:{_LABEL_WIDTH}}", "faint"), hanging)


def _tree(conversation: Conversation) -> Iterator[tuple[Round, int, str, str]]:
    """Yields each round with its number and the margins of its first and later lines. Only a fork indents."""

    def below(parent_id: str | None, number: int, margin: str) -> list[tuple[Round, int, str, str]]:
        children = conversation.children(parent_id)
        if len(children) == 1:
            return [(children[0], number, margin, margin)]
        last = [(child, number, f"{margin}└─ ", f"{margin}   ") for child in children[-1:]]
        return last + [(child, number, f"{margin}├─ ", f"{margin}│  ") for child in children[-2::-1]]

    pending = below(None, 1, "")
    while pending:
        round, number, _, margin = step = pending.pop()
        yield step
        pending += below(round.id, number + 1, margin)


def round_details(
    conversation: Conversation, round: Round, key: StateKey | None = None
) -> Iterator[tuple[str, str]]:
    """Yields what was sent in the round and what came back, each as a label and a text."""
    request, got = sent(round), outcome(round)
    if round.guessed:
        yield "link", "guessed: the recording does not prove that this follows from the round above"
    if round.parent_id is None and (profile := conversation.connection(round).profile):
        yield "as", clip(caveat(profile), _VALUE_LENGTH)
    for note in round_notes(conversation, round):
        yield "client", clip(note.sentence, _VALUE_LENGTH)
    if round.edits:
        yield "edits", ", ".join(map(edit_label, round.edits))
    if round.parent_id is None or round.edit(ArgumentsEdit):
        yield "call", clip(_call_text(request.call), _VALUE_LENGTH)
    if round.edit(StateEdit) and request.state is not ABSENT:
        yield "sent state", clip_json(request.state, _VALUE_LENGTH)
        if key and (parent := conversation.parent(round)):
            yield from _state_changes("edited", key, outcome(parent).state, request.state)
    for asked, response in as_object(request.responses).items():
        text = _answer_text(response)
        yield "answered", clip(text if text.startswith(f"{asked} = ") else f"{asked}: {text}", _VALUE_LENGTH)
    for asked, error in request.errors.items():
        yield "refused", clip(f"{asked}: {error_text(error)}", _VALUE_LENGTH)
    if request.responses is not ABSENT and not (as_object(request.responses) or request.errors):
        yield "answered", clip_json(request.responses, _VALUE_LENGTH)
    if got.task:
        yield "task", task_line(round)
    for ask in got.asks:
        yield "asks", clip(f"{ask.key} ({ask.kind}): {question(ask)}", _VALUE_LENGTH)
    if got.state is not ABSENT:
        yield "state", clip_json(got.state, _STATE_LENGTH)
        if key:
            yield from _sealed_state(key, request.state, got.state)
    if ending := ending_text(round):
        yield "result" if got.status == "complete" else "error", ending
    yield from observed_lines(round.observed)
    if cause := likely_cause(conversation, round):
        yield "cause", cause
    recorded = [fault.finding for fault in conversation.faults_at(round)]
    for finding in dict.fromkeys((*round_findings(conversation, round), *recorded)):
        yield finding.severity, f"{finding.rule}: {finding.message}"
    for finding in recorded:
        yield "remedy", finding.remedy


def _sealed_state(key: StateKey, before: Json, state: Json) -> Iterator[tuple[str, str]]:
    """Yields what an SDK's state holds. Why it cannot be opened is said only when the reason is new."""
    if not (decoded := key.decode(state)).sdk:
        return
    if decoded.readable:
        yield "payload", clip_json(decoded.value, _VALUE_LENGTH)
        yield from _state_changes("changed", key, before, state)
    if decoded.envelope:
        facts = "; ".join(map(" ".join, envelope_facts(decoded.envelope)))
        yield "envelope", clip(facts, _VALUE_LENGTH)
    if decoded.locked and decoded.locked != key.decode(before).locked:
        yield "seal", f"It is {decoded.encoding}. {decoded.locked}"


def _state_changes(label: str, key: StateKey, before: Json, after: Json) -> Iterator[tuple[str, str]]:
    for change in key.changes(before, after)[:_SHOWN_CHANGES]:
        old, new = (
            "nothing" if value is ABSENT else clip_json(value, _STATE_LENGTH)
            for value in (change.before, change.after)
        )
        yield label, f"{clip(change.pointer, _STATE_LENGTH) or 'all of it'}: {old} → {new}"


def _call_text(call: Call) -> str:
    if call.method == "tools/call" and call.params.keys() <= {"name", "arguments"}:
        return f"{call.target} {dump(call.arguments)}" if call.arguments else call.target
    return f"{call.method} {dump(call.params)}"


def _answer_text(response: Json) -> str:
    """Returns a form's answer as its fields or its action. Any other answer is shown as it was sent."""
    match response:
        case {"action": "accept", "content": dict(content), **rest} if content and not rest:
            return ", ".join(f"{name} = {dump(value)}" for name, value in content.items())
        case {"action": "accept" | "decline" | "cancel" as action, **rest} if not rest:
            return str(action)
    return dump(response)
