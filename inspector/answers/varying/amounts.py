"""Reads the amounts in a text, however they are written."""

import re
from collections import defaultdict
from decimal import Decimal

# A number that is no part of a word, a time or an id. It may have groups of digits and a fraction.
_NUMBER = re.compile(r"(?<![\w/#])(?<!\w[-.,:])\d+(?:[.,'\u2019\u00a0\u202f]\d+)*(?![\w/]|[-.,:]\d|-\w)")
_MOST_DIGITS = 15
_UNIT_BEFORE = re.compile(r"([$€£¥₹₩₽₺]|\b[A-Z]{3})\s?$")
_UNIT_AFTER = re.compile(r"\s?([$€£¥₹₩₽₺%]|[^\W\d_]+)")


def amounts_in(text: str) -> list[frozenset[Decimal]]:
    """Gives each number in a text with all that it may mean, as “1.250” is 1250 in German."""
    return [_readings(found) for found in _NUMBER.findall(text) if len(found) <= _MOST_DIGITS]


def with_cents(readings: frozenset[Decimal]) -> frozenset[Decimal]:
    """Adds what an amount is in cents, and what it is if it was given in cents."""
    return frozenset(value * factor for value in readings for factor in (1, 100, Decimal("0.01")))


def _readings(number: str) -> frozenset[Decimal]:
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
