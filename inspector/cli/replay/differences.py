"""Differences as `mrtr replay` and `mrtr diff` print them. The JSON here is public."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from os.path import commonprefix

import click

from inspector.cli.terminal import Part
from inspector.protocol.wire.jsontext import ABSENT, Json, JsonObject, dump
from inspector.replay.comparison import Difference

Line = tuple[Part, ...]

_MOST_SHOWN = 20
_VALUE_LENGTH = 300
_LEAD_IN = 60


def _pointers(_ctx: click.Context, _option: click.Parameter, pointers: tuple[str, ...]) -> tuple[str, ...]:
    if wrong := [each for each in pointers if not each.startswith("/")]:
        raise click.BadParameter(f"“{wrong[0]}” is not a JSON pointer, such as /result/content/0/text.")
    return pointers


ignore_option = click.option(
    "--ignore",
    "ignored",
    metavar="POINTER",
    multiple=True,
    callback=_pointers,
    help="Leave out this path and all below it. * stands for any one step.",
)


def difference_json(difference: Difference) -> JsonObject:
    values = {"before": difference.before, "after": difference.after}
    return {"message": difference.sentence, "round": difference.round, "pointer": difference.pointer} | {
        name: value for name, value in values.items() if value is not ABSENT
    }


def difference_lines(differences: Sequence[Difference], notes: Sequence[str] = ()) -> Iterator[Line]:
    for sentence, group in groupby(differences[:_MOST_SHOWN], lambda each: each.sentence):
        yield ("  ", (sentence, "strong"))
        for each in group:
            if each.pointer:
                yield (f"    {each.pointer}",)
            before, after = (_spelled(value, each.pointer) for value in (each.before, each.after))
            shared = len(commonprefix([before, after]))  # noqa: RUF071 - characters are meant
            for sign, text, tone in (("-", before, "bad"), ("+", after, "ok")):
                if text:
                    yield ("      ", (f"{sign} {_excerpt(text, shared)}", tone))
    if len(differences) > _MOST_SHOWN:
        yield (f"  and {len(differences) - _MOST_SHOWN} more; --json lists them all",)
    for note in notes:
        yield ((f"  note: {note}", "faint"),)


def plain(lines: Sequence[Line]) -> str:
    return "\n".join("".join(part if isinstance(part, str) else part[0] for part in line) for line in lines)


def _spelled(value: Json, pointer: str) -> str:
    if value is ABSENT:
        return ""
    return value if isinstance(value, str) and not pointer else dump(value)


def _excerpt(text: str, first_change: int) -> str:
    """A long value is shown from just before the place where it starts to differ."""
    start = first_change - _LEAD_IN if first_change > _VALUE_LENGTH - _LEAD_IN else 0
    end = start + _VALUE_LENGTH
    return f"{'…' if start else ''}{text[start:end]}{'…' if len(text) > end else ''}"
