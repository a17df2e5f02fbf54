"""Comparing two branches, and the paths that comparisons ignore."""

from collections.abc import Mapping
from dataclasses import replace

from fastapi import APIRouter, Request, Response

from inspector.answers.varying.spots import Spot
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
from inspector.protocol.wire.jsontext import as_text, dump, parse
from inspector.replay.comparison import Comparison
from inspector.replay.pairing import compare
from inspector.replay.stored import repeated_by
from inspector.store import Store
from inspector.web import urls
from inspector.web.compare.view import pairs, picker, row_views
from inspector.web.posted import Posted
from inspector.web.rendering import page, see
from inspector.web.workbench import Bench

router = APIRouter(prefix="/compare")


@router.get("")
async def side_by_side(request: Request, bench: Bench, a: str, b: str = "") -> Response:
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
    if "vary" in posted or "exact" in posted:
        await _change_what_varies(bench.store, _compared(bench.store, a, b)[2], posted)
    elif "restore" in posted:
        await stop_ignoring(bench.store, a, b, as_text(parse(posted["restore"])))
    else:
        await ignore_path(bench.store, a, b, as_text(parse(posted.get("ignore", ""))))
    return see(urls.with_query("/compare", a=a, b=b))


def _compared(store: Store, a: str, b: str) -> tuple[list[str], list[Comparison], Comparison]:
    """The ignored paths, every pair of branches, and the pair to show."""
    ignored = list(dict.fromkeys(path for each in keepers(store, a, b) for path in each.ignored))
    comparisons = compare([side_named(store, a)], [side_named(store, b)], ignored)
    shown = min(comparisons, key=lambda each: (not (each.before and each.after), not each.differences))
    return ignored, comparisons, shown


async def _change_what_varies(store: Store, shown: Comparison, posted: Mapping[str, str]) -> None:
    match parse(posted.get("vary", "")):
        case [list(lead), str(was), str(now), int(reach)]:
            await let_vary(store, shown, Spot(tuple(lead), was, now, reach))
        case _ if shown.recorded:
            await make_exact(store, shown.recorded.conversation.id, posted.get("exact", ""))


def _with_counterpart(store: Store, named: str) -> str:
    """A replay goes with its original; another branch with its neighbour, or with its latest replay."""
    side = side_named(store, named)
    branch, conversation = side.branches()[-1], store.conversations.get(side.id)
    if recorded := repeated_by(store.conversations.find(side.replay_of), branch.rounds[0]):
        return urls.compare(recorded.leaf, branch.leaf)
    if others := [leaf for leaf in conversation.leaves() if leaf.id != branch.leaf.id]:
        return urls.compare(others[0], branch.leaf)
    if replays := store.history.replays_of(side.id, 1):
        return urls.with_query("/compare", a=named, b=replays[0].id)
    namesakes = (each.id for each in store.history.page().conversations if each.name == side.name)
    return urls.with_query(
        "/compare", a=next((each for each in namesakes if each != side.id), named), b=named
    )
