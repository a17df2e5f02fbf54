"""Shows two branches side by side, and keeps the paths that comparisons ignore."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from datetime import datetime

from fastapi import APIRouter, Request, Response

from inspector.answers.varying.alignment import AlignedWord
from inspector.app.comparing import (
    WithoutSecrets,
    ignore_path,
    keepers,
    let_vary,
    make_exact,
    side_named,
    stop_ignoring,
)
from inspector.app.history import shown_name
from inspector.protocol.model import Branch
from inspector.protocol.summary import Badge, branch_choices, branch_label, clip
from inspector.protocol.wire.jsontext import as_text, dump, parse
from inspector.replay.comparison import Comparison, Row
from inspector.replay.pairing import compare
from inspector.replay.stored import repeated_by
from inspector.secrets.marks import has_mark
from inspector.store import Store
from inspector.store.history import Listed
from inspector.web import urls
from inspector.web.posted import Posted
from inspector.web.rendering import page, see
from inspector.web.wording import ChangeView, ago, change_view
from inspector.web.workbench import Bench

# Views.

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
    # The words that vary here: each placeholder's name, and its value in this run.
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
    """Returns the rows to show. If there are too many, it leaves out rows without differences first."""
    kept = set(
        sorted(range(len(comparison.rows)), key=lambda at: not comparison.rows[at].differences)[:_SHOWN_ROWS]
    )
    return [_row_view(comparison, row) for at, row in enumerate(comparison.rows) if at in kept]


def _row_view(comparison: Comparison, row: Row) -> RowView:
    found, values = [difference for difference in row.differences if difference.pointer], comparison.values
    words = [word for part in row.parts for word in comparison.aligned_words(part)] if found or values else []
    changed = [word for word in words if word.now not in (None, word.was) and not values.at(word)]
    offers = {
        text: dump(word)
        for word in reversed(changed)
        if not has_mark(word.now or "")
        for text in (word.was, word.now or "")
    }
    shown = [
        change_view(change.pointer, change.before, change.after, offers) for change in found[:_SHOWN_CHANGES]
    ]
    varying = {(held.name, word.now): None for word in words if word.now and (held := values.at(word))}
    return RowView(row, _VERBS[row.kind], shown, len(found) - len(shown), list(varying)[:_SHOWN_CHANGES])


def picker(branch: Branch, others: list[Listed]) -> Picker:
    """Returns the menu for one side: the other branches of its conversation, and other conversations."""
    conversation, connection = branch.conversation, branch.connection
    choices = branch_choices(conversation, (*conversation.leaves()[:_SHOWN_ROWS], branch.leaf))
    own = {urls.side(leaf): label for leaf, label in choices}
    name = clip(conversation.name, 60)
    elsewhere = {
        other.id: f"{clip(other.name, 60)} · {clip(other.server_name, 30)} · {ago(other.updated_at)}"
        for other in others
        if other.id != conversation.id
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
            Badge("differs", "bad") if comparison.differences else Badge("same", "ok"),
            comparison.verdict,
            urls.compare(comparison.before.leaf, comparison.after.leaf)
            if comparison.before and comparison.after
            else "",
            comparison is shown,
        )
        for comparison in comparisons[:_SHOWN_ROWS]
        if (branch := comparison.before or comparison.after)
    ]


# Routes.

router = APIRouter(prefix="/compare")


@router.get("")
async def side_by_side(request: Request, bench: Bench, a: str, b: str = "") -> Response:
    """Shows the comparison of `a` and `b`, each a conversation's id or CONVERSATION:ROUND."""
    store = bench.store
    if not b:
        return see(_with_counterpart(store, a))
    first, second = side_named(store, a), side_named(store, b)
    ignored, comparisons, shown = _compared(store, a, b)
    keeper = keepers(store, a, b)[0]
    involved = dict.fromkeys((first.id, second.id, keeper.id))
    safe = WithoutSecrets(list(map(store.conversations.get, involved)))
    at = next(at for at, comparison in enumerate(comparisons) if comparison is shown)
    comparisons = list(map(safe.comparison, comparisons))
    shown = comparisons[at]
    recent = [*store.history.replays_of(first.id), *store.history.page().conversations]
    others = [replace(listed, name=shown_name(store, listed)) for listed in recent]
    return page(
        request,
        "compare/page.html",
        server=store.servers.find(second.connection(second.rounds[-1]).server_id),
        conversation_id=second.id,
        a=a,
        b=b,
        names=(safe.conversation(first).name, safe.conversation(second).name),
        comparison=shown,
        pairs=pairs(comparisons, shown) if len(comparisons) > 1 and ":" not in a + b else [],
        pickers=[picker(branch, others) for branch in (shown.before, shown.after) if branch],
        rows=row_views(shown),
        ignored=[(path, dump(path)) for path in ignored],
        keeper=safe.conversation(keeper).name,
    )


@router.post("/ignored")
async def ignore(bench: Bench, posted: Posted, a: str, b: str) -> Response:
    """Ignores a path or stops ignoring it, or lets a word vary or makes it exact again."""
    if "vary" in posted or "exact" in posted:
        await _change_what_varies(bench.store, _compared(bench.store, a, b)[2], posted)
    elif "restore" in posted:
        await stop_ignoring(bench.store, a, b, as_text(parse(posted["restore"])))
    else:
        await ignore_path(bench.store, a, b, as_text(parse(posted.get("ignore", ""))))
    return see(urls.with_query("/compare", a=a, b=b))


def _compared(store: Store, a: str, b: str) -> tuple[list[str], list[Comparison], Comparison]:
    """Returns the ignored paths, the comparison of every pair of branches, and the one to show."""
    ignored = list(dict.fromkeys(path for keeper in keepers(store, a, b) for path in keeper.ignored))
    comparisons = compare([side_named(store, a)], [side_named(store, b)], ignored)
    shown = min(comparisons, key=lambda pair: (not (pair.before and pair.after), not pair.differences))
    return ignored, comparisons, shown


async def _change_what_varies(store: Store, shown: Comparison, posted: Mapping[str, str]) -> None:
    match parse(posted.get("vary", "")):
        case [list(lead), str(was), str(now), int(reach)]:
            await let_vary(store, shown, AlignedWord(tuple(lead), was, now, reach))
        case _ if shown.recorded:
            await make_exact(store, shown.recorded.conversation.id, posted.get("exact", ""))


def _with_counterpart(store: Store, named: str) -> str:
    """Returns the address that compares this side with the likeliest other one.

    That is a replay's original, or else another branch, the latest replay, or a conversation of the same
    name.
    """
    side = side_named(store, named)
    branch, conversation = side.branches()[-1], store.conversations.get(side.id)
    if recorded := repeated_by(store.conversations.find(side.replay_of), branch.rounds[0]):
        return urls.compare(recorded.leaf, branch.leaf)
    if others := [leaf for leaf in conversation.leaves() if leaf.id != branch.leaf.id]:
        return urls.compare(others[0], branch.leaf)
    if replays := store.history.replays_of(side.id, 1):
        return urls.with_query("/compare", a=named, b=replays[0].id)
    namesakes = (listed.id for listed in store.history.page().conversations if listed.name == side.name)
    return urls.with_query(
        "/compare", a=next((other_id for other_id in namesakes if other_id != side.id), named), b=named
    )
