"""Compares texts by their words and their amounts, with no knowledge of their language."""

import html
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from decimal import Decimal
from difflib import SequenceMatcher
from typing import NamedTuple

from inspector.answers.varying.shapes import fits, is_time, may_vary, tokens
from inspector.protocol.wire.jsontext import Json, dump, texts_in

# Whether two texts say the same, apart from what varies between runs.

_MOST_WORDS = 1500
_TIME = "<time>"
# How programs print a value that is no text. A reply that echoes an answer may hold any of them.
_LITERALS = frozenset(("true", "false", "null", "none"))


class Wording(NamedTuple):
    """The words of a reply or a change, and the words of its run that it may merely echo."""

    words: tuple[str, ...]
    # The words of the run's arguments and of the server's questions.
    given: frozenset[str] = frozenset()
    # The words of the run's answers.
    answered: frozenset[str] = frozenset()

    @classmethod
    def of(cls, text: str, given: Json = None, answered: Json = None) -> "Wording":
        return cls(words_of(text), _echoes(given), _echoes(answered))


def words_of(text: str) -> tuple[str, ...]:
    """Splits a text into its words. All times are one word, as a clock may move at any moment."""
    words = [""]
    for token in tokens(html.unescape(text[: _MOST_WORDS * 20])):
        # A token ends at a letter that is not ASCII, and a word such as “Inès” does not.
        if _is_cased(words[-1][-1:]) and _is_cased(token[0]) and words[-1][0] != "\\":
            words[-1] += token
        else:
            words.append(token)
    return tuple(_TIME if _is_clock(word) else word for word in words if word.strip())[:_MOST_WORDS]


def _is_cased(character: str) -> bool:
    """Says whether a character is a letter of a script with capitals, which has spaces between words."""
    return character.islower() or character.isupper()


def overlap(one: str, other: str) -> float:
    """Returns the share of the shorter text's words that the other has too. Numbers and ids do not count."""
    ours, theirs = (
        {word.casefold() for word in words_of(text) if _is_word(word) and not may_vary(word)}
        for text in (one, other)
    )
    return len(ours & theirs) / min(len(ours), len(theirs)) if ours and theirs else 1


def without_varying(name: str) -> str:
    """Returns a key or a field's name without its ids and counters: `item_2` and `item_3` become `item_#`."""
    masked = re.sub(r"[^\W_]+", lambda part: _without_number(part[0]), name[:200])
    # The parts of a UUID are one id.
    return re.sub(r"#(?:-(?:#|[a-f]{4}))+", "#", masked)


class Pattern:
    """What the texts from several runs of one case have in common. Where they differ, a text may vary."""

    def __init__(self, samples: Sequence[Wording]) -> None:
        self.samples = list(samples)
        self._first = samples[0]
        # The positions in the first sample that vary. A word that is only added counts at the next position.
        self._slots = {
            position
            for other in samples[1:]
            for start, end, _ in _differences(self._first.words, other.words)
            for position in range(start, max(end, start + 1))
        }

    @property
    def is_telling(self) -> bool:
        """Whether enough stays the same to recognise the text by. Numbers and ids do not count."""
        words = [
            position in self._slots
            for position, word in enumerate(self._first.words)
            if _is_word(word) and not may_vary(word) and word.casefold() not in self._first.given
        ]
        return sum(words) * 2 <= len(words)

    def matches(self, other: Wording, echoing: bool = False) -> bool:
        """Says whether a text differs only where the samples do, or in what each run echoes of its call.

        With `echoing`, it may also echo other answers.
        """
        ours, theirs = (
            text.given | text.answered if echoing else text.given for text in (self._first, other)
        )
        return self._differs_only_in(other, ours - theirs, theirs - ours, any_number=False)

    def resembles(self, other: Wording) -> bool:
        """Says whether a text matches, if any number, id or echoed value may stand for another."""
        echoes = self._first.given | self._first.answered | other.given | other.answered | _LITERALS
        return self._differs_only_in(other, echoes, echoes, any_number=True)

    def own_values(self, other: Wording) -> set[str]:
        """Returns the words that a matching text has where the samples vary, unless it merely echoes them."""
        steady = {word for position, word in enumerate(self._first.words) if position not in self._slots}
        return {
            word
            for word in other.words
            if _is_word(word) and word not in steady and word != _TIME and word.casefold() not in other.given
        }

    def _differs_only_in(
        self, other: Wording, our_echoes: frozenset[str], their_echoes: frozenset[str], any_number: bool
    ) -> bool:
        for start, end, theirs in _differences(self._first.words, other.words):
            ours = self._first.words[start:end]
            in_slots = [self._first.words[at] for at in range(start, end) if at in self._slots]
            steady = [self._first.words[at] for at in range(start, end) if at not in self._slots]
            if not all(_is_free(word, our_echoes, any_number) for word in steady):
                return False
            left = [word for word in theirs if not _is_free(word, their_echoes, any_number)]
            if not (in_slots or (not ours and start in self._slots)):
                if left:
                    return False
            # An id does not stand for a word, such as “none”, but hex may lack a digit by chance.
            elif in_slots and all(map(may_vary, in_slots)) and not all(map(_could_be_id, left)):
                return False
        return True


def _differences(ours: Sequence[str], theirs: Sequence[str]) -> Iterator[tuple[int, int, Sequence[str]]]:
    """Yields each stretch of the first text's words that differs, with the other's words for it."""
    if ours == theirs:
        return
    matcher = SequenceMatcher(None, ours, theirs, autojunk=len(theirs) > _MOST_WORDS // 5)
    for kind, start, end, their_start, their_end in matcher.get_opcodes():
        if kind == "replace" and end - start == their_end - their_start:
            yield from ((start + n, start + n + 1, [theirs[their_start + n]]) for n in range(end - start))
        elif kind != "equal":
            yield start, end, theirs[their_start:their_end]


def _is_free(word: str, echoes: frozenset[str], any_number: bool) -> bool:
    """Says whether a word may differ between two matching texts, as punctuation and echoes may."""
    return not _is_word(word) or word.casefold() in echoes or (any_number and may_vary(word))


def _is_word(token: str) -> bool:
    return token[0] != "\\" and any(character.isalnum() for character in token)


def _could_be_id(word: str) -> bool:
    return may_vary(word) or (len(word) >= 6 and fits(f"hex {len(word)}", word))


def _is_clock(word: str) -> bool:
    return (len(word) > 3 and is_time(word)) or (word[:1] in "12" and fits("unix time", word))


def _without_number(part: str) -> str:
    if not any(character.isdigit() for character in part):
        return "#" if len(part) >= 8 and _could_be_id(part.lower()) and part.islower() else part
    stem = part.rstrip("0123456789")
    return f"{stem}#" if stem.isalpha() and not fits(f"hex {max(len(part), 4)}", part) else "#"


def _echoes(value: Json) -> frozenset[str]:
    """Returns the words that a server would print if it echoed this value."""
    # A server may print a value as JSON does, with escapes.
    texts = [spelling for text in texts_in(value) for spelling in (text, dump(text), ascii(text))]
    return frozenset(word.casefold() for text in dict.fromkeys(texts) for word in words_of(text))


# Amounts, however they are written.

# A number that is no part of a word, a time or an id. It may have groups of digits and a fraction.
_NUMBER = re.compile(r"(?<![\w/#])(?<!\w[-.,:])\d+(?:[.,'\u2019\u00a0\u202f]\d+)*(?![\w/]|[-.,:]\d|-\w)")
_MOST_DIGITS = 15
_UNIT_BEFORE = re.compile(r"([$€£¥₹₩₽₺]|\b[A-Z]{3})\s?$")
_UNIT_AFTER = re.compile(r"\s?([$€£¥₹₩₽₺%]|[^\W\d_]+)")


def amounts_in(text: str) -> list[frozenset[Decimal]]:
    """Returns each number in a text with all that it may mean, as “1.250” is 1250 in German."""
    return [_readings(found) for found in _NUMBER.findall(text) if len(found) <= _MOST_DIGITS]


def with_cents(readings: frozenset[Decimal]) -> frozenset[Decimal]:
    """Adds what an amount is in cents, and what it is if it was given in cents."""
    return frozenset(value * factor for value in readings for factor in (1, 100, Decimal("0.01")))


def _readings(number: str) -> frozenset[Decimal]:
    """Returns what a written number may mean, as its last separator may group digits or be the point."""
    *groups, last = re.split(r"\D", number)
    whole = {Decimal("".join((*groups, last)))} if not groups or len(last) == 3 else set()
    return frozenset(whole | ({Decimal(f"{''.join(groups)}.{last}")} if groups else set()))


def amounts_by_unit(text: str) -> dict[str, set[Decimal]]:
    """Groups the numbers of a text by the sign or code before them, or the word after them."""
    found = defaultdict[str, set[Decimal]](set)
    for number in (number for number in _NUMBER.finditer(text) if len(number[0]) <= _MOST_DIGITS):
        before = _UNIT_BEFORE.search(text, max(number.start() - 5, 0), number.start())
        if unit := before or _UNIT_AFTER.match(text, number.end()):
            found[unit[1].casefold()] |= _readings(number[0])
    return dict(found)
