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
    """Yields the lines that say why a replayed branch has its status.

    `way_out` returns the sentence that tells the user how to give a missing answer.
    """
    if result.status in ("skipped", "broken", "blocked", "failed") or result.live is None:
        yield (_indented(result.verdict.sentence, "  "),)
    else:
        yield from _differences_in_context(result)
    for miss in result.misses:
        yield ((_indented(way_out(miss), "    "), "ask"),)
        for ask in (recorded.ask for recorded in miss.nearest):
            yield (f"      Nearest in the recording: “{clip(ask.key, 80)}”: {clip(question(ask), 200)}",)
    yield from difference_lines((), result.verdict.notes)


def _differences_in_context(result: Replayed) -> Iterator[Line]:
    """Yields each difference after the call, questions and answers that led up to it.

    Those are quoted from the recording, in which secrets are hidden.
    """
    left = list(result.differences[:_MOST_SHOWN])
    before: list[Line] = []
    for row in result.comparison.rows if result.comparison else ():
        if own := [difference for difference in row.differences if difference in left]:
            yield from (*before[-_LEADING_ROWS:], *difference_lines(own))
            before, left = [], [difference for difference in left if difference not in own]
        elif row.before and row.after and row.kind in _VERBS:
            before.append(((f"  {_VERBS[row.kind]:8}{clip(row.before.text, 200)}", "faint"),))
    yield from (*before[-_LEADING_ROWS:], *difference_lines(left)) if left else ()
    if len(result.differences) > _MOST_SHOWN:
        yield (f"  and {len(result.differences) - _MOST_SHOWN} more",)


def is_learnable(result: Replayed) -> bool:
    """Says whether a branch may have failed only because ids or times differ between runs."""
    return result.status in ("differs", "unanswered") and bool(
        result.comparison and looks_learnable(result.comparison)
    )


def difference_lines(differences: Sequence[Difference], notes: Sequence[str] = ()) -> Iterator[Line]:
    """Yields each difference as its sentence, its pointer and both values, and then the notes."""
    for sentence, group in groupby(differences[:_MOST_SHOWN], lambda difference: difference.sentence):
        yield ("  ", (sentence, "strong"))
        for difference in group:
            if difference.pointer:
                yield (f"    {difference.pointer}",)
            before, after = (
                _spelled(value, difference.pointer) for value in (difference.before, difference.after)
            )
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
    """Shortens a long value to the part around the place where it starts to differ."""
    start = first_change - _LEAD_IN if first_change > _VALUE_LENGTH - _LEAD_IN else 0
    end = start + _VALUE_LENGTH
    return f"{'…' if start else ''}{text[start:end]}{'…' if len(text) > end else ''}"
