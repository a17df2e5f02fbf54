"""Looks for the shortest path and the plainest values that still show a fault."""

from collections.abc import Awaitable, Callable, Iterator
from dataclasses import dataclass
from typing import TypeAlias

from inspector.explore.moves import Pick, Script, Slot, fields_of, usual_value
from inspector.explore.recognising import name_of
from inspector.explore.report import START
from inspector.explore.symptoms import Symptom
from inspector.explore.values import grain, plain
from inspector.explore.walking import Walk
from inspector.protocol.wire.jsontext import is_number


@dataclass(frozen=True)
class Showing:
    """A run in which a symptom shows."""

    walk: Walk
    symptom: Symptom

    @property
    def hop(self) -> int:
        return self.walk.hop_of(self.symptom.finding.round_id)

    @property
    def step(self) -> str:
        return self.walk.hops[self.hop].step

    @property
    def varied(self) -> set[tuple[str, Slot]]:
        return {(hop.step, pick.slot) for hop in self.walk.hops for pick in hop.move}

    @property
    def path(self) -> str:
        """Such as: call → size (size = "L") → confirm (decline)."""
        return " → ".join(
            ("call" if hop.step == START else name_of(hop.asks))
            + (f" ({', '.join(pick.label for pick in hop.move)})" if hop.move else "")
            for hop in self.walk.hops[: self.hop + 1]
        )

    @property
    def size(self) -> tuple[int, int]:
        return self.hop, sum(len(hop.move) for hop in self.walk.hops)


# Makes a run, and gives it with its symptoms. None when no more runs may be made.
Rerun: TypeAlias = Callable[[Script], Awaitable[tuple[Walk, list[Symptom]] | None]]


class Shrinker:
    """Shrinks one failure. `best` is the plainest run so far."""

    def __init__(self, first: Showing, rerun: Rerun, runs: int) -> None:
        self.best = first
        self._rerun = rerun
        self._left = runs
        # By script that did not show it: the steps that its run came to.
        self._missed: dict[Script, set[str]] = {}
        # The picks that only lead to the step where it shows, or to that of another pick.
        self._leading = set[tuple[str, Slot]]()

    @property
    def cause(self) -> set[tuple[str, Slot]]:
        """The slots whose values make the difference."""
        return self.best.varied - self._leading

    async def shrink(self, shortcut: Script) -> None:
        """`shortcut` is the shortest known way to the step where it shows."""
        if len(shortcut) < self.best.hop:
            own = dict(self.best.walk.script)
            way = tuple(
                (step, tuple({each.slot: each for each in (*own.get(step, ()), *move)}.values()))
                for step, move in shortcut
            )
            await self._tries((*way, *self.best.walk.script[self.best.hop :]))
        while await self._drops_something():
            pass
        for at, pick in [(at, pick) for at, hop in enumerate(self.best.walk.hops) for pick in hop.move]:
            if pick.tried.kind == "number":
                await self._nearer(at, pick)
            elif pick.tried.kind == "text":
                await self._shorter(at, pick)

    async def _drops_something(self) -> bool:
        for script, dropped in self._smaller(self.best.walk.script):
            if await self._tries(script, smaller=True):
                return True
            needed = {self.best.step, *(step for step, _ in self.best.varied)}
            if dropped and not needed <= self._missed.get(script, needed):
                self._leading.add(dropped)
        return False

    def _smaller(self, script: Script) -> Iterator[tuple[Script, tuple[str, Slot] | None]]:
        steps = [step for step, _ in script]
        for at, step in enumerate(steps):
            if step in steps[at + 1 :]:
                yield script[:at] + script[steps.index(step, at + 1) :], None
        for at, (step, move) in enumerate(script):
            if len(move) > 2:
                yield _with(script, at, ()), None
            for pick in move:
                yield _with(script, at, tuple(each for each in move if each != pick)), (step, pick.slot)

    async def _nearer(self, at: int, pick: Pick) -> None:
        """Halves the way between the usual number, which works, and the one that fails."""
        if at >= len(self.best.walk.hops) or pick not in (hop := self.best.walk.hops[at]).move:
            return
        step, usual = (
            grain(fields_of(hop.asks[pick.slot[0]])[pick.slot[1]]),
            usual_value(hop.usual, pick.slot),
        )
        good, bad = usual if is_number(usual) else 0, pick.tried.value
        # A fault at a limit is often at that one value.
        middle = plain(bad - step if bad > good else bad + step) if abs(bad - good) > step else None
        while middle is not None and self._left > 0:
            if await self._swaps(at, pick.at(middle)):
                bad = middle
            else:
                good = middle
            middle = between(good, bad, step)

    async def _shorter(self, at: int, pick: Pick) -> None:
        text = pick.tried.value
        for odd in [each for each in dict.fromkeys(text) if not (each.isascii() and each.isalnum())][:8]:
            if len(text) > 1 and await self._swaps(at, pick.at(odd)):
                return
        good, bad = 0, len(text)
        while (middle := between(good, bad, 1)) is not None and self._left > 0:
            if await self._swaps(at, pick.at(text[: int(middle)])):
                bad = int(middle)
            else:
                good = int(middle)

    async def _swaps(self, at: int, pick: Pick) -> bool:
        script = self.best.walk.script
        if at >= len(script):
            return False
        return await self._tries(
            _with(script, at, tuple(pick if each.slot == pick.slot else each for each in script[at][1]))
        )

    async def _tries(self, script: Script, smaller: bool = False) -> bool:
        if script in self._missed or self._left <= 0:
            return False
        self._left -= 1
        if not (made := await self._rerun(script)):
            self._left = 0
            return False
        for shown in (Showing(made[0], each) for each in made[1] if each.resembles(self.best.symptom)):
            if shown.size < self.best.size or (shown.size == self.best.size and not smaller):
                self.best = shown
                return True
        self._missed[script] = {hop.step for hop in made[0].hops}
        return False


def between(one: float, other: float, step: float) -> float | None:
    """The number to try next in a search between these two. None when they are neighbours."""
    low, high = sorted((one, other))
    if step < 1 and high - low <= 1:
        # Thresholds lie at round numbers, so only which side has the round one is left to learn.
        return plain(low + step) if low == int(low) and high == low + 1 else None
    step = max(step, 1)
    middle = plain((low + high) // (2 * step) * step)
    middle = middle if middle > low else plain(middle + step)
    return middle if low < middle < high else None


def _with(script: Script, at: int, move: tuple[Pick, ...]) -> Script:
    return (*script[:at], (script[at][0], move), *script[at + 1 :])
