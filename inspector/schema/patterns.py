"""Text that a regular expression is likely to match. The caller checks that it does."""

import re
import string
from dataclasses import dataclass

_LONGEST_PATTERN = 1_000
_LONGEST_TEXT = 10_000
_DEPTH = 20
_TOKEN = re.compile(
    r"(\((?:\?(?:<?[=!]|:|P?<\w+>))?|\[(?:\\.|[^\]\\])+\]|\\[pP]\{[^}]*\}|\\u\w{4}|\\x\w\w|\\.|.)"
    r"(?:([*+?])|\{(\d{1,4})(,\d{0,4})?\})?\??",
    re.DOTALL,
)
_CHARACTERS = (string.ascii_lowercase, string.ascii_uppercase, "1234567890", string.punctuation + " ")
_ANCHORS = ("^", "$", r"\b", r"\B", r"\A", r"\Z", r"\z")


def text_for(pattern: str, least: int = 0, variant: int = 0) -> str:
    """Repeats stretch it to `least` characters. Later variants take other alternatives and characters."""
    tokens = [token.groups("") for token in _TOKEN.finditer(pattern[:_LONGEST_PATTERN])][::-1]
    shortest = _Writer(tokens.copy(), variant).alternative(0)
    return (
        _Writer(tokens, variant, least - len(shortest)).alternative(0) if len(shortest) < least else shortest
    )


@dataclass
class _Writer:
    # Each is an atom and the three parts of its repeat. The next is the last.
    tokens: list[tuple[str, ...]]
    variant: int
    missing: int = 0
    written: int = 0

    def alternative(self, depth: int) -> str:
        """Reads up to the bracket that closes this group."""
        options = [""]
        while self.tokens and depth < _DEPTH and not (depth and self.tokens[-1][0] == ")"):
            atom, *repeat = self.tokens.pop()
            if atom == "|":
                options.append("")
            elif atom.startswith("("):
                inside = self.alternative(depth + 1)
                _, *repeat = self.tokens.pop() if self.tokens else ("", "", "", "")
                if not atom.endswith(("=", "!")):
                    options[-1] += inside * self._times(len(inside), *repeat)
            elif atom not in _ANCHORS:
                options[-1] += self._characters(atom, self._times(1, *repeat))
            options[-1] = options[-1][:_LONGEST_TEXT]
        return options[self.variant % len(options)]

    def _times(self, size: int, sign: str, count: str, upper: str) -> int:
        times = int(count) if count else int(sign != "?")
        most = (
            int(upper[1:]) if upper[1:] else _LONGEST_TEXT if upper or sign in ("*", "+") else max(times, 1)
        )
        more = max(min(-(-self.missing // size), most - times), 0) if size else 0
        self.missing -= more * size
        return min(times + more, _LONGEST_TEXT // max(size, 1))

    def _characters(self, atom: str, count: int) -> str:
        """Variants mix the kinds of character, as a password's lookaheads demand."""
        import regex

        try:
            wanted = regex.compile(atom)
        except regex.error:
            return atom[-1] * count
        own = re.sub(r"\\u([0-9a-fA-F]{4})", lambda code: chr(int(code[1], 16)), atom)
        kinds = [found[0] for each in _CHARACTERS if (found := wanted.search(each))] or wanted.findall(own)[
            :1
        ]
        if not (self.variant and kinds):
            return "".join(kinds[:1]) * count
        start, self.written = self.written + self.variant, self.written + count
        return "".join(kinds[(start + at) % len(kinds)] for at in range(count))
