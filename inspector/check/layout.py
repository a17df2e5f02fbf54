"""Places the boxes of a directed graph in rows, and draws the lines between them."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise
from statistics import fmean
from typing import TypeAlias

WIDTH = 216
_MARGIN = 24
_GAP = 26
_SWEEPS = 40
_DOWN = 18
# Where lines swing far to the side, rows need more room between them.
_MOST_DOWN = 60
_PORTS_APART = 26

Point: TypeAlias = tuple[int, int]


@dataclass(frozen=True)
class Layout:
    """Where everything goes. Boxes are known by their position in the list of heights."""

    width: int
    height: int
    # The middle of each box's top.
    tops: list[Point]
    # By link: from the bottom of one box to the top of the other.
    lines: dict[tuple[int, int], list[Point]]


def lay_out(widths: Sequence[int], heights: Sequence[int], links: Sequence[tuple[int, int]]) -> Layout:
    """The links lead downwards, so they must not form a cycle. They must join all the boxes."""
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


def path_through(points: Sequence[Point]) -> str:
    """As SVG has it."""
    curves = (
        f"V{y}" if x == from_x else f"C{from_x} {(from_y + y) // 2} {x} {(from_y + y) // 2} {x} {y}"
        for (from_x, from_y), (x, y) in pairwise(points)
    )
    return f"M{points[0][0]} {points[0][1]}{''.join(curves)}"


def _packed(rows: list[list[int]], widths: dict[int, int], parts: list[tuple[int, int]]) -> dict[int, float]:
    """The library chooses rows and their order, but knows no widths, and leaves a large map mostly empty.

    So each node is drawn towards its neighbours, again and again, as far as the others in its row allow.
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
                blocks.append([fmean(across[each] for each in neighbours[node]) - offset])
                while len(blocks) > 1 and fmean(blocks[-2]) > fmean(blocks[-1]):
                    blocks[-2:] = [blocks[-2] + blocks[-1]]
            shifts = (shift for block in blocks for shift in [fmean(block)] * len(block))
            across |= {node: offset + shift for node, offset, shift in zip(row, offsets, shifts, strict=True)}
    return across


def _solved(links: Sequence[tuple[int, int]]) -> tuple[dict[int, tuple[float, float]], list[tuple[int, int]]]:
    from fast_sugiyama import from_edges  # Only a drawing needs it.

    ((places, _, _, parts),) = from_edges(links, dummy_vertices=True)
    return {int(node): place for node, place in places}, [
        (int(one), int(other)) for one, other in parts or links
    ]
