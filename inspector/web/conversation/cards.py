"""The cards of one branch. Rounds that carry only state share a card."""

from itertools import groupby
from typing import Literal, NamedTuple

from inspector.client.profiles.conduct import Note
from inspector.client.profiles.wording import round_notes
from inspector.client.sealing import StateKey
from inspector.lint import round_findings
from inspector.protocol.model import ArgumentsEdit, Conversation, Finding, RawEdit, ReplyEdit, Round
from inspector.protocol.reading import outcome, responses_to, seconds, sent, task_goes_on
from inspector.protocol.rejection import likely_cause
from inspector.protocol.summary import (
    Badge,
    badge,
    branch_numbers,
    clip,
    clip_json,
    edit_label,
    error_text,
    question,
)
from inspector.protocol.tasks import CANCEL, ENDED, UPDATE, polls
from inspector.protocol.wire.jsontext import ABSENT, Json, as_object, as_text, dump, same
from inspector.web.conversation.panes import StateBrief, StateChange, state_brief, state_edits
from inspector.web.conversation.results import (
    ErrorView,
    ResultView,
    Updates,
    error_view,
    result_view,
    updates,
)
from inspector.web.wording import duration

_CARDS_AROUND = 6
_STEPS_AROUND = 10
_SHOWN_ENTRIES = 50
_ACTION_TONES: dict[str, Literal["ok", "ask", "bad"]] = {"accept": "ok", "decline": "bad", "cancel": "ask"}


class AskLine(NamedTuple):
    """An ask, in one line of a card."""

    key: str
    kind: str
    text: str


class AnswerLine(NamedTuple):
    """An answer, in one line of a card. `was` is the answer in the first branch, where that differs."""

    key: str
    badge: Badge | None
    text: str
    was: str


class TaskLine(NamedTuple):
    """A task's status, in one line of a card."""

    id: str
    status: str
    message: str
    polls: int


class Card(NamedTuple):
    """What the page shows of one round, or of a run of rounds that carry only state."""

    rounds: list[Round]
    # The round whose details are shown, and those near it with their numbers.
    round: Round
    steps: list[tuple[int, Round]]
    title: str
    badge: Badge
    about: str
    selected: bool
    edits: list[str]
    arguments: str
    answers: list[AnswerLine]
    # The branch that the answers are compared with.
    first_branch: int
    sent_state: StateBrief | None
    state_edits: list[StateChange]
    asks: list[AskLine]
    state: StateBrief | None
    updates: Updates
    result: ResultView | None
    error: ErrorView | None
    cause: str
    findings: list[Finding]
    # Whether the round answers requests of the server's own.
    replies: bool
    # Whether the round ends with such requests, each of which needs a JSON-RPC reply.
    by_reply: bool
    # Whether the call or its task was lost before its end.
    broken_off: bool
    task: TaskLine | None
    # What the profile of a client did in these rounds.
    profile_notes: list[Note]

    @property
    def written(self) -> bool:
        return bool(self.round.edit(ReplyEdit))

    @property
    def waits(self) -> bool:
        return outcome(self.round).waiting

    @property
    def guessed(self) -> bool:
        return any(round.guessed for round in self.rounds)


class Cards(NamedTuple):
    """The cards around the selected round."""

    shown: list[Card]
    # The nearest rounds that are out of view, with how many there are on that side.
    earlier: tuple[int, Round] | None
    later: tuple[int, Round] | None


def cards(
    conversation: Conversation, branch: list[Round], selected: Round, key: StateKey, since: int = 1
) -> Cards:
    """Returns the cards around the selected round, without those that end before round number `since`."""
    position = branch.index(selected)
    start = _reach(branch, position, -1)
    end = _reach(branch, position, 1) + 1
    numbered = list(enumerate(branch[start:end], start + 1))
    grouped = groupby(numbered, lambda step: _shares_a_card(conversation, step[1]) or step[1].id)
    groups = [list(steps) for _, steps in grouped]
    numbers = branch_numbers(conversation)
    return Cards(
        [
            _card(conversation, steps, selected, branch[-1], numbers, key)
            for steps in groups
            if steps[-1][0] >= since
        ],
        (start, branch[start - 1]) if start else None,
        (len(branch) - end, branch[end]) if end < len(branch) else None,
    )


def is_plain_retry(conversation: Conversation, round: Round) -> bool:
    """Returns whether the round only hands back the state of a round that asked nothing."""
    parent = conversation.parent(round)
    return bool(parent and _only_state(parent) and not round.edits and not outcome(round).task)


def _shares_a_card(conversation: Conversation, round: Round) -> bool:
    """Returns whether the round joins its neighbours' card, as a round with only state does.

    A running retry of such a round joins too, or the card's button would jump with every round.
    """
    return _only_state(round) or (round.live and is_plain_retry(conversation, round))


def _only_state(round: Round) -> bool:
    return outcome(round).state_only and not (round.edit(ReplyEdit) or outcome(round).task)


def _reach(branch: list[Round], position: int, direction: int) -> int:
    """Returns the index of the farthest round in view, before (-1) or after (1) the selected one."""
    room = _CARDS_AROUND
    while room and 0 <= position + direction < len(branch):
        position += direction
        room -= not outcome(branch[position]).state_only
    return position


def _card(
    conversation: Conversation,
    steps: list[tuple[int, Round]],
    selected: Round,
    leaf: Round,
    numbers: dict[str, int],
    key: StateKey,
) -> Card:
    """Builds the card for `steps`, which are rounds with their numbers."""
    rounds = [round for _, round in steps]
    first, round = rounds[0], selected if selected in rounds else rounds[-1]
    got, request, parent = outcome(round), sent(round), conversation.parent(round)
    about = (
        ["never sent"]
        if round.edit(ReplyEdit)
        else []
        if round.live
        else [duration(sum(map(seconds, rounds)))]
    )
    siblings = conversation.children(first.parent_id)
    if len(siblings) > 1:
        about.append(f"branch {numbers[leaf.id]} of {max(numbers.values())}")
    shows_arguments = first.edit(ArgumentsEdit) or (first.parent_id is None and len(siblings) > 1)
    issued = outcome(parent).state if parent else ABSENT
    state_differs = not same(request.state, issued)
    at = rounds.index(round)
    return Card(
        rounds,
        round,
        steps[max(0, at - _STEPS_AROUND) : at + _STEPS_AROUND + 1],
        f"Round {steps[0][0]}" if len(steps) == 1 else f"Rounds {steps[0][0]}–{steps[-1][0]}",
        Badge("state only", "") if got.state_only and not got.task else badge(round),
        " · ".join(about),
        round is selected,
        list(dict.fromkeys(edit_label(edit) for member in rounds for edit in member.edits)),
        clip_json(sent(first).call.arguments or {}, 300) if shows_arguments else "",
        _answers(conversation, first, siblings[0]),
        numbers[siblings[0].id],
        state_brief(key, request.state) if state_differs else None,
        state_edits(key, issued, request.state) if state_differs else [],
        [AskLine(ask.key, ask.kind, clip(question(ask), 300)) for ask in got.asks[:_SHOWN_ENTRIES]],
        state_brief(key, got.state, request.state),
        updates(round),
        result_view(round),
        error_view(round),
        likely_cause(conversation, round),
        round_findings(conversation, round),
        sent(first).replies and not got.task,
        got.by_reply,
        _broken_off(round),
        _task_line(conversation, round),
        list(dict.fromkeys(note for member in rounds for note in round_notes(conversation, member))),
    )


def _broken_off(round: Round) -> bool:
    """Returns whether a task, or a call with the server's own requests, was lost before its end."""
    got = outcome(round)
    if got.task:
        lost = got.status == "error" and got.task.status != "failed"
        return lost or (got.status == "failed" and not task_goes_on(round))
    return got.status == "failed" and (got.by_reply or sent(round).replies)


def _task_line(conversation: Conversation, round: Round) -> TaskLine | None:
    got = outcome(round)
    if not (task := got.task):
        return None
    later = {sent(child).call.method for child in conversation.children(round.id)}
    status, message = task.status, task.message
    # Once the task has gone on, what this round's last poll said is out of date.
    if status not in ENDED:
        if got.failure == "cancelled" or (CANCEL in later and UPDATE not in later):
            status, message = "cancel sent", ""
        elif later:
            status, message = "answered" if UPDATE in later or got.by_reply else "resumed", ""
    return TaskLine(clip(task.id, 100), clip(status, 40), clip(message, 300), polls(round.frames))


def _answers(conversation: Conversation, round: Round, oldest_sibling: Round) -> list[AnswerLine]:
    """Returns a line for each answer that the round sent, compared with those of its oldest sibling."""
    parent = conversation.parent(round)
    responses = responses_to(parent, round) if parent else sent(round).responses
    if (round.edit(RawEdit) and not sent(round).call.method) or sent(round).call.method == CANCEL:
        return []
    if responses is not ABSENT and not isinstance(responses, dict):
        return [AnswerLine("", None, clip_json(responses, 300), "")]
    given, original = as_object(responses), as_object(sent(oldest_sibling).responses)
    keys = dict.fromkeys([*(ask.key for ask in (outcome(parent).asks if parent else ())), *given])
    return [
        AnswerLine(key, Badge("error", "bad"), clip(error_text(sent(round).errors[key]), 300), "")
        if key in sent(round).errors
        else _answer(key, given.get(key, ABSENT), original.get(key, given.get(key, ABSENT)))
        for key in list(keys)[:_SHOWN_ENTRIES]
    ]


def _answer(key: str, response: Json, original: Json) -> AnswerLine:
    action = as_text(as_object(response).get("action"))
    label = Badge(clip(action, 20), _ACTION_TONES.get(action, "bad")) if action else None
    was = (
        ""
        if same(response, original)
        else _answer_text(original) or as_text(as_object(original).get("action"))
    )
    return AnswerLine(
        key, Badge("left out", "") if response is ABSENT else label, _answer_text(response), was
    )


def _answer_text(response: Json) -> str:
    if response is ABSENT:
        return ""
    answer = as_object(response)
    if "action" not in answer:
        return clip_json(answer.get("roots", answer.get("content", response)), 200)
    return clip(
        ", ".join(f"{name}: {dump(value)}" for name, value in as_object(answer.get("content")).items()), 300
    )
