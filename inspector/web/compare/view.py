"""Two branches side by side, and the pickers that choose them."""

from dataclasses import dataclass
from datetime import datetime

from inspector.protocol.model import Branch
from inspector.protocol.summary import Badge, branch_choices, branch_label, clip
from inspector.protocol.wire.jsontext import dump
from inspector.replay.comparison import Comparison, Row
from inspector.secrets.marks import has_mark
from inspector.store.history import Listed
from inspector.web import urls
from inspector.web.changed_words import ChangeView, change_view
from inspector.web.wording import ago

_SHOWN_ROWS = 200
_SHOWN_CHANGES = 30
_VERBS = {
    "call": "calls",
    "ask": "asks",
    "answer": "answers",
    "changes": "changes",
    "edits": "edits",
    "ending": "ends with",
}


@dataclass(frozen=True)
class RowView:
    """One row of the comparison, ready to draw."""

    row: Row
    verb: str
    changes: list[ChangeView]
    more: int
    # The words that vary here: each placeholder's name, and what it took.
    varying: list[tuple[str, str]]


@dataclass(frozen=True)
class Picker:
    """The menus that choose one side of the comparison."""

    chosen: str
    url: str
    about: str
    at: datetime
    # Headings, each with values and labels.
    groups: list[tuple[str, list[tuple[str, str]]]]


@dataclass(frozen=True)
class Pair:
    """Two branches that were paired, in the list above the comparison."""

    label: str
    badge: Badge
    verdict: str
    url: str
    shown: bool


def row_views(comparison: Comparison) -> list[RowView]:
    """Of a very long comparison, the rows that differ come before those that do not."""
    kept = set(
        sorted(range(len(comparison.rows)), key=lambda at: not comparison.rows[at].differences)[:_SHOWN_ROWS]
    )
    return [_row_view(comparison, row) for at, row in enumerate(comparison.rows) if at in kept]


def _row_view(comparison: Comparison, row: Row) -> RowView:
    found, values = [each for each in row.differences if each.pointer], comparison.values
    spots = [spot for part in row.parts for spot in comparison.spots(part)] if found or values else []
    changed = [spot for spot in spots if spot.now not in (None, spot.was) and not values.at(spot)]
    offers = {
        word: dump(spot)
        for spot in reversed(changed)
        if not has_mark(spot.now or "")
        for word in (spot.was, spot.now or "")
    }
    shown = [change_view(each.pointer, each.before, each.after, offers) for each in found[:_SHOWN_CHANGES]]
    varying = {(held.name, spot.now): None for spot in spots if spot.now and (held := values.at(spot))}
    return RowView(row, _VERBS[row.kind], shown, len(found) - len(shown), list(varying)[:_SHOWN_CHANGES])


def picker(branch: Branch, others: list[Listed]) -> Picker:
    conversation, connection = branch.conversation, branch.connection
    choices = branch_choices(conversation, (*conversation.leaves()[:_SHOWN_ROWS], branch.leaf))
    own = {urls.side(leaf): label for leaf, label in choices}
    name = clip(conversation.name, 60)
    elsewhere = {
        each.id: f"{clip(each.name, 60)} · {clip(each.server_name, 30)} · {ago(each.updated_at)}"
        for each in others
        if each.id != conversation.id
    }
    return Picker(
        urls.side(branch.leaf),
        urls.round(branch.leaf),
        f"{clip(connection.server_name, 40)} · {clip(connection.revision, 20)}",
        branch.rounds[0].frames[0].at,
        [
            (f"Branches of {name}", list(own.items())),
            ("Other conversations", list(elsewhere.items())),
        ],
    )


def pairs(comparisons: list[Comparison], shown: Comparison) -> list[Pair]:
    return [
        Pair(
            branch_label(branch),
            Badge("differs", "bad") if each.differences else Badge("same", "ok"),
            each.verdict,
            urls.compare(each.before.leaf, each.after.leaf) if each.before and each.after else "",
            each is shown,
        )
        for each in comparisons[:_SHOWN_ROWS]
        if (branch := each.before or each.after)
    ]
