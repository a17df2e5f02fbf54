"""Decides what to try next, from what the runs so far have shown."""

import heapq
from collections import Counter, defaultdict, deque
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import combinations, count, islice, pairwise, product
from random import Random
from typing import TypeAlias

from inspector.check.effects import may_be_resent, wrong_effects
from inspector.explore.atlas import Link
from inspector.explore.mixing import mixes
from inspector.explore.moves import Move, Pick, Script, Slot, fields_of, picks_for, usual_value
from inspector.explore.recognising import name_of, offer_of
from inspector.explore.report import START
from inspector.explore.shrinking import between
from inspector.explore.symptoms import hung, outcome_of
from inspector.explore.values import Rank, grain
from inspector.explore.walking import PATIENCE_SECONDS, Hop, Lore, Walk
from inspector.lint.tries import EFFECT_AFTER_DECLINE
from inspector.protocol.wire.jsontext import is_number
from inspector.secrets.judging import looks_secret, secret_fields

# Of one step, whose choices or limits depend on earlier answers.
_MOST_OFFERS = 12
# Up to this many, each pair of choices has a run of its own, so that no third choice can hide it.
_SINGLE_PAIRS = 40
_MOST_THRESHOLD_RUNS = 40
_MIXES_PER_ROUTE = 24
_NOES_PER_ROUTE = 8
_LOOP_TURNS = (2, 3, 5)

# The steps that a run went on to, each once, and its ending.
Course: TypeAlias = tuple[str, ...]


@dataclass
class _Site:
    """A step with one set of choices and limits, the way to it, and where each pick led from there."""

    route: Script
    hop: Hop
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
    # The position of a round to send twice.
    resend: int | None = None
    # For a run that tries one pick, or the usual answer, at the end of a site's route.
    site: _Site | None = None
    pick: Pick | None = None
    # With `resend`: the edges of the run that it repeats. What a second use gets is no part of the flow.
    links: tuple[Link, ...] = ()
    # It repeats a run that was kept, and is kept too: the two show which ids and times are new in every run.
    twin: bool = False


class Agenda:
    """The runs that are still to be made: first each step's own tries, then mixes of them."""

    def __init__(self, lore: Lore, seed: int) -> None:
        # By field or step: why some of its tries had no whole run.
        self.left_out: dict[str, str] = {}
        self._lore = lore
        self._random = Random(seed)
        self._order = count()
        self._queue: list[tuple[Rank, int, int, Job]] = []
        self._sites = defaultdict[str, dict[str, _Site]](dict)
        self._shortest: dict[str, Script] = {}
        self._looped, self._resent = set[Link](), set[Link]()
        self._twinned = set[str]()
        # By the script that was asked for, and by that which a run made of it.
        self._courses: dict[int, list[str]] = {}
        self._mixes = deque[Iterator[Script]]()
        self._numbers_to_search: dict[tuple[int, Slot], _Site] = {}
        self._push(Rank.CHOICE, Job(()))

    @property
    def done(self) -> bool:
        """Every step has had its own tries. Mixes may be left."""
        self._search_thresholds()
        while self._queue and self._needless(self._queue[0][-1]):
            heapq.heappop(self._queue)
            self._search_thresholds()
        return not self._queue

    def take(self) -> Job | None:
        if not self.done:
            return heapq.heappop(self._queue)[-1]
        while self._mixes:
            if (script := next(self._mixes[0], None)) is None:
                self._mixes.popleft()
            elif _key(script) not in self._courses:
                self._mixes.rotate(-1)
                return Job(script)
        return None

    def shortest_way(self, step: str) -> Script:
        return self._shortest.get(step, ())

    def learn(self, job: Job, walk: Walk, links: list[Link], new: bool) -> None:
        """`new` says that the run took an edge which no other had."""
        if self._found_an_exit(walk):
            # Later runs leave the loop sooner, so this one's course is not to be compared with theirs.
            self._push(Rank.CHOICE, job)
        else:
            self._courses[_key(job.script)] = self._courses[_key(walk.script)] = [link[1] for link in links]
        if (
            job.site
            and job.pick
            and (hung(walk.branch.leaf) or walk.seconds > PATIENCE_SECONDS + 2 * job.site.seconds)
        ):
            job.site.slow.add(job.pick)
        self._note_course(job)
        if job.site and all(hop.step != job.site.hop.step for hop in walk.hops):
            self.left_out[job.site.hop.step] = (
                f"The same answers did not always lead to “{name_of(job.site.hop.asks)}”, "
                "so it may lack tries. If a run uses something up, have a setup command reset the data."
            )
        for at, hop in enumerate(walk.hops):
            self._meet(hop, walk.script[:at], walk.seconds, outcome_of(walk.branch.leaf) == "fault")
        if (
            new
            and links[-1][1] not in self._twinned
            and outcome_of(walk.branch.leaf) in ("result", "refusal")
        ):
            self._twinned.add(links[-1][1])
            self._push(Rank.DETAIL if len(self._twinned) > 1 else Rank.CHOICE, Job(walk.script, twin=True))
        self._plan_loops(walk, links)
        self._plan_resends(walk, links)
        if new and all(link[2] == "accept" for link in links) and outcome_of(walk.branch.leaf) != "fault":
            self._mixes.append(self._along([(self._site_of(hop), hop.move) for hop in walk.hops]))

    def give_up(self, job: Job) -> None:
        """For a run that was stopped while the server still worked."""
        if job.site and job.pick:
            job.site.slow.add(job.pick)
            self._leave_out(job.pick)

    def _leave_out(self, pick: Pick) -> None:
        self.left_out[pick.slot[1]] = (
            f"With {pick.label} it works for long, so no larger number was waited for."
        )

    def _push(self, rank: Rank, job: Job, turn: int = 0) -> None:
        """Within a rank, every slot has its first turn before any has its second."""
        heapq.heappush(self._queue, (rank, turn, next(self._order), job))

    def _push_pick(self, site: _Site, pick: Pick | None, rank: Rank, turn: int = 0) -> None:
        script = (*site.route, (site.hop.step, (pick,) if pick else ()))
        self._push(rank, Job(script, None, site, pick), turn)

    def _needless(self, job: Job) -> bool:
        if job.resend is None and not job.twin and _key(job.script) in self._courses:
            self._note_course(job)
            return True
        if not (job.site and job.pick and job.pick.tried.kind == "number"):
            return False
        slow = (each for each in job.site.slow if each.slot == job.pick.slot and each.tried.kind == "number")
        below = [each for each in slow if 0 < each.tried.value < job.pick.tried.value]
        if smaller := min(below, key=lambda each: each.tried.value, default=None):
            self._leave_out(smaller)
        return smaller is not None

    def _note_course(self, job: Job) -> None:
        if job.site and (targets := self._courses.get(_key(job.script))) and job.pick not in job.site.slow:
            job.site.courses[job.pick] = tuple(dict.fromkeys(targets[len(job.site.route) :]))
            if job.pick and job.pick.tried.kind == "number":
                self._numbers_to_search[id(job.site), job.pick.slot] = job.site

    def _site_of(self, hop: Hop) -> _Site:
        sites = self._sites[hop.step]
        return sites.get(offer_of(hop.asks)) or next(iter(sites.values()))

    def _meet(self, hop: Hop, route: Script, seconds: float, faulty: bool) -> None:
        if len(route) < len(self._shortest.setdefault(hop.step, route)):
            self._shortest[hop.step] = route
        sites, offer = self._sites[hop.step], offer_of(hop.asks)
        if (old := sites.get(offer)) and old.spoiled and not faulty and _differ_on_the_way(old, hop, route):
            del sites[offer]
        if offer in sites or len(sites) >= _MOST_OFFERS:
            return
        known = {pick for site in sites.values() for pick in site.picks}
        picks = [pick for pick in picks_for(hop.asks, hop.usual, hop.step != START) if pick not in known]
        site = sites[offer] = _Site(route, hop, picks, seconds=seconds, spoiled=faulty)
        self._push_pick(site, None, Rank.CHOICE)
        turns = Counter[tuple[Slot, Rank]]()
        for pick in picks:
            turns[pick.slot, pick.tried.rank] += 1
            self._push_pick(site, pick, pick.tried.rank, turns[pick.slot, pick.tried.rank])
        for turn, move in enumerate(self._pairs(picks)):
            self._push(Rank.PAIR, Job((*route, (hop.step, move))), turn)

    def _pairs(self, picks: list[Pick]) -> Iterator[Move]:
        """Of the choices in one round. A pair with a usual value is a single pick."""
        slots = list(_by_slot([pick for pick in picks if pick.tried.kind == "choice"]).values())
        pairs = (pair for one, other in combinations(slots, 2) for pair in product(one, other))
        if len(few := list(islice(pairs, _SINGLE_PAIRS + 1))) <= _SINGLE_PAIRS:
            return iter(few)
        return map(tuple, mixes(slots, lambda _: True, self._random))

    def _search_thresholds(self) -> None:
        """Between two numbers with different courses, tries the middle."""
        while self._numbers_to_search and (not self._queue or self._queue[0][0] > Rank.MAGNITUDE):
            (_, slot), site = self._numbers_to_search.popitem()
            picks = [
                each for each in site.courses if each and each.slot == slot and each.tried.kind == "number"
            ]
            courses = {each.tried.value: site.courses[each] for each in picks}
            ask, usual = site.hop.asks[slot[0]], usual_value(site.hop.usual, slot)
            # The numbers that close in on a PIN would give it away.
            is_secret = looks_secret(slot[1]) or slot[1] in secret_fields(ask.schema, ask.message)
            if is_number(usual) and None in site.courses and not is_secret:
                courses[usual] = site.courses[None]
            step = grain(fields_of(ask)[slot[1]])
            middles = site.middles[slot]
            for low, high in pairwise(sorted(courses)):
                middle = between(low, high, step) if courses[low] != courses[high] else None
                if middle is not None and middle not in middles and len(middles) < _MOST_THRESHOLD_RUNS:
                    middles.add(middle)
                    self._push_pick(site, picks[0].at(middle), Rank.DETAIL, len(middles) // 2)

    def _found_an_exit(self, walk: Walk) -> bool:
        visits, last = Counter(hop.step for hop in walk.hops), {hop.step: hop.move for hop in walk.hops}
        found = {
            step: move for step, move in last.items() if visits[step] > 2 and step not in self._lore.exits
        }
        if outcome_of(walk.branch.leaf) != "result":
            return False
        self._lore.exits |= found
        return bool(found)

    def _plan_loops(self, walk: Walk, links: list[Link]) -> None:
        """A new loop is gone round several times, and left in each way on its second turn."""
        script, latest = walk.script, dict[str, int]()
        for at, hop in enumerate(walk.hops):
            start, link = latest.get(hop.step), links[at - 1]
            latest[hop.step] = at
            if start is None:
                continue
            if link[2] == "accept" and link not in self._looped:
                self._looped.add(link)
                for turn, turns in enumerate(_LOOP_TURNS):
                    self._push(Rank.MAGNITUDE, Job(script[:start] + script[start:at] * turns), turn)
                early = (pick for pick in self._site_of(hop).picks if pick.tried.rank == Rank.CHOICE)
                for turn, pick in enumerate(early):
                    self._push(Rank.PAIR, Job((*script[:at], (hop.step, (pick,)))), turn)
            latest = {hop.step: at}

    def _plan_resends(self, walk: Walk, links: list[Link]) -> None:
        # What should not have been done at all is one fault, however often it can be had.
        wrong = {
            each.round.id
            for each in wrong_effects(walk.branch, walk.watch)
            if each.rule is EFFECT_AFTER_DECLINE
        }
        for at, round in enumerate(walk.branch.rounds):
            if round.id in walk.watch.changed.keys() - wrong and may_be_resent(walk.branch, at):
                link = links[walk.hop_of(round.id)]
                if link not in self._resent:
                    self._resent.add(link)
                    self._push(Rank.LIMIT, Job(walk.script, at, links=tuple(links)))

    def _along(self, route: list[tuple[_Site, Move]]) -> Iterator[Script]:
        """A value may do its harm steps later, or only beside another. So they are mixed on every route."""
        slots: list[list[tuple[int, Pick | None]]] = []
        turnings: list[tuple[int, Pick]] = []
        for at, (site, move) in enumerate(route):
            own = {pick.slot: pick for pick in move}
            tried = [pick for pick in site.courses if pick and pick.tried.kind != "refusal"]
            for slot, picks in _by_slot(tried).items():
                course = site.courses.get(own.get(slot))
                alike = [each for each in picks if site.courses[each] == course and each in site.picks]
                others = {
                    site.courses[each]: each for each in reversed(picks) if site.courses[each] != course
                }
                turnings += [(at, each) for each in others.values()]
                if alike:
                    slots.append([(at, each) for each in dict.fromkeys((own.get(slot), *alike))])

        def script(picked: list[tuple[int, Pick | None]] | list[tuple[int, Pick]]) -> Script:
            moves = [{pick.slot: pick for pick in move} for _, move in route]
            for at, pick in picked:
                moves[at] |= {pick.slot: pick} if pick else {}
            return tuple(
                (site.hop.step, tuple(move.values())) for (site, _), move in zip(route, moves, strict=True)
            )

        noes = [_refusals(site.hop) for site, _ in route]
        # A no has to undo whatever was chosen before it, so the last step gets one after each choice.
        chosen = [[item for item in slot if not item[1] or item[1].tried.kind == "choice"] for slot in slots]
        each_choice = mixes(list(filter(None, chosen)), lambda _: False, self._random)
        for picked in ([], *islice(each_choice, _NOES_PER_ROUTE)):
            yield from (script(picked)[:-1] + decline for decline in noes[-1][:1])
        mixed = mixes(slots, lambda item: not item[1] or item[1].tried.rank <= Rank.LIMIT, self._random)
        yield from map(script, islice(mixed, _MIXES_PER_ROUTE))
        yield from (
            script([each])
            for each in self._random.sample(turnings, min(len(turnings), _MIXES_PER_ROUTE // 2))
        )
        plain = script([])
        yield from (plain[:at] + no for at, at_step in enumerate(noes) for no in at_step)


def _refusals(hop: Hop) -> list[Script]:
    """Each is that one step. The decline comes first."""
    picks = picks_for(hop.asks, hop.usual, hop.step != START)
    return [((hop.step, (pick,)),) for pick in picks if pick.tried.kind == "refusal"]


def _differ_on_the_way(site: _Site, hop: Hop, route: Script) -> bool:
    return hop.move == site.hop.move and route != site.route


def _by_slot(picks: list[Pick]) -> dict[Slot, list[Pick]]:
    slots: dict[Slot, list[Pick]] = {}
    for pick in picks:
        slots.setdefault(pick.slot, []).append(pick)
    return slots


def _key(script: Script) -> int:
    """A step's first answer is the usual one anyway, so at the end of a script it need not be named."""
    steps = [step for step, _ in script]
    while steps and not script[len(steps) - 1][1] and steps[-1] not in steps[:-1]:
        steps.pop()
    return hash(script[: len(steps)])
