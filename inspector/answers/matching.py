"""Finds the recorded ask that a live one stands for."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from difflib import SequenceMatcher
from functools import cached_property
from typing import NamedTuple

from inspector.answers.varying.values import Values
from inspector.answers.varying.wording import without_varying
from inspector.protocol import essence
from inspector.protocol.diff import Change, changes, covers
from inspector.protocol.model import Ask, Round
from inspector.protocol.reading import outcome, responses_to, sent
from inspector.protocol.summary import question
from inspector.protocol.tasks import CANCEL
from inspector.protocol.wire.jsontext import ABSENT, Json, JsonObject, as_object, as_text, dump
from inspector.schema.answers import answer_problems
from inspector.secrets.marks import could_be, has_mark

_COMPARED_CHARACTERS = 300
# Each call of a long loop would otherwise be compared with every other.
_CANDIDATES = 200


class _Identity(NamedTuple):
    """What makes two asks the same question. Their messages may differ, as may ids and counters in names."""

    kind: str
    # Empty for a server's own request, whose key is only its id.
    key: str
    fields: tuple[str, ...]


def identity_of(ask: Ask) -> _Identity:
    key = without_varying(ask.key) if ask.request_id is ABSENT else ""
    return _Identity(ask.kind, key, tuple(sorted(set(map(without_varying, ask.properties)))))


@dataclass(frozen=True, eq=False)
class Recorded:
    """An ask in a recorded branch, with the answer that it got."""

    ask: Ask
    # ABSENT when it was left out, or when the branch ends at the ask.
    response: Json = ABSENT
    # The number of the round that asked.
    number: int = 0
    # The round that answered; None when the branch ends at the ask.
    answering: Round | None = None

    @cached_property
    def essence(self) -> JsonObject:
        return essence.of_ask(self.ask)

    @cached_property
    def wording(self) -> str:
        """The ask's message, which rules out most other asks far sooner than a diff. Empty if masked."""
        message = as_text(self.essence.get("message"))
        return "" if has_mark(message) else message

    def as_asked(self, live: Ask, values: Values) -> "Recorded":
        """Returns this record with the current run's values in the ask and in its answer."""
        if not values and self.ask.schema == live.schema:
            return self
        ask = values.asked(self.ask, live)
        response = values.answer(self.response, self.ask, live)
        return (
            self
            if ask is self.ask and response == self.response
            else replace(self, ask=ask, response=response)
        )


def recorded_asks(branch: Sequence[Round]) -> list[Recorded]:
    """Returns every ask along a branch, in order, with the answer that it got."""
    found = []
    for number, (asking, answering) in enumerate(zip(branch, (*branch[1:], None), strict=False), 1):
        if answering and sent(answering).call.method == CANCEL:
            answering = None
        responses = as_object(responses_to(asking, answering)) if answering else {}
        # A server's own request stays open, and is listed again, until it has been answered.
        later = {ask.key for ask in outcome(answering).asks} if answering and sent(answering).replies else ()
        asks = (
            ask
            for ask in outcome(asking).asks
            if ask.key not in later or (ask.in_task and ask.key in responses)
        )
        found += [Recorded(ask, responses.get(ask.key, ABSENT), number, answering) for ask in asks]
    return found


def match_round(
    asks: Sequence[Ask], unused: list[Recorded], ignored: Sequence[str] = (), values: Values | None = None
) -> dict[str, Recorded]:
    """Returns the recorded ask for each live ask that has one, by key, and removes it from `unused`.

    Each rule sees all the asks before the next, weaker one does, so that no answer goes to a look-alike.
    """

    def now(recorded: Recorded, ask: Ask) -> Recorded:
        return recorded if values is None else recorded.as_asked(ask, values.trial() if values else values)

    def alike(ask: Ask) -> Iterator[Recorded]:
        live = Recorded(ask)
        wording = "" if ignored or values else live.wording
        possible = (
            candidate
            for candidate in unused[:_CANDIDATES]
            if not wording or candidate.wording in ("", wording)
        )
        return (
            candidate
            for candidate in possible
            if _may_answer(candidate, ask) and not ask_changes(now(candidate, ask), live, ignored)
        )

    def same_key_and_params(ask: Ask) -> Recorded | None:
        keyed_alike = (
            candidate
            for candidate in alike(ask)
            if now(candidate, ask).ask.key == ask.key or _by_order(candidate.ask, ask)
        )
        return next(keyed_alike, None)

    def only_one_with_these_params(ask: Ask) -> Recorded | None:
        # A question that is asked again under one key is no ambiguity.
        found = list(alike(ask))
        return found[0] if len({candidate.ask.key for candidate in found}) == 1 else None

    def same_key_and_still_valid(ask: Ask) -> Recorded | None:
        candidates = (candidate for candidate in unused[:_CANDIDATES] if _may_answer(candidate, ask))
        return next(
            (
                candidate
                for candidate in candidates
                if _stands_for((fresh := now(candidate, ask)).ask, ask)
                and _still_fits(candidate, ask, fresh.response)
            ),
            None,
        )

    matched: dict[str, Recorded] = {}
    for rule in (same_key_and_params, only_one_with_these_params, same_key_and_still_valid):
        for ask in asks:
            if ask.key not in matched and (recorded := rule(ask)):
                unused.remove(matched.setdefault(ask.key, recorded))
    return matched


def nearest(ask: Ask, recorded: Sequence[Recorded], count: int = 3) -> list[Recorded]:
    """Returns the recorded asks that are most like this one, to show when none matches."""

    def likeness(candidate: Recorded) -> float:
        views: tuple[Callable[[Ask], str], ...] = (
            question,
            lambda ask: ask.key,
            lambda ask: dump(ask.schema),
        )
        texts = ([view(one)[:_COMPARED_CHARACTERS] for one in (candidate.ask, ask)] for view in views)
        return 3 * (candidate.ask.kind == ask.kind) + sum(
            SequenceMatcher(None, a, b).ratio() for a, b in texts
        )

    return sorted(recorded[:_CANDIDATES], key=likeness, reverse=True)[:count]


def ask_changes(
    before: Recorded,
    after: Recorded,
    ignored: Sequence[str] = (),
    equal: Callable[[Json, Json], bool] = could_be,
) -> list[Change]:
    """Returns how two asks differ, with pointers into the reply that held the earlier one."""
    lead = ("result", "inputRequests", before.ask.key)
    old, new = ({"method": side.ask.method, "params": side.essence} for side in (before, after))
    found = (
        Change((*lead, *change.path), change.before, change.after) for change in changes(old, new, equal)
    )
    return [change for change in found if not is_ignored(change.pointer, ignored)]


def is_ignored(pointer: str, ignored: Sequence[str]) -> bool:
    """Says whether an ignore pattern covers a pointer. A pattern may leave out the leading /result."""
    return any(covers(pattern, pointer) or covers(f"/result{pattern}", pointer) for pattern in ignored)


def keyed(*asks: Ask) -> bool:
    return all(ask.keyed for ask in asks)


def _by_order(recorded: Ask, ask: Ask) -> bool:
    """Says whether equal asks are paired by their order, because their keys change between runs.

    Asks in two tasks are not, as they may have lasting keys.
    """
    return not keyed(recorded, ask) and not (recorded.in_task and ask.in_task)


def _stands_for(recorded: Ask, ask: Ask) -> bool:
    """Says whether a live ask is the same question as a recorded one, though its wording may differ."""
    old, new = identity_of(recorded), identity_of(ask)
    if keyed(recorded, ask):
        # A recording's placeholders have been filled in, so here the whole key has to agree.
        return (old.kind, recorded.key) == (new.kind, ask.key)
    # The fields stand in for the key. One bare confirmation must not answer another.
    return (old.kind, old.fields) == (new.kind, new.fields) and (bool(new.fields) or ask.kind != "form")


def _may_answer(recorded: Recorded, ask: Ask) -> bool:
    return recorded.ask.method == ask.method and _consents(recorded, ask)


def _consents(recorded: Recorded, ask: Ask) -> bool:
    """Says whether a recorded answer may be reused as to its site: consent to a URL covers only one."""
    if ask.kind != "url" or as_object(recorded.response).get("action") != "accept":
        return True
    return len({tuple(as_text(side.params.get("url")).split("/")[:3]) for side in (recorded.ask, ask)}) == 1


def _still_fits(recorded: Recorded, ask: Ask, response: Json) -> bool:
    """Says whether a recorded answer fits the live ask at least as well as it fitted the recorded one."""
    if recorded.response is ABSENT:
        return True
    old, new = (side.properties.keys() for side in (recorded.ask, ask))
    if (old & as_object(as_object(recorded.response).get("content")).keys()) - new:
        return False
    # An answer may have been invalid on purpose, or be so because it is redacted.
    before, now = (
        {problem.path for problem in answer_problems(*pair)}
        for pair in ((recorded.ask, recorded.response), (ask, response))
    )
    return now <= before
