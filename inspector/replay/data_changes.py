"""Compares what two branches changed inside the server.

Row numbers, counters and balances differ on every replay, so a number counts only if the wire showed it too.
"""

from collections.abc import Iterator
from dataclasses import replace
from decimal import Decimal

from inspector.answers.varying.amounts import amounts_in, with_cents
from inspector.answers.varying.wording import Pattern, Wording
from inspector.protocol.diff import pointer_to
from inspector.protocol.model import Branch, DataChange, Observation, Round
from inspector.protocol.model.changes import WatcherKind
from inspector.protocol.reading import sent
from inspector.protocol.summary import reply_text
from inspector.protocol.wire.jsontext import ABSENT, Json, dump
from inspector.secrets.marks import marks_in

# A smaller number is too often the same by chance.
_LEAST_AMOUNT = 10
_WATCHERS: dict[WatcherKind, str] = {
    "reader": "the server's read-only tools",
    "lookup": "read-only tools with arguments",
    "probe": "the probe",
    "file": "the server's files",
    "span": "spans",
}


def as_one_round(branch: Branch) -> Round:
    """Gives the last round with the changes of them all."""
    seen = tuple(change for round in branch.rounds for change in round.changes)
    return replace(branch.leaf, observed=Observation(tuple(_watchers(*branch.rounds)), seen))


def numbers_on_wire(branch: Branch) -> set[Decimal]:
    """Gives the amounts in a branch's arguments, questions, answers and result."""
    texts = (
        f"{dump([sent(round).call.arguments or None, sent(round).responses or None])} {reply_text(round)}"
        for round in branch.rounds
    )
    found = (readings for text in texts for readings in amounts_in(text) if max(readings) >= _LEAST_AMOUNT)
    return {value for readings in found for value in with_cents(readings) if value >= _LEAST_AMOUNT}


def unwatched_notes(before: Branch, after: Branch) -> Iterator[str]:
    """Names each watcher whose recorded changes cannot be compared."""
    recorded = {change.source for round in before.rounds for change in round.changes}
    for kind in sorted(recorded - set(_watchers(*after.rounds))):
        yield f"the changes seen through {_WATCHERS[kind]} are not compared, as that is not watched now"


def differing_changes(old: Round, new: Round, amounts: set[Decimal]) -> Iterator[tuple[str, Json, Json]]:
    """Yields each change that only one round made: a pointer to ignore it by, before, and after."""
    shared = set(_watchers(old)) & set(_watchers(new))
    gone, came = ([change for change in round.changes if change.source in shared] for round in (old, new))
    for change in list(gone):
        if twin := next((other for other in came if _is_same(change, other, amounts)), None):
            gone.remove(change)
            came.remove(twin)
    for change in gone:
        other = next((other for other in came if other.target == change.target), None)
        came = [left for left in came if left is not other]
        yield pointer_to(("changes", change.target)), change.summary, other.summary if other else ABSENT
    yield from ((pointer_to(("changes", change.target)), ABSENT, change.summary) for change in came)


def _watchers(*rounds: Round) -> dict[WatcherKind, None]:
    return dict.fromkeys(kind for round in rounds if round.observed for kind in round.observed.watchers)


def _is_same(old: DataChange, new: DataChange, amounts: set[Decimal]) -> bool:
    if (old.source, old.target, old.kind) != (new.source, new.target, new.kind):
        return False
    ours, theirs = (set[Decimal]().union(*amounts_in(change.summary)) for change in (old, new))
    if (ours - theirs) & amounts:
        return False
    # An export may have hidden more than the replay has, and a long summary may be cut at another word.
    is_partial = marks_in(old.summary) != marks_in(new.summary) or "…" in old.summary + new.summary
    return is_partial or Pattern([Wording.of(old.summary)]).resembles(Wording.of(new.summary))
