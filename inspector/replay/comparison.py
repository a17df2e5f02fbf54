"""Compares two branches: their calls, questions, answers, endings, and what they changed in the server."""

import base64
import re
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from decimal import Decimal
from itertools import groupby
from typing import Literal, NamedTuple, TypeVar

from inspector.answers.matching import Recorded, ask_changes, is_ignored, keyed, match_round, recorded_asks
from inspector.answers.varying.alignment import AlignedWord, Words, aligned_words
from inspector.answers.varying.values import KEY, Values
from inspector.answers.varying.wording import Pattern, Wording, amounts_in, with_cents
from inspector.client.changes.readings import described
from inspector.protocol.diff import Change, Path, changes, pointer_to
from inspector.protocol.essence import ending
from inspector.protocol.model import AnswersEdit, Branch, DataChange, Observation, Round
from inspector.protocol.model.changes import WatcherKind
from inspector.protocol.reading import call_of, sent
from inspector.protocol.summary import answer_brief, clip, edit_label, question, reply_text
from inspector.protocol.wire.jsontext import ABSENT, Json, as_list, as_object, dump
from inspector.secrets.echoes import spellings
from inspector.secrets.marks import PLAIN_MARK, behind_marks, could_be, has_mark, mark, marks_in, unnumbered
from inspector.secrets.names import SCHEME

# Comparing values where the recording is redacted.

_SCHEMES = ("Bearer", "bearer", "Basic", "Token", "token")


def equality(before: Branch, after: Branch) -> Callable[[Json, Json], bool]:
    """Returns the test of whether a recorded value, which may hold marks, equals the value of another run.

    A mark equals the value that was given for it, in any spelling. A mark with no given value stands for a
    secret that the server issues, which is new in each run: see `_Issued`.
    """
    known: dict[str, set[str]] = {}
    for label, value in _given(before, after):
        known.setdefault(label, set()).update(_forms(value))
    frames = [frame for round in before.rounds for frame in round.frames]
    labels = {label for frame in frames for label in marks_in(frame.text)}
    numbered = {unnumbered(label) for label in labels if unnumbered(label) != label}
    replies = [frame.json for frame in frames if frame.sender == "server"]
    named = {label for label in labels if unnumbered(label) not in numbered and _is_named_in(replies, label)}
    issued = _Issued(known, numbered, named)

    def equal(left: Json, right: Json) -> bool:
        fits = could_be(left, right, known) and issued.allows(left, right)
        return fits or _equal_once_masked(left, right, known)

    return equal


class _Issued:
    """Decides what the marks without a given value may stand for, as a comparison meets them.

    No mark stands for empty text, and a token in running text is one word. Where a name has numbered marks,
    each stands for the same value throughout the branch, and no two for the same.
    """

    def __init__(self, known: dict[str, set[str]], numbered: set[str], named: set[str]) -> None:
        self._known, self._numbered, self._named = known, numbered, named
        self._met: dict[str, set[str]] = {}

    def allows(self, recorded: Json, live: Json) -> bool:
        texts = behind_marks(recorded, live)
        behind = zip(PLAIN_MARK.findall(recorded) if texts else (), texts, strict=True)
        return all(
            label in self._known or has_mark(text) or self._take(label, text) for label, text in behind
        )

    def _take(self, label: str, text: str) -> bool:
        """Says whether a mark may stand for this text, and remembers the text for a numbered mark."""
        name = unnumbered(label)
        if not text or (name == "token" and label not in self._named and len(text.split()) > 1):
            return False
        if name not in self._numbered:
            return True
        values = self._known | self._met
        if any(
            text in forms for other, forms in values.items() if other != label and unnumbered(other) == name
        ):
            return False
        return not self._met.setdefault(label, _forms(text)).isdisjoint(_forms(text))


def _forms(value: str) -> set[str]:
    """Returns the ways in which a server may write the value where the recording has its mark."""
    # A token has the same mark with its scheme and without it.
    bare = value[scheme.end() :] if (scheme := SCHEME.match(value)) else value
    encoded = base64.b64encode(value.encode(errors="replace")).decode()
    return {*spellings(value), encoded, bare, *(f"{scheme} {bare}" for scheme in _SCHEMES)}


def _given(before: Branch, after: Branch) -> Iterator[tuple[str, str]]:
    """Yields the label of each mark that the recording sent, and the value that the other run sent for it."""
    for change in changes(_sent_along(before), _sent_along(after)):
        texts = behind_marks(change.before, change.after)
        for label, text in zip(PLAIN_MARK.findall(change.before) if texts else (), texts, strict=True):
            if not has_mark(text):
                yield label, text


def _sent_along(branch: Branch) -> Json:
    """Returns a branch's call, and each field's values in order, whichever round asked for them."""
    fields: dict[str, list[Json]] = {}
    for recorded in recorded_asks(branch.rounds):
        for name, value in as_object(as_object(recorded.response).get("content")).items():
            fields.setdefault(name, []).append(value)
    return [call_of(branch.conversation, branch.rounds[0]).params, fields]


def _equal_once_masked(masked: Json, value: Json, known: dict[str, set[str]]) -> bool:
    """Says whether a live text equals a recorded one once its given values are replaced by marks.

    This is for a value that contains the text after its mark, where `could_be` ends the mark too early.
    """
    if not (known and isinstance(masked, str) and isinstance(value, str) and has_mark(masked)):
        return False
    live = value
    for label, texts in known.items():
        for text in sorted(texts, key=len, reverse=True) if mark(label) in masked else ():
            value = value.replace(text, mark(label))
    recorded, found = (
        [label for label in PLAIN_MARK.findall(text) if label in known] for text in (masked, value)
    )
    return value != live and recorded == found and could_be(masked, value, known)


def _is_named_in(value: Json, label: str) -> bool:
    """Says whether a value has a mark right under the mark's own label, as in `token=[secret:token]`."""
    members = as_object(value)
    inside = (*members.values(), *as_list(value))
    told = isinstance(value, str) and any(
        f"{label}{sign}{mark(label)}" in value for sign in ("=", ": ", '":"')
    )
    return told or members.get(label) == mark(label) or any(_is_named_in(item, label) for item in inside)


# Comparing what two branches changed inside the server.
#
# Row numbers, counters and balances differ on every replay, so a number counts only if the wire showed it
# too.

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
    """Returns a branch's last round with the changes of all its rounds."""
    seen = tuple(change for round in branch.rounds for change in round.changes)
    return replace(branch.leaf, observed=Observation(tuple(_watchers(*branch.rounds)), seen))


def numbers_on_wire(branch: Branch) -> set[Decimal]:
    """Returns the amounts in a branch's arguments, questions, answers and result."""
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
    """Says whether two changes are alike, apart from ids and from numbers that are not among `amounts`."""
    if (old.source, old.target, old.kind) != (new.source, new.target, new.kind):
        return False
    ours, theirs = (set[Decimal]().union(*amounts_in(change.summary)) for change in (old, new))
    if (ours - theirs) & amounts:
        return False
    # An export may have hidden more than the replay has, and a long summary may be cut at another word.
    is_partial = marks_in(old.summary) != marks_in(new.summary) or "…" in old.summary + new.summary
    return is_partial or Pattern([Wording.of(old.summary)]).resembles(Wording.of(new.summary))


# The rows of a comparison.

SAME = "no differences"

Value = TypeVar("Value")

_MIRRORS = re.compile(r"^/result/(content/\d+/text|structuredContent(/result)?)(?=/|$)")


@dataclass(frozen=True)
class Difference:
    """One thing that is not the same in two branches."""

    # Such as "round 2 asks a different question".
    sentence: str
    # The round's number in the later branch, or in the earlier one if only that has the round.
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
    """A value of the recorded branch, such as a question or the result, beside that of the other branch."""

    # Names the part, such as `ask/1/name`. It is the same in every replay of that branch.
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
    # Changes that do not count as differences.
    notes: tuple[str, ...] = ()
    parts: tuple[Part, ...] = ()

    @property
    def is_sent(self) -> bool:
        """Whether the row is about something that the client sent."""
        return self.kind in ("call", "answer")


@dataclass(frozen=True)
class Comparison:
    """Two branches side by side. One is missing when the other has no counterpart."""

    before: Branch | None
    after: Branch | None
    rows: tuple[Row, ...]
    # The branch whose placeholders count, and the values that they have in the other one.
    recorded: Branch | None = None
    values: Values = field(default_factory=Values)

    def aligned_words(self, part: Part) -> list[AlignedWord]:
        """Returns every word of a part, paired with the live one.

        That is slow, so nothing calls it for a branch that passed.
        """
        return aligned_words(self.in_live_order(part), part.live, part.lead)

    def in_live_order(self, part: Part) -> Json:
        """Returns a part's recorded value, with its lists of choices in the order of the live ones."""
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
    """Compares two branches row by row, without the paths that `ignored` or their conversations name."""
    ignored = (*ignored, *before.conversation.ignored, *after.conversation.ignored)
    rows = _Rows(before, after, ignored)
    noted = tuple(_with_misfits(row, rows.values) for row in rows.all())
    return Comparison(before, after, noted, rows.recorded, rows.values)


def _with_misfits(row: Row, values: Values) -> Row:
    """Adds a note to a differing row for each placeholder whose live value does not have its shape."""
    if not (row.differences and values):
        return row
    misfits = (
        placeholder
        for part in row.parts
        for placeholder in values.misfits(part.recorded, part.live, part.lead)
    )
    notes = (
        f"the value of the placeholder {misfit.name} does not have its shape, {misfit.shape}; "
        "if the value is right, widen the shape under “varies” in the trace"
        for misfit in dict.fromkeys(misfits)
    )
    return replace(row, notes=(*row.notes, *notes))


class _Rows:
    """Makes the rows of a comparison in order, and binds the placeholders as it meets them."""

    def __init__(self, before: Branch, after: Branch, ignored: Sequence[str]) -> None:
        self._before, self._after, self._ignored = before, after, ignored
        self._equal = equality(before, after)
        self._endings = ending(before, after), ending(after, before)
        # What the client sends in a replay differs only where the user chose so.
        replays = after.rounds[0].replays
        self._replayed = replays is not None and replays.leaf_id == before.leaf.id
        self.recorded, other = (after, before) if _is_the_recording(after, before) else (before, after)
        linked = other.conversation.varies if other.conversation.replay_of else ()
        self.values = Values(self.recorded.conversation.varies, {link.name: link.was for link in linked})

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
                yield self._unpaired_ask(old, new, reached)
        yield from self._edits()
        yield self._ending()
        yield from self._data_changes()

    def _call(self) -> Row:
        old, new = (call_of(branch.conversation, branch.rounds[0]) for branch in (self._before, self._after))
        before, after = (
            Side(1, clip(f"{call.target or call.method} {dump(call.arguments or {})}", 300))
            for call in (old, new)
        )
        values = ({"method": call.method, "params": {"arguments": {}} | call.params} for call in (old, new))
        part = self._part("call", *values)
        row = Row("call", before, after, parts=(part,))
        return self._with_sent_changes(row, "the call is different", self._changes((), part))

    def _ask(self, old: Recorded, new: Recorded, previous: tuple[Recorded, Recorded] | None) -> Row:
        notes = []
        recorded, live = self._reoriented(old, new)
        asked = self.values.asked(recorded.ask, live.ask)
        if asked.key != live.ask.key and keyed(old.ask, new.ask):
            notes.append(f"the key “{clip(old.ask.key, 80)}” is now “{clip(new.ask.key, 80)}”")
        if previous and _order_of(previous[0], old) != _order_of(previous[1], new):
            notes.append(
                f"“{clip(question(new.ask), 80)}” moved from round {old.number} to round {new.number}"
            )
        sentence = f"round {new.number} asks a different question"
        expected = replace(recorded, ask=replace(asked, key=recorded.ask.key))
        found = ask_changes(*self._reoriented(expected, live), self._ignored, self._equal)
        place = f"{recorded.number}/{recorded.ask.key}"
        parts = [Part(f"ask/{place}", recorded.essence, live.essence)]
        parts += (
            [Part(f"key/{place}", recorded.ask.key, live.ask.key, KEY)] if keyed(old.ask, new.ask) else []
        )
        differences = _differences(sentence, new.number, found)
        return Row("ask", _asked(old), _asked(new), differences, tuple(notes), tuple(parts))

    def _unpaired_ask(self, old: Recorded | None, new: Recorded | None, reached: int) -> Row:
        """Returns the row for an ask that only one of the branches has.

        `reached` is the last round of the earlier branch that has a paired ask.
        """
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
            yield self._with_sent_changes(row, f"round {new.number + 1} sends a different answer", found)

    def _edits(self) -> Iterator[Row]:
        before, after = map(_edited, (self._before, self._after))
        if before or after:
            old, new = (side.text if side else ABSENT for side in (before, after))
            found = [] if old == new else [Change((), old, new)]
            yield self._with_sent_changes(
                Row("edits", before, after), "the branches have different edits", found
            )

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

    def _reoriented(self, first: Value, second: Value) -> tuple[Value, Value]:
        """Turns a pair of before and after into recorded and live, or back."""
        return (first, second) if self.recorded is self._before else (second, first)

    def _part(self, place: str, old: Json, new: Json) -> Part:
        return Part(place, *self._reoriented(old, new))

    def _changes(self, lead: Path, part: Part) -> list[Change]:
        """Returns how a part differs, apart from its placeholders and the ignored paths."""
        old, new = self._reoriented(self.values.expected(part.recorded, part.live), part.live)
        found = changes(old, new, self._equal, open_text=True)
        led = (Change((*lead, *change.path), change.before, change.after) for change in found)
        groups = _mirrored(led)
        return [
            group[0] for group in groups if not any(is_ignored(one.pointer, self._ignored) for one in group)
        ]

    def _with_sent_changes(self, row: Row, sentence: str, found: list[Change]) -> Row:
        """Adds the changes in what the client sent to a row. In a replay they are only a note."""
        if found and self._replayed:
            return replace(row, notes=(sentence,))
        number = next((side.round for side in (row.after, row.before) if side), 1)
        return replace(row, differences=_differences(sentence, number, found))


def _is_the_recording(branch: Branch, beside: Branch) -> bool:
    """Says whether this branch, and not the other, is the one whose placeholders count."""
    ours, theirs = branch.conversation, beside.conversation
    return theirs.replay_of == ours.id or bool(ours.varies and not theirs.varies and not ours.replay_of)


def _aligned(
    before: list[Recorded], after: list[Recorded], ignored: Sequence[str], values: Values | None
) -> list[tuple[Recorded | None, Recorded | None]]:
    """Pairs the asks of two branches, in the later branch's order.

    Two asks that match nothing are paired if they stand in the same place.
    """
    unused, partners = list(before), dict[Recorded, Recorded]()
    for _, group in groupby(after, lambda recorded: recorded.number):
        asked = {recorded.ask.key: recorded for recorded in group}
        matched = match_round([recorded.ask for recorded in asked.values()], unused, ignored, values)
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
    """Groups the changes that are one change seen twice, as a tool's text often repeats its structured
    content.
    """
    groups: dict[Hashable, list[Change]] = {}
    for change in found:
        place = _MIRRORS.sub("", change.pointer, count=1)
        values = tuple("" if value is ABSENT else dump(value) for value in (change.before, change.after))
        groups.setdefault((place, values), []).append(change)
    return groups.values()


def _order_of(earlier: Recorded, later: Recorded) -> int:
    """Returns 1, 0 or -1 as the second ask comes in a later round than the first, the same, or an earlier."""
    return (later.number > earlier.number) - (later.number < earlier.number)


def _differences(sentence: str, number: int, found: Sequence[Change]) -> tuple[Difference, ...]:
    return tuple(
        Difference(sentence, number, change.pointer, change.before, change.after) for change in found
    )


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
