"""What happens to a file's text when it passes through a chat, a web page or a word processor."""

import re
import unicodedata

_FENCE = re.compile(r"\s*+(`{3,}+|~{3,}+)[\w+-]*+(.*)\1\s*+", re.DOTALL)
_ODD = "\u00a0\u2000-\u200d\u2018\u2019\u201c\u201d\u202f\u2060\u3000\ufeff"
# Strings and comments come first, as any character is in order there.
_ODD_OUTSIDE_STRINGS = re.compile(rf""""(?:[^"\\\n]|\\.)*+"?|'[^'\n]*+'?|(?:#|//)[^\n]*+|([{_ODD}])""")


def unfenced(text: str) -> str:
    """Removes a Markdown code fence around the text, and keeps the line numbers of what is inside."""
    fenced = _FENCE.fullmatch(text)
    return "\n" * text.count("\n", 0, fenced.start(2)) + fenced[2] if fenced else text


def odd_character(text: str) -> str:
    """Says where text that does not parse has a look-alike of a space or a quote; empty if it has none."""
    if not re.search(f"[{_ODD}]", text):
        return ""
    found = next((found for found in _ODD_OUTSIDE_STRINGS.finditer(text) if found[1]), None)
    if found is None:
        return ""
    line, column = text.count("\n", 0, found.start()) + 1, found.start() - text.rfind("\n", 0, found.start())
    character = f"{unicodedata.name(found[1]).lower()} (U+{ord(found[1]):04X})"
    return f"has the character {character} on line {line}, column {column}. Replace it with a plain one."
