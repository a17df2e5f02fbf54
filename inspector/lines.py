"""Lines of text with tones, which a terminal colours and a file or an exception does not."""

import re
from collections.abc import Iterable
from typing import TypeAlias

# Text, alone or with the name of a tone: ok, ask, bad, faint or strong.
Part: TypeAlias = str | tuple[str, str]
Line: TypeAlias = tuple[Part, ...]

SEVERITY_TONES = {"error": "bad", "warning": "ask", "info": "faint"}

# Controls but for tab and newline, the marks that reorder text, and lone surrogates.
_ACTIVE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def inert(text: str) -> str:
    """Escapes the characters that could act on a terminal. JSON text keeps its value."""
    return _ACTIVE.sub(lambda found: f"\\u{ord(found[0]):04x}", text)


def plain(lines: Iterable[Line]) -> str:
    """Returns the lines as one text, without tones and safe to print."""
    texts = ("".join(part if isinstance(part, str) else part[0] for part in line) for line in lines)
    return inert("\n".join(texts))


def counted(count: int, noun: str) -> str:
    """Returns a number with its noun, such as “1 round” or “2 branches”."""
    plural = noun + ("es" if noun.endswith("ch") else "s")
    return f"{count:,} {noun if count == 1 else plural}"
