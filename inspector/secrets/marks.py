"""The marks that stand for hidden values, such as `[secret:Authorization]`."""

import re

from inspector.protocol.wire.jsontext import Json, is_number, same, spelled

# Its group is the label.
PLAIN_MARK = re.compile(r"\[secret:([A-Za-z0-9_.-]+)\]")
# Also one that is padded, as marks inside base64 are.
ANY_MARK = re.compile(r"\[secret:[\w.-]*~* *\]")


def mark(label: str) -> str:
    return f"[secret:{re.sub(r'[^A-Za-z0-9_.-]', '_', label)}]"


def has_mark(text: str) -> bool:
    return PLAIN_MARK.search(text) is not None


def marks_in(text: str) -> tuple[str, ...]:
    """The labels."""
    return tuple(dict.fromkeys(PLAIN_MARK.findall(text)))


def could_be(left: Json, right: Json) -> bool:
    """Equality in which a mark stands for any text."""
    return same(left, right) or bool(behind_marks(left, right) or behind_marks(right, left))


def behind_marks(masked: Json, value: Json) -> list[str]:
    """The text that each mark stands for in the value; empty when the rest does not fit."""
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
