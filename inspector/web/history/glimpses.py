"""What tells the rows of History apart: arguments, answers, and where the searched words are."""

import re
from typing import NamedTuple

from inspector.protocol.summary import clip
from inspector.protocol.wire.jsontext import Json, as_object, as_text, dump, parse
from inspector.secrets.judging import names_a_secret
from inspector.secrets.marks import mark
from inspector.store.history import Glimpse

_LONGEST = 120
_AROUND_MATCH = 40
_MOST_MATCHES = 3


class Match(NamedTuple):
    """A searched word, with the text around it."""

    before: str
    word: str
    after: str


class GlimpseView(NamedTuple):
    """The lines under a conversation's name."""

    arguments: str
    answers: str
    matches: list[Match]


def glimpse_view(glimpse: Glimpse, name: str) -> GlimpseView:
    arguments = glimpse.rounds[0].arguments if glimpse.rounds else ""
    answers = dict.fromkeys(_answers(each.answers) for each in glimpse.rounds if each.answers)
    elsewhere = (each for each in glimpse.found_in.items() if each[0].lower() not in name.lower())
    return GlimpseView(
        clip(_members(value) if isinstance(value := parse(arguments), dict) else arguments, _LONGEST),
        clip(" · ".join(filter(None, answers)), _LONGEST),
        [match for word, parts in elsewhere if (match := _match(word, parts))][:_MOST_MATCHES],
    )


def _answers(text: str) -> str:
    """A long text was cut when it was indexed, and is shown as it is."""
    responses = parse(text)
    return ", ".join(map(_answer, responses.values())) if isinstance(responses, dict) else text


def _answer(response: Json) -> str:
    content, action = as_object(response).get("content"), as_text(as_object(response).get("action"))
    return _members(content) or action or dump(response)


def _members(value: Json) -> str:
    """A list is seen over a shoulder more often than a conversation is."""
    members = as_object(value).items()
    return ", ".join(f"{key}: {mark(key) if names_a_secret(key) else dump(item)}" for key, item in members)


def _match(word: str, parts: list[str]) -> Match | None:
    for part in parts:
        if found := re.search(re.escape(word), part, re.IGNORECASE):
            before, after = part[: found.start()], part[found.end() :]
            cut = "…" if len(before) > _AROUND_MATCH else ""
            return Match(
                cut + before[-_AROUND_MATCH:],
                found[0],
                after[:_AROUND_MATCH] + ("…" if after[_AROUND_MATCH:] else ""),
            )
    return None
