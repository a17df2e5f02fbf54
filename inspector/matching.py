"""Finds the recorded answer for a live ask."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise

from inspector.model import Ask, Round
from inspector.protocol.reading import outcome, sent
from inspector.schema.answers import answer_problems
from inspector.wire.jsontext import ABSENT, Json, as_object, same


@dataclass(frozen=True, eq=False)
class Recorded:
    ask: Ask
    # ABSENT when it was left out.
    response: Json


def recorded_answers(branch: Sequence[Round]) -> list[Recorded]:
    return [
        Recorded(ask, as_object(sent(answering).responses).get(ask.key, ABSENT))
        for asking, answering in pairwise(branch)
        for ask in outcome(asking).asks
    ]


def match(ask: Ask, unused: Sequence[Recorded]) -> Recorded | None:
    """In order of trust: same key and params; the only one with these params; same key and still valid."""

    def where(test: Callable[[Recorded], bool]) -> list[Recorded]:
        return [each for each in unused if each.ask.method == ask.method and test(each)]

    alike = where(lambda each: same(each.ask.params, ask.params))
    if exact := [each for each in alike if each.ask.key == ask.key and _keyed(each.ask, ask)]:
        return exact[0]
    if len(alike) == 1 or (alike and not _keyed(alike[0].ask, ask)):
        return alike[0]
    valid = where(
        lambda each: (
            each.ask.key == ask.key
            and _keyed(each.ask, ask)
            and each.ask.kind == ask.kind != "url"
            and (each.response is ABSENT or not answer_problems(ask, each.response))
        )
    )
    return valid[0] if valid else None


def _keyed(*asks: Ask) -> bool:
    """The key of a server's own request is only a counter, so order tells such requests apart."""
    return all(ask.request_id is ABSENT for ask in asks)
