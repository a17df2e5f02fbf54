"""Formats durations and times for the page, and marks the words in which two values differ."""

from collections.abc import Mapping
from datetime import datetime
from difflib import SequenceMatcher
from itertools import groupby
from typing import NamedTuple, TypeAlias

from inspector.answers.varying.shapes import tokens
from inspector.lines import counted
from inspector.protocol.model import now
from inspector.protocol.wire.jsontext import ABSENT, Json, dump
from inspector.strings import shared_length

# Numbers and times as people say them.


def duration(seconds: float) -> str:
    if seconds < 1:
        return f"{seconds * 1000:.{0 if seconds >= 0.00095 else 1}f} ms"
    return f"{seconds:.1f} s" if seconds < 120 else f"{seconds / 60:.0f} min"


def ago(moment: datetime) -> str:
    minutes = int((now() - moment).total_seconds() // 60)
    if minutes < 1:
        return "just now"
    if minutes < 60:
        return f"{minutes} min ago"
    if minutes < 24 * 60:
        return f"{minutes // 60} h ago"
    return (
        f"{counted(minutes // (24 * 60), 'day')} ago" if minutes < 7 * 24 * 60 else moment.date().isoformat()
    )


# Two values as text, with the words that differ marked.

# A value as pieces of text, each with whether it changed and what to post to let it vary. The list is empty
# for an absent value.
Marked: TypeAlias = list[tuple[str, bool, str]]

_SHOWN_CHARACTERS = 500
_LEAD = 60


class ChangeView(NamedTuple):
    """One difference between two JSON values, ready to show."""

    pointer: str
    before: Marked
    after: Marked

    @property
    def field(self) -> str:
        """Returns the pointer as JSON, which a browser posts back unchanged."""
        return dump(self.pointer)


def change_view(
    pointer: str, before: Json, after: Json, may_vary: Mapping[str, str] | None = None
) -> ChangeView:
    """Returns both values as text, with the differing words marked.

    Long values are clipped around their first difference. `may_vary` maps each word that the user may let
    vary to the value that its button posts.
    """
    texts = ["" if value is ABSENT else dump(value) for value in (before, after)]
    shared = shared_length(*texts)
    start = max(0, shared - _LEAD) if max(map(len, texts)) > _SHOWN_CHARACTERS else 0
    end = start + _SHOWN_CHARACTERS
    old, new = (tokens(text[start:end]) for text in texts)
    sides: tuple[Marked, Marked] = ([], [])
    for tag, old_start, old_end, new_start, new_end in SequenceMatcher(None, old, new, False).get_opcodes():
        for side, words in zip(sides, (old[old_start:old_end], new[new_start:new_end]), strict=True):
            offers = may_vary or {} if tag != "equal" else {}
            for offer, run in groupby(words, lambda word: offers.get(word, "")):  # noqa: B023 - used at once
                side.append(("".join(run), tag != "equal", offer))
    for side, text in zip(sides, texts, strict=True):
        side[:0] = [("…", False, "")] if start else []
        side.extend([("…", False, "")] if len(text) > end else [])
    return ChangeView(pointer, *sides)
