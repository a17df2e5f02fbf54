"""The marks that stand for hidden values, such as `[secret:Authorization]`."""

import re
from collections.abc import Collection, Iterator, Mapping
from itertools import count

from inspector.errors import InputError
from inspector.protocol.wire.jsontext import Json, as_text, is_number, same, spelled

# Its group is the label.
PLAIN_MARK = re.compile(r"\[secret:([A-Za-z0-9_.-]+)\]")
# This also matches a mark that is padded, as those inside base64 are.
ANY_MARK = re.compile(r"\[secret:[\w.-]*~* *\]")
# The label of a text that the user asked to hide, and that has no name.
NAMELESS = "hidden"


def mark(label: str) -> str:
    return f"[secret:{re.sub(r'[^A-Za-z0-9_.-]', '_', label)}]"


def has_mark(text: str) -> bool:
    return PLAIN_MARK.search(text) is not None


def marks_in(text: str) -> tuple[str, ...]:
    """Returns the labels of the marks in a text, each once."""
    return tuple(dict.fromkeys(PLAIN_MARK.findall(text)))


def could_be(left: Json, right: Json, known: Mapping[str, Collection[str]] | None = None) -> bool:
    """Says whether two values may be equal, if a mark stands for any text.

    A mark whose label is in `known` stands only for the texts listed there.
    """
    for masked, value in ((left, right), (right, left)):
        if texts := behind_marks(masked, value):
            behind = zip(PLAIN_MARK.findall(masked), texts, strict=True)
            if all(
                text in known[label] or has_mark(text) for label, text in behind if known and label in known
            ):
                return True
    return same(left, right)


def behind_marks(masked: Json, value: Json) -> list[str]:
    """Returns the text that each mark stands for in a value. Empty if the text around them differs."""
    if not (isinstance(masked, str) and has_mark(masked) and (isinstance(value, str) or is_number(value))):
        return []
    text = spelled(value)
    first, *middle, last = PLAIN_MARK.split(masked)[::2]
    if not (text.startswith(first) and text[len(first) :].endswith(last)):
        return []
    found, start, end = [], len(first), len(text) - len(last)
    for part in middle:
        if (at := text.find(part, start, end)) < 0:
            return []
        found.append(text[start:at])
        start = at + len(part)
    return [*found, text[start:end]]


def numbered_marks(label: str) -> Iterator[str]:
    """Yields the marks for the values that share a label: `[secret:pin]`, `[secret:pin.2]` and so on."""
    return (mark(label if number == 1 else f"{label}.{number}") for number in count(1))


def unnumbered(label: str) -> str:
    """Returns the label that several values share: `pin` for `pin.2`."""
    return re.sub(r"\.\d+$", "", label)


def name_to_give(field: str, recorded: Json) -> str:
    """Returns the name under which the user gives the value for a recorded field.

    That is the field's own name, unless the field holds a later value of its name, such as `[secret:pin.2]`.
    """
    found = PLAIN_MARK.fullmatch(as_text(recorded))
    return found[1] if found and unnumbered(found[1]) not in (found[1], NAMELESS) else field


class KeptSecrets:
    """Shows marks for a saved server's secrets in a form, and puts back those whose marks were left."""

    def __init__(self) -> None:
        self._values: dict[str, str] = {}

    def hide(self, label: str, value: str) -> str:
        """Returns the mark for a value, and remembers the value. An empty value stays empty."""
        marks = numbered_marks(label)
        return value and next(free for free in marks if self._values.setdefault(free, value) == value)

    def hide_like(self, masked: str, text: str) -> str:
        """Hides the parts of `text` that are marks in `masked`, each under a mark of its own."""
        pieces = PLAIN_MARK.split(masked)
        plain, labels = pieces[::2], pieces[1::2]
        found = re.fullmatch("(.*?)".join(map(re.escape, plain)), text, re.DOTALL)
        if not found:
            return self.hide("value", text)
        marks = map(self.hide, labels, found.groups())
        return "".join(before + hidden for before, hidden in zip(plain, (*marks, ""), strict=True))

    def restore(self, text: str) -> str:
        """Returns the text with the saved value for each mark. Raises InputError for an unknown mark."""

        def saved(found: re.Match[str]) -> str:
            if found[0] not in self._values:
                raise InputError(f"No value is saved for {found[0]}. Type the value in its place.")
            return self._values[found[0]]

        return PLAIN_MARK.sub(saved, text)
