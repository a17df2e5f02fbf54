"""Text that matches a plain regular expression: literals, classes and repeats, but no groups."""

import re
import string

_PIECE = re.compile(r"(\[(?:\\.|[^\]\\])+\]|\\.|[^\\\[(){}|*+?])(?:([*+?])|\{(\d{1,3})(,\d*)?\})?")
_CANDIDATES = string.ascii_letters + "1234567890" + string.punctuation + " "


def matching_text(pattern: str, least: int) -> str:
    """Open-ended repeats stretch it to `least` characters. Empty when the pattern is beyond this."""
    import regex

    body = pattern.removeprefix("^").removesuffix("$")
    pieces = list(_PIECE.finditer(body[:200]))
    if "".join(piece[0] for piece in pieces) != body:
        return ""
    missing = least - sum(int(piece[3] or 1) for piece in pieces)
    text = ""
    for atom, sign, count, upper in (piece.groups("") for piece in pieces):
        try:
            found = regex.search(atom, _CANDIDATES + atom)
        except regex.error:
            return ""
        repeats = int(count or 1)
        if missing > 0 and (sign in ("*", "+") or upper):
            repeats, missing = repeats + missing, 0
        text += found[0] * repeats if found else ""
    return text
