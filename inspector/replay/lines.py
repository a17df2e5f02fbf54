"""Differences and verdicts as lines of text, for the terminal, JUnit and the library's exceptions."""

from collections.abc import Callable, Iterator, Sequence
from itertools import groupby

from inspector.answers.source import Miss
from inspector.lines import Line
from inspector.protocol.summary import clip, question
from inspector.protocol.wire.jsontext import ABSENT, Json, dump
from inspector.replay.comparison import Difference
from inspector.replay.learning import looks_learnable
from inspector.replay.verdicts import Replayed
from inspector.strings import shared_length

_MOST_SHOWN = 20
_VALUE_LENGTH = 300
_LEAD_IN = 60
_LEADING_ROWS = 7
_VERBS = {"call": "call", "ask": "asks", "answer": "answer"}


def verdict_lines(result: Replayed, way_out: Callable[[Miss], str]) -> Iterator[Line]:
    """Why the branch has its status. `way_out` words how to give a missing answer."""
    if result.status in ("skipped", "broken", "blocked", "failed") or result.live is None:
        yield (_indented(result.verdict.sentence, "  "),)
    else:
        yield from _story(result)
    for miss in result.misses:
        yield ((_indented(way_out(miss), "    "), "ask"),)
        for ask in (recorded.ask for recorded in miss.nearest):
            yield (f"      Nearest in the recording: “{clip(ask.key, 80)}”: {clip(question(ask), 200)}",)
    yield from difference_lines((), result.verdict.notes)


def _story(result: Replayed) -> Iterator[Line]:
    """The differences, each after what led up to it. That is from the recording, which hides secrets."""
    left = list(result.differences[:_MOST_SHOWN])
    before: list[Line] = []
    for row in result.comparison.rows if result.comparison else ():
        if own := [each for each in row.differences if each in left]:
            yield from (*before[-_LEADING_ROWS:], *difference_lines(own))
            before, left = [], [each for each in left if each not in own]
        elif row.before and row.after and row.kind in _VERBS:
            before.append(((f"  {_VERBS[row.kind]:8}{clip(row.before.text, 200)}", "faint"),))
    yield from (*before[-_LEADING_ROWS:], *difference_lines(left)) if left else ()
    if len(result.differences) > _MOST_SHOWN:
        yield (f"  and {len(result.differences) - _MOST_SHOWN} more",)


def is_learnable(result: Replayed) -> bool:
    """Whether it may have failed only for ids or times."""
    return result.status in ("differs", "unanswered") and bool(
        result.comparison and looks_learnable(result.comparison)
    )


def difference_lines(differences: Sequence[Difference], notes: Sequence[str] = ()) -> Iterator[Line]:
    for sentence, group in groupby(differences[:_MOST_SHOWN], lambda each: each.sentence):
        yield ("  ", (sentence, "strong"))
        for each in group:
            if each.pointer:
                yield (f"    {each.pointer}",)
            before, after = (_spelled(value, each.pointer) for value in (each.before, each.after))
            shared = shared_length(before, after)
            for sign, text, tone in (("-", before, "bad"), ("+", after, "ok")):
                if text:
                    yield ("      ", (f"{sign} {_excerpt(text, shared)}", tone))
    if len(differences) > _MOST_SHOWN:
        yield (f"  and {len(differences) - _MOST_SHOWN} more",)
    for note in notes:
        yield ((f"  note: {note}", "faint"),)


def _indented(text: str, margin: str) -> str:
    return margin + text.replace("\n", f"\n{margin}")


def _spelled(value: Json, pointer: str) -> str:
    if value is ABSENT:
        return ""
    return value if isinstance(value, str) and not pointer else dump(value)


def _excerpt(text: str, first_change: int) -> str:
    """A long value is shown from just before the place where it starts to differ."""
    start = first_change - _LEAD_IN if first_change > _VALUE_LENGTH - _LEAD_IN else 0
    end = start + _VALUE_LENGTH
    return f"{'…' if start else ''}{text[start:end]}{'…' if len(text) > end else ''}"
