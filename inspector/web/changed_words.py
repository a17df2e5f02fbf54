"""Two values as text, with the words that differ marked."""

import re
from difflib import SequenceMatcher
from os.path import commonprefix
from typing import NamedTuple, TypeAlias

from inspector.protocol.wire.jsontext import ABSENT, Json, dump

# Pieces of text, each with whether it changed. Empty for a value that is not there.
Marked: TypeAlias = list[tuple[str, bool]]

_SHOWN_CHARACTERS = 500
_LEAD = 60
_WORD = re.compile(r"\w+|\s+|.", re.DOTALL)


class ChangeView(NamedTuple):
    """One difference between two JSON values, ready to show."""

    pointer: str
    before: Marked
    after: Marked

    @property
    def field(self) -> str:
        """The pointer in a form that a browser posts unchanged."""
        return dump(self.pointer)


def change_view(pointer: str, before: Json, after: Json) -> ChangeView:
    """Long values are clipped around their first difference."""
    texts = ["" if value is ABSENT else dump(value) for value in (before, after)]
    shared = len(commonprefix(texts))  # noqa: RUF071 - characters are meant
    start = max(0, shared - _LEAD) if max(map(len, texts)) > _SHOWN_CHARACTERS else 0
    end = start + _SHOWN_CHARACTERS
    old, new = (_WORD.findall(text[start:end]) for text in texts)
    sides: tuple[Marked, Marked] = ([], [])
    for tag, old_start, old_end, new_start, new_end in SequenceMatcher(None, old, new, False).get_opcodes():
        for side, words in zip(sides, (old[old_start:old_end], new[new_start:new_end]), strict=True):
            side.extend([("".join(words), tag != "equal")] if words else [])
    for side, text in zip(sides, texts, strict=True):
        side[:0] = [("…", False)] if start else []
        side.extend([("…", False)] if len(text) > end else [])
    return ChangeView(pointer, *sides)
