"""Two branches, aligned by their asks."""

import re
from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import groupby
from typing import Literal, NamedTuple, TypeVar

from inspector.answers.matching import Recorded, ask_changes, is_ignored, keyed, match_round, recorded_asks
from inspector.answers.varying.spots import Spot, Words, spots
from inspector.answers.varying.values import KEY, Values
from inspector.client.changes.readings import described
from inspector.protocol.diff import Change, Path, changes
from inspector.protocol.endings import ending
from inspector.protocol.model import AnswersEdit, Branch
from inspector.protocol.reading import call_of
from inspector.protocol.summary import answer_brief, clip, edit_label, question
from inspector.protocol.wire.jsontext import ABSENT, Json, dump
from inspector.replay.data_changes import as_one_round, differing_changes, numbers_on_wire, unwatched_notes
from inspector.replay.given_values import equality

SAME = "no differences"

Value = TypeVar("Value")

_MIRRORS = re.compile(r"^/result/(content/\d+/text|structuredContent(/result)?)(?=/|$)")


@dataclass(frozen=True)
class Difference:
    """One thing that is not the same in two branches."""

    # Such as "round 2 asks a different question".
    sentence: str
    # In the later branch where it has that round, else in the earlier.
    round: int
    # Empty where no path could be ignored. `before` and `after` are then words, or ABSENT.
    pointer: str = ""
    before: Json = ABSENT
    after: Json = ABSENT


@dataclass(frozen=True)
class Side:
    """What one of the two branches has in a row."""

    round: int
    text: str
    key: str = ""


class Part(NamedTuple):
    """A value of the recorded branch as it was, beside that of the other one."""

    # The same for every replay of that branch.
    place: str
    recorded: Json
    live: Json
    lead: Words = ()


@dataclass(frozen=True)
class Row:
    """One thing that happened, in either branch or both."""

    kind: Literal["call", "ask", "answer", "edits", "ending", "changes"]
    before: Side | None
    after: Side | None
    differences: tuple[Difference, ...] = ()
    # What changed and does not count.
    notes: tuple[str, ...] = ()
    parts: tuple[Part, ...] = ()

    @property
    def is_sent(self) -> bool:
        return self.kind in ("call", "answer")


@dataclass(frozen=True)
class Comparison:
    """Two branches side by side. One is missing when the other has no counterpart."""

    before: Branch | None
    after: Branch | None
    rows: tuple[Row, ...]
    # The one of the two whose placeholders count, and what they took.
    recorded: Branch | None = None
    values: Values = field(default_factory=Values)

    def spots(self, part: Part) -> list[Spot]:
        """Every word of the part. It takes time, so nothing calls it for a branch that passed."""
        return spots(self.in_live_order(part), part.live, part.lead)

    def in_live_order(self, part: Part) -> Json:
        """Gives the recorded value, with its lists of choices in the order of the live ones."""
        has_lists = isinstance(part.recorded, dict) and isinstance(part.live, dict)
        return self.values.in_order_of(part.recorded, part.live, always=True) if has_lists else part.recorded

    @property
    def differences(self) -> list[Difference]:
        return [difference for row in self.rows for difference in row.differences]

    @property
    def notes(self) -> list[str]:
        return [note for row in self.rows for note in row.notes]

    @property
    def verdict(self) -> str:
        return next((difference.sentence for difference in self.differences), SAME)


def compare_branches(before: Branch, after: Branch, ignored: Sequence[str] = ()) -> Comparison:
    ignored = (*ignored, *before.conversation.ignored, *after.conversation.ignored)
    rows = _Rows(before, after, ignored)
    noted = tuple(_with_misfits(row, rows.values) for row in rows.all())
    return Comparison(before, after, noted, rows.recorded, rows.values)


def _with_misfits(row: Row, values: Values) -> Row:
    if not (row.differences and values):
        return row
    misfits = (each for part in row.parts for each in values.misfits(part.recorded, part.live, part.lead))
    notes = (
        f"{each.name} does not have its shape, {each.shape}; if it is right, widen that in the trace's varies"
        for each in dict.fromkeys(misfits)
    )
    return replace(row, notes=(*row.notes, *notes))


class _Rows:
    def __init__(self, before: Branch, after: Branch, ignored: Sequence[str]) -> None:
        self._before, self._after, self._ignored = before, after, ignored
        self._equal = equality(before, after)
        self._endings = ending(before, after), ending(after, before)
        # What the client sends in a replay differs only where the user chose so.
        replays = after.rounds[0].replays
        self._replayed = replays is not None and replays.leaf_id == before.leaf.id
        self.recorded, other = (after, before) if _is_the_recording(after, before) else (before, after)
        linked = other.conversation.varies if other.conversation.replay_of else ()
        self.values = Values(self.recorded.conversation.varies, {each.name: each.was for each in linked})

    def all(self) -> Iterator[Row]:
        yield self._call()
        values = self.values if self.recorded is self._before else None
        asks = recorded_asks(self._before.rounds), recorded_asks(self._after.rounds)
        pairs = _aligned(*asks, self._ignored, values)
        previous, reached = None, max((old.number for old, new in pairs if old and new), default=0)
        for old, new in pairs:
            if old and new:
                yield self._ask(old, new, previous)
                yield from self._answer(old, new)
                previous = old, new
            else:
                yield self._lone_ask(old, new, reached)
        yield from self._edits()
        yield self._ending()
        yield from self._data_changes()

    def _call(self) -> Row:
        old, new = (call_of(each.conversation, each.rounds[0]) for each in (self._before, self._after))
        before, after = (
            Side(1, clip(f"{each.target or each.method} {dump(each.arguments or {})}", 300))
            for each in (old, new)
        )
        values = ({"method": each.method, "params": {"arguments": {}} | each.params} for each in (old, new))
        part = self._part("call", *values)
        row = Row("call", before, after, parts=(part,))
        return self._sent(row, "the call is different", self._changes((), part))

    def _ask(self, old: Recorded, new: Recorded, previous: tuple[Recorded, Recorded] | None) -> Row:
        notes = []
        recorded, live = self._turned(old, new)
        asked = self.values.asked(recorded.ask, live.ask)
        if asked.key != live.ask.key and keyed(old.ask, new.ask):
            notes.append(f"the key “{clip(old.ask.key, 80)}” is now “{clip(new.ask.key, 80)}”")
        if previous and _step(previous[0], old) != _step(previous[1], new):
            notes.append(
                f"“{clip(question(new.ask), 80)}” moved from round {old.number} to round {new.number}"
            )
        sentence = f"round {new.number} asks a different question"
        expected = replace(recorded, ask=replace(asked, key=recorded.ask.key))
        found = ask_changes(*self._turned(expected, live), self._ignored, self._equal)
        place = f"{recorded.number}/{recorded.ask.key}"
        parts = [Part(f"ask/{place}", recorded.essence, live.essence)]
        parts += (
            [Part(f"key/{place}", recorded.ask.key, live.ask.key, KEY)] if keyed(old.ask, new.ask) else []
        )
        differences = _differences(sentence, new.number, found)
        return Row("ask", _asked(old), _asked(new), differences, tuple(notes), tuple(parts))

    def _lone_ask(self, old: Recorded | None, new: Recorded | None, reached: int) -> Row:
        row = Row("ask", _asked(old) if old else None, _asked(new) if new else None)
        if row.after and self._endings[0].kind != "unfinished":
            sentence = f"round {row.after.round} asks a new question"
            return Row("ask", None, row.after, (Difference(sentence, row.after.round, after=row.after.text),))
        # A branch that stopped early is reported once, at its ending.
        passed_over = old and old.answering and old.number < reached
        if row.before and (passed_over or self._endings[1].kind in ("result", "error")):
            sentence = f"the question of round {row.before.round} is no longer asked"
            return Row(
                "ask", row.before, None, (Difference(sentence, row.before.round, before=row.before.text),)
            )
        return row

    def _answer(self, old: Recorded, new: Recorded) -> Iterator[Row]:
        if old.answering or new.answering:
            part = self._part(f"answer/{old.number}/{old.ask.key}", old.response, new.response)
            both = old.answering and new.answering
            row = Row("answer", _answered(old), _answered(new), parts=(part,) if both else ())
            found = self._changes(("params", "inputResponses", old.ask.key), part) if both else []
            yield self._sent(row, f"round {new.number + 1} sends a different answer", found)

    def _edits(self) -> Iterator[Row]:
        before, after = map(_edited, (self._before, self._after))
        if before or after:
            old, new = (side.text if side else ABSENT for side in (before, after))
            found = [] if old == new else [Change((), old, new)]
            yield self._sent(Row("edits", before, after), "the branches have different edits", found)

    def _ending(self) -> Row:
        old, new = self._endings
        number = len(self._after.rounds)
        before, after = Side(len(self._before.rounds), old.words), Side(number, new.words)
        instead = (
            f"a different {new.noun.partition(' ')[2]}"
            if old.noun == new.noun
            else f"{new.noun}, not {old.noun}"
        )
        sentence = f"round {number} ends with {instead}"
        if old.kind == "unfinished" and new.kind not in ("failed", "malformed"):
            note = "the earlier branch was stopped before it ended, so the endings are not compared"
            return Row("ending", before, after, notes=(note,))
        if old.kind != new.kind:
            return Row("ending", before, after, (Difference(sentence, number, "", before.text, after.text),))
        part = self._part("ending", old.value, new.value)
        return Row(
            "ending", before, after, _differences(sentence, number, self._changes((), part)), (), (part,)
        )

    def _data_changes(self) -> Iterator[Row]:
        """Compares what the server did, where both branches were watched."""
        if "unfinished" in (self._endings[0].kind, self._endings[1].kind):
            pairs = list(zip(self._before.rounds, self._after.rounds, strict=False))
        elif len(self._before.rounds) == len(self._after.rounds):
            pairs = list(zip(self._before.rounds, self._after.rounds, strict=True))
        else:
            # The questions may have moved to other rounds, so only all the changes together can be compared.
            pairs = [(as_one_round(self._before), as_one_round(self._after))]
        amounts = numbers_on_wire(self._before) & numbers_on_wire(self._after)
        notes = tuple(unwatched_notes(self._before, self._after))
        for position, (old, new) in enumerate(pairs, 1):
            number = position if len(pairs) > 1 else len(self._after.rounds)
            found = [
                Difference(
                    f"round {number} changes something else in the server", number, pointer, before, after
                )
                for pointer, before, after in differing_changes(old, new, amounts)
                if not is_ignored(pointer, self._ignored)
            ]
            if old.changes or new.changes:
                sides = (
                    Side(number, clip(described(round.changes), 300) or "nothing") if round.observed else None
                    for round in (old, new)
                )
                yield Row("changes", next(sides), next(sides), tuple(found), notes)
                notes = ()

    def _turned(self, first: Value, second: Value) -> tuple[Value, Value]:
        """From before and after to recorded and live, or back."""
        return (first, second) if self.recorded is self._before else (second, first)

    def _part(self, place: str, old: Json, new: Json) -> Part:
        return Part(place, *self._turned(old, new))

    def _changes(self, lead: Path, part: Part) -> list[Change]:
        old, new = self._turned(self.values.expected(part.recorded, part.live), part.live)
        found = changes(old, new, self._equal, open_text=True)
        led = (Change((*lead, *each.path), each.before, each.after) for each in found)
        groups = _mirrored(led)
        return [each[0] for each in groups if not any(is_ignored(one.pointer, self._ignored) for one in each)]

    def _sent(self, row: Row, sentence: str, found: list[Change]) -> Row:
        if found and self._replayed:
            return replace(row, notes=(sentence,))
        number = next((side.round for side in (row.after, row.before) if side), 1)
        return replace(row, differences=_differences(sentence, number, found))


def _is_the_recording(branch: Branch, beside: Branch) -> bool:
    ours, theirs = branch.conversation, beside.conversation
    return theirs.replay_of == ours.id or bool(ours.varies and not theirs.varies and not ours.replay_of)


def _aligned(
    before: list[Recorded], after: list[Recorded], ignored: Sequence[str], values: Values | None
) -> list[tuple[Recorded | None, Recorded | None]]:
    """In the later branch's order. Asks that match nothing are paired when they stand in the same place."""
    unused, partners = list(before), dict[Recorded, Recorded]()
    for _, group in groupby(after, lambda each: each.number):
        asked = {each.ask.key: each for each in group}
        matched = match_round([each.ask for each in asked.values()], unused, ignored, values)
        partners |= {asked[key]: old for key, old in matched.items()}
    for place, new in enumerate(after):
        if new not in partners and before[place : place + 1] and before[place] in unused:
            unused.remove(partners.setdefault(new, before[place]))
    pairs: list[tuple[Recorded | None, Recorded | None]] = []
    for new in after:
        old = partners.get(new)
        while old and unused and unused[0].number < old.number:
            pairs.append((unused.pop(0), None))
        pairs.append((old, new))
    return [*pairs, *((old, None) for old in unused)]


def _mirrored(found: Iterable[Change]) -> Iterable[list[Change]]:
    """A tool's text often repeats its structured content. A change in both is one change."""
    groups: dict[Hashable, list[Change]] = {}
    for change in found:
        place = _MIRRORS.sub("", change.pointer, count=1)
        values = tuple("" if each is ABSENT else dump(each) for each in (change.before, change.after))
        groups.setdefault((place, values), []).append(change)
    return groups.values()


def _step(earlier: Recorded, later: Recorded) -> int:
    """Whether an ask comes before, with or after another."""
    return (later.number > earlier.number) - (later.number < earlier.number)


def _differences(sentence: str, number: int, found: Sequence[Change]) -> tuple[Difference, ...]:
    return tuple(Difference(sentence, number, each.pointer, each.before, each.after) for each in found)


def _asked(recorded: Recorded) -> Side:
    return Side(recorded.number, clip(question(recorded.ask), 300), recorded.ask.key)


def _answered(recorded: Recorded) -> Side | None:
    text = "left out" if recorded.response is ABSENT else answer_brief(recorded.response)
    return Side(recorded.number + 1, text, recorded.ask.key) if recorded.answering else None


def _edited(branch: Branch) -> Side | None:
    edits = [
        (number, edit_label(edit))
        for number, round in enumerate(branch.rounds, 1)
        for edit in round.edits_except(AnswersEdit)
    ]
    return Side(edits[0][0], ", ".join(label for _, label in edits)) if edits else None
