"""Notices when what the user gave is not doing what they meant."""

import re
from collections import Counter
from collections.abc import Iterable
from difflib import SequenceMatcher

from inspector.protocol.model import Ask
from inspector.protocol.state import decode
from inspector.protocol.wire.jsontext import ABSENT, Json, dump

# The same question, with nothing to show that the call has moved on.
MOST_REPEATS = 3
# The same form in other words or with other state. The SDKs' clients give up after this many rounds too.
MOST_IN_A_ROW = 10


def mistyped(wanted: str, given: Iterable[str]) -> str | None:
    """The given name that is `wanted` but for a slip of the finger. `step2` is no slip for `step1`."""
    for name in given:
        ours, theirs = (re.sub(r"[\W_]", "", each).lower() for each in (wanted, name))
        if name == wanted or (ours != theirs and re.sub(r"\d", "", ours) == re.sub(r"\d", "", theirs)):
            continue
        kept = sum(block.size for block in SequenceMatcher(None, ours, theirs).get_matching_blocks())
        slips = max(len(ours), len(theirs)) - kept
        if ours == theirs or (min(len(ours), len(theirs)) >= 3 and len(ours) >= 4 and slips <= 1):
            return name
    return None


class Repeats:
    """Counts how often in a row one answer has gone to one form."""

    def __init__(self) -> None:
        self._latest: dict[str, str] = {}
        self._times = Counter[tuple[str, str]]()

    def too_often(self, ask: Ask, response: Json, state: Json) -> int:
        """How often it has been sent, if once more would be in vain; else 0, and it counts as sent."""
        form = dump([ask.key if ask.keyed else "", ask.schema])
        if self._latest.get(form) != (answer := dump(response)):
            self._latest[form] = answer
            self._times = Counter({key: times for key, times in self._times.items() if key[0] != form})
        # Sealed state is new in every round, whether or not anything has changed.
        readable = state is not ABSENT and decode(state).readable
        exactly = form, dump([ask.message, state if readable else None])
        if self._times[exactly] >= MOST_REPEATS or self._times[form, ""] >= MOST_IN_A_ROW:
            return self._times[form, ""]
        self._times.update((exactly, (form, "")))
        return 0
