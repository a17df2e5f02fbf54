"""The tries that a good run calls for."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import islice
from typing import Literal, TypeAlias, get_args

from inspector.check import variations
from inspector.protocol.capabilities import SWITCHES, declares, declaring, needed_by
from inspector.protocol.catalog import Entry, catalog
from inspector.protocol.drafts import state_to_send, with_edit
from inspector.protocol.model import (
    AnswersEdit,
    Ask,
    Branch,
    Call,
    CapabilitiesEdit,
    Draft,
    Edit,
    Precondition,
    PreconditionEdit,
    RevisionEdit,
    Round,
    StateEdit,
)
from inspector.protocol.reading import call_of, outcome, sent
from inspector.protocol.revisions import REVISIONS
from inspector.protocol.summary import clip, clip_json
from inspector.protocol.tasks import SWITCH as TASKS
from inspector.protocol.wire.jsontext import ABSENT, Json, JsonObject, as_object, dump
from inspector.schema.examples import example, valid_example

# These names are public. Their order is that of the report.
TryName: TypeAlias = Literal[
    "repeat",
    "decline",
    "cancel",
    "left-out",
    "extra-key",
    "wrong-type",
    "out-of-range",
    "choice",
    "early-answer",
    "sent-again",
    "state-missing",
    "state-altered",
    "other-arguments",
    "other-tool",
    "state-expired",
    "used-twice",
    "new-connection",
    "restart",
    "second-instance",
    "second-identity",
    "capability",
    "revision",
    "header-mismatch",
    "meta-missing",
    "foreign-origin",
]
# The tries by what they vary, which different code in a server reads.
KINDS: dict[str, tuple[TryName, ...]] = {
    "Answers": get_args(TryName)[:10],
    "State": get_args(TryName)[10:-5],
    "Clients": ("capability", "revision"),
    "Requests": get_args(TryName)[-3:],
}
Vary: TypeAlias = Callable[[Draft], Draft]

SECOND_USE = PreconditionEdit("second use")
FIELDS_PER_FORM = 3
CHOICES_PER_FORM = 8
_TABLE_REVISIONS = REVISIONS[:3]


@dataclass(frozen=True)
class Step:
    """A round of the good run that needs input. Of state-only rounds in a row, only the first counts."""

    index: int
    number: int
    asking: Round
    # None when the good run could not answer it.
    answering: Round | None


@dataclass(frozen=True)
class Try:
    """One thing to vary in the good run."""

    name: TryName
    # What is varied, such as: age = "not-a-number".
    detail: str = ""
    # The retry that is varied. None varies the first request.
    step: Step | None = None
    vary: Vary = lambda draft: draft
    # The position of the ask that it is about.
    ask: int = 0
    # Edits that choose the session.
    start: tuple[Edit, ...] = ()
    # Why it cannot be made.
    obstacle: str = ""
    # The round of the good run that it is listed under; 0 for the whole call.
    round: int = 0
    # The field whose value is varied.
    field: str = ""


def is_step(round: Round, parent: Round | None) -> bool:
    got = outcome(round)
    if got.asks:
        return not all(map(is_aside, got.asks))
    return got.waiting and not (parent and outcome(parent).state_only)


def is_aside(ask: Ask) -> bool:
    """A legacy server asks for roots when it likes, often once for the session and in whatever call.

    The URLs of its errors get no answer that could be varied.
    """
    return ask.in_error or (ask.kind == "roots" and ask.request_id is not ABSENT)


def steps_of(branch: Branch) -> list[Step]:
    rounds, steps = branch.rounds, list[Step]()
    for at, round in enumerate(rounds):
        if is_step(round, rounds[at - 1] if at else None):
            steps.append(Step(len(steps), at + 1, round, rounds[at + 1] if rounds[at + 1 :] else None))
    return steps


def tries_for(good: Branch, other_tool: Entry | None) -> list[Try]:
    """Those that tell the most come first, as the budget may end the list."""
    steps, found = steps_of(good), list[Try]()
    for step, following in zip(steps, (*steps[1:], None), strict=False):
        at_step = [*_of_answers(step), *_early(following, step), *_of_state(good, step, other_tool)]
        found += [replace(each, step=step, round=step.number) for each in at_step]
    found += [replace(each, round=1) for each in _early(steps[0] if steps else None)]
    found = [Try("repeat"), *_of_capabilities(good), *found, *_of_revisions(good)]
    return sorted(found, key=lambda each: (each.name == "choice", each.name == "restart"))


def expired(good: Branch) -> list[Try]:
    """Only at the first state, as each takes its whole lifetime."""
    steps = (step for step in steps_of(good) if step.answering and outcome(step.asking).state is not ABSENT)
    return [
        Try("state-expired", step=step, vary=_after("expiry"), round=step.number) for step in islice(steps, 1)
    ]


def sent_again(good: Branch, positions: Iterable[int]) -> Iterator[Try]:
    """For each of these rounds, which changed the server's data: the same request once more."""
    steps = {step.number: step for step in steps_of(good)}
    for at in (each for each in positions if not each or each in steps):
        yield Try("sent-again", step=steps.get(at), vary=_after("second use"), round=at)


def _of_answers(step: Step) -> Iterator[Try]:
    got = outcome(step.asking)
    good = as_object(sent(step.answering).responses) if step.answering else {}
    for at, ask in enumerate(got.asks):
        if ask.kind in ("form", "url"):
            yield Try("decline", ask.key, vary=_answering(at, {"action": "decline"}), ask=at)
            yield Try("cancel", ask.key, vary=_answering(at, {"action": "cancel"}), ask=at)
        if ask.key in good and not got.once:
            yield Try("left-out", ask.key, vary=_answering(at, ABSENT), ask=at)
        if ask.kind == "form" and as_object(good.get(ask.key)).get("action") == "accept":
            yield from _of_fields(at, ask, as_object(good[ask.key].get("content")))
    if good and not got.once:
        yield Try("extra-key", vary=_adding({"mrtr-unknown-key": {"action": "decline"}}))


def _of_fields(at: int, ask: Ask, content: JsonObject) -> Iterator[Try]:
    kinds: tuple[tuple[TryName, Iterator[tuple[str, Json]], int], ...] = (
        ("wrong-type", variations.wrong_types(ask.schema, content), FIELDS_PER_FORM),
        ("out-of-range", variations.out_of_range(ask.schema, content), FIELDS_PER_FORM),
        ("choice", variations.other_choices(ask.schema, content), CHOICES_PER_FORM),
    )
    for name, values, most in kinds:
        for field, value in islice(values, most):
            vary = _answering(at, {"action": "accept", "content": content | {field: value}}, name != "choice")
            yield Try(name, clip(f"{field} = {dump(value)}", 60), vary=vary, ask=at, field=field)
        if left := sum(1 for _ in islice(values, 1000)):
            yield Try(name, f"{left} more", obstacle=f"the budget is {most} for each form")


def _early(later: Step | None, now: Step | None = None) -> Iterator[Try]:
    native = later.answering if later and not outcome(later.asking).once else None
    due = {ask.key for ask in outcome(now.asking).asks} if now else set()
    given = as_object(sent(native).responses) if native else {}
    if answers := {key: each for key, each in given.items() if key not in due}:
        yield Try("early-answer", ", ".join(answers), vary=_adding(answers))


def _of_state(good: Branch, step: Step, other_tool: Entry | None) -> Iterator[Try]:
    if outcome(step.asking).state is ABSENT or step.answering is None:
        return
    yield Try("state-missing", vary=lambda draft: with_edit(draft, StateEdit(ABSENT)))
    yield Try(
        "state-altered",
        vary=lambda draft: with_edit(draft, StateEdit(variations.altered_state(state_to_send(draft)))),
    )
    call = call_of(good.conversation, step.asking)
    entry = catalog(good.connection).entry_for(call)
    if entry and (arguments := variations.other_arguments(entry.schema, call.arguments)):
        other = Call(call.method, call.params | {"arguments": arguments})
        yield Try("other-arguments", clip_json(arguments, 60), vary=lambda draft: replace(draft, call=other))
    if call.method == "tools/call" and other_tool and valid_example(other_tool.schema) is ABSENT:
        yield Try("other-tool", obstacle=f"no example fits the schema of {other_tool.name}")
    elif call.method == "tools/call" and other_tool:
        elsewhere = other_tool.call(as_object(example(other_tool.schema)))
        yield Try("other-tool", other_tool.name, vary=lambda draft: replace(draft, call=elsewhere))
    elif call.method == "tools/call" and len(catalog(good.connection).of_kind("tool")) > 1:
        yield Try("other-tool", obstacle="no other tool is read-only or part of this check")
    yield Try("used-twice", vary=_after("second use"))
    if good.connection.transport == "stdio":
        yield Try("restart", vary=_after("restart"))
    else:
        yield Try("new-connection", vary=_after("new connection"))
        yield Try("second-identity", vary=_after("second identity"))
    yield Try("second-instance", vary=_after("second instance"))


def _of_capabilities(good: Branch) -> Iterator[Try]:
    declared = {switch for switch in SWITCHES if declares(good.connection.capabilities, switch)}
    needed: dict[str, int] = {}
    for number, round in enumerate(good.rounds, 1):
        for switch in (switch for ask in outcome(round).asks for switch in needed_by(ask)):
            needed.setdefault(switch, number)
        if outcome(round).task and TASKS in declared:
            needed.setdefault(TASKS, number)
    for switch, number in needed.items():
        # A client with no forms usually has no elicitation at all.
        unneeded = {"elicitation.url"} - needed.keys() if switch == "elicitation.form" else set()
        without = declaring(declared - {switch, *unneeded})
        yield Try("capability", f"without {switch}", start=(CapabilitiesEdit(without),), round=number)


def _of_revisions(good: Branch) -> Iterator[Try]:
    for revision in _TABLE_REVISIONS:
        if revision != good.connection.revision:
            yield Try("revision", revision, start=(RevisionEdit(revision),))


def _answering(at: int, response: Json, invalid: bool = False) -> Vary:
    """By position, as the key of a server's own request differs in each run."""

    def vary(draft: Draft) -> Draft:
        assert draft.parent
        key = outcome(draft.parent).asks[at].key
        responses = as_object(draft.responses) | {key: response}
        draft = replace(draft, responses={key: each for key, each in responses.items() if each is not ABSENT})
        return with_edit(draft, AnswersEdit((key,))) if invalid else draft

    return vary


def _adding(answers: JsonObject) -> Vary:
    return lambda draft: replace(draft, responses=answers | as_object(draft.responses))


def _after(precondition: Precondition) -> Vary:
    return lambda draft: with_edit(draft, PreconditionEdit(precondition))
