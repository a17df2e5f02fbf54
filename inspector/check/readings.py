"""What differs between two readings of a server's data, apart from what changes by itself."""

import re
from collections import Counter, defaultdict
from dataclasses import dataclass

from inspector.protocol.diff import Change, changes, covers, pointer_to
from inspector.protocol.summary import clip, clip_json
from inspector.protocol.wire.jsontext import ABSENT, Json
from inspector.secrets.judging import looks_secret
from inspector.secrets.marks import mark
from inspector.secrets.names import without_named

_NUMBERED = re.compile(r"\b(?=[\w.-]{0,64}\d)\w[\w.-]*")
# A clock may tick too slowly to show while the probe is at rest.
_TIME = re.compile(r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d[\d:.+Z-]*|\b\d\d:\d\d(:[\d.]+)?\b")
_SHOWN = 3


@dataclass(frozen=True)
class Difference:
    """One thing that changed in the data."""

    # The same for the like change to another row.
    place: str
    text: str


def described(differences: list[Difference]) -> str:
    more = f"; and {len(differences) - _SHOWN:,} more" if differences[_SHOWN:] else ""
    return "; ".join(each.text for each in differences[:_SHOWN]) + more


class Noise:
    """Learns what changes while nothing is called, and leaves it out of comparisons."""

    def __init__(self) -> None:
        self._pointers = set[str]()
        # By the wording of a line of text: which of its numbers change.
        self._numbers = defaultdict[str, set[int]](set)
        # The wordings of lines that come and go.
        self._passing = set[str]()

    def learn(self, before: Json, after: Json) -> None:
        for change in changes(before, after, open_text=True):
            if _is_text(change):
                self._learn_lines(change.before, change.after)
            elif ABSENT in (change.before, change.after) and change.path[1:]:
                self._pointers.add(pointer_to(change.path[:-1]))
            else:
                self._pointers.add(change.pointer)

    def between(self, before: Json, after: Json) -> list[Difference]:
        found = []
        for change in changes(before, after, open_text=True):
            if any(covers(pointer, change.pointer) for pointer in self._pointers):
                continue
            if _is_text(change):
                found += self._of_lines(change.before, change.after)
            elif not _only_time(change):
                found.append(_of_value(change))
        return found

    def _learn_lines(self, before: str, after: str) -> None:
        old, new = _by_wording(before), _by_wording(after)
        for wording in old.keys() | new.keys():
            if len(old[wording]) != len(new[wording]):
                self._passing.add(wording)
            for ours, theirs in zip(old[wording], new[wording], strict=False):
                pairs = enumerate(zip(ours, theirs, strict=False))
                self._numbers[wording] |= {at for at, (one, other) in pairs if one != other}

    def _of_lines(self, before: str, after: str) -> list[Difference]:
        old, new = self._steady_lines(before), self._steady_lines(after)
        gone = {_wording(line): line for line in old - new}
        found = [
            Difference(
                _wording(line),
                f"{_quoted(was, 80)} → {_quoted(line, 80)}" if was else f"added {_quoted(line, 120)}",
            )
            for line in new - old
            for was in [gone.pop(_wording(line), "")]
        ]
        return found + [Difference(place, f"removed {_quoted(line, 120)}") for place, line in gone.items()]

    def _steady_lines(self, text: str) -> Counter[str]:
        return Counter(self._steady(line) for line in _lines(text) if _wording(line) not in self._passing)

    def _steady(self, line: str) -> str:
        noisy, places = self._numbers.get(_wording(line), set()), iter(range(len(line)))
        return _NUMBERED.sub(lambda found: "…" if next(places) in noisy else found[0], line)


def _is_text(change: Change) -> bool:
    """Prose or a table, in which one part may change by itself and another not."""
    if not (isinstance(change.before, str) and isinstance(change.after, str)):
        return False
    return not change.path or any(len(each.split(None, 1)) > 1 for each in (change.before, change.after))


def _only_time(change: Change) -> bool:
    return all(isinstance(each, str) and _TIME.fullmatch(each) for each in (change.before, change.after))


def _without_secrets(value: Json, name: str) -> Json:
    """A reading is in no round, so an export's redaction would not know these."""
    if looks_secret(name):
        return mark(name)
    if isinstance(value, str):
        return without_named(value)
    if isinstance(value, dict):
        return {key: _without_secrets(item, key) for key, item in value.items()}
    return [_without_secrets(item, name) for item in value] if isinstance(value, list) else value


def _quoted(line: str, length: int) -> str:
    return f"“{clip(without_named(line), length)}”"


def _of_value(change: Change) -> Difference:
    name = next((step for step in reversed(change.path) if isinstance(step, str)), "")
    before, after = (
        each is not ABSENT and clip_json(_without_secrets(each, name), 100)
        for each in (change.before, change.after)
    )
    what = f"{before} → {after}" if before and after else f"added {after}" if after else f"removed {before}"
    return Difference(
        _wording(change.pointer), f"{clip(change.pointer, 80)}: {what}" if change.path else what
    )


def _lines(text: str) -> list[str]:
    return [_TIME.sub("…", line) for line in text.splitlines() if line.strip()]


def _wording(line: str) -> str:
    return " ".join(_NUMBERED.sub("#", line).split())


def _by_wording(text: str) -> defaultdict[str, list[list[str]]]:
    found = defaultdict[str, list[list[str]]](list)
    for line in _lines(text):
        found[_wording(line)].append(_NUMBERED.findall(line))
    return found
