"""Chooses the valid input to send next, from what the runs so far have shown.

A step is a question, known by its key and its form's fields. Its text does not count, nor do digits and ids
in its key, so `item_1` and `item_2` are one step in a loop. At every step, the search tries these in order:

- Choices: each choice, each box ticked and not, each single item of a multi-select, and decline.
- Limits: a number's minimum and maximum; a field's examples, and values quoted in its description; none and
  all of a multi-select; unusual replies of a model; and no roots.
- Edges: cancel; 0, 1 and -1; empty text; and each optional field left out.
- Magnitudes: numbers from -1,000 to 1,000,000, but not for a PIN; and a loop 2, 3 and 5 times.
- Details: the threshold between two numbers that lead different ways; and long, blank, non-ASCII and awkward
  text.
- Pairs: every pair of choices in one round, and each choice on a loop's second turn.

What is left of the budget mixes these values on each route, as a value may do harm only steps later.
"""

import heapq
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import combinations, count, islice, pairwise, product
from random import Random
from typing import TypeAlias, TypeVar

from inspector.answers.varying.shapes import is_distinctive
from inspector.answers.varying.wording import words_of
from inspector.check.executor import PATIENCE_SECONDS
from inspector.check.findings import between
from inspector.check.graph import EdgeKey
from inspector.check.moves import Move, Pick, Rank, Script, Slot, fields_of, picks_for, step_size, usual_value
from inspector.check.report import START
from inspector.check.runs import KnownSteps, Run, Visit, hung, outcome_of
from inspector.protocol.model import Ask
from inspector.protocol.wire.jsontext import as_object, dump, is_number
from inspector.secrets.judging import looks_secret, secret_fields

# The most variants of one step, whose choices or limits depend on earlier answers.
_MOST_OFFERS = 12
# Up to this many, each pair of choices has a run of its own, so that no third choice can hide it.
_SINGLE_PAIRS = 40
_MOST_THRESHOLD_RUNS = 40
_MIXES_PER_ROUTE = 24
_NOES_PER_ROUTE = 8
_LOOP_TURNS = (2, 3, 5)
# Past this many values for one slot, pairs would be too many to hold.
_MOST_PAIRED = 12
_LIMITING = ("enum", "oneOf", "anyOf", "items", "minimum", "maximum", "minLength", "maxLength")
Item = TypeVar("Item")

# The steps that a run went on to, each once, and its ending.
Course: TypeAlias = tuple[str, ...]


@dataclass
class _StepVariant:
    """A step with one set of choices and limits, the route to it, and where each pick led from there."""

    route: Script
    visit: Visit
    picks: list[Pick]
    # None stands for the usual answer.
    courses: dict[Pick | None, Course] = field(default_factory=dict)
    # How long the run took that found it.
    seconds: float = 0
    # That run ended in a fault. If the route is to blame, it hides what each pick does.
    spoiled: bool = False
    slow: set[Pick] = field(default_factory=set)
    # By slot: the numbers that were chosen in a search for thresholds.
    middles: defaultdict[Slot, set[float]] = field(default_factory=lambda: defaultdict(set))


@dataclass(frozen=True)
class Job:
    """A run to make."""

    script: Script
    # For a run that tries one pick, or the usual answer, at the end of a variant's route.
    variant: _StepVariant | None = None
    pick: Pick | None = None
    # It repeats a stored run, and is stored too. The two show which ids and times are new in every run.
    is_repeat: bool = False


class Search:
    """The runs that are still to be made: first each step's own tries, then mixes of them."""

    def __init__(self, known_steps: KnownSteps, seed: int) -> None:
        # By field or step: why some of its tries had no whole run.
        self.left_out: dict[str, str] = {}
        self._known_steps = known_steps
        self._random = Random(seed)
        self._order = count()
        self._queue: list[tuple[Rank, int, int, Job]] = []
        self._variants = defaultdict[str, dict[str, _StepVariant]](dict)
        self._shortest: dict[str, Script] = {}
        self._looped = set[EdgeKey]()
        self._repeated_endings = set[str]()
        # By the script that was asked for, and by that which a run made of it.
        self._courses: dict[int, list[str]] = {}
        self._times = Counter[int]()
        self._hanging = set[tuple[str, Pick]]()
        self._mixes = deque[Iterator[Script]]()
        self._numbers_to_search: dict[tuple[int, Slot], _StepVariant] = {}
        self._push(Rank.CHOICE, Job(()))

    @property
    def done(self) -> bool:
        """Says whether every step has had its own values tried. Mixes of values may still be left."""
        self._search_thresholds()
        while self._queue and self._needless(self._queue[0][-1]):
            heapq.heappop(self._queue)
            self._search_thresholds()
        return not self._queue

    def take(self, up_to: Rank | None = None) -> Job | None:
        """Returns the next run to make, or None. With `up_to`, it is only one of at most that rank."""
        if not self.done:
            return heapq.heappop(self._queue)[-1] if up_to is None or self._queue[0][0] <= up_to else None
        while self._mixes and up_to is None:
            if (script := next(self._mixes[0], None)) is None:
                self._mixes.popleft()
            elif not self._needless(Job(script)):
                self._mixes.rotate(-1)
                return Job(script)
        return None

    def shortest_way(self, step: str) -> Script:
        """Returns the shortest known script that leads to a step."""
        return self._shortest.get(step, ())

    def learn(self, job: Job, run: Run, links: list[EdgeKey], new: bool) -> None:
        """Notes where a run led, and plans runs for the steps and loops that it found.

        `new` says that the run took an edge which no other had.
        """
        if self._found_an_exit(run):
            # Later runs leave the loop sooner, so this one's course is not to be compared with theirs.
            self._push(Rank.CHOICE, job)
        else:
            for key in {key_of(job.script), key_of(run.script)}:
                self._courses[key] = [link.target for link in links]
                self._times[key] += 1
        if hung(run.last):
            # Each such run takes the whole time limit.
            self._hanging |= {(visit.step, pick) for visit in run.visits[-1:] for pick in visit.move[:1]}
        if (
            job.variant
            and job.pick
            and (hung(run.last) or run.seconds > PATIENCE_SECONDS + 2 * job.variant.seconds)
        ):
            job.variant.slow.add(job.pick)
        self._note_course(job)
        if job.variant and all(visit.step != job.variant.visit.step for visit in run.visits):
            self.left_out[job.variant.visit.step] = (
                f"The same answers did not always lead to “{job.variant.visit.name}”, "
                "so it may lack tries. If a run uses something up, have a setup command reset the data."
            )
        for at, visit in enumerate(run.visits):
            self._meet(run, visit, run.script[:at])
        if (
            new
            and links[-1].target not in self._repeated_endings
            and outcome_of(run.last) in ("result", "refusal")
        ):
            self._repeated_endings.add(links[-1].target)
            self._push(
                Rank.DETAIL if len(self._repeated_endings) > 1 else Rank.CHOICE,
                Job(run.script, is_repeat=True),
            )
        self._plan_loops(run, links)
        if new and len(links) > 1 and not run.has_refusal and outcome_of(run.last) != "fault":
            self._mixes.append(self._along([(self._variant_of(visit), visit.move) for visit in run.visits]))

    def give_up(self, job: Job) -> None:
        """Notes that a job's run was stopped while the server still worked, so that larger numbers are
        skipped.
        """
        if job.variant and job.pick:
            job.variant.slow.add(job.pick)
            self._leave_out(job.pick)

    def _leave_out(self, pick: Pick) -> None:
        sentence = f"With {pick.label} it works for long, so no larger number was waited for."
        self.left_out.setdefault(pick.slot[1], sentence)

    def _push(self, rank: Rank, job: Job, turn: int = 0) -> None:
        """Queues a job. Within a rank, every slot has its first turn before any has its second."""
        heapq.heappush(self._queue, (rank, turn, next(self._order), job))

    def _push_pick(self, variant: _StepVariant, pick: Pick | None, rank: Rank, turn: int = 0) -> None:
        script = (*variant.route, (variant.visit.step, (pick,) if pick else ()))
        self._push(rank, Job(script, variant, pick), turn)

    def _needless(self, job: Job) -> bool:
        """Says whether a job can be skipped, as it has been run already, or would hang or take too long."""
        if any((step, pick) in self._hanging for step, move in job.script for pick in move):
            return True
        if self._times[key_of(job.script)] > job.is_repeat:
            self._note_course(job)
            return True
        if not (job.variant and job.pick and job.pick.tried.kind == "number"):
            return False
        slow = (
            pick for pick in job.variant.slow if pick.slot == job.pick.slot and pick.tried.kind == "number"
        )
        below = [pick for pick in slow if 0 < pick.tried.value < job.pick.tried.value]
        if smaller := min(below, key=lambda pick: pick.tried.value, default=None):
            self._leave_out(smaller)
        return smaller is not None

    def _note_course(self, job: Job) -> None:
        """Records the steps and the ending that a job's pick led to."""
        if (
            job.variant
            and (targets := self._courses.get(key_of(job.script)))
            and job.pick not in job.variant.slow
        ):
            job.variant.courses[job.pick] = tuple(dict.fromkeys(targets[len(job.variant.route) :]))
            if job.pick and job.pick.tried.kind == "number":
                self._numbers_to_search[id(job.variant), job.pick.slot] = job.variant

    def _variant_of(self, visit: Visit) -> _StepVariant:
        variants = self._variants[visit.step]
        return variants.get(_offer_of(visit.asks)) or next(iter(variants.values()))

    def _meet(self, run: Run, visit: Visit, route: Script) -> None:
        """Plans the runs for a step that is new, or that offers new choices."""
        seconds, faulty = run.seconds, outcome_of(run.last) == "fault"
        if len(route) < len(self._shortest.setdefault(visit.step, route)):
            self._shortest[visit.step] = route
        variants, offer = self._variants[visit.step], _offer_of(visit.asks)
        if (
            (old := variants.get(offer))
            and old.spoiled
            and not faulty
            and _differ_on_the_way(old, visit, route)
        ):
            del variants[offer]
        if offer in variants or len(variants) >= _MOST_OFFERS:
            return
        known = {pick for variant in variants.values() for pick in variant.picks}
        is_question = visit.step != START
        possible = picks_for(visit.asks, visit.usual, is_question, run.texts_to_type if is_question else None)
        picks = [pick for pick in possible if pick not in known and _is_worth_a_run(visit, pick)]
        variant = variants[offer] = _StepVariant(route, visit, picks, seconds=seconds, spoiled=faulty)
        self._push_pick(variant, None, Rank.CHOICE)
        turns = Counter[tuple[Slot, Rank]]()
        for pick in picks:
            turns[pick.slot, pick.tried.rank] += 1
            self._push_pick(variant, pick, pick.tried.rank, turns[pick.slot, pick.tried.rank])
        for turn, move in enumerate(self._pairs(picks)):
            self._push(Rank.PAIR, Job((*route, (visit.step, move))), turn)

    def _pairs(self, picks: list[Pick]) -> Iterator[Move]:
        """Yields moves that cover each pair of choices in one round.

        Pairs with a usual value are left out, as the single picks cover them.
        """
        slots = list(_by_slot([pick for pick in picks if pick.tried.kind == "choice"]).values())
        pairs = (pair for one, other in combinations(slots, 2) for pair in product(one, other))
        if len(few := list(islice(pairs, _SINGLE_PAIRS + 1))) <= _SINGLE_PAIRS:
            return iter(few)
        return map(tuple, _mixes(slots, lambda _: True, self._random))

    def _search_thresholds(self) -> None:
        """Plans a run halfway between each two numbers that led different ways."""
        while self._numbers_to_search and (not self._queue or self._queue[0][0] > Rank.MAGNITUDE):
            (_, slot), variant = self._numbers_to_search.popitem()
            picks = [
                pick for pick in variant.courses if pick and pick.slot == slot and pick.tried.kind == "number"
            ]
            courses = {pick.tried.value: variant.courses[pick] for pick in picks}
            ask, usual = variant.visit.asks[slot[0]], usual_value(variant.visit.usual, slot)
            if is_number(usual) and None in variant.courses:
                courses[usual] = variant.courses[None]
            step = step_size(fields_of(ask)[slot[1]])
            middles = variant.middles[slot]
            for low, high in pairwise(sorted(courses)):
                middle = between(low, high, step) if courses[low] != courses[high] else None
                if middle is not None and middle not in middles and len(middles) < _MOST_THRESHOLD_RUNS:
                    middles.add(middle)
                    self._push_pick(variant, picks[0].at(middle), Rank.DETAIL, len(middles) // 2)

    def _found_an_exit(self, run: Run) -> bool:
        """Remembers the moves with which a run left a loop, and says whether any of them is new."""
        visits, last = (
            Counter(visit.step for visit in run.visits),
            {visit.step: visit.move for visit in run.visits},
        )
        found = {
            step: move
            for step, move in last.items()
            if visits[step] > 2 and step not in self._known_steps.exits
        }
        if outcome_of(run.last) != "result":
            return False
        self._known_steps.exits |= found
        return bool(found)

    def _plan_loops(self, run: Run, links: list[EdgeKey]) -> None:
        """Plans runs that go round a new loop several times, and that make each choice on its second turn."""
        script, latest = run.script, dict[str, int]()
        for at, visit in enumerate(run.visits):
            start, link = latest.get(visit.step), links[at - 1]
            latest[visit.step] = at
            if start is None:
                continue
            if link.action == "accept" and link not in self._looped:
                self._looped.add(link)
                for turn, turns in enumerate(_LOOP_TURNS):
                    self._push(Rank.MAGNITUDE, Job(script[:start] + script[start:at] * turns), turn)
                early = (pick for pick in self._variant_of(visit).picks if pick.tried.rank == Rank.CHOICE)
                for turn, pick in enumerate(early):
                    self._push(Rank.PAIR, Job((*script[:at], (visit.step, (pick,)))), turn)
            latest = {visit.step: at}

    def _along(self, route: list[tuple[_StepVariant, Move]]) -> Iterator[Script]:
        """Yields scripts that mix the values of all the steps on one route.

        A value may do its harm only steps later, or only beside another value.
        """
        slots: list[list[tuple[int, Pick | None]]] = []
        turnings: list[tuple[int, Pick]] = []
        for at, (variant, move) in enumerate(route):
            own = {pick.slot: pick for pick in move}
            tried = [pick for pick in variant.courses if pick and pick.tried.kind != "refusal"]
            for slot, picks in _by_slot(tried).items():
                course = variant.courses.get(own.get(slot))
                alike = [pick for pick in picks if variant.courses[pick] == course and pick in variant.picks]
                others = {
                    variant.courses[pick]: pick for pick in reversed(picks) if variant.courses[pick] != course
                }
                turnings += [(at, pick) for pick in others.values()]
                if alike:
                    slots.append([(at, pick) for pick in dict.fromkeys((own.get(slot), *alike))])

        def script(picked: list[tuple[int, Pick | None]] | list[tuple[int, Pick]]) -> Script:
            moves = [{pick.slot: pick for pick in move} for _, move in route]
            for at, pick in picked:
                moves[at] |= {pick.slot: pick} if pick else {}
            return tuple(
                (variant.visit.step, tuple(move.values()))
                for (variant, _), move in zip(route, moves, strict=True)
            )

        noes = [_refusals(variant.visit) for variant, _ in route]
        # A no has to undo whatever was chosen before it, so the last step gets one after each choice.
        chosen = [[item for item in slot if not item[1] or item[1].tried.kind == "choice"] for slot in slots]
        each_choice = _mixes(list(filter(None, chosen)), lambda _: False, self._random)
        for picked in ([], *islice(each_choice, _NOES_PER_ROUTE)):
            yield from (script(picked)[:-1] + no for no in noes[-1][:2])
        mixed = _mixes(slots, lambda item: not item[1] or item[1].tried.rank <= Rank.LIMIT, self._random)
        yield from map(script, islice(mixed, _MIXES_PER_ROUTE))
        yield from (
            script([turning])
            for turning in self._random.sample(turnings, min(len(turnings), _MIXES_PER_ROUTE // 2))
        )
        plain = script([])
        yield from (plain[:at] + no for at, at_step in enumerate(noes) for no in at_step)


def _refusals(visit: Visit) -> list[Script]:
    """Returns a script of that one step for each way to refuse it. The decline comes first."""
    picks = picks_for(visit.asks, visit.usual, visit.step != START)
    return [((visit.step, (pick,)),) for pick in picks if pick.tried.kind == "refusal"]


def _differ_on_the_way(variant: _StepVariant, visit: Visit, route: Script) -> bool:
    """Says whether a visit has the same move as the variant's, but came by another route."""
    return visit.move == variant.visit.move and route != variant.route


def _by_slot(picks: list[Pick]) -> dict[Slot, list[Pick]]:
    slots: dict[Slot, list[Pick]] = {}
    for pick in picks:
        slots.setdefault(pick.slot, []).append(pick)
    return slots


def key_of(script: Script) -> int:
    """Returns a key that is the same for equal scripts. Usual answers at the end make no difference."""
    steps = [step for step, _ in script]
    while steps and not script[len(steps) - 1][1] and steps[-1] not in steps[:-1]:
        steps.pop()
    return hash(script[: len(steps)])


def _is_worth_a_run(visit: Visit, pick: Pick) -> bool:
    """Says whether the search should try a pick.

    Unlikely texts to type are not worth it. Other numbers for a PIN would close in on it, and give it away.
    """
    ask, name = visit.asks[pick.slot[0]], pick.slot[1]
    if pick.tried.kind == "number":
        return not (looks_secret(name) or name in secret_fields(ask.schema, ask.message))
    return pick.tried.kind != "typed" or pick.tried.rank == Rank.CHOICE


def _offer_of(asks: Sequence[Ask]) -> str:
    """Returns the choices and limits of a step, which may depend on earlier answers. Ids do not count."""
    fields = (as_object(member) for ask in asks for member in ask.properties.values())
    limits = dump([[member.get(name) for name in _LIMITING] for member in fields])
    return " ".join("#" if is_distinctive(word) else word for word in words_of(limits))


def _mixes(
    slots: Sequence[Sequence[Item]], paired: Callable[[Item], bool], random: Random
) -> Iterator[list[Item]]:
    """Yields a few lists, each with one item for each slot, that together cover every item.

    They also cover every pair of the items for which `paired` is true.
    """
    places = [[(at, nth) for nth in range(len(items))] for at, items in enumerate(slots)]
    weighty = [
        [(at, nth) for at, nth in of_slot if paired(slots[at][nth])][:_MOST_PAIRED] for of_slot in places
    ]
    left = {(place, place) for of_slot in places for place in of_slot}
    left |= {pair for one, other in combinations(weighty, 2) for pair in product(one, other)}
    while left:
        chosen = {place[0]: place for place in random.choice(sorted(left))}
        for at in random.sample(range(len(slots)), len(slots)):
            if at not in chosen:
                gains = {
                    place: sum(
                        (min(place, other), max(place, other)) in left for other in (place, *chosen.values())
                    )
                    for place in random.sample(places[at], len(places[at]))
                }
                chosen[at] = max(gains, key=gains.__getitem__)
        left -= set(product(chosen.values(), repeat=2))
        yield [slots[at][nth] for at, nth in sorted(chosen.values())]
