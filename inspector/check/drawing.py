"""Draws a tool's map, for the page and as a file."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import accumulate, pairwise
from statistics import fmean
from typing import TypeAlias

from inspector.assets import asset_folder
from inspector.check.report import START, Edge, Ending, Report
from inspector.errors import InputError
from inspector.files.documents import export_template, mermaid_text
from inspector.lines import inert
from inspector.protocol.summary import clip

# Laying out a graph.

WIDTH = 216
_MARGIN = 24
_GAP = 26
_SWEEPS = 40
_DOWN = 18
# Where lines swing far to the side, rows need more room between them.
_MOST_DOWN = 60
_PORTS_APART = 26

Position: TypeAlias = tuple[int, int]


@dataclass(frozen=True)
class Layout:
    """Where everything goes. Boxes are known by their position in the list of heights."""

    width: int
    height: int
    # The middle of each box's top.
    tops: list[Position]
    # By link: from the bottom of one box to the top of the other.
    lines: dict[tuple[int, int], list[Position]]


def lay_out(widths: Sequence[int], heights: Sequence[int], links: Sequence[tuple[int, int]]) -> Layout:
    """Places the boxes of a directed graph in rows, and routes the lines between them.

    The links lead downwards, so they must not form a cycle. They must join all the boxes.
    """
    places, parts = _solved(links)
    rows = defaultdict[float, list[int]](list)
    for node in sorted(places, key=places.__getitem__):
        rows[places[node][1]].append(node)
    breadths = defaultdict[int, int](int, enumerate(widths))
    across = _packed([rows[level] for level in sorted(rows)], breadths, parts)
    left = min(across[node] - breadths[node] / 2 for node in places)
    xs = {node: round(across[node] - left) + _MARGIN for node in places}
    swing = defaultdict[float, int](int)
    for above, below in parts:
        swing[places[above][1]] = max(swing[places[above][1]], abs(xs[above] - xs[below]))
    tops, bottoms, y = dict[int, int](), dict[int, int](), _MARGIN
    for level in sorted(rows, reverse=True):
        tall = max((heights[node] for node in rows[level] if node < len(heights)), default=0)
        tops |= dict.fromkeys(rows[level], y)
        bottoms |= dict.fromkeys(rows[level], y + tall)
        y += tall + min(_DOWN + swing[level] // 16, _MOST_DOWN)

    def port(node: int, other: int, neighbours: list[int]) -> int:
        ordered = sorted(neighbours, key=xs.__getitem__)
        apart = min(_PORTS_APART, (WIDTH - 40) // len(ordered))
        return xs[node] + round((ordered.index(other) - (len(ordered) - 1) / 2) * apart)

    after, before = defaultdict[int, list[int]](list), defaultdict[int, list[int]](list)
    for above, below in parts:
        after[above].append(below)
        before[below].append(above)
    lines = {}
    for start, node in (part for part in parts if part[0] < len(heights)):
        x, last = port(start, node, after[start]), start
        points = [(x, tops[start] + heights[start]), (x, bottoms[start])]
        # The library adds a node wherever a line passes a row.
        while node >= len(heights):
            points += [(xs[node], tops[node]), (xs[node], bottoms[node])]
            last, node = node, after[node][0]
        lines[start, node] = [*points, (port(node, last, before[node]), tops[node])]
    boxes = [(xs[node], tops[node]) for node in range(len(heights))]
    return Layout(
        max(xs[node] + breadths[node] // 2 for node in xs) + _MARGIN,
        max(bottoms.values()) + _MARGIN,
        boxes,
        lines,
    )


def path_through(points: Sequence[Position]) -> str:
    """Returns the SVG path of a smooth line through these points."""
    curves = (
        f"V{y}" if x == from_x else f"C{from_x} {(from_y + y) // 2} {x} {(from_y + y) // 2} {x} {y}"
        for (from_x, from_y), (x, y) in pairwise(points)
    )
    return f"M{points[0][0]} {points[0][1]}{''.join(curves)}"


def _packed(rows: list[list[int]], widths: dict[int, int], parts: list[tuple[int, int]]) -> dict[int, float]:
    """Returns each node's x, with the nodes of a row close together but not overlapping.

    The library chooses the rows and their order, but knows no widths, and leaves a large map mostly empty. So
    each node is drawn towards its neighbours, again and again, as far as the others in its row allow.
    """
    neighbours, across = defaultdict[int, list[int]](list), defaultdict[int, float](float)
    for above, below in parts:
        neighbours[above].append(below)
        neighbours[below].append(above)
    for sweep in range(_SWEEPS):
        for row in rows[:: 1 if sweep % 2 else -1]:
            gaps = ((widths[one] + widths[other]) / 2 + _GAP for one, other in pairwise(row))
            offsets = list(accumulate(gaps, initial=0.0))
            # Nodes that would overlap move as one block.
            blocks: list[list[float]] = []
            for node, offset in zip(row, offsets, strict=True):
                blocks.append([fmean(across[neighbour] for neighbour in neighbours[node]) - offset])
                while len(blocks) > 1 and fmean(blocks[-2]) > fmean(blocks[-1]):
                    blocks[-2:] = [blocks[-2] + blocks[-1]]
            shifts = (shift for block in blocks for shift in [fmean(block)] * len(block))
            across |= {node: offset + shift for node, offset, shift in zip(row, offsets, shifts, strict=True)}
    return across


def _solved(links: Sequence[tuple[int, int]]) -> tuple[dict[int, tuple[float, float]], list[tuple[int, int]]]:
    """Has the layout library place the nodes. Returns their places, and the links split at each row."""
    from fast_sugiyama import from_edges  # Only a drawing needs it.

    ((places, _, _, parts),) = from_edges(links, dummy_vertices=True)
    return {int(node): place for node, place in places}, [
        (int(one), int(other)) for one, other in parts or links
    ]


# The map as boxes and arrows.

_HEAD, _START, _ROW_GAP, _LINE, _END = 44, 30, 2, 15, 42
# Characters that fit across a box.
_ACROSS = 29
_SIGNS = {"result": "✓", "refusal": "⊘", "fault": "✕", "stopped": "…"}


@dataclass(frozen=True)
class EdgeLabel:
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
    answers: list[EdgeLabel] = field(default_factory=list)


@dataclass(frozen=True)
class Drawing:
    """Boxes in reading order, each with the answers that leave it."""

    title: str
    width: int
    height: int
    boxes: list[Box]
    box_width: int = WIDTH


def drawing(found: Report) -> Drawing | None:
    """Returns a report's map as placed boxes and arrows, or None while there is nothing to draw.

    Nearly every step can be declined. As arrows, those would hide the flow, so they are rows of their step.
    """
    if not found.edges:
        return None
    endings = {ending.id: ending for ending in found.endings}
    leaving = defaultdict[str, list[Edge]](list)
    for edge in found.edges:
        leaving[edge.source].append(edge)
    names = {step.id: step.name for step in found.steps} | {START: "The call"}
    names |= {ending.id: f"{ending.outcome}: {ending.text}" for ending in found.endings}
    rows = {
        source: [_row(found, edge, names, endings) for edge in edges if _is_row(edge, endings)]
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
    heights = [box.height for box in boxes.values()] + [label.height for label in labels]
    layout = lay_out(
        [WIDTH] * len(boxes) + [label.width for label in labels],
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
    """Says whether an edge is drawn as a row in its step's box: a loop, or a no that ends the call."""
    return edge.source == edge.target or (edge.action != "accept" and edge.target in endings)


def _ending_box(ending: Ending) -> Box:
    name, title = f"{_SIGNS[ending.outcome]} {ending.outcome}", f"{ending.outcome}: {ending.text}"
    return Box(ending.outcome, name, _fitted(ending.text, _ACROSS), title, _END + 4)


def _row(found: Report, edge: Edge, names: dict[str, str], endings: dict[str, Ending]) -> EdgeLabel:
    """Returns the label for an edge that is drawn as a row in its step's box."""
    looks: str
    if ending := endings.get(edge.target):
        label, end = _marked(edge, edge.label), f"{_SIGNS[ending.outcome]} {ending.text}"
        # A long label would leave no room for how it ends.
        parts = [f"{label} {end}"] if _breadth(label) <= _ACROSS // 2 else [*_wrapped(label), end]
        lines, looks = [_fitted(part, _ACROSS) for part in parts], ending.outcome
    else:
        lines, looks = _wrapped(_marked(edge, f"↺ {edge.label}")), "looping"
    answer = _answer(found, edge, names, lines)
    return replace(answer, looks=f"{answer.looks} {looks}", in_box=True)


def _stacked(rows: list[EdgeLabel], box: Box) -> Iterator[EdgeLabel]:
    """Places a box's rows under each other, with a small arrow for each loop."""
    y, side = box.y + _HEAD, box.x + WIDTH // 2
    for row in rows:
        loop = f"M{side} {y + 9}C{side + 22} {y + 9} {side + 22} {box.y + 16} {side} {box.y + 16}"
        yield replace(row, x=box.x, y=y, paths=(loop,) if row.edge.source == row.edge.target else ())
        y += row.height + _ROW_GAP


def _answer(found: Report, edge: Edge, names: dict[str, str], lines: list[str]) -> EdgeLabel:
    """Returns an edge's label, with its tooltip and its classes."""
    said = [f"{names[edge.source]}, {edge.label} → {names[edge.target].rstrip('.')}."]
    said += [f"Changes the data: {edge.effect}."] * bool(edge.effect)
    said += [f"Found: {', '.join(edge.rules)}."] * bool(edge.rules)
    said += ["Covered." if edge.covered else "Not covered."] * found.compared
    marks = {"changing": edge.effect, "faulty": edge.rules, "uncovered": found.compared and not edge.covered}
    return EdgeLabel(edge, lines, " ".join(said), " ".join(name for name, has in marks.items() if has))


def _marked(edge: Edge, text: str) -> str:
    """Puts signs for a fault and for a change before a label, so that colour is never needed."""
    return "! " * bool(edge.rules) + "◆ " * bool(edge.effect) + text


def _back_links(leaving: dict[str, list[Edge]]) -> Iterator[tuple[str, str]]:
    """Yields the source and target of each edge that closes a loop, seen from the call."""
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
    """Breaks a label into at most two lines that fit a box."""
    cut = text.rfind(" ", 0, _ACROSS - 1) if _breadth(text) > _ACROSS - 2 else -1
    return [_fitted(line, _ACROSS - 2) for line in ((text[:cut], text[cut + 1 :]) if cut > 0 else (text,))]


def _breadth(text: str) -> int:
    """Returns a text's width in characters. East Asian wide ones count twice."""
    return sum(2 if unicodedata.east_asian_width(character) in "WF" else 1 for character in text)


def _fitted(text: str, breadth: int) -> str:
    """Shortens a text until it is no wider than that."""
    length = breadth
    while _breadth(line := clip(text, length)) > breadth:
        length -= 1
    return line


# The map as a file.

_STYLES = {
    "result": "fill:#e2f5ea,stroke:#12683e,color:#12683e",
    "refusal": "fill:#fff3dc,stroke:#8a5300,color:#8a5300",
    "fault": "fill:#fde9e7,stroke:#b0251c,color:#b0251c",
    "stopped": "stroke-dasharray:4 3",
}


def write_svg(maps: Sequence[Report]) -> bytes:
    """Returns one tool's map as an SVG file."""
    if len(maps) != 1 or not (drawn := drawing(maps[0])):
        raise InputError("SVG is for the map of one whole check or exploration.")
    svg = export_template("check/map_file.html").render(drawn=drawn, style=_light_style())
    # XML cannot hold these, nor the controls that `inert` replaces.
    return re.sub("[\ufffe\uffff]", "\ufffd", inert(svg)).encode()


def write_flowchart(maps: Sequence[Report]) -> bytes:
    """Returns the maps as one Mermaid flowchart."""
    lines = [line for at, found in enumerate(maps, 1) for line in _flow(found, f"m{at}")]
    lines += [f"classDef {outcome} {style}" for outcome, style in _STYLES.items()]
    return "".join(("flowchart TD\n", *(f"    {line}\n" for line in lines))).encode()


def _flow(found: Report, prefix: str) -> Iterator[str]:
    """Yields the Mermaid lines of one map. `prefix` keeps its ids apart from other maps'."""
    endings = {ending.id: ending for ending in found.endings}
    yield f'{prefix}{START}(["{mermaid_text(found.target)}"])'
    for step in found.steps:
        yield f'{prefix}{step.id}["{mermaid_text(f"{step.name} · {step.text}")}"]'
    for edge in found.edges:
        marks = ["changes data"] * bool(edge.effect) + edge.rules
        line = "-.->" if found.compared and not edge.covered else "-->"
        target = prefix + edge.target
        if ending := endings.get(edge.target):
            # A copy for each step, as in the drawing.
            target += f'{edge.source}(["{mermaid_text(ending.text) or ending.outcome}"]):::{ending.outcome}'
        yield f'{prefix}{edge.source} {line}|"{mermaid_text(" · ".join((edge.label, *marks)))}"| {target}'


def _light_style() -> str:
    """Returns the map's CSS in the light theme, with plain colours.

    Few programs besides browsers know CSS variables.
    """
    base, own = ((asset_folder("static") / name).read_text("utf-8") for name in ("base.css", "map.css"))
    colours = dict(re.findall(r"(--[\w-]+): light-dark\((#\w+),", base))
    return re.sub(r"var\((--[\w-]+)\)", lambda found: colours[found[1]], own)
