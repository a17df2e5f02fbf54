"""Rounds in a few words, for maps, lists and the terminal."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import islice
from typing import Literal, assert_never

from inspector.lines import counted
from inspector.protocol.derived import derived
from inspector.protocol.model import (
    AnswersEdit,
    ArgumentsEdit,
    Ask,
    Branch,
    CapabilitiesEdit,
    Conversation,
    Edit,
    HeadersEdit,
    Observation,
    Placeholder,
    PreconditionEdit,
    RawEdit,
    ReplyEdit,
    RevisionEdit,
    Round,
    ServerEdit,
    StateEdit,
    edit_to_json,
)
from inspector.protocol.model.changes import NO_CHANGE
from inspector.protocol.reading import call_of, outcome, sent
from inspector.protocol.tasks import CANCEL, GET, polls
from inspector.protocol.wire.jsontext import ABSENT, Json, as_list, as_object, as_text, dump, dump_start


@dataclass(frozen=True)
class Badge:
    """A round's status in a word or two, with the tone to show it in."""

    text: str
    tone: Literal["ok", "ask", "bad", ""]


def clip(text: str, length: int) -> str:
    """Returns text as one line of at most this length, with an ellipsis if it was cut."""
    line = " ".join(text[: length * 8].split())
    return line if len(line) <= length and len(text) <= length * 8 else line[: length - 1] + "…"


def clip_json(value: Json, length: int) -> str:
    return clip(dump_start(value, length * 8 + 1), length)


def badge(round: Round) -> Badge:
    got = outcome(round)
    if got.status == "error":
        return Badge(_error_code(got.error.get("code")), "bad")
    if got.status == "complete":
        return Badge("isError", "bad") if got.tool_failed else Badge("complete", "ok")
    if got.failure == "sign_in":
        return Badge("sign-in needed", "ask")
    if got.failure == "unreachable" and any(frame.http and frame.http.status for frame in round.frames):
        return Badge("refused", "bad")
    if got.status == "failed":
        return Badge("failed" if got.failure in ("closed", "limit") else str(got.failure), "bad")
    if got.task and not got.asks and got.status != "malformed":
        return Badge("task working" if round.live else "task paused", "")
    badges = {"input_required": Badge("input required", "ask"), "running": Badge("running", "")}
    return badges.get(got.status, Badge("malformed", "bad"))


def edit_label(edit: Edit) -> str:
    match edit:
        case StateEdit(state):
            return "state dropped" if state is ABSENT else "state edited"
        case ArgumentsEdit() | AnswersEdit() | HeadersEdit() | ReplyEdit():
            return f"{edit_to_json(edit)['kind']} edited"
        case ServerEdit():
            return "other server"
        case RawEdit():
            return "raw message"
        case CapabilitiesEdit():
            return "capability withheld"
        case RevisionEdit(label) | PreconditionEdit(label):
            return label
        case _:
            assert_never(edit)


@derived
def request_text(round: Round) -> str:
    """Says what the client did in a round: its edits, or else its arguments or answers."""
    if edits := [edit_label(edit) for edit in round.edits_except(AnswersEdit)]:
        return ", ".join(edits)
    request = sent(round)
    if round.parent_id is None:
        return ", ".join(brief(value) for value in as_object(request.call.arguments).values())
    if request.responses is ABSENT:
        return {GET: "resume", CANCEL: "cancel"}.get(request.call.method, "retry")
    refusals = (f"error {clip(error_text(error), 60)}" for error in request.errors.values())
    return ", ".join((*map(answer_brief, as_object(request.responses).values()), *refusals)) or "left out"


@derived
def reply_text(round: Round) -> str:
    """Says what the server replied in a round: its result, error or questions."""
    got = outcome(round)
    if got.status == "error":
        return error_text(got.error)
    if got.status == "complete":
        return result_text(got.result) or "complete"
    if got.task and not (got.asks or got.problem):
        return got.task.message or "the task is working"
    if got.waiting:
        return " ".join(map(question, got.asks)) or "state only"
    return got.problem or "running"


def ending_text(round: Round) -> str:
    """Returns a round's whole result or error. It is empty while the round is running or waiting."""
    got = outcome(round)
    if got.status == "complete":
        return result_text(got.result) or dump(got.result, indent=2)
    return dump(got.error) if got.status == "error" else got.problem


def task_line(round: Round) -> str:
    """Describes a round's task by its id, status, message and polls. Empty for a round without a task."""
    if not (task := outcome(round).task):
        return ""
    count = polls(round.frames)
    facts = (clip(task.id, 100), clip(task.status, 40), clip(task.message, 300))
    return " · ".join(filter(None, (*facts, counted(count, "poll"))))


def branch_label(branch: Branch) -> str:
    """Names a branch by what the client did along it, such as: wizard → “Ada” → 36."""
    steps = (text for text in map(request_text, branch.rounds) if text not in ("", "retry"))
    call = call_of(branch.conversation, branch.rounds[0])
    return clip(" → ".join((call.target or call.method, *islice(steps, 20))), 160)


def branch_numbers(conversation: Conversation) -> dict[str, int]:
    """Returns, by round id, the number of the first branch through that round, in the map's order."""
    numbers, number, pending = {}, 1, conversation.children(None)[::-1]
    while pending:
        round = pending.pop()
        numbers[round.id] = number
        pending += conversation.children(round.id)[::-1]
        number += not conversation.children(round.id)
    return numbers


def branches_in_order(conversation: Conversation) -> list[Branch]:
    """Returns the branches in the order of the map's rows, and not that in which they were made."""
    numbers = branch_numbers(conversation)
    return sorted(conversation.branches(), key=lambda branch: numbers[branch.leaf.id])


def short_ending(round: Round) -> str:
    """Says how a round ended, briefly enough to share a row with the branch's label."""
    crash = outcome(round).crash
    return clip(crash.sentence if crash else reply_text(round), 60)


def branch_choices(conversation: Conversation, leaves: Iterable[Round]) -> list[tuple[Round, str]]:
    """Returns each leaf with a label for a list of branches, in the map's order.

    The number and the badge come first, to tell apart branches with the same answers.
    """
    numbers = branch_numbers(conversation)
    return [
        (leaf, f"Branch {numbers[leaf.id]} ({badge(leaf).text}): {branch_label(conversation.branch(leaf))}")
        for leaf in sorted(leaves, key=lambda leaf: numbers[leaf.id])
    ]


def question(ask: Ask) -> str:
    """Returns the words that an ask puts to the user."""
    if ask.kind == "sampling":
        last = as_object((as_list(ask.params.get("messages")) or [None])[-1])
        return _block_text(last.get("content")) or "A reply from the model"
    return "The client's roots" if ask.kind == "roots" else ask.message or ask.method


def result_text(result: Json) -> str:
    """Returns the text of a tool, prompt or resource result, or else its structured content as JSON."""
    result = as_object(result)
    messages = [as_object(message).get("content") for message in as_list(result.get("messages"))]
    blocks = [*as_list(result.get("content")), *as_list(result.get("contents")), *messages]
    text = "\n".join(filter(None, map(_block_text, blocks)))
    return text or (dump(result["structuredContent"]) if "structuredContent" in result else "")


def _block_text(block: Json) -> str:
    if isinstance(block, list):
        return " ".join(map(_block_text, block))
    block = as_object(block)
    return as_text(block.get("text")) or (f"[{block['type']}]" if as_text(block.get("type")) else "")


def error_text(error: Json) -> str:
    """Returns the code and the message of a JSON-RPC error."""
    return f"{_error_code(as_object(error).get('code'))} {as_text(as_object(error).get('message'))}"


def _error_code(code: Json) -> str:
    return dump(code).replace("-", "−") if isinstance(code, int) else "error"


def brief(value: Json) -> str:
    """Returns a value in at most about 60 characters, with quotes around a string."""
    return f"“{clip(value, 60)}”" if isinstance(value, str) else clip_json(value, 60)


def answer_brief(response: Json) -> str:
    """Sums up an answer in a few words, such as its values or “decline”."""
    answer = as_object(response)
    if "roots" in answer:
        return counted(len(as_list(answer["roots"])), "root")
    if "action" in answer:
        values = as_object(answer.get("content")).values() if answer["action"] == "accept" else ()
        return ", ".join(map(brief, values)) or as_text(answer["action"])
    return brief(_block_text(answer.get("content")) or response)


def placeholder_text(placeholder: Placeholder) -> str:
    """Describes a placeholder, such as: ord_{hex 12}, was “ord_3f9a1b2c3d4e”."""
    if placeholder.shape == "choices":
        return f"the choices of “{clip(placeholder.was, 60)}”"
    after = " or ".join(f"“{clip(words, 60)}”" for words in placeholder.after[:5])
    return f"{clip(placeholder.shape, 60)}, was “{clip(placeholder.was, 60)}”{after and f' after {after}'}"


def observed_lines(observed: Observation | None) -> list[tuple[str, str]]:
    """Returns what a round did inside the server, as pairs of a label and a text."""
    if observed is None:
        return []
    lines = [(seen.kind if seen.kind in NO_CHANGE else "changed", str(seen)) for seen in observed.seen]
    nothing = [("changed", "nothing")] if observed.watchers and not observed.changes else []
    return [*lines, *nothing, *(("note", note) for note in observed.notes)]
