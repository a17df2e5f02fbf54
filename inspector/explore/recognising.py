"""Knows a question, or an ending, when it comes again with other ids, counters and echoed answers."""

import re
from collections.abc import Container, Hashable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

from inspector.check.repeating import WORD
from inspector.check.tries import is_aside
from inspector.protocol.model import Ask, Round
from inspector.protocol.reading import outcome
from inspector.protocol.summary import clip
from inspector.protocol.wire.jsontext import ABSENT, Json, as_object, dump

_ID = re.compile(
    r"(?i)(?<![a-z0-9])(?:[0-9a-f]{8}(?:-[0-9a-f]{4,12}){4}|[0-9a-f]{8,}|(?=[a-f]*\d)[0-9a-f]+)\b"
)
_COUNTER = re.compile(r"\d+")
_CODE = re.compile(r"\d|^[a-f]{6,}$|[a-z][A-Z].*[a-z][A-Z]")
# What languages print for an answer, or for a part of one.
_PRINTED = frozenset(("true", "false", "none", "null", "amp", "lt", "gt", "quot", "apo"))
_LIMITING = ("enum", "oneOf", "anyOf", "items", "minimum", "maximum", "minLength", "maxLength")
_LONGEST_TEXT = 20_000
_MOST_WORDS = 60
_NUMBERED = "#"


def questions(round: Round) -> list[Ask]:
    return [ask for ask in outcome(round).asks if not is_aside(ask)]


class Steps:
    """Gives each question an identity, from its key and its form."""

    def __init__(self) -> None:
        self._after: dict[Hashable, tuple[str, str]] = {}
        # By form, where keys are made up anew in every run: the identity that it first had.
        self._keyless: dict[str, str] = {}

    def identity(self, asks: Sequence[Ask], way: Hashable = None) -> str:
        """`way` stands for all the answers that led here."""
        form = dump([[ask.kind, sorted(_fields(ask))] for ask in asks])
        identity = dump([[_key(ask) for ask in asks], form])
        if way is not None:
            known_form, known = self._after.setdefault(way, (form, identity))
            if known_form == form and known != identity:
                self._keyless.setdefault(form, known)
        return self._keyless.get(form, identity)


def name_of(asks: Sequence[Ask]) -> str:
    names = (_key(ask).rpartition(":")[2] or ", ".join(ask.properties) or ask.kind for ask in asks)
    return clip(" + ".join(names), 60)


def offer_of(asks: Sequence[Ask]) -> str:
    """The choices and limits of a step, which may depend on earlier answers."""
    fields = (as_object(each) for ask in asks for each in ask.properties.values())
    limits = [[each.get(name) for name in _LIMITING] for each in fields]
    return _ID.sub(lambda found: found[0] if len(found[0]) < 6 else "#", dump(limits))


@dataclass(frozen=True)
class Wording:
    """The words of an ending, and those of the answers that it may echo."""

    words: tuple[str, ...]
    echoes: str

    @classmethod
    def of(cls, text: str, answers: Json) -> "Wording":
        echoes = " ".join(dict.fromkeys(word for each in _texts(answers) for word in _words(each)))
        return cls(tuple(_words(text))[:_MOST_WORDS], echoes)

    def matches(self, other: "Wording", leads: Container[str]) -> bool:
        """`leads` are the words after which a fresh code comes."""
        ours, theirs = self._own_words(other, leads), other._own_words(self, leads)
        cut = min(len(ours), len(theirs)) if _MOST_WORDS in (len(self.words), len(other.words)) else None
        return ours[:cut] == theirs[:cut]

    def leads_of_codes(self, again: "Wording") -> set[str]:
        """For the ending of a run with the same answers: the words after which the two have other codes."""
        if len(self.words) != len(again.words):
            return set()
        changed = (
            each
            for each in zip(("", *self.words), self.words, again.words, strict=False)
            if each[1] != each[2]
        )
        return {
            lead for lead, *codes in changed if min(len(each) for each in codes if each != _NUMBERED) >= 5
        }

    def likeness(self, other: "Wording") -> int:
        return len(set(self.words) & set(other.words))

    def _own_words(self, other: "Wording", leads: Container[str]) -> list[str]:
        steady = (
            word for lead, word in pairwise(("", *self.words)) if lead not in leads and word != _NUMBERED
        )
        return [word for word in steady if word not in self.echoes and word not in other.echoes]


def _key(ask: Ask) -> str:
    """The key of a server's own request is only its id."""
    return _uncounted(ask.key) if ask.request_id is ABSENT else ""


def _uncounted(name: str) -> str:
    return _COUNTER.sub("#", _ID.sub("#", name[:200]))


def _fields(ask: Ask) -> set[str]:
    return {f"{_uncounted(name)} {as_object(each).get('type')}" for name, each in ask.properties.items()}


def _words(text: str) -> Iterator[str]:
    tokens = (_NUMBERED if _CODE.search(each) else each for each in WORD.findall(text[:_LONGEST_TEXT]))
    return (word for each in tokens if (word := each.casefold().removesuffix("s")) not in _PRINTED)


def _texts(value: Json) -> Iterator[str]:
    if isinstance(value, dict):
        yield from (text for key, item in value.items() if key != "action" for text in _texts(item))
    elif isinstance(value, list):
        yield from (text for item in value for text in _texts(item))
    elif isinstance(value, str):
        yield value
