"""What a second good run shows: whether the tool can be run again, and what is new in every result."""

import re

from inspector.check.replies import objects
from inspector.check.tries import Step, is_aside, steps_of
from inspector.protocol.crashes import refused
from inspector.protocol.endings import ending
from inspector.protocol.model import Branch
from inspector.protocol.reading import outcome
from inspector.protocol.wire.jsontext import dump

_LONGEST_RESULT = 100_000
# An id is one word, whatever dashes it has.
WORD = re.compile(r"[^\W_]+(?:[-_]+[^\W_]+)*")
_TOKEN = re.compile(rf"\\.|\d+\.\d+ms|{WORD.pattern}|\S")
# After these words, a number names a thing and does not count them.
_BEFORE_AN_ID = re.compile(
    r"(?:#|(?i:\b(?:order|ticket|invoice|booking|reservation|receipt|transaction|job))"
    r"|(?:\b(?i:id|ref|no \.)|_id|[a-z]Id)(?: (?:\\?\"|'|:|=))*)$"
)
_SHORTEST_LETTER_CODE = 6


def steps_repeated(good: Branch, again: Branch) -> int:
    """How many of the good run's steps came again, counted from the first."""
    pairs = list(zip(steps_of(good), steps_of(again), strict=False))
    return next(
        (at for at, (ours, theirs) in enumerate(pairs) if _fields(ours) != _fields(theirs)), len(pairs)
    )


def _fields(step: Step) -> list[tuple[str, list[str]]]:
    """Not the keys, as some servers give each question a new one."""
    asks = (ask for ask in outcome(step.asking).asks if not is_aside(ask))
    return [(ask.kind, list(ask.properties)) for ask in asks]


def repeats(good: Branch, again: Branch) -> bool:
    """It asked the same, and ended well again. The words may differ."""
    asked_the_same = steps_repeated(good, again) == len(steps_of(good)) == len(steps_of(again))
    ended_alike = outcome(again.leaf).status == outcome(good.leaf).status
    return asked_the_same and ended_alike and not (refused(again.leaf) or objects(again.leaf, good.leaf))


def result_tokens(branch: Branch, good: Branch) -> tuple[str, ...]:
    """Empty when the result is too long to compare."""
    reply = outcome(branch.leaf).reply
    if reply is None or len(reply.body) > _LONGEST_RESULT:
        return ()
    return tuple(_TOKEN.findall(dump(ending(branch, good).value)))


def same_but_for_fresh_codes(branch: Branch, good: Branch, again: tuple[str, ...]) -> bool:
    """It differs from the good result only where the two good results differ, and has a new code there."""
    ours, theirs = result_tokens(branch, good), result_tokens(good, good)
    return 0 < len(again) == len(ours) == len(theirs) and all(
        len(set(each)) == 1 or _are_fresh_codes(each, " ".join(ours[max(at - 4, 0) : at]))
        for at, each in enumerate(zip(ours, theirs, again, strict=True))
    )


def _are_fresh_codes(tokens: tuple[str, ...], lead: str) -> bool:
    """A number may be a count, and a word a status. Either may be just what tells a no from a yes."""
    if len(set(tokens)) < len(tokens):
        return False
    if all(each.isdecimal() for each in tokens):
        return _BEFORE_AN_ID.search(lead) is not None
    if all(re.search(r"\d", each) for each in tokens):
        return True
    return len(set(map(len, tokens))) == 1 and len(tokens[0]) >= _SHORTEST_LETTER_CODE
