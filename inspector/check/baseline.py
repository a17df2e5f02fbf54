"""Learns what the server does for a yes and for each kind of no. Every try is judged against that.

No particular word in a reply decides anything. Two runs that say yes show which words and values vary by
themselves. Another run went through if it ends and changes data as they do. It was refused if it ends as a no
does, or with an error. A run's “work” is what it changes for good in the server's data.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import islice, zip_longest

from inspector.answers.varying.shapes import fits, is_time
from inspector.answers.varying.wording import Pattern, Wording
from inspector.check.moves import Pick, Script, Slot, another_pick, fields_of
from inspector.check.report import START
from inspector.check.runs import WAITING, Point, Run, Visit, outcome_of
from inspector.protocol.model import DataChange, Round
from inspector.protocol.reading import outcome
from inspector.protocol.rejection import refused
from inspector.protocol.summary import reply_text
from inspector.protocol.wire.jsontext import dump, parse, spelled
from inspector.secrets.judging import looks_secret
from inspector.secrets.marks import has_mark

CALL: Point = (START, 0)
_MOST_FIELDS = 6
_LONG_ID = re.compile(r"(?=.*\d)[\w-]{16,}", re.ASCII)


@dataclass(eq=False)
class Question:
    """A round that needs input on a baseline's path, with the runs that answered it otherwise."""

    visit: Visit
    asking: Round
    # The number of the round that asks.
    number: int
    # By the position of the ask, and the action: decline or cancel.
    noes: dict[tuple[int, str], Run] = field(default_factory=dict)
    # The runs with the other value of a box, or of a field with two choices.
    others: dict[Pick, Run] = field(default_factory=dict)
    # Second runs of those noes whose reply has an id or a number. They show whether that is new each time.
    repeats: list[Run] = field(default_factory=list)
    # The run that sent its answer twice.
    resent: Run | None = None
    # That run did the work twice.
    is_done_twice: bool = False
    # The call goes on and ends the same if its answer comes with no state.
    needs_no_state: bool = False
    # Why some of those runs could not be made.
    obstacle: Exception | None = None

    @property
    def point(self) -> Point:
        return self.visit.point

    @property
    def text(self) -> str:
        return self.visit.quoted

    @property
    def fields(self) -> list[str]:
        """Returns the kind of each field, such as `boolean`."""
        return [node.shapes[0].kind for ask in self.visit.asks for node in fields_of(ask).values()]

    @property
    def can_be_resent(self) -> bool:
        """Says whether its answer can be sent twice. A task and a server's own request take only one."""
        return not outcome(self.asking).once


@dataclass(frozen=True, kw_only=True)
class LastingChange(DataChange):
    """A change to the server's data that no later round of its run has taken back."""

    round_id: str
    # A later round changed the same row or value again, as when a draft is completed.
    followed: bool = False
    # It changes what an earlier round of the run had changed.
    follows: bool = False


def lasting(run: Run) -> list[LastingChange]:
    """Returns a run's changes without those that cancel out, such as a hold and its release."""
    found: list[LastingChange] = []
    for round_id, changes in run.changes.items():
        for change in changes:
            earlier = next((known for known in found if _continues(change, known, round_id)), None)
            if earlier is None:
                found.append(LastingChange(**vars(change), round_id=round_id))
            elif earlier.before == change.after:
                found.remove(earlier)
            else:
                found[found.index(earlier)] = replace(earlier, followed=True)
                found.append(LastingChange(**vars(change), round_id=round_id, follows=True))
    return found


def _continues(change: DataChange, earlier: LastingChange, round_id: str) -> bool:
    """Says whether a change begins from the value that a change in an earlier round left."""

    # A request that releases a hold has another URL than the one that made it.
    is_same_place = earlier.target == change.target or earlier.source == change.source == "span"
    if earlier.followed or earlier.round_id == round_id or not is_same_place:
        return False
    return earlier.after == change.before and bool(earlier.after or earlier.before == change.after != "")


class Baseline:
    """One path on which the user says yes to everything, with the runs that show what a yes and a no do."""

    def __init__(self, first: Run) -> None:
        self.yeses = [first]
        self.script: Script = first.script
        order = list(first.rounds)
        # A loop's later turns are left out.
        self.pauses = [
            Question(visit, first.rounds[order[number - 1]], number)
            for visit in first.all_visits[1:]
            if not visit.point[1]
            for number in [order.index(visit.round_id) if visit.round_id in order else len(order)]
        ]
        self.questions = [pause for pause in self.pauses if pause.visit.step != WAITING]
        # Whether the second yes and the noes have been run.
        self.is_gathered = False

    @property
    def yes(self) -> Run:
        """Returns the first run that said yes to everything."""
        return self.yeses[0]

    def add_yes(self, run: Run) -> None:
        self.yeses.append(run)
        for derived in ("ending", "bookkeeping"):
            self.__dict__.pop(derived, None)

    def goes_the_same_way(self, run: Run) -> bool:
        """Says whether a run came to the same questions, and to a good end."""
        ours, theirs = (
            dict.fromkeys(visit.step for visit in compared.visits) for compared in (self.yes, run)
        )
        return run.ended_well and list(ours) == list(theirs)

    @cached_property
    def ending(self) -> Pattern:
        """Returns the pattern of a yes's last reply: which words are fixed, and which vary."""
        return Pattern([run.reply(run.last) for run in self.yeses])

    def ends_alike(self, run: Run, echoing: bool = False, loosely: bool = False) -> bool:
        """Says whether a run ends as a yes does.

        With `echoing`, words that repeat the run's own input may differ. With `loosely`, any number or id
        may.
        """
        if outcome_of(run.last) != outcome_of(self.yes.last) or not self.ending.is_telling:
            return False
        reply = run.reply(run.last)
        return self.ending.resembles(reply) if loosely else self.ending.matches(reply, echoing)

    def ends_as_a_no(self, run: Run) -> bool:
        """Says whether a run ends as some decline or cancel did that stopped the call."""
        noes = (no for asked in self.questions for no in asked.noes.values() if not self.ends_alike(no))
        return any(no is not run and ends_alike(no, run) for no in noes)

    @cached_property
    def bookkeeping(self) -> dict[str, DataChange]:
        """Gives, by target, what changes alike in every round, as an audit log does."""
        rounds = [
            [change for change in lasting(yes) if change.round_id == round_id]
            for yes in self.yeses
            for round_id in yes.rounds
        ]
        return {
            change.target: change
            for change in (rounds[0] if len(self.yes.rounds) > 1 else ())
            if all(any(self._are_alike(change, other) for other in later) for later in rounds[1:])
        }

    def work(self, run: Run, point: Point = CALL) -> list[LastingChange]:
        """Returns what a run changed for good from its answer at that point on, apart from bookkeeping."""
        first = run.round_at(point)
        later = {round.id for round in run.rounds_from(first.id)} if first else set()
        return [
            change
            for change in lasting(run)
            if change.round_id in later and change.target not in self.bookkeeping
            if not _records_used_state(run, change)
        ]

    def sees_work(self, point: Point = CALL) -> bool:
        """Says whether every yes changed data from that point on. If so, a run with no change did no work."""
        return all(self.work(run, point) for run in self.yeses)

    def did_the_work(self, run: Run, point: Point, exactly: bool = False, since: Point | None = None) -> bool:
        """Says whether a run changed all that a yes changes from that point on.

        With `exactly`, the changes must also read the same. `since` is the run's own point, if that differs.
        """
        samples = [(yes, work) for yes in self.yeses if (work := _by_target(self.work(yes, point)))]
        targets = set.intersection(*(set(work) for _, work in samples)) if samples else set()
        own = _by_target(self.work(run, since or point))
        if not targets or not targets <= own.keys():
            return False
        for target, kind in targets if exactly else ():
            pattern = Pattern([yes.wording(work[target, kind]) for yes, work in samples])
            compare = pattern.matches if len(samples) > 1 else pattern.resembles
            if not compare(run.wording(own[target, kind])):
                return False
        return True

    def work_like_yes(self, run: Run, asked: Question, changes: Iterable[DataChange]) -> list[DataChange]:
        """Returns those of the changes that resemble what a yes changes from that question on.

        Changes that a no makes too, such as log lines, are left out.
        """
        of_yeses = defaultdict[tuple[str, str], list[list[Wording]]](lambda: [[] for _ in self.yeses])
        for number, yes in enumerate(self.yeses):
            for change in self.work(yes, asked.point):
                of_yeses[change.target, change.kind][number].append(yes.wording(change.details))
        return [
            change
            for change in changes
            # The like changes of several yeses show which of their words vary.
            for samples in [zip_longest(*of_yeses.get((change.target, change.kind), ()))]
            if any(
                Pattern([*filter(None, alike)]).resembles(run.wording(change.details))
                for alike in islice(samples, 8)
            )
            and not self.is_note(run, change, asked)
        ]

    def acted(self, run: Run, asked: Question, since: Point | None = None) -> bool | None:
        """Says whether a run did any of the work that a yes to that question does, or None if nothing tells.

        Any of it is enough, as a run that took another way may skip a part, such as noting that it was asked.
        """
        if not (run.watched and self.sees_work(asked.point)):
            return self.went_through(run, asked.point, since=since)
        changes = self.work(run, since or asked.point)
        targets = {change.target for change in self.work(self.yes, asked.point)}
        same_targets = (c for c in changes if c.target in targets and not self.is_note(run, c, asked))
        ends_as_yes = self.ends_alike(run, echoing=True, loosely=True)
        return bool(self.work_like_yes(run, asked, changes)) or (ends_as_yes and any(same_targets))

    def worked(self, run: Run, asked: Question) -> bool:
        """Says whether a run with a yes succeeded.

        It may have changed nothing, if the data already was as it should be.
        """
        ends_as_yes = self.ends_alike(run, loosely=True) and not self.ends_as_a_no(run)
        return ends_as_yes or (self.acted(run, asked) is not False and outcome_of(run.last) == "result")

    def deciding_slots(self, asked: Question) -> set[Slot]:
        """Returns the fields of a question whose value is a yes or a no, such as a box that confirms."""
        typed = {pick.slot for pick in asked.visit.move if pick.tried.kind == "typed"}
        is_lone = len(asked.fields) == 1 and self.is_confirmation(asked)
        return typed | {pick.slot for pick, run in asked.others.items() if is_lone or self.stops(run, asked)}

    def other_answers(self, asked: Question) -> list[Pick]:
        """Returns another ordinary value for each field that collects a value and decides nothing."""
        visit, deciding = asked.visit, self.deciding_slots(asked)
        slots = ((position, name) for position, ask in enumerate(visit.asks) for name in fields_of(ask))
        plain = (slot for slot in slots if slot not in deciding and not looks_secret(slot[1]))
        return list(
            filter(
                None,
                (another_pick(visit.asks, visit.responses, slot) for slot in islice(plain, _MOST_FIELDS)),
            )
        )

    def is_note(self, run: Run, change: DataChange, asked: Question) -> bool:
        """Says whether a change is only a note, such as a log line: a no that stops the work makes it too."""
        noes = (no for no in asked.noes.values() if self.stops(no, asked))
        return any(
            (of_no.target, of_no.kind) == (change.target, change.kind)
            and Pattern([no.wording(of_no.details)]).resembles(run.wording(change.details))
            for no in noes
            for of_no in self.work(no, asked.point)
        )

    def went_through(
        self, run: Run, point: Point, loosely: bool = False, since: Point | None = None
    ) -> bool | None:
        """Says whether a run did the work and ended as a yes does, or None if nothing tells."""
        ends = self.ends_alike(run, echoing=True, loosely=loosely)
        if run.watched and self.sees_work(point):
            if not self.did_the_work(run, point, since=since):
                # Another record may need only a part of the work.
                return None if ends and self.work(run, since or point) else False
            return ends or self.did_the_work(run, point, exactly=True, since=since) or None
        if ends:
            # Where a no ends so too, the ending says nothing of what was done.
            noes = (no for asked in self.questions[-1:] for no in asked.noes.values())
            return None if any(self.ends_alike(no) for no in noes) else True
        return False if refused(run.last) or self.ends_as_a_no(run) else None

    def went_on(self, run: Run, point: Point, loosely: bool = False) -> bool | None:
        """Says whether the server took the answer at that point for a yes, or None if nothing tells.

        It did if the run came to the same next question as a yes, or went through where that is the last.
        """
        wanted, came = (next(iter(compared.visits_after(point)), None) for compared in (self.yes, run))
        if point[0] == WAITING and not refused(run.last):
            # Starting over gets to the same end, only in more rounds.
            ours, theirs = (
                self._rounds_until(compared, point, visit)
                for compared, visit in ((self.yes, wanted), (run, came))
            )
            if ours != theirs:
                return None
        if came and wanted and came.step == wanted.step:
            # In a loop, asking again and going on look alike.
            return None if came.step == point[0] else True
        if came:
            return False if came.point[1] else None
        if wanted:
            return None if self.ends_alike(run, loosely=True) and not self.ends_as_a_no(run) else False
        return self.went_through(run, point, loosely)

    def acts_as_yes(self, run: Run, asked: Question) -> bool:
        """Says whether a run with a no at that question cannot be told from a yes."""
        if any(visit.step == asked.visit.step for visit in run.visits_after(asked.point)):
            return False
        if run.watched and self.sees_work(asked.point):
            is_refusal = run.has_refusal and self.ends_alike(run)
            return self.did_the_work(run, asked.point, exactly=not is_refusal)
        if not self.ends_alike(run) or outcome_of(run.last) != "result":
            return False
        # “Deleted 0 files” has the words of a yes. Unlike a receipt, its number is not new each time.
        others = (*self.yeses, *asked.noes.values(), *asked.others.values(), *asked.repeats)
        seen = {word for other in others if other is not run for word in self._own_values(other)}
        return not (own := self._own_values(run)) or bool(own - seen)

    def has_own_values(self, run: Run) -> bool:
        """Says whether a run ends as a yes does, with an id or a number of its own."""
        return self.ends_alike(run) and bool(self._own_values(run))

    def stops(self, run: Run, asked: Question) -> bool:
        """Says whether a run's answer at that question kept the work from being done."""
        later = run.visits_after(asked.point)
        if outcome_of(run.last) == "fault" or any(not visit.point[1] for visit in later):
            return False
        if later:
            # It insists on another answer after a no. After any other answer, it is a loop that goes on.
            move = next(visit.move for visit in run.visits if visit.point == asked.point)
            return run.has_refusal or any(pick.tried.value is False for pick in move)
        if run.watched and self.sees_work(asked.point):
            ours, theirs = (_by_target(self.work(compared, asked.point)) for compared in (self.yes, run))
            # A no may share a part of the work, such as noting that the question is closed.
            is_a_no = run.has_refusal or self.ends_as_a_no(run)
            return not ours.keys() & theirs.keys() or (is_a_no and not self.acts_as_yes(run, asked))
        if run.has_refusal or asked.fields == ["boolean"]:
            return not self.acts_as_yes(run, asked)
        return self.ends_as_a_no(run)

    def loops_at(self, asked: Question) -> bool:
        """Says whether a yes comes to that question more than once, as in a menu."""
        return (asked.visit.step, 1) in [visit.point for visit in self.yes.all_visits]

    def is_confirmation(self, asked: Question) -> bool:
        """Says whether the answer to a question carries a yes or a no, and not a value."""
        if self.loops_at(asked):
            return False
        if any(ask.kind not in ("form", "url") for ask in asked.visit.asks):
            return False
        if not asked.fields or any(pick.tried.kind == "typed" for pick in asked.visit.move):
            return True
        if any(self.stops(run, asked) for run in asked.others.values()):
            return True
        return asked.fields == ["boolean"] and all(
            self.acts_as_yes(run, asked) for run in asked.others.values()
        )

    def guards(self, asked: Question) -> bool:
        """Says whether a question is a confirmation at which some kind of no stops the work."""
        runs = (*asked.noes.values(), *asked.others.values())
        return self.is_confirmation(asked) and any(self.stops(run, asked) for run in runs)

    @property
    def confirmation(self) -> Question | None:
        """Returns the last question that guards the work."""
        return next((asked for asked in reversed(self.questions) if self.guards(asked)), None)

    def _own_values(self, run: Run) -> set[str]:
        return self.ending.own_values(run.reply(run.last))

    def _are_alike(self, one: DataChange, other: DataChange) -> bool:
        if (one.target, one.kind) != (other.target, other.kind):
            return False
        return one.kind == "added" or Pattern([Wording.of(one.details)]).resembles(Wording.of(other.details))

    def _rounds_until(self, run: Run, point: Point, visit: Visit | None) -> int:
        """Counts the rounds of a run from its answer at that point to that visit, or to its end."""
        first = run.round_at(point)
        later = [round.id for round in run.rounds_from(first.id)] if first else []
        return later.index(visit.round_id) if visit and visit.round_id in later else len(later)


def ends_alike(one: Run, other: Run) -> bool:
    """Says whether two runs end in the same way and words, apart from numbers, ids and echoes."""
    same_kind = outcome_of(one.last) == outcome_of(other.last)
    return same_kind and Pattern([one.reply(one.last)]).resembles(other.reply(other.last))


def _records_used_state(run: Run, change: DataChange) -> bool:
    """Says whether a change only notes that a state has been used, as a server does to refuse its second use.

    Such a row holds nothing but times and long random ids, none of which the user has given or been shown.
    """
    if change.kind != "added" or change.source in ("probe", "span") or change.unshown:
        return False
    text = change.summary.removeprefix("added ")
    members = row.values() if isinstance(row := parse(text), dict) else [text.strip("“”")]
    values = [value for value in map(spelled, members) if not (is_time(value) or fits("unix time", value))]
    if not values or not all(has_mark(value) or _LONG_ID.fullmatch(value) for value in values):
        return False
    seen = dump([run.arguments, *(reply_text(round) for round in run.rounds.values())])
    return not any(value in seen for value in values)


def _by_target(work: Sequence[LastingChange]) -> dict[tuple[str, str], str]:
    """Joins the details of the changes that have the same target and kind."""
    found: dict[tuple[str, str], str] = {}
    for change in work:
        key = change.target, change.kind
        found[key] = f"{found.get(key, '')} {change.details}"
    return found
