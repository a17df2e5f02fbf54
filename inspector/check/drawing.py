"""A map as shapes with places and words, for the page and for files alike."""

import unicodedata
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import pairwise

from inspector.check.layout import WIDTH, lay_out, path_through
from inspector.check.report import START, Edge, Ending, Report
from inspector.protocol.summary import clip

_HEAD, _START, _ROW_GAP, _LINE, _END = 44, 30, 2, 15, 42
# Characters that fit across a box.
_ACROSS = 29
_SIGNS = {"result": "✓", "refusal": "⊘", "fault": "✕", "stopped": "…"}


@dataclass(frozen=True)
class Answer:
    """An edge, as a label on its arrow or as a row at the foot of its step."""

    edge: Edge
    lines: list[str]
    # The whole of it, for a tooltip and for a screen reader.
    title: str
    # Its classes: an outcome, and its marks.
    looks: str
    # The middle of its top.
    x: int = 0
    y: int = 0
    # The parts of its arrow. The last has the head.
    paths: tuple[str, ...] = ()
    # A row's arrow leads from the step to itself.
    in_box: bool = False

    @property
    def width(self) -> int:
        return WIDTH - 8 if self.in_box else min(max(map(_breadth, self.lines)) * 7 + 16, WIDTH)

    @property
    def height(self) -> int:
        return len(self.lines) * _LINE + (3 if self.in_box else 5)


@dataclass(frozen=True)
class Box:
    """The call, a step or an ending."""

    # `start`, `step` or an outcome.
    looks: str
    name: str
    text: str
    title: str
    height: int
    x: int = 0
    y: int = 0
    answers: list[Answer] = field(default_factory=list)


@dataclass(frozen=True)
class Drawing:
    """Boxes in reading order, each with the answers that leave it."""

    title: str
    width: int
    height: int
    boxes: list[Box]
    box_width: int = WIDTH


def drawing(found: Report) -> Drawing | None:
    """None while there is nothing to draw.

    Nearly every step can be declined. As arrows, those would hide the flow, so they are rows of their step.
    """
    if not found.edges:
        return None
    endings = {each.id: each for each in found.endings}
    leaving = defaultdict[str, list[Edge]](list)
    for edge in found.edges:
        leaving[edge.source].append(edge)
    names = {step.id: step.name for step in found.steps} | {START: "The call"}
    names |= {each.id: f"{each.outcome}: {each.text}" for each in found.endings}
    rows = {
        source: [_row(found, each, names, endings) for each in edges if _is_row(each, endings)]
        for source, edges in leaving.items()
    }
    boxes = {START: Box("start", _fitted(found.target, _ACROSS - 2), "", clip(found.target, 200), _START)}
    for step in found.steps:
        height = _HEAD + sum(row.height + _ROW_GAP for row in rows.get(step.id, ())) + _ROW_GAP
        name, text = _fitted(step.name, _ACROSS - 2), _fitted(step.text, _ACROSS)
        boxes[step.id] = Box("step", name, text, f"{step.name}: {step.text}", height)
    arrows = [edge for edge in found.edges if not _is_row(edge, endings)]
    # Each step has its own copy of an ending, so that no line crosses the map to reach one.
    ends = [f"{edge.source} {edge.target}" if edge.target in endings else edge.target for edge in arrows]
    boxes |= {
        end: _ending_box(endings[edge.target])
        for edge, end in zip(arrows, ends, strict=True)
        if edge.target in endings
    }
    labels = [_answer(found, edge, names, _wrapped(_marked(edge, edge.label))) for edge in arrows]
    number, back = {key: at for at, key in enumerate(boxes)}, set(_back_links(leaving))
    chains = [
        (number[edge.source], len(boxes) + at, number[end])[:: -1 if (edge.source, end) in back else 1]
        for at, (edge, end) in enumerate(zip(arrows, ends, strict=True))
    ]
    heights = [each.height for each in boxes.values()] + [each.height for each in labels]
    layout = lay_out(
        [WIDTH] * len(boxes) + [each.width for each in labels],
        heights,
        [link for chain in chains for link in pairwise(chain)],
    )
    placed = {
        key: replace(box, x=x, y=y, answers=[])
        for (key, box), (x, y) in zip(boxes.items(), layout.tops, strict=False)
    }
    for label, (above, middle, below) in zip(labels, chains, strict=True):
        parts, (x, y) = [layout.lines[above, middle], layout.lines[middle, below]], layout.tops[middle]
        if (label.edge.source, label.edge.target) in back:
            parts, label = (
                [part[::-1] for part in parts[::-1]],
                replace(label, looks=f"{label.looks} looping"),
            )
        placed[label.edge.source].answers.append(
            replace(label, x=x, y=y, paths=tuple(map(path_through, parts)))
        )
    for source, its_rows in rows.items():
        placed[source].answers.extend(_stacked(its_rows, placed[source]))
    ordered = sorted(placed.values(), key=lambda box: (box.y, box.x))
    return Drawing(f"Map of {clip(found.target, 200)}", layout.width, layout.height, ordered)


def _is_row(edge: Edge, endings: dict[str, Ending]) -> bool:
    return edge.source == edge.target or (edge.action != "accept" and edge.target in endings)


def _ending_box(ending: Ending) -> Box:
    name, title = f"{_SIGNS[ending.outcome]} {ending.outcome}", f"{ending.outcome}: {ending.text}"
    return Box(ending.outcome, name, _fitted(ending.text, _ACROSS), title, _END + 4)


def _row(found: Report, edge: Edge, names: dict[str, str], endings: dict[str, Ending]) -> Answer:
    looks: str
    if ending := endings.get(edge.target):
        label, end = _marked(edge, edge.label), f"{_SIGNS[ending.outcome]} {ending.text}"
        # A long label would leave no room for how it ends.
        parts = [f"{label} {end}"] if _breadth(label) <= _ACROSS // 2 else [*_wrapped(label), end]
        lines, looks = [_fitted(each, _ACROSS) for each in parts], ending.outcome
    else:
        lines, looks = _wrapped(_marked(edge, f"↺ {edge.label}")), "looping"
    answer = _answer(found, edge, names, lines)
    return replace(answer, looks=f"{answer.looks} {looks}", in_box=True)


def _stacked(rows: list[Answer], box: Box) -> Iterator[Answer]:
    y, side = box.y + _HEAD, box.x + WIDTH // 2
    for row in rows:
        loop = f"M{side} {y + 9}C{side + 22} {y + 9} {side + 22} {box.y + 16} {side} {box.y + 16}"
        yield replace(row, x=box.x, y=y, paths=(loop,) if row.edge.source == row.edge.target else ())
        y += row.height + _ROW_GAP


def _answer(found: Report, edge: Edge, names: dict[str, str], lines: list[str]) -> Answer:
    said = [f"{names[edge.source]}, {edge.label} → {names[edge.target].rstrip('.')}."]
    said += [f"Changes the data: {edge.effect}."] * bool(edge.effect)
    said += [f"Found: {', '.join(edge.rules)}."] * bool(edge.rules)
    said += ["Covered." if edge.covered else "Not covered."] * found.compared
    marks = {"changing": edge.effect, "faulty": edge.rules, "uncovered": found.compared and not edge.covered}
    return Answer(edge, lines, " ".join(said), " ".join(name for name, has in marks.items() if has))


def _marked(edge: Edge, text: str) -> str:
    """Signs, so that colour is never needed."""
    return "! " * bool(edge.rules) + "◆ " * bool(edge.effect) + text


def _back_links(leaving: dict[str, list[Edge]]) -> Iterator[tuple[str, str]]:
    """The edges that close a loop, seen from the call."""
    seen, way = {START}, {START: iter(leaving[START])}
    while way:
        edge = next(way[next(reversed(way))], None)
        if edge is None:
            way.popitem()
        elif edge.target in way:
            yield edge.source, edge.target
        elif edge.target not in seen:
            seen.add(edge.target)
            way[edge.target] = iter(leaving.get(edge.target, ()))


def _wrapped(text: str) -> list[str]:
    cut = text.rfind(" ", 0, _ACROSS - 1) if _breadth(text) > _ACROSS - 2 else -1
    return [_fitted(each, _ACROSS - 2) for each in ((text[:cut], text[cut + 1 :]) if cut > 0 else (text,))]


def _breadth(text: str) -> int:
    return sum(2 if unicodedata.east_asian_width(each) in "WF" else 1 for each in text)


def _fitted(text: str, breadth: int) -> str:
    length = breadth
    while _breadth(line := clip(text, length)) > breadth:
        length -= 1
    return line
