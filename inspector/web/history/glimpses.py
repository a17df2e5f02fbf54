"""What tells the rows of History apart: arguments, answers, and where the searched words are."""

import re
from collections.abc import Callable
from functools import lru_cache
from typing import NamedTuple

from inspector.app.history import row_hider
from inspector.protocol.summary import clip
from inspector.protocol.wire.jsontext import Json, as_object, as_text, dump, parse
from inspector.secrets.marks import PLAIN_MARK
from inspector.secrets.names import without_named
from inspector.store import Store
from inspector.store.history import Listed

_LONGEST = 120
_AROUND_MATCH = 40
_MOST_MATCHES = 3
# The search index keeps only the start of a long text, so one of this length may end inside a secret.
_PERHAPS_CUT = 900


class Match(NamedTuple):
    """A searched word, with the text around it."""

    before: str
    word: str
    after: str


class GlimpseView(NamedTuple):
    """The lines under a conversation's name, without the secrets that an export hides."""

    notes: str
    arguments: str
    answers: str
    matches: list[Match]


@lru_cache(200)
def glimpse_view(store: Store, listed: Listed, searched: str) -> GlimpseView:
    """It is remembered until the conversation changes, as finding the secrets means reading every round."""
    if not (hide := row_hider(store, listed)):
        return GlimpseView(without_named(listed.notes), "", "", [])
    glimpse = store.history.glimpse(listed.id, searched)
    arguments = _hidden(glimpse.rounds[0].arguments, hide) if glimpse.rounds else ""
    answers = dict.fromkeys(
        _answers(_hidden(round.answers, hide)) for round in glimpse.rounds if round.answers
    )
    matches = (
        _match(word, [_hidden(part, hide) for part in parts])
        for word, parts in glimpse.found_in.items()
        if word.lower() not in listed.name.lower()
    )
    return GlimpseView(
        str(hide(listed.notes)),
        clip(_members(value) if isinstance(value := parse(arguments), dict) else arguments, _LONGEST),
        clip(" · ".join(filter(None, answers)), _LONGEST),
        [match for match in matches if match][:_MOST_MATCHES],
    )


def _hidden(text: str, hide: Callable[[Json], Json]) -> str:
    is_cut = len(text) >= _PERHAPS_CUT and not isinstance(parse(text), dict)
    return str(hide(f"{text}…" if is_cut else text))


def _answers(text: str) -> str:
    """A long text was cut when it was indexed, and is shown as it is."""
    responses = parse(text)
    return ", ".join(map(_answer, responses.values())) if isinstance(responses, dict) else text


def _answer(response: Json) -> str:
    content, action = as_object(response).get("content"), as_text(as_object(response).get("action"))
    return _members(content) or action or dump(response)


def _members(value: Json) -> str:
    return ", ".join(
        f"{key}: {item if PLAIN_MARK.fullmatch(as_text(item)) else dump(item)}"
        for key, item in as_object(value).items()
    )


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
