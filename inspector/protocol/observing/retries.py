"""Finds the round that a retry answers."""

from collections.abc import Hashable
from dataclasses import dataclass
from itertools import islice

from inspector.protocol.drafts import with_departures_noted
from inspector.protocol.model import Draft, Edit, Round, StateEdit
from inspector.protocol.observing.index import Index
from inspector.protocol.reading import Sent, outcome, sent
from inspector.protocol.wire.jsontext import ABSENT, Json, as_object, dump, same

_CANDIDATES = 200
_REMEMBERED = 10_000


@dataclass(frozen=True)
class Link:
    """The round that a retry answers, and whether that is only the likeliest one."""

    parent: Round
    guessed: bool


@dataclass(eq=False)
class _Waiting:
    round: Round
    peer: Hashable
    answered: bool = False
    # Another retry fitted it as well as the round that it was given.
    tied: bool = False


class Retries:
    """Remembers the rounds that need input, and finds among them the one that a retry answers."""

    def __init__(self) -> None:
        self._waiting = Index[_Waiting]()

    def expect(self, round: Round, peer: Hashable) -> None:
        """Takes a round that needs input. `peer` tells clients apart, as far as that is possible."""
        self._waiting.file(_Waiting(round, peer), *_groups_of(round))
        if len(self._waiting) > _REMEMBERED:
            self._waiting.remove(next(iter(self._waiting)))

    def link(self, request: Sent, peer: Hashable) -> Link | None:
        if request.state is ABSENT and request.responses is ABSENT:
            return None
        by_state = self._newest(_state_group(request.call.method, request.call.target, request.state))
        by_call = (
            each for each in self._newest((request.call.method, request.call.target)) if not each.answered
        )
        fits = {each: _fit(each, request) for each in (*by_state, *by_call)}
        # With no state in common, only the keys of the answers can show a link.
        fits = {
            each: fit for each, fit in fits.items() if fit.state or fit.keys or not outcome(each.round).asks
        }
        if not fits:
            return None
        best = max(fits.values())
        equals = [each for each, fit in fits.items() if fit == best]
        chosen = next((each for each in equals if each.peer == peer), equals[0])
        chosen.answered = chosen.answered or best.state or best.no_state or not outcome(chosen.round).asks
        for each in equals if len(equals) > 1 else ():
            each.tied = True
        proved = request.state is not ABSENT and best.state
        return Link(chosen.round, guessed=chosen.tied or not (proved or (best.no_state and best.arguments)))

    def _newest(self, group: Hashable) -> list[_Waiting]:
        return list(islice(self._waiting.newest_first(group), _CANDIDATES))


def departures(parent: Round, request: Sent) -> tuple[Edit, ...]:
    """Where the client did not send the correct retry."""
    state = () if same(request.state, outcome(parent).state) else (StateEdit(request.state),)
    return with_departures_noted(Draft(request.call, "", parent, request.responses, state)).edits


@dataclass(frozen=True, order=True)
class _Fit:
    """Greater is better, by the first member that differs."""

    state: bool
    keys: int
    no_state: bool
    arguments: bool
    unanswered: bool


def _fit(waiting: _Waiting, request: Sent) -> _Fit:
    got = outcome(waiting.round)
    asked, given = {ask.key for ask in got.asks}, set(as_object(request.responses))
    echoed = same(got.state, request.state)
    return _Fit(
        echoed and got.state is not ABSENT,
        bool(asked & given) + (bool(asked) and asked == given),
        echoed and got.state is ABSENT,
        same(sent(waiting.round).call.params, request.call.params),
        not waiting.answered,
    )


def _groups_of(round: Round) -> tuple[Hashable, Hashable]:
    call = sent(round).call
    return _state_group(call.method, call.target, outcome(round).state), (call.method, call.target)


def _state_group(method: str, target: str, state: Json) -> Hashable:
    return method, target, None if state is ABSENT else dump(state)
