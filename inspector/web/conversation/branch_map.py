"""Lays a conversation's tree out as a map: a column for each step, a row for each branch."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import NamedTuple

from inspector.protocol.model import Conversation, ReplyEdit, Round
from inspector.protocol.reading import outcome
from inspector.protocol.summary import badge, clip, reply_text, request_text

_LEFT, _TOP, _ROW = 20, 22, 38
_WIDEST_COLUMN, _NARROWEST_COLUMN = 155, 110
_ROOMY_WIDTH = 440
_CHARACTER = 6.4
_LONGEST_RUN = 5


class MapNode(NamedTuple):
    """A round on the map, with the line that leads to it."""

    round: Round
    number: int
    x: int
    y: int
    tone: str
    selected: bool
    on_branch: bool
    # The line from the parent as an SVG path, and whether it stands for rounds that are folded away.
    edge: str
    folded: bool
    # The recording did not prove the link to the parent, or one that is folded away.
    guessed: bool
    edge_label: str
    leaf_label: str
    title: str


class BranchMap(NamedTuple):
    """A conversation's tree as a drawing, in pixels."""

    nodes: list[MapNode]
    width: int
    height: int


class _Placed(NamedTuple):
    """A round's column and row on the map."""

    round: Round
    number: int
    column: int
    row: int
    parent: "_Placed | None"
    # The first round on the way from the parent; it is this one unless some are folded away.
    first: Round


def branch_map(
    conversation: Conversation, selected: Round, leaf: Round, labels: Mapping[str, str]
) -> BranchMap:
    """Lays the conversation out, with the branch that ends at `leaf` highlighted.

    `labels` replaces the labels of leaves, by id, where their endings would not tell them apart.
    """
    placed = _place(conversation, selected)
    columns = max(place.column for place in placed)
    step = max(_NARROWEST_COLUMN, min(_WIDEST_COLUMN, _ROOMY_WIDTH // max(columns, 1)))
    on_branch = {round.id for round in conversation.path(leaf)}
    nodes = [_node(conversation, place, step, selected, on_branch) for place in placed]
    nodes = [node._replace(leaf_label=labels.get(node.round.id, node.leaf_label)) for node in nodes]
    width = max(node.x + 28 + int(len(node.leaf_label) * _CHARACTER) for node in nodes)
    return BranchMap(nodes, width, max(node.y for node in nodes) + 20)


def _place(conversation: Conversation, selected: Round) -> list[_Placed]:
    """Gives a column and a row to each round that is shown, depth first."""
    placed: list[_Placed] = []
    row = 0
    stack: list[tuple[Round, _Placed | None]] = [
        (root, None) for root in reversed(conversation.children(None))
    ]
    while stack:
        start, parent = stack.pop()
        run = [start]
        while len(children := conversation.children(run[-1].id)) == 1:
            run.append(children[0])
        base, previous = parent.number if parent else 0, -1
        for index in _worth_showing(run, selected):
            column = parent.column + 1 if parent else 0
            parent = _Placed(run[index], base + index + 1, column, row, parent, run[previous + 1])
            placed.append(parent)
            previous = index
        stack.extend((child, parent) for child in reversed(children))
        row += not children
    return placed


def _worth_showing(run: list[Round], selected: Round) -> list[int]:
    """Returns which rounds of an unbranched run to draw, as indexes. The others are folded away.

    It keeps both ends, the selected round, and a few that ask something.
    """
    last = len(run) - 1
    inner = range(1, last) if last <= _LONGEST_RUN else (1, last - 1)
    chosen = [run.index(selected)] if selected in run else []
    return sorted({0, last, *chosen, *(index for index in inner if not outcome(run[index]).state_only)})


def _node(
    conversation: Conversation, placed: _Placed, step: int, selected: Round, on_branch: set[str]
) -> MapNode:
    round, parent = placed.round, placed.parent
    x, y = _LEFT + placed.column * step, _TOP + placed.row * _ROW
    edge, label, skipped = "", "", 0
    guessed = False
    if parent:
        from_x, from_y = x - step, _TOP + parent.row * _ROW
        edge = f"M{from_x} {from_y}C{from_x + 34} {from_y} {from_x + 14} {y} {from_x + 48} {y}H{x}"
        skipped = placed.number - parent.number - 1
        guessed = any(earlier.guessed for earlier in _back_to(conversation, round, parent.round))
        label = (
            f"{skipped + 1} rounds"
            if skipped
            else clip(_request_text(placed.first), int((step - 40) / _CHARACTER))
        )
    got = outcome(round)
    ending = "waiting for your answer" if got.asks and got.waiting else clip(reply_text(round), 48)
    if round.edit(ReplyEdit):
        ending = f"edited: {clip(reply_text(round), 40)}"
    return MapNode(
        round,
        placed.number,
        x,
        y,
        badge(round).tone,
        round is selected,
        round.id in on_branch,
        edge,
        skipped > 0,
        guessed,
        f"{label} ?" if guessed else label,
        "" if conversation.children(round.id) else ending,
        f"Round {placed.number}: {clip(request_text(round), 80) or 'call'} → {clip(reply_text(round), 120)}"
        + (" (link guessed)" if guessed else ""),
    )


def _request_text(round: Round) -> str:
    """Returns the label of the line to a round. It leaves out an edited reply, which the node shows."""
    if not round.edit(ReplyEdit):
        return request_text(round)
    return request_text(replace(round, edits=round.edits_except(ReplyEdit)))


def _back_to(conversation: Conversation, round: Round | None, ancestor: Round) -> Iterator[Round]:
    """Yields the round and its ancestors, stopping before `ancestor`."""
    while round and round is not ancestor:
        yield round
        round = conversation.parent(round)
