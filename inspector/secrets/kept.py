"""Stands marks in for a saved server's secrets, and puts the secrets back where the marks were left."""

import re
from itertools import count

from inspector.errors import InputError
from inspector.secrets.marks import PLAIN_MARK, mark


class KeptSecrets:
    def __init__(self) -> None:
        self._values: dict[str, str] = {}

    def hide(self, label: str, value: str) -> str:
        marks = (mark(label if number == 1 else f"{label}.{number}") for number in count(1))
        return value and next(each for each in marks if self._values.setdefault(each, value) == value)

    def hide_like(self, masked: str, text: str) -> str:
        """Hides the parts of `text` that are marks in `masked`, each under a mark of its own."""
        pieces = PLAIN_MARK.split(masked)
        plain, labels = pieces[::2], pieces[1::2]
        found = re.fullmatch("(.*?)".join(map(re.escape, plain)), text, re.DOTALL)
        if not found:
            return self.hide("value", text)
        marks = map(self.hide, labels, found.groups())
        return "".join(before + each for before, each in zip(plain, (*marks, ""), strict=True))

    def restore(self, text: str) -> str:
        def saved(found: re.Match[str]) -> str:
            if found[0] not in self._values:
                raise InputError(f"No value is saved for {found[0]}. Type the value in its place.")
            return self._values[found[0]]

        return PLAIN_MARK.sub(saved, text)
