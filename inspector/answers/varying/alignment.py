"""Aligns a recorded value with a live one, word by word."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from difflib import SequenceMatcher
from typing import NamedTuple, TypeAlias

from inspector.answers.varying.shapes import may_vary, tokens
from inspector.protocol.wire.jsontext import ABSENT, Json, as_list, as_object, dump, is_number, parse, spelled

Words: TypeAlias = tuple[str, ...]

_LEAD_WORDS = 6
_MOST_ALIGNED = 3000
_WORD = re.compile(r"\w")
_ENDS_A_CLAUSE = re.compile(r"[,;|\n]|\\n")


class AlignedWord(NamedTuple):
    """A word of a recorded value (`was`), paired with what stands in its place in the live one (`now`)."""

    # The member names and words that lead up to it.
    lead: Words
    was: str
    # None where nothing does.
    now: str | None = None
    # How many of the last words of `lead` are in its own clause, or its own member of JSON in a text.
    reach: int = _LEAD_WORDS

    def follows(self, words: str) -> bool:
        """Says whether these words come right before this one."""
        return f" {' '.join(self.lead)}".endswith(f" {words}")

    @property
    def is_error_code(self) -> bool:
        """Whether the word is a JSON-RPC error code, which must not be taken to vary."""
        return self.lead == ("error", "code") or re.fullmatch(r"-32[0-7]\d\d", self.was) is not None


def rewritten(recorded: Json, live: Json, swap: Callable[[AlignedWord], str], lead: Words = ()) -> Json:
    """Returns the recorded value, with each word of its texts, numbers and keys replaced by `swap`."""
    if isinstance(recorded, dict):
        theirs = as_object(live)
        gone = [key for key in recorded if key not in theirs]
        new = [key for key in theirs if key not in recorded]
        renamed: dict[str, str] = dict(zip(gone, new, strict=True)) if len(gone) == len(new) else {}
        return {
            _text(key, other if other in theirs else None, swap, lead): rewritten(
                item, theirs.get(other, ABSENT), swap, (*lead, *key.split())[-_LEAD_WORDS:]
            )
            for key, item in recorded.items()
            for other in [str(renamed.get(key, key))]
        }
    if isinstance(recorded, list):
        others = dict(enumerate(as_list(live)))
        return [rewritten(item, others.get(at, ABSENT), swap, lead) for at, item in enumerate(recorded)]
    beside = spelled(live) if isinstance(live, str) or is_number(live) else None
    if isinstance(recorded, str):
        return _text(recorded, beside, swap, lead)
    if is_number(recorded) and is_number(number := parse(swap(AlignedWord(lead, dump(recorded), beside)))):
        return number
    return recorded


def aligned_words(recorded: Json, live: Json = ABSENT, lead: Words = ()) -> list[AlignedWord]:
    """Returns each word of a recorded value, paired with what stands in its place in the live one."""
    found: list[AlignedWord] = []

    def note(word: AlignedWord) -> str:
        found.append(word)
        return word.was

    rewritten(recorded, live, note, lead)
    return found


class WordAcrossRuns(NamedTuple):
    """A word of one run's value, with what each of the other runs has in its place."""

    word: AlignedWord
    # None for a run that has nothing there.
    others: tuple[str | None, ...]

    @property
    def varies(self) -> bool:
        """Whether some run has another word here."""
        return any(other not in (None, self.word.was) for other in self.others)


def words_across_runs(
    first: Json, others: Sequence[Json], lead: Words = (), reordered: Sequence[Json] = ()
) -> list[WordAcrossRuns]:
    """Lines up the values that several runs gave, and so tells which words of the first one vary.

    It goes by the values alone. Where a run has a list in another order, `reordered` holds the first value in
    the order of each other run.
    """
    lined_up: dict[tuple[AlignedWord, int], list[str | None]] = {}
    for run, (ours, theirs) in enumerate(zip(reordered or [first] * len(others), others, strict=True)):
        turns = Counter[AlignedWord]()
        for word in aligned_words(ours, theirs, lead):
            turns[place := word._replace(now=None)] += 1
            lined_up.setdefault((place, turns[place]), [None] * len(others))[run] = word.now
    return [WordAcrossRuns(place, tuple(found)) for (place, _), found in lined_up.items()]


def outline(text: str) -> Words:
    """Returns a text's tokens, with a stand-in for each id and number."""
    return tuple(map(_outlined, tokens(text)))


def _text(recorded: str, live: str | None, swap: Callable[[AlignedWord], str], lead: Words) -> str:
    words = tokens(recorded)
    beside = {} if live is None else _aligned(words, tokens(live))
    reach = _LEAD_WORDS
    for at, word in enumerate(words):
        if _ENDS_A_CLAUSE.search(word) and not _WORD.match(word):
            reach = 0
        elif _WORD.search(word) and word[0] != "\\":
            words[at] = swap(AlignedWord(lead, word, beside.get(at), reach))
            lead, reach = (*lead, word)[-_LEAD_WORDS:], min(reach + 1, _LEAD_WORDS)
    return "".join(words)


def _aligned(recorded: list[str], live: list[str]) -> dict[int, str]:
    """Returns the live token that stands in the place of each recorded one, by its position."""
    if len(recorded) == len(live) or max(len(recorded), len(live)) > _MOST_ALIGNED:
        return dict(enumerate(live))
    outlines = [list(map(_outlined, side)) for side in (recorded, live)]
    matcher = SequenceMatcher(None, outlines[0], outlines[1], autojunk=len(live) > _MOST_ALIGNED // 5)
    return {
        start + step: live[their_start + step]
        for _, start, end, their_start, their_end in matcher.get_opcodes()
        if end - start == their_end - their_start
        for step in range(end - start)
    }


def _outlined(token: str) -> str:
    """Replaces a number by `#` and an id by `id`, so `order ord_1 for 40` keeps both in their places."""
    return token if not may_vary(token) else "#" if token[0].isdigit() and len(token) < 8 else "id"
