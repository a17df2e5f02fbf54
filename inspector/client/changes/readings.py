"""Compares two readings of a server's data, row by row, and leaves out the noise: what changes by itself."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from hashlib import blake2s
from itertools import compress, zip_longest
from operator import ne

from inspector.answers.varying.shapes import may_vary
from inspector.answers.varying.wording import words_of
from inspector.protocol.model import DataChange
from inspector.protocol.model.changes import ChangeKind, WatcherKind
from inspector.protocol.summary import clip, clip_json
from inspector.protocol.wire.jsontext import ABSENT, Json, JsonObject, as_text, dump, same
from inspector.secrets.judging import looks_secret
from inspector.secrets.marks import mark
from inspector.secrets.names import without_named
from inspector.secrets.search import secret_entry

_SHOWN = 3
# Past this many, the rows that came and went are no longer compared with each other.
_MOST_PAIRED = 200
MOST_CHANGES = 50


def described(changes: Sequence[DataChange]) -> str:
    """Puts the first few changes into one line."""
    more = f"; and {len(changes) - _SHOWN:,} more" if changes[_SHOWN:] else ""
    return "; ".join(map(str, changes[:_SHOWN])) + more


def is_same_change(one: DataChange, other: DataChange) -> bool:
    """Says whether two watchers show the same change, as a table and the tool that lists it do."""
    if other.source == "span":
        return False
    ours, theirs = (
        {word for word in words_of(change.details) if word[0].isalnum()} - {change.kind}
        for change in (one, other)
    )
    ids = [{word for word in words if may_vary(word)} for words in (ours, theirs)]
    # A tool may word a stored row in any way, but keeps its id.
    if other.source == "file" and not other.unshown and any(word[0].isalpha() for word in ids[0] & ids[1]):
        return True
    is_alike = len(ours & theirs) * 3 >= 2 * min(len(ours), len(theirs)) > 0
    return one.kind == other.kind and is_alike and (not all(ids) or bool(ids[0] & ids[1]))


@dataclass(frozen=True)
class Difference:
    """A row, a line or a value that was added, removed or changed."""

    path: str
    before: Json
    after: Json

    @property
    def kind(self) -> ChangeKind:
        return "added" if self.before is ABSENT else "removed" if self.after is ABSENT else "changed"

    def places(self) -> set[tuple[str, str]]:
        """Gives the parts that differ in more than a time: a row's members, or a line's words."""
        if self.kind != "changed":
            value = self.after if self.before is ABSENT else self.before
            return {(self.path, f"± {_outline(value) if isinstance(value, str) else ''}")}
        old, new = _parts(self.before), _parts(self.after)
        return {(self.path, name) for name in old.keys() | new.keys() if old.get(name) != new.get(name)}


class Comparer:
    """Compares the readings of one watcher. It remembers the parts that change while nothing is called."""

    def __init__(self, source: WatcherKind, name: str) -> None:
        self._source, self._name = source, name
        self._noise = set[tuple[str, str]]()

    def learn(self, before: Json, after: Json) -> None:
        """Takes what differs between two readings as noise. Nothing may have been called between them."""
        self.learn_from(differences(before, after))

    def learn_from(self, found: Iterable[Difference]) -> None:
        for difference in found:
            self._noise |= difference.places()

    def changes(self, before: Json, after: Json) -> list[DataChange]:
        return self.changes_in(differences(before, after))

    def changes_in(self, found: Iterable[Difference]) -> list[DataChange]:
        """Returns the differences as changes, without those that are only noise."""
        changes = []
        for difference in found:
            if places := difference.places() - self._noise:
                target = f"{self._name} {difference.path}".strip()
                summary = _summary(difference, {name for _, name in places})
                before, after = (
                    self._digest(difference.path, side) for side in (difference.before, difference.after)
                )
                changes.append(
                    DataChange(self._source, target, summary, difference.kind, None, before, after)
                )
                if len(changes) == MOST_CHANGES:
                    break
        return changes

    def _digest(self, path: str, value: Json) -> str:
        """Returns a digest of a value without its noise, by which two changes can be compared."""
        if value is ABSENT:
            return ""
        steady = sorted(part for part in _parts(value).items() if (path, part[0]) not in self._noise)
        return blake2s(ascii(steady).encode(), digest_size=6).hexdigest()


def differences(before: Json, after: Json, path: str = "") -> Iterator[Difference]:
    """Finds the rows, lines and values that differ between two readings."""
    if before is after or before == after:
        return
    if isinstance(before, dict) and isinstance(after, dict):
        for name in dict.fromkeys((*before, *after)):
            old, new = before.get(name, ABSENT), after.get(name, ABSENT)
            if old == new:
                continue
            is_row = all(isinstance(side, dict) or side is ABSENT for side in (old, new))
            if may_vary(name) or ABSENT in (old, new) or (is_row and _holds_rows(after)):
                # The name is that of a row, so it belongs in the summary and not in the target.
                yield Difference(path, _named(name, old), _named(name, new))
            else:
                yield from differences(old, new, f"{path}/{name}")
    elif isinstance(before, list) and isinstance(after, list):
        yield from _of_rows(before, after, path)
    elif isinstance(before, str) and isinstance(after, str) and (not path or "\n" in before + after):
        old_lines, new_lines = (
            [line for line in text.splitlines() if line.strip()] for text in (before, after)
        )
        yield from _of_rows(old_lines, new_lines, path)
    else:
        yield Difference(path, before, after)


def _holds_rows(members: JsonObject) -> bool:
    """Says whether an object is a table, which is so if it has several members, all of one shape."""
    shapes = {tuple(value) if isinstance(value, dict) else None for value in members.values()}
    return len(members) > 1 and len(shapes) == 1


def _named(name: str, value: Json) -> Json:
    """Returns an object's member as a row, with the member's name under the empty key."""
    if value is ABSENT:
        return ABSENT
    return {"": name} | (value if isinstance(value, dict) else {name: value})


def _of_rows(before: list[Json], after: list[Json], path: str) -> Iterator[Difference]:
    """Yields the differences between two lists of rows, whatever their order.

    A row that went and a similar one that came are taken as one row that changed.
    """
    before, after = _without_equal_rows(before, after)
    old_texts, new_texts = list(map(dump, before)), list(map(dump, after))
    rows = dict(zip((*old_texts, *new_texts), (*before, *after), strict=True))
    old, new = Counter(old_texts), Counter(new_texts)
    gone, came = ([rows[text] for text in counts.elements()] for counts in (old - new, new - old))
    for row in came:
        twin = max(gone, key=lambda other: _likeness(other, row)) if 0 < len(gone) <= _MOST_PAIRED else ABSENT
        if twin is not ABSENT and _likeness(twin, row):
            gone.remove(twin)
            yield Difference(path, twin, row)
        else:
            yield Difference(path, ABSENT, row)
    yield from (Difference(path, row, ABSENT) for row in gone)


def _without_equal_rows(before: list[Json], after: list[Json]) -> tuple[list[Json], list[Json]]:
    """Leaves out the rows that are equal and at the same place, counted from the start or from the end."""
    for _ in range(2):
        differs = list(map(ne, before, after))
        before, after = ([*compress(rows, differs), *rows[len(differs) :]][::-1] for rows in (before, after))
    return before, after


def _likeness(one: Json, other: Json) -> int:
    """Counts what two rows share. It is 0 unless they may be one row at two times."""
    if isinstance(one, dict) and isinstance(other, dict):
        shared = [name for name in one if same(one[name], other.get(name, ABSENT))]
        has_same_key = shared[:1] == list(one)[:1]
        return len(shared) + has_same_key if has_same_key or len(shared) * 2 > len(one) else 0
    if not (isinstance(one, str) and isinstance(other, str)):
        return 0
    ours, theirs = words_of(one), words_of(other)
    count = sum(word == their_word for word, their_word in zip_longest(ours, theirs))
    return count if count * 2 >= max(len(ours), len(theirs)) else 0


def _parts(value: Json) -> dict[str, tuple[str, ...]]:
    """Splits a row into its members, or a line into its words, each under a name that is stable across
    readings.
    """
    if isinstance(value, dict):
        return {name: words_of(dump(member)) for name, member in value.items()}
    if isinstance(value, str):
        outline = _outline(value)
        return {f"{outline} {at}": (word,) for at, word in enumerate(words_of(value))}
    return {"": words_of(dump(value))}


def _outline(line: str) -> str:
    """Returns a line with `#` for each word that may vary, such as an id."""
    return " ".join("#" if may_vary(word) else word for word in words_of(line))


def _summary(difference: Difference, changed: set[str]) -> str:
    """Puts a difference into words, with its secrets hidden. `changed` names the members to mention."""
    # All that lies below a secret's name is secret too.
    name = next(filter(looks_secret, difference.path.split("/")), "")
    before, after = (_without_secrets(side, name) for side in (difference.before, difference.after))
    if difference.kind != "changed":
        return f"{difference.kind} {_shown(after if before is ABSENT else before, 300)}"
    if not (isinstance(before, dict) and isinstance(after, dict)):
        return f"{_shown(before, 120)} → {_shown(after, 120)}"
    members = [
        f"{member} {_shown(before.get(member), 80)} → {_shown(after.get(member), 80)}"
        for member in dict.fromkeys((*before, *after))
        if member in changed
    ]
    key = next((_shown(value, 60) for member, value in after.items() if member not in changed), "")
    return clip(", ".join(members) + (f" in {key}" if key else ""), 400)


def _shown(value: Json, length: int) -> str:
    if isinstance(value, dict) and "" in value:
        rest = {name: member for name, member in value.items() if name}
        return clip_json(rest if value[""] in rest else {value[""]: rest}, length)
    return f"“{clip(value, length)}”" if isinstance(value, str) else clip_json(value, length)


def _without_secrets(value: Json, name: str) -> Json:
    """Hides what looks secret before it is stored, as the user never sent it and may not know it is there."""
    if value is ABSENT:
        return ABSENT
    if looks_secret(name):
        return mark(name)
    if isinstance(value, str):
        return without_named(value)
    if isinstance(value, dict):
        # A member that was added under a secret's name has that name under "".
        own, entry = as_text(value.get("")), secret_entry(value)
        names = {key: own if key and looks_secret(own) else key for key in value}
        # In a row of settings, the key is no secret, and the value is.
        roles = {"key": "", "value": entry} if entry else {}
        names |= {key: roles[key.lower()] for key in value if key.lower() in roles}
        return {key: _without_secrets(item, names[key]) for key, item in value.items()}
    return [_without_secrets(item, name) for item in value] if isinstance(value, list) else value
